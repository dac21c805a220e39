"""The direct solver: one factorisation gives the fit and its exact leave-one-out residuals.

With A = K + αW⁻¹ and P = A⁻¹ (less uuᵀ/Σu for an intercept, where u = A⁻¹1), the coefficients
are c = Py. Under the fit to all other rows, a set G has the residuals P[G,G]⁻¹c[G], and P[G,G]⁻¹
is their covariance (Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, §5.4.2).
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from spectrate.arrays import Indices, Mask, Matrix, Vector, column_dots
from spectrate.model.posterior import ExactPosterior, shared_alphas
from spectrate.model.predictor import Expansion
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.base import LeftOut, Solution, Solver
from spectrate.solvers.refinement import factor_and_solve
from spectrate.solvers.search import Patience
from spectrate.solvers.system import System
from spectrate.threads import spans

_BLOCK_ENTRIES = 2**20
# The coefficients' relative error, at worst. Predictions are hundreds of times more accurate.
_EXACT, _TUNED = 1e-10, 1e-6


@dataclass(frozen=True)
class _Fits:
    """Fits, and what leaving out each unit shows of them. The last axis runs over the fits."""

    alphas: Vector
    coefficients: Matrix
    intercepts: Vector
    residuals: Matrix
    variances: Matrix
    effective_dimension: Vector
    jitters: Vector


class Direct(Solver):
    """Leaves out each unit in turn.

    If `spectral`, one eigendecomposition serves every α. If not, each α costs a Cholesky
    factorisation and an inverse, which is a tenth of the work and a quarter of the memory.
    """

    trusts_likelihood = True  # Each trial would cost as much as the fit.

    def __init__(self, system: System, sample: Sample, spectral: bool) -> None:
        self.system, self.sample, self.spectral = system, sample, spectral
        self.patience = Patience(tolerance=3e-3, one_alpha=not spectral)
        self._kept: _Fits | None = None  # For each target, its best or its latest fit.
        self._least_errors = np.full(sample.Y.shape[1], np.inf)

    def errors(self, alphas: Vector, targets: Indices) -> Vector:
        """With what rounding adds to predictions from such large coefficients.

        Without that, where the error is flat in α, its last digits could pick an α that ruins them.
        """
        fits, sample = self._fits(alphas, targets), self.sample
        rounding = 5 * self._least_alpha * fits.coefficients / sample.weights[:, None]
        errors = (sample.mean(fits.residuals**2) ** 0.5 + sample.mean(rounding**2) ** 0.5) ** 2
        errors[fits.jitters > 0] = np.inf  # Those are not fits at the α that was asked for.
        if not self.spectral:  # The best fit is too dear to make again.
            self._keep(fits, targets, errors < self._least_errors[targets])
            self._least_errors[targets] = np.fmin(self._least_errors[targets], errors)
        return np.asarray(errors)

    def left_out(self, alphas: Vector) -> LeftOut:
        fits = self._at(alphas)
        return LeftOut(self.sample, fits.residuals, fits.variances)

    def effective_dimension(self, alphas: Vector) -> Vector:
        return self._at(alphas).effective_dimension

    def solve(self, alphas: Vector) -> Solution:
        if self.spectral or self._kept is not None:
            fits = self._at(alphas)
            coefficients, intercepts, jitters = fits.coefficients, fits.intercepts, fits.jitters
        else:
            coefficients, intercepts, jitters = self._without_leaving_out(alphas)
        expansion = Expansion(self.sample.X, coefficients, intercepts)
        misfits = column_dots(coefficients, self.sample.Y)
        return Solution(expansion, misfits, jitter=float(jitters.max()))

    def fitted_values(self, solution: Solution, alphas: Vector, given: Sample) -> Matrix:
        ridges = (alphas + solution.jitter) / given.weights[:, None]
        return np.asarray(given.Y - ridges * solution.expansion.coefficients)

    def posterior(self, alphas: Vector) -> ExactPosterior:
        shared = shared_alphas(alphas, room=self.system.memory / (8.4 * len(self.sample) ** 2))
        return ExactPosterior(self.sample.X, self.sample.weights, shared, self.system.intercept)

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

    @cached_property
    def _least_alpha(self) -> float:
        return float(np.exp(self.log_alpha_range()[0]))

    def _at(self, alphas: Vector) -> _Fits:
        stale = np.ones(len(alphas), bool) if self._kept is None else self._kept.alphas != alphas
        for alpha in [None] if self.spectral and stale.any() else np.unique(alphas[stale]):
            targets = np.flatnonzero(stale if alpha is None else stale & (alphas == alpha))
            self._keep(self._fits(alphas[targets], targets), targets, slice(None))
        assert self._kept is not None
        return self._kept

    def _keep(self, fits: _Fits, targets: Indices, chosen: Mask | slice) -> None:
        parts = [getattr(fits, field.name) for field in fields(_Fits)]
        if self._kept is None:
            width = self.sample.Y.shape[1]
            self._kept = _Fits(*(np.full((*part.shape[:-1], width), np.nan) for part in parts))
        for field, part in zip(fields(_Fits), parts, strict=True):
            getattr(self._kept, field.name)[..., targets[chosen]] = part[..., chosen]

    def _without_leaving_out(self, alphas: Vector) -> tuple[Matrix, Vector, Vector]:
        """Coefficients, intercepts and jitters, from one factorisation for each distinct α."""
        coefficients = np.empty(self.sample.Y.shape)
        intercepts, jitters = np.empty((2, len(alphas)))
        for alpha in np.unique(alphas):
            own = alphas == alpha
            solved, jitters[own] = self._factored(alpha, own, _EXACT)[1:]
            coefficients[:, own], intercepts[own] = self._centred(solved[:, :-1], solved[:, -1:])
        return coefficients, intercepts, jitters

    def _fits(self, alphas: Vector, targets: Indices) -> _Fits:
        """Fit each of `targets` at its α. Unless `spectral`, the α must all be the same."""
        distinct, which = np.unique_inverse(alphas)
        half, gains, solved, ones, jitters = self._inverse(distinct, which, targets)
        coefficients, intercepts = self._centred(solved, ones[:, which])
        ones *= 1 / np.sqrt(ones.sum(axis=0)) if self.system.intercept else 0
        precision = _weighted_squares(half, gains) - ones**2
        ridges = (distinct + jitters) / self.sample.weights[:, None]
        slack = precision * ridges  # 1 - leverage
        if self.sample.groups is None:
            # Where a row holds several observations, only one of them is left out.
            counts = self.sample.counts
            share = 1.0 if counts is None else slack / (1 - (1 - slack) / counts[:, None])
            residuals = coefficients * (share / precision)[:, which]
            variances = (1 - slack) * share / precision
        else:
            residuals, variances = np.empty_like(coefficients), np.empty_like(precision)
            for index in range(len(distinct)):
                own, inverse = which == index, (half, gains[:, index], ones[:, index])
                residuals[:, own], totals = self._by_groups(*inverse, coefficients[:, own])
                variances[:, index] = totals - ridges[:, index]
        variances, dimension = np.maximum(variances, 0)[:, which], (1 - slack).sum(axis=0)[which]
        return _Fits(
            alphas, coefficients, intercepts, residuals, variances, dimension, jitters[which]
        )

    def _inverse(
        self, alphas: Vector, which: Indices, targets: Indices
    ) -> tuple[Matrix, Matrix, Matrix, Matrix, Vector]:
        """H and g for which A⁻¹ = Hᵀ·diag(g)·H at each α, then A⁻¹y, A⁻¹1 and the jitters."""
        if not self.spectral:
            half, solved, jitter = self._factored(alphas.item(), targets, _TUNED)
            self.system.backend.invert_factor(half)
            gains = np.ones((len(half), 1), half.dtype)
            return half, gains, solved[:, :-1], solved[:, -1:], np.array([jitter])
        values, half = self.eigen
        least = 1e-16 * values[-1]
        gains = 1 / np.maximum(values[:, None] + alphas, least)
        solved = half.T @ (gains[:, which] * self.projections[:, targets])
        ones = half.T @ (gains * half.sum(axis=1, keepdims=True))
        return half, gains, solved, ones, np.where(values[0] + alphas < least, least, 0.0)

    def _factored(
        self, alpha: float, targets: Indices | Mask, accuracy: float
    ) -> tuple[Matrix, Matrix, float]:
        """A's Cholesky factor, A⁻¹[y, 1] and the jitter."""
        sample = self.sample
        right = np.column_stack([sample.Y[:, targets], np.ones(len(sample))])
        return factor_and_solve(self.system, sample.X, alpha / sample.weights, right, accuracy)

    def _centred(self, solved: Matrix, ones: Matrix) -> tuple[Matrix, Vector]:
        """Coefficients and intercepts, from A⁻¹y and A⁻¹1."""
        if not self.system.intercept:
            return solved, np.zeros(solved.shape[1])
        intercepts = solved.sum(axis=0) / ones.sum(axis=0)
        return solved - ones * intercepts, intercepts

    @cached_property
    def _batches(self) -> list[Indices]:
        """Groups of one size, one in each row of a matrix, few enough to gather at once."""
        return [
            members[part]
            for members in Split(self.sample).members_by_size()
            for part in spans(
                len(members), _BLOCK_ENTRIES // members[0].size // len(self.sample) + 1
            )
        ]

    def _by_groups(
        self, half: Matrix, gains: Vector, ones: Vector, coefficients: Matrix
    ) -> tuple[Matrix, Vector]:
        """Each row's residuals without its group, and their variance, which includes the ridge."""
        residuals, variances = np.empty_like(coefficients), np.empty(len(coefficients))
        for members in self._batches:
            rows = half.T[members].astype(np.float64, copy=False)
            rows *= np.sqrt(gains)
            blocks = rows @ rows.mT - ones[members][:, :, None] * ones[members][:, None, :]
            covariances = np.linalg.inv(blocks)
            residuals[members] = covariances @ coefficients[members]
            variances[members] = np.einsum("bii->bi", covariances)
        return residuals, variances


def _weighted_squares(half: Matrix, gains: Matrix) -> Matrix:
    """The diagonal of Hᵀ·diag(g)·H for each column g of `gains`, without a second n × n array."""
    parts = spans(half.shape[1], max(_BLOCK_ENTRIES // (8 * len(half)), 2 * gains.shape[1]))
    return np.vstack([np.square(half[:, part]).T @ gains for part in parts])
