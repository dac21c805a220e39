"""Which rows serve as the centres of the Nyström solver."""

import numpy as np

from spectrate.arrays import Indices, Matrix, row_keys
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System

POOL = 6  # Rows for each centre. Their factor takes less memory than the solver's own matrices.
_ROUNDS = 5  # Rows that are drawn together may repeat each other, but cost less.
_ROUNDING = 1e-5  # Of a row's variance: what is left of it below this is not to be trusted.


def first_distinct(points: Matrix, order: Indices, count: int) -> Matrix:
    """The first `count` different points in `order`, looking a little further for replacements."""
    return points[_distinct(points, order, count)]


def least_redundant(
    system: System, sample: Sample, order: Indices, count: int, rng: np.random.Generator
) -> Matrix:
    """Each drawn in proportion to its weight and to the variance that earlier ones leave of it.

    They do as well as three times as many random rows, which mostly repeat the commonest kinds
    (Chen, Epperly, Tropp and Webber, Randomly pivoted Cholesky, 2022).
    """
    pool = sample[_distinct(sample.X, order, POOL * count)]
    if len(pool) <= count:
        return pool.X
    priors = system.kernel.diagonal(pool.X)
    points: Matrix = pool.X.astype(np.float32 if system.kernel.suits_float32 else np.float64)
    floor, left = (_ROUNDING * priors + 1e-30).astype(points.dtype), priors.copy()
    factor, chosen = np.empty((len(pool), count), points.dtype), np.empty(count, np.intp)
    for places in np.array_split(np.arange(count), min(_ROUNDS, count)):
        done, delays = places[0], rng.exponential(size=len(pool))
        delays /= pool.weights * np.maximum(left, floor)
        delays[chosen[:done]] = np.inf
        chosen[places] = new = np.argpartition(delays, len(places))[: len(places)]
        columns = system.backend.block(system.form, points, points[new])
        columns -= factor[:, :done] @ factor[new, :done].T
        # An eigendecomposition, as rounding may have left the new rows' own matrix indefinite.
        values, vectors = np.linalg.eigh(columns[new])
        whitening = vectors / np.sqrt(np.maximum(values, floor[new].max()))
        factor[:, places] = columns = columns @ whitening
        left -= np.vecdot(columns, columns)
    return pool.X[chosen]


def _distinct(points: Matrix, order: Indices, count: int) -> Indices:
    drawn = order[: 4 * count + 1000]
    _, first = np.unique(row_keys(points[drawn]), return_index=True)
    return drawn[np.sort(first)[:count]]
