"""A fitted function of a kernel's points."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel
from spectrate.model.local import LocalFit
from spectrate.model.nearby import kriging_weights, nearest, stacked_grams
from spectrate.threads import spans, threaded_map

NEIGHBOURS, ANCHORS = 64, 24


@dataclass(frozen=True)
class Correction:
    """What files of format 1 have in place of a `LocalFit`: a fit to the nearest rows' residuals.

    The nearest centres join that fit with residuals of zero, because what is missed vanishes
    there. `noise` is each row's share of the ridge, which is `alpha` over its weight.
    """

    points: Matrix
    residuals: Matrix
    noise: Vector

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.residuals) == len(self.noise):
            raise ValueError("the residuals do not fit the rows")

    @property
    def n_values(self) -> int:
        """As many kernel values as cost what the search and the solve do."""
        return len(self.points) + (NEIGHBOURS + ANCHORS) ** 3 // 4

    def __call__(self, kernel: Kernel, points: Matrix, centres: Matrix, backend: Backend) -> Matrix:
        rows = nearest(kernel, points, self.points, NEIGHBOURS, backend)
        anchors = nearest(kernel, points, centres, ANCHORS, backend)

        def correct(batch: slice) -> Matrix:
            near = rows[batch]
            local = np.hstack([self.points[near], centres[anchors[batch]], points[batch, None]])
            noise = np.pad(self.noise[near], [(0, 0), (0, anchors.shape[1])])
            weights = kriging_weights(stacked_grams(kernel, local, backend), noise)
            return np.asarray((weights[:, None, : near.shape[1]] @ self.residuals[near])[:, 0])

        return np.vstack(list(threaded_map(correct, spans(len(points), 32))))


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σⱼ k(x, centreⱼ)·coefficientⱼ + intercept for each target, plus any correction."""

    centres: Matrix
    coefficients: Matrix
    intercepts: Vector
    correction: LocalFit | Correction | None = None

    def __post_init__(self) -> None:
        if self.coefficients.shape != (len(self.centres), len(self.intercepts)):
            raise ValueError("the coefficients do not fit the centres")
        if self.correction and self.correction.points.shape[1:] != self.centres.shape[1:]:
            raise ValueError("the correction does not fit the centres")
        if self.correction and self.correction.residuals.shape[1:] != self.intercepts.shape:
            raise ValueError("the correction does not fit the targets")

    @property
    def work(self) -> int:
        """The cost of a point: its kernel values, times the columns behind each."""
        n_values = len(self.centres) + (self.correction.n_values if self.correction else 0)
        return n_values * int(self.centres.shape[1])

    def __call__(self, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        values = self.smooth(kernel, points, backend)
        if self.correction is not None:
            values += self.correction(kernel, points, self.centres, backend)
        return values

    def smooth(self, kernel: Kernel, points: Matrix, backend: Backend) -> Matrix:
        """Without the correction, which may be all that there is."""
        if not len(self.centres):
            return np.tile(self.intercepts, (len(points), 1))
        values = backend.product(kernel.form, points, self.centres, self.coefficients)
        return np.asarray(values + self.intercepts)
