"""Solving to float64 with a float32 factor, which takes half the time and half the memory."""

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.solvers.system import System

_ROUNDING = float(np.finfo(np.float32).eps)
_AFFORDABLE_STEPS = 6  # More would cost as much as the float32 factor saves.


def factor_and_solve(
    system: System, points: Matrix, ridge: Vector, right: Matrix, accuracy: float
) -> tuple[Matrix, Matrix, float]:
    """The Cholesky factor of A = K + diag(ridge), A⁻¹·right to `accuracy`, and the jitter.

    The factor may be float32. It then still gives A⁻¹'s diagonal to a few parts in a thousand.
    """
    if _is_promising(system, points, ridge, right.shape[1], accuracy):
        factor, jitter = system.factor(points.astype(np.float32), ridge)
        solved = None if jitter else _refined(system, points, ridge, right, factor, accuracy)
        if solved is not None:
            return factor, solved, 0.0
        del factor
    factor, jitter = system.factor(points, ridge)
    return factor, system.backend.solve_with_factor(factor, right), jitter


def _is_promising(
    system: System, points: Matrix, ridge: Vector, n_vectors: int, accuracy: float
) -> bool:
    """Whether steps are cheap beside the factor, and each will remove enough of the error."""
    (n, width), digits = points.shape, -np.log10(accuracy)
    if not system.kernel.suits_float32 or n < digits * (60 * n_vectors + 3 * width):
        return False
    in_range = max(np.abs(points).max(), ridge.max()) < 1e15
    return bool(in_range and _ROUNDING * n**0.5 < ridge.min() * accuracy ** (1 / _AFFORDABLE_STEPS))


def _refined(
    system: System, points: Matrix, ridge: Vector, right: Matrix, factor: Matrix, accuracy: float
) -> Matrix | None:
    """Solve again and again for the float64 residual. None if the steps shrink too slowly."""

    def rough_solution(residual: Matrix) -> Matrix:
        scale = _largest(residual)  # Keeps targets of any size within float32's range.
        return scale * system.backend.solve_with_factor(factor, residual / scale)

    solved, previous = rough_solution(right), 1.0
    while True:
        image = system.backend.symmetric_product(system.form, points, solved)
        step = rough_solution(right - image - ridge[:, None] * solved)
        solved += step
        size = float(np.max(np.abs(step) / _largest(solved)))
        if size * min(size / previous, 1) < accuracy:  # That is about the next step's size.
            return solved
        if not size < previous / 8:
            return None
        previous = size


def _largest(columns: Matrix) -> Vector:
    return np.asarray(np.abs(columns).max(axis=0) + np.finfo(float).tiny)
