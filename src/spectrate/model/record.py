"""Everything that a fit found, as immutable plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.encoding import Encoding
from spectrate.kernels.families import Custom, DotProduct, Precomputed, Radial
from spectrate.model.predictor import Expansion
from spectrate.threads import spans

_BLOCK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class FittedKernel:
    """A kernel with all the preprocessing before it. Pass it as `kernel` to use it again."""

    kernel: Radial | DotProduct | Custom | Precomputed
    n_features: int
    encoding: Encoding | None = None
    length_scale: float | Matrix | None = None

    def __repr__(self) -> str:
        return f"<kernel {self.kernel!r}>"

    def point_blocks(self, X: Any) -> Iterator[tuple[slice, Matrix]]:
        """The points of encoded rows, dense or sparse, a bounded block at a time."""
        for rows in spans(X.shape[0], max(_BLOCK_ENTRIES // (X.shape[1] + 32), 128)):
            block = X[rows].toarray() if scipy.sparse.issparse(X) else X[rows]
            yield rows, self.kernel.embed(np.asarray(block, np.float64))


@dataclass(frozen=True)
class Validation:
    """Errors on rows that were left out, for each target, and a sample of those rows."""

    mse: Vector
    mae: Vector
    effective_dimension: Vector
    points: Matrix
    predictions: Matrix
    residuals: Matrix
    weights: Vector
    observations: float  # How many the rows of the sample stand for.


@dataclass(frozen=True)
class Model:
    """`probe` is a few encoded training rows, on which the features' importance is measured."""

    kernel: FittedKernel
    expansion: Expansion
    alphas: Vector
    total_weight: float
    solver: str
    reason: str
    probe: Matrix
    validation: Validation | None = None

    def __post_init__(self) -> None:
        kernel, centres = self.kernel.kernel, self.expansion.centres
        if isinstance(kernel, Radial) and centres.shape[1:] != (kernel.embed.width,):
            raise ValueError("the centres do not fit the kernel")

    def predict(self, X: Any, backend: Backend) -> Matrix:
        """A column for each target, from encoded rows."""
        predictions = np.empty((X.shape[0], len(self.alphas)))
        for rows, points in self.kernel.point_blocks(X):
            predictions[rows] = self.expansion(self.kernel.kernel.form, points, backend)
        return predictions
