"""The linear system that every solver takes, and the solution that each returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector, spread
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.kernels.base import Kernel
from spectrate.kernels.profiles import Form
from spectrate.model.predictor import Expansion
from spectrate.threads import spans

NOT_POSITIVE = "the kernel is not positive semidefinite: its matrix has a negative eigenvalue"


@dataclass(frozen=True)
class System:
    """(K + αW⁻¹)c + b = y, with Σc = 0 if there is an intercept b, and b = 0 if not."""

    kernel: Kernel
    intercept: bool
    backend: Backend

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
        for rows in spans(len(points), 8192):
            features[rows] = self.backend.solve_triangular(factor, features[rows].T).T
        return features


def factorise(
    build: Callable[[], Matrix], ridge: Vector | float, backend: Backend
) -> tuple[Matrix, float]:
    """The Cholesky factor of build() + diag(ridge + jitter), and the jitter that it took."""
    jitter = 0.0
    for _ in range(9):
        matrix = build()
        diagonal = np.einsum("ii->i", matrix)
        rounding = np.finfo(matrix.dtype).eps * len(matrix) ** 0.5 * (np.abs(diagonal).max() or 1)
        diagonal += ridge + jitter
        if backend.cholesky(matrix):
            return matrix, jitter
        del matrix, diagonal  # Or two matrices would be in memory at once.
        jitter = max(10 * jitter, float(rounding))
    raise InputError(NOT_POSITIVE)


@dataclass(frozen=True)
class Solution:
    """A fitted function, whether the solver reached it, and what it added to the diagonal."""

    expansion: Expansion
    converged: bool = True
    jitter: float = 0.0
