"""Predicting each new point from a few rows near it, chosen for that point.

The nearest rows often repeat one another. So from four times as many, each next row is the one
that most lowers the point's variance (Gramacy and Apley, Local Gaussian process approximation for
large computer experiments, 2015).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, contiguous
from spectrate.backends import Backend, nearby_loops
from spectrate.backends.tiles import tabulate
from spectrate.kernels.base import Kernel
from spectrate.model.index import Index, rounded
from spectrate.model.posterior import Posterior, bounded
from spectrate.threads import spans, threaded_map

CANDIDATES = 4  # For each neighbour.
NEIGHBOURS = (32, 64, 128)  # Their candidates fill whole tiles. Each costs four times the last.
_TASK_CANDIDATES = 2**15
_LEAST_NOISE = 30  # In roundings of a row's variance: with less, the factor's errors would grow.


class Kriging(NamedTuple):
    """For each point: its chosen rows, their shares in its prediction, and the variance left."""

    rows: Indices
    shares: Matrix
    variances: Vector

    def of(self, values: Vector) -> Vector:
        """The predictions from a value at every row."""
        return np.asarray(np.vecdot(self.shares, values[self.rows]))


class Neighbourhoods:
    """Rows in the index's order, ready to predict from."""

    def __init__(self, kernel: Kernel, points: Matrix, weights: Vector) -> None:
        assert isinstance(kernel.form, tuple)
        self.kernel, self.points, self.weights = kernel, contiguous(points), weights
        self.index, self.table = Index(kernel, points), tabulate(kernel.form, points.dtype)
        self.priors = np.empty(len(points), points.dtype)
        for rows in spans(len(points), _TASK_CANDIDATES):
            self.priors[rows] = kernel.diagonal(points[rows])

    def krige(
        self, points: Matrix, count: int, alphas: Vector
    ) -> Iterator[tuple[slice, list[Kriging]]]:
        """For each part of the points, a `Kriging` on `count` rows at each α, from one search."""

        def task(part: slice) -> tuple[slice, list[Kriging]]:
            candidates = self.index.near(points[part], CANDIDATES * count)
            return part, [self._solve(points[part], candidates, count, alpha) for alpha in alphas]

        return threaded_map(task, spans(len(points), _TASK_CANDIDATES // (CANDIDATES * count)))

    def _solve(self, points: Matrix, candidates: Indices, count: int, alpha: float) -> Kriging:
        dtype, priors = self.points.dtype, self.priors[candidates]
        least = _LEAST_NOISE * np.finfo(dtype).eps * priors
        noise = np.clip(alpha / self.weights[candidates], least, 1e25).astype(dtype)
        chosen, explained = np.empty((len(points), count), np.int32), np.zeros(len(points))
        shares, x = np.empty(chosen.shape, dtype), rounded(points, dtype)
        nearby_loops.krige(
            chosen, shares, explained, x, self.points, candidates, priors, noise, self.table
        )
        return Kriging(chosen, shares, bounded(self.kernel.diagonal(points) - explained))


@dataclass(frozen=True)
class LocalPosterior(Posterior):
    """The process given a point's chosen rows alone. `points` are in the index's order."""

    n_neighbours: int

    def __post_init__(self) -> None:
        super().__post_init__()
        # The compiled loops do not check their bounds.
        if self.n_neighbours not in NEIGHBOURS or len(self.points) < CANDIDATES * self.n_neighbours:
            raise ValueError("the neighbourhoods do not fit the rows")

    def moments(self, kernel: Kernel, points: Matrix, values: Matrix, backend: Backend) -> Matrix:
        """The mean given `values` at the rows, and the variance, for each target."""
        distinct, which = np.unique_inverse(self.alphas)
        moments = np.empty((2, len(points), len(which)))
        for part, krigings in self._ready(kernel, backend).krige(
            points, self.n_neighbours, distinct
        ):
            for target, own in enumerate(which):
                moments[0, part, target] = krigings[own].of(values[:, target])
                moments[1, part, target] = krigings[own].variances
        return moments

    def _prepare(self, kernel: Kernel, alphas: Vector, backend: Backend) -> Neighbourhoods:
        return Neighbourhoods(kernel, self.points, self.weights)

    def _evaluate(
        self, prepared: Neighbourhoods, kernel: Kernel, points: Matrix, backend: Backend
    ) -> Matrix:
        distinct = np.unique(self.alphas)
        variances = np.empty((len(points), len(distinct)))
        for part, krigings in prepared.krige(points, self.n_neighbours, distinct):
            variances[part] = np.column_stack([kriging.variances for kriging in krigings])
        return variances


@dataclass(frozen=True)
class LocalFit:
    """What each point's chosen rows add to its prediction, from their `residuals`."""

    posterior: LocalPosterior
    residuals: Matrix

    def __post_init__(self) -> None:
        if self.residuals.shape != (len(self.points), len(self.posterior.alphas)):
            raise ValueError("the residuals do not fit the rows")

    @property
    def points(self) -> Matrix:
        return self.posterior.points

    @property
    def n_values(self) -> int:
        """About how many kernel values a point costs, counting the solve as so many again."""
        return 2 * CANDIDATES * self.posterior.n_neighbours**2

    def __call__(self, kernel: Kernel, points: Matrix, centres: Matrix, backend: Backend) -> Matrix:
        return np.asarray(self.posterior.moments(kernel, points, self.residuals, backend)[0])
