"""Any loss, as a solver: each of Newton's steps is a least-squares fit by another solver.

Leaving a row out of that least-squares problem is one step towards the fit without the row:
approximate leave-one-out (Rad and Maleki, 2020).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.model.posterior import Posterior
from spectrate.model.predictor import Expansion
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut, Scoring, Solution, Solver
from spectrate.solvers.search import Patience
from spectrate.solvers.steps import STEPPING, Steps
from spectrate.solvers.system import System

# From working rows, as a sample and perhaps a stream, the α to prepare for, and how to judge a fit.
Builder: TypeAlias = Callable[[Sample, Rows | None, float, Scoring], Solver]
_Parts: TypeAlias = tuple[tuple[float, Expansion], ...]  # Fits, each with its share.

_FLATTEST = 1e-4  # Of the largest α of least squares. A handful of rows must still count.


@dataclass(frozen=True)
class _Quadratic:
    """The least-squares problem of streamed rows, whose scores are a sum of `parts`."""

    steps: Steps
    system: System
    parts: _Parts

    def __call__(self, block: Sample) -> Sample:
        scores = (share * _scores(part, self.system, block) for share, part in self.parts)
        return self.steps.working(block, sum(scores, np.zeros(block.Y.shape)))


@dataclass(frozen=True)
class _Reweighted:
    """`Rows` whose weights have changed, with an estimate of their new total."""

    rows: Rows
    total_weight: float

    def __len__(self) -> int:
        return len(self.rows)

    def total(self, function: Callable[[Sample], Matrix]) -> Matrix:
        return self.rows.total(function)

    def read(self) -> Iterable[Sample]:
        return self.rows.read()

    def mapped(self, function: Callable[[Sample], Sample]) -> "_Reweighted":
        return replace(self, rows=self.rows.mapped(function))


class Newton(Solver):
    """One target. Call `settle`, and the answers are then those of one more step.

    `start` is a fit, or the scores of the sample if there are no other `rows`.
    """

    # Each trial of α costs factorisations, and the deviance is flat near its best.
    patience = Patience(tolerance=3e-3, flat=3e-3)

    def __init__(
        self,
        steps: Steps,
        system: System,
        sample: Sample,
        rows: Rows | None,
        build: Builder,
        start: Expansion | Matrix,
    ) -> None:
        self.steps, self.system, self.rows, self.build = steps, system, rows, build
        self.loss, self.sample = steps.loss, replace(sample, origins=np.arange(len(sample)))
        self.parts: _Parts = ((1.0, start),) if isinstance(start, Expansion) else ()
        self.scores = _scores(start, system, sample) if isinstance(start, Expansion) else start

    def settle(self, alpha: float, is_settled: bool = False) -> None:
        """Step until the next step will do, and leave that one ready to be asked."""
        self.is_settled = is_settled
        for _ in range(STEPPING.most_steps):
            self._linearise(alpha)
            if self.is_settled:
                return
            self.is_settled = self._step(alpha)
        self._linearise(alpha)

    def catch_up(self, alpha: float) -> None:
        """Settle again, if a search has taken α further than the one step can follow."""
        if not self._step(alpha):
            self.settle(alpha)

    def errors(self, alphas: Vector, targets: Indices) -> Vector:
        """The mean left-out deviance."""
        return np.asarray(self._deviances(*self._rough.judged_residuals(alphas)).sum(axis=0))

    def left_out(self, alphas: Vector) -> LeftOut:
        """The residuals are the targets less their left-out means."""
        found = self.inner.left_out(alphas)
        given = self._as_given(found.judged)
        means = self.loss.mean(found.judged.Y - found.residuals)
        return LeftOut(given, given.Y - means, found.variances)

    def solve(self, alphas: Vector) -> Solution:
        solution = self.inner.solve(alphas)
        return replace(solution, converged=solution.converged and self.is_settled)

    def posterior(self, alphas: Vector) -> Posterior:
        """Laplace's approximation."""
        return self.inner.posterior(alphas)

    def effective_dimension(self, alphas: Vector) -> Vector:
        return self.inner.effective_dimension(alphas)

    def log_alpha_range(self) -> tuple[float, float]:
        low, high = super().log_alpha_range() + np.log(self.steps.typical)
        return float(low - np.log(STEPPING.least_weight)), float(high + np.log(_FLATTEST))

    def _linearise(self, alpha: float) -> None:
        self.starts, rows = self.scores, self.rows
        self.working = self.steps.working(self.sample, self.starts)
        if rows is not None:
            growth = float(self.working.weights.sum() / self.sample.weights.sum())
            quadratic = _Quadratic(self.steps, self.system, self.parts)
            rows = _Reweighted(rows.mapped(quadratic), growth * rows.total_weight)
        for name in "inner", "_rough":  # Or two solvers would be in memory at once.
            vars(self).pop(name, None)
        self.alpha, self.inner = alpha, self.build(self.working, rows, alpha, self._deviances)

    @cached_property
    def _rough(self) -> Solver:
        """For all but the last step, and for the search for α."""
        return self.inner.stand_in(np.array([self.alpha]))

    def _step(self, alpha: float) -> bool:
        """Move as far towards the least-squares fit as is safe. True if little was gained."""
        alphas, working = np.array([alpha]), self.working
        solution = self._rough.solve(alphas)
        move = self.inner.fitted_values(solution, alphas, working) - self.scores
        share, is_last = self.steps.judge(self.sample, self.scores, move)
        self.scores = self.scores + share * move
        earlier = tuple(((1 - share) * own, part) for own, part in self.parts if share < 1)
        self.parts = (*earlier, (share, solution.expansion))
        # Targets that are all 0 put the intercept at infinity, and the start is near enough.
        return is_last or (self.system.intercept and not np.ptp(self.sample.Y))

    def _deviances(self, judged: Sample, residuals: Matrix) -> Matrix:
        given = self._as_given(judged)
        return given.parts_of_mean(self.loss.deviance(given.Y, judged.Y - residuals))

    def _as_given(self, judged: Sample) -> Sample:
        """Working rows, or a share of their observations, with their own targets and weights."""
        assert judged.origins is not None
        given, whole = self.sample[judged.origins], self.working.weights[judged.origins]
        return replace(judged, Y=given.Y, weights=given.weights * judged.weights / whole)


class Resettling(Newton):
    """Steps anew for each trial of α, as a search far from its start must."""

    def errors(self, alphas: Vector, targets: Indices) -> Vector:
        self.settle(alphas.item())
        return super().errors(alphas, targets)


def _scores(fit: Expansion, system: System, block: Sample) -> Matrix:
    return fit(system.kernel, block.X, system.backend)
