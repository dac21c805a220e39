"""A model's errors on rows whose outcome is now known, beside those that validation promised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.acting.grouping import Grouping
from spectrate.acting.outcomes import Mean, Outcomes, model_of, promised
from spectrate.arrays import Indices, Mask
from spectrate.estimators.fitted import Fitted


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
    bias: Mean | None  # By how much the predictions are too high.
    design_effect: float  # Of the losses.

    @classmethod
    def of(
        cls,
        name: str,
        fitted: Fitted,
        target: int,
        outcomes: Outcomes,
        groups: Indices | None,
        level: float,
        covered: Mask | None,
    ) -> Self:
        grouping = Grouping.of(model_of(fitted, target)[0], groups, len(outcomes.actual))
        left_out, losses = Outcomes.left_out(fitted, target) or outcomes, outcomes.losses()
        effect = max(map(grouping.design_effect, left_out.losses().values(), losses.values()))
        found = {loss: outcomes.mean(values).widened(effect) for loss, values in losses.items()}
        coverage = bias = None
        if covered is not None:  # It is promised for rows, whatever their weights.
            coverage = Mean(covered.mean(), covered.std() / len(covered) ** 0.5).widened(effect)
        if outcomes.kind != "classes":
            of_misses = grouping.design_effect(left_out.misses, outcomes.misses)
            bias = outcomes.mean(outcomes.misses).widened(of_misses)
        return cls(name, outcomes, found, promised(fitted, target), level, coverage, bias, effect)

    @property
    def verdict(self) -> int:
        """On the loss that was minimised."""
        if not self.promised:
            return 0
        found, before = (next(iter(each.values())) for each in (self.found, self.promised))
        sizes = np.array([found.value, before.value]) + np.finfo(float).tiny ** 0.5
        change, doubts = np.log(sizes[0] / sizes[1]), [found.error, before.error] / sizes
        # A few rows may be alike by chance, so their loss is given at least a normal error's doubt.
        doubt = np.hypot(max(doubts[0], np.sqrt(2 / self._n_rows)), doubts[1])
        bar = max(MARGINS.standard_errors * doubt, np.log(MARGINS.least_ratio))
        return int(np.sign(change)) if abs(change) > bar else 0

    @property
    def covers_too_few(self) -> bool:
        if self.coverage is None:
            return False
        doubt = np.sqrt(
            self.level * (1 - self.level) * self.design_effect / len(self.outcomes.actual)
        )
        bar = max(MARGINS.standard_errors * doubt, MARGINS.least_coverage)
        return bool(self.coverage.value < self.level - bar)

    @property
    def _n_rows(self) -> float:
        """As many independent rows of equal weight would tell as much."""
        weights = self.outcomes.weights
        return float(weights.sum() ** 2 / (weights @ weights) / self.design_effect)
