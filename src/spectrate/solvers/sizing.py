"""How many centres and neighbours a table repays, found by trials on its held rows.

Each part starts small, the centres from N(λ), and grows for as long as that lowers the error. Every
step costs several times the last, so all the trials together cost little more than the final one.
A step tends to gain as much as all later ones, so the last gain is about what an exact solve adds.
"""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Vector
from spectrate.model.local import CANDIDATES, NEIGHBOURS
from spectrate.solvers.base import HeldOutSolver
from spectrate.solvers.local import Local
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.parts import Parts
from spectrate.solvers.plan import SizedPlan, TrialPlan


@dataclass(frozen=True)
class Growth:
    """Gains are shares of the held rows' error."""

    first_centres: tuple[int, int] = (100, 300)  # N(λ), within what takes no time to speak of.
    factor: int = 3  # For the centres.
    worth_a_part: float = 0.004  # Less is not worth passes over the rows, or keeping them all.
    worth_neighbours: float = 0.015  # More of them slow every prediction, so they must gain this.
    allowed: float = 0.03  # What an approximation may cost. A step that gains less is the last.
    hopeless: float = 0.08  # The step after such a gain would still gain more than is allowed.
    # Neighbours that gain less than this see an effect that is faint beside the noise. Only a
    # solve on all rows pools enough of them, and it gains about as much again.
    faint: float = 0.06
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
        return float(1 - np.mean((self.errors + 1e-300) / (other.errors + 1e-300)))


def sized(parts: Parts, plan: TrialPlan, alphas: Vector) -> tuple[SizedPlan, HeldOutSolver] | None:
    """The solver, unless the exact one is affordable and may be clearly better."""
    best, shortfall, by_all_neighbours = _Trials(parts.of_sample(), plan, alphas).run()
    is_faint = GROWTH.allowed < by_all_neighbours < GROWTH.faint
    if plan.exact and (shortfall > GROWTH.allowed or is_faint):
        return None
    sizes = best.n_centres, best.n_neighbours
    is_mostly_local = by_all_neighbours > GROWTH.mostly
    chosen = SizedPlan(_reason(parts, plan.dimension, *sizes), *sizes, is_mostly_local, plan.exact)
    if parts.rows is None:
        return chosen, best.solver
    del best  # Or the sample's copies would be in memory beside the stream's.
    return chosen, parts.solver(*sizes)


@dataclass(frozen=True)
class _Trials:
    parts: Parts
    plan: TrialPlan
    alphas: Vector

    def run(self) -> tuple[_Trial, float, float]:
        """The best trial, the larger of the parts' last gains, and the gain over centres alone."""
        counts = [count for count in NEIGHBOURS if CANDIDATES * count <= self.parts.kept.n_seen]
        best = self._first(counts.pop(0) if counts else 0)
        by_centres, by_neighbours = np.inf if best.centres else 0.0, np.inf
        while True:
            grows = by_centres > GROWTH.allowed and self._has_room(best)
            if grows:
                best, by_centres = self._with_more_centres(best)
            plain = self._try(best.centres, 0) if best.centres else None
            over_plain = best.gain_over(plain) if plain else 1.0
            if over_plain < GROWTH.worth_neighbours:
                by_neighbours = 0.0
            if by_neighbours > GROWTH.allowed and counts:
                wider = self._try(best.centres, counts.pop(0))
                by_neighbours = wider.gain_over(best)
                best = wider if by_neighbours > GROWTH.worth_neighbours else best
                if self.plan.exact and by_neighbours > GROWTH.hopeless:
                    return best, by_neighbours, over_plain
            elif not grows:
                best = plain if plain and over_plain < GROWTH.worth_a_part else best
                return best, max(by_centres, by_neighbours), over_plain

    def _first(self, n_neighbours: int) -> _Trial:
        count = min(
            int(np.clip(self.plan.dimension, *GROWTH.first_centres)), self.plan.most_centres
        )
        both = self._try(self.parts.centres(count), n_neighbours)
        alone = self._try(None, n_neighbours) if n_neighbours else None
        return alone if alone and both.gain_over(alone) < GROWTH.worth_a_part else both

    def _has_room(self, trial: _Trial) -> bool:
        """For half as many centres again, and distinct rows to draw them from."""
        assert trial.centres is not None
        return trial.centres.plan.n_centres == trial.n_centres <= self.plan.most_centres / 1.5

    def _with_more_centres(self, trial: _Trial) -> tuple[_Trial, float]:
        count = min(GROWTH.factor * trial.n_centres, self.plan.most_centres)
        larger = self._try(self.parts.centres(count), trial.n_neighbours)
        gain = larger.gain_over(trial)
        return larger if gain > 0 else trial, gain

    def _try(self, centres: Nystrom | None, n_neighbours: int) -> _Trial:
        solver = Local(self.parts.kept, centres, n_neighbours) if n_neighbours else centres
        assert solver is not None
        errors = solver.errors(self.alphas, np.arange(len(self.alphas)))
        return _Trial(centres, n_neighbours, solver, errors)


def _reason(parts: Parts, dimension: float, n_centres: int, n_neighbours: int) -> str:
    n_rows, room = parts.problem.n_rows, parts.room(n_centres)
    among = f" among the {room:,} rows that fit in memory" if room < n_rows else ""
    sizes = [f"{n_centres:,} centres"] if n_centres else []
    sizes += [f"each new row's {n_neighbours} neighbours{among}"] if n_neighbours else []
    return (
        f"{' and '.join(sizes)}, for {n_rows:,} rows: sized from N(λ) ≈ {dimension:,.0f} and by "
        "trials on held-out rows"
    )
