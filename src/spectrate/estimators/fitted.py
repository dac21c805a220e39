"""A fitted estimator's whole state, which is what its file holds, and the answers that it gives.

Nothing here needs scikit-learn, which takes longer to import than most predictions take.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.fitting.settings import Settings
from spectrate.model.classes import Classes
from spectrate.model.intervals import Intervals
from spectrate.model.record import Model

NOT_VALIDATED = "this fit was not validated: fit again with validate=True"


@dataclass(frozen=True)
class Fitted:
    """`features` are encoded rows."""

    settings: Settings
    model: Model
    flat: bool  # Whether y was a vector rather than a matrix.
    feature_names: tuple[str, ...] | None = None
    intervals: Intervals | None = None
    classes: Classes | None = None

    def predict(self, backend: Backend, features: Any) -> NDArray[Any]:
        """Targets, or a classifier's labels."""
        if self.classes is None:
            return self._as_target(self.model.predict(features, backend))
        return np.asarray(self.classes.labels[self.probabilities(backend, features).argmax(axis=1)])

    def probabilities(self, backend: Backend, features: Any) -> Matrix:
        assert self.classes is not None
        return self.classes.probabilities(self.model.predict(features, backend))

    def bounded(self, level: float, backend: Backend, features: Any) -> Matrix:
        """For each row: its prediction, its lower bound and its upper bound."""
        assert self.intervals is not None
        predictions = self.model.predict(features, backend)
        widths, form = np.empty_like(predictions), self.model.kernel.kernel.form
        for rows, points in self.model.kernel.point_blocks(features):
            block = predictions[rows]
            widths[rows] = self.intervals.half_widths(form, points, block, level, backend)
        return np.stack([self._as_target(predictions + side * widths) for side in (0, -1, 1)], 1)

    def calibrated(self, backend: Backend) -> Self:
        """With intervals, if it can have them. They are left until now as most fits never ask."""
        held = self.model.validation
        if held is None or self.intervals is not None or self.classes is not None:
            return self
        form, noise = self.model.kernel.kernel.form, self.model.alphas / held.weights.mean()
        return replace(self, intervals=Intervals.calibrate(form, held, noise, backend))

    def _as_target(self, values: Matrix) -> Matrix:
        values = np.exp(values) if self.settings.log_target else values
        return values[:, 0] if self.flat else values
