"""A Gaussian process's marginal likelihood on one block of rows, and its gradient.

With A = K + noise/weights and P = A⁻¹, the negative log likelihood at the kernel's best amplitude
is ½·log det A + (n/2)·log(yᵀPy). Its gradient by A is half of P - n·ccᵀ/(yᵀc), where c = Py
(Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, §5.4.1). An intercept is
integrated out, as in restricted maximum likelihood (Patterson and Thompson, 1971).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, column_dots
from spectrate.backends import Backend
from spectrate.backends.jitter import factorise
from spectrate.kernels.families import place
from spectrate.kernels.profiles import Term
from spectrate.learning.family import Parameters, TrialKernel
from spectrate.rows.sample import Sample

_LEAST_MISFIT = 1e-3  # It silences a target that happens to be constant within a block.


@dataclass(frozen=True)
class Block:
    rows: Indices
    targets: Indices


@dataclass(frozen=True)
class BlockFit:
    """The loss and its gradient are means over the observations and the targets."""

    rows: Indices
    observations: float
    loss: float
    gradient: Vector
    by_matrix: Matrix  # The lower triangle of twice the summed loss's gradient by A.
    residuals: Matrix  # Each row's, when it is left out, times the root of its weight.
    amplitudes: Vector  # Each target's likeliest factor on A.


@dataclass(frozen=True)
class PlacedBlock:
    """A block's rows under one kernel, in the precision of its maps.

    Rows of one group also have a `shared` term, learned here and left out of the kernel. It takes
    up what they have in common, which the kernel would otherwise learn to recognise them by.
    """

    kernel: TrialKernel
    sample: Sample
    shapes: Matrix
    points: Matrix
    shared: Matrix | None
    backend: Backend

    @classmethod
    def of(cls, kernel: TrialKernel, block: Block, backend: Backend) -> Self:
        rows, dtype = kernel.family.rows, kernel.maps[0].weights.dtype
        sample, shared = rows.sample[block.rows], None
        shapes = rows.shapes.take(block.rows, axis=1).astype(dtype, copy=False)
        if (groups := sample.groups) is not None:
            shared = np.exp(kernel.parameters["group"]) * np.tril(groups[:, None] == groups)
        return cls(kernel, sample, shapes, place(shapes, sample.X, kernel.maps), shared, backend)

    def covariance(self) -> Matrix:
        """Its lower triangle, without the noise."""
        matrix = self.backend.gram(self.kernel.terms, self.points)
        return matrix if self.shared is None else np.add(matrix, self.shared, out=matrix)

    def pull_back(self, by_matrix: Matrix) -> Parameters:
        """The gradient by all but the noise, from the lower triangle of twice that by A."""
        terms, by_diagonal = self.kernel.terms, np.diag(by_matrix).astype(float) / 2
        by_points, by_cubic = self.backend.gradient(terms, self.points, by_matrix)
        _add_diagonal(by_points, by_cubic, by_diagonal, terms, self.points)
        gradient = self.kernel.pull_back(self.shapes, by_points, by_cubic)
        if self.shared is not None:
            gradient["group"][:] = slope_along(self.shared, by_matrix)
        return gradient


def slope_along(part: Matrix, by_matrix: Matrix) -> float:
    """The gradient by the logarithm of a factor on `part`, which is a lower triangle too."""
    whole = np.vecdot(by_matrix.T, part.T).sum(dtype=float)
    return float(whole - np.diag(by_matrix).astype(float) @ np.diag(part) / 2)


@dataclass(frozen=True)
class Likelihood:
    intercept: bool
    backend: Backend

    def __call__(self, kernel: TrialKernel, block: Block) -> BlockFit:
        placed = PlacedBlock.of(kernel, block, self.backend)
        family, parameters, sample = kernel.family, kernel.parameters, placed.sample
        noise = np.exp(parameters["noise"]) / sample.weights
        matrix, _ = factorise(placed.covariance, noise + family.priors.least_noise, self.backend)
        count = sample.n_observations
        loss, residuals, amplitudes = self._to_gradient(matrix, sample.Y[:, block.targets], count)
        residuals *= np.sqrt(sample.weights)[:, None]
        gradient = placed.pull_back(matrix)
        # Repeated observations agree exactly, which is evidence of little noise.
        repeats = count - len(sample)
        loss += repeats * parameters["noise"].item() / 2
        gradient["noise"][:] = (np.diag(matrix) @ noise.astype(float) + repeats) / 2
        mean_gradient = family.flat(gradient) / count
        return BlockFit(
            block.rows, count, loss / count, mean_gradient, matrix, residuals, amplitudes
        )

    def _to_gradient(self, factor: Matrix, Y: Matrix, count: float) -> tuple[float, Matrix, Vector]:
        """Overwrite A's factor with twice the gradient by A. The rest is as in `BlockFit`."""
        backend, freedom = self.backend, max(count - int(self.intercept), 1)
        log_volume = np.log(np.diag(factor), dtype=float).sum()
        white = backend.solve_triangular(factor, np.column_stack([Y, np.ones(len(Y))]))
        targets, ones = white[:, :-1], white[:, -1:]
        if self.intercept:
            length = np.linalg.norm(ones)
            ones /= length
            targets -= ones * (ones.T @ targets)
            log_volume += np.log(length)
        else:
            ones[:] = 0
        misfits = column_dots(targets, targets).astype(float) + _LEAST_MISFIT
        solved = backend.solve_triangular(factor, white, transposed=True)
        backend.invert_from_factor(factor)
        precision = np.maximum(np.diag(factor) - solved[:, -1] ** 2, np.finfo(np.float32).eps)
        residuals = solved[:, :-1] / precision[:, None].astype(float)
        solved[:, :-1] *= np.sqrt(freedom / Y.shape[1] / misfits)
        backend.add_gram(factor, solved, -1.0)
        amplitudes = misfits / freedom
        return float(log_volume + freedom / 2 * np.log(amplitudes).mean()), residuals, amplitudes


def _add_diagonal(
    by_points: Matrix, by_cubic: Matrix, weights: Vector, terms: tuple[Term, ...], points: Matrix
) -> None:
    """Add the gradient of Σ weights[i]·K[i, i], which a backend leaves out."""
    by_cubic[[term.is_radial for term in terms], 0] += weights.sum()
    if not (last := terms[-1]).is_radial:
        first, n = points.shape[1] - last.width, last.n_coordinates
        run, by_run = points[:, first:], by_points[:, first:]
        by_cubic[-1, 0] += weights @ last.diagonal(run) / last.variance
        by_run[:, :n] += 2 * last.variance * weights[:, None] * run[:, :n]
        by_run[:, n:] += last.variance * weights[:, None]
