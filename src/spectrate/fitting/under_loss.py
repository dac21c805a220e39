"""Given the kernel, one target under a loss that takes several steps: its α, and its fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectrate.arrays import Matrix
from spectrate.fitting.solving import Solved, Solving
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
from spectrate.solvers.system import System


@dataclass(frozen=True)
class LossTuning:
    pilot_rows: int = 900  # A step on so few costs a thirtieth of one on 3,000.
    first_noise: float = 0.1  # Where the search starts: α over the kernel's and the loss's scale.
    of_likeliest: float = 0.5  # Laplace's likelihood overstates the best α.
    lone_rows: float = 1.0  # A total's shortfall counts as far as it rests on more rows than this,
    most_shortfall: float = 0.3  # and up to this share.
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
        learned = self.solving.learned
        if learned and self.loss.is_for_classes and not is_pilot:  # It was learned under this loss.
            return self.at(LOSS_TUNING.of_likeliest * learned.alpha, searches=True)
        solved = self.at(self.pilot_alpha(), searches=not is_pilot)
        keeps_totals = self.loss is POISSON and self.solving.system.intercept
        return _with_totals_kept(solved, self.solving.system) if keeps_totals else solved

    def pilot_alpha(self) -> float:
        """The α of least left-out deviance on a few of the rows. More rows change it little."""
        pilot = self._pilot
        scale = np.abs(pilot.system.diagonal(pilot.sample.X)).mean() or 1.0
        noise = LOSS_TUNING.first_noise * scale * pilot.steps.typical * pilot.sample.weights.mean()
        return float(best_alphas(pilot, np.array([noise])).item())

    def at(self, alpha: float, start: Matrix | None = None, searches: bool = False) -> Solved:
        """The fit at α, or if it `searches`, near it. `start` is a guess at the sample's scores."""
        solving, plans = self.solving, list[Plan]()

        def build(sample: Sample, rows: Rows | None, alpha: float, scoring: Scoring) -> Solver:
            rng = np.random.default_rng(self.seed)
            like = plans[-1] if plans else solving.like
            step = replace(solving, sample=sample, rows=rows, rng=rng, scoring=scoring, like=like)
            plan, solver = step.solver_for(self._problem, np.array([alpha]))
            plans.append(plan)
            return solver

        is_exact = self._is_direct and not solving.settings.tunes
        tolerance = LOSS_TUNING.exact if is_exact else LOSS_TUNING.rough
        steps = Steps.of(self.loss, solving.sample, tolerance)
        is_near = start is None and self._steps_roughly
        if is_near:
            start = rough_scores(steps, solving.system, solving.sample, alpha)
        first = self._pilot_fit(alpha) if start is None else start
        newton = Newton(steps, solving.system, solving.sample, solving.rows, build, first)
        newton.settle(alpha, is_settled=is_near)
        alphas = best_alphas(newton, np.array([alpha])) if searches else np.array([alpha])
        if searches and self._is_direct:  # Any other solver would lose its held rows by a step.
            newton.catch_up(alphas.item())
        return replace(solving.answers(plans[-1], newton, alphas), loss=self.loss)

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


def _with_totals_kept(solved: Solved, system: System) -> Solved:
    """Scaled so that new rows get the right total, as the training rows did.

    A large value lifts its own fitted mean more than its neighbours', so they would fall short.
    """
    if solved.left_out is None:
        return solved
    rows, expansion = solved.left_out.judged, solved.solution.expansion
    means = rows.Y - solved.left_out.residuals
    seen = POISSON.mean(expansion(system.kernel, rows.X, system.backend))
    lifts = rows.weights * (seen - means)[:, 0] / (rows.weights @ means[:, 0])
    shortfall = max(float(lifts.sum()), np.finfo(float).eps)
    shortfall -= LOSS_TUNING.lone_rows * float(lifts @ lifts) / shortfall
    # The shortfall is of second order in the noise, so exact data have none.
    noise = float(np.median((POISSON.link(rows.Y) - POISSON.link(means)) ** 2))
    shift = np.log1p(np.clip(shortfall, 0, min(LOSS_TUNING.most_shortfall, noise)))
    expansion = replace(expansion, intercepts=expansion.intercepts + shift)
    return replace(
        solved,
        solution=replace(solved.solution, expansion=expansion),
        left_out=replace(solved.left_out, residuals=rows.Y - np.exp(shift) * means),
    )


def at_one_alpha(problem: Problem) -> Problem:
    """A step's weights are its own, so no decomposition of it could serve a whole search."""
    return replace(problem, n_penalties=1)
