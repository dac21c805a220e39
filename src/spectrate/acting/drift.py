"""Columns whose values in new rows are distributed unlike those of training."""

from dataclasses import dataclass

import numpy as np
import scipy

from spectrate.acting.columns import Column
from spectrate.acting.grouping import Grouping, likeness, partners
from spectrate.arrays import Matrix, Vector
from spectrate.model.record import Model
from spectrate.spelling import quoted


@dataclass(frozen=True)
class Significance:
    chance: float = 0.01  # Of naming any column at all, when the rows are like those of training.
    least_share: float = 0.1  # Among many rows, smaller moves are certain but harmless.
    least_expected: float = 5.0  # Levels too rare for a χ² test are counted together.


SIGNIFICANCE = Significance()


@dataclass(frozen=True)
class ColumnDrift:
    """`share` of the rows would have to change their value to undo it. `chance` is a p-value."""

    column: Column
    share: float
    chance: float
    description: str


def drifts(model: Model, rows: Matrix, grouping: Grouping) -> list[ColumnDrift]:
    """For each column that has drifted in a random sample of encoded rows, its largest change."""
    n_trained = model.ranges.n_rows if model.ranges else len(model.probe)
    # The probe repeats a row that was seen often, but holds no more than training did.
    sizes = np.array([min(len(model.probe), n_trained), len(rows)])
    # A sample has only its share of each row's partners.
    shares = np.minimum(sizes / [n_trained, grouping.n_rows], 1)
    n_partners = shares * [partners(grouping.left_out), grouping.new_partners]
    tests = []
    for column in (each for each in Column.each(model.kernel) if len(each.places)):
        size = 1 / np.sum((1 + n_partners * _likeness(model, column)) / sizes)
        tests.append(_changes(column, model.probe[:, column.places], rows[:, column.places], size))
    bar = SIGNIFICANCE.chance / sum(map(len, tests))
    found = (
        [d for d in each if d.share >= SIGNIFICANCE.least_share and d.chance < bar]
        for each in tests
    )
    largest = [max(each, key=lambda drift: drift.share) for each in found if each]
    return sorted(largest, key=lambda drift: -drift.share)


def _likeness(model: Model, column: Column) -> float:
    """How alike the rows of a group are in their rank by this column."""
    if (held := model.validation) is None or held.groups is None:
        return 0.0
    parts = held.features[:, column.places]
    numbers = column.numbers(parts) if column.has_values else parts[:, 0]
    return likeness(np.sort(numbers).searchsorted(numbers).astype(float), held.groups)


def _changes(column: Column, old: Matrix, new: Matrix, size: float) -> list[ColumnDrift]:
    """`size` is that of one sample which would tell as much as the two do of their difference."""
    if not column.has_values:
        share, chance = _largest_gap(old[:, 0], new[:, 0], size)
        return [ColumnDrift(column, share, chance, "its wording has changed")]
    before, after = column.numbers(old), column.numbers(new)
    if column.kind in ("category", "boolean"):
        return [_change_of_levels(column, old, new, size)]
    was_empty, is_empty = np.isnan(before), np.isnan(after)
    shares = np.array([[each.mean(), 1 - each.mean()] for each in (was_empty, is_empty)])
    words = f"empty in {is_empty.mean():.0%} of rows, against {was_empty.mean():.0%} in training"
    changes = [ColumnDrift(column, *_compare_shares(shares, len(old), len(new), size), words)]
    if not (was_empty.all() or is_empty.all()):
        size *= min(shares[:, 1])
        share, chance = _largest_gap(before[~was_empty], after[~is_empty], size)
        words = f"{_spread(column, new[~is_empty])}, against {_spread(column, old[~was_empty])}"
        changes.append(ColumnDrift(column, share, chance, f"{words} in training"))
    return changes


def _largest_gap(before: Vector, after: Vector, size: float) -> tuple[float, float]:
    """Kolmogorov and Smirnov's statistic, and its p-value."""
    values = np.union1d(before, after)
    old, new = (np.searchsorted(np.sort(v), values, "right") / len(v) for v in (before, after))
    gap = float(np.abs(old - new).max())
    return gap, float(scipy.special.kolmogorov(gap * size**0.5))


def _change_of_levels(column: Column, old: Matrix, new: Matrix, size: float) -> ColumnDrift:
    both = np.vstack([old, new])
    _, firsts, codes = np.unique(column.numbers(both), return_index=True, return_inverse=True)
    shares = np.array(
        [np.bincount(own, minlength=len(firsts)) / len(own) for own in np.split(codes, [len(old)])]
    )
    moved = np.abs(shares[1] - shares[0]).argmax()
    [level] = column.texts(both[firsts[[moved]]])
    words = f"{quoted(level)} in {shares[1, moved]:.0%} of rows, against {shares[0, moved]:.0%}"
    share, chance = _compare_shares(shares, len(old), len(new), size)
    return ColumnDrift(column, share, chance, f"{words} in training")


def _compare_shares(shares: Matrix, n_old: int, n_new: int, size: float) -> tuple[float, float]:
    """The share of rows that differ between two rows of shares, and the p-value of a χ² test."""
    pooled = np.average(shares, axis=0, weights=[n_old, n_new])
    is_rare = pooled * min(n_old, n_new) < SIGNIFICANCE.least_expected
    changes = np.append(np.diff(shares[:, ~is_rare], axis=0), np.diff(shares[:, is_rare].sum(1)))
    # One odd row among a few proves nothing, however rare its level was.
    least = SIGNIFICANCE.least_expected / min(n_old, n_new)
    pooled = np.append(pooled[~is_rare], max(float(pooled[is_rare].sum()), least))
    statistic = size * np.sum(changes**2 / pooled)
    freedom = max(len(pooled) - (1 if shares[:, is_rare].any() else 2), 1)
    return float(np.abs(changes).sum() / 2), float(scipy.special.chdtrc(freedom, statistic))


def _spread(column: Column, parts: Matrix) -> str:
    """The median, and the middle four fifths."""
    order = np.argsort(column.numbers(parts))
    places = (np.array([0.1, 0.5, 0.9]) * len(order)).astype(int)
    low, middle, high = column.texts(parts[order[places]])
    return f"typically {middle} ({low} to {high})"
