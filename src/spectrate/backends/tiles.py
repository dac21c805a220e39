"""The step that every fused loop repeats: one point against a tile of points, within the cache.

Tiles have the shape (tiles, columns, TILE), so every innermost loop runs along TILE contiguous
numbers and vectorises. A kernel arrives as a `Table`, with one row for each of its terms.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends.jit import exp, inlined
from spectrate.kernels.profiles import Term, decay

TILE = 128
FAR = np.float32(1e3)  # Every profile is zero from here on; the cap keeps s³ finite.
MANHATTAN, EUCLIDEAN, SQUARED, DOT = range(4)
_DISTANCES = {"manhattan": MANHATTAN, "euclidean": EUCLIDEAN, "squared": SQUARED, "dot": DOT}
compiled_decay = inlined(decay)


class Table(NamedTuple):
    """A sum of terms, as arrays."""

    layout: Indices  # The first coordinate, the first label, the end, and the kind of distance.
    shape: Matrix  # The rate, then the cubic and the slope's cubic, both times the variance.
    costs: Vector  # For each column that holds a label, the cost of a mismatch.


def tabulate(terms: Sequence[Term], dtype: Any) -> Table:
    layout, shape, costs = [], [], list[float]()
    for term in terms:
        start, profile = len(costs), term.profile
        costs += [0.0] * term.n_coordinates + list(term.label_costs)
        layout.append([start, start + term.n_coordinates, len(costs), _DISTANCES[profile.distance]])
        cubics = profile.cubic + profile.slope_cubic
        shape.append([profile.rate, *(term.variance * c for c in cubics)])
    return Table(np.array(layout), np.array(shape, dtype), np.array(costs, dtype))


def tiled(points: Matrix) -> Matrix:
    """Rows of `points` as columns of tiles, padded with zeros."""
    whole, rest = divmod(len(points), TILE)
    width = points.shape[1]
    tiles = np.zeros((whole + (rest > 0), width, TILE), points.dtype)
    tiles[:whole] = points[: whole * TILE].reshape(whole, TILE, width).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = points[whole * TILE :].T
    return tiles


def untiled(tiles: Matrix, rows: int) -> Matrix:
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, tiles.shape[1])[:rows]


@inlined
def add_distances(sums: Vector, x: Vector, z: Matrix, table: Table, term: int) -> None:
    """Add Σ|δ| or Σδ², and the labels' costs, between the point x and each column of z."""
    start, labels, end = table.layout[term, 0], table.layout[term, 1], table.layout[term, 2]
    manhattan = table.layout[term, 3] == MANHATTAN
    # Four coordinates a pass, to load and store the sums a quarter as often.
    rest = labels - (labels - start) % 4
    for k in range(start, rest, 4):
        x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
        for j in range(TILE):
            a, b, c, d = x0 - z[k, j], x1 - z[k + 1, j], x2 - z[k + 2, j], x3 - z[k + 3, j]
            if manhattan:
                sums[j] += abs(a) + abs(b) + abs(c) + abs(d)
            else:
                sums[j] += a * a + b * b + c * c + d * d
    for k in range(rest, labels):
        x0 = x[k]
        for j in range(TILE):
            a = x0 - z[k, j]
            sums[j] += abs(a) if manhattan else a * a
    for k in range(labels, end):
        x0, cost = x[k], table.costs[k]
        for j in range(TILE):
            sums[j] += cost if x0 != z[k, j] else np.float32(0)


@inlined
def add_products(sums: Vector, x: Vector, z: Matrix, table: Table, term: int) -> None:
    """Add a linear term's values between the point x and each column of z."""
    start, labels, end = table.layout[term, 0], table.layout[term, 1], table.layout[term, 2]
    variance, rest = table.shape[term, 1], labels - (labels - start) % 4
    for k in range(start, rest, 4):
        x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
        for j in range(TILE):
            four = x0 * z[k, j] + x1 * z[k + 1, j] + x2 * z[k + 2, j] + x3 * z[k + 3, j]
            sums[j] += variance * four
    for k in range(rest, labels):
        x0 = variance * x[k]
        for j in range(TILE):
            sums[j] += x0 * z[k, j]
    for k in range(labels, end):
        x0, cost = x[k], variance * table.costs[k]
        for j in range(TILE):
            sums[j] += cost if x0 == z[k, j] else np.float32(0)


@inlined
def cubic_of(table: Table, term: int, first: int) -> tuple[Any, ...]:
    shape = table.shape
    return (
        shape[term, first],
        shape[term, first + 1],
        shape[term, first + 2],
        shape[term, first + 3],
    )


@inlined
def add_profile(values: Vector, sums: Vector, table: Table, term: int) -> None:
    """Add a term's values at the distances in `sums`, and clear those."""
    rate, cubic = table.shape[term, 0], cubic_of(table, term, 1)
    # Two short loops overlap their iterations better than one long chain of arithmetic.
    if table.layout[term, 3] == EUCLIDEAN:
        for j in range(TILE):
            sums[j] = min(rate * np.sqrt(sums[j]), FAR)
    else:
        for j in range(TILE):
            sums[j] = min(rate * sums[j], FAR)
    for j in range(TILE):
        values[j] += compiled_decay(sums[j], cubic, exp)
        sums[j] = 0


@inlined
def evaluate(values: Vector, sums: Vector, x: Vector, z: Matrix, table: Table) -> None:
    for j in range(TILE):
        values[j] = 0
    # Two loops, as a branch between the helpers would keep Numba counting references to arrays.
    n_terms = len(table.layout)
    n_radial = n_terms - 1 if table.layout[n_terms - 1, 3] == DOT else n_terms
    for term in range(n_radial):
        add_distances(sums, x, z, table, term)
        add_profile(values, sums, table, term)
    for term in range(n_radial, n_terms):
        add_products(values, x, z, table, term)
