"""Finding effects of single values, which only a large table shows and no few centres can hold.

A day, a postcode or a round sum may have an effect that its neighbours along the column lack. That
is one more term of the kernel, τ² between rows of equal value. Its matrix is block diagonal, so it
is fitted to what the centres miss by sums over the rows, with τ² from its likelihood.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import TINY, Indices, Mask, Matrix, Vector
from spectrate.losses import SQUARED, Loss
from spectrate.model.values import ValueEffects, comparable
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut


@dataclass(frozen=True)
class ValueSearch:
    least_evidence: float = 5.0  # Nats. Hundreds of columns seldom have so much by chance.
    fewest_values: int = 3  # Two lie on a trend.
    most_targets: int = 10  # Each costs passes over every column.
    trials: int = 16  # Of τ², a factor of e apart, from the least that all the rows could show.
    steps: int = 4  # Of Newton's method, under a loss other than the squared one,
    longest_step: float = 1.5  # each of which moves a score by no more than this.
    shares: tuple[float, ...] = (0, 0.5, 1)  # Neighbours may have caught some or all of an effect.


VALUE_SEARCH = ValueSearch()


def value_effects(
    loss: Loss, rows: Sample, scores: Matrix, left_out: LeftOut
) -> tuple[tuple[ValueEffects, ...], LeftOut]:
    """The effects that left-out rows confirm, and those rows' residuals with them.

    `rows` are encoded. Their `scores` are from a fit that has memorised none.
    """
    held = _Held.of(rows, left_out.judged)
    held_scores, found = loss.link(held.rows.Y - left_out.residuals).copy(), []
    fits = [_Fit.of(loss, y, rows.weights, own) for y, own in zip(rows.Y.T, scores.T, strict=True)]
    for column, values, codes, is_repeated in _columns_with_repeats(rows):
        for target, fit in enumerate(fits):
            if (ridge := fit.likeliest_ridge(codes, is_repeated, rows.observations)) is None:
                continue
            from_seen = np.where(is_repeated, fit.effects(codes, ridge, held.seen_weights), 0)
            tried = from_seen[codes[held.places]]
            if share := held.best_share(loss, target, held_scores[:, target], tried):
                effects = np.where(is_repeated, share * fit.effects(codes, ridge, rows.weights), 0)
                found.append(
                    ValueEffects(column, target, values[is_repeated], effects[is_repeated])
                )
                held_scores[:, target] += share * tried
                fits[target] = _Fit.of(loss, fit.y, rows.weights, fit.scores + effects[codes])
    if not found:
        return (), left_out
    return tuple(found), replace(left_out, residuals=held.rows.Y - loss.mean(held_scores))


def _columns_with_repeats(rows: Sample) -> Iterator[tuple[int, Vector, Indices, Mask]]:
    """Each with its values, the rows' places among those, and which are seen more than once.

    A lone observation's effect cannot be told from a long tail of the noise.
    """
    for column in range(rows.X.shape[1]):
        values, codes = np.unique_inverse(comparable(rows.X[:, column]))
        is_repeated = np.bincount(codes, rows.observations) > 1
        if is_repeated.sum() >= VALUE_SEARCH.fewest_values:
            yield column, values, codes, is_repeated


@dataclass(frozen=True)
class _Held:
    """The left-out rows, their places among all rows, and the weight that those have left."""

    rows: Sample
    places: Indices
    seen_weights: Vector

    @classmethod
    def of(cls, rows: Sample, judged: Sample) -> Self:
        assert judged.origins is not None
        # Of a row that stands for several observations, only some may be held.
        seen = np.maximum(rows.weights - np.bincount(judged.origins, judged.weights, len(rows)), 0)
        return cls(replace(rows[judged.origins], weights=judged.weights), judged.origins, seen)

    def best_share(self, loss: Loss, target: int, scores: Vector, change: Vector) -> float:
        y, shares = self.rows.Y[:, target], VALUE_SEARCH.shares
        return min(shares, key=lambda s: self.rows.mean(loss.deviance(y, scores + s * change)))


@dataclass(frozen=True)
class _Fit:
    """The rows' scores, with the slope and the curvature of the log likelihood in each."""

    loss: Loss
    y: Vector
    scores: Vector
    slopes: Vector
    curvatures: Vector

    @classmethod
    def of(cls, loss: Loss, y: Vector, weights: Vector, scores: Vector) -> Self:
        means = loss.mean(scores)
        return cls(loss, y, scores, weights * (y - means), weights * loss.curvature(means))

    def likeliest_ridge(self, codes: Indices, is_used: Mask, counts: Vector) -> float | None:
        """The noise over τ², given evidence of any effects. A row is `counts` observations."""
        slopes, curvatures = np.bincount(codes, self.slopes), np.bincount(codes, self.curvatures)
        shares = self.curvatures / (curvatures[codes] + TINY)
        within = self.slopes - shares * slopes[codes]
        freedom = self.curvatures @ (1 - shares / counts)
        noise = (within @ (within / counts) + TINY) / (freedom + TINY)
        slopes, curvatures = slopes[is_used], curvatures[is_used]
        ridges = (curvatures.sum() + TINY) * np.exp(-np.arange(VALUE_SEARCH.trials))[:, None]
        gains = slopes**2 / (noise * (curvatures + ridges)) - np.log1p(curvatures / ridges)
        evidence = gains.sum(axis=1) / 2
        is_evident = evidence.max() > VALUE_SEARCH.least_evidence
        return ridges[evidence.argmax()].item() if is_evident else None

    def effects(self, codes: Indices, ridge: float, weights: Vector) -> Vector:
        """Each value's, from the rows at these weights."""
        effects = np.zeros(codes.max() + 1)
        steps, reach = (
            (1, np.inf) if self.loss is SQUARED else (VALUE_SEARCH.steps, VALUE_SEARCH.longest_step)
        )
        for _ in range(steps):
            moved = self.of(self.loss, self.y, weights, self.scores + effects[codes])
            slopes = np.bincount(codes, moved.slopes) - ridge * effects
            curvatures = np.bincount(codes, moved.curvatures) + ridge
            effects += np.clip(slopes / curvatures, -reach, reach)
        return effects
