"""A fitted function of a kernel's points."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.kernels.base import Kernel
from spectrate.model.format_1 import NearestResiduals
from spectrate.model.local import LocalFit


@dataclass(frozen=True)
class Expansion:
    """f(x) = Σⱼ k(x, centreⱼ)·coefficientⱼ + intercept for each target, plus any correction."""

    centres: Matrix
    coefficients: Matrix
    intercepts: Vector
    correction: LocalFit | NearestResiduals | None = None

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
