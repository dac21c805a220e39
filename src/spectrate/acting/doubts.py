"""What is unknown at a pool's rows, in proportion to the loss that it causes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.acting.process import Process
from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.estimators.fitted import Fitted
from spectrate.kernels.profiles import PROFILES, Term
from spectrate.losses import SQUARED
from spectrate.model.importance import total_effects
from spectrate.model.intervals import Intervals
from spectrate.model.record import Model


@dataclass(frozen=True)
class Weighing:
    most_kernels: int = 4  # Each has a covariance of its own.
    least_noise: float = 1e-5  # Of the mean variance: single precision resolves no less.
    least_curvature: float = 0.02  # Of the mean. A model may be sure of a row and be wrong.
    noise_rows: float = 100.0  # With so many, half of what they show of the noise is believed.
    usual_rows: int = 512  # Enough of the training rows for a median, or a plain kernel.
    # A kernel that was learned from few rows may have dropped a column, or its curvature, for
    # good. So a plain one has a say too, on the columns' ranks.
    plain_floor: float = 0.3  # Even an idle column gets this much of the mean weight in it.
    plain_noises: tuple[float, float] = (1e-4, 1e-2)  # Between these shares of noise, its length
    plain_lengths: tuple[float, float] = (4.0, 1.0)  # falls from that of a smooth, exact function.


WEIGHING = Weighing()


@dataclass(frozen=True)
class Doubts:
    """For each of a few kernels: the covariance of the rows, and the noise in each one's label."""

    covariances: Matrix
    noise: Matrix

    @classmethod
    def at(cls, fitted: Fitted, rows: Matrix, counts: Vector, size: int, backend: Backend) -> Self:
        """`counts` are the rows' copies in the pool. A process is given `size` rows at most."""
        busiest = np.argsort(-np.bincount(fitted.owners), kind="stable")[: WEIGHING.most_kernels]
        shape = len(busiest) + 1, len(rows)
        doubts = cls(np.empty((*shape, len(rows)), np.float32), np.empty(shape, np.float32))
        for place, index in enumerate(busiest.tolist()):
            model, out = fitted.models[index], doubts.covariances[place]
            alpha = float(np.median((model.posterior or model).alphas))
            process, points = Process.of(model, alpha, backend, size), model.kernel.embed(rows)
            unit = float(model.kernel.kernel.diagonal(points).mean()) + process.noise
            process.fill_covariance(out, points, unit)
            variances = unit * np.diag(out).clip(0).astype(float)
            costs, noisiness = _stakes(fitted, index, rows, variances, backend)
            doubts._weigh(place, costs * counts, noisiness * process.noise / unit)
            if place == 0:
                process, points = _plain_process(model, _unexplained(model, process), rows, backend)
                process.fill_covariance(doubts.covariances[-1], points)
                doubts._weigh(-1, costs * counts, noisiness * process.noise)
        return doubts

    def _weigh(self, place: int, weights: Vector, noise: Vector) -> None:
        covariance = self.covariances[place]
        weights = weights / (np.mean(weights * (np.diag(covariance).clip(0) + noise)) or 1)
        covariance *= (roots := np.sqrt(weights).astype(np.float32))
        covariance *= roots[:, None]
        self.noise[place] = weights * noise + WEIGHING.least_noise


def _stakes(
    fitted: Fitted, index: int, rows: Matrix, variances: Vector, backend: Backend
) -> tuple[Vector, Vector]:
    """At each row: what a unit of variance costs, and a label's noise over the usual."""
    model, ones = fitted.models[index], np.ones(len(rows))
    if fitted.classes is None and model.loss is SQUARED:
        intervals = fitted.intervals[index] if fitted.intervals else None
        if not isinstance(intervals, Intervals):
            return ones, ones
        # Where left-out errors are large for their variance, both signal and noise are larger.
        _, tested, _ = intervals.moments(model, rows, backend)
        factors = tested / intervals.scale.base(variances[:, None])
        trust = 1 / (1 + (WEIGHING.noise_rows / intervals.conformal.n_units) ** 2)
        return np.mean((factors / factors.mean(axis=0)) ** (2 * trust), axis=1), ones

    def curvature(rows: Matrix) -> Vector:
        scores = model.predict(rows, backend)
        if fitted.classes is None:
            return np.asarray(model.loss.curvature(model.response(scores)).mean(axis=1))
        return np.asarray(1 - np.sum(fitted.classes.probabilities(scores) ** 2, axis=1))

    # A loss's curvature is both the cost of a wrong score and what a label tells of it.
    usual = curvature(model.probe[: WEIGHING.usual_rows]) + np.finfo(float).eps
    costs = np.maximum(curvature(rows), WEIGHING.least_curvature * usual.mean())
    is_weighted = len(model.alphas) == 1 and model.loss is not SQUARED
    return costs, np.median(usual) / costs if is_weighted else ones


def _plain_process(
    model: Model, noise: float, rows: Matrix, backend: Backend
) -> tuple[Process, Matrix]:
    """A Matérn process that takes from the fit only which columns matter, and the rows' points."""
    sources, trained = model.kernel.sources, model.probe[: WEIGHING.usual_rows]
    effects, n_numbers = total_effects(model, backend), len(sources) - model.kernel.n_labels
    weights = np.sqrt(np.sum(effects / (effects.sum(axis=0) + np.finfo(float).tiny), axis=1))
    weights = (weights + WEIGHING.plain_floor * (weights[sources].mean() or 1))[sources]
    weights /= np.bincount(sources)[sources]
    noise = max(noise, WEIGHING.least_noise)
    length = np.interp(np.log(noise), np.log(WEIGHING.plain_noises), WEIGHING.plain_lengths)
    weights /= weights.sum() * length**2
    points = np.vstack([trained, rows])
    for column, weight in zip(points.T[:n_numbers], weights, strict=False):
        ordered = np.sort(column)
        column[:] = np.searchsorted(ordered, column) + np.searchsorted(ordered, column, "right")
        column *= np.sqrt(weight) / (column.std() or 1)
    form = (Term(PROFILES["matern52"], n_numbers, tuple(2 * weights[n_numbers:])),)
    known, asked = np.split(points, [len(trained)])
    share = len(known) / max(model.ranges.n_rows if model.ranges else 0, len(known))
    noises = np.full(len(known), noise)
    return Process.given(form, known, noises, share, True, backend), asked


def _unexplained(model: Model, process: Process) -> float:
    """A typical label's noise over the kernel's size."""
    return float(process.noise / (model.kernel.kernel.diagonal(process.points).mean() or 1))
