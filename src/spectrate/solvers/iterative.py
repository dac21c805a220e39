"""The iterative solver: preconditioned Krylov iteration on the full kernel.

What an unfinished solve adds to the test error is about its mean squared residual. So the
directions are those of conjugate gradients, but the answer is their combination of least residual,
and it stands once that is a hundredth of the leave-one-out error.
"""

from dataclasses import replace

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, column_dots
from spectrate.model.posterior import NearbyPosterior
from spectrate.model.predictor import Expansion
from spectrate.progress import progress
from spectrate.rows.sample import Sample
from spectrate.solvers.base import HeldOutSolver, Solution
from spectrate.solvers.plan import IterativePlan
from spectrate.solvers.preconditioner import Layout, Preconditioner
from spectrate.solvers.subspace import Subspace
from spectrate.solvers.system import System
from spectrate.threads import single_threaded_blas

_TOLERANCE = 0.01
_MOST_STEPS = 100
_PATIENCE = 15  # Steps in which the residual must halve, or the solve has stalled.
_FREE_ENTRIES = 2e8  # Until this many kernel values are spent, only rounding ends a solve.
_REUSE = 3.0  # A preconditioner serves every α within this of its own, in logarithms.


class Iterative(HeldOutSolver):
    """Solves for any α, with or without the held rows, reusing the work of earlier solves."""

    trusts_likelihood = True  # Each trial would cost half as much as the fit.

    def __init__(
        self,
        system: System,
        sample: Sample,
        plan: IterativePlan,
        dtype: type,
        rng: np.random.Generator,
    ) -> None:
        self.system, self.sample, self.held = system, sample, sample.is_held
        self.judged = sample[self.held]
        self.layout = Layout.draw(
            system, sample.X.astype(dtype), self.held, plan.n_pivots, plan.cluster_size, rng
        )
        self.plan, self.checked = plan, rng.permutation(len(sample))[:256]
        self._start_in(dtype)

    def _start_in(self, dtype: type) -> None:
        self.points: Matrix = self.sample.X.astype(dtype, copy=False)
        self.subspace = Subspace(self.sample.Y.shape[1], 1, len(self.sample))
        self.lower: Matrix | None = None
        self.built: tuple[float, Preconditioner] | None = None
        # Below this ridge, rounding would leave the preconditioner's small matrices indefinite.
        self.least_ridge = 30 * np.finfo(dtype).eps * self.system.diagonal(self.points).max()

    def held_residuals(self, alphas: Vector, targets: Indices) -> Matrix:
        return self._fit(alphas, targets, with_held=False)[2][self.held]

    def solve(self, alphas: Vector) -> Solution:
        coefficients, intercepts, _, converged = self._fit(alphas, np.arange(len(alphas)), True)
        expansion = Expansion(self.sample.X, coefficients, intercepts)
        return Solution(expansion, column_dots(coefficients, self.sample.Y), converged)

    def posterior(self, alphas: Vector, with_held: bool = True) -> NearbyPosterior:
        rows = self.sample
        return self.system.nearby_posterior(rows, alphas, with_held, float(rows.weights.sum()))

    def effective_dimension(self, alphas: Vector) -> Vector:
        """Σ(1 - ridge·diag A⁻¹), with the diagonal from the preconditioner."""
        dimensions = np.empty(len(alphas))
        for index in np.argsort(alphas):
            preconditioner = self._preconditioner(alphas[index])
            assert self.built is not None
            variances = preconditioner.variances(with_held=True)
            ridge, known = self._ridge(self.built[0]), variances > 0
            signal = np.maximum(variances - ridge, 0)[known]
            own_ridge = alphas[index] / self.sample.weights[known] + np.finfo(float).tiny
            dimensions[index] = np.sum(signal / (signal + own_ridge))
            dimensions[index] += preconditioner.pivot_leverage(ridge)
        return dimensions

    def _fit(
        self, alphas: Vector, targets: Indices, with_held: bool
    ) -> tuple[Matrix, Vector, Matrix, bool]:
        """Coefficients, intercepts, y - f(x) for every row, and whether all converged."""
        shape = len(self.sample), len(targets)
        coefficients, errors, intercepts = np.empty(shape), np.empty(shape), np.empty(len(targets))
        converged, waiting = True, np.argsort(alphas)
        while len(waiting):
            floored = np.log(np.maximum(alphas[waiting], self._least_alpha))
            batch, waiting = np.split(waiting, [np.searchsorted(floored, floored[0] + _REUSE)])
            run = _Run(self, alphas[batch], targets[batch], with_held)
            converged &= self._finish(run, self._preconditioner(float(np.median(alphas[batch]))))
            coefficients[:, batch], intercepts[batch] = run.coefficients, run.intercepts
            errors[:, batch] = run.residuals + run.ridges * run.coefficients
        if not converged and self.points.dtype == np.float32:
            self._start_in(np.float64)
            return self._fit(alphas, targets, with_held)
        return coefficients, intercepts, errors, converged

    def _finish(self, run: "_Run", preconditioner: Preconditioner) -> bool:
        """Where float32 has drifted, one float64 product lets it go on from the true residual."""
        converged = run.iterate(preconditioner)
        if converged or self.points.dtype == np.float64:
            return converged
        system, solution = self.system, run.coefficients
        exact = system.backend.symmetric_product(system.form, self.sample.X, solution)
        self.subspace.clear(run.targets)
        self.subspace.extend(run.targets, solution, exact[None])
        return run.iterate(preconditioner)

    def product(self, vectors: Matrix) -> Matrix:
        """K·vectors."""
        if not self.plan.stores_kernel:
            return self.system.backend.symmetric_product(self.system.form, self.points, vectors)
        if self.lower is None:
            self.lower = self.system.backend.gram(self.system.form, self.points)
            np.einsum("ii->i", self.lower)[:] /= 2
        vectors = vectors.astype(self.lower.dtype)
        return (self.lower @ vectors + self.lower.T @ vectors).astype(np.float64)

    def _preconditioner(self, alpha: float) -> Preconditioner:
        alpha = max(alpha, self._least_alpha)
        if self.built is None or abs(np.log(alpha / self.built[0])) > _REUSE:
            self.built = None  # Frees the old one first.
            ridge = self._ridge(alpha)
            self.built = alpha, Preconditioner(self.system, self.points, ridge, self.layout)
        return self.built[1]

    def _ridge(self, alpha: float) -> Vector:
        return np.asarray(np.maximum(alpha / self.sample.weights, self.least_ridge))

    @property
    def _least_alpha(self) -> float:
        return max(float(self.least_ridge * self.sample.weights.min()), np.finfo(float).tiny)


class _Run:
    """One solve. With an intercept, directions sum to zero and residuals count up to a constant."""

    def __init__(
        self, solver: Iterative, alphas: Vector, targets: Indices, with_held: bool
    ) -> None:
        self.solver, self.system, self.targets = solver, solver.system, targets
        self.with_held, weights = with_held, solver.sample.weights
        self.rows = replace(solver.sample, weights=weights * (with_held | ~solver.held))
        self.Y, self.ridges = solver.sample.Y[:, targets], alphas / weights[:, None]
        self.coefficients, self.residuals = np.zeros(self.Y.shape), np.zeros(self.Y.shape)
        self.intercepts, self.gradients = np.zeros(len(targets)), np.zeros(self.Y.shape)

    def iterate(self, preconditioner: Preconditioner) -> bool:
        solver, active = self.solver, np.arange(len(self.targets))
        variances = preconditioner.variances(self.with_held)[:, None]
        rounding = 1e-22 * self.rows.mean(self.Y**2)
        free_steps = min(_FREE_ENTRIES / len(self.Y) ** 2, _MOST_STEPS)
        history = []
        with single_threaded_blas():
            unit = preconditioner(np.ones((len(self.Y), 1)), self.with_held)
            for step in progress(range(_MOST_STEPS + 1), "Solving"):
                for column in active.tolist():
                    self._update(column)
                left_out = self.rows.mean((self.coefficients * variances) ** 2)
                allowed = _TOLERANCE * np.minimum(left_out, self.rows.mean(self.Y**2)) + rounding
                unfinished = self.rows.mean(self.residuals**2)
                active = np.flatnonzero(
                    unfinished > (rounding if step + 1 < free_steps else allowed)
                )
                history.append(unfinished)
                stalled = step >= _PATIENCE and np.all(2 * unfinished > history[step - _PATIENCE])
                if not len(active) or stalled or step == _MOST_STEPS:
                    break
                directions = preconditioner(self.gradients[:, active], self.with_held)
                if self.system.intercept:
                    directions -= unit * (directions.sum(axis=0) / unit.sum())
                products = solver.product(directions)
                solver.subspace.extend(self.targets[active], directions, products[None])
        return bool(np.all(unfinished <= allowed) and np.all(self._drift() <= allowed))

    def _update(self, column: int) -> None:
        """Take the best solution that the subspace now holds."""
        subspace, target = self.solver.subspace, self.targets[column]
        directions, products = subspace.stacks[target].transpose(1, 0, 2)
        y, ridge = self.Y[:, column], self.ridges[:, column]
        images = products + ridge * directions
        images -= self._mean(images.T)[:, None]
        best = subspace.combine(target, images, images * self.rows.weights, y - self._mean(y))
        conjugate = subspace.combine(target, images, directions, y - self._mean(y))
        subspace.trim(target, best, conjugate)
        gradient = y - conjugate[1] - ridge * conjugate[0]
        self.gradients[:, column] = gradient - self._mean(gradient)
        residual = y - best[1] - ridge * best[0]
        self.coefficients[:, column], self.intercepts[column] = best[0], self._mean(residual)
        self.residuals[:, column] = residual - self.intercepts[column]

    def _mean(self, values: Matrix) -> Vector:
        mean = self.rows.mean(values)
        return np.asarray(mean if self.system.intercept else np.zeros_like(mean))

    def _drift(self) -> Vector:
        """How far rounding has taken the tracked residuals from the true ones, on a few rows."""
        rows, X = self.solver.checked, self.solver.sample.X
        fitted = self.system.backend.product(self.system.form, X[rows], X, self.coefficients)
        fitted += self.intercepts + self.ridges[rows] * self.coefficients[rows]
        return np.asarray(np.mean((self.Y[rows] - fitted - self.residuals[rows]) ** 2, axis=0))
