"""How many centres and neighbours a table repays, found by trials on its held rows.

Each part starts small, the centres from N(λ), and grows for as long as that lowers the error. Every
step costs several times the last, so all the trials together cost little more than the final one.
A step tends to gain as much as all later ones, so the last gain is about what an exact solve adds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spectrate.arrays import TINY, Matrix, Vector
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
    caution: float = 1.0  # Standard errors, by which a gain must pass that.
    widening_rows: int = 1000  # More neighbours are dear, and so many rows show such gains.
    mostly: float = 0.5  # No other loss on centres alone would make up for such a gain.


GROWTH = Growth()


@dataclass(frozen=True)
class _Trial:
    """A pair of sizes, tried on the rows that `kept` judges when its losses are first wanted."""

    kept: Kept
    centres: Nystrom | None
    n_neighbours: int
    alphas: Vector
    scoring: Scoring

    @property
    def n_centres(self) -> int:
        return len(self.centres.centres) if self.centres else 0

    @cached_property
    def solver(self) -> Local:
        return Local(self.kept, self.centres, self.n_neighbours)

    @cached_property
    def losses(self) -> Matrix:
        if self.n_neighbours:
            return self.scoring(*self.solver.judged_residuals(self.alphas))
        assert self.centres is not None
        return self.scoring(self.kept.judged, self.centres.residuals(self.kept.judged, self.alphas))

    def gain_over(self, other: Self) -> float:
        return float(self._gains_over(other).sum())

    def sure_gain_over(self, other: Self) -> float:
        """Less what may be chance, which is much where a few rows hold most of the loss."""
        gains = self._gains_over(other)
        return float(gains.sum() - GROWTH.caution * np.sqrt(len(gains)) * gains.std())

    def _gains_over(self, other: Self) -> Vector:
        shares = (other.losses - self.losses) / (other.losses.sum(axis=0) + TINY)
        return np.asarray(shares.mean(axis=1))

    def gain_of_centres(self) -> float:
        return self.gain_over(replace(self, centres=None)) if self.n_neighbours else 1.0

    def gain_of_neighbours(self) -> float:
        return self.gain_over(replace(self, n_neighbours=0)) if self.centres else 1.0


def sized(
    parts: Parts, plan: TrialPlan, alphas: Vector, scoring: Scoring
) -> tuple[SizedPlan, HeldOutSolver] | None:
    """The solver, unless the exact one is affordable and may be clearly better."""
    trials = _Trials(parts.of_sample(), plan, alphas, scoring)
    best, by_neighbours = trials.widened(trials.first())
    if plan.exact and by_neighbours > GROWTH.far:
        return None
    best, by_centres = trials.grown(best)
    if plan.exact and by_centres > GROWTH.far:
        return None
    over_centres = best.gain_of_neighbours()
    sizes = best.n_centres, best.n_neighbours if over_centres > GROWTH.worth_a_part else 0
    reason = _reason(parts, plan.dimension, *sizes)
    chosen = SizedPlan(reason, *sizes, over_centres > GROWTH.mostly, plan.exact)
    if parts.rows is None and not sizes[1]:
        assert best.centres is not None
        return chosen, best.centres
    if parts.rows is None:
        is_of_all = best.kept is trials.kept
        return chosen, (best if is_of_all else replace(best, kept=trials.kept)).solver
    del best, trials  # Or the sample's copies would be in memory beside the stream's.
    return chosen, parts.solver(*sizes)


@dataclass(frozen=True)
class _Trials:
    """Each step returns what it found best, and what its last increase surely gained."""

    parts: Parts
    plan: TrialPlan
    alphas: Vector
    scoring: Scoring

    @property
    def kept(self) -> Kept:
        return self.parts.kept

    def first(self) -> _Trial:
        """The fewest neighbours, with the fewest centres if those help."""
        centres = self.parts.centres(min(GROWTH.first_centres, self.plan.most_centres))
        n_neighbours = next(iter(self._neighbour_counts), 0)
        both = _Trial(self.kept, centres, n_neighbours, self.alphas, self.scoring)
        return both if both.gain_of_centres() > GROWTH.worth_a_part else replace(both, centres=None)

    def widened(self, trial: _Trial) -> tuple[_Trial, float]:
        """With more neighbours. Such a trial is of only some of the held rows."""
        if trial.gain_of_neighbours() < GROWTH.worth_a_step:
            return trial, 0.0
        narrower, gain = replace(trial, kept=self.kept.judging(GROWTH.widening_rows)), 1.0
        for count in self._neighbour_counts[1:]:
            wider = replace(narrower, n_neighbours=count)
            gain = wider.sure_gain_over(narrower)
            if wider.gain_over(narrower) > GROWTH.worth_a_step:
                trial = narrower = wider
            if self._is_last(gain):
                break
        return trial, gain

    def grown(self, trial: _Trial) -> tuple[_Trial, float]:
        """With more centres."""
        gain = trial.gain_of_centres()
        while gain > GROWTH.worth_a_step and self._has_room(trial):
            count = min(GROWTH.factor * trial.n_centres, self.plan.most_centres)
            larger = replace(trial, centres=self.parts.centres(count))
            gain = larger.sure_gain_over(trial)
            if larger.gain_over(trial) > 0:
                trial = larger
            if self._is_last(gain * GROWTH.factor * GROWTH.first_centres / count):
                break  # The dearer the next step, the more it must promise.
        return trial, gain

    def _is_last(self, gain: float) -> bool:
        """A second step costs seconds, as does the exact solve where that is affordable."""
        return self.plan.exact is not None or gain < GROWTH.far

    @property
    def _neighbour_counts(self) -> list[int]:
        return [count for count in NEIGHBOURS if CANDIDATES * count <= self.kept.n_seen]

    def _has_room(self, trial: _Trial) -> bool:
        """For half as many centres again, and distinct rows to draw them from."""
        assert trial.centres is not None
        return trial.centres.plan.n_centres == trial.n_centres <= self.plan.most_centres / 1.5


def _reason(parts: Parts, dimension: float, n_centres: int, n_neighbours: int) -> str:
    n_rows, room = parts.problem.n_rows, parts.room(n_centres)
    among = f" among the {room:,} rows that fit in memory" if room < n_rows else ""
    sizes = [f"{n_centres:,} centres"] if n_centres else []
    sizes += [f"each new row's {n_neighbours} neighbours{among}"] if n_neighbours else []
    return (
        f"{' and '.join(sizes)}, for {n_rows:,} rows: sized from N(λ) ≈ {dimension:,.0f} and by "
        "trials on held-out rows"
    )
