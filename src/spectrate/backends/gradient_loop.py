"""The fused loop that differentiates a kernel matrix with respect to its points and terms."""

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends.jit import compiled, exp, inlined
from spectrate.backends.tiles import (
    DOT,
    EUCLIDEAN,
    FAR,
    MANHATTAN,
    TILE,
    Table,
    add_distances,
    compiled_decay,
    cubic_of,
)


@compiled
def pull_back(
    by_tiles: Matrix, by_cubic: Matrix, weights: Matrix, points: Matrix, tiles: Matrix, table: Table
) -> None:
    """Add the gradient of Σ weights[i, j]·k(xᵢ, xⱼ) over j > i, where `tiles` holds `points` again.

    `by_tiles` gets it with respect to each coordinate and, summed down a label's column, to that
    label's cost. `by_cubic` gets it with respect to each term's cubic times its variance.
    """
    slopes, sums = np.zeros(TILE, tiles.dtype), np.zeros(TILE, tiles.dtype)
    for t in range(len(tiles)):
        z, by_z = tiles[t], by_tiles[t]
        for i in range(min((t + 1) * TILE, len(points))):
            x, by_x = points[i], by_tiles[i // TILE, :, i % TILE]
            first = max(i + 1 - t * TILE, 0)
            row = weights[i, t * TILE + first : (t + 1) * TILE]
            for term in range(len(table.layout)):
                for j in range(TILE):
                    slopes[j] = 0
                wanted = slopes[first:]
                for j in range(len(row)):
                    wanted[j] = row[j]
                if table.layout[term, 3] == DOT:
                    by_cubic[term, 0] += _pull_products(by_x, by_z, slopes, x, z, table, term)
                else:
                    add_distances(sums, x, z, table, term)
                    _weigh_slopes(slopes, by_cubic[term], sums, table, term)
                    _pull_distances(by_x, by_z, slopes, x, z, table, term)


@inlined
def _pull_distances(
    by_x: Vector, by_z: Matrix, slopes: Vector, x: Vector, z: Matrix, table: Table, term: int
) -> None:
    """Add the gradient of the distances from x to z, each weighted by its slope."""
    manhattan, zero = table.layout[term, 3] == MANHATTAN, np.float32(0)
    for k in range(table.layout[term, 0], table.layout[term, 1]):
        x0, total = x[k], zero
        for j in range(TILE):
            delta, slope = x0 - z[k, j], slopes[j]
            signed = slope if delta > zero else -slope if delta < zero else zero
            pull = signed if manhattan else slope * (delta + delta)
            by_z[k, j] -= pull
            total += pull
        by_x[k] += total
    for k in range(table.layout[term, 1], table.layout[term, 2]):
        x0 = x[k]
        for j in range(TILE):
            by_z[k, j] += slopes[j] if x0 != z[k, j] else zero


@inlined
def _pull_products(
    by_x: Vector, by_z: Matrix, weights: Vector, x: Vector, z: Matrix, table: Table, term: int
) -> float:
    """Add the gradient of a linear term's weighted sum, and return that by its variance."""
    variance, zero, by_variance = table.shape[term, 1], np.float32(0), 0.0
    for k in range(table.layout[term, 0], table.layout[term, 1]):
        x0, total = variance * x[k], zero
        for j in range(TILE):
            by_z[k, j] += weights[j] * x0
            total += weights[j] * z[k, j]
        by_x[k] += variance * total
        by_variance += x[k] * total
    for k in range(table.layout[term, 1], table.layout[term, 2]):
        x0, total = x[k], zero
        for j in range(TILE):
            total += weights[j] if x0 == z[k, j] else zero
        by_x[k] += variance * total
        by_variance += table.costs[k] * total
    return by_variance


@inlined
def _weigh_slopes(weights: Vector, by_cubic: Vector, sums: Vector, table: Table, term: int) -> None:
    """Multiply `weights` by dk/d(sums), add Σ weights·sᵖe⁻ˢ to by_cubic[p], and clear `sums`."""
    rate, cubic = table.shape[term, 0], cubic_of(table, term, 5)
    root = table.layout[term, 3] == EUCLIDEAN
    m0 = m1 = m2 = m3 = np.float32(0)
    for j in range(TILE):
        # Coincident points pull on nothing; the floor only keeps their slope finite.
        distance = np.sqrt(max(sums[j], np.float32(1e-24))) if root else sums[j]
        s = min(rate * distance, FAR)
        moment = weights[j] * exp(-s)
        m0, m1, m2, m3 = m0 + moment, m1 + moment * s, m2 + moment * s * s, m3 + moment * s * s * s
        weights[j] *= compiled_decay(s, cubic, exp) * (
            rate / (distance + distance) if root else rate
        )
        sums[j] = 0
    by_cubic[0] += m0
    by_cubic[1] += m1
    by_cubic[2] += m2
    by_cubic[3] += m3
