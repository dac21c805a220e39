"""Choosing α for each target by its left-out error, on any solver."""

from dataclasses import replace

import numpy as np

from spectrate.arrays import Vector, spread
from spectrate.model.nearby import nearest
from spectrate.rows.sample import Sample
from spectrate.solvers.base import Solver
from spectrate.solvers.direct import Direct
from spectrate.solvers.search import Search, next_trials
from spectrate.solvers.system import System
from spectrate.theory.sampled import lam_exponents

PILOT_ROWS = 400  # Up to this size, an eigendecomposition is cheaper than a search without one.
_PATCHES = 4


def best_alphas(solver: Solver, starts: Vector, tolerance: float | None = None) -> Vector:
    """Each target's α of least error, sought from `starts` to the solver's own tolerance."""
    patience = replace(solver.patience, tolerance=tolerance or solver.patience.tolerance)
    limits = solver.log_alpha_range()
    searches = [Search(start, *limits, patience) for start in np.log(starts)]
    while True:
        targets, log_alphas = next_trials(searches, shared=patience.one_alpha)
        if not len(targets):
            return np.exp([search.best for search in searches])
        errors = solver.errors(np.exp(log_alphas), targets)
        for target, x, error in zip(targets, log_alphas.tolist(), errors.tolist(), strict=True):
            searches[target].record(x, error)


def best_alphas_anywhere(solver: Direct) -> Vector:
    """With no start to trust, from the best of a scan. The solver must be spectral."""
    return best_alphas(solver, _scan(solver), tolerance=1e-5)


def carried_alphas(pilot: Direct, total_weight: float) -> Vector:
    """A pilot's best α, carried to a larger sample by the rate law α = nλ ∝ n^(1 - q/(2rq+1))."""
    # Where the pilot's error is flat in α, a larger sample's optimum lies near the flat's top end.
    alphas = _scan(pilot, slack=0.01)
    # The largest eigenvalue is mostly the constant function's.
    exponents = lam_exponents(pilot.eigen[0][:-1], pilot.projections[:-1], alphas)
    return np.asarray(alphas * (total_weight / pilot.sample.weights.sum()) ** (1 - exponents))


def close_range_alphas(system: System, sample: Sample) -> Vector:
    """The best α for a few patches of neighbouring rows.

    A pilot that is spread over a large table takes all that is finer than its spacing for noise.
    """
    seeds, size = spread(sample.X, _PATCHES), PILOT_ROWS // _PATCHES
    rows = nearest(system.kernel, seeds, sample.X, size, system.backend)
    patches = sample[np.unique(rows)]
    return _scan(Direct(system, replace(patches, groups=None), spectral=True), slack=0.01)


def _scan(solver: Direct, slack: float = 0) -> Vector:
    """Each target's largest α within `slack` of its least error, over the whole range."""
    grid, n_targets = np.exp(np.arange(*solver.log_alpha_range())[::-1]), solver.sample.Y.shape[1]
    errors = [
        solver.errors(part.repeat(n_targets), np.tile(np.arange(n_targets), len(part)))
        for part in np.array_split(grid, min(len(grid), n_targets))
    ]
    table = np.nan_to_num(np.concatenate(errors).reshape(-1, n_targets), nan=np.inf)
    return np.asarray(grid[np.argmax(table <= (1 + slack) * table.min(axis=0), axis=0)])
