"""Quantiles of left-out scores that hold for a new unit (Vovk, Gammerman and Shafer, 2005)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.errors import InputError

# With few units, a lopsided sample is mostly chance. So many earn half the trust in its median,
# and in its tails.
_UNITS_FOR_TRUST = np.array([30, 150])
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

    def bounds(self, level: float) -> Matrix:
        """The lower and the upper score that enclose a share `level` of new rows."""
        # The new unit counts as one more, of unknown score: that is what makes this conformal.
        if level * (1 + 1 / self.n_units) > 1 + 1e-12:
            raise InputError(
                f"{self.n_units:,.0f} validation {self.unit} are too few for the level {level:g}: "
                f"the highest that they support is {self.n_units / (self.n_units + 1):.4g}"
            )
        # α was tuned on these units, which flatters them by about one more.
        needed = min(level * (1 + 2 / self.n_units), 1)
        low, middle, high = self._quantiles(self.scores, [(1 - level) / 2, 0.5, (1 + level) / 2])
        trust = np.zeros(2) if self.is_symmetric else 1 / (1 + _UNITS_FOR_TRUST / self.n_units)
        centre, half = trust[0] * middle, (high - low) / 2 + np.finfo(float).tiny ** 0.25
        skew = trust[1] * ((high + low) / 2 - middle)
        below, above = half - skew, half + skew
        reach = np.maximum((centre - self.scores) / below, (self.scores - centre) / above)
        [stretch] = self._quantiles(reach, [needed]) * (level > 0)
        return np.array([centre - stretch * below, centre + stretch * above])

    def quantiles(self, levels: Vector) -> Matrix:
        """A row for each level: the ends of the intervals that leave so much outside."""
        ends = [self.bounds(abs(2 * level - 1))[int(level > 0.5)] for level in levels]
        return np.asarray(np.sort(ends, axis=0)[np.argsort(np.argsort(levels))])

    def _quantiles(self, values: Matrix, levels: list[float]) -> Matrix:
        order = np.argsort(values, axis=0)
        totals = self.shares[order].cumsum(axis=0)
        ranks = np.array([(totals[:-1] < level - 1e-12).sum(axis=0) for level in levels])
        return np.take_along_axis(values, np.take_along_axis(order, ranks, 0), 0)


@dataclass(frozen=True)
class Caps:
    """Values at which targets pile up and stop, such as 0 hours or 100%. No bound passes them.

    Each matrix has a row for the lower end and one for the upper, and a column for each target.
    """

    values: Matrix
    tested: Matrix  # The least and the greatest left-out prediction.

    @classmethod
    def of(cls, targets: Matrix, predictions: Matrix) -> Self:
        ends = np.array([targets.min(axis=0), targets.max(axis=0)])
        is_pile = (targets == ends[:, None]).sum(axis=1) >= max(
            _PILE_SHARE * len(targets), _PILE_ROWS
        )
        tested = np.array([predictions.min(axis=0), predictions.max(axis=0)])
        return cls(np.where(is_pile, ends, [[-np.inf], [np.inf]]), tested)

    def __call__(self, bounds: Matrix, means: Matrix) -> Matrix:
        """A prediction past a cap, and past all those tested, has left the cap behind."""
        low = np.where(means < np.minimum(self.values[0], self.tested[0]), -np.inf, self.values[0])
        high = np.where(means > np.maximum(self.values[1], self.tested[1]), np.inf, self.values[1])
        return np.clip(bounds, low, high)
