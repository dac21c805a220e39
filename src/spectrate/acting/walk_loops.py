"""One radial term along walks between two rows, at a cost for each step that no width raises.

A step changes one column, and so adds one number to the distance from each centre. The walk back,
which changes the columns in the same order, takes that same number away.
"""

from typing import Any, NamedTuple

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.backends.jit import compiled, exp, inlined
from spectrate.backends.tiles import (
    EUCLIDEAN,
    FAR,
    MANHATTAN,
    TILE,
    Table,
    add_distances,
    compiled_decay,
    cubic_of,
)


class Ends(NamedTuple):
    """Rows at one end of the walks. With no mixing, `pulled` is `plain`."""

    plain: Matrix  # Coordinates u before the columns are mixed by M, and then the labels.
    pulled: Matrix  # uMMᵀ, and then the labels.
    distances: Matrix  # From each centre, in the shape (tiles, rows, TILE).


class Route(NamedTuple):
    """Walk w leaves the background row starts[w], and changes the columns in orders[w].

    Column c owns the coordinates members[firsts[c]:firsts[c + 1]].
    """

    starts: Indices
    orders: Indices
    firsts: Indices
    members: Indices


@compiled
def fill_distances(out: Matrix, points: Matrix, tiles: Matrix, table: Table) -> None:
    for t in range(len(tiles)):
        for i in range(len(points)):
            add_distances(out[t, i], points[i], tiles[t], table, 0)


@compiled
def fill_bends(out: Matrix, x: Matrix, b: Matrix, mixing: Matrix, route: Route) -> None:
    """out[i, w, k] = ⟨the way gone, the way left⟩ after step k: what mixing takes from a square."""
    size = len(mixing)
    gone, whole = np.zeros(size), np.zeros(size)
    for i in range(len(x)):
        for w in range(len(route.starts)):
            start = b[route.starts[w]]
            for m in range(size):
                gone[m] = whole[m] = 0
            for j in range(size):
                for m in range(size):
                    whole[m] += (x[i, j] - start[j]) * mixing[j, m]
            for k in range(route.orders.shape[1]):
                column, bend = route.orders[w, k], 0.0
                for j in route.members[route.firsts[column] : route.firsts[column + 1]]:
                    for m in range(size if j < size else 0):
                        gone[m] += (x[i, j] - start[j]) * mixing[j, m]
                for m in range(size):
                    bend += gone[m] * (whole[m] - gone[m])
                out[i, w, k] = bend


@compiled
def add_steps(
    out: Matrix,
    x: Ends,
    b: Ends,
    route: Route,
    bends: Matrix,
    tiles: Matrix,
    coefficients: Matrix,
    table: Table,
) -> None:
    """out[i, w, 0, k] += the change at step k towards row i, and out[i, w, 1, k] that from it."""
    gone, values = np.zeros(TILE, tiles.dtype), np.zeros((2, TILE), tiles.dtype)
    before = np.zeros((2, coefficients.shape[1]))
    for i in range(len(x.plain)):
        for t in range(len(tiles)):
            z, there = tiles[t], x.distances[t, i]
            for w in range(len(route.starts)):
                start = route.starts[w]
                here = b.distances[t, start]
                for j in range(TILE):
                    gone[j] = 0
                for k in range(-1, route.orders.shape[1]):
                    bend = np.float32(0)
                    if k >= 0:
                        moved, column, bend = False, route.orders[w, k], bends[i, w, k]
                        for m in range(route.firsts[column], route.firsts[column + 1]):
                            c = route.members[m]
                            to, away = x.plain[i, c], b.plain[start, c]
                            if to != away and (c < table.layout[0, 1] or table.costs[c] > 0):
                                moved, middle = True, x.pulled[i, c] + b.pulled[start, c]
                                _move(gone, to, away, middle, z, c, table)
                        if not moved:
                            continue
                    _evaluate(values, here, there, gone, bend, table)
                    for v in range(coefficients.shape[1]):
                        forth, back = np.float32(0), np.float32(0)
                        for j in range(TILE):
                            forth += values[0, j] * coefficients[t, v, j]
                            back += values[1, j] * coefficients[t, v, j]
                        if k >= 0:
                            out[i, w, 0, k, v] += forth - before[0, v]
                            out[i, w, 1, k, v] += back - before[1, v]
                        before[0, v], before[1, v] = forth, back


@inlined
def _move(
    gone: Matrix, to: float, away: float, middle: float, z: Matrix, c: int, table: Table
) -> None:
    if c >= table.layout[0, 1]:
        cost, zero = table.costs[c], np.float32(0)
        for j in range(TILE):
            gone[j] += (cost if z[c, j] == away else zero) - (cost if z[c, j] == to else zero)
    elif table.layout[0, 3] == MANHATTAN:
        for j in range(TILE):
            gone[j] += abs(to - z[c, j]) - abs(away - z[c, j])
    else:
        for j in range(TILE):
            gone[j] += (to - away) * (middle - z[c, j] - z[c, j])


@inlined
def _evaluate(
    values: Matrix, here: Matrix, there: Matrix, gone: Matrix, bend: Any, table: Table
) -> None:
    rate, cubic, zero = table.shape[0, 0], cubic_of(table, 0, 1), np.float32(0)
    if table.layout[0, 3] == EUCLIDEAN:
        for j in range(TILE):
            values[0, j] = min(rate * np.sqrt(max(here[j] + gone[j] - bend, zero)), FAR)
            values[1, j] = min(rate * np.sqrt(max(there[j] - gone[j] - bend, zero)), FAR)
    else:
        for j in range(TILE):
            values[0, j] = min(rate * max(here[j] + gone[j] - bend, zero), FAR)
            values[1, j] = min(rate * max(there[j] - gone[j] - bend, zero), FAR)
    for j in range(TILE):
        values[0, j] = compiled_decay(values[0, j], cubic, exp)
        values[1, j] = compiled_decay(values[1, j], cubic, exp)
