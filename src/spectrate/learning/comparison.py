"""Comparing kernels by their errors on rows left out of a pilot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector, spread
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel
from spectrate.kernels.profiles import Profile
from spectrate.kernels.stated import Shape, stated_kernel
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.direct import Direct
from spectrate.solvers.penalty import PILOT_ROWS, best_alphas, best_alphas_anywhere
from spectrate.solvers.system import System

_MULTIPLES = (1.0, 2.0, 4.0, 0.5, 16.0, 0.25)


@dataclass(frozen=True)
class Conditions:
    """What every kernel is fitted with. `alpha` is the user's, or None if it is being tuned."""

    intercept: bool
    alpha: Vector | None
    backend: Backend
    memory: int

    def residuals(
        self, kernel: Kernel, pilot: Sample, guess: float | None = None, is_firm: bool = False
    ) -> Matrix:
        """The pilot's left-out residuals: at the stated α, a firm `guess`, or the best found."""
        system, n_targets = System(kernel, self.intercept, self.backend), pilot.Y.shape[1]
        scans = self.alpha is None and guess is None
        solver = Direct(system, pilot.embedded(kernel.embed), spectral=scans or n_targets > 2)
        if self.alpha is not None:
            alphas = self.alpha
        elif guess is None:
            alphas = best_alphas_anywhere(solver)
        elif is_firm and n_targets == 1:
            alphas = np.array([guess])
        else:
            alphas = best_alphas(solver, np.full(n_targets, guess), tolerance=0.02)
        return solver.left_out(alphas).residuals


def row_losses(residuals: Sequence[Matrix], sample: Sample) -> Matrix:
    """Weighted squared errors by kernel and row, with each target in units of its best error."""
    squares = np.nan_to_num(np.square(residuals), nan=np.inf) * sample.weights[:, None]
    best = squares.mean(axis=1).min(axis=0)
    return np.asarray(np.mean(squares / np.where(best > 0, best, 1), axis=2))


def best_stated(
    shapes: Sequence[Shape],
    length_scales: Sequence[float | Matrix],
    sample: Sample,
    n_labels: int,
    conditions: Conditions,
    rng: np.random.Generator,
) -> tuple[Kernel, float | Matrix]:
    """The best kernel of any of these shapes and scales, on centred features, and its scale."""
    pilot = Split(sample).pilot(PILOT_ROWS, rng)
    # Without an intercept, moving the origin would change what a dot product can fit.
    centres = [centre_for(shape, sample, n_labels, conditions.intercept) for shape in shapes]
    choices = [
        (stated_kernel(shape, scale, centre, n_labels), scale)
        for scale in length_scales
        for shape, centre in zip(shapes, centres, strict=True)
    ]
    losses = row_losses([conditions.residuals(kernel, pilot) for kernel, _ in choices], pilot)
    return choices[int(losses.mean(axis=1).argmin())]


def trial_length_scales(sample: Sample, n_labels: int) -> list[float | Matrix]:
    """Multiples of the typical distance between rows, with columns standardised and as they are."""
    numbers = sample.X[:, : sample.X.shape[1] - n_labels]
    varies = np.append(np.ptp(numbers, axis=0) > 0, np.ones(n_labels, bool))
    deviations = np.append(numbers.std(axis=0), np.ones(n_labels))
    units = [np.where(varies, deviations, np.inf)]
    if len(varies) > len(numbers) / 2:  # So many columns are often of one kind, in one unit.
        units.append(np.where(varies, 1, np.inf))
    typical = [np.linalg.norm(deviations / unit) or 1.0 for unit in units]
    return [m * size * unit for size, unit in zip(typical, units, strict=True) for m in _MULTIPLES]


def centre_for(shape: Shape, sample: Sample, n_labels: int, may_move: bool) -> Vector:
    """The origin for a kernel: a median of the rows, which no outlier can drag away, or else 0.

    Centring changes no distance, but it changes any other kernel, so that must be free to move.
    """
    numbers = spread(sample.X, 64)[:, : sample.X.shape[1] - n_labels]
    if may_move or isinstance(shape, Profile):
        return np.asarray(np.sort(numbers, axis=0)[len(numbers) // 2])
    return np.zeros(numbers.shape[1])
