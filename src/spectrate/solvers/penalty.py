"""Choosing α for each target by its exact leave-one-out error."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.model.predictor import Expansion
from spectrate.rows.sample import Sample
from spectrate.solvers.direct import LeaveOut, LeftOut
from spectrate.solvers.search import Search, next_trials, record_trials
from spectrate.solvers.system import Solution, System

PILOT_ROWS = 400  # Up to this size, an eigendecomposition is cheaper than a search without one.


@dataclass(frozen=True)
class Tuned:
    """A solution, its α for each target and, if it was validated, its residuals on `judged`."""

    solution: Solution
    alphas: Vector
    judged: Sample | None = None
    residuals: Matrix | None = None
    effective_dimension: Vector | None = None


def log_alpha_range(system: System, sample: Sample) -> tuple[float, float]:
    """From where rounding takes over to where the fit is flat: nothing lies beyond either end."""
    trace = (np.abs(system.diagonal(sample.X)).mean() or 1.0) * sample.weights.sum()
    return float(np.log(trace * 4e-16)), float(np.log(trace * 1e4))


def tune_direct(
    system: System,
    sample: Sample,
    start: Vector,
    *,
    spectral: bool,
    search: bool = True,
    tolerance: float = 3e-3,
) -> Tuned:
    """Search for each target's α from `start`, or just validate there."""
    leave_out = LeaveOut(system, sample, spectral)
    if search:
        return _search(leave_out, np.log(start), tolerance)
    return _tuned(leave_out, start, leave_out(start, np.arange(len(start))))


def tune_small(system: System, sample: Sample) -> Tuned:
    """Search for each target's α from the best of a scan over the whole range."""
    leave_out = LeaveOut(system, sample, spectral=True)
    return _search(leave_out, _scan(leave_out), tolerance=1e-5)


def carried_alphas(system: System, pilot: Sample, total_weight: float) -> Vector:
    """The pilot's best α, carried to a larger sample by the rate law α = nλ ∝ n^(1 - q/(2rq+1))."""
    leave_out = LeaveOut(system, pilot, spectral=True)
    # Where the pilot's error is flat in α, a larger sample's optimum lies near the flat's top end.
    alphas = np.exp(_scan(leave_out, slack=0.01))
    growth = total_weight / pilot.weights.sum()
    return np.asarray(alphas * growth ** (1 - _lam_exponents(leave_out, alphas)))


def _lam_exponents(leave_out: LeaveOut, alphas: Vector) -> Vector:
    """q/(2rq+1) for each target, read from the directions that its fit resolves.

    Eigenvalues fall as j^-q and the target's squared coefficients as j^-(2rq+1), so on log axes
    the coefficients rise against the eigenvalues with the reciprocal of that slope.
    """
    values = leave_out.eigen[0][:-1, None]  # The largest is mostly the constant function.
    resolved = values > alphas
    tiny = np.finfo(float).tiny
    x, y = np.log(values + tiny), np.log(leave_out.projections[:-1] ** 2 + tiny)
    x = resolved * (x - (resolved * x).sum(axis=0) / np.maximum(resolved.sum(axis=0), 1))
    # With few such directions, lean towards a slope of 1, at which α does not depend on n.
    doubt = 50.0
    slope = ((x * y).sum(axis=0) + doubt) / ((x * x).sum(axis=0) + doubt)
    return np.asarray(1 / np.clip(slope, 2 / 3, 2))


def _scan(leave_out: LeaveOut, slack: float = 0) -> Vector:
    """Each target's largest log α within `slack` of its least error, over the whole range."""
    sample, n_targets = leave_out.sample, leave_out.sample.Y.shape[1]
    limits = log_alpha_range(leave_out.system, sample)
    grid = np.arange(*limits)[::-1]
    judged, errors = sample[leave_out.judged], []
    for part in np.array_split(grid, min(len(grid), n_targets)):
        targets = np.tile(np.arange(n_targets), len(part))
        fit = leave_out(np.exp(part).repeat(n_targets), targets)
        errors.append(_errors(fit, sample, judged, limits[0]).reshape(len(part), n_targets))
    table = np.nan_to_num(np.vstack(errors), nan=np.inf)
    return np.asarray(grid[np.argmax(table <= (1 + slack) * table.min(axis=0), axis=0)])


def _search(leave_out: LeaveOut, starts: Vector, tolerance: float) -> Tuned:
    sample, judged = leave_out.sample, leave_out.sample[leave_out.judged]
    limits = log_alpha_range(leave_out.system, sample)
    searches = [Search(start, *limits, tolerance) for start in starts]
    best = LeftOut(0 * sample.Y, 0 * starts, 0 * judged.Y, 0 * starts, jitter=0)
    while True:
        targets, log_alphas = next_trials(searches, shared=not leave_out.spectral)
        if not len(targets):
            return _tuned(leave_out, np.exp([search.best for search in searches]), best)
        fit = leave_out(np.exp(log_alphas), targets)
        errors = _errors(fit, sample, judged, limits[0])
        better = record_trials(searches, targets, log_alphas, errors)
        for name in ("coefficients", "intercepts", "residuals", "effective_dimension"):
            getattr(best, name)[..., targets[better]] = getattr(fit, name)[..., better]


def _errors(fit: LeftOut, sample: Sample, judged: Sample, log_least_alpha: float) -> Vector:
    """The left-out error, plus what rounding adds to predictions from such large coefficients.

    Without that, where the error is flat in α, its last digits could pick an α that ruins them.
    """
    if fit.jitter:  # This is not the fit at the α that was asked for.
        return np.full(len(fit.intercepts), np.inf)
    rounding = 5 * np.exp(log_least_alpha) * fit.coefficients / sample.weights[:, None]
    return np.asarray((judged.mean(fit.residuals**2) ** 0.5 + sample.mean(rounding**2) ** 0.5) ** 2)


def _tuned(leave_out: LeaveOut, alphas: Vector, fit: LeftOut) -> Tuned:
    sample = leave_out.sample
    solution = Solution(Expansion(sample.X, fit.coefficients, fit.intercepts), jitter=fit.jitter)
    return Tuned(solution, alphas, sample[leave_out.judged], fit.residuals, fit.effective_dimension)
