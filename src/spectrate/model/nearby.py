"""Small solves on each point's nearest rows."""

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel


def nearest(kernel: Kernel, points: Matrix, among: Matrix, count: int, backend: Backend) -> Indices:
    """For each point, the positions of the `count` nearest of `among`, or of all that there are."""
    form, limits = kernel.nearness, np.full(len(points), len(among))
    assert form is not None
    return backend.nearest(form, points.astype(among.dtype), among, min(count, len(among)), limits)


def stacked_grams(kernel: Kernel, stacks: Matrix, backend: Backend) -> Matrix:
    """The kernel matrix of each of a stack of small sets of points."""
    members = np.arange(stacks.shape[0] * stacks.shape[1]).reshape(stacks.shape[:2])
    return backend.neighbourhoods(kernel.form, stacks.reshape(members.size, -1), members)


def kriging_weights(matrices: Matrix, noise: Matrix) -> Matrix:
    """The weights that best predict each matrix's last row from its others."""
    others = matrices[:, :-1, :-1].copy()
    diagonals = np.einsum("bii->bi", others)
    diagonals += noise + 1e-9 * diagonals.max(axis=1, keepdims=True)  # Two rows may coincide.
    return np.linalg.solve(others, matrices[:, :-1, -1:])[:, :, 0]
