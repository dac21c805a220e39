"""Which targets, or errors, lie beyond what the tail of the others leads one to expect."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.fitting.settings import Settings
from spectrate.losses import SQUARED


@dataclass(frozen=True)
class Tails:
    most_share: float = 0.02  # More slips than this would be a feature of the data,
    most_of_few: int = 5  # though a small table may have this many, in up to a tenth of its rows.
    fewest_values: int = 10  # Fewer have no tail to speak of.
    chance: float = 0.005  # How seldom a power-law tail would reach as far as a wild row.
    lightest_tail: float = 0.25  # Its index. A bounded tail still gets room beyond its end.
    amount_tail: float = 0.6  # A count's largest values are much of its total, and may come seldom.
    deviations: float = 3.0  # A slip that is small beside the target's spread does little harm.
    ratio: float = 8.0  # A misplaced decimal point makes a factor of ten at least.
    support: float = 0.25  # Other rows that predict this much of a value bear it out.


TAILS = Tails()


def is_wild(Y: Matrix, residuals: Matrix, settings: Settings) -> Mask:
    """For each row and target. `residuals` are from fits that did not see the row."""
    offsets = Y - np.median(Y, axis=0)
    # Where most targets are one value, such as zero, the others are judged among themselves.
    errors = np.where(offsets == 0, 0, residuals)
    is_out = stands_out(Y, settings)
    if settings.target_loss is SQUARED:
        ratios = _ratios(Y, errors, settings.log_target)
        is_out |= _beyond_tail(errors) | (_beyond_tail(ratios) & (ratios > TAILS.ratio))
    if not is_out.any():
        return is_out
    deviations = np.std(Y, axis=0, where=~is_out)
    is_harmful = np.abs(residuals) > TAILS.deviations * deviations
    is_alone = np.abs(residuals) > (1 - TAILS.support) * np.abs(offsets)
    return np.asarray(is_out & is_harmful & is_alone)


def stands_out(Y: Matrix, settings: Settings) -> Mask:
    """Which targets are far beyond the others, whatever their rows."""
    lightest = TAILS.lightest_tail if settings.target_loss is SQUARED else TAILS.amount_tail
    return _beyond_tail(Y - np.median(Y, axis=0), lightest)


def _ratios(Y: Matrix, residuals: Matrix, are_logs: bool) -> Matrix:
    """The factor by which each target is out, or 0 for targets that are not all positive."""
    if are_logs:
        return np.exp(np.minimum(np.abs(residuals), 500))
    least = Y.min(axis=0)
    expected = np.maximum(Y - residuals, least)
    return np.asarray(np.divide(Y, expected, np.zeros_like(Y), where=least > 0))


def _beyond_tail(values: Matrix, lightest: float = TAILS.lightest_tail) -> Mask:
    """Which values are larger than a power law through their column's tail would give."""
    fences = [_fence(np.abs(column[column != 0]), values.shape[1], lightest) for column in values.T]
    return np.asarray(np.abs(values) > fences)


def _fence(sizes: Vector, n_columns: int, lightest: float) -> float:
    """By the estimate of Hill (1975), with the largest sizes censored, since they may be slips."""
    if len(sizes) < TAILS.fewest_values:
        return np.inf
    few = int(np.clip(len(sizes) // 10, 2, TAILS.most_of_few))
    skipped = max(int(TAILS.most_share * len(sizes)), few)
    logs = np.log(-np.sort(-sizes)[skipped : min(4 * skipped + 4, len(sizes) // 2 + 1)])
    index = (np.sum(logs - logs[-1]) + skipped * (logs[0] - logs[-1])) / (len(logs) - 1)
    reach = max(index, lightest) * np.log(skipped * n_columns / TAILS.chance)
    return float(np.exp(min(logs[0] + reach, 700)))
