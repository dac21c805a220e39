"""What every solver must do. A new solver subclasses `Solver`, and `plan` says when to use it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.model.posterior import Posterior
from spectrate.model.predictor import Expansion
from spectrate.rows.sample import Sample
from spectrate.solvers.search import Patience
from spectrate.solvers.system import System

# From rows and their left-out residuals, each one's part in each target's mean loss.
Scoring: TypeAlias = Callable[[Sample, Matrix], Matrix]


def squares(judged: Sample, residuals: Matrix) -> Matrix:
    return judged.parts_of_mean(residuals**2)


@dataclass(frozen=True)
class Solution:
    """A fitted function, whether the solver reached it, and what it added to the diagonal.

    `misfits` is yᵀA⁻¹y for each target. Over the number of rows, that is the likeliest factor
    between the kernel's variances and the target's. `on_centres` is the fit of a few centres
    alone, if there is one: it is cheap to evaluate, and has memorised no row.
    """

    expansion: Expansion
    misfits: Vector
    converged: bool = True
    jitter: float = 0.0
    on_centres: Expansion | None = None


@dataclass(frozen=True)
class LeftOut:
    """The judged rows, with the residual and the variance of each under a fit without its unit."""

    judged: Sample
    residuals: Matrix
    variances: Matrix


class Solver(ABC):
    """Prepares once for a system and its rows, and then answers for any penalties.

    `alphas` has one α for each target. Ask for `errors` and `left_out` before `solve`, which may
    let the held rows into the work that is kept.
    """

    system: System
    sample: Sample
    patience: Patience  # How many trials of α are worth their cost.
    trusts_likelihood = False  # Whether a firm α from learning is worth no trial at all.

    @abstractmethod
    def errors(self, alphas: Vector, targets: Indices) -> Vector:
        """The mean squared left-out error of each of `targets` at its α."""

    @abstractmethod
    def left_out(self, alphas: Vector) -> LeftOut:
        """What `errors` sums up, row by row."""

    @abstractmethod
    def solve(self, alphas: Vector) -> Solution:
        """The fit to all rows."""

    @abstractmethod
    def posterior(self, alphas: Vector) -> Posterior:
        """The variance of that fit, at any point."""

    @abstractmethod
    def effective_dimension(self, alphas: Vector) -> Vector:
        """N(λ), the trace of the matrix that takes targets to fitted values."""

    def judged_residuals(self, alphas: Vector) -> tuple[Sample, Matrix]:
        """`left_out` without the variances, which may be the dearer part."""
        found = self.left_out(alphas)
        return found.judged, found.residuals

    def fitted_values(self, solution: Solution, alphas: Vector, given: Sample) -> Matrix:
        """What this solver's `solution` at `alphas` predicts for the rows that it was `given`."""
        return solution.expansion(self.system.kernel, given.X, self.system.backend)

    def stand_in(self, alphas: Vector) -> "Solver":
        """A solver that does nearly as well near `alphas`, for far less, or else this one."""
        return self

    def log_alpha_range(self) -> tuple[float, float]:
        """From where rounding takes over to where the fit is flat: nothing lies beyond."""
        scale = np.abs(self.system.diagonal(self.sample.X)).mean() or 1.0
        trace = scale * self.sample.weights.sum()
        return float(np.log(trace * 4e-16)), float(np.log(trace * 1e4))


class HeldOutSolver(Solver):
    """A solver for too many rows to leave out each in turn. It leaves out the held ones."""

    judged: Sample  # The held rows.
    # Each trial costs passes over the rows, and α starts from a good guess.
    patience = Patience(tolerance=7e-3, flat=7e-3)

    @abstractmethod
    def held_residuals(self, alphas: Vector, targets: Indices) -> Matrix:
        """The held rows' residuals under a fit to the others."""

    @abstractmethod
    def posterior(self, alphas: Vector, with_held: bool = True) -> Posterior:
        """The variance of the fit to all rows, or to all but the held ones."""

    def errors(self, alphas: Vector, targets: Indices) -> Vector:
        return np.asarray(self.judged.mean(self.held_residuals(alphas, targets) ** 2))

    def judged_residuals(self, alphas: Vector) -> tuple[Sample, Matrix]:
        return self.judged, self.held_residuals(alphas, np.arange(len(alphas)))

    def left_out(self, alphas: Vector) -> LeftOut:
        judged, residuals = self.judged_residuals(alphas)
        posterior, system = self.posterior(alphas, with_held=False), self.system
        return LeftOut(
            judged, residuals, posterior.variances(system.kernel, judged.X, system.backend)
        )
