"""The range that a tuned model's predictions keep to."""

from dataclasses import replace

import numpy as np
import scipy

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.fitting.loss_choice import piles_up_at_zero
from spectrate.fitting.settings import Settings
from spectrate.losses import POISSON
from spectrate.model.record import Model, Validation
from spectrate.rows.sample import Sample

_HEADROOM = 10.0  # Times the largest target. Far from the rows, an exponential would run away.


def limited(model: Model, settings: Settings, sample: Sample) -> Model:
    """The model with its `limits`, given the rows that it was fitted to."""
    n_targets = sample.Y.shape[1]
    if model.loss is POISSON and settings.tunes:
        highest = _HEADROOM * sample.Y.max(axis=0)
        return replace(model, limits=np.array([np.zeros(n_targets), highest]))
    if not (settings.heeds_zeros and settings.tunes):
        return model
    has_floor = np.array([piles_up_at_zero(y, sample.weights) for y in sample.Y.T])
    if not has_floor.any():
        return model
    limits = np.array([np.where(has_floor, 0, -np.inf), np.full(n_targets, np.inf)])
    return _with_totals_kept(replace(model, limits=limits), has_floor)


def _with_totals_kept(model: Model, has_floor: Mask) -> Model:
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
