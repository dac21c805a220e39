"""A model's errors on rows whose outcome is now known, beside those that validation promised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.acting.outcomes import Mean, Outcomes
from spectrate.arrays import Mask


@dataclass(frozen=True)
class Margins:
    """A difference counts if it is both unlikely and large enough to matter."""

    standard_errors: float = 2.33  # One time in a hundred, each way.
    least_ratio: float = 1.1  # Of a loss, which for squares is 5% of the RMSE.
    least_coverage: float = 0.02


MARGINS = Margins()


@dataclass(frozen=True)
class Checkup:
    """For one target. `verdict` is 1 where the new rows fare worse, -1 if better, and else 0."""

    name: str
    outcomes: Outcomes
    found: dict[str, Mean]
    promised: dict[str, Mean]
    level: float
    coverage: Mean | None  # How often an interval, or a set of classes, held the outcome.

    @classmethod
    def of(
        cls,
        name: str,
        outcomes: Outcomes,
        promised: dict[str, Mean],
        level: float,
        covered: Mask | None,
    ) -> Self:
        found = {loss: outcomes.mean(values) for loss, values in outcomes.losses().items()}
        coverage = None if covered is None else outcomes.mean(covered.astype(float))
        return cls(name, outcomes, found, promised, level, coverage)

    @property
    def bias(self) -> Mean | None:
        """By how much the predictions are too high, on average."""
        return None if self.outcomes.kind == "classes" else self.outcomes.mean(self.outcomes.misses)

    @property
    def verdict(self) -> int:
        """On the loss that was minimised."""
        if not self.promised:
            return 0
        found, promised = (next(iter(each.values())) for each in (self.found, self.promised))
        sizes = np.array([found.value, promised.value]) + np.finfo(float).tiny ** 0.5
        change, doubts = np.log(sizes[0] / sizes[1]), [found.error, promised.error] / sizes
        # A few rows may be alike by chance, so their loss is given at least a normal error's doubt.
        doubt = np.hypot(max(doubts[0], np.sqrt(2 / self._n_rows)), doubts[1])
        bar = max(MARGINS.standard_errors * doubt, np.log(MARGINS.least_ratio))
        return int(np.sign(change)) if abs(change) > bar else 0

    @property
    def covers_too_few(self) -> bool:
        if self.coverage is None:
            return False
        doubt = np.sqrt(self.level * (1 - self.level) / self._n_rows)
        bar = max(MARGINS.standard_errors * doubt, MARGINS.least_coverage)
        return bool(self.coverage.value < self.level - bar)

    @property
    def _n_rows(self) -> float:
        """As many rows of equal weight would tell as much."""
        weights = self.outcomes.weights
        return float(weights.sum() ** 2 / (weights @ weights))
