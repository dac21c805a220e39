"""Encoded columns as a kernel's input map sees them: centred, and in one or several shapes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, spread
from spectrate.rows.sample import Sample

N_SHAPES = 4
RANKS = 3  # Their place among a column's shapes.


@dataclass(frozen=True)
class Shaping:
    rank_knots: int = 33
    rows_per_level: int = 20  # With fewer, a level's effect gives away its own rows' targets,
    rows_per_effect: int = 10  # as do the effects of many categories together.
    gentle_gap: float = 0.25  # A gentle logarithm starts this share of the range beyond its end.
    # How many of its own ranges a trend is followed past a column's ends, beside radial terms.
    reach: tuple[float, float] = (0.3, 5.0)
    compared: int = 256  # Rows and columns, among which a column's closest companion is sought.
    furthest: float = 1e12  # Deviations. Products of two such values stay finite in float32.


SHAPING = Shaping()


@dataclass(frozen=True)
class Centred:
    """The first len(centre) columns less `centre`, which keeps distances exact at any offset."""

    centre: Vector

    @property
    def sources(self) -> Indices:
        return np.arange(len(self.centre))

    def shapes(self, X: Matrix) -> Matrix:
        return (X[:, : len(self.centre)] - self.centre)[None]


@dataclass(frozen=True)
class LevelEffects:
    """A category's levels as numbers, by their mean target. The last is for unseen levels."""

    column: int
    effects: Vector

    @classmethod
    def learn(cls, sample: Sample, column: int) -> Self | None:
        """Means shrunk as random effects are, or None if more of their spread is chance than not.

        That is when they would fail to predict rows that they have not seen.
        """
        codes, target = sample.X[:, column].astype(int), sample.Y[:, 0].astype(float)
        weights, target = sample.weights, target - sample.mean(target)
        sizes, totals = np.bincount(codes, weights), np.bincount(codes, weights * target)
        n_levels, means = np.count_nonzero(sizes), totals / np.where(sizes > 0, sizes, 1)
        if not 3 <= n_levels <= len(sample) / SHAPING.rows_per_level:
            return None
        between = means @ totals / (n_levels - 1)
        within = weights @ (target - means[codes]) ** 2 / (len(sample) - n_levels)
        if between <= 2 * within:
            return None
        prior_size = sizes.sum() / n_levels * within / (between - within)
        return cls(column, np.append(totals / np.where(sizes > 0, sizes + prior_size, 1), 0))

    def __call__(self, X: Matrix) -> Vector:
        return np.asarray(
            self.effects[np.minimum(X[:, self.column].astype(int), len(self.effects) - 1)]
        )


@dataclass(frozen=True)
class Warped:
    """Each varying column in four increasing shapes, of mean 0 and variance 1 when learned.

    The shapes are the column itself, itself with both tails compressed, the logarithm of its
    distance from its short end, and its rank. A positive mixture of them is a monotone warp.
    If they are learned as `gentle`, the middle two are logarithms from well beyond either end,
    which are smooth enough for an exact function, and nothing is taken from the targets.
    """

    columns: Indices
    categories: tuple[LevelEffects, ...]
    origins: Matrix  # Where each of the first three shapes is zero,
    units: Matrix  # and the length over which it stays straight.
    knots: Matrix
    ranks: Matrix
    means: Matrix
    deviations: Matrix
    limits: Matrix | None = None  # Where the first shape levels off, below and above.

    @classmethod
    def learn(cls, sample: Sample, n_labels: int, gentle: bool = False) -> Self:
        X, n_numbers = sample.X, sample.X.shape[1] - n_labels
        columns = np.flatnonzero(np.ptp(X[:, :n_numbers], axis=0) > 0)
        categories = () if gentle else _strongest_effects(sample, range(n_numbers, X.shape[1]))
        ordered = np.sort(_numbers(X, columns, categories), axis=0)
        plain = cls(
            columns,
            categories,
            *(_gentle_origins_and_units if gentle else _origins_and_units)(ordered),
            *_rank_table(ordered),
            means=np.zeros((N_SHAPES, 1, 1)),
            deviations=np.ones((N_SHAPES, 1, 1)),
        )
        shapes = plain.shapes(X)
        deviations = shapes.std(axis=1, keepdims=True)
        return replace(plain, means=shapes.mean(axis=1, keepdims=True), deviations=deviations)

    @property
    def sources(self) -> Indices:
        """The column of X behind each column of `shapes`."""
        return np.array([*self.columns, *(category.column for category in self.categories)], int)

    def only(self, numbers: Indices) -> Self:
        """With those of its `sources`, which must include every category."""
        by_column = ("origins", "units", "means", "deviations")
        return replace(
            self,
            columns=self.columns[numbers[numbers < len(self.columns)]],
            knots=self.knots[numbers],
            ranks=self.ranks[numbers],
            **{name: getattr(self, name)[..., numbers] for name in by_column},
        )

    def limited(self, straight: Matrix) -> Self:
        """With an end to each column's trend, given the first shape of the training rows.

        The slopes of columns that move together may be large and cancel, so that a slip in one of
        them would be multiplied. The less a column varies on its own, the sooner its trend ends.
        """
        few = spread(straight, SHAPING.compared).astype(np.float64)
        few -= few.mean(axis=0)
        few /= np.linalg.norm(few, axis=0) + np.finfo(float).tiny
        companions = spread(np.arange(few.shape[1]), SHAPING.compared)
        shared = np.square(few[:, companions].T @ few)
        shared[np.arange(len(companions)), companions] = 0
        least, most = SHAPING.reach
        ends = np.array([straight.min(axis=0), straight.max(axis=0)], np.float64)
        ranges = np.maximum(most * (1 - shared.max(axis=0, initial=0)), least)
        return replace(self, limits=ends + np.outer([-1, 1], ranges * (ends[1] - ends[0])))

    def shapes(self, X: Matrix) -> Matrix:
        """An array of shape (N_SHAPES, rows, len(sources))."""
        numbers = _numbers(X, self.columns, self.categories)
        shapes = np.empty((N_SHAPES, *numbers.shape))
        np.divide(numbers - self.origins, self.units, out=shapes[:3])
        np.arcsinh(shapes[1:3], out=shapes[1:3])
        for k, column in enumerate(numbers.T):
            shapes[RANKS, :, k] = np.interp(column, self.knots[k], self.ranks[k])
        shapes -= self.means
        shapes /= self.deviations
        low, high = (-SHAPING.furthest, SHAPING.furthest) if self.limits is None else self.limits
        np.clip(shapes[0], low, high, out=shapes[0])
        return shapes


def _strongest_effects(sample: Sample, columns: range) -> tuple[LevelEffects, ...]:
    """For one target, as many categories' effects as the rows can bear."""
    if sample.Y.shape[1] > 1:
        return ()
    found = filter(None, (LevelEffects.learn(sample, column) for column in columns))
    ranked = sorted(found, key=lambda effects: -effects(sample.X).var())
    counts = np.cumsum([np.count_nonzero(category.effects) for category in ranked])
    return tuple(ranked[: np.searchsorted(counts, len(sample) / SHAPING.rows_per_effect, "right")])


def _numbers(X: Matrix, columns: Indices, categories: tuple[LevelEffects, ...]) -> Matrix:
    return np.column_stack([X[:, columns], *(category(X) for category in categories)])


def _origins_and_units(ordered: Matrix) -> tuple[Matrix, Matrix]:
    """From columns that are each sorted."""
    n = len(ordered)
    least, lower, median, upper, most = ordered[[0, n // 4, n // 2, 3 * n // 4, n - 1]]
    whole = most - least
    spread = np.where(upper > lower, (upper - lower) / 1.35, (ordered - median).std(axis=0))
    # The slack keeps rounding from deciding which way a symmetric column leans.
    leans_right = most - median >= 0.49 * whole
    end = np.where(leans_right, least, most)
    gaps = np.where(leans_right, ordered - end, end - ordered[::-1])
    ties = (gaps == 0).sum(axis=0)
    near = np.take_along_axis(gaps, (ties + (n - ties) // 20)[None], axis=0)[0]
    return np.array([median, median, end])[:, None], np.array([whole, spread, near])[:, None]


def _gentle_origins_and_units(ordered: Matrix) -> tuple[Matrix, Matrix]:
    least, most = ordered[[0, -1]]
    gap = SHAPING.gentle_gap * (most - least)
    origins, units = [least, least - gap, most + gap], [most - least, gap / 2, gap / 2]
    return np.array(origins)[:, None], np.array(units)[:, None]


def _rank_table(ordered: Matrix) -> tuple[Matrix, Matrix]:
    """Quantiles of each column, and the middle of the ranks that each one spans."""
    knots = np.ascontiguousarray(
        ordered[np.linspace(0, len(ordered) - 1, SHAPING.rank_knots, dtype=int)].T
    )
    ranks = np.empty_like(knots)
    for k, column in enumerate(ordered.T):
        ranks[k] = np.searchsorted(column, knots[k]) + np.searchsorted(column, knots[k], "right")
    return knots, ranks
