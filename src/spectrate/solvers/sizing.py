"""How many centres and neighbours a table repays, found by trials on its held rows.

Each part starts small, the centres from N(λ), and grows for as long as that lowers the error. Every
step costs several times the last, so all the trials together cost little more than the final one.
A step tends to gain as much as all later ones, so the last gain is about what an exact solve adds.
"""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import TINY, Vector
from spectrate.model.local import CANDIDATES, NEIGHBOURS
from spectrate.solvers.base import HeldOutSolver, Scoring
from spectrate.solvers.kept import Kept
from spectrate.solvers.local import Local
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.parts import Parts
from spectrate.solvers.plan import SizedPlan, TrialPlan


@dataclass(frozen=True)
class Growth:
    """Gains are shares of the held rows' error."""

    first_centres: int = 200  # They take no time to speak of.
    factor: int = 3  # For the centres.
    worth_a_part: float = 0.004  # Less is not worth passes over the rows, or keeping them all.
    worth_a_step: float = 0.025  # A larger part also slows every prediction.
    far: float = 0.05  # A part that still gains this is far from the exact solution.
    widening_rows: int = 1000  # More neighbours are dear, and so many rows show such gains.
    mostly: float = 0.5  # No other loss on centres alone would make up for such a gain.


GROWTH = Growth()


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
        return float(1 - np.mean((self.errors + TINY) / (other.errors + TINY)))


def sized(
    parts: Parts, plan: TrialPlan, alphas: Vector, scoring: Scoring
) -> tuple[SizedPlan, HeldOutSolver] | None:
    """The solver, unless the exact one is affordable and may be clearly better."""
    trials = _Trials(parts.of_sample(), plan, alphas, scoring)
    best, by_centres = trials.first()
    n_neighbours, by_neighbours = trials.widened(best)
    if plan.exact and by_neighbours > GROWTH.far:
        return None
    best, by_centres = trials.grown(best, by_centres)
    if plan.exact and by_centres > GROWTH.far:
        return None
    over_centres = trials.gain_of_neighbours(best)
    sizes = best.n_centres, n_neighbours if over_centres > GROWTH.worth_a_part else 0
    reason = _reason(parts, plan.dimension, *sizes)
    chosen = SizedPlan(reason, *sizes, over_centres > GROWTH.mostly, plan.exact)
    if parts.rows is None:
        is_tried = sizes[1] == best.n_neighbours
        return chosen, best.solver if is_tried else _joined(trials.kept, best.centres, sizes[1])
    del best, trials  # Or the sample's copies would be in memory beside the stream's.
    return chosen, parts.solver(*sizes)


@dataclass(frozen=True)
class _Trials:
    """Each step returns what it found best, and what its last increase gained."""

    parts: Parts
    plan: TrialPlan
    alphas: Vector
    scoring: Scoring

    @property
    def kept(self) -> Kept:
        return self.parts.kept

    def first(self) -> tuple[_Trial, float]:
        """The fewest neighbours, with the fewest centres if those help."""
        count = min(GROWTH.first_centres, self.plan.most_centres)
        n_neighbours = next(iter(self._neighbour_counts), 0)
        both = self._try(self.kept, self.parts.centres(count), n_neighbours)
        if not n_neighbours:
            return both, 1.0
        alone = self._try(self.kept, None, n_neighbours)
        gain = both.gain_over(alone)
        return both if gain > GROWTH.worth_a_part else alone, gain

    def widened(self, trial: _Trial) -> tuple[int, float]:
        """The number of neighbours."""
        if self.gain_of_neighbours(trial) < GROWTH.worth_a_step:
            return trial.n_neighbours, 0.0
        kept, gain = self.kept.judging(GROWTH.widening_rows), 1.0
        best = self._try(kept, trial.centres, trial.n_neighbours)
        for count in self._neighbour_counts[1:]:
            wider = self._try(kept, trial.centres, count)
            gain = wider.gain_over(best)
            best = wider if gain > GROWTH.worth_a_step else best
            if self._is_last(gain):
                break
        return best.n_neighbours, gain

    def grown(self, trial: _Trial, gain: float) -> tuple[_Trial, float]:
        """The centres, given what the last of them gained."""
        while gain > GROWTH.worth_a_step and self._has_room(trial):
            count = min(GROWTH.factor * trial.n_centres, self.plan.most_centres)
            larger = self._try(self.kept, self.parts.centres(count), trial.n_neighbours)
            gain = larger.gain_over(trial)
            trial = larger if gain > 0 else trial
            if self._is_last(gain):
                break
        return trial, gain

    def _is_last(self, gain: float) -> bool:
        """A second step costs seconds, as does the exact solve where that is affordable."""
        return self.plan.exact is not None or gain < GROWTH.far

    def gain_of_neighbours(self, trial: _Trial) -> float:
        return trial.gain_over(self._try(self.kept, trial.centres, 0)) if trial.centres else 1.0

    @property
    def _neighbour_counts(self) -> list[int]:
        return [count for count in NEIGHBOURS if CANDIDATES * count <= self.kept.n_seen]

    def _has_room(self, trial: _Trial) -> bool:
        """For half as many centres again, and distinct rows to draw them from."""
        assert trial.centres is not None
        return trial.centres.plan.n_centres == trial.n_centres <= self.plan.most_centres / 1.5

    def _try(self, kept: Kept, centres: Nystrom | None, n_neighbours: int) -> _Trial:
        solver = _joined(kept, centres, n_neighbours)
        errors = self.scoring(*solver.judged_residuals(self.alphas))
        return _Trial(centres, n_neighbours, solver, errors)


def _joined(kept: Kept, centres: Nystrom | None, n_neighbours: int) -> HeldOutSolver:
    solver = Local(kept, centres, n_neighbours) if n_neighbours else centres
    assert solver is not None
    return solver


def _reason(parts: Parts, dimension: float, n_centres: int, n_neighbours: int) -> str:
    n_rows, room = parts.problem.n_rows, parts.room(n_centres)
    among = f" among the {room:,} rows that fit in memory" if room < n_rows else ""
    sizes = [f"{n_centres:,} centres"] if n_centres else []
    sizes += [f"each new row's {n_neighbours} neighbours{among}"] if n_neighbours else []
    return (
        f"{' and '.join(sizes)}, for {n_rows:,} rows: sized from N(λ) ≈ {dimension:,.0f} and by "
        "trials on held-out rows"
    )
