"""Shapley values of the user's columns, from walks in random orders.

A set of columns is worth the mean prediction when they take a row's values and the others those of
a background row (Lundberg and Lee, 2017; Janzing, Minorics and Blöbaum, 2020). Each walk is paired
with its reverse (Mitchell, Cooper, Frank and Holmes, 2022), so one pair for each background row is
already exact for any sum of effects of one or two columns.
"""

import math
from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from spectrate.acting.background import representatives, training_rows
from spectrate.acting.scales import AnswerScale
from spectrate.acting.walks import Walks, has_structure, steps_along
from spectrate.arrays import Indices, Matrix, Vector
from spectrate.backends import Backend
from spectrate.estimators.fitted import Fitted
from spectrate.progress import progress
from spectrate.rows.features import dense
from spectrate.threads import spans


@dataclass(frozen=True)
class WalkBudget:
    tolerance: float = 0.01  # The sampling error to aim for, over the contributions' size.
    usual_walks: int = 128  # Fewer background rows stand poorly for the training rows,
    fewest_walks: int = 32  # but wide tables must make do, at a few milliseconds a row.
    usual_terms: int = 2  # That is for so many radial terms, each of which has walks of its own.
    dear_rows: int = 64  # Where each stop is a whole prediction, walks from one row can share them.
    most_walks: int = 2**14
    # Up to this many columns the tolerance is met whatever it takes. Beyond, a walk is longer and
    # each column's share smaller, so the walks that are allowed fall with the width to this power.
    narrow: int = 8
    narrow_walks: int = 4096
    falling: float = 5.3
    small_model: int = 3000  # With fewer kernel values in a prediction, more walks are allowed.
    pilot: tuple[int, int] = (16, 8)  # The rows and background rows on which the error is measured.
    walks_at_once: int = 128
    steps_at_once: int = 2**20


BUDGET = WalkBudget()


@dataclass(frozen=True)
class Explainer:
    """Every row takes the same walks, so its values do not depend on the rows that come with it.

    `error` is their estimated sampling error, over their root mean square.
    """

    fitted: Fitted
    scale: AnswerScale
    walks: Walks
    backend: Backend
    error: float = 0.0

    @classmethod
    def plan(
        cls,
        fitted: Fitted,
        scale: AnswerScale,
        backend: Backend,
        background: Matrix | None = None,
        tolerance: float | None = None,
    ) -> Self:
        """With as many walks as the error of a few trial ones calls for."""
        rows, rng = training_rows(fitted.models), np.random.default_rng(0)
        columns = np.unique_inverse(fitted.kernel.sources)[1]
        n_columns, (n_rows, n_starts) = int(columns.max()) + 1, BUDGET.pilot
        starts = rows[::-1] if background is None else rng.permutation(background)
        starts = starts[np.arange(n_starts) % len(starts)]
        trial = Walks(starts, columns, *_random_walks(n_starts, 2, n_columns, rng))
        variance = cls(fitted, scale, trial, backend)._relative_variance(rows[:n_rows])

        needed = max(variance / (tolerance or BUDGET.tolerance) ** 2, BUDGET.usual_walks)
        count = int(min(needed, BUDGET.most_walks if tolerance else _affordable(fitted, n_columns)))
        every = (math.factorial(n_columns) + 1) // 2  # Orders, without their reverses.
        if background is None:
            size = BUDGET.usual_walks if count >= every * BUDGET.usual_walks else count
            size = size if all(map(has_structure, fitted.models)) else min(size, BUDGET.dear_rows)
            background = representatives(fitted.models, size, backend)
        rounds = math.ceil(count / len(background))
        if every <= rounds:
            walks = Walks(background, columns, *_every_walk(len(background), n_columns))
            return cls(fitted, scale, walks, backend)
        walks = Walks(background, columns, *_random_walks(len(background), rounds, n_columns, rng))
        return cls(fitted, scale, walks, backend, math.sqrt(variance / len(walks)))

    @property
    def baseline(self) -> Vector:
        """The mean answer over the background, for each output."""
        return np.asarray(self._answers(self.walks.background).mean(axis=0))

    def __call__(self, features: Matrix) -> Matrix:
        """The values at encoded rows: by row, the user's column and output."""
        kernel, walks, baseline = self.fitted.kernel, self.walks, self.baseline
        values = np.zeros((features.shape[0], len(kernel.names), len(baseline)))
        per_row = 2 * BUDGET.walks_at_once * walks.orders.shape[1] * len(self.fitted.owners)
        batches = spans(len(values), min(BUDGET.steps_at_once // per_row + 1, 256))
        for batch in progress(batches, "explaining"):
            rows = kernel.filled(dense(features[batch]))
            parts = map(walks.part, spans(len(walks), BUDGET.walks_at_once))
            means = sum(self._by_walk(part, rows).sum(axis=1) for part in parts) / len(walks)
            totals = self._answers(rows) - baseline
            values[batch, np.unique(kernel.sources)] = _adding_up(np.asarray(means), totals)
        return values

    def _answers(self, rows: Matrix) -> Matrix:
        return self.scale(self.fitted.scores(self.backend, rows))

    def _by_walk(self, walks: Walks, rows: Matrix) -> Matrix:
        """What each column adds on each pair of walks: by row, walk, column and output."""
        fitted, backend = self.fitted, self.backend
        steps = fitted.by_target(lambda model: steps_along(model, walks, rows, backend))
        here, there = fitted.scores(backend, walks.background), fitted.scores(backend, rows)
        ends = np.stack(np.broadcast_arrays(here[walks.starts], there[:, None]), axis=2)
        stops = np.concatenate([ends[:, :, :, None], steps], axis=3).cumsum(axis=3)
        changes = np.diff(self.scale(stops), axis=3)
        turns = np.argsort(walks.orders, axis=1)[None, :, :, None]
        return np.take_along_axis(changes[:, :, 0] - changes[:, :, 1], turns, axis=2) / 2

    def _relative_variance(self, rows: Matrix) -> float:
        """That of one pair of walks, over the values' mean square. Needs two rounds."""
        by_walk = self._by_walk(self.walks, rows)
        first, second = by_walk[:, ::2], by_walk[:, 1::2]
        variances = np.sum(np.mean((first - second) ** 2, axis=1), axis=(0, 1)) / 2
        squares = np.sum(by_walk.mean(axis=1) ** 2, axis=(0, 1))
        return float(np.mean(variances / np.where(squares > 0, squares, np.inf)))


def _affordable(fitted: Fitted, n_columns: int) -> float:
    values = sum(m.expansion.work / max(m.expansion.centres.shape[1], 1) for m in fitted.models)
    walks = BUDGET.narrow_walks * min(BUDGET.narrow / n_columns, 1) ** BUDGET.falling
    walks = max(walks, BUDGET.fewest_walks) * max(BUDGET.small_model / max(values, 1), 1)
    forms = (model.kernel.kernel.nearness for model in fitted.models)
    terms = max(len(form) if isinstance(form, tuple) else 1 for form in forms)
    return float(min(walks * BUDGET.usual_terms / terms, BUDGET.most_walks))


def _random_walks(
    n_starts: int, rounds: int, n_columns: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    starts = np.repeat(np.arange(n_starts), rounds)
    return starts, rng.permuted(np.tile(np.arange(n_columns), (len(starts), 1)), axis=1)


def _every_walk(n_starts: int, n_columns: int) -> tuple[Indices, Indices]:
    orders = [order for order in permutations(range(n_columns)) if order <= order[::-1]]
    return np.repeat(np.arange(n_starts), len(orders)), np.tile(orders, (n_starts, 1))


def _adding_up(values: Matrix, totals: Matrix) -> Matrix:
    """Steps add up but for their rounding, which the columns share by their size."""
    sizes = np.abs(values).sum(axis=1, keepdims=True)
    shares = np.abs(values) / np.where(sizes > 0, sizes, 1)
    return np.asarray(values + shares * (totals - values.sum(axis=1))[:, None])
