"""The direct solver: one factorisation gives the fit and its exact leave-one-out residuals.

With A = K + αW⁻¹ and P = A⁻¹ (less uuᵀ/Σu for an intercept, where u = A⁻¹1), the coefficients
are c = Py, and the residuals of a set G of rows under the fit to all the others are P[G,G]⁻¹c[G].
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.model.predictor import Expansion
from spectrate.rows.sample import Sample
from spectrate.solvers.refinement import factor_and_solve
from spectrate.solvers.system import Solution, System
from spectrate.threads import spans

_BLOCK_ENTRIES = 2**20
# The coefficients' relative error, at worst. Predictions are hundreds of times more accurate.
_EXACT, _TUNED = 1e-10, 1e-6


@dataclass(frozen=True)
class LeftOut:
    """A fit at one α for each target, and each judged row's residual when it is left out."""

    coefficients: Matrix
    intercepts: Vector
    residuals: Matrix
    effective_dimension: Vector
    jitter: float


def solve(system: System, sample: Sample, alphas: Vector) -> Solution:
    """Fit each target at its own α, with one Cholesky factorisation for each distinct α."""
    coefficients, intercepts, jitter = np.empty(sample.Y.shape), np.empty(len(alphas)), 0.0
    for alpha in np.unique(alphas):
        targets = alphas == alpha
        solved, added = _factored(system, sample, alpha, targets, _EXACT)[1:]
        fit = _with_intercept(solved[:, :-1], solved[:, -1:], system.intercept)
        coefficients[:, targets], intercepts[targets], jitter = *fit, max(jitter, added)
    return Solution(Expansion(sample.X, coefficients, intercepts), jitter=jitter)


def _factored(
    system: System, sample: Sample, alpha: float, targets: Indices | Mask, accuracy: float
) -> tuple[Matrix, Matrix, float]:
    """A's Cholesky factor, A⁻¹[y, 1] and the jitter."""
    right = np.column_stack([sample.Y[:, targets], np.ones(len(sample))])
    return factor_and_solve(system, sample.X, alpha / sample.weights, right, accuracy)


def _with_intercept(solved: Matrix, unit: Matrix, intercept: bool) -> tuple[Matrix, Vector]:
    """Coefficients and intercepts, from A⁻¹y and A⁻¹1."""
    intercepts = solved.sum(axis=0) / unit.sum(axis=0) * intercept
    return solved - unit * intercepts, intercepts


class LeaveOut:
    """Leaves out each row, or each group, or with `time` the held rows all together.

    If `spectral`, one eigendecomposition serves every α. If not, each α costs a Cholesky
    factorisation and an inverse, which is a tenth of the work and a quarter of the memory.
    """

    def __init__(self, system: System, sample: Sample, spectral: bool) -> None:
        self.system, self.sample, self.spectral = system, sample, spectral
        self.judged = np.flatnonzero(sample.is_held) if sample.time is not None else slice(None)

    @cached_property
    def eigen(self) -> tuple[Vector, Matrix]:
        """e and H for which A⁻¹ = Hᵀ(e + α)⁻¹H."""
        roots = np.sqrt(self.sample.weights)
        matrix = self.system.backend.gram(self.system.form, self.sample.X)
        matrix *= roots
        matrix *= roots[:, None]
        values, vectors = self.system.backend.eigh(matrix)
        vectors *= roots[:, None]
        return np.maximum(values, 0), vectors.T

    @cached_property
    def projections(self) -> Matrix:
        """Hy, for the H of `eigen`."""
        return self.eigen[1] @ self.sample.Y

    def __call__(self, alphas: Vector, targets: Indices) -> LeftOut:
        """Fit each of `targets` at its α. Unless `spectral`, the α must all be the same."""
        distinct, which = np.unique(alphas, return_inverse=True)
        half, gains, solved, units, jitter = self._inverse(distinct, which, targets)
        coefficients, intercepts = _with_intercept(solved, units[:, which], self.system.intercept)
        units *= self.system.intercept / np.sqrt(units.sum(axis=0))
        precision = _weighted_squares(half, gains) - units**2
        slack = precision * (distinct + jitter) / self.sample.weights[:, None]  # 1 - leverage
        if self._batches:
            residuals = np.zeros_like(coefficients)
            for index in range(len(distinct)):
                own = which == index
                inverse = half, gains[:, index], units[:, index]
                residuals[:, own] = self._group_residuals(*inverse, coefficients[:, own])
        else:
            residuals = coefficients * (self._own_share(slack) / precision)[:, which]
        dimension = (1 - slack).sum(axis=0)[which]
        return LeftOut(coefficients, intercepts, residuals[self.judged], dimension, jitter)

    def _inverse(
        self, alphas: Vector, which: Indices, targets: Indices
    ) -> tuple[Matrix, Matrix, Matrix, Matrix, float]:
        """H and g for which A⁻¹ = Hᵀ·diag(g)·H at each α, then A⁻¹y, A⁻¹1 and the jitter."""
        if not self.spectral:
            alpha = alphas.item()
            half, solved, jitter = _factored(self.system, self.sample, alpha, targets, _TUNED)
            self.system.backend.invert_factor(half)
            return half, np.ones((len(half), 1), half.dtype), solved[:, :-1], solved[:, -1:], jitter
        values, half = self.eigen
        least = 1e-16 * values[-1]
        gains = 1 / np.maximum(values[:, None] + alphas, least)
        solved = half.T @ (gains[:, which] * self.projections[:, targets])
        units = half.T @ (gains * half.sum(axis=1, keepdims=True))
        return half, gains, solved, units, least if values[0] + alphas[0] < least else 0.0

    def _own_share(self, slack: Matrix) -> Matrix | float:
        """How much smaller a residual is when only one of a row's observations is left out."""
        if self.sample.counts is None:
            return 1.0
        return slack / (1 - (1 - slack) / self.sample.counts[:, None])

    @cached_property
    def _batches(self) -> list[Indices]:
        """The groups that are left out whole, as matrices with a group of one size in each row."""
        if self.sample.time is not None:
            return [np.flatnonzero(self.sample.is_held)[None]]
        if self.sample.groups is None:
            return []
        _, owner, sizes = np.unique(self.sample.groups, return_inverse=True, return_counts=True)
        order, batches = np.argsort(owner, kind="stable"), []
        for size in np.unique(sizes):
            members = order[sizes[owner[order]] == size].reshape(-1, size)
            step = max(_BLOCK_ENTRIES // (size * len(order)), 1)
            batches += [members[part] for part in spans(len(members), step)]
        return batches

    def _group_residuals(self, half: Matrix, gains: Vector, unit: Vector, c: Matrix) -> Matrix:
        residuals = np.zeros_like(c)
        for members in self._batches:
            rows = half.T[members].astype(np.float64, copy=False)
            rows *= np.sqrt(gains)
            blocks = rows @ rows.mT - unit[members][:, :, None] * unit[members][:, None, :]
            residuals[members] = np.linalg.solve(blocks, c[members])
        return residuals


def _weighted_squares(half: Matrix, gains: Matrix) -> Matrix:
    """The diagonal of Hᵀ·diag(g)·H for each column g of `gains`, without a second n × n array."""
    parts = spans(half.shape[1], max(_BLOCK_ENTRIES // (8 * len(half)), 2 * gains.shape[1]))
    return np.vstack([np.square(half[:, part]).T @ gains for part in parts])
