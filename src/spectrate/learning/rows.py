"""The rows that a kernel is learned from, prepared once for all the steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.kernels.features import RANKS, Warped
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Preparation:
    warp_rows: int = 5000  # Enough to place a column's quantiles.
    # So many columns may share a unit, and from twice as many that is fully believed.
    many_columns: int = 32
    plain_column: float = 4.0  # Deviations. A column that reaches further starts with less slope,
    plain_target: float = 2.5  # and a target that does is drawn in, or a few rows would decide all.
    least_weight: float = 1e-12  # Of the mean, so that float32 can divide by it.
    wide_columns: int = 24  # From here on, the columns cost more than the factorisation.
    least_narrowness: float = 1 / 3  # Smaller blocks would show no kernel at all.


PREPARATION = Preparation()


@dataclass(frozen=True)
class LearningRows:
    """`shapes` are the `features` of the rows. `sample.X` is their labels, and Y is standardised.

    All is float32, which rounds away the last digits that a shift or a change of unit disturbs.
    """

    features: Warped
    shapes: Matrix
    sample: Sample
    deviations: Vector  # Of each encoded column.
    mean_weight: float
    extremes: Matrix  # The least and the largest value of each encoded column.

    @classmethod
    def of(
        cls,
        pool: Sample,
        n_labels: int,
        extremes: Matrix,
        intercept: bool,
        rng: np.random.Generator,
        gentle: bool,
    ) -> Self:
        mean_weight = float(pool.weights.mean())
        weights = np.maximum(pool.weights / mean_weight, PREPARATION.least_weight)
        pool = replace(pool, weights=weights.astype(np.float32))
        pool = replace(pool, Y=_standardised(pool, intercept))
        features = Warped.learn(pool.at_most(PREPARATION.warp_rows, rng), n_labels, gentle)
        labels = pool.X[:, pool.X.shape[1] - n_labels :].astype(np.float32)
        shapes = features.shapes(pool.X).astype(np.float32)
        deviations = pool.X.std(axis=0)
        sample = replace(pool, X=labels)
        return cls(features, shapes, sample, deviations, mean_weight, extremes)

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def n_numbers(self) -> int:
        return int(self.shapes.shape[2])

    @property
    def n_labels(self) -> int:
        return int(self.sample.X.shape[1])

    @property
    def n_columns(self) -> int:
        return self.n_numbers + self.n_labels

    @property
    def narrowness(self) -> float:
        """The share of its rows that a block keeps, so that a wide one costs little more."""
        share = np.cbrt(PREPARATION.wide_columns / max(self.n_columns, 1))
        return float(np.clip(share, PREPARATION.least_narrowness, 1))

    @cached_property
    def log_units(self) -> Vector:
        """How much larger than the others' each column's values are, where that may matter."""
        columns, log_units = self.features.columns, np.zeros(self.n_columns, np.float32)
        if (belief := min(len(columns) / PREPARATION.many_columns - 1, 1)) > 0:
            logs = np.log(self.deviations[columns])
            log_units[: len(columns)] = belief * (logs - logs.mean()) / max(logs.std(), 1)
        return log_units

    @cached_property
    def tied_share(self) -> float:
        """The share of the rows whose first target has its commonest value."""
        return float(np.unique_counts(self.sample.Y[:, 0]).counts.max() / len(self))

    @cached_property
    def tails(self) -> Vector:
        """How many times further than a plain column each number reaches, and at least 1.

        It is infinite for a category's effects: the linear term has the labels for those.
        """
        reach = np.abs(self.features.shapes(self.extremes)[0], dtype=np.float32).max(axis=0)
        is_measured = np.arange(self.n_numbers) < len(self.features.columns)
        return np.where(is_measured, np.maximum(reach / PREPARATION.plain_column, 1), np.inf)

    def screened(self, count: int) -> Self:
        """With only the `count` measured columns on which the targets depend most, one by one.

        Dependence is on a parabola in the ranks. This is the screening of Fan and Lv (2008).
        """
        n_measured = len(self.features.columns)
        if n_measured <= count:
            return self
        ranks, sample = self.shapes[RANKS, :, :n_measured], self.sample
        bends = (ranks**2 - 1) / np.maximum(np.std(ranks**2, axis=0), 1)
        targets = (sample.Y - sample.mean(sample.Y)) * sample.weights[:, None]
        scores = np.sum((targets.T @ ranks) ** 2 + (targets.T @ bends) ** 2, axis=0)
        kept = np.sort(np.argsort(-scores, kind="stable")[:count])
        numbers = np.concatenate([kept, np.arange(n_measured, self.n_numbers)])
        return replace(self, features=self.features.only(numbers), shapes=self.shapes[..., numbers])

    def with_tails_drawn_in(self) -> Self:
        """Targets stay as they are up to a limit, and grow as a logarithm beyond it."""
        Y = self.sample.Y
        limit = PREPARATION.plain_target / np.sqrt(np.minimum(self.sample.weights, 1))[:, None]
        plain = np.clip(Y, -limit, limit)
        return replace(self, sample=replace(self.sample, Y=plain + np.arcsinh(Y - plain)))


def _standardised(sample: Sample, intercept: bool) -> Matrix:
    varying = sample.Y[:, np.ptp(sample.Y, axis=0) > 0]
    if not varying.size:
        return np.zeros((len(sample), 1), np.float32)
    shares = sample.weights / sample.weights.sum(dtype=float)
    centred = varying - shares @ varying if intercept else varying
    return np.asarray(centred / np.sqrt(shares @ centred**2), np.float32)
