"""How much less new rows tell if they come in groups: the design effect (Kish, 1965)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Vector
from spectrate.model.record import Model


@dataclass(frozen=True)
class Grouping:
    """The groups of a model's left-out rows, and those of `n_rows` new rows, where they are known.

    New rows whose groups are not known are taken to come in groups like those left out.
    """

    left_out: Indices | None
    new: Indices | None
    n_rows: int

    @classmethod
    def of(cls, model: Model, new: Indices | None, n_rows: int) -> Self:
        return cls(model.validation.groups if model.validation else None, new, n_rows)

    @property
    def new_partners(self) -> float:
        return min(partners(self.left_out if self.new is None else self.new), self.n_rows - 1)

    def design_effect(self, left_out: Vector, new: Vector) -> float:
        """The variance of the mean of the `new` values, over that of independent ones.

        A few new groups show little of how alike their rows are, so `left_out` counts too.
        """
        return 1 + self.new_partners * max(
            likeness(left_out, self.left_out), likeness(new, self.new)
        )


def partners(groups: Indices | None) -> float:
    """How many others share a row's group, on average over the rows."""
    if groups is None:
        return 0.0
    sizes = np.unique_counts(groups).counts
    return float(sizes @ (sizes - 1) / len(groups))


def likeness(values: Vector, groups: Indices | None) -> float:
    """The correlation between the values of two rows of one group, from 0 to 1."""
    if groups is None or not partners(groups) or not np.ptp(values):
        return 0.0
    centred = values - values.mean()
    totals = np.bincount(np.unique_inverse(groups)[1], centred)
    return float(np.clip((totals @ totals / (centred @ centred) - 1) / partners(groups), 0, 1))
