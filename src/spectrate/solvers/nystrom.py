"""The Nyström solver: ridge regression on m centres, by conjugate gradients over streamed rows.

With K(centres, centres) = TTᵀ and the features φ(x) = (T⁻¹k(centres, x), 1), it solves
(Σ wφφᵀ + αI)γ = Σ wyφ, leaving the last coordinate, the intercept, unpenalised. The same sum over
a sample of the rows is the preconditioner.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, column_dots
from spectrate.backends.jitter import factorise
from spectrate.model.posterior import NearbyPosterior
from spectrate.model.predictor import Expansion
from spectrate.progress import progress
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.base import HeldOutSolver, Solution
from spectrate.solvers.centres import POOL, first_distinct, least_redundant
from spectrate.solvers.plan import NystromPlan
from spectrate.solvers.subspace import Subspace
from spectrate.solvers.system import SKETCH, System
from spectrate.threads import spans, threaded_map

_TOLERANCE = 0.005
_LEAST_LAM = 1e-13  # The normal equations cannot tell a smaller λ from rounding.
_MOST_STEPS = 40
_FEW_CENTRES = 2000  # Up to here, there is room for a few threads to have a sketch each.
_FREE_ENTRIES = 5e7  # Until this many kernel values are spent, only rounding ends a solve.


@dataclass(frozen=True)
class _Basis:
    """Sums over one block of rows, for the kernel functions at the centres and the constant.

    Each comes in parts along the first axis: for the seen rows, then for any held ones.
    """

    system: System
    centres: Matrix
    n_parts: int

    def moments(self, block: Sample) -> Matrix:
        """Σ wy·(k, 1, y)."""
        weighted = np.hstack([w[:, None] * block.Y for w in self._weights(block).T])
        points = block.X.astype(self.centres.dtype)
        sums = self.system.backend.product(self.system.form, self.centres, points, weighted)
        squares = column_dots(weighted, np.tile(block.Y, self.n_parts))
        sums = np.vstack([sums, weighted.sum(axis=0), squares])
        return np.array(np.split(sums, self.n_parts, axis=1))

    def normal(self, vectors: Matrix, block: Sample) -> Matrix:
        """Σ w·(k, 1)(k, 1)ᵀ·vectors."""
        points, weights = block.X.astype(self.centres.dtype), self._weights(block)
        return self.system.backend.normal_product(
            self.system.form, points, self.centres, vectors, weights
        )

    def _weights(self, block: Sample) -> Matrix:
        parts = np.column_stack([~block.is_held, block.is_held])[:, : self.n_parts]
        return np.asarray(block.weights[:, None] * parts)


class Nystrom(HeldOutSolver):
    """Solves for any α, with or without the held rows, reusing the work of earlier solves.

    `sample` is rows in memory that stand for all `rows`. Its distinct rows supply the centres,
    and some of its rows make the preconditioner.
    """

    def __init__(
        self,
        system: System,
        rows: Rows,
        sample: Sample,
        plan: NystromPlan,
        dtype: type,
        rng: np.random.Generator,
    ) -> None:
        order = rng.permutation(len(sample))
        self.system, self.rows, self.judged = system, rows, sample[sample.is_held]
        if plan.is_thrifty:
            self.centres = least_redundant(system, sample, order, plan.n_centres, rng)
        else:
            self.centres = first_distinct(sample.X, order, plan.n_centres)
        # A preconditioner that has not seen a centre's own row is far out for that centre.
        n_sketched = max(plan.n_sketched, POOL * plan.n_centres if plan.is_thrifty else 0)
        self.plan, self.sample, self.sketched = plan, sample, order[:n_sketched]
        self.constant = 1.0 if system.intercept else 0.0  # The last feature.
        self.penalised = np.append(np.ones(len(self.centres)), 0)
        self.scale = float(system.diagonal(self.centres).max())
        self.least_alpha = _LEAST_LAM * (self.scale or 1) * rows.total_weight
        self._start_in(dtype)

    def _start_in(self, dtype: type) -> None:
        self.built: tuple[float, Matrix] | None = None
        self.basis = _Basis(self.system, self.centres.astype(dtype), 1 + bool(len(self.judged)))
        self.rounded = dtype is np.float32
        # Without this, rounding in the products would pass for signal in the least directions.
        self.factor, _ = self.system.factor(
            self.centres, (1e-6 if self.rounded else 1e-9) * self.scale
        )
        self.sketch = self._sketch(self.sample[self.sketched], self.rows.total_weight)
        moments = self.rows.total(self.basis.moments)
        self.right, self.squares = self._whiten(moments[:, :-1]), moments[:, -1]
        self.subspace = Subspace(self.sample.Y.shape[1], self.basis.n_parts, len(self.penalised))

    def held_residuals(self, alphas: Vector, targets: Indices) -> Matrix:
        return self.residuals(self.judged, alphas, targets)

    def residuals(self, held: Sample, alphas: Vector, targets: Indices | None = None) -> Matrix:
        """Of any of the held rows."""
        expansion = self.solve(alphas, targets, with_held=False).expansion
        predictions = expansion(self.system.kernel, held.X, self.system.backend)
        return np.asarray((held.Y if targets is None else held.Y[:, targets]) - predictions)

    def solve(
        self, alphas: Vector, targets: Indices | None = None, with_held: bool = True
    ) -> Solution:
        targets = np.arange(len(alphas)) if targets is None else targets
        jitter = max(self.least_alpha - float(alphas.min()), 0.0)
        alphas = np.maximum(alphas, self.least_alpha)
        parts = slice(None if with_held else 1)
        right, squares = self.right[parts].sum(axis=0)[:, targets], self.squares[parts][:, targets]
        free_steps = min(_FREE_ENTRIES / (len(self.rows) * len(self.centres)), _MOST_STEPS / 2)
        free_steps = 0 if self.plan.is_thrifty else free_steps
        # What is left undone must stay below the sampling error, or more rows would gain nothing.
        tolerance = min(_TOLERANCE, len(self.centres) / len(self.rows) if with_held else 1)
        for step in progress(range(_MOST_STEPS + 1), "Solving"):
            fits = map(partial(self._best, parts), targets, alphas, right.T)
            solution, residuals = np.stack(list(fits), axis=-1)
            directions = self._precondition(residuals, alphas)
            # The objective is the penalised sum of squares, and `excess` what is left to gain.
            objective = squares.sum(axis=0) - column_dots(solution, right)
            excess, rounding = column_dots(residuals, directions), 1e-20 * squares.sum(axis=0)
            unfinished = excess > rounding + tolerance * np.maximum(objective, 0)
            active = excess > rounding if step + 1 < free_steps else unfinished
            if self.rounded and not self._precise(solution, objective, squares.sum(axis=0), step):
                self._start_in(np.float64)
                return self.solve(alphas, targets, with_held)
            if not active.any() or step == _MOST_STEPS:
                break
            self._extend(targets[active], directions[:, active])
        coefficients = self._unwhiten(solution)
        expansion = Expansion(self.centres, coefficients[:-1], coefficients[-1])
        misfits = np.maximum(objective, 0) / alphas
        on_centres = replace(expansion, centres=self.basis.centres)
        return Solution(expansion, misfits, not unfinished.any(), jitter, on_centres)

    def posterior(self, alphas: Vector, with_held: bool = True) -> NearbyPosterior:
        rows = self.sample.at_most(SKETCH.rows_without_neighbours, np.random.default_rng(0))
        total = self.rows.total_weight
        return self.system.nearby_posterior(rows, alphas, with_held, total, local=False)

    def log_alpha_range(self) -> tuple[float, float]:
        # The slack keeps the logarithm's rounding from falling below the least α.
        return float(np.log(self.least_alpha)) + 1e-9, super().log_alpha_range()[1]

    def effective_dimension(self, alphas: Vector) -> Vector:
        """tr H(H + α)⁻¹ for the preconditioner's H, from random probes."""
        probes = np.sign(np.random.default_rng(0).standard_normal((len(self.penalised), 16)))
        probes[-1] = 0
        distinct, which = np.unique(alphas, return_inverse=True)
        traces = [
            alpha * np.mean(column_dots(probes, self._solve_sketch(probes, alpha, 0)))
            for alpha in distinct
        ]
        return np.asarray(
            np.maximum(len(self.centres) - np.array(traces), 0)[which] + int(self.system.intercept)
        )

    def _precise(self, solution: Matrix, objective: Vector, squares: Vector, step: int) -> bool:
        """Whether float32 is still enough: its rounding must be far below the fit's error."""
        if step == _MOST_STEPS or np.any(objective < 1e-4 * squares):
            return False
        points, coefficients = self.sample.X[self.sketched[-128:]], self._unwhiten(solution)[:-1]
        product = partial(self.system.backend.product, self.system.form, vectors=coefficients)
        drift = product(points, self.centres) - product(
            points.astype(np.float32), self.basis.centres
        )
        return bool(
            np.all(np.mean(drift**2, axis=0) <= _TOLERANCE * objective / self.rows.total_weight)
        )

    def _best(self, parts: slice, target: int, alpha: float, right: Vector) -> Matrix:
        """The best solution that the subspace now holds, and its residual."""

        def image(stack: Matrix) -> Matrix:
            products = stack[..., 1:, :][..., parts, :].sum(axis=-2)
            return np.asarray(products + alpha * self.penalised * stack[..., 0, :])

        stack = self.subspace.stacks[target]
        best = self.subspace.combine(target, image(stack), stack[:, 0], right)
        self.subspace.trim(target, best)
        return np.array([best[0], right - image(best)])

    def _extend(self, targets: Indices, directions: Matrix) -> None:
        products = self.rows.total(partial(self.basis.normal, self._unwhiten(directions)))
        self.subspace.extend(targets, directions, self._whiten(products))

    def _sketch(self, sample: Sample, total_weight: float) -> Matrix:
        """Σ wφφᵀ over the sample, scaled up to all rows."""
        centres, size = self.basis.centres, len(self.centres) + 1
        factor = self.factor.astype(centres.dtype, copy=False)
        multiple = total_weight / float(sample.weights.sum())

        def summed(parts: list[slice]) -> Matrix:
            total = np.zeros((size, size), centres.dtype, order="F")
            for part in parts:
                points = sample.X[part].astype(centres.dtype)
                features = np.full((len(points), size), self.constant, centres.dtype)
                features[:, :-1] = self.system.whitened(points, centres, factor)
                features *= np.sqrt(sample.weights[part])[:, None]
                self.system.backend.add_gram(total, features.T, multiple)
            return total

        parts, n_sums = spans(len(sample), max(size // 4, 256)), 4 if size <= _FEW_CENTRES else 1
        sketch: Matrix = reduce(
            iadd, threaded_map(summed, [parts[i::n_sums] for i in range(n_sums)])
        )
        sketch[-1, -1] += 1 - self.constant
        return sketch

    def _precondition(self, residuals: Matrix, alphas: Vector) -> Matrix:
        """One factorisation serves all targets unless their α lie decades apart."""
        decades = np.round(np.log(np.maximum(alphas, 1e-300) / max(alphas[0], 1e-300)) / 4)
        directions = np.empty_like(residuals)
        for decade in np.unique(decades):
            own = decades == decade
            directions[:, own] = self._solve_sketch(residuals[:, own], np.median(alphas[own]), 1.5)
        return directions

    def _solve_sketch(self, right: Matrix, alpha: float, slack: float) -> Matrix:
        alpha, backend = max(alpha, 1e-300), self.system.backend
        if self.built is None or abs(np.log(alpha / self.built[0])) > slack:
            self.built = None  # Frees the old one first.
            copy = partial(self.sketch.copy, order="F")
            self.built = alpha, factorise(copy, alpha * self.penalised, backend)[0]
        return backend.solve_with_factor(self.built[1], right).astype(np.float64)

    def _whiten(self, parts: Matrix) -> Matrix:
        solve = self.system.backend.solve_triangular
        whitened = [solve(self.factor, part[:-1].copy()) for part in parts]
        return np.concatenate([whitened, parts[:, -1:] * self.constant], axis=1)

    def _unwhiten(self, vectors: Matrix) -> Matrix:
        solve = self.system.backend.solve_triangular
        return np.vstack([solve(self.factor, vectors[:-1].copy(), transposed=True), vectors[-1]])
