"""Finding effects of single values, which only a large table shows and no few centres can hold.

A day, a postcode or a round sum may have an effect that its neighbours along the column lack. That
is one more term of the kernel, τ² between rows of equal value. Its matrix is block diagonal, so it
is fitted to what the centres miss by sums over the rows, with τ² from its likelihood.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import TINY, Indices, Mask, Vector
from spectrate.losses import SQUARED, Loss
from spectrate.model.values import ValueEffects, comparable
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut


@dataclass(frozen=True)
class ValueSearch:
    least_evidence: float = 5.0  # Nats. Hundreds of columns seldom have so much by chance.
    fewest_values: int = 3  # Two lie on a trend.
    trials: int = 16  # Of τ², a factor of e apart, from the least that all the rows could show.
    steps: int = 4  # Of Newton's method, under a loss other than the squared one,
    longest_step: float = 1.5  # each of which moves a score by no more than this.
    shares: tuple[float, ...] = (0, 0.5, 1)  # Neighbours may have caught some or all of an effect.


VALUE_SEARCH = ValueSearch()


def value_effects(
    loss: Loss, rows: Sample, scores: Vector, left_out: LeftOut
) -> tuple[tuple[ValueEffects, ...], LeftOut]:
    """The effects that left-out rows confirm, and those rows' residuals with them.

    `rows` are encoded, with one target. Their `scores` are from a fit that has memorised none.
    """
    judged = left_out.judged.origins
    assert judged is not None
    held = replace(rows[judged], weights=left_out.judged.weights)
    held_scores = loss.link(held.Y - left_out.residuals)
    # Of a row that stands for several observations, only some may be held.
    seen_weights = np.maximum(rows.weights - np.bincount(judged, held.weights, len(rows)), 0)
    fit, found = _Fit.of(loss, rows.Y[:, 0], rows.weights, scores), []
    for column in range(rows.X.shape[1]):
        values, codes = np.unique_inverse(comparable(rows.X[:, column]))
        # A lone observation's effect cannot be told from a long tail of the noise.
        is_repeated = np.bincount(codes, rows.observations) > 1
        if is_repeated.sum() < VALUE_SEARCH.fewest_values:
            continue
        if (ridge := fit.likeliest_ridge(codes, is_repeated, rows.observations)) is None:
            continue
        from_seen = np.where(is_repeated, fit.effects(codes, ridge, seen_weights), 0)
        tried, shares = from_seen[codes[judged], None], VALUE_SEARCH.shares
        errors = [held.mean(loss.deviance(held.Y, held_scores + s * tried)) for s in shares]
        if share := shares[np.argmin(errors)]:
            effects = np.where(is_repeated, share * fit.effects(codes, ridge, rows.weights), 0)
            found.append(ValueEffects(column, values[is_repeated], effects[is_repeated]))
            held_scores = held_scores + share * tried
            fit = _Fit.of(loss, fit.y, rows.weights, fit.scores + effects[codes])
    if not found:
        return (), left_out
    return tuple(found), replace(left_out, residuals=held.Y - loss.mean(held_scores))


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
        return (
            ridges[evidence.argmax()].item()
            if evidence.max() > VALUE_SEARCH.least_evidence
            else None
        )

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
