"""Kernels from what a user states: a name or an object, and a length scale."""

from collections.abc import Callable

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.kernels.base import Kernel
from spectrate.kernels.families import Custom, DotProduct, Embedding, LinearMap, Polynomial, Radial
from spectrate.kernels.features import Centred
from spectrate.kernels.profiles import PROFILES, Profile, Term

Shape = Profile | Polynomial | Callable[[Matrix, Matrix], Matrix]

NAMED: dict[str, Profile | Polynomial] = {
    **PROFILES,
    "linear": Polynomial(degree=1, offset=0.0),
    "polynomial": Polynomial(),
}


def stated_kernel(
    shape: Shape, length_scale: float | Matrix, centre: Vector, n_labels: int
) -> Kernel:
    """The kernel of L⁻¹(x - centre), for L a number, a diagonal or a matrix.

    Categories count as their one-hot columns would.
    """
    n_numbers = len(centre)
    linear_map, label_scales = _inverse(np.asarray(length_scale), n_numbers, n_labels)
    embed = Embedding(Centred(centre), (linear_map,), n_labels)
    if isinstance(shape, Profile):
        costs = 2 * label_scales ** (1 if shape.distance == "manhattan" else 2)
        return Radial((Term(shape, n_numbers, tuple(costs.tolist())),), embed)
    if isinstance(shape, Polynomial):
        return DotProduct(shape, embed, tuple((label_scales**2).tolist()))
    return Custom(shape, embed)


def _inverse(length_scale: Matrix, n_numbers: int, n_labels: int) -> tuple[LinearMap, Vector]:
    width = n_numbers + n_labels
    if length_scale.shape in ((), (width,)):
        scales = np.broadcast_to(1 / length_scale, width)
        return LinearMap(scales[None, :n_numbers].copy()), scales[n_numbers:]
    if length_scale.shape != (width, width):
        raise InputError(
            f"length_scale has the shape {length_scale.shape}, but there are {width} features: "
            f"give one number, {width} numbers or a {width} × {width} matrix"
        )
    if n_labels:
        raise InputError("a matrix as length_scale needs numeric features, without categories")
    try:
        return LinearMap(np.ones((1, width)), np.linalg.inv(length_scale).T), np.empty(0)
    except np.linalg.LinAlgError:
        raise InputError("length_scale is a singular matrix") from None
