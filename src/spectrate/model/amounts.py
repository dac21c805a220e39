"""Deviations and quantiles of a count or an amount, whose spread and shape change with its mean.

The variance is a sum of three: the loss's own, as of a Poisson count; a share of the mean, as of a
negative binomial one; and the process's doubt about the score. Residuals in those units are
still more lopsided near zero, so each band of means has conformal quantiles of its own.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import scipy

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends import Backend
from spectrate.model.conformal import Conformal
from spectrate.model.intervals import CALIBRATING, column_effects, input_doubt
from spectrate.model.record import Model, Validation


@dataclass(frozen=True)
class Banding:
    fewest_units: int = 150  # In a band. Fewer would show its shape less well than a wider one,
    in_tail: int = 12  # and so many must lie beyond the quantile, or it would be mostly chance.
    most_bands: int = 16
    steps: int = 8  # Of reweighting, as the variance's own fit depends on it.
    least_mean: float = 1e-3  # Of the average. One surprise below that would set every variance.
    most_doubt: float = 3.0  # In the score. A bound that is wider still says no more.


BANDING = Banding()


@dataclass(frozen=True)
class AmountIntervals:
    """For a model of one target. `sizes` multiply the variance's three parts."""

    sizes: Vector
    ceiling: float  # The largest of the process's variances that validation says much about.
    effects: Matrix

    @classmethod
    def calibrate(cls, model: Model, backend: Backend) -> Self:
        held = model.validated
        ceiling = float(np.quantile(held.variances, CALIBRATING.tested_share))
        parts = _parts(model, held.predictions, np.minimum(held.variances, ceiling))
        squares, units = held.residuals[:, 0] ** 2, parts.mean(axis=0) + np.finfo(float).tiny
        parts, roots, unit = parts / units, np.sqrt(held.counts), squares.mean() or 1.0
        fitted = parts.mean(axis=1)
        for _ in range(BANDING.steps):
            scales = roots / fitted
            sizes = scipy.optimize.nnls(parts * scales[:, None], squares / unit * scales)[0] + 1e-9
            fitted = np.sqrt(fitted * (parts @ sizes))  # Halfway, or the steps may swing.
        sizes *= np.average(squares / (parts @ sizes), weights=held.counts) or 1e-100
        return cls(sizes / units, ceiling, column_effects(model, backend))

    def deviations(self, model: Model, block: Matrix, backend: Backend) -> Matrix:
        """At a block of encoded rows: the mean, and the deviation of a new observation."""
        scores, tested, doubts = self._moments(model, block, backend)
        means = model.response(scores)
        return np.array([means, np.hypot(tested, model.response(scores + doubts) - means)])

    def quantiles(self, model: Model, block: Matrix, levels: Vector, backend: Backend) -> Matrix:
        """For each row: its mean, and its quantile at each level."""
        scores, tested, doubts = self._moments(model, block, backend)
        means, columns = model.response(scores), []
        for level in levels.tolist():
            multiples, zero_shares = self._by_band(model, level, model.loss.link(means))
            offsets = np.where(zero_shares > level, -means, multiples * tested)
            normal = NormalDist().inv_cdf(level)
            reach = model.response(scores + normal * doubts) - means
            offsets += np.sign(normal) * (np.hypot(offsets, reach) - np.abs(offsets))
            columns.append(np.maximum(means + offsets, model.loss.least_target))
        # Each level has its own bands, so quantiles could cross.
        found = np.sort(np.stack(columns, axis=1), axis=1)[:, np.argsort(np.argsort(levels))]
        targets = model.validated.targets
        found = np.round(found) if np.array_equal(targets, np.round(targets)) else found
        return np.concatenate([means[:, None], found], axis=1)

    def _moments(self, model: Model, block: Matrix, backend: Backend) -> Matrix:
        """The score, the deviation that validation supports, and the score's deviation beyond."""
        scores, variances = model.moments(block, model.kernel.embed(block), backend)
        assert model.amplitudes is not None
        doubts = model.amplitudes * np.maximum(variances - self.ceiling, 0)
        doubts += input_doubt(model, self.effects, block, model.amplitudes * variances)
        tested = self._deviations(model, model.response(scores), variances)
        return np.array([scores, tested, np.minimum(np.sqrt(doubts), BANDING.most_doubt)])

    def _deviations(self, model: Model, means: Matrix, variances: Matrix) -> Matrix:
        parts = _parts(model, means, np.minimum(variances, self.ceiling))
        return np.sqrt(parts @ self.sizes)[:, None]

    def _by_band(self, model: Model, level: float, scores: Matrix) -> tuple[Matrix, Matrix]:
        """At each score: the level's multiple of the deviation, and the share of zeros."""
        held = model.validated
        errors = held.residuals / self._deviations(model, held.predictions, held.variances)
        found = []
        for rows in _bands(held, level):
            groups = None if held.groups is None else held.groups[rows]
            conformal = Conformal.of(errors[rows], held.counts[rows], groups, held.is_forward)
            zeros = conformal.shares @ (held.targets[rows, 0] == model.loss.least_target)
            middle = np.median(model.loss.link(held.predictions[rows]))
            found.append([middle, conformal.quantiles(np.array([level])).item(), zeros])
        middles, multiples, zero_shares = np.array(found, float).T
        return np.interp(scores, middles, multiples), np.interp(scores, middles, zero_shares)


def _parts(model: Model, means: Matrix, variances: Matrix) -> Matrix:
    least = BANDING.least_mean * model.validated.targets.mean() + np.finfo(float).tiny ** 0.25
    slopes = model.loss.curvature(np.maximum(means, least))
    return np.hstack([slopes, slopes**2, slopes**2 * variances])


def _bands(held: Validation, level: float) -> list[Indices]:
    """The left-out rows by their predictions, in as many bands as have enough units each."""
    # Left out, the largest target has the least prediction. A slight shake hides that.
    spread = held.residuals.std() / (held.targets.mean() or 1)
    doubt = CALIBRATING.blur * spread / len(held.targets) ** 0.5
    shakes = np.exp(doubt * np.random.default_rng(0).standard_normal(len(held.targets)))
    order = np.argsort(held.predictions[:, 0] * shakes, kind="stable")
    units = np.arange(len(order)) if held.groups is None else held.groups
    needed = max(BANDING.fewest_units, BANDING.in_tail / min(level, 1 - level))
    for count in range(min(int(len(np.unique(units)) / needed), BANDING.most_bands), 1, -1):
        bands = np.array_split(order, count)
        if min(len(np.unique(units[rows])) for rows in bands) >= needed:
            return [*bands]
    return [order]
