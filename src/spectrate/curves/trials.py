"""A forecast beside the real fits that check it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from spectrate.curves.answers import Answers
from spectrate.curves.estimate import Estimate
from spectrate.curves.metrics import ROOTS


@dataclass(frozen=True)
class Trial:
    """A real fit's errors. Their intervals come from there being only so many test rows."""

    rows: int
    losses: Mapping[str, Estimate]

    def error(self, metric: str) -> Estimate:
        if metric in ROOTS:
            return Estimate(*map(math.sqrt, self.losses[ROOTS[metric]]))
        return self.losses[metric]


class Outcome(NamedTuple):
    rows: int
    forecast: Estimate
    actual: Estimate

    @property
    def agrees(self) -> bool:
        """Whether the two differ by no more than their intervals together allow."""
        lower, upper = sorted([self.forecast, self.actual])
        allowed = math.hypot(lower.high - lower.value, upper.value - upper.low)
        return upper.value - lower.value <= allowed


@dataclass(frozen=True, repr=False)
class Comparison:
    """A pilot's forecast, and the fits that check it."""

    forecast: Answers
    trials: tuple[Trial, ...]
    test_rows: int

    def compared(self, metric: str | None = None) -> list[Outcome]:
        """For each fit: its rows, the error that was forecast, and the error that it had."""
        metric = metric or self.forecast.metrics[0]
        return [
            Outcome(t.rows, self.forecast.at(t.rows, metric), t.error(metric)) for t in self.trials
        ]

    def to_dict(self) -> dict[str, Any]:
        outcomes: dict[str, Any] = {
            metric: [
                {
                    "rows": o.rows,
                    "forecast": o.forecast._asdict(),
                    "actual": o.actual._asdict(),
                    "agrees": o.agrees,
                }
                for o in self.compared(metric)
            ]
            for metric in self.forecast.metrics
        }
        return {"pilot": self.forecast.n_rows, "test_rows": self.test_rows, **outcomes}
