"""Structure finer than the pilot's spacing, sought in the residuals of its closest pairs.

Such structure passes for noise, since few rows have a neighbour close enough to reveal it. But a
pilot of n rows holds about n²/N pairs as close as neighbours will be among N. If a share h of the
error is such structure, the k-th closest pair's residuals have the correlation h·e^(−k/K), in the
right columns. It then acts as n²/2K more directions of equal eigenvalue, which N rows can learn.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree
from scipy.special import logsumexp, ndtri

from spectrate.arrays import Indices, Matrix, Vector

SHARES = np.linspace(0.1, 0.9, 5)[:, None]  # h
PEERS = 2.0 ** np.arange(-5, 2)  # 2K/n: how many of the pilot's rows share a row's structure.


@dataclass(frozen=True)
class Search:
    """How widely the columns are searched."""

    columns: int = 24  # The most that are tried. Each one more costs time and dilutes the prior.
    together: int = 3  # Enough for a place and a time, or a year, a month and a day.
    beam: int = 3  # The best sets of each size, which are tried with one more column.
    neighbours: int = 6  # Of each row. They hold nearly all of the closest 2n pairs.
    bins: int = 24  # Runs of pairs of nearly equal correlation, pooled for speed.


SEARCH = Search()


@dataclass(frozen=True)
class LeftOut:
    """Each row's residual and prediction under a fit to the others, with a column a target."""

    residuals: Matrix
    predictions: Matrix
    precision: Matrix  # (K + αI)⁻¹, which says how far residuals should be correlated anyway.


def log_odds(features: Matrix, n_labels: int, left_out: LeftOut) -> Matrix:
    """For each of `SHARES` and `PEERS`, the Bayes factor against no structure times its prior.

    `features` has the likeliest columns first, and `n_labels` columns of category codes last.
    """
    pairs = _Pairs(_positions(features, n_labels), _scores(left_out), left_out.precision)
    width = pairs.positions.shape[1]
    # Each size of set is as likely as another, and so is the set of all columns.
    sizes = range(1, min(SEARCH.together, width - 1) + 1)
    found = [pairs.log_likelihood(frozenset(range(width)))]
    beam: list[frozenset[int]] = [frozenset()]
    for size in sizes:
        sets = {chosen | {column} for chosen in beam for column in set(range(width)) - chosen}
        tried = {chosen: pairs.log_likelihood(chosen) for chosen in sorted(sets, key=sorted)}
        found += [values - math.log(math.comb(width, size)) for values in tried.values()]
        beam = sorted(tried, key=lambda chosen: -tried[chosen].max())[: SEARCH.beam]
    return np.asarray(logsumexp(found, axis=0) - math.log((len(sizes) + 1) * found[0].size))


def remaining(multiple: float) -> Matrix:
    """The share of the error that is left with this multiple of the rows, for each h and K.

    A row has a Poisson number k of peers, which leave 1/(1 + k·h/(1−h)) of its structure unknown.
    """
    nodes, weights = np.polynomial.laguerre.laggauss(32)
    # 1/(1 + ka) = ∫ e^(−t(1 + ka)) dt, whose mean over k is explicit. The steps suit its decay.
    peers, ratio = (multiple * PEERS)[:, None], (SHARES / (1 - SHARES))[:, :, None]
    rate = 1 + peers * ratio / (1 + ratio / (1 + peers))
    t = nodes / rate
    unknown = (np.exp(nodes - t + peers * np.expm1(-t * ratio)) / rate) @ weights
    return np.asarray(1 - SHARES + SHARES * unknown)


@dataclass(frozen=True)
class _Pairs:
    positions: Matrix
    scores: Matrix
    precision: Matrix

    def log_likelihood(self, columns: frozenset[int]) -> Matrix:
        """Of the pairs that are closest in these columns, for each h and K over that of none."""
        i, j = self._closest(sorted(columns))
        own = self.precision.diagonal()
        expected = np.clip(self.precision[i, j] / np.sqrt(own[i] * own[j]), -0.999, 0.999)
        # A pair's sum and difference are independent. Under the fit's process their variance is 1.
        sums = np.sum((self.scores[i] + self.scores[j]) ** 2, axis=1) / (2 + 2 * expected)
        differences = np.sum((self.scores[i] - self.scores[j]) ** 2, axis=1) / (2 - 2 * expected)
        edges = np.unique(np.geomspace(1, len(i) + 1, SEARCH.bins).round().astype(int)) - 1
        counts = np.diff(edges)
        sums, differences, unlinked = np.add.reduceat(
            [sums, differences, 1 - np.abs(expected)], edges[:-1], axis=1
        )
        reach = PEERS[:, None] * len(own) / 2
        rho = SHARES[:, :, None] * np.exp(-(edges[:-1] + counts / 2) / reach) * unlinked / counts
        terms = counts * np.log1p(-(rho**2)) + rho * (differences / (1 - rho) - sums / (1 + rho))
        return np.asarray(-terms.sum(axis=2) / 2)

    def _closest(self, columns: list[int]) -> tuple[Indices, Indices]:
        """Up to 2n pairs of rows, the closest first."""
        points = self.positions[:, columns]
        distances, others = KDTree(points).query(points, min(SEARCH.neighbours + 1, len(points)))
        rows, places = np.nonzero(np.arange(len(points))[:, None] < others)
        order = np.argsort(distances[rows, places])[: 2 * len(points)]
        return rows[order], others[rows, places][order]


def _positions(features: Matrix, n_labels: int) -> Matrix:
    """Numbers spread evenly over [0, 1], and categories a whole unit apart or more."""
    first_label = features.shape[1] - n_labels
    varying = np.flatnonzero(np.ptp(features, axis=0) > 0)
    kept = sorted(varying, key=lambda column: column < first_label)[: SEARCH.columns]
    columns = [features[:, c] if c >= first_label else _evened(features[:, c]) for c in kept]
    positions = np.column_stack(columns or [np.zeros(len(features))])
    # Ties are broken at random, and the same way in any order of the rows.
    places = np.argsort(np.lexsort(positions.T))
    return positions + 1e-6 * np.random.default_rng(0).random(positions.shape)[places]


def _evened(column: Vector) -> Vector:
    """Ranks would space all neighbours equally, so a few quantiles are joined by straight lines."""
    ordered = np.sort(column)
    knots = np.unique(ordered[np.linspace(0, len(column) - 1, 17, dtype=int)])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.interp(column, knots, ranks / (2 * len(column)))


def _scores(left_out: LeftOut) -> Matrix:
    """Normal scores of the residuals, with targets weighed by their error to a variance of 1.

    They are standardised among rows of like prediction. Otherwise skewed or uneven noise would
    make any two similar rows seem to err together.
    """
    size = len(left_out.residuals)
    scaled = left_out.residuals * np.sqrt(left_out.precision.diagonal())[:, None]
    order, window = np.argsort(left_out.predictions, axis=0), max(size // 10, 20)
    ranks = np.take_along_axis(scaled.argsort(axis=0).argsort(axis=0), order, axis=0)
    normal = ndtri((ranks + 1) / (size + 1))
    normal -= uniform_filter1d(normal, window, axis=0)
    normal /= np.sqrt(uniform_filter1d(normal**2, window, axis=0))
    weights = np.sum(scaled**2, axis=0)
    scores: Matrix = np.take_along_axis(normal, order.argsort(axis=0), axis=0)
    return np.asarray(scores * np.sqrt(weights / weights.sum()))
