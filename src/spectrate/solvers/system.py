"""The linear system that every solver takes."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, spread
from spectrate.backends import Backend
from spectrate.backends.jitter import NOT_POSITIVE, factorise
from spectrate.errors import InputError
from spectrate.kernels.base import Kernel
from spectrate.kernels.profiles import Form
from spectrate.model.posterior import NearbyPosterior, shared_alphas
from spectrate.model.predictor import Expansion
from spectrate.rows.blocks import BLOCK_ROWS
from spectrate.rows.sample import Sample
from spectrate.threads import spans, threaded_map


@dataclass(frozen=True)
class Sketch:
    """The size of an approximate variance: as large as it can be, and cost about a prediction."""

    pivots: tuple[int, int] = (24, 192)  # A point costs their square.
    most_bytes: int = 2**28  # Every row keeps a number for each pivot.
    neighbours: tuple[int, int] = (16, 48)  # A point costs their cube,
    rows_per_neighbour: int = 1000  # which more rows can bear, as predicting costs more too.
    rows_without_neighbours: int = 8192  # A sample of this size pins down the pivots' weights.


SKETCH = Sketch()


@dataclass(frozen=True)
class System:
    """(K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept b, and b = 0 if not."""

    kernel: Kernel
    intercept: bool
    backend: Backend
    memory: float = np.inf  # What the solver may use.

    @property
    def form(self) -> Form:
        return self.kernel.form

    @property
    def nearness(self) -> Form:
        """Where the kernel has no distance, its largest values are the best guide to neighbours."""
        return self.kernel.nearness or self.form

    def diagonal(self, points: Matrix) -> Vector:
        """k(x, x), at a few hundred of the points."""
        return self.kernel.diagonal(spread(points, 256))

    def require_positive_semidefinite(self, points: Matrix) -> None:
        """Check up to 400 rows of a user's kernel, allowing for values stored in float32."""
        few = spread(points, 400)
        matrix = self.backend.block(self.form, few, few)
        if np.abs(matrix - matrix.T).max() > 1e-4 * np.abs(matrix).max():
            raise InputError("the kernel is not symmetric, so it is not positive semidefinite")
        values = np.linalg.eigvalsh(matrix)
        if values[0] < -1e-6 * values[-1]:
            raise InputError(NOT_POSITIVE)

    def factor(
        self, points: Matrix, ridge: Vector | float, less: Matrix | None = None
    ) -> tuple[Matrix, float]:
        """`factorise` on K + diag(ridge), or on K - less·lessᵀ + diag(ridge)."""

        def build() -> Matrix:
            matrix = self.backend.gram(self.form, points)
            if less is not None:
                self.backend.add_gram(matrix, less, -1.0)
            return matrix

        return factorise(build, ridge, self.backend)

    def whitened(self, points: Matrix, centres: Matrix, factor: Matrix) -> Matrix:
        """K(points, centres)·L⁻ᵀ, for a Cholesky factor L."""
        features = self.backend.block(self.form, points, centres)

        def solve(rows: slice) -> None:
            features[rows] = self.backend.solve_triangular(factor, features[rows].T).T

        list(threaded_map(solve, spans(len(points), 2048)))
        return features

    def values(self, fit: Expansion, points: Matrix, rows: Indices) -> Matrix:
        """`fit` at some rows of `points`, in its centres' precision, and without a copy of them."""
        values = np.empty((len(rows), len(fit.intercepts)))
        for part in spans(len(rows), BLOCK_ROWS // 8):
            block = points[rows[part]].astype(fit.centres.dtype)
            values[part] = fit(self.kernel, block, self.backend)
        return values

    def nearby_posterior(
        self, rows: Sample, alphas: Vector, with_held: bool, total_weight: float, local: bool = True
    ) -> NearbyPosterior:
        """The variance given `rows`, which stand for `total_weight`."""
        multiple = total_weight / float(rows.weights.sum())
        rows = rows if with_held else rows[~rows.is_held]
        affordable = min(self.memory / 8, SKETCH.most_bytes) // (8 * len(rows))
        n_pivots = int(np.clip(affordable, *SKETCH.pivots))
        n_neighbours = int(np.clip(len(rows) // SKETCH.rows_per_neighbour, *SKETCH.neighbours))
        if not (local and self.kernel.nearness):
            n_neighbours = 0
        shared = shared_alphas(alphas)
        return NearbyPosterior(
            rows.X, rows.weights, shared, self.intercept, multiple, n_pivots, n_neighbours
        )
