"""A fitted function of a kernel's points."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel
from spectrate.model.nearby import kriging_weights, nearest, stacked_grams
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

    def __call__(self, kernel: Kernel, points: Matrix, centres: Matrix, backend: Backend) -> Matrix:
        return np.asarray(self.at_noise_levels(kernel, points, centres, backend, (1.0,))[0])

    def at_noise_levels(
        self,
        kernel: Kernel,
        points: Matrix,
        centres: Matrix,
        backend: Backend,
        levels: tuple[float, ...],
    ) -> Matrix:
        """The correction at `points` for each multiple of `noise`."""
        rows = nearest(kernel, points, self.points, NEIGHBOURS, backend)
        anchors = nearest(kernel, points, centres, ANCHORS, backend)

        def correct(batch: slice) -> Matrix:
            near = rows[batch]
            local = np.hstack([self.points[near], centres[anchors[batch]], points[batch, None]])
            matrices = stacked_grams(kernel, local, backend)
            noise = np.pad(self.noise[near], [(0, 0), (0, anchors.shape[1])])
            weights = np.array([kriging_weights(matrices, level * noise) for level in levels])
            return np.asarray(
                (weights[:, :, None, : near.shape[1]] @ self.residuals[near])[:, :, 0]
            )

        return np.concatenate(list(threaded_map(correct, spans(len(points), 32))), axis=1)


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

    def __call__(self, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        values = (
            backend.product(kernel.form, points, self.centres, self.coefficients) + self.intercepts
        )
        if self.correction is not None:
            values += self.correction(kernel, points, self.centres, backend)
        return values
