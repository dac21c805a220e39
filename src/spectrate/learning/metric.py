"""The learned kernel as a function of free parameters, and the chain rule back to them.

The kernel is a sum of terms. Each has its own scale and warp for every column, and a Euclidean
term may also mix its columns, which makes a full metric. The default pairs an L1 Laplacian, which
suits effects that add up and change in steps, with a Matérn kernel of learned smoothness, which
suits smooth interactions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.kernels.families import LinearMap
from spectrate.kernels.features import N_SHAPES
from spectrate.kernels.profiles import PROFILES, Profile, Term

Parameters: TypeAlias = dict[str, Matrix]

_MATERNS = [PROFILES[name] for name in ("matern12", "matern32", "matern52", "matern72")]
_CUBICS = np.array([profile.cubic for profile in _MATERNS])
_RATES = np.array([profile.rate for profile in _MATERNS])
_ORDERS = np.array([0.5, 1.5, 2.5, 3.5])


def softmax(logits: Matrix, axis: int = -1) -> Matrix:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


@dataclass(frozen=True)
class Family:
    """The kernels that can be learned. A profile of None is a learned blend of Matérn profiles.

    A blend of positive definite profiles is positive definite, and is again a cubic times e⁻ˢ.
    `log_units` is, for each column, how much larger than the others' its values are: the "units"
    parameter can undo standardising with it, where columns share a unit.
    """

    profiles: tuple[Profile | None, ...]
    n_numbers: int
    n_labels: int
    log_units: Vector

    @cached_property
    def powers(self) -> Vector:
        """For each term, the power to which a column's scale enters its sum of differences."""
        return np.array([1.0 if p and p.distance == "manhattan" else 2.0 for p in self.profiles])

    def start(self) -> Parameters:
        """Every column alike, at scales where typical rows are about one length apart."""
        n_terms, n_columns = len(self.profiles), self.n_numbers + self.n_labels
        return {
            "variance": np.zeros(n_terms),
            "smoothness": np.zeros(len(_MATERNS)),
            "scale": -np.log(max(n_columns, 1)) / self.powers,
            "units": np.zeros(n_terms),
            "warp": np.zeros((n_terms, N_SHAPES)),
            "column_scales": np.zeros((n_terms, n_columns)),
            "column_warps": np.zeros((n_terms, N_SHAPES, self.n_numbers)),
        }

    def at(self, parameters: Parameters, dtype: type = np.float64) -> "Member":
        shared = parameters["scale"][:, None] + np.outer(parameters["units"], self.log_units)
        scales = np.exp(shared + parameters["column_scales"])
        warps = softmax(parameters["warp"][:, :, None] + parameters["column_warps"], axis=1)
        variances, blend = softmax(parameters["variance"]), softmax(parameters["smoothness"])
        mixing: Matrix | None = None
        if "mixing" in parameters:
            mixing = (np.eye(self.n_numbers) + parameters["mixing"]).astype(dtype)
        terms, maps = [], []
        for t, (profile, power) in enumerate(zip(self.profiles, self.powers, strict=True)):
            numbers, labels = scales[t, : self.n_numbers], scales[t, self.n_numbers :]
            costs = tuple((2 * labels**power).tolist())  # As between two one-hot rows.
            terms.append(Term(profile or _blend(blend), self.n_numbers, costs, float(variances[t])))
            maps.append(
                LinearMap((warps[t] * numbers).astype(dtype), mixing if power == 2 else None)
            )
        return Member(self, tuple(terms), tuple(maps), warps, blend)


def _blend(shares: Vector) -> Profile:
    c0, c1, c2, c3 = (shares @ _CUBICS).tolist()
    name = f"matern(ν≈{shares @ _ORDERS:.1f})"
    return Profile(name, "euclidean", float(shares @ _RATES), (c0, c1, c2, c3))


@dataclass(frozen=True)
class Member:
    """One kernel of a family."""

    family: Family
    terms: tuple[Term, ...]
    maps: tuple[LinearMap, ...]
    warps: Matrix
    blend: Vector

    def pull_back(self, shapes: Matrix, by_points: Matrix, by_cubic: Matrix) -> Parameters:
        """A gradient by the parameters, from that by the points and the cubics."""
        family, gradient = self.family, self.family.start()
        by_terms = by_points.reshape(len(by_points), len(self.terms), -1)
        for t, (term, linear_map) in enumerate(zip(self.terms, self.maps, strict=True)):
            by_numbers = by_terms[:, t, : family.n_numbers]
            by_labels = by_terms[:, t, family.n_numbers :]
            if linear_map.mixing is not None:
                gradient["mixing"] = LinearMap(linear_map.weights)(shapes).T @ by_numbers
                np.fill_diagonal(gradient["mixing"], 0)  # The scales already cover the diagonal.
                by_numbers = by_numbers @ linear_map.mixing.T
            by_shapes = np.einsum("sic,ic->sc", shapes, by_numbers) * linear_map.weights
            by_columns = by_shapes.sum(axis=0)
            by_costs = by_labels.sum(axis=0) * term.label_costs * family.powers[t]
            gradient["column_scales"][t] = np.concatenate([by_columns, by_costs])
            gradient["column_warps"][t] = by_shapes - self.warps[t] * by_columns
            gradient["variance"][t] = term.variance * (by_cubic[t] @ term.profile.cubic)
            if family.profiles[t] is None:
                by_rate = gradient["column_scales"][t].sum() / term.profile.rate
                by_shares = term.variance * (_CUBICS @ by_cubic[t]) + by_rate * _RATES
                gradient["smoothness"] = self.blend * (by_shares - self.blend @ by_shares)
        variances = np.array([term.variance for term in self.terms])
        gradient["variance"] -= variances * gradient["variance"].sum()
        gradient["scale"] = gradient["column_scales"].sum(axis=1)
        gradient["units"] = gradient["column_scales"] @ family.log_units
        gradient["warp"] = gradient["column_warps"].sum(axis=2)
        return gradient
