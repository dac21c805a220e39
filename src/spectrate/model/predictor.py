"""A fitted function of a kernel's points."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.profiles import Form
from spectrate.threads import spans, threaded_map

NEIGHBOURS, ANCHORS = 64, 24


@dataclass(frozen=True)
class Correction:
    """What too few centres miss, restored by a small fit to the nearest rows' residuals.

    The nearest centres join that fit with residuals of zero, because what is missed vanishes
    there. `noise` is each row's share of the ridge, which is `alpha` over its weight.
    """

    points: Matrix
    residuals: Matrix
    noise: Vector

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.residuals) == len(self.noise):
            raise ValueError("the residuals do not fit the rows")

    def __call__(self, form: Form, points: Matrix, centres: Matrix, backend: Backend) -> Matrix:
        return np.asarray(self.at_noise_levels(form, points, centres, backend, (1.0,))[0])

    def at_noise_levels(
        self,
        form: Form,
        points: Matrix,
        centres: Matrix,
        backend: Backend,
        levels: tuple[float, ...],
    ) -> Matrix:
        """The correction at `points` for each multiple of `noise`."""

        def nearest(among: Matrix, count: int) -> np.ndarray:
            limits, queries = np.full(len(points), len(among)), points.astype(among.dtype)
            return backend.nearest(form, queries, among, min(count, len(among)), limits)

        rows, anchors = nearest(self.points, NEIGHBOURS), nearest(centres, ANCHORS)

        def correct(batch: slice) -> Matrix:
            near = rows[batch]
            local = np.hstack([self.points[near], centres[anchors[batch]], points[batch, None]])
            members = np.arange(local.shape[0] * local.shape[1]).reshape(local.shape[:2])
            matrices = backend.neighbourhoods(form, local.reshape(members.size, -1), members)
            noise = np.pad(self.noise[near], [(0, 0), (0, anchors.shape[1])])
            weights = [_kriging_weights(matrices, level * noise) for level in levels]
            return np.asarray(
                (np.array(weights)[:, :, None, : near.shape[1]] @ self.residuals[near])[:, :, 0]
            )

        return np.concatenate(list(threaded_map(correct, spans(len(points), 32))), axis=1)


def _kriging_weights(matrices: Matrix, noise: Matrix) -> Matrix:
    """The weights that best predict each matrix's last row from its others."""
    others = matrices[:, :-1, :-1].copy()
    diagonals = np.einsum("bii->bi", others)
    diagonals += noise + 1e-9 * diagonals.max(axis=1, keepdims=True)  # A row may be a centre too.
    return np.linalg.solve(others, matrices[:, :-1, -1:])[:, :, 0]


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σⱼ k(x, centreⱼ)·coefficientⱼ + intercept for each target, plus any correction."""

    centres: Matrix
    coefficients: Matrix
    intercepts: Vector
    correction: Correction | None = None

    def __post_init__(self) -> None:
        if self.coefficients.shape != (len(self.centres), len(self.intercepts)):
            raise ValueError("the coefficients do not fit the centres")
        if self.correction and self.correction.points.shape[1:] != self.centres.shape[1:]:
            raise ValueError("the correction does not fit the centres")

    def __call__(self, form: Form, points: Matrix, backend: Backend) -> Matrix:
        values = backend.product(form, points, self.centres, self.coefficients) + self.intercepts
        if self.correction is not None:
            values += self.correction(form, points, self.centres, backend)
        return values
