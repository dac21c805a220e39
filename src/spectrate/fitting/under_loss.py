"""Given the kernel, one target under a loss that takes several steps: its α, and its fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectrate.arrays import Matrix
from spectrate.fitting.solving import Solved, Solving
from spectrate.fitting.totals import with_totals_kept
from spectrate.losses import POISSON, Loss
from spectrate.model.predictor import Expansion
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.base import Scoring, Solver
from spectrate.solvers.direct import Direct
from spectrate.solvers.newton import Newton, Resettling
from spectrate.solvers.penalty import best_alphas
from spectrate.solvers.plan import DirectPlan, Plan, Problem, direct_plan
from spectrate.solvers.rough import rough_scores
from spectrate.solvers.steps import Steps, first_scores


@dataclass(frozen=True)
class LossTuning:
    pilot_rows: int = 900  # A step on so few costs a thirtieth of one on 3,000.
    first_noise: float = 0.1  # Where the search starts: α over the kernel's and the loss's scale.
    of_likeliest: float = 0.5  # Laplace's likelihood overstates the best α.
    rise: float = 1.5  # A search that multiplies α by more has left its last step behind,
    most_searches: int = 2  # and is made up to this often.
    # What a step may still gain, as a share of the deviance, and be the last but one.
    rough: float = 0.05  # That leaves far less than chance does,
    exact: float = 1e-9  # and this leaves only rounding, as is expected of a stated α.


LOSS_TUNING = LossTuning()


@dataclass(frozen=True)
class UnderLoss:
    """`solving` has one target. Every step uses the same `seed`, and so holds the same rows."""

    loss: Loss
    solving: Solving
    problem: Problem
    seed: int

    def run(self) -> Solved:
        """At the stated α, or else from a guess, refined on all the rows."""
        if (stated := self.solving.settings.alphas(1)) is not None:
            return self.at(stated.item())
        is_pilot = self._is_direct and len(self.solving.sample) <= LOSS_TUNING.pilot_rows
        return self.at(self._pilot_alpha()) if is_pilot else self._searched(self._first_alpha())

    def _pilot_alpha(self) -> float:
        """The α of least left-out deviance on a few of the rows. More rows change it little."""
        pilot = self._pilot
        scale = np.abs(pilot.system.diagonal(pilot.sample.X)).mean() or 1.0
        noise = LOSS_TUNING.first_noise * scale * pilot.steps.typical * pilot.sample.weights.mean()
        return float(best_alphas(pilot, np.array([noise])).item())

    def likely_alpha(self) -> float:
        """About `run`'s, for far less. Directly, a search on all the rows would be too dear."""
        if self._is_direct:
            return self._pilot_alpha()
        start = self._first_alpha()
        return float(best_alphas(self._settled(start)[1], np.array([start])).item())

    def at(self, alpha: float, start: Matrix | None = None) -> Solved:
        """The fit at α. `start` is a guess at the sample's scores."""
        return self._answers(*self._settled(alpha, start), alpha)

    def _first_alpha(self) -> float:
        if (learned := self.solving.learned) is None:
            return self._pilot_alpha()
        alpha = LOSS_TUNING.of_likeliest * learned.alpha
        if self.loss.is_for_classes:  # The kernel was learned under this loss.
            return alpha
        # A few large amounts can make a pilot's α far too small.
        return max(alpha * self._steps.typical, self._pilot_alpha())

    def _searched(self, start: float) -> Solved:
        """A step from too close a fit overshoots, so a search that raises α is made again."""
        for _ in range(LOSS_TUNING.most_searches):
            plan, newton = self._settled(start)
            alpha = best_alphas(newton, np.array([start])).item()
            if self._is_direct:  # Any other solver would lose its held rows by a step.
                newton.catch_up(alpha)
            if self._is_direct or alpha < LOSS_TUNING.rise * start:
                return self._answers(plan, newton, alpha)
            start = alpha
            del newton  # Or two solvers would be in memory at once.
        return self.at(start)

    def _answers(self, plan: Plan, newton: Newton, alpha: float) -> Solved:
        solving, system = self.solving, self.solving.system
        solved = replace(solving.answers(plan, newton, np.array([alpha])), loss=self.loss)
        keeps_totals = self.loss is POISSON and system.intercept and solving.settings.alpha is None
        return with_totals_kept(solved, system, newton.starts) if keeps_totals else solved

    @cached_property
    def _steps(self) -> Steps:
        is_exact = self._is_direct and not self.solving.settings.tunes
        tolerance = LOSS_TUNING.exact if is_exact else LOSS_TUNING.rough
        return Steps.of(self.loss, self.solving.sample, tolerance)

    def _settled(self, alpha: float, start: Matrix | None = None) -> tuple[Plan, Newton]:
        solving, steps, plans = self.solving, self._steps, list[Plan]()

        def build(sample: Sample, rows: Rows | None, alpha: float, scoring: Scoring) -> Solver:
            rng = np.random.default_rng(self.seed)
            like = plans[-1] if plans else solving.like
            step = replace(solving, sample=sample, rows=rows, rng=rng, scoring=scoring, like=like)
            plan, solver = step.solver_for(self._problem, np.array([alpha]))
            plans.append(plan)
            return solver

        is_near = start is None and self._steps_roughly
        if is_near:
            start = rough_scores(steps, solving.system, solving.sample, alpha)
        first = self._pilot_fit(alpha) if start is None else start
        newton = Newton(steps, solving.system, solving.sample, solving.rows, build, first)
        newton.settle(alpha, is_settled=is_near)
        return plans[-1], newton

    def _pilot_fit(self, alpha: float) -> Expansion:
        self._pilot.settle(alpha)
        return self._pilot.solve(np.array([alpha])).expansion

    @cached_property
    def _pilot(self) -> Resettling:
        system, loss = self.solving.system, self.loss
        size = min(LOSS_TUNING.pilot_rows, int(np.sqrt(max(system.memory, 2**20) / 16)))
        rows = Split(self.solving.sample).pilot(size, np.random.default_rng(self.seed))

        def build(sample: Sample, *_: object) -> Solver:
            return Direct(system, sample, spectral=False)

        steps = Steps.of(loss, rows, LOSS_TUNING.rough)
        return Resettling(steps, system, rows, None, build, first_scores(loss, rows))

    @property
    def _steps_roughly(self) -> bool:
        """A stated α or number of centres states a problem, whose own solution is expected."""
        solving, settings = self.solving, self.solving.settings
        is_free = settings.tunes and settings.n_centers is None and solving.rows is None
        return is_free and solving.system.kernel.nearness is not None and not self._is_direct

    @property
    def _problem(self) -> Problem:
        return at_one_alpha(replace(self.problem, n_targets=1))

    @property
    def _is_direct(self) -> bool:
        plan = self.solving.like or direct_plan(self._problem, self.solving.settings.solver)
        return isinstance(plan, DirectPlan)


def at_one_alpha(problem: Problem) -> Problem:
    """A step's weights are its own, so no decomposition of it could serve a whole search."""
    return replace(problem, n_penalties=1)
