"""Loops that work on one new point at a time: finding rows near it, and solving on the best few.

Each is a chain of small dependent steps within the cache, so they run on the host on any device.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends.jit import compiled, inlined
from spectrate.backends.tiles import EUCLIDEAN, TILE, Table, add_distances, evaluate, tabulate
from spectrate.kernels.profiles import Term

# Floats that are not negative are in the order of their bits, and a NaN cannot upset integers.
_ABSENT = np.int32(2**31 - 1)
_INFINITE = np.float32(np.inf).view(np.int32)
_PLACES = np.int32(2**10 - 1)  # The last bits of a score give way to its candidate's place.
_FAR_SLOPE = np.float32(1e-4)  # Small beside a term's variance, and large beside its rounding.
_SPENT = np.float32(1e30)


def remoteness_table(terms: Sequence[Term], dtype: Any) -> Table:
    """For each radial term: its rate, its variance, and the a and b of 1/k ≈ 1 + as + bs²."""
    shape = []
    for term in terms:
        _, c1, c2, _ = term.profile.cubic
        shape.append([term.profile.rate, term.variance, max(1 - c1, 0), 0.5 - c1 + c1**2 - c2])
    return tabulate(terms, dtype)._replace(shape=np.array(shape, dtype))


@inlined
def _remoteness(out: Vector, sums: Vector, x: Vector, z: Matrix, table: Table) -> None:
    """About k(x, x) - k(x, z), but precise near x, and still rising where k has vanished."""
    for j in range(TILE):
        out[j] = 0
    for term in range(len(table.layout)):
        add_distances(sums, x, z, table, term)
        if table.layout[term, 3] == EUCLIDEAN:
            for j in range(TILE):
                sums[j] = np.sqrt(sums[j])
        rate, variance = table.shape[term, 0], table.shape[term, 1]
        a, b = table.shape[term, 2], table.shape[term, 3]
        for j in range(TILE):
            s = min(rate * sums[j], np.float32(1e15))
            u = s * (a + b * s)
            out[j] += variance * (u / (np.float32(1) + u) + _FAR_SLOPE * s)
            sums[j] = 0


@inlined
def _gather(tile: Matrix, points: Matrix, rows: Indices) -> None:
    for j in range(len(rows)):
        for k in range(len(tile)):
            tile[k, j] = points[rows[j], k]


@compiled
def sum_remoteness(
    out: Matrix, weights: Matrix, pivots: Indices, rows: Indices, points: Matrix, table: Table
) -> None:
    """out += weights·R, where R has the remoteness of each of `pivots` from each of `rows`."""
    tile, sums = np.zeros((points.shape[1], TILE), points.dtype), np.zeros(TILE, points.dtype)
    gaps = np.zeros(TILE, np.float32)
    for start in range(0, len(rows), TILE):
        _gather(tile, points, rows[start : start + TILE])
        for p in range(len(pivots)):
            _remoteness(gaps, sums, points[pivots[p]], tile, table)
            for c in range(len(out)):
                run, weight = out[c, start : start + TILE], weights[c, p]
                for j in range(len(run) if weight else 0):
                    run[j] += weight * gaps[j]


@inlined
def _least(places: Indices, keys: Indices) -> None:
    """The places of the least keys, in no order, with one more place to spare at the end."""
    wanted, low, high = len(places) - 1, np.int64(0), np.int64(_ABSENT)
    while high - low > 1:  # Counting has no branches, so this is faster than partitioning.
        middle, count = np.int32((low + high) // 2), np.int32(0)
        for j in range(len(keys)):
            count = np.int32(count + (keys[j] < middle))
        if count <= wanted:
            low = np.int64(middle)
        if count >= wanted:
            high = np.int64(middle)
    found = 0
    for j in range(len(keys)):
        places[found] = j
        found += keys[j] < low
    for j in range(len(keys) if found < wanted else 0):
        if keys[j] == low and found < wanted:
            places[found] = j
            found += 1


@compiled
def scan(
    out: Indices,
    points: Matrix,
    tiles: Matrix,
    n_rows: int,
    probes: Indices,
    run: int,
    table: Table,
) -> None:
    """In the tiles probes[i], the runs of `run` rows that come nearest to points[i]."""
    sums, gaps = np.zeros(TILE, tiles.dtype), np.zeros(TILE, np.float32)
    bits, per_tile = gaps.view(np.int32), TILE // run
    keys = np.zeros((probes.shape[1], per_tile), np.int32)
    places = np.zeros(out.shape[1] + 1, np.int64)
    for i in range(len(points)):
        for p in range(len(keys)):
            _remoteness(gaps, sums, points[i], tiles[probes[i, p]], table)
            filled = n_rows - probes[i, p] * TILE
            for j in range(TILE):
                bits[j] = min(np.int32(bits[j] & _ABSENT), _INFINITE) if j < filled else _ABSENT
            if run == 1:
                for j in range(TILE):
                    keys[p, j] = bits[j]
                continue
            for j in range(per_tile):
                least = _ABSENT
                for member in range(run):
                    least = min(least, bits[np.uint64(j * run + member)])
                keys[p, j] = least
        _least(places, keys.ravel())
        for j in range(out.shape[1]):
            p, place = divmod(places[j], per_tile)
            out[i, j] = probes[i, p] * per_tile + place


@inlined
def _subtract_earlier(column: Vector, factor: Matrix, pivot: int, count: int) -> None:
    """Four rows of the factor a pass, to load and store the column a quarter as often."""
    rest = count - count % 4
    for t in range(0, rest, 4):
        a, b = factor[t, pivot], factor[t + 1, pivot]
        c, d = factor[t + 2, pivot], factor[t + 3, pivot]
        for j in range(len(column)):
            half = a * factor[t, j] + b * factor[t + 1, j]
            column[j] -= half + c * factor[t + 2, j] + d * factor[t + 3, j]
    for t in range(rest, count):
        a = factor[t, pivot]
        for j in range(len(column)):
            column[j] -= a * factor[t, j]


@compiled
def krige(
    chosen: Indices,
    shares: Matrix,
    explained: Vector,
    points: Matrix,
    rows: Matrix,
    candidates: Indices,
    priors: Matrix,
    noise: Matrix,
    table: Table,
) -> None:
    """For each point, choose in turn the candidate row that most lowers its variance.

    That is a pivoted Cholesky factorisation, which also gives the chosen rows' `shares` in the
    best prediction and the variance that they explain. The candidates fill whole tiles, at most
    eight, and each has the variance priors + noise.
    """
    count, size, dtype = chosen.shape[1], candidates.shape[1], rows.dtype
    tiles, sums = np.zeros((size // TILE, rows.shape[1], TILE), dtype), np.zeros(TILE, dtype)
    factor, gains = np.zeros((count, size), dtype), np.zeros(count, dtype)
    column, links, left = np.zeros(size, dtype), np.zeros(size, dtype), np.zeros(size, dtype)
    roots, pivots = np.zeros(count, dtype), np.zeros(count, np.int64)
    scores = np.zeros(size, np.float32)
    bits = scores.view(np.int32)
    for i in range(len(points)):
        for t in range(len(tiles)):
            _gather(tiles[t], rows, candidates[i, t * TILE : (t + 1) * TILE])
        for step in range(-1, count):  # The point itself comes first.
            best = np.int32(0)
            for j in range(size):
                best = max(best, np.int32(bits[j] & ~_PLACES | j))
            pivot = int(best & _PLACES)
            x = points[i] if step < 0 else rows[candidates[i, pivot]]
            for t in range(len(tiles)):
                evaluate(column[t * TILE : (t + 1) * TILE], sums, x, tiles[t], table)
            if step < 0:
                for j in range(size):
                    links[j], left[j] = column[j], priors[i, j] + noise[i, j]
            else:
                _subtract_earlier(column, factor, pivot, step)
                root = np.sqrt(left[pivot])
                gain, inverse = links[pivot] / root, np.float32(1) / root
                for j in range(size):
                    value = column[j] * inverse
                    factor[step, j] = value
                    links[j] -= gain * value
                    left[j] = max(left[j] - value * value, noise[i, j])
                links[pivot], left[pivot] = 0, _SPENT
                pivots[step], roots[step], gains[step] = pivot, root, gain
            for j in range(size):
                scores[j] = links[j] * links[j] / left[j]
        for step in range(count - 1, -1, -1):
            share = gains[step]
            for later in range(step + 1, count):
                share -= factor[step, pivots[later]] * shares[i, later]
            chosen[i, step], shares[i, step] = candidates[i, pivots[step]], share / roots[step]
            explained[i] += gains[step] * gains[step]
