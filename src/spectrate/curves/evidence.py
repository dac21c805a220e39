"""Everything that a forecast measures on the pilot. The rest is arithmetic on this record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.curves.sampling import relative_error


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
class Pool:
    """What unlabelled rows show: the process's mean variance on them, noise included."""

    n_rows: int
    sizes: Vector  # Units learned from: first the pilot's, and then the pool's as well.
    variances: Vector  # At each size, over the left-out variance on the pilot's own rows.
    alpha: float


@dataclass(frozen=True)
class Evidence:
    """What one pilot shows. The last axis of `squares`, `powers` and the like is the target.

    The theory speaks of least squares, as do `squares`, `part` and `powers`. They give the shape
    of a curve, and `errors`, in the model's own losses, its height.
    """

    n_rows: int  # Separate observations: a copied row counts once.
    n_units: int  # Independent draws: groups if there are any, or else rows.
    errors: Errors
    squares: Matrix  # Squared left-out residuals, under the kernel that was learned from them.
    part: tuple[float, Vector]  # A share of the pilot, and that kernel's left-out MSE within it.
    eigenvalues: Vector  # Of the centred kernel matrix over its size, largest first,
    powers: Matrix  # and the target's squared projection on each eigenvector.
    n_distinct: int  # How many different points that matrix has.
    alphas: Vector
    tunes_alpha: bool
    stated_alpha: float | None  # That of the least-squares problem, if it is not tuned.
    learns_kernel: bool
    fine: Matrix | None = None  # The log odds of each kind of fine structure, against none.
    pool: Pool | None = None
    drift: float | None = None  # The share of the error on later rows that is owed to time.
    noise_variance: float | None = None  # As stated.
    n_copies: int = 0
    notes: tuple[str, ...] = ()  # The fit's own.

    def for_target(self, index: int) -> Self:
        names = ("squares", "powers", "alphas")
        columns = {name: getattr(self, name)[..., [index]] for name in names}
        part = self.part[0], self.part[1][[index]]
        stated = None if self.stated_alpha is None else float(self.alphas[index])
        errors = self.errors.for_target(index)
        return replace(self, errors=errors, part=part, stated_alpha=stated, **columns)

    @property
    def n_targets(self) -> int:
        return int(self.errors.losses["mse"].shape[1])

    @property
    def mse(self) -> float:
        return self.errors.mean("mse")

    @property
    def is_exact(self) -> bool:
        """Whether there is no error at all, as for a constant target."""
        return not (self.powers.any() and self.squares.any() and self.part[1].any() and self.mse)

    @property
    def explained(self) -> float:
        """The share of the target's variance that the fit explains."""
        return (
            0.0 if self.is_exact else max(1 - float(self.squares.mean() / self.powers.mean()), 0.0)
        )

    @property
    def recent_fall(self) -> float:
        """ln(error in a part / error in the whole), with the same kernel."""
        return 0.0 if self.is_exact else float(np.log(self.part[1].mean() / self.squares.mean()))

    @property
    def relative_error(self) -> float:
        """The standard error of the mean of `squares`, as a share of it."""
        return relative_error(self.squares.mean(axis=1))

    @property
    def normality(self) -> float:
        """The residuals' worth over that of as many normal ones: little, if a few dominate."""
        if_normal = 2 / len(self.squares)
        return if_normal / max(self.relative_error**2, if_normal)
