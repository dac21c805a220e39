"""What `loss="auto"` makes of each target."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Vector
from spectrate.fitting.settings import Settings
from spectrate.losses import POISSON, SQUARED
from spectrate.model.conformal import is_pile
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Signs:
    """A count or an amount reaches down to zero and has a long tail. Hours and shares do not."""

    trimmed: float = 0.995  # Values are cut at this quantile, so that a slip decides nothing.
    skewness: float = 0.75  # Of counts. Those with less have a spread that hardly varies.
    low_decile: float = 0.1  # Over the mean. Counts that go so low are bounded by zero, too.
    fewest_rows: int = 100  # With fewer, that may only be where a design happens to start.
    variation: float = 1.0  # Of positive amounts. What a floor cuts off a bell curve has less.
    most_targets: int = 8  # Each Poisson target is a whole fit, so more share a squared one.


SIGNS = Signs()


def chosen(settings: Settings, sample: Sample) -> Settings:
    """The settings with "auto" resolved to one loss for all the targets."""
    if settings.classifies:
        return settings
    names = set(loss_names(settings, sample))
    return replace(settings, loss=names.pop() if len(names) == 1 else SQUARED.name)


def loss_names(settings: Settings, sample: Sample) -> list[str]:
    """For each target, the loss that is stated, or else the one that suits it."""
    n_targets = sample.Y.shape[1]
    is_free = settings.loss is None and settings.heeds_zeros and settings.tunes
    if not is_free or n_targets > SIGNS.most_targets:
        return [settings.loss or SQUARED.name] * n_targets
    return [(POISSON if _is_amount(y, sample.weights) else SQUARED).name for y in sample.Y.T]


def piles_up_at_zero(y: Vector, weights: Vector) -> bool:
    # Whole weights count as that many rows.
    counts = weights / min(float(weights.min()), 1)
    return bool(y.min() == 0 and y.max() > 0 and is_pile(counts[y == 0].sum(), counts.sum()))


def _is_amount(y: Vector, weights: Vector) -> bool:
    if y.min() < 0 or len(np.unique(y)) <= 2:  # Two values are a yes and a no.
        return False
    # A rate with its exposure for a weight is a count, too.
    is_whole = any(np.abs(v - np.round(v)).max() < 1e-6 < v.max() for v in (y, y * weights))
    low, high = np.quantile(y, [0.1, SIGNS.trimmed], weights=weights, method="inverted_cdf")
    is_piled, y = piles_up_at_zero(y, weights), np.minimum(y / (high or y.max()), 1)
    mean, _, skewness = _moments(y, weights)
    is_low = low < SIGNS.low_decile * mean * high and weights.sum() >= SIGNS.fewest_rows
    if is_whole and (is_piled or is_low) and skewness > SIGNS.skewness:
        return True
    mean, deviation, _ = _moments(y[y > 0], weights[y > 0])
    return bool(is_piled and deviation > SIGNS.variation * mean)


def _moments(y: Vector, weights: Vector) -> tuple[float, float, float]:
    """The mean, the deviation and the skewness."""
    mean = np.average(y, weights=weights)
    second, third = (np.average((y - mean) ** power, weights=weights) for power in (2, 3))
    return float(mean), float(np.sqrt(second)), float(third / (second**1.5 or 1))
