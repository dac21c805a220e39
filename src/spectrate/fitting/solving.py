"""Given the kernel: which solver to run, where to start looking for α, and running it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from spectrate.arrays import Vector
from spectrate.fitting.settings import Settings
from spectrate.learning.candidate import Candidate
from spectrate.losses import SQUARED, Loss
from spectrate.model.posterior import Posterior
from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.sample import Sample
from spectrate.rows.split import HoldingRule, Split
from spectrate.solvers import survey
from spectrate.solvers.base import LeftOut, Scoring, Solution, Solver, squares
from spectrate.solvers.direct import Direct
from spectrate.solvers.iterative import Iterative
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.parts import Parts
from spectrate.solvers.penalty import (
    PILOT_ROWS,
    best_alphas,
    best_alphas_anywhere,
    carried_alphas,
    close_range_alphas,
)
from spectrate.solvers.plan import (
    DirectPlan,
    IterativePlan,
    NystromPlan,
    Plan,
    Problem,
    SizedPlan,
    TrialPlan,
    direct_plan,
    large_plan,
)
from spectrate.solvers.sizing import sized
from spectrate.solvers.system import System


@dataclass(frozen=True)
class Solved:
    """All that is wanted of a solver. `left_out` and N(λ) are there if they have a use."""

    plan: Plan
    alphas: Vector
    solution: Solution
    posterior: Posterior
    left_out: LeftOut | None
    effective_dimension: Vector | None
    loss: Loss = SQUARED


@dataclass(frozen=True)
class Solving:
    """`sample` is all the rows, as points, unless `rows` is given."""

    settings: Settings
    system: System
    sample: Sample
    rows: Rows | None
    learned: Candidate | None  # Learning a kernel also suggests an α.
    rng: np.random.Generator
    scoring: Scoring = squares  # What sizes are judged by.
    like: Plan | None = None  # That of a like problem, to be followed with no trials.
    has_value_term: bool = False  # Whether a fit on centres goes on to the effects of values.

    @property
    def total_weight(self) -> float:
        return float(self.sample.weights.sum()) if self.rows is None else self.rows.total_weight

    def run(self, problem: Problem) -> Solved:
        return self.answers(*self._tuned(problem))

    def answers(self, plan: Plan, solver: Solver, alphas: Vector) -> Solved:
        validates = self.settings.validates
        confirms_effects = self.has_value_term and isinstance(plan, NystromPlan | SizedPlan)
        left_out = solver.left_out(alphas) if validates or confirms_effects else None
        solution = solver.solve(alphas)
        _warn_of_trouble(solution, plan.name)
        dimension = solver.effective_dimension(alphas) if validates else None
        return Solved(plan, alphas, solution, solver.posterior(alphas), left_out, dimension)

    def solver_for(self, problem: Problem, alphas: Vector) -> tuple[Plan, Solver]:
        """The solver that suits the problem, for penalties near `alphas`."""
        small = self.like or direct_plan(problem, self.settings.solver)
        if isinstance(small, DirectPlan):
            return small, Direct(self.system, self.sample, small.spectral)
        return self._large(problem, alphas)

    def common_alpha(self, problem: Problem) -> float:
        """One α for all the targets, without a search on all the rows."""
        if self.learned is not None:
            return self.learned.alpha
        return float(np.median(self._first_alphas(problem)))

    def _tuned(self, problem: Problem) -> tuple[Plan, Solver, Vector]:
        small, searches = direct_plan(problem, self.settings.solver), self.settings.alpha is None
        is_firm = self.learned and self.learned.has_firm_alpha and self.sample.Y.shape[1] == 1
        if small and searches and not is_firm and len(self.sample) <= PILOT_ROWS:
            direct = Direct(self.system, self.sample, spectral=True)
            return small, direct, best_alphas_anywhere(direct)
        alphas = self._first_alphas(problem)
        plan, solver = self.solver_for(problem, alphas)
        # Streamed rows lie far closer together than those that the likelihood saw.
        if is_firm and solver.trusts_likelihood and self.rows is None:
            return plan, solver, alphas
        return plan, solver, best_alphas(solver, alphas) if searches else alphas

    def _large(self, problem: Problem, alphas: Vector) -> tuple[Plan, Solver]:
        settings, system, sample, rows = self.settings, self.system, self.sample, self.rows
        if settings.alpha is None or settings.validates or self.has_value_term:
            sample = Split(sample).with_replicates_apart(self.rng)
        else:
            sample = replace(sample, held=None)
        dtype = survey.working_precision(system, sample, float(alphas.min()))
        problem = replace(problem, itemsize=np.dtype(dtype).itemsize)
        plan = self._plan(problem, alphas)
        if isinstance(plan, TrialPlan | SizedPlan):
            marked = (sample, rows) if sample.is_held.any() else with_held(sample, rows, self.rng)
            parts = Parts(system, *marked, problem, dtype, self.rng)
            if isinstance(plan, SizedPlan):
                return plan, parts.solver(plan.n_centres, plan.n_neighbours)
            if found := sized(parts, plan, alphas, self.scoring):
                return found
            assert plan.exact is not None
            reason = f"{plan.exact.reason}; centres and neighbours fell short on held-out rows"
            plan = replace(plan.exact, reason=reason)
        if isinstance(plan, IterativePlan):
            return plan, Iterative(system, sample, plan, dtype, self.rng)
        return plan, Nystrom(system, rows or Blocks.of(sample), sample, plan, dtype, self.rng)

    def _plan(
        self, problem: Problem, alphas: Vector
    ) -> IterativePlan | NystromPlan | SizedPlan | TrialPlan:
        if isinstance(like := self.like, NystromPlan | SizedPlan):
            return like
        settings, system, lam = self.settings, self.system, float(alphas.min()) / self.total_weight
        dimension = survey.effective_dimension(system, self.sample, lam, problem.n_rows)
        has_distance = system.kernel.nearness is not None
        problem = replace(problem, tunes=settings.tunes, has_distance=has_distance)
        plan = large_plan(problem, dimension, settings.solver, settings.n_centers)
        if isinstance(plan, TrialPlan) and plan.exact and isinstance(like, IterativePlan):
            return replace(plan.exact, reason=like.reason)
        return plan

    def _first_alphas(self, problem: Problem) -> Vector:
        n_targets = self.sample.Y.shape[1]
        if (stated := self.settings.alphas(n_targets)) is not None:
            return stated
        if self.learned is not None and n_targets == 1:
            return np.array([self.learned.alpha])
        pilot = Direct(self.system, Split(self.sample).pilot(PILOT_ROWS, self.rng), spectral=True)
        alphas = carried_alphas(pilot, self.total_weight)
        if self.system.kernel.nearness is None or direct_plan(problem, self.settings.solver):
            return alphas
        # Trials at too large an α would miss what neighbours can do. Too small a one does no harm.
        return np.minimum(alphas, close_range_alphas(self.system, self.sample))


def with_held(
    sample: Sample, rows: Rows | None, rng: np.random.Generator
) -> tuple[Sample, Rows | None]:
    """The sample, and any rows that it stands for, with some marked as held."""
    marked = Split(sample).for_tuning(rng)
    if rows is None:
        return marked, None
    # The sample must be marked as its rows will be when they stream past.
    rule = HoldingRule.like(replace(sample, held=marked.held))
    return rule(sample), rows.mapped(rule)


def _warn_of_trouble(solution: Solution, solver: str) -> None:
    if solution.jitter:
        message = (
            f"alpha is too small for the {solver} solver in float64: {solution.jitter:.1e} was "
            "added to the diagonal"
        )
        warnings.warn(message, LinAlgWarning, stacklevel=2)
    if not solution.converged:
        message = (
            f"the {solver} solver stopped before it converged, so predictions may be less "
            "accurate than they could be: raise alpha or max_memory"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
