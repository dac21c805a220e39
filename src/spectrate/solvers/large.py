"""Tuning and solving beyond the direct solver: α carried from a pilot is confirmed on held rows."""

from dataclasses import replace

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.model.predictor import Correction, Expansion
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample
from spectrate.solvers.iterative import Iterative
from spectrate.solvers.nystrom import Nystrom
from spectrate.solvers.penalty import Tuned, log_alpha_range
from spectrate.solvers.plan import Centres, Krylov
from spectrate.solvers.search import Search, next_trials, record_trials
from spectrate.solvers.system import System

_TOLERANCE = 7e-3
_TRIAL_ROWS = 1500
_NOISE_LEVELS = (0.25, 1.0, 4.0, 16.0)


def tune_iterative(
    system: System,
    sample: Sample,
    plan: Krylov,
    alphas: Vector,
    search: bool,
    dtype: type,
    rng: np.random.Generator,
) -> Tuned:
    solver = Iterative(system, sample, plan, dtype, rng)
    return _tune(solver, sample, alphas, search)


def tune_nystrom(
    system: System,
    rows: Rows,
    sample: Sample,
    plan: Centres,
    alphas: Vector,
    search: bool,
    dtype: type,
    rng: np.random.Generator,
) -> Tuned:
    """`sample` is all of `rows` or a random part of them."""
    solver = Nystrom(system, rows, sample, plan.n_centres, plan.n_sketched, dtype, rng)
    tuned = _tune(solver, sample, alphas, search)
    if not plan.corrected:
        return tuned
    final = tuned.solution.expansion
    if tuned.judged is None:
        trial = rng.permutation(len(sample)) < min(_TRIAL_ROWS, len(sample) // 4)
        sample, first = replace(sample, held=trial), final
    else:
        first = solver.solve(tuned.alphas, with_held=False).expansion
    alpha, seen = float(np.median(tuned.alphas)), sample[~sample.is_held]
    residuals = sample.Y - _fitted(system, first, sample.X, dtype)
    local = Correction(seen.X.astype(dtype), residuals[~sample.is_held], alpha / seen.weights)
    trials = replace(sample, Y=residuals)[sample.is_held].at_most(_TRIAL_ROWS, rng)
    level = _best_noise_level(system, local, first.centres, trials)
    if level is None:
        return tuned
    if tuned.judged is not None and tuned.residuals is not None:
        local = replace(local, noise=level * local.noise)
        gains = local(system.form, tuned.judged.X, first.centres, system.backend)
        tuned = replace(tuned, residuals=tuned.residuals - gains)
        residuals = sample.Y - _fitted(system, final, sample.X, dtype)
    local = Correction(sample.X.astype(dtype), residuals, level * alpha / sample.weights)
    corrected = replace(final, correction=local)
    return replace(tuned, solution=replace(tuned.solution, expansion=corrected))


def _tune(solver: Iterative | Nystrom, sample: Sample, alphas: Vector, search: bool) -> Tuned:
    if not sample.is_held.any():
        return Tuned(solver.solve(alphas), alphas)
    judged = sample[sample.is_held]
    if search:
        alphas, residuals = _search(solver, judged, alphas, log_alpha_range(solver.system, sample))
    else:
        residuals = solver.held_residuals(alphas, np.arange(len(alphas)))
    solution = solver.solve(alphas)
    return Tuned(solution, alphas, judged, residuals, solver.effective_dimension(alphas))


def _search(
    solver: Iterative | Nystrom, judged: Sample, starts: Vector, limits: tuple[float, float]
) -> tuple[Vector, Matrix]:
    searches = [Search(start, *limits, _TOLERANCE, flat=_TOLERANCE) for start in np.log(starts)]
    best = np.zeros(judged.Y.shape)
    while True:
        targets, log_alphas = next_trials(searches)
        if not len(targets):
            return np.exp([search.best for search in searches]), best
        residuals = solver.held_residuals(np.exp(log_alphas), targets)
        better = record_trials(searches, targets, log_alphas, judged.mean(residuals**2))
        best[:, targets[better]] = residuals[:, better]


def _fitted(system: System, expansion: Expansion, points: Matrix, dtype: type) -> Matrix:
    rounded = replace(expansion, centres=expansion.centres.astype(dtype))
    return rounded(system.form, points.astype(dtype), system.backend)


def _best_noise_level(
    system: System, correction: Correction, centres: Matrix, trials: Sample
) -> float | None:
    """The multiple of the noise at which the correction helps `trials` most, if it helps."""
    gains = correction.at_noise_levels(
        system.form, trials.X, centres, system.backend, _NOISE_LEVELS
    )
    before = trials.mean(trials.Y**2) + np.finfo(float).tiny
    ratios = [np.mean(trials.mean((trials.Y - gain) ** 2) / before) for gain in gains]
    return _NOISE_LEVELS[np.argmin(ratios)] if min(ratios) < 0.995 else None
