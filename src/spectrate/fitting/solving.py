"""Given the kernel: where to start looking for α, which solver to run, and running it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from spectrate.arrays import Vector
from spectrate.fitting.settings import Settings
from spectrate.learning.choice import Learned
from spectrate.learning.comparison import pilot_of
from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.sample import Sample
from spectrate.rows.split import with_replicates_split
from spectrate.solvers import direct, survey
from spectrate.solvers.large import tune_iterative, tune_nystrom
from spectrate.solvers.penalty import PILOT_ROWS, Tuned, carried_alphas, tune_direct, tune_small
from spectrate.solvers.plan import Centres, Direct, Krylov, Problem, direct_plan, large_plan
from spectrate.solvers.system import Solution, System


@dataclass(frozen=True)
class Job:
    """`sample` is all the rows, as points, unless `rows` is given."""

    settings: Settings
    system: System
    sample: Sample
    rows: Rows | None
    learned: Learned | None
    rng: np.random.Generator

    @property
    def total_weight(self) -> float:
        return float(self.sample.weights.sum()) if self.rows is None else self.rows.total_weight

    def run(self, problem: Problem) -> tuple[Direct | Krylov | Centres, Tuned]:
        small = direct_plan(problem, self.settings.solver)
        plan, tuned = self._large(problem) if small is None else (small, self._direct(small))
        _warn_of_trouble(tuned.solution, plan.name)
        return plan, tuned

    def _direct(self, plan: Direct) -> Tuned:
        search = self.settings.alpha is None
        if search and len(self.sample) <= PILOT_ROWS:
            return tune_small(self.system, self.sample)
        alphas = self._first_alphas()
        if not (search or self.settings.validates or plan.spectral):
            return Tuned(direct.solve(self.system, self.sample, alphas), alphas)
        return tune_direct(self.system, self.sample, alphas, spectral=plan.spectral, search=search)

    def _large(self, problem: Problem) -> tuple[Krylov | Centres, Tuned]:
        settings, system, sample = self.settings, self.system, self.sample
        alphas, search = self._first_alphas(), settings.alpha is None
        if search or settings.validates:
            sample = with_replicates_split(sample, self.rng)
        else:
            sample = replace(sample, held=None)
        lam = alphas.min() / self.total_weight
        dimension = survey.effective_dimension(system, sample, lam, problem.n_rows)
        dtype = survey.working_precision(system, sample, alphas.min())
        problem = replace(problem, itemsize=np.dtype(dtype).itemsize)
        plan = large_plan(problem, dimension, settings.solver, settings.n_centers)
        if isinstance(plan, Krylov):
            return plan, tune_iterative(system, sample, plan, alphas, search, dtype, self.rng)
        if system.kernel.nearness is None:
            plan = replace(plan, corrected=False, reason=plan.reason.partition(";")[0])
        rows = self.rows or Blocks.of(sample)
        return plan, tune_nystrom(system, rows, sample, plan, alphas, search, dtype, self.rng)

    def _first_alphas(self) -> Vector:
        n_targets = self.sample.Y.shape[1]
        if (stated := self.settings.alphas(n_targets)) is not None:
            return stated
        if self.learned is not None and n_targets == 1:
            return np.array([self.learned.best.alpha])
        pilot = pilot_of(self.sample, PILOT_ROWS, self.rng)
        return carried_alphas(self.system, pilot, self.total_weight)


def _warn_of_trouble(solution: Solution, solver: str) -> None:
    if solution.jitter:
        message = f"alpha is too small for float64: {solution.jitter:.1e} was added to the diagonal"
        warnings.warn(message, LinAlgWarning, stacklevel=6)
    if not solution.converged:
        message = (
            f"the {solver} solver stopped before it converged, so predictions may be less "
            "accurate than they could be: raise alpha or max_memory"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
