"""How many centres and neighbours a table repays, found by trials on its held rows.

Each part starts small, the centres from N(λ), and grows for as long as that lowers the error. Every
step costs several times the last, so all the trials together cost little more than the final one.
A step gains more than all later ones would, so the last gain bounds what an exact solve could add.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectrate.arrays import Vector
from spectrate.model.local import CANDIDATES, NEIGHBOURS
from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.base import HeldOutSolver
from spectrate.solvers.kept import Kept, bytes_for_row
from spectrate.solvers.local import Local
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.plan import NystromPlan, TrialPlan, centres_memory, centres_plan
from spectrate.solvers.system import System

FELL_SHORT = "centres and neighbours fell short on held-out rows"


@dataclass(frozen=True)
class Gains:
    """Shares of the held rows' error."""

    part: float = 0.004  # Less is not worth a pass over the rows, or keeping them all.
    neighbours: float = 0.015  # More of them slow every prediction, so they must gain this much.
    allowed: float = 0.03  # What an approximation may cost. A step that gains less is the last.
    hopeless: float = 0.08  # The step after this one would still gain more than is allowed.


@dataclass(frozen=True)
class Steps:
    first_centres: tuple[int, int] = (100, 300)  # N(λ), within what takes no time to speak of.
    growth: int = 3


GAINS, STEPS = Gains(), Steps()


@dataclass(frozen=True)
class _Trial:
    centres: Nystrom | None
    n_neighbours: int
    solver: HeldOutSolver
    errors: Vector

    @property
    def n_centres(self) -> int:
        return len(self.centres.centres) if self.centres else 0

    def gain_over(self, other: "_Trial") -> float:
        ratios = (self.errors + 1e-300) / (other.errors + 1e-300)
        return float(1 - ratios.mean())


@dataclass(frozen=True)
class Sizing:
    """`sample` has held rows. The trials use it alone, even if it stands for streamed `rows`."""

    system: System
    sample: Sample
    rows: Rows | None
    plan: TrialPlan
    alphas: Vector
    dtype: type
    rng: np.random.Generator

    def run(self) -> tuple[NystromPlan, HeldOutSolver] | None:
        """The solver, unless the exact one is affordable and may be clearly better."""
        best, shortfall = self._search()
        if self.plan.exact and shortfall > GAINS.allowed:
            return None
        vars(self).pop("_kept", None)
        if self.rows is None:
            return self._described(best.solver), best.solver
        sizes = best.n_centres, best.n_neighbours
        del best  # Or the sample's copies would be in memory beside the stream's.
        solver = self._streamed(self.rows, *sizes)
        return self._described(solver), solver

    def _search(self) -> tuple[_Trial, float]:
        """The best trial, and the gain of any step that had no room to be followed."""
        first = min(int(np.clip(self.plan.dimension, *STEPS.first_centres)), self.plan.most_centres)
        counts = [count for count in NEIGHBOURS if CANDIDATES * count <= self._kept.n_seen] or [0]
        best = self._try(self._centres(first), counts.pop(0))
        centres_gain = neighbours_gain = np.inf
        if best.n_neighbours and best.gain_over(alone := self._try(None, NEIGHBOURS[0])) < GAINS.part:
            best, centres_gain = alone, 0.0
        while True:
            grows = centres_gain > GAINS.allowed and best.n_centres < self._most_centres(best)
            if grows:
                best, centres_gain = self._with_more_centres(best)
            plain = self._try(best.centres, 0) if best.centres else None
            if plain and best.gain_over(plain) < GAINS.neighbours:
                neighbours_gain = 0.0
            if neighbours_gain > GAINS.allowed and counts:
                wider = self._try(best.centres, counts.pop(0))
                neighbours_gain = wider.gain_over(best)
                best = wider if neighbours_gain > GAINS.neighbours else best
                if self.plan.exact and neighbours_gain > GAINS.hopeless:
                    return best, neighbours_gain
            elif not grows:
                best = plain if plain and best.gain_over(plain) < GAINS.part else best
                return best, max(centres_gain, neighbours_gain)

    def _most_centres(self, trial: _Trial) -> float:
        """A step that could not double them is not worth taking, nor one past the distinct rows."""
        assert trial.centres is not None
        is_short = trial.n_centres < trial.centres.plan.n_centres
        return 0 if is_short else self.plan.most_centres / 2

    def _with_more_centres(self, trial: _Trial) -> tuple[_Trial, float]:
        count = min(STEPS.growth * trial.n_centres, self.plan.most_centres)
        larger = self._try(self._centres(count), trial.n_neighbours)
        gain = larger.gain_over(trial)
        return larger if gain > 0 else trial, gain

    def _try(self, centres: Nystrom | None, n_neighbours: int) -> _Trial:
        solver = Local(self._kept, centres, n_neighbours) if n_neighbours else centres
        assert solver is not None
        errors = solver.errors(self.alphas, np.arange(len(self.alphas)))
        return _Trial(centres, n_neighbours, solver, errors)

    def _centres(self, count: int, rows: Rows | None = None) -> Nystrom:
        rows = rows or Blocks.of(self.sample)
        plan = centres_plan(replace(self.plan.problem, n_rows=len(rows)), count, "")
        return Nystrom(self.system, rows, self.sample, replace(plan, hurries=True), self.dtype, self.rng)

    @cached_property
    def _kept(self) -> Kept:
        return self._keep(Blocks.of(self.sample), len(self.sample))

    def _keep(self, rows: Rows, room: int) -> Kept:
        return Kept.of(self.system, self.sample, rows, room, self.dtype)

    def _streamed(self, rows: Rows, n_centres: int, n_neighbours: int) -> HeldOutSolver:
        centres = self._centres(n_centres, rows) if n_centres else None
        if centres and not n_neighbours:
            return centres
        problem = self.plan.problem
        spare = problem.memory - centres_memory(problem, n_centres)
        room = int(spare / bytes_for_row(problem.width, problem.n_targets, problem.itemsize))
        kept = self._keep(rows, room) if room > len(self.sample) else self._kept
        return Local(replace(kept, n_rows=len(rows)), centres, n_neighbours)

    def _described(self, solver: HeldOutSolver) -> NystromPlan:
        n_rows, parts = self.plan.problem.n_rows, []
        centres = solver.centres if isinstance(solver, Local) else solver
        count = len(centres.centres) if isinstance(centres, Nystrom) else 0
        if count:
            parts.append(f"{count:,} centres")
        if isinstance(solver, Local):
            n_kept = len(solver.kept.rows)
            among = f" among the {n_kept:,} that fit in memory" if n_kept < 0.99 * n_rows else ""
            parts.append(f"{solver.n_neighbours} neighbours of each new row{among}")
        reason = (
            f"{' and '.join(parts)}, for {n_rows:,} rows where N(λ) ≈ {self.plan.dimension:,.0f}: "
            "more would not repay their time on held-out rows"
        )
        return NystromPlan(reason, count, 0)
