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
from scipy.special import logsumexp, ndtri

from spectrate.arrays import Matrix, Vector
from spectrate.curves.pairs import Columns, Pairs
from spectrate.threads import threaded_map

SHARES = np.linspace(0.1, 0.9, 5)[:, None]  # h
PEERS = 2.0 ** np.arange(-5, 2)  # 2K/n: how many of the pilot's rows share a row's structure.


@dataclass(frozen=True)
class Search:
    """How widely the columns are searched, and how their pairs are tested."""

    together: int = 4  # Enough for a place and a time, or a year, a month, a day and a source.
    beam: int = 5  # The best sets of each size, which are tried with one more column,
    trials: int = 64  # unless that makes more sets than this.
    coincidence: float = 3.0  # The prior weight of the coinciding pairs. Each size of set has 1.
    bins: int = 24  # Runs of pairs of nearly equal correlation, pooled for speed.
    clip: float = 2.5  # Deviations. Two large residuals must not decide by themselves.
    # The products' variance is measured, as uneven noise raises it. It is drawn towards 1 by
    imagined_pairs: float = 4.0  # this many pairs,
    least_variance: float = 0.5  # and kept up, so that rows without error prove nothing.


SEARCH = Search()


@dataclass(frozen=True)
class LeftOut:
    """Each row's residual and prediction under a fit to the others, with a column a target."""

    residuals: Matrix
    predictions: Matrix
    precision: Matrix  # (K + αI)⁻¹, which says how far residuals should be correlated anyway.

    @property
    def standardised(self) -> Matrix:
        return np.asarray(self.residuals * np.sqrt(self.precision.diagonal())[:, None])

    def correlations(self, pairs: Pairs) -> Vector:
        (i, j), own = pairs, self.precision.diagonal()
        return np.clip(self.precision[i, j] / np.sqrt(own[i] * own[j]), -0.999, 0.999)


def log_odds(columns: Columns, left_out: LeftOut, is_discrete: bool) -> Matrix:
    """For each of `SHARES` and `PEERS`, the Bayes factor against no structure times its prior."""
    test, width = (_ProductTest if is_discrete else _NormalTest)(left_out), columns.width
    sizes = range(1, min(SEARCH.together, width - 1) + 1)
    found = [
        test(columns.closest(frozenset(range(width)))),
        test(columns.coinciding()) + math.log(SEARCH.coincidence),
    ]
    beam: list[frozenset[int]] = [frozenset()]
    kept = min(SEARCH.beam, SEARCH.trials // width)
    for size in sizes:
        sets = {chosen | {column} for chosen in beam for column in set(range(width)) - chosen}
        ordered = sorted(sets, key=sorted)
        tried = dict(zip(ordered, map(test, threaded_map(columns.closest, ordered)), strict=True))
        found += [values - math.log(math.comb(width, size)) for values in tried.values()]
        beam = sorted(tried, key=lambda chosen: -tried[chosen].max())[:kept]
    weight = len(sizes) + 1 + SEARCH.coincidence
    return np.asarray(logsumexp(found, axis=0) - math.log(weight * found[0].size))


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


class _NormalTest:
    """The log likelihood of some pairs for each h and K, over that of no structure."""

    def __init__(self, left_out: LeftOut) -> None:
        self.left_out, self.scores = left_out, _normal_scores(left_out)

    def __call__(self, pairs: Pairs) -> Matrix:
        first, second = self.scores[pairs[0]], self.scores[pairs[1]]
        expected = self.left_out.correlations(pairs)
        # A pair's sum and difference are independent. Under the fit's process their variance is 1.
        sums = np.sum((first + second) ** 2, axis=1) / (2 + 2 * expected)
        differences = np.sum((first - second) ** 2, axis=1) / (2 - 2 * expected)
        edges = np.unique(np.geomspace(1, len(first) + 1, SEARCH.bins).round().astype(int)) - 1
        counts = np.diff(edges)
        sums, differences, unlinked = np.add.reduceat(
            [sums, differences, 1 - np.abs(expected)], edges[:-1], axis=1
        )
        fading = _fading(edges[:-1] + counts / 2, len(self.scores))
        rho = SHARES[:, :, None] * fading * unlinked / counts
        terms = counts * np.log1p(-(rho**2)) + rho * (differences / (1 - rho) - sums / (1 + rho))
        return np.asarray(-terms.sum(axis=2) / 2)


class _ProductTest:
    """The same from the mean of the residuals' products alone, which has less power.

    Where a target takes few values, similar rows often have the same residual, and the normal
    likelihood takes that for structure. The products' mean is zero whatever the noise's shape.
    """

    def __init__(self, left_out: LeftOut) -> None:
        self.left_out, self.scores = left_out, _clipped_scores(left_out)

    def __call__(self, pairs: Pairs) -> Matrix:
        first, second = self.scores[pairs[0]], self.scores[pairs[1]]
        expected = self.left_out.correlations(pairs)
        products = np.sum(first * second - expected[:, None] * (first**2 + second**2) / 2, axis=1)
        products /= 1 - expected**2
        shape = _fading(np.arange(len(first)) + 0.5, len(self.scores)) * (1 - np.abs(expected))
        count, imagined = np.sum(shape**2, axis=1), SEARCH.imagined_pairs
        variance = (shape**2 @ products**2 + imagined) / (count + imagined)
        gains = SHARES * (shape @ products) - SHARES**2 * count / 2
        return np.asarray(gains / np.maximum(variance, SEARCH.least_variance))


def _fading(places: Vector, n_rows: int) -> Matrix:
    """e^(−k/K) for each K, at these places k among the closest pairs."""
    return np.asarray(np.exp(-places / (PEERS[:, None] * n_rows / 2)))


def _normal_scores(left_out: LeftOut) -> Matrix:
    """Normal scores of the residuals, with targets weighed by their error to a variance of 1.

    They are standardised among rows of like prediction. Otherwise skewed or uneven noise would
    make any two similar rows seem to err together.
    """
    scaled, size = left_out.standardised, len(left_out.residuals)
    order, window = np.argsort(left_out.predictions, axis=0), max(size // 10, 20)
    ranks = np.take_along_axis(scaled.argsort(axis=0).argsort(axis=0), order, axis=0)
    normal = ndtri((ranks + 1) / (size + 1))
    normal -= uniform_filter1d(normal, window, axis=0)
    normal /= np.sqrt(uniform_filter1d(normal**2, window, axis=0))
    weights = np.sum(scaled**2, axis=0)
    scores: Matrix = np.take_along_axis(normal, order.argsort(axis=0), axis=0)
    return np.asarray(scores * np.sqrt(weights / weights.sum()))


def _clipped_scores(left_out: LeftOut) -> Matrix:
    """Standardised residuals with their tails drawn in. A row's have a mean square sum of 1."""
    scores = left_out.standardised
    for _ in range(3):  # Each round lowers the deviation, and so the limit.
        scores = scores - scores.mean(axis=0)
        limit = SEARCH.clip * scores.std(axis=0)
        scores = scores.clip(-limit, limit)
    scores -= scores.mean(axis=0)
    return np.asarray(scores / (np.sqrt(scores.var(axis=0).sum()) or 1))
