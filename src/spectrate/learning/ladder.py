"""Learning a ladder of kernels, from few parameters to many, to choose among."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from spectrate.arrays import Indices, Mask
from spectrate.kernels.profiles import LINEAR, PROFILES, Profile
from spectrate.learning.candidate import Candidate, Estimate
from spectrate.learning.comparison import Conditions
from spectrate.learning.descent import PACE, Blocks, Descent
from spectrate.learning.effort import EFFORT
from spectrate.learning.family import Family
from spectrate.learning.fine import missing_term, with_term
from spectrate.learning.likelihood import Block, Likelihood
from spectrate.learning.polish import polish
from spectrate.learning.priors import EXACT, NOISY, RIDGE, Priors
from spectrate.learning.rows import LearningRows, observations
from spectrate.rows.sample import Sample


class Rung(Enum):
    LINEAR = auto()  # Ridge regression.
    SHARED = auto()  # A Laplacian, a Matérn and a linear term, which treat all columns alike.
    SCALED = auto()  # The same, with a scale and a warp for each column.
    FULL = auto()  # Also with a full metric, and with any fine structure.
    SMOOTH = auto()  # Two RBF terms and a linear one, as only they get near an exact function.


@dataclass(frozen=True)
class Ladder:
    """The rungs for one set of rows, each learned when it is first asked for.

    A stated `profile` is the only term of every rung.
    """

    sample: Sample
    n_labels: int
    profile: Profile | None
    conditions: Conditions
    rng: np.random.Generator

    def rungs(self) -> list[Rung]:
        """Those worth learning on these rows."""
        rungs = [Rung.SHARED, Rung.SCALED, Rung.FULL]
        if self._may_be_exact():
            is_decided = self.surprise(Rung.SMOOTH) + self.decisive < self.surprise(Rung.SCALED)
            rungs = [Rung.SMOOTH] if is_decided else [*rungs, Rung.SMOOTH]
        return rungs if self.profile else [Rung.LINEAR, *rungs]

    def candidate(self, rung: Rung) -> Candidate:
        return self._estimate(rung).candidate()

    def smooth_without(self, left_out: Mask) -> Candidate:
        """The smooth rung, moved on from where it is to suit the other rows alone.

        With many rows the way is short. Which optimum they lead to is decided by all the rows.
        """
        share = min(EFFORT.undecided_rows / len(self.sample), 1)
        evaluations = max(int(share * EFFORT.smooth_evaluations[0]), EFFORT.fewest_evaluations)
        block = self._block(len(self.sample))
        block = replace(block, rows=block.rows[~left_out[self._pooled[block.rows]]])
        return polish(self._smooth, self._likelihood, block, evaluations).candidate()

    def surprise(self, rung: Rung) -> float:
        """About the negative logarithm of a rung's evidence, in nats."""
        if rung not in self._surprises:
            estimate = self._estimate(rung)
            # Rungs compare only on the same targets, so none may have its tails drawn in.
            rows = replace(estimate.family.rows, sample=self._rows.sample)
            estimate = replace(estimate, family=replace(estimate.family, rows=rows))
            self._surprises[rung] = self._surprise(estimate, self._evidence)
        return self._surprises[rung]

    @property
    def decisive(self) -> float:
        """A difference in `surprise` that leaves no doubt."""
        return EFFORT.decisive_lead * observations(self._rows.sample[self._evidence.rows])

    def _estimate(self, rung: Rung) -> Estimate:
        match rung:
            case Rung.LINEAR:
                return self._linear
            case Rung.SHARED:
                return self._shared
            case Rung.SCALED:
                return self._scaled.estimate
            case Rung.FULL:
                return self._full
            case Rung.SMOOTH:
                return self._smooth

    @cached_property
    def _linear(self) -> Estimate:
        start = self._family((LINEAR,), self._rows, RIDGE).freezing("warp", "column_warps")
        block = self._block(EFFORT.ridge_rows)
        return polish(Estimate.central(start), self._likelihood, block, EFFORT.ridge_evaluations)

    @cached_property
    def _shared(self) -> Estimate:
        family = self._noisy_family.freezing("column_scales", "column_warps")
        descent = Descent(Estimate.central(family), self._likelihood, self.rng)
        blocks = Blocks(EFFORT.coarse_rows, EFFORT.coarse_near)
        descent.settle(blocks, blocks.rows, EFFORT.shared_steps)
        return descent.estimate

    @cached_property
    def _scaled(self) -> Descent:
        descent = Descent(Estimate.central(self._noisy_family), self._likelihood, self.rng)
        blocks = Blocks(EFFORT.coarse_rows, EFFORT.coarse_near)
        descent.climb(blocks, EFFORT.rounds(EFFORT.coarse_rounds, self._size))
        descent.settle(blocks, EFFORT.close_rows, EFFORT.coarse_steps)
        return descent

    @cached_property
    def _full(self) -> Estimate:
        growth = max(self._size, 1) ** EFFORT.block_growth
        blocks = Blocks(EFFORT.close_rows * growth, EFFORT.close_near)
        start = _mixed(self._scaled.estimate, EFFORT.entries_per_row)
        descent = Descent(start, self._likelihood, self.rng)
        descent.climb(blocks, EFFORT.rounds(EFFORT.close_rounds, self._size))
        for _ in range(0 if self.profile else EFFORT.fine_terms):
            if (grid := missing_term(descent.estimate, reversed(descent.recent))) is None:
                break
            descent = Descent(with_term(descent.estimate, grid), self._likelihood, self.rng)
            descent.climb(blocks, most_rounds=1)
        steps = round(EFFORT.final_steps * self._size**EFFORT.step_growth)
        descent.settle(blocks, EFFORT.final_rows * growth, max(steps, EFFORT.coarse_steps))
        return descent.estimate

    @cached_property
    def _smooth(self) -> Estimate:
        rbf, rows = PROFILES["rbf"], self._prepared(gentle=True)
        fewer, more = (self._block(size * rows.narrowness) for size in EFFORT.smooth_rows)
        first, second = self._smooth_evaluations
        start = Estimate.central(self._family((rbf, rbf, LINEAR), rows, EXACT))
        plain = polish(start, self._likelihood, fewer, first)
        turned = polish(_mixed(plain, EFFORT.exact_entries_per_row), self._likelihood, more, second)
        return min(plain, turned, key=lambda estimate: self._surprise(estimate, more))

    def _may_be_exact(self) -> bool:
        error = np.median(np.concatenate([fit.residuals for fit in self._scaled.recent]) ** 2)
        possible = max((EFFORT.undecided_rows / len(self._rows)) ** 2, EFFORT.exact_error)
        return bool(error <= possible and self._smooth_evaluations[0] >= EFFORT.fewest_evaluations)

    @property
    def _smooth_evaluations(self) -> list[int]:
        share = EFFORT.smooth_columns / max(self._rows.n_columns, EFFORT.smooth_columns)
        return [int(share * count) for count in EFFORT.smooth_evaluations]

    @cached_property
    def _noisy_family(self) -> Family:
        profiles = (PROFILES["laplacian"], None, LINEAR)
        return self._family(profiles, self._rows.with_tails_drawn_in(), NOISY)

    def _family(
        self, profiles: tuple[Profile | None, ...], rows: LearningRows, priors: Priors
    ) -> Family:
        family = Family.of((self.profile,) if self.profile else profiles, rows, priors)
        if self.conditions.alpha is None:
            return family
        return family.with_noise(float(np.median(self.conditions.alpha)) / rows.mean_weight)

    @cached_property
    def _rows(self) -> LearningRows:
        return self._prepared(gentle=False)

    def _prepared(self, gentle: bool) -> LearningRows:
        pool, intercept = self.sample[self._pooled], self.conditions.intercept
        return LearningRows.of(pool, self.n_labels, intercept, self.rng, gentle)

    @cached_property
    def _pooled(self) -> Indices:
        """The rows of the sample that there is room to learn from."""
        n_rows, n_columns = self.sample.X.shape
        entries = min(EFFORT.pool_entries, self.conditions.memory // 200)
        size = min(int(np.clip(entries // n_columns, *EFFORT.pool_rows)), n_rows)
        return np.sort(self.rng.choice(n_rows, size, replace=False))

    @property
    def _size(self) -> float:
        return min(len(self.sample) / EFFORT.usual_rows, EFFORT.largest_size)

    @property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.conditions.intercept, self.conditions.backend)

    @property
    def _evidence(self) -> Block:
        return self._block(EFFORT.smooth_rows[1])

    def _block(self, most_rows: float) -> Block:
        """Random rows and targets, and the same ones each time."""
        rng, (n_rows, n_targets) = np.random.default_rng(0), self._rows.sample.Y.shape
        rows, targets = rng.permutation(n_rows), rng.permutation(n_targets)
        return Block(rows[: int(most_rows)], targets[: PACE.most_targets])

    @cached_property
    def _surprises(self) -> dict[Rung, float]:
        return {}

    def _surprise(self, estimate: Estimate, block: Block) -> float:
        family, parameters = estimate.family, estimate.parameters
        fit = self._likelihood(family.at(parameters), block)
        strain, _ = family.penalty(family.flat(parameters))
        return fit.loss * fit.observations + EFFORT.occam_factor * strain


def _mixed(estimate: Estimate, entries_per_row: float) -> Estimate:
    """With a full metric too, if the family can have one and the rows can bear it."""
    family = estimate.family
    most = min(EFFORT.mixed_columns, np.sqrt(entries_per_row * len(family.rows)))
    if not (2 <= family.rows.n_numbers <= most and family.mixes.any()):
        return estimate
    family = family.with_mixing()
    return Estimate(family, family.centre | estimate.parameters)
