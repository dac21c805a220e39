"""Parts of a table, each read as it would be if the user had no other rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np

from spectrate.arrays import Indices
from spectrate.fitting.inputs import Inputs, read_inputs
from spectrate.fitting.settings import Settings
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.rows.batch import Batch
from spectrate.rows.features import is_lazy
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class TextRows:
    """The user's own frame for a sample whose text was scored by what it says of the target.

    Those scores know every row's target, so they would flatter any part that kept them.
    """

    frame: Any
    origins: Indices  # Of the frame's rows, rising.

    @classmethod
    def of(cls, settings: Settings, given: Batch, inputs: Inputs) -> Self | None:
        """None if the features owe nothing to the target."""
        if settings.fitted_kernel or not (inputs.encoding and inputs.encoding.has_text):
            return None
        if not is_lazy(given.X):
            return cls(given.X, np.arange(given.n_rows))
        from spectrate.fitting.streaming import source_of  # Slow to import.

        assert inputs.sample.origins is not None
        return cls(source_of(*given).take(inputs.sample.origins).X, inputs.sample.origins)

    def learned(self, settings: Settings, rows: Sample) -> Inputs:
        """The rows, under an encoding that is learned from them alone."""
        settings = replace(settings, log_target=False)  # The logarithm has been taken.
        own = read_inputs(settings, self._of(rows), rows.Y, rows.weights, rows.groups, rows.time)
        return replace(own, sample=replace(rows, X=own.sample.X))

    def encoded(self, kernel: FittedKernel, rows: Sample) -> Sample:
        """The rows, as new ones are to a fit with this kernel."""
        return replace(rows, X=kernel.encode(self._of(rows)))

    def _of(self, rows: Sample) -> Any:
        assert rows.origins is not None
        return nw.from_native(self.frame)[np.searchsorted(self.origins, rows.origins)].to_native()
