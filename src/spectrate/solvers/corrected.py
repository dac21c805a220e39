"""Nyström's solver, with what its centres miss restored from each row's nearest neighbours."""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.model.posterior import NearbyPosterior
from spectrate.model.predictor import Correction, Expansion
from spectrate.rows.sample import Sample
from spectrate.solvers.base import HeldOutSolver, LeftOut, Solution
from spectrate.solvers.nystrom import Nystrom


@dataclass(frozen=True)
class Trials:
    rows: int = 1500  # Enough to rank the noise levels, at a search among all rows for each.
    noise_levels: tuple[float, ...] = (0.25, 1.0, 4.0, 16.0)  # α is tuned for the centres alone.
    least_gain: float = 0.005  # Anything less is not worth keeping the rows for.


TRIALS = Trials()


class Corrected(HeldOutSolver):
    """α is chosen for the centres alone. The correction is kept if it then helps held rows."""

    def __init__(self, centres: Nystrom, rng: np.random.Generator) -> None:
        self.centres, self.system, self.sample = centres, centres.system, centres.sample
        self.rng, self.points = rng, centres.sample.X.astype(centres.basis.centres.dtype)
        self.level: float | None = None

    def log_alpha_range(self) -> tuple[float, float]:
        return self.centres.log_alpha_range()

    def effective_dimension(self, alphas: Vector) -> Vector:
        return self.centres.effective_dimension(alphas)

    def held_residuals(self, alphas: Vector, targets: Indices) -> Matrix:
        return self.centres.held_residuals(alphas, targets)

    def left_out(self, alphas: Vector) -> LeftOut:
        expansion = self.centres.solve(alphas, with_held=False).expansion
        correction = self._try_out(self.sample, expansion, alphas)
        plain = super().left_out(alphas)
        if correction is None:
            return plain
        gains = correction(
            self.system.kernel, plain.judged.X, expansion.centres, self.system.backend
        )
        return replace(plain, residuals=plain.residuals - gains)

    def solve(self, alphas: Vector) -> Solution:
        solution, sample = self.centres.solve(alphas), self.sample
        if not sample.is_held.any():
            is_trial = self.rng.permutation(len(sample)) < min(TRIALS.rows, len(sample) // 4)
            self._try_out(replace(sample, held=is_trial), solution.expansion, alphas)
        if self.level is None:
            return solution
        noise = self.level * np.median(alphas) / sample.weights
        correction = Correction(self.points, self._residuals(solution.expansion), noise)
        return replace(solution, expansion=replace(solution.expansion, correction=correction))

    def posterior(self, alphas: Vector, with_held: bool = True) -> NearbyPosterior:
        if self.level is None:
            return self.centres.posterior(alphas, with_held)
        rows = replace(self.sample, X=self.points)
        return self.system.nearby_posterior(rows, alphas, with_held, self.centres.rows.total_weight)

    def _try_out(self, sample: Sample, expansion: Expansion, alphas: Vector) -> Correction | None:
        """Set the multiple of the noise that helps the held rows most, if any helps them."""
        residuals, seen, system = self._residuals(expansion), ~sample.is_held, self.system
        noise = np.median(alphas) / sample.weights[seen]
        correction = Correction(self.points[seen], residuals[seen], noise)
        trials = replace(sample, Y=residuals)[~seen].at_most(TRIALS.rows, self.rng)
        gains = correction.at_noise_levels(
            system.kernel, trials.X, expansion.centres, system.backend, TRIALS.noise_levels
        )
        before = trials.mean(trials.Y**2) + np.finfo(float).tiny
        ratios = [np.mean(trials.mean((trials.Y - gain) ** 2) / before) for gain in gains]
        if min(ratios) > 1 - TRIALS.least_gain:
            return None
        self.level = TRIALS.noise_levels[np.argmin(ratios)]
        return replace(correction, noise=self.level * noise)

    def _residuals(self, expansion: Expansion) -> Matrix:
        rounded = replace(expansion, centres=expansion.centres.astype(self.points.dtype))
        return self.sample.Y - rounded(self.system.kernel, self.points, self.system.backend)
