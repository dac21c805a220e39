"""Merging copied rows into weights, so that no row is ever judged by its own twin."""

import math
from dataclasses import replace

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, spread
from spectrate.rows.sample import Sample
from spectrate.threads import single_threaded_blas

_JITTER = 5e-5  # Rows this close in every column, as a share of its spread, are copies.
_REACH = 8  # How many rows back, in the order of a projection, to look for a near copy.


def merge_copies(sample: Sample, kernel_matrix: Matrix | None = None) -> Sample:
    """One row for each distinct row, with their total weight, in an order that ignores the input's.

    Where the columns are so coarse that rows match by chance, the matches are separate
    observations, and `counts` records how many. With a `kernel_matrix`, X holds indices into it.
    """
    features = sample.X if kernel_matrix is None else _fingerprints(sample, kernel_matrix)
    extras = [column for column in (sample.groups, sample.time) if column is not None]
    table: Matrix = np.column_stack([features, sample.Y, *extras])
    first, owner = distinct(table)
    leader = _near_leaders(table[first], exact=len(extras))
    kept, owner = np.unique(leader[owner], return_inverse=True)
    merged = replace(sample[first[kept]], weights=np.bincount(owner, sample.weights).astype(float))
    counts = _counts(merged.weights / sample.weights.min(), np.bincount(owner))
    by_chance = _match_by_chance(features[first[kept]], merged.Y, counts)
    return replace(merged, counts=counts) if by_chance else merged


def _fingerprints(sample: Sample, kernel_matrix: Matrix) -> Matrix:
    """Each row's kernel values, summed with a few random weights: alike only for alike rows."""
    rows = sample.X[:, 0].astype(np.intp)
    mixtures = np.zeros((len(kernel_matrix), 4))
    mixtures[rows] = np.random.default_rng(0).standard_normal((len(rows), 4))
    # BLAS may round equal rows differently, which the lower precision hides.
    return (kernel_matrix @ mixtures)[rows].astype(np.float32)


def distinct(table: Matrix) -> tuple[Indices, Indices]:
    """Each distinct row's first index, in lexicographic order, and each row's place among them."""
    keys, n_keys, room = np.zeros(len(table), np.int64), 1, 2**62 // max(len(table), 1)
    for column in table.T:
        values, ranks = np.unique(column, return_inverse=True)
        keys, n_keys = keys * len(values) + ranks, n_keys * len(values)
        if n_keys > room:  # Or another column might overflow.
            used, keys = np.unique(keys, return_inverse=True)
            if (n_keys := len(used)) == len(table):
                break
    used, places = np.unique(keys, return_inverse=True)
    first = np.full(len(used), len(table))
    np.minimum.at(first, places, np.arange(len(table)))  # `return_index` would sort far slower.
    return first, places


@single_threaded_blas()
def _near_leaders(table: Matrix, exact: int) -> Indices:
    """For each row, the row that stands for it. The last `exact` columns must match exactly."""
    middle, widths = middle_and_spread(table)
    tolerance = _JITTER * widths
    tolerance[len(tolerance) - exact :] = 0
    direction = np.where(widths > 0, np.random.default_rng(0).uniform(1, 2, len(widths)), 0)
    position = (table - middle) @ (direction / np.where(widths > 0, widths, 1))
    order = np.argsort(position, kind="stable")
    position, leader = position[order], np.arange(len(table))
    for lag in range(1, _REACH + 1):
        close = np.flatnonzero(position[lag:] - position[:-lag] <= _JITTER * direction.sum())
        rows, earlier = order[close + lag], order[close]
        for column, allowed in zip(table.T, tolerance, strict=True):
            same = np.abs(column[rows] - column[earlier]) <= allowed
            rows, earlier = rows[same], earlier[same]
        leader[rows] = earlier
    while not np.array_equal(leader, leader[leader]):
        leader = leader[leader]
    # A long chain of near rows is a densely sampled curve, not a set of copies.
    led = np.flatnonzero(leader != np.arange(len(table)))
    far = led[(np.abs(table[led] - table[leader[led]]) > 2 * tolerance).any(axis=1)]
    leader[far] = far
    return leader


def middle_and_spread(table: Matrix) -> tuple[Vector, Vector]:
    """Each column's median, and a deviation that its outliers do not sway."""
    low, middle, high = np.quantile(spread(table, 2000), [0.05, 0.5, 0.95], axis=0)
    return middle, np.where(high > low, (high - low) / 3, np.ptp(table, axis=0))


def _counts(units: Vector, rows: Indices) -> Vector:
    """Weights that are whole multiples of the least count as that many rows."""
    return np.round(units) if np.allclose(units, np.round(units)) else rows.astype(float)


def _match_by_chance(X: Matrix, Y: Matrix, counts: Vector) -> bool:
    """Whether coarse columns explain the repeats, as copying or weighting would not."""
    if len(X) < 2 or counts.max() == 1:
        return False
    if len(X) <= 32 and counts.min() >= 20:  # So few rows, so often seen, are all that there are.
        return True
    shares, cells = counts / counts.sum(), distinct(X)[1]
    # Either the features really do repeat with other targets, or their grid is nearly full.
    contested = shares[np.bincount(cells)[cells] > 1].sum() * _collision_rate(cells, shares)
    itself = float(shares @ shares)  # A row that meets its own copies is no collision.
    if_independent = math.prod((_collision_rate(x, shares) - itself) / (1 - itself) for x in X.T)
    sizes = np.bincount(distinct(Y)[1])
    same_target = sizes @ (sizes - 1) / (len(Y) * (len(Y) - 1))
    # The root allows for rows with the same features agreeing more often than others do.
    expected = counts.sum() * max(contested, if_independent) * np.sqrt(same_target)
    return bool(shares @ (counts - 1) <= 2.5 * expected)


def _collision_rate(values: Vector | Indices, shares: Vector) -> float:
    """The chance that two rows, drawn by their `shares`, hold the same value."""
    totals = np.bincount(np.unique(values, return_inverse=True)[1], shares)
    return float(totals @ totals)
