"""The prediction along one column, averaged over the others: partial dependence, with a band."""

from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from spectrate.acting.background import representatives, training_rows
from spectrate.acting.columns import Column
from spectrate.acting.process import Process
from spectrate.acting.results import Effect
from spectrate.acting.scales import AnswerScale
from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends import Backend
from spectrate.estimators.fitted import Fitted
from spectrate.model.record import Model


@dataclass(frozen=True)
class Sweep:
    rows: int = 64  # Chosen to stand for the training rows, which as many random ones would not.
    steps: int = 24  # So many even steps show the tails, and as many quantiles show the crowd.
    levels: int = 20  # Rarer levels would not fit in a figure.
    widest_logit: float = 3.0  # A band that reaches further says no more.


SWEEP = Sweep()


@dataclass(frozen=True)
class Effects:
    """Call it on a column. Those of one model share the costly part of their bands."""

    fitted: Fitted
    scale: AnswerScale
    backend: Backend

    def __call__(self, column: Column, values: Any = None, level: float = 0.9) -> Effect:
        fitted, background, scale = self.fitted, self._background, self.scale
        column.require_values()
        usual = training_rows(fitted.models)[:, column.places]
        parts = usual[_grid(column, usual)] if values is None else column.encode(values)
        means, deviations = [], []
        for part in parts:
            rows = background.copy()
            rows[:, column.places] = part
            means.append(fitted.scores(self.backend, rows))
            deviations.append(fitted.by_target(partial(self._deviations, rows)))
        reach = NormalDist().inv_cdf((1 + level) / 2) * np.array(deviations)
        if (loss := fitted.models[0].loss).is_for_classes and reach.shape[1] > 1:
            # The posterior of many classes is that of their indicators, and not of their log-odds.
            slopes = loss.curvature(loss.mean(np.array(means))).mean(axis=1)
            reach = np.minimum(reach / (slopes + np.finfo(float).eps), SWEEP.widest_logit)
        curves = [scale(np.array(means)).mean(axis=1), *_band(scale, np.array(means), reach)]
        middle, low, high = map(scale.shaped, curves)
        values, quantity = column.values(parts), scale.quantity
        return Effect(column.name, values, middle, low, high, level, quantity, scale.outputs)

    @cached_property
    def _background(self) -> Matrix:
        rows = representatives(self.fitted.models, SWEEP.rows, self.backend)
        return np.asarray(self.fitted.kernel.filled(rows))

    @cached_property
    def _processes(self) -> dict[tuple[int, float], Process]:
        return {
            (id(model), alpha): Process.of(model, alpha, self.backend)
            for model in self.fitted.models
            for alpha in set(_alphas(model))
        }

    def _deviations(self, rows: Matrix, model: Model) -> Vector:
        """Those of the process's mean over the rows, for each target."""
        points, own = model.kernel.embed(rows), set(_alphas(model))
        variances = {a: self._processes[id(model), a].variance_of_mean(points) for a in own}
        return np.asarray(np.sqrt(_amplitudes(model) * [variances[a] for a in _alphas(model)]))


def _alphas(model: Model) -> list[float]:
    """A few, however many targets there are."""
    return list(map(float, model.posterior.alphas if model.posterior else model.alphas))


def _amplitudes(model: Model) -> Vector:
    """From the kernel's units to the target's. Format 1 files have only their errors to go by."""
    if model.amplitudes is not None:
        return model.amplitudes
    return (model.validation.mse if model.validation else np.nan) / model.alphas


def _band(scale: AnswerScale, means: Matrix, reach: Matrix) -> tuple[Matrix, Matrix]:
    """The average answers, as each target's mean in turn moves by its `reach` either way."""
    middle = scale(means).mean(axis=1)
    below, above = np.zeros((2, *middle.shape))
    for move in np.eye(reach.shape[1]):
        shifts = [scale(means + sign * (move * reach)[:, None]).mean(axis=1) for sign in (-1, 1)]
        below += (middle - np.minimum(*shifts)) ** 2
        above += (np.maximum(*shifts) - middle) ** 2
    return scale.possible(middle - np.sqrt(below)), scale.possible(middle + np.sqrt(above))


def _grid(column: Column, parts: Matrix) -> Indices:
    """Training rows whose values of the column cover its range, or are its commonest levels."""
    numbers = column.numbers(parts)
    known = np.flatnonzero(~np.isnan(numbers))
    distinct, firsts, counts = np.unique(numbers[known], return_index=True, return_counts=True)
    if column.kind == "category":
        kept = np.sort(np.argsort(-counts, kind="stable")[: SWEEP.levels])
        # An ordered category's first part is its rank.
        ranks = parts[known[firsts[kept]], 0] if column.treatment.ranks else kept
        return np.asarray(known[firsts[kept[np.argsort(ranks, kind="stable")]]])
    if len(distinct) <= 2 * SWEEP.steps:
        return known[firsts]
    shares = np.linspace(0, 1, SWEEP.steps)
    wanted = np.append(np.quantile(numbers[known], shares), distinct[0] + shares * np.ptp(distinct))
    return np.asarray(known[firsts[np.unique(np.abs(distinct[:, None] - wanted).argmin(axis=0))]])
