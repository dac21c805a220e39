"""Answers with no more digits than a model can mean."""

import numpy as np

from spectrate.acting.outcomes import kind_of, model_of
from spectrate.arrays import Matrix, Vector
from spectrate.estimators.fitted import Fitted

_FINENESS = 1e-3  # Of the mean error: rounding so adds under a millionth to the MSE.
_LINK_STEP = 1e-5  # Of log-odds or a logarithm, and so a share of a probability or a count.
_NOISE = 1e-12  # Of the target's spread. Even an exact fit's last digits are only rounding.
_EXACT_POWER = 22  # Of ten, in float64.


def steps(fitted: Fitted, target: int, predictions: Vector) -> Vector:
    """For each prediction, the least difference that is worth writing. Zero if that is unknown."""
    (model, place), kind = model_of(fitted, target), kind_of(fitted, target)
    if kind in ("classes", "count"):
        return _LINK_STEP * np.abs(predictions)
    if (held := model.validation) is None:
        return np.zeros(len(predictions))
    step = max(_FINENESS * float(held.mae[place]), _NOISE * float(held.targets[:, place].std()))
    return step * predictions if kind == "log" else np.full(len(predictions), step)


def link_steps(n_rows: int) -> Vector:
    return np.full(n_rows, _LINK_STEP)


def rounded(values: Vector, steps: Vector) -> Vector:
    """To the decimal that shows each one's step. Whole digits cost no room, and all stay."""
    with np.errstate(all="ignore"):
        decimals = np.maximum(np.ceil(-np.log10(steps)), 0)
        scales = 10.0 ** np.minimum(decimals, _EXACT_POWER)
        is_coarser = np.isfinite(decimals) & (steps > np.finfo(float).eps * np.abs(values))
        short = np.where(is_coarser, np.rint(values * scales) / scales, values)
    for row in np.flatnonzero(is_coarser & (decimals > _EXACT_POWER)):
        short[row] = round(float(values[row]), int(decimals[row]))
    return short + 0.0  # The sum makes 0 of -0.


def rounded_parts(parts: Matrix, steps: Vector) -> Matrix:
    """Each row's parts, rounded so that they add up to its rounded total."""
    totals = np.array([rounded(total, steps) for total in np.cumsum(parts, axis=1).T])
    return np.column_stack([rounded(part, steps) for part in np.diff(totals, axis=0, prepend=0)])
