"""Which rows of an unlabelled pool to label: each in turn lowers the others' variance most.

That is the rule of Cohn (1996), with each row's variance counted by how much it costs there. What
a row tells of itself is left out, so an isolated one is worth nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy

from spectrate.acting.background import require_features
from spectrate.acting.doubts import Doubts
from spectrate.acting.pool import PoolSample
from spectrate.arrays import Indices, Mask, Matrix
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted
from spectrate.model.ranges import Ranges


@dataclass(frozen=True)
class Picking:
    candidates: int = 4096  # They show every part of a pool that holds a thousandth of its rows.
    bytes_per_pair: int = 32  # Of candidates, with the factors that their covariance takes.
    most_picks: int = 2048  # Half of the candidates. Any more rows are taken at random.
    shortlist: int = 64  # One pass over the covariance serves several picks from so many,
    slack: float = 0.85  # while they are worth this share of the best row off the list.
    # An outlier is beyond the training range by this share of it, and beyond the middle four
    # fifths of the pool by this many times their width. For a normal column both are 6σ.
    beyond_training: float = 0.5
    beyond_pool: float = 2.0


PICKING = Picking()


def next_rows(fitted: Fitted, batches: Iterable[Any], count: int, backend: Backend) -> Indices:
    """Positions among the batches of encoded rows, best first. Outliers and copies come last."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of rows must be a whole number from 1, not {count!r}")
    require_features(model := fitted.models[0])
    room = ((fitted.settings.max_memory or np.inf) / PICKING.bytes_per_pair) ** 0.5
    size = int(min(PICKING.candidates, room))
    pool = PoolSample.of(model, batches, max(size, int(count)), size)
    if count > pool.n_rows:
        raise InputError(f"cannot choose {count:,} rows from a pool of {pool.n_rows:,}")
    order = np.arange(len(pool.positions))
    if len(pool.rows) > 1:
        is_odd = _outliers(pool.rows, model.known_ranges)
        tame, odd = np.flatnonzero(~is_odd), np.flatnonzero(is_odd)
        doubts = Doubts.at(fitted, pool.rows[tame], pool.counts[tame], size, backend)
        n_picks = min(count, PICKING.most_picks, len(tame))
        picks = tame[_greedy(doubts.covariances, doubts.noise, n_picks)]
        order = np.concatenate([picks, np.setdiff1d(order, np.append(picks, odd)), odd])
    positions = pool.positions[order[:count]]
    if len(positions) < count:
        copies = np.random.default_rng(0).permutation(np.delete(np.arange(pool.n_rows), positions))
        positions = np.append(positions, copies[: count - len(positions)])
    return positions


def _outliers(rows: Matrix, ranges: Ranges) -> Mask:
    """Rows with a number unlike those of training and of the pool. Never most of them."""
    numbers, span = rows[:, : len(ranges.low)], ranges.high - ranges.low
    low, high = np.quantile(numbers, [0.1, 0.9], axis=0)
    own, known = PICKING.beyond_pool * (high - low), PICKING.beyond_training * span
    is_low = numbers < np.minimum(low - own, ranges.low - known)
    is_high = numbers > np.maximum(high + own, ranges.high + known)
    is_odd = ((is_low | is_high) & (span > 0)).any(axis=1)
    return np.asarray(is_odd & (is_odd.mean() < 0.5))


def _greedy(covariances: Matrix, noise: Matrix, count: int) -> Indices:
    """The picks in order. Each covariance is overwritten by what is left of it."""
    picks: list[int] = []
    everyone = np.arange(noise.shape[1])
    while len(picks) < count:
        # Each kernel's gain counts as a share of the loss that it still expects.
        losses = np.mean(np.diagonal(covariances, axis1=1, axis2=2).clip(0) + noise, axis=1)
        gains = _gains(covariances, everyone, noise).T @ (1 / losses)
        gains[picks] = -np.inf
        ranked = np.argsort(-gains, kind="stable")[: len(gains) - len(picks)]
        listed, others = np.split(ranked, [PICKING.shortlist])
        bar = PICKING.slack * gains[others[0]] if len(others) else -np.inf
        rows, updates, taken = covariances[:, listed], list[Matrix](), list[int]()
        while len(taken) < min(len(listed), count - len(picks)):
            gains = _gains(rows, listed, noise).T @ (1 / losses)
            gains[taken] = -np.inf
            if gains[best := int(gains.argmax())] < bar and taken:
                break
            doubt = rows[:, best, listed[best]].clip(0) + noise[:, listed[best]]
            update = rows[:, best] / np.sqrt(doubt)[:, None]
            rows -= update[:, listed, None] * update[:, None]
            updates.append(update)
            taken.append(best)
        picks += listed[taken].tolist()
        for covariance, own in zip(covariances, np.stack(updates, axis=1), strict=True):
            scipy.linalg.blas.sgemm(-1, own, own, 1, covariance.T, trans_a=True, overwrite_c=True)
    return np.array(picks, int)


def _gains(rows: Matrix, places: Indices, noise: Matrix) -> Matrix:
    """By how much a label at each of `places`, whose rows are given, lowers the other variances."""
    own = rows[:, np.arange(len(places)), places]
    return np.asarray((np.vecdot(rows, rows) - own**2) / (own.clip(0) + noise[:, places]))
