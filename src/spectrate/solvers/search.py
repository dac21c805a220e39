"""A one-dimensional search with no grid: parabolas through the best trials so far."""

import math
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Indices, Vector

_LONGEST_STEP = 5.0
_MOST_TRIALS = 30


@dataclass(frozen=True)
class Patience:
    """When a search stops. Both amounts are shares of the error."""

    tolerance: float  # The least gain that the next trial must promise.
    flat: float = 0  # From a trusted start, two trials that differ by less than this are enough.
    one_alpha: bool = False  # Whether all targets must try the same α at once.


class Search:
    """Minimises a positive error over x in [low, high], one trial at a time."""

    def __init__(self, start: float, low: float, high: float, patience: Patience) -> None:
        self.low, self.high = low, high
        self.tolerance, self.flat = patience.tolerance, patience.flat
        self.start = self._allowed(start)
        self.trials: dict[float, float] = {}

    def record(self, x: float, error: float) -> None:
        """Note a trial. A NaN never beats a number."""
        self.trials[x] = math.inf if math.isnan(error) else error

    @property
    def best(self) -> float:
        return min(self.trials, key=self.trials.__getitem__)

    def proposal(self) -> float | None:
        """Where to try next, or None if the search is over."""
        if not self.trials:
            return self.start
        x = self._wanted()
        if x is None or len(self.trials) >= _MOST_TRIALS:
            return None
        return None if self._allowed(x) in self.trials else self._allowed(x)

    def _allowed(self, x: float) -> float:
        """x within the limits, rounded as finely as matters, so that searches share trials."""
        step = 2 * math.sqrt(self.tolerance)
        return self.low + step * math.floor(
            (min(max(x, self.low), self.high) - self.low) / step + 0.5
        )

    def _wanted(self) -> float | None:
        tried, best = sorted(self.trials), self.best
        if len(tried) == 1:
            return best + (1.0 if best + 1 <= self.high else -1.0)
        if len(tried) == 2:
            if max(self.trials.values()) <= (1 + self.flat) * self.trials[best]:
                return None
            onward = 3 * best - sum(tried)
            return onward if self.low < best < self.high else sum(tried) / 2
        first = min(max(tried.index(best) - 1, 0), len(tried) - 3)
        xs = tried[first : first + 3]
        errors, least = [self.trials[x] for x in xs], self.trials[best]
        if math.isinf(max(errors)):
            return (best + xs[int(np.argmax(errors))]) / 2
        reach = min(2 * (xs[2] - xs[0]), _LONGEST_STEP)
        step, gain = _parabolic_step(xs, errors, best, reach)
        # On a shoulder the error falls ever faster, so even a slight gain is worth following.
        bar = self.tolerance if abs(step) < reach else self.tolerance / 10
        return best + step if gain > bar * least else None


def _parabolic_step(
    xs: list[float], errors: list[float], best: float, reach: float
) -> tuple[float, float]:
    """The step from `best`, within `reach`, to the lowest point of the parabola, and its gain."""
    left = (errors[1] - errors[0]) / (xs[1] - xs[0])
    right = (errors[2] - errors[1]) / (xs[2] - xs[1])
    curvature = (right - left) / (xs[2] - xs[0])
    slope = left + curvature * (2 * best - xs[0] - xs[1])
    inside = abs(slope) < 2 * curvature * reach
    step = -slope / (2 * curvature) if inside else -math.copysign(reach, slope)
    return step, -step * (slope + curvature * step)


def next_trials(searches: list[Search], shared: bool = False) -> tuple[Indices, Vector]:
    """The unfinished searches, and where each tries next: all in one place, if `shared`."""
    wanted = {t: x for t, search in enumerate(searches) if (x := search.proposal()) is not None}
    places = np.array(list(wanted.values()))
    if wanted and shared:
        places[:] = np.sort(places)[len(wanted) // 2]
    return np.array(list(wanted), int), places
