"""The pilot's process on some independent rows, from one eigendecomposition of their kernel."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, spread
from spectrate.backends.jitter import factorise
from spectrate.curves import fine
from spectrate.curves.variance import Variances
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System
from spectrate.theory.sampled import READING

MOST_POOL_ROWS = 4000  # Their Cholesky factor costs about one small fit.
_FEWEST_TEST_ROWS = 20
_PARTS = 4


@dataclass(frozen=True)
class Decomposition:
    """With an intercept the matrix is centred, and its constant direction left out."""

    system: System
    points: Matrix
    targets: Matrix
    values: Vector  # Largest first.
    vectors: Matrix
    alpha: float

    @classmethod
    def of(cls, system: System, rows: Sample, alpha: float) -> Self:
        points = system.kernel.embed(rows.X)
        matrix = system.backend.block(system.form, points, points)
        scale = float(np.abs(np.diag(matrix)).mean()) or 1.0
        if system.intercept:
            matrix -= matrix.mean(axis=0)
            matrix -= matrix.mean(axis=1, keepdims=True)
            # The constant direction goes above all the others, to be dropped by position.
            matrix += 4 * scale
        values, vectors = system.backend.eigh(matrix)
        kept = np.arange(len(values) - int(system.intercept))[::-1]
        # Centring has the rounding of the whole kernel, however little of it varies.
        rounding = READING.rounding * scale * len(points) / 10
        values = np.where(values[kept] > rounding, values[kept], 0)
        # Taking out one row's value saves digits, and leaves a constant target at exactly zero.
        targets = rows.Y - rows.Y[0] if system.intercept else rows.Y
        return cls(system, points, targets, values, vectors[:, kept], max(alpha, rounding))

    @property
    def eigenvalues(self) -> Vector:
        return self.values / len(self.points)

    @cached_property
    def powers(self) -> Matrix:
        return (self.vectors.T @ self.targets) ** 2

    @property
    def n_distinct(self) -> int:
        return len(np.unique(self.points, axis=0))

    def left_out(self) -> fine.LeftOut:
        root = self.vectors / np.sqrt(self.values + self.alpha)
        precision = root @ root.T
        residuals = precision @ self.targets / precision.diagonal()[:, None]
        return fine.LeftOut(residuals, self.targets - residuals, precision)

    def variances(self) -> Variances:
        """On these rows, given a quarter, a half and three quarters of them, and all the others.

        The quarters take turns, so that every size is judged on the same rows.
        """
        count = len(self.points)
        points = self.points[np.random.default_rng(0).permutation(count)]
        sizes = np.arange(1, _PARTS) * count // _PARTS
        turns = [self._given(np.roll(points, shift, axis=0), sizes) for shift in (0, *sizes)]
        left_out = np.mean(1 / (self.vectors**2 @ (1 / (self.values + self.alpha))))
        values = np.append(np.mean(turns, axis=0), left_out)
        return Variances(np.append(sizes, count - 1.0), values, self.alpha)

    def pool(self, points: Matrix, memory: int, are_independent: bool) -> Variances:
        """On unlabelled points, given these rows and then more and more of the pool.

        Rows of one group would flatter each other, so unless they are independent, only today's
        variance is measured.
        """
        own = len(self.points)
        room = max(min(MOST_POOL_ROWS, isqrt(memory // 16)) - own, _FEWEST_TEST_ROWS)
        drawn = np.random.default_rng(0).permutation(spread(points, room))
        every = np.vstack([self.points, drawn])
        doubled = own * 2 ** np.arange(1, 8 if are_independent else 1)
        sizes = np.append(own, doubled[doubled < 0.9 * len(every)])
        return Variances(sizes.astype(float), self._given(every, sizes), self.alpha)

    def _given(self, points: Matrix, sizes: Indices) -> Vector:
        """The mean variance of the later points, given each number of the first ones.

        One Cholesky factor L has them all: given m rows, row i has the variance Σ L_ik² over k ≥ m.
        """
        system = self.system
        # A constant term that dwarfs the kernel acts as an intercept.
        constant = 10 * float(system.diagonal(self.points).mean()) if system.intercept else 0.0

        def build() -> Matrix:
            matrix = system.backend.gram(system.form, points)
            matrix += constant
            return matrix

        factor = factorise(build, self.alpha, system.backend)[0]
        columns = (factor[k:, k] for k in range(len(factor)))
        totals = np.cumsum([column @ column for column in columns][::-1])[::-1]
        return np.asarray(totals[sizes] / (len(factor) - sizes))
