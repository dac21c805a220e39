"""The local solver: each point's neighbours predict it, helped by a smooth fit to all rows.

With g the fit on a few centres, and W the neighbours' shares, a prediction is

    (1 - η)·g + W(θy + (η - θ)·g).

At θ = 1, η = 0 the neighbours predict what g misses, and at θ = η = 1 they predict y unaided. At
θ = η = 0 they are ignored. Noise calls for a lower θ, and too few centres for a higher η. The held
rows choose both for each target, by least squares. Both y and g are measured from the rows' mean,
so that is what a point far from every row is drawn towards.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

from spectrate.arrays import TINY, Indices, Matrix, Vector
from spectrate.model.local import Kriging, LocalFit, LocalPosterior
from spectrate.model.posterior import shared_alphas
from spectrate.model.predictor import Expansion
from spectrate.solvers.base import HeldOutSolver, LeftOut, Solution
from spectrate.solvers.kept import Kept
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.search import Patience

_SHARED_RANGE = 3.0  # In logarithms. θ makes up for so small an error in α.
_MOST_SHARE = 1.5  # Above 1, a share makes up for too large an α.
_NEARLY = 0.1  # A share of the error, which one last step with the neighbours makes up.


@dataclass(frozen=True)
class _Trial:
    """The held rows' residuals and variances, and the blend that gave them."""

    residuals: Matrix
    variances: Matrix
    theta: Vector
    eta: Vector


class Local(HeldOutSolver):
    """Without `centres`, g is the rows' mean."""

    trusts_likelihood = True  # So few rows hardly feel α, and θ makes up for the rest.
    patience = Patience(tolerance=0.015, flat=0.015)  # Each trial predicts all the held rows anew.

    def __init__(self, kept: Kept, centres: Nystrom | None, n_neighbours: int) -> None:
        self.kept, self.centres, self.n_neighbours = kept, centres, n_neighbours
        self.system, self.sample, self.judged = kept.system, kept.judged, kept.judged
        self._last: tuple[Vector, _Trial] | None = None

    def log_alpha_range(self) -> tuple[float, float]:
        if self.centres is not None:
            return self.centres.log_alpha_range()
        low, high = super().log_alpha_range()
        return low, high + float(np.log(len(self.kept.rows) / len(self.sample)))

    def held_residuals(self, alphas: Vector, targets: Indices) -> Matrix:
        if len(targets) == self.sample.Y.shape[1]:
            return self._at(alphas).residuals
        return self._trial(alphas, targets).residuals

    def left_out(self, alphas: Vector) -> LeftOut:
        trial = self._at(alphas)
        return LeftOut(self.sample, trial.residuals, trial.variances)

    def solve(self, alphas: Vector) -> Solution:
        trial, rows, level = self._at(alphas), self.kept.rows, self.kept.level
        totals = trial.variances + alphas / self.sample.weights[:, None]
        misfits = self.kept.n_rows * np.mean(trial.residuals**2 / (totals + TINY), axis=0)
        if self.centres is None:
            no_centres = np.empty((0, rows.X.shape[1])), np.empty((0, len(alphas)))
            alone = LocalFit(self.posterior(alphas), rows.Y - level)
            return Solution(Expansion(*no_centres, level, alone), misfits)
        solution = self.centres.solve(alphas)
        smooth = solution.expansion
        residuals = self._values(solution, np.arange(len(rows)))
        residuals *= trial.eta - trial.theta
        residuals += trial.theta * rows.Y
        residuals -= trial.eta * level
        expansion = Expansion(
            smooth.centres,
            (1 - trial.eta) * smooth.coefficients,
            (1 - trial.eta) * smooth.intercepts + trial.eta * level,
            LocalFit(self.posterior(alphas), residuals),
        )
        return replace(solution, expansion=expansion, misfits=misfits)

    def stand_in(self, alphas: Vector) -> HeldOutSolver:
        if self.centres is None:
            return self
        targets = np.arange(len(alphas))
        least, plain = self.errors(alphas, targets), self.centres.errors(alphas, targets)
        return self.centres if np.all(plain <= (1 + _NEARLY) * least) else self

    def posterior(self, alphas: Vector, with_held: bool = True) -> LocalPosterior:
        rows = self.kept.rows if with_held else self.kept.rows[: self.kept.n_seen]
        return LocalPosterior(
            rows.X, rows.weights, _shared(alphas), self.system.intercept, self.n_neighbours
        )

    def effective_dimension(self, alphas: Vector) -> Vector:
        """A row's leverage is v / (v + noise), where v is its variance given the other rows."""
        trial, n_rows = self._at(alphas), self.kept.n_rows
        noise = alphas / self.sample.weights[:, None] + TINY
        dimension = n_rows * trial.theta * np.mean(trial.variances / (trial.variances + noise), 0)
        if self.centres is not None:
            dimension += np.maximum(1 - trial.eta, 0) * self.centres.effective_dimension(alphas)
        return np.asarray(np.minimum(dimension, n_rows))

    def _at(self, alphas: Vector) -> _Trial:
        if self._last is None or not np.array_equal(self._last[0], alphas):
            self._last = alphas.copy(), self._trial(alphas, np.arange(len(alphas)))
        return self._last[1]

    def _trial(self, alphas: Vector, targets: Indices) -> _Trial:
        distinct, which = np.unique_inverse(_shared(alphas))
        residuals, variances = np.empty((2, len(self.sample), len(targets)))
        theta, eta = np.ones((2, len(targets)))
        for index, alpha in enumerate(distinct.tolist()):
            own, kriging = which == index, self.kept.kriging(self.n_neighbours, alpha)
            variances[:, own] = kriging.variances[:, None]
            levels = self.kept.level[targets[own]]
            alone = _kriged(kriging, (self.kept.rows.Y[:, t] for t in targets[own]), levels)
            residuals[:, own] = self.sample.Y[:, targets[own]] - alone
            if self.centres is not None:
                smooth = self.centres.solve(alphas[own], targets[own], with_held=False)
                residuals[:, own], theta[own], eta[own] = self._blended(
                    smooth, kriging, alone, targets[own]
                )
        return _Trial(residuals, variances, theta, eta)

    def _blended(
        self, smooth: Solution, kriging: Kriging, alone: Matrix, targets: Indices
    ) -> tuple[Matrix, Vector, Vector]:
        """The held rows' residuals, θ and η, given what their neighbours `alone` predict."""
        Y = self.sample.Y[:, targets]
        g = smooth.expansion(self.system.kernel, self.sample.X, self.system.backend)
        needed, places = np.unique_inverse(kriging.rows)
        among = kriging._replace(rows=places.reshape(kriging.rows.shape))
        carried = _kriged(among, self._values(smooth, needed).T, self.kept.level[targets])
        steps, roots = np.stack([alone - carried, carried - g]), np.sqrt(self.sample.weights)
        blends = np.array(
            [_shares(roots * steps[..., t], roots * (Y - g)[:, t]) for t in range(Y.shape[1])]
        ).T
        return Y - g - np.sum(steps * blends[:, None], axis=0), blends[0], blends[1]

    def _values(self, smooth: Solution, rows: Indices) -> Matrix:
        """g at some of the kept rows."""
        assert smooth.on_centres is not None
        return self.system.values(smooth.on_centres, self.kept.rows.X, rows)


def _kriged(kriging: Kriging, columns: Iterable[Vector], levels: Vector) -> Matrix:
    """Each column as the neighbours predict it. What their shares leave goes to its level."""
    left = 1 - kriging.shares.sum(axis=1, dtype=float)
    return np.column_stack([kriging.of(column) for column in columns]) + np.outer(left, levels)


def _shares(steps: Matrix, wanted: Vector) -> Vector:
    """The shares of the rows of `steps`, that come nearest to `wanted`."""
    unit = np.linalg.norm(wanted) or 1.0
    return np.asarray(lsq_linear(steps.T / unit, wanted / unit, (0, _MOST_SHARE), "bvls").x)


def _shared(alphas: Vector) -> Vector:
    """Each different α costs every prediction another solve."""
    return shared_alphas(alphas, room=1 + np.ptp(np.log(alphas + TINY)) / _SHARED_RANGE)
