"""Radial profiles: how a kernel falls with distance.

Every profile is a cubic times an exponential, so one formula, compiled once, serves them all.
The one term that is not radial is `LINEAR`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from spectrate.arrays import Matrix, Vector

Cubic = tuple[float, float, float, float]


def decay(s: Any, cubic: Any, exp: Callable[[Any], Any]) -> Any:
    """(c₀ + c₁s + c₂s² + c₃s³)·e⁻ˢ, in plain arithmetic so that any backend can run it."""
    return (cubic[0] + s * (cubic[1] + s * (cubic[2] + s * cubic[3]))) * exp(-s)


@dataclass(frozen=True)
class Profile:
    """k = decay(rate·distance), where the distance is Σ|δ|, √Σδ² or Σδ². For "dot", k = Σxz."""

    name: str
    distance: Literal["manhattan", "euclidean", "squared", "dot"]
    rate: float = 1.0
    cubic: Cubic = (1.0, 0.0, 0.0, 0.0)

    @property
    def slope_cubic(self) -> Cubic:
        """The cubic for which `decay` is dk/ds."""
        c0, c1, c2, c3 = self.cubic
        return (c1 - c0, 2 * c2 - c1, 3 * c3 - c2, -c3)


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("laplacian", "manhattan"),
        Profile("matern12", "euclidean"),
        Profile("matern32", "euclidean", math.sqrt(3), (1.0, 1.0, 0.0, 0.0)),
        Profile("matern52", "euclidean", math.sqrt(5), (1.0, 1.0, 1 / 3, 0.0)),
        Profile("matern72", "euclidean", math.sqrt(7), (1.0, 1.0, 2 / 5, 1 / 15)),
        Profile("rbf", "squared", 0.5),
    )
}
LINEAR = Profile("linear", "dot")


@dataclass(frozen=True)
class Term:
    """variance·profile(distance) over one run of a point's columns.

    The run is `n_coordinates` numbers, then one category code for each of `label_costs`. Two
    different codes add their cost to Σ|δ| or Σδ², as one-hot columns would, whatever their count.
    In a linear term it is two equal codes that add their cost, to Σxz.
    """

    profile: Profile
    n_coordinates: int
    label_costs: tuple[float, ...] = ()
    variance: float = 1.0

    @property
    def width(self) -> int:
        return self.n_coordinates + len(self.label_costs)

    @property
    def is_radial(self) -> bool:
        return self.profile.distance != "dot"

    def diagonal(self, run: Matrix) -> Vector:
        """The term's value between each point and itself, given its run of their columns."""
        if self.is_radial:
            return np.full(len(run), self.variance)
        coordinates = run[:, : self.n_coordinates]
        return np.asarray(
            self.variance * (np.vecdot(coordinates, coordinates) + sum(self.label_costs))
        )


def runs(terms: tuple[Term, ...], points: Matrix) -> list[Matrix]:
    """A view of each term's columns."""
    return np.split(points, np.cumsum([term.width for term in terms]), axis=1)[:-1]


# What a backend evaluates between points: a sum of terms, or any function of two blocks.
Form: TypeAlias = tuple[Term, ...] | Callable[[Matrix, Matrix], Matrix]
