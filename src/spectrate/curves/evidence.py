"""Everything that a forecast measures on the pilot. The rest is arithmetic on this record."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.curves.sampling import relative_error
from spectrate.curves.variance import Variances

_UNEVEN = 0.08  # In ln(MSE/MAE²): about four standard errors on 500 normal residuals.


@dataclass(frozen=True)
class Errors:
    """Each loss that the model is judged by, for each left-out row and each target."""

    losses: Mapping[str, Matrix]
    units: Indices | None  # For each row, the rows that may err with it.

    def mean(self, loss: str) -> float:
        return float(self.losses[loss].mean())

    def for_target(self, index: int) -> Self:
        return replace(self, losses={name: x[:, [index]] for name, x in self.losses.items()})


@dataclass(frozen=True)
class Parts:
    """Each target's left-out error within some parts of the pilot, and within all of it."""

    share: float  # Of the pilot, in one part.
    errors: Vector
    whole: Vector
    # The theory knows only the first kind: the same kernel and features, under least squares.
    kind: Literal["least squares", "own loss", "text read afresh"]

    def for_target(self, index: int) -> Self:
        return replace(self, errors=self.errors[[index]], whole=self.whole[[index]])


@dataclass(frozen=True)
class Evidence:
    """What one pilot shows. The last axis of `squares`, `powers` and the like is the target.

    The theory speaks of least squares, as do `squares` and `powers`. They give the shape
    of a curve, and `errors`, in the model's own losses, its height.
    """

    n_rows: int  # Separate observations: a copied row counts once.
    n_units: int  # Independent draws: groups if there are any, or else rows.
    n_columns: int
    errors: Errors
    squares: Matrix  # Squared left-out residuals, under the kernel that was learned from them.
    parts: Parts
    eigenvalues: Vector  # Of the centred kernel matrix over its size, largest first,
    powers: Matrix  # and the target's squared projection on each eigenvector.
    n_distinct: int  # How many different points that matrix has.
    variances: Variances  # On those points.
    alphas: Vector
    tunes_alpha: bool
    stated_alpha: float | None  # That of the least-squares problem, if it is not tuned.
    learns_kernel: bool
    fine: Matrix | None = None  # The log odds of each kind of fine structure, against none.
    pool: Variances | None = None  # On unlabelled rows,
    n_unlabelled: int = 0  # of which this many were given.
    drift: float | None = None  # The share of the error on later rows that is owed to time.
    noise_variance: float | None = None  # As stated.
    n_copies: int = 0
    notes: tuple[str, ...] = ()  # The fit's own.

    def for_target(self, index: int) -> Self:
        names = ("squares", "powers", "alphas")
        columns = {name: getattr(self, name)[..., [index]] for name in names}
        stated = None if self.stated_alpha is None else float(self.alphas[index])
        errors, parts = self.errors.for_target(index), self.parts.for_target(index)
        return replace(self, errors=errors, parts=parts, stated_alpha=stated, **columns)

    @property
    def n_targets(self) -> int:
        return int(self.errors.losses["mse"].shape[1])

    @property
    def has_labels(self) -> bool:
        return "log_loss" in self.errors.losses

    @property
    def mse(self) -> float:
        return self.errors.mean("mse")

    @property
    def is_exact(self) -> bool:
        """Whether there is no error at all, as for a constant target."""
        measures = self.powers, self.squares, self.parts.errors, self.parts.whole
        return not (self.mse and all(each.any() for each in measures))

    @property
    def depth(self) -> float:
        """ln(the target's variance / the error): how far the curve has fallen already."""
        return 0.0 if self.is_exact else float(np.log(self.powers.mean() / self.squares.mean()))

    @property
    def explained(self) -> float:
        """The share of the target's variance that the fit explains."""
        return -math.expm1(-max(self.depth, 0))

    @property
    def unevenness(self) -> float:
        """From 0, if the residuals could all be of one normal noise, to 1 if they clearly are not.

        Structure that a fit has missed errs more in some places than in others.
        """
        if self.is_exact or self.has_labels:  # Labels' noise has no one shape.
            return 1.0
        if_normal = np.pi / 2 * np.sum(np.sqrt(self.squares).mean(axis=0) ** 2)
        return float(np.clip(np.log(self.squares.mean(axis=0).sum() / if_normal) / _UNEVEN, 0, 1))

    @property
    def recent_fall(self) -> float:
        """ln(error in a part / error in the whole)."""
        parts = self.parts
        return 0.0 if self.is_exact else float(np.log(parts.errors.mean() / parts.whole.mean()))

    @property
    def relative_error(self) -> float:
        """The standard error of the mean of `squares`, as a share of it."""
        return relative_error(self.squares.mean(axis=1))

    @property
    def normality(self) -> float:
        """The residuals' worth over that of as many normal ones: little, if a few dominate."""
        if_normal = 2 / len(self.squares)
        return if_normal / max(self.relative_error**2, if_normal)
