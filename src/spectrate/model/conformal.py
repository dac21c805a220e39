"""Quantiles of left-out scores that hold for a new unit (Vovk, Gammerman and Shafer, 2005)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.errors import InputError

_ROUNDING = 1e-12
_ROWS_TO_SHOW_A_SIGN = 100  # If none of these is negative, under 1% of new rows should be.
_PILE_SHARE, _PILE_ROWS = 0.02, 10  # Fewer equal extremes may come of rounding.


@dataclass(frozen=True)
class Conformal:
    """Signed scores, with a column for each target, and each row's share of the probability.

    Each unit has an equal share, which its rows divide (Lee, Barber and Willett, 2023).
    """

    scores: Matrix
    shares: Vector
    n_units: float
    unit: str
    is_symmetric: bool  # Whether the side on which these scores fell says nothing of new ones.

    @classmethod
    def of(
        cls, scores: Matrix, counts: Vector, groups: Indices | None, is_symmetric: bool = False
    ) -> Self:
        if groups is None:
            return cls(scores, counts / counts.sum(), float(counts.sum()), "rows", is_symmetric)
        owners = np.unique_inverse(groups)[1]
        sizes = np.bincount(owners, counts)
        return cls(scores, counts / sizes[owners] / len(sizes), len(sizes), "groups", is_symmetric)

    def quantiles(self, levels: Vector) -> Matrix:
        """For each level, the score that at most that share of new rows lie beyond."""
        ends = np.sort([self._quantile(level) for level in levels.tolist()], axis=0)
        return np.asarray(ends[np.argsort(np.argsort(levels))])

    def ceiling(self, level: float) -> Vector:
        """The score that a share `level` of new rows do not exceed."""
        needed = level * (1 + 1 / self.n_units)
        if needed > 1 + _ROUNDING:
            raise self._too_few(f"the level {level:g}")
        return self._reached(self.scores, needed)

    def _quantile(self, level: float) -> Vector:
        # The new unit counts as one more, of unknown score: that is what makes this conformal.
        side, growth = np.sign(level - 0.5), 1 + 1 / self.n_units
        one_sided, two_sided = max(level, 1 - level), abs(2 * level - 1)
        if not side:
            return 0 * self.scores[0] if self.is_symmetric else self._reached(self.scores, 0.5)
        if one_sided * growth <= 1 + _ROUNDING and not self.is_symmetric:
            return np.asarray(side * self._reached(side * self.scores, one_sided * growth))
        # Half as many units are enough, if the two sides are taken together.
        if two_sided * growth <= 1 + _ROUNDING:
            return np.asarray(side * self._reached(np.abs(self.scores), two_sided * growth))
        raise self._too_few(f"the level {two_sided:g}, or the quantile {level:g}")

    def _too_few(self, wanted: str) -> InputError:
        return InputError(
            f"{self.n_units:,.0f} validation {self.unit} are too few for {wanted}: the highest "
            f"level that they support is {self.n_units / (self.n_units + 1):.4g}"
        )

    def _reached(self, values: Matrix, share: float) -> Vector:
        """The least value in each column that `share` of the rows do not exceed."""
        order = np.argsort(values, axis=0)
        ranks = (self.shares[order].cumsum(axis=0)[:-1] < share - _ROUNDING).sum(axis=0)
        rows = np.take_along_axis(order, ranks[None], 0)
        return np.asarray(np.take_along_axis(values, rows, 0)[0])


def is_pile(counts: Any, total: float) -> Any:
    """Whether so many equal extremes, among `total` rows, show that a target stops there."""
    return counts >= max(_PILE_SHARE * total, _PILE_ROWS)


@dataclass(frozen=True)
class Caps:
    """Values that no bound passes: where targets pile up and stop, or 0 if none is negative.

    Each matrix has a row for the lower end and one for the upper, and a column for each target.
    """

    values: Matrix
    tested: Matrix  # The least and the greatest left-out prediction.

    @classmethod
    def of(cls, targets: Matrix, predictions: Matrix) -> Self:
        ends = np.array([targets.min(axis=0), targets.max(axis=0)])
        are_piles = is_pile((targets == ends[:, None]).sum(axis=1), len(targets))
        tested = np.array([predictions.min(axis=0), predictions.max(axis=0)])
        is_amount = (ends[0] >= 0) & (len(targets) >= _ROWS_TO_SHOW_A_SIGN)
        floors = np.where(is_amount, 0, -np.inf)
        return cls(np.where(are_piles, ends, [floors, np.full_like(floors, np.inf)]), tested)

    def __call__(self, bounds: Matrix, means: Matrix) -> Matrix:
        """A prediction past a cap, and past all those tested, has left the cap behind."""
        low = np.where(means < np.minimum(self.values[0], self.tested[0]), -np.inf, self.values[0])
        high = np.where(means > np.maximum(self.values[1], self.tested[1]), np.inf, self.values[1])
        return np.clip(bounds, low, high)
