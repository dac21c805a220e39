"""Encoded rows in memory, with everything that is known about each."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from spectrate.arrays import Indices, Mask, Matrix, Vector


@dataclass(frozen=True)
class Sample:
    """`X` is features or, once embedded, a kernel's points. `Y` has a column for each target.

    `counts` says how many separate observations a row stands for. `held` marks the rows that are
    kept from tuning, so that its result can be judged on them. If only some rows' left-out errors
    stand for new rows, `reported` marks those. `origins` are the rows' places in the user's table.
    """

    X: Matrix
    Y: Matrix
    weights: Vector
    groups: Indices | None = None
    time: Vector | None = None
    counts: Vector | None = None
    held: Mask | None = None
    reported: Mask | None = None
    origins: Indices | None = None

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        columns = ((field.name, getattr(self, field.name)) for field in fields(self))
        return replace(self, **{name: v[rows] for name, v in columns if v is not None})

    def embedded(self, embed: Callable[[Matrix], Matrix]) -> Self:
        return replace(self, X=embed(self.X))

    def with_targets(self, targets: Indices) -> Self:
        return replace(self, Y=self.Y[:, targets])

    def at_most(self, size: int, rng: np.random.Generator) -> Self:
        """A random subset of `size` rows, in their present order, or all if there are no more."""
        if len(self) <= size:
            return self
        return self[np.sort(rng.choice(len(self), size, replace=False))]

    def weighted(self) -> Self:
        """The rows whose weight is not zero."""
        return self if self.weights.all() else self[self.weights > 0]

    def mean(self, values: Matrix) -> Any:
        """The weighted mean of `values` down the rows."""
        return self.weights @ values / self.weights.sum()

    def parts_of_mean(self, values: Matrix) -> Matrix:
        """What each row adds to `mean`."""
        return np.asarray(self.weights[:, None] / self.weights.sum() * values)

    @property
    def observations(self) -> Vector:
        """How many separate observations each row stands for."""
        return np.ones(len(self)) if self.counts is None else self.counts

    @property
    def n_observations(self) -> float:
        return float(len(self) if self.counts is None else self.counts.sum())

    @property
    def is_held(self) -> Mask:
        return np.zeros(len(self), bool) if self.held is None else self.held
