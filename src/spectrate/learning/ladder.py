"""Learning a ladder of kernels, from few parameters to many, to choose among."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from spectrate.arrays import TINY, Mask, Matrix
from spectrate.kernels.profiles import LINEAR, PROFILES
from spectrate.learning.candidate import Candidate, KernelEstimate
from spectrate.learning.descent import PACE, BlockShape, Descent
from spectrate.learning.effort import EFFORT
from spectrate.learning.fine import missing_term, with_term
from spectrate.learning.learner import USUAL_PROFILES, Learner
from spectrate.learning.likelihood import Block, Likelihood
from spectrate.learning.polish import polish
from spectrate.learning.priors import ALIKE, EXACT, NOISY, RIDGE
from spectrate.solvers.penalty import PILOT_ROWS


class Rung(Enum):
    LINEAR = auto()  # Ridge regression.
    SHARED = auto()  # A Laplacian, a Matérn and a linear term, which treat all columns alike.
    SCALED = auto()  # The same, with a scale and a warp for each column.
    FULL = auto()  # Also with a full metric, and with any fine structure.
    SMOOTH = auto()  # Two RBF terms and a linear one, as only they get near an exact function.


@dataclass(frozen=True)
class Ladder(Learner):
    """The rungs for one set of rows, each learned when it is first asked for."""

    def rungs(self) -> list[Rung]:
        """Those worth learning on these rows."""
        simple = [] if self.profile else [Rung.LINEAR]
        noisy = [Rung.SHARED, Rung.SCALED, Rung.FULL]
        if not self._may_be_exact():
            return simple + noisy
        lead = EFFORT.decisive_lead * self.rows.sample[self._evidence.rows].n_observations
        bar = self.surprise(Rung.SMOOTH) + lead
        rivals = [rung for rung in simple if self.surprise(rung) < bar]
        return [*rivals, *(noisy if self.surprise(Rung.SCALED) < bar else []), Rung.SMOOTH]

    def candidate(self, rung: Rung) -> Candidate:
        """The likelihood's α is firm if all rows had a say in it, and a search is dear or noisy.

        It is noisy for an exact function, whose left-out error is that of a few rows in corners.
        """
        estimate, n_rows = self._estimate(rung), len(self.sample)
        if rung is Rung.SMOOTH:
            return estimate.candidate(n_rows <= EFFORT.evidence_rows * self.rows.narrowness)
        return estimate.candidate(rung is not Rung.LINEAR and n_rows > PILOT_ROWS)

    def smooth_without(self, left_out: Mask) -> Candidate:
        """The smooth rung, moved on from where it is to suit the other rows alone.

        With many rows the way is short. Which optimum they lead to is decided by all the rows.
        """
        share = min(EFFORT.undecided_rows / len(self.sample), 1)
        evaluations = max(int(share * EFFORT.smooth_evaluations[0]), EFFORT.fewest_evaluations)
        block = self._block(len(self.sample))
        block = replace(block, rows=block.rows[~left_out[self.pooled[block.rows]]])
        return polish(self._smooth, self._likelihood, block, evaluations).candidate(is_firm=True)

    def surprise(self, rung: Rung) -> float:
        """About the negative logarithm of a rung's evidence, in nats."""
        if rung not in self._surprises:
            estimate = self._estimate(rung)
            # Rungs compare only on the same targets, so none may have its tails drawn in.
            rows = replace(estimate.family.rows, sample=self.rows.sample)
            estimate = replace(estimate, family=replace(estimate.family, rows=rows))
            self._surprises[rung] = self._surprise(estimate, self._evidence)
            if rung is Rung.LINEAR:
                self._surprises[rung] -= EFFORT.ridge_lead(len(rows), rows.n_columns)
        return self._surprises[rung]

    def _estimate(self, rung: Rung) -> KernelEstimate:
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
    def _linear(self) -> KernelEstimate:
        start, block = self.start((LINEAR,), self.rows, RIDGE), self._block(EFFORT.ridge_rows)
        return polish(start, self._likelihood, block, EFFORT.ridge_evaluations)

    @cached_property
    def _shared(self) -> KernelEstimate:
        start = self.start(USUAL_PROFILES, self.rows.with_tails_drawn_in(), ALIKE)
        descent = Descent(start, self._likelihood, self.rng)
        blocks = BlockShape(EFFORT.coarse_rows, EFFORT.coarse_near)
        descent.settle(blocks, blocks.rows, EFFORT.shared_steps)
        return descent.estimate

    @cached_property
    def _scaled(self) -> Descent:
        most_columns = np.clip(len(self.sample) / EFFORT.rows_per_column, *EFFORT.scaled_columns)
        rows = self.rows.with_tails_drawn_in().screened(int(most_columns))
        descent = Descent(self.start(USUAL_PROFILES, rows, NOISY), self._likelihood, self.rng)
        blocks = BlockShape(EFFORT.coarse_rows, EFFORT.coarse_near)
        descent.climb(blocks, EFFORT.rounds(EFFORT.coarse_rounds, self.size))
        descent.settle(blocks, EFFORT.close_rows, EFFORT.coarse_steps)
        return descent

    @cached_property
    def _full(self) -> KernelEstimate:
        size = self._repaying_size
        growth = max(size, 1) ** EFFORT.block_growth
        blocks = BlockShape(EFFORT.close_rows * growth, EFFORT.close_near)
        start = self._scaled.estimate.revived(EFFORT.revived_share).mixed(EFFORT.entries_per_row)
        descent = Descent(start, self._likelihood, self.rng)
        descent.climb(blocks, EFFORT.rounds(EFFORT.close_rounds, size))
        for _ in range(0 if self.profile else EFFORT.fine_terms):
            if (grid := missing_term(descent.estimate, reversed(descent.recent))) is None:
                break
            descent = Descent(with_term(descent.estimate, grid), self._likelihood, self.rng)
            descent.climb(blocks, most_rounds=1)
        steps = round(EFFORT.final_steps * size**EFFORT.step_growth)
        descent.settle(blocks, EFFORT.final_rows * growth, max(steps, EFFORT.coarse_steps))
        return descent.estimate

    @cached_property
    def _smooth(self) -> KernelEstimate:
        rbf, rows = PROFILES["rbf"], self.prepared(gentle=True)
        fewer, more = (self._block(size * rows.narrowness) for size in EFFORT.smooth_rows)
        first, second = self._smooth_evaluations
        least_noise = max(EXACT.least_noise, EFFORT.rounding_noise * len(self.sample))
        start = self.start((rbf, rbf, LINEAR), rows, replace(EXACT, least_noise=least_noise))
        plain = polish(start, self._likelihood, fewer, first)
        if len(rows) <= EFFORT.restarted_rows and not self.profile and rows.n_columns > 1:
            apart = polish(plain.split(), self._likelihood, fewer, second)
            plain = min(plain, apart, key=lambda estimate: self._surprise(estimate, fewer))
        turned = polish(plain.mixed(EFFORT.exact_entries_per_row), self._likelihood, more, second)
        return min(plain, turned, key=lambda estimate: self._surprise(estimate, more))

    @property
    def _coarse_residuals(self) -> Matrix:
        return np.concatenate([fit.residuals for fit in self._scaled.recent])

    @property
    def _repaying_size(self) -> float:
        """`size`, of which the part above 1 counts for less as more of the target is noise."""
        variance = np.mean(self._scaled.family.rows.sample.Y**2, dtype=float)
        noise = np.mean(self._coarse_residuals**2) / (variance + TINY)
        return float(min(self.size, self.size ** max(1 - noise / EFFORT.idle_noise, 0)))

    def _may_be_exact(self) -> bool:
        residuals = self._coarse_residuals
        Y, n_rows = self.rows.sample.Y, len(self.rows)
        # Medians, so that neither a heavy tail nor a few remote rows decide.
        spread = np.median((Y - np.median(Y, axis=0)) ** 2)
        possible = max((EFFORT.undecided_rows / n_rows) ** 2, EFFORT.exact_error)
        is_close = possible >= 1 or np.median(residuals**2) <= possible * spread
        return bool(is_close and self._smooth_evaluations[0] >= EFFORT.fewest_evaluations)

    @property
    def _smooth_evaluations(self) -> list[int]:
        share = EFFORT.smooth_columns / max(self.rows.n_columns, EFFORT.smooth_columns)
        share *= float(np.interp(len(self.sample), EFFORT.patient_rows, (1, 2)))
        return [int(share * count) for count in EFFORT.smooth_evaluations]

    @property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.conditions.intercept, self.conditions.backend)

    @property
    def _evidence(self) -> Block:
        return self._block(EFFORT.evidence_rows)

    def _block(self, most_rows: float) -> Block:
        """Random rows and targets, and the same ones each time."""
        rng, (n_rows, n_targets) = np.random.default_rng(0), self.rows.sample.Y.shape
        rows, targets = rng.permutation(n_rows), rng.permutation(n_targets)
        return Block(rows[: int(most_rows)], targets[: PACE.most_targets])

    @cached_property
    def _surprises(self) -> dict[Rung, float]:
        return {}

    def _surprise(self, estimate: KernelEstimate, block: Block) -> float:
        family, parameters = estimate.family, estimate.parameters
        fit = self._likelihood(family.at(parameters), block)
        strain, _ = family.penalty(family.flat(parameters))
        share = len(block.rows) / len(family.rows)  # The other rows bear the rest of the strain.
        return fit.loss * fit.observations + EFFORT.occam_factor * share * strain
