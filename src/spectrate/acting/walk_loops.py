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
    # In the loops, a view, a tuple's member or a helper's argument would have its references
    # counted at every step, which takes as long as the arithmetic.
    (plain, pulled, there), (b_plain, b_pulled, here) = x, b
    starts, orders, firsts, members = route
    labels, distance, costs = table.layout[0, 1], table.layout[0, 3], table.costs
    rate, cubic, zero = table.shape[0, 0], cubic_of(table, 0, 1), np.float32(0)
    for i in range(len(plain)):
        for t in range(len(tiles)):
            for w in range(len(starts)):
                start = starts[w]
                for j in range(TILE):
                    gone[j] = 0
                for k in range(-1, orders.shape[1]):
                    bend = zero
                    if k >= 0:
                        moved, column, bend = False, orders[w, k], bends[i, w, k]
                        for m in range(firsts[column], firsts[column + 1]):
                            c = members[m]
                            to, away, cost = plain[i, c], b_plain[start, c], costs[c]
                            if to == away or (c >= labels and cost == 0):
                                continue
                            moved, middle = True, pulled[i, c] + b_pulled[start, c]
                            for j in range(TILE):
                                gone[j] += _move(to, away, middle, tiles[t, c, j], cost, distance)
                        if not moved:
                            continue
                    for j in range(TILE):
                        values[0, j] = _scaled(here[t, start, j] + gone[j] - bend, rate, distance)
                        values[1, j] = _scaled(there[t, i, j] - gone[j] - bend, rate, distance)
                    for j in range(TILE):
                        values[0, j] = compiled_decay(values[0, j], cubic, exp)
                        values[1, j] = compiled_decay(values[1, j], cubic, exp)
                    for v in range(coefficients.shape[1]):
                        forth, back = zero, zero
                        for j in range(TILE):
                            forth += values[0, j] * coefficients[t, v, j]
                            back += values[1, j] * coefficients[t, v, j]
                        if k >= 0:
                            out[i, w, 0, k, v] += forth - before[0, v]
                            out[i, w, 1, k, v] += back - before[1, v]
                        before[0, v], before[1, v] = forth, back


@inlined
def _move(to: Any, away: Any, middle: Any, z: Any, cost: Any, distance: int) -> Any:
    """What one coordinate adds to the distance from a centre. Only a label has a cost."""
    if cost > 0:
        return (cost if z == away else np.float32(0)) - (cost if z == to else np.float32(0))
    if distance == MANHATTAN:
        return abs(to - z) - abs(away - z)
    return (to - away) * (middle - z - z)


@inlined
def _scaled(total: Any, rate: Any, distance: int) -> Any:
    total = max(total, np.float32(0))
    return min(rate * (np.sqrt(total) if distance == EUCLIDEAN else total), FAR)
