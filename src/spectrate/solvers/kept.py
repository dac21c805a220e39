"""The rows that neighbourhoods are drawn from: all that fit in memory, in the index's order."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, row_keys, spread
from spectrate.model.index import arrange
from spectrate.model.local import Kriging, Neighbourhoods
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System

_REMEMBERED = 3  # Trials come back to the best size or α so far, and seldom to any other.


def bytes_for_row(width: int, n_targets: int, itemsize: int) -> int:
    """A point is held twice, to be sorted and then in the index. A target has its residual."""
    return int(2.15 * itemsize * width) + 20 + 24 * n_targets


@dataclass(frozen=True)
class Kept:
    """The first `n_seen` of `rows` are not held. `judged` are held rows, to be predicted."""

    system: System
    rows: Sample
    n_seen: int
    judged: Sample
    n_rows: int  # Kept or not.
    _krigings: dict[tuple[int, float], Kriging] = field(default_factory=dict)

    @classmethod
    def of(cls, system: System, sample: Sample, rows: Rows, room: int, dtype: type) -> Self:
        """`sample` stands for `rows`, of which there is room for so many."""
        X, Y, weights, is_held = _read(sample, rows, min(room, len(rows)), dtype)
        order = np.concatenate(
            [arrange(system.kernel, X, np.flatnonzero(run)) for run in (~is_held, is_held)]
        )
        X = X[order]  # By itself, so that only one array is ever there twice.
        arranged, n_seen = Sample(X, Y[order], weights[order]), int(np.sum(~is_held))
        return cls(system, arranged, n_seen, sample[sample.is_held], len(rows))

    def judging(self, most_rows: int) -> Self:
        """The same rows, with only so many of the held ones to be predicted."""
        few = spread(np.arange(len(self.judged)), most_rows)
        known = {
            key: Kriging(*(part[few] for part in whole)) for key, whole in self._krigings.items()
        }
        return replace(self, judged=self.judged[few], _krigings=known)

    def kriging(self, count: int, alpha: float) -> Kriging:
        """Of the judged rows, each from `count` of the seen, at about this α."""
        known = (other for size, other in self._krigings if size == count)
        alpha = next((other for other in known if math.isclose(other, alpha, rel_tol=0.15)), alpha)
        if (kriging := self._krigings.pop((count, alpha), None)) is None:
            parts = self._seen.krige(self.judged.X, count, np.array([alpha]))
            kriging = Kriging(
                *map(np.concatenate, zip(*(only for _, [only] in parts), strict=True))
            )
        self._krigings[count, alpha] = kriging
        if len(self._krigings) > _REMEMBERED:
            del self._krigings[next(iter(self._krigings))]
        return kriging

    @cached_property
    def level(self) -> Vector:
        """Each target's mean, given an intercept. A loss's working targets are not centred."""
        means = np.asarray(self.rows.mean(self.rows.Y))
        return means if self.system.intercept else np.zeros_like(means)

    @cached_property
    def _seen(self) -> Neighbourhoods:
        seen = self.rows[: self.n_seen]
        return Neighbourhoods(self.system.kernel, seen.X, seen.weights)


def _read(sample: Sample, rows: Rows, room: int, dtype: type) -> list[Any]:
    """The points, targets, weights and marks of about `room` random rows, and no more."""
    X: Matrix = np.empty((room, sample.X.shape[1]), dtype)
    Y = np.empty((room, sample.Y.shape[1]))
    arrays, kept = (X, Y, np.empty(room), np.empty(room, bool)), 0
    for whole in rows.mapped(partial(_thinned, room / len(rows), dtype, _lone_keys(sample))).read():
        block = whole[: room - kept]
        for array, part in zip(arrays, (block.X, block.Y, block.weights, block.held), strict=True):
            array[kept : kept + len(block)] = part
        kept += len(block)
    return [array[:kept] for array in arrays]


def _thinned(share: float, dtype: type, lone_keys: Indices, block: Sample) -> Sample:
    if share < 1:
        block = block[np.random.default_rng(len(block)).random(len(block)) < share]
    held = block.is_held | np.isin(_keys(block), lone_keys) if lone_keys.size else block.is_held
    return Sample(block.X.astype(dtype), block.Y, block.weights, held=held)


def _lone_keys(sample: Sample) -> Indices:
    """Where rows have copies, a stream and its sample do not hold the same ones.

    These are the sample's held points that have no seen copy, and must not meet one in the stream.
    """
    if sample.counts is None:
        return np.empty(0, np.int64)
    keys = _keys(sample)
    return np.setdiff1d(keys[sample.is_held], keys[~sample.is_held])


def _keys(rows: Sample) -> Indices:
    """In float32, as the last digits of a point may depend on the block that it came in."""
    return row_keys(rows.X.astype(np.float32))
