"""What `loss="auto"` makes of each target, and the range that its predictions keep to."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.losses import POISSON, SQUARED
from spectrate.model.record import Model, Validation
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Signs:
    """A count or an amount reaches down to zero and has a long tail. Hours and shares do not."""

    pile_share: float = 0.02  # Fewer zeros may come of rounding,
    pile_rows: int = 10  # or be where a small design happens to start.
    trimmed: float = 0.995  # Values are cut at this quantile, so that a slip decides nothing.
    skewness: float = 0.75  # Of counts. Those with less have a spread that hardly varies.
    low_decile: float = 0.1  # Over the mean. Counts that go so low are bounded by zero, too.
    variation: float = 1.0  # Of positive amounts. What a floor cuts off a bell curve has less.
    most_targets: int = 8  # Each Poisson target is a whole fit, so more share a squared one.
    headroom: float = 10.0  # Times the largest target. Far from the rows, an exponential runs away.


SIGNS = Signs()


def chosen(settings: Settings, inputs: Inputs) -> Settings:
    """The settings with "auto" resolved to one loss for all the targets."""
    if settings.classifies:
        return settings
    names = set(loss_names(settings, inputs.sample))
    return replace(settings, loss=names.pop() if len(names) == 1 else SQUARED.name)


def loss_names(settings: Settings, sample: Sample) -> list[str]:
    """For each target, the loss that is stated, or else the one that suits it."""
    n_targets = sample.Y.shape[1]
    if settings.loss == POISSON.name and not sample.Y.any(axis=0).all():
        raise InputError("the poisson loss needs a target that is not zero in every row")
    if not _is_automatic(settings) or n_targets > SIGNS.most_targets:
        return [settings.loss or SQUARED.name] * n_targets
    return [(POISSON if _is_amount(y, sample.weights) else SQUARED).name for y in sample.Y.T]


def limited(model: Model, settings: Settings, sample: Sample) -> Model:
    """The model with its `limits`. `settings` are the user's, and `sample` has its targets."""
    n_targets = sample.Y.shape[1]
    if model.loss is POISSON and settings.tunes:
        highest = SIGNS.headroom * sample.Y.max(axis=0)
        return replace(model, limits=np.array([np.zeros(n_targets), highest]))
    if not _is_automatic(settings):
        return model
    has_floor = np.array([_piles_up_at_zero(y, sample.weights) for y in sample.Y.T])
    if not has_floor.any():
        return model
    limits = np.array([np.where(has_floor, 0, -np.inf), np.full(n_targets, np.inf)])
    return _with_totals_kept(replace(model, limits=limits), has_floor)


def _is_automatic(settings: Settings) -> bool:
    """With the kernel and α both stated, the answer is plain kernel ridge regression's."""
    is_free = settings.loss is None and not (settings.log_target or settings.classifies)
    return is_free and settings.tunes


def _piles_up_at_zero(y: Vector, weights: Vector) -> bool:
    at_zero = weights[y == 0].sum()
    least = max(SIGNS.pile_share * weights.sum(), SIGNS.pile_rows * min(weights.min(), 1))
    return bool(y.min() == 0 and y.max() > 0 and at_zero >= least)


def _is_amount(y: Vector, weights: Vector) -> bool:
    if y.min() < 0 or len(np.unique(y)) <= 2:  # Two values are a yes and a no.
        return False
    # A rate with its exposure for a weight is a count, too.
    is_whole = any(np.abs(v - np.round(v)).max() < 1e-6 < v.max() for v in (y, y * weights))
    low, high = np.quantile(y, [0.1, SIGNS.trimmed], weights=weights, method="inverted_cdf")
    is_piled, y = _piles_up_at_zero(y, weights), np.minimum(y / (high or y.max()), 1)
    mean, deviation, skewness = _moments(y, weights)
    is_low = low < SIGNS.low_decile * mean * high and weights.sum() >= SIGNS.pile_rows**2
    if is_whole and (is_piled or is_low) and skewness > SIGNS.skewness:
        return True
    mean, deviation, _ = _moments(y[y > 0], weights[y > 0])
    return is_piled and deviation > SIGNS.variation * mean


def _moments(y: Vector, weights: Vector) -> tuple[float, float, float]:
    """The mean, the deviation and the skewness."""
    mean = np.average(y, weights=weights)
    second, third = (np.average((y - mean) ** power, weights=weights) for power in (2, 3))
    return float(mean), float(np.sqrt(second)), float(third / (second**1.5 or 1))


def _with_totals_kept(model: Model, has_floor: Vector) -> Model:
    """Cutting predictions at zero adds to their total, so all are first lowered by as much."""
    held = model.validation
    if held is None:
        return model
    drops = np.zeros(len(has_floor))
    for target in np.flatnonzero(has_floor):
        drops[target] = _drop(held.predictions[:, target], held.weights)
    errors = held.targets - model.response(held.predictions - drops)

    # The record's errors are of all the left-out rows, of which it keeps only some.
    mae_share, mse_share = (_share(errors, held, power) for power in (1, 2))
    mse, residuals = mse_share * held.mse, held.residuals + drops
    held = replace(held, mse=mse, mae=mae_share * held.mae, deviance=mse, residuals=residuals)
    expansion = replace(model.expansion, intercepts=model.expansion.intercepts - drops)
    return replace(model, expansion=expansion, validation=held)


def _share(errors: Matrix, held: Validation, power: int) -> Vector:
    after, before = (held.weights @ np.abs(each) ** power for each in (errors, held.residuals))
    return np.asarray(np.divide(after, before, np.ones(len(before)), where=before > 0))


def _drop(predictions: Vector, weights: Vector) -> float:
    total, top = weights @ predictions, predictions.max()
    if predictions.min() >= 0 or total <= 0:
        return 0.0

    def excess(share: float) -> float:
        return float(weights @ np.maximum(predictions - share * top, 0) - total)

    return float(top * scipy.optimize.brentq(excess, 0, 1)) if excess(0) > 0 else 0.0
