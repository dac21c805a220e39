"""The Cholesky factor of a matrix that rounding may have left indefinite."""

from collections.abc import Callable

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends.protocol import Backend
from spectrate.errors import InputError

NOT_POSITIVE = "the kernel is not positive semidefinite: its matrix has a negative eigenvalue"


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
