"""A spatial index that is nothing but an order of the rows.

In that order each tile of rows is compact. Every eighth row stands for its tile on the level
above, and a search goes down the levels, opening only the most promising tiles of each. Distance
is the kernel's own, so labels, repeated columns and terms of very different reach need no care.
The neighbours are nearly the nearest in a few dimensions, and merely near in many.
"""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, contiguous
from spectrate.backends import nearby_loops
from spectrate.backends.tiles import TILE, Table, tiled
from spectrate.kernels.base import Kernel
from spectrate.kernels.profiles import Term
from spectrate.threads import threaded_map


@dataclass(frozen=True)
class Breadth:
    pivots: int = 16  # They span the directions along which rows may be halved.
    stride: int = 8  # Sixteen rows show where a tile lies far better than one.
    # Opened for each tile of rows that is wanted. With more columns, more tiles touch a point.
    tiles_per_column: int = 3
    tiles: tuple[int, int] = (10, 24)
    task_rows: int = 2**13  # Sorting fewer is too short a task for a thread.


BREADTH = Breadth()
_LARGEST = 1e15  # Its square is within float32's range.


def arrange(kernel: Kernel, points: Matrix, rows: Indices) -> Indices:
    """`rows` in the index's order, found by halving them again and again."""
    order, table, points = rows.astype(np.int64), _table(kernel, points), contiguous(points)

    def halves(part: Indices) -> list[Indices]:
        keys = _leading_component(points, part, table)
        half = 1 << (len(part) - 1).bit_length() - 1  # So no tile of any level is cut.
        part[:] = part[np.argpartition(keys, half)]
        return [part[:half], part[half:]]

    def finish(part: Indices) -> None:
        waiting = [part]  # A closure that called itself would keep the points alive.
        while waiting:
            if len(last := waiting.pop()) > TILE:
                waiting += halves(last)

    parts: list[Indices] = [order]
    while large := [part for part in parts if len(part) > BREADTH.task_rows]:
        parts = [part for part in parts if len(part) <= BREADTH.task_rows]
        parts += [half for pair in threaded_map(halves, large) for half in pair]
    list(threaded_map(finish, parts))
    return order


def _leading_component(points: Matrix, rows: Indices, table: Table) -> Vector:
    """Where each row lies along the direction in which the kernel sees them spread most."""

    def summed(weights: Matrix, among: Indices) -> Matrix:
        out = np.zeros((len(weights), len(among)), np.float32)
        nearby_loops.sum_remoteness(out, weights, pivots, among, points, table)
        return out

    few = rows[np.arange(TILE) * len(rows) // TILE]
    pivots = few[:: TILE // BREADTH.pivots].copy()
    gaps = summed(np.eye(len(pivots), dtype=np.float32), few).astype(np.float64)
    gaps -= gaps.mean(axis=0)
    gaps -= gaps.mean(axis=1, keepdims=True)
    direction = np.linalg.eigh(gaps @ gaps.T)[1][:, -1]
    return np.asarray(summed(direction[None].astype(np.float32), rows)[0])


class Index:
    """Searches points that are in the order of `arrange`, or in a few such runs."""

    def __init__(self, kernel: Kernel, points: Matrix) -> None:
        self.table, self.dtype = _table(kernel, points), points.dtype
        n_columns = self.table.layout[0, 2]
        self.breadth = int(np.clip(BREADTH.tiles_per_column * n_columns, *BREADTH.tiles))
        points = points[:, : sum(term.width for term in _terms(kernel))]  # A linear term is last.
        self.levels = [(tiled(points), len(points))]
        while len(points) > TILE:
            points = points[:: BREADTH.stride]
            self.levels.append((tiled(points), len(points)))

    def near(self, points: Matrix, count: int) -> Indices:
        """For each point, `count` different rows near it, in no order. There must be so many."""
        points, opened = rounded(points, self.dtype), self.breadth * max(count // TILE, 1)
        top = next(i for i, (tiles, _) in enumerate(self.levels) if len(tiles) <= 2 * opened)
        found = np.tile(np.arange(len(self.levels[top][0])), (len(points), 1))
        for level in range(top, -1, -1):
            # A higher tile covers many lower ones, so fewer of them are needed.
            size = max(opened // level, self.breadth) if level else count
            run = TILE // BREADTH.stride if level else 1
            probes, found = found, np.empty((len(points), size), np.int64)
            nearby_loops.scan(found, points, *self.levels[level], probes, run, self.table)
        return found


def rounded(points: Matrix, dtype: np.dtype) -> Matrix:
    """New points in the precision of the rows, however far out they lie."""
    return contiguous(np.clip(points, -_LARGEST, _LARGEST).astype(dtype))


def _table(kernel: Kernel, points: Matrix) -> Table:
    return nearby_loops.remoteness_table(_terms(kernel), points.dtype)


def _terms(kernel: Kernel) -> tuple[Term, ...]:
    assert isinstance(kernel.nearness, tuple)
    return kernel.nearness
