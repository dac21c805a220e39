"""The learned kernel as a function of free parameters, and the chain rule back to them.

The kernel is a sum of terms. A radial term has its own scale and warp for every column, and a
Euclidean one may also mix its columns, which makes a full metric. The linear term has a scale for
every column and no warp, so that it goes on straight beyond the rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from spectrate.arrays import Mask, Matrix, Vector
from spectrate.kernels.families import LinearMap
from spectrate.kernels.features import N_SHAPES
from spectrate.kernels.profiles import LINEAR, PROFILES, Profile, Term
from spectrate.learning.priors import KernelPriors
from spectrate.learning.rows import LearningRows

Parameters: TypeAlias = dict[str, Matrix]  # By the names of `KernelPriors`.
BY_TERM = ("variance", "scale", "units", "warp", "column_scales", "column_warps")

_MATERNS = [PROFILES[name] for name in ("matern12", "matern32", "matern52", "matern72")]
_CUBICS = np.array([profile.cubic for profile in _MATERNS])
_RATES = np.array([profile.rate for profile in _MATERNS])
_ORDERS = np.array([0.5, 1.5, 2.5, 3.5])


@dataclass(frozen=True)
class Family:
    """The kernels that can be learned on `rows`, and the `centre` of their prior.

    A profile of None is a learned blend of Matérn profiles. Such a blend is positive definite,
    and is again a cubic times e⁻ˢ.
    """

    profiles: tuple[Profile | None, ...]
    rows: LearningRows
    priors: KernelPriors
    centre: Parameters
    has_stated_noise: bool = False

    @classmethod
    def of(
        cls, profiles: tuple[Profile | None, ...], rows: LearningRows, priors: KernelPriors
    ) -> Self:
        """Centred on a kernel that treats every column alike."""
        n_terms = len(profiles)
        centre = {
            "noise": np.array([priors.noise.centre]),
            "smoothness": np.zeros(len(_MATERNS)),
            "variance": np.zeros(n_terms),
            "scale": -np.log(max(rows.n_columns, 1)) / _powers(profiles),
            "units": np.zeros(n_terms),
            "warp": np.tile(priors.shapes, (n_terms, 1)),
            "column_scales": np.zeros((n_terms, rows.n_columns)),
            "column_warps": np.zeros((n_terms, N_SHAPES, rows.n_numbers)),
        }
        for t, profile in enumerate(profiles):
            if profile == LINEAR:
                centre["variance"][t] = priors.linear_variance
            else:
                centre["variance"][t] = priors.second_variance if t else 0
                centre["scale"][t] += priors.scale.centre + (priors.second_scale if t else 0)
        if rows.sample.groups is not None:
            centre["group"] = np.array([priors.group.centre])
        return cls(profiles, rows, priors, centre)

    def with_mixing(self) -> Self:
        return replace(self, centre=self.centre | {"mixing": np.zeros((self.rows.n_numbers,) * 2)})

    def with_noise(self, noise: float) -> Self:
        """Held at a stated value, in float32 as the weights that it is divided by."""
        logarithm = np.log([np.float32(np.clip(noise, 1e-12, 1e12))], dtype=float)
        return replace(self, centre=self.centre | {"noise": logarithm}, has_stated_noise=True)

    @cached_property
    def powers(self) -> Vector:
        return _powers(self.profiles)

    @cached_property
    def is_linear(self) -> Mask:
        return np.array([profile == LINEAR for profile in self.profiles])

    @cached_property
    def mixes(self) -> Mask:
        """Which terms a mixing applies to."""
        return np.asarray((self.powers == 2) & ~self.is_linear)

    def flat(self, parameters: Parameters) -> Vector:
        return np.concatenate([parameters[name].ravel() for name in self.centre])

    def named(self, vector: Vector) -> Parameters:
        """The inverse of `flat`."""
        parameters, start = {}, 0
        for name, like in self.centre.items():
            parameters[name] = vector[start : start + like.size].reshape(like.shape)
            start += like.size
        return parameters

    @cached_property
    def deviations(self) -> Vector:
        return self.flat(self._filled("deviation"))

    @cached_property
    def paces(self) -> Vector:
        paces = self._filled("pace")
        if self.has_stated_noise:
            paces["noise"][:] = 0
        # The linear term's size is its variance, unless that is all of a fixed total.
        if len(self.profiles) > 1 or not self.has_stated_noise:
            paces["scale"][self.is_linear] = 0
        return self.flat(paces)

    def penalty(self, vector: Vector) -> tuple[float, Vector]:
        """The negative logarithm of the prior, and its gradient."""
        strain = (vector - self.flat(self.centre)) / self.deviations
        return float(strain @ strain / 2), strain / self.deviations

    def at(self, parameters: Parameters, dtype: type = np.float64) -> "TrialKernel":
        n_numbers = self.rows.n_numbers
        shared = parameters["scale"][:, None] + parameters["units"][:, None] * self.rows.log_units
        scales = np.exp(shared + parameters["column_scales"])
        warps = _softmax(parameters["warp"][:, :, None] + parameters["column_warps"], axis=1)
        warps[self.is_linear] = 0
        warps[self.is_linear, 0] = self.rows.tails**-self.priors.tail_damping
        weights: Matrix = (warps * scales[:, None, :n_numbers]).astype(dtype)
        # Two one-hot rows differ in two places, or share one.
        costs = (
            np.where(self.is_linear, 1, 2)[:, None] * scales[:, n_numbers:] ** self.powers[:, None]
        )
        variances, blend = _softmax(parameters["variance"]), _softmax(parameters["smoothness"])
        mixing: Matrix | None = None
        if "mixing" in parameters:
            mixing = (np.eye(n_numbers) + parameters["mixing"]).astype(dtype)
        terms = tuple(
            Term(profile or _blend(blend), n_numbers, tuple(costs[t].tolist()), float(variances[t]))
            for t, profile in enumerate(self.profiles)
        )
        maps = (
            LinearMap(w, mixing if mixes else None)
            for w, mixes in zip(weights, self.mixes, strict=True)
        )
        return TrialKernel(self, parameters, terms, tuple(maps), warps, blend)

    def _filled(self, field: str) -> Parameters:
        """One field of the priors, for every parameter."""
        filled = {
            name: np.full(like.shape, getattr(getattr(self.priors, name), field))
            for name, like in self.centre.items()
        }
        if "mixing" in filled:
            filled["mixing"] *= np.sqrt(min(1, self.priors.mixed_columns / self.rows.n_numbers))
        return filled


@dataclass(frozen=True)
class TrialKernel:
    """One kernel of a family, with what it takes to differentiate it."""

    family: Family
    parameters: Parameters
    terms: tuple[Term, ...]
    maps: tuple[LinearMap, ...]
    warps: Matrix
    blend: Vector

    def pull_back(self, shapes: Matrix, by_points: Matrix, by_cubic: Matrix) -> Parameters:
        """A gradient by the parameters, from that by the points and the cubics."""
        family, n_numbers = self.family, self.family.rows.n_numbers
        gradient: Parameters = {name: np.zeros(like.shape) for name, like in family.centre.items()}
        by_terms = by_points.reshape(len(by_points), len(self.terms), family.rows.n_columns)
        for t, (term, linear_map) in enumerate(zip(self.terms, self.maps, strict=True)):
            by_numbers, by_labels = by_terms[:, t, :n_numbers], by_terms[:, t, n_numbers:]
            if linear_map.mixing is not None:
                gradient["mixing"] += LinearMap(linear_map.weights)(shapes).T @ by_numbers
                np.fill_diagonal(gradient["mixing"], 0)  # The scales already cover the diagonal.
                by_numbers = by_numbers @ linear_map.mixing.T
            by_shapes = np.einsum("sic,ic->sc", shapes, by_numbers) * linear_map.weights
            by_columns = by_shapes.sum(axis=0)
            by_costs = by_labels.sum(axis=0) * term.label_costs * family.powers[t]
            gradient["column_scales"][t] = np.concatenate([by_columns, by_costs])
            gradient["variance"][t] = term.variance * (by_cubic[t] @ term.profile.cubic)
            if term.is_radial:
                gradient["column_warps"][t] = by_shapes - self.warps[t] * by_columns
            if family.profiles[t] is None:
                by_rate = gradient["column_scales"][t].sum() / term.profile.rate
                by_shares = term.variance * (_CUBICS @ by_cubic[t]) + by_rate * _RATES
                gradient["smoothness"] = self.blend * (by_shares - self.blend @ by_shares)
        variances = np.array([term.variance for term in self.terms])
        gradient["variance"] -= variances * gradient["variance"].sum()
        gradient["scale"] = gradient["column_scales"].sum(axis=1)
        gradient["units"] = gradient["column_scales"] @ family.rows.log_units
        gradient["warp"] = gradient["column_warps"].sum(axis=2)
        return gradient


def _powers(profiles: tuple[Profile | None, ...]) -> Vector:
    """For each term, the power to which a column's scale enters its sum over the columns."""
    return np.array([1.0 if p and p.distance == "manhattan" else 2.0 for p in profiles])


def _softmax(logits: Matrix, axis: int = -1) -> Matrix:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


def _blend(shares: Vector) -> Profile:
    c0, c1, c2, c3 = (shares @ _CUBICS).tolist()
    name = f"matern(ν≈{shares @ _ORDERS:.1f})"
    return Profile(name, "euclidean", float(shares @ _RATES), (c0, c1, c2, c3))
