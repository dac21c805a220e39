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
    trials: int = (
        16  # Of τ², a factor of e apart, from the least that all rows together could show.
    )
    steps: int = 4  # Of Newton's method, under a loss other than the squared one,
    longest_step: float = 1.5  # each of which moves a score by no more than this.
    shares: tuple[float, ...] = (0, 0.5, 1)  # Neighbours may have caught some or all of an effect.


SEARCH = ValueSearch()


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
    is_seen = np.bincount(judged, minlength=len(rows)) == 0
    fit, found = _Fit.of(loss, rows.Y[:, 0], rows.weights, scores), []
    for column in range(rows.X.shape[1]):
        values, codes, counts = _repeats(rows.X[:, column])
        is_repeated = (
            counts > 1
        )  # A lone row's effect cannot be told from a long tail of the noise.
        if is_repeated.sum() < SEARCH.fewest_values:
            continue
        if (ridge := fit.likeliest_ridge(codes, is_repeated)) is None:
            continue
        tried = (is_repeated * fit.effects(codes, ridge, is_seen))[codes[judged], None]
        errors = [held.mean(loss.deviance(held.Y, held_scores + s * tried)) for s in SEARCH.shares]
        if share := SEARCH.shares[np.argmin(errors)]:
            effects = share * is_repeated * fit.effects(codes, ridge)
            found.append(ValueEffects(column, values[is_repeated], effects[is_repeated]))
            held_scores = held_scores + share * tried
            fit = _Fit.of(loss, fit.y, fit.weights, fit.scores + effects[codes])
    if not found:
        return (), left_out
    return tuple(found), replace(left_out, residuals=held.Y - loss.mean(held_scores))


def _repeats(column: Vector) -> tuple[Vector, Indices, Indices]:
    return np.unique(comparable(column), return_inverse=True, return_counts=True)


@dataclass(frozen=True)
class _Fit:
    """The rows' scores, with the slope and the curvature of the log likelihood in each."""

    loss: Loss
    y: Vector
    weights: Vector
    scores: Vector
    slopes: Vector
    curvatures: Vector

    @classmethod
    def of(cls, loss: Loss, y: Vector, weights: Vector, scores: Vector) -> Self:
        means = loss.mean(scores)
        return cls(loss, y, weights, scores, weights * (y - means), weights * loss.curvature(means))

    def likeliest_ridge(self, codes: Indices, is_used: Mask) -> float | None:
        """The noise over τ², if there is evidence of any effects."""
        slopes, curvatures = np.bincount(codes, self.slopes), np.bincount(codes, self.curvatures)
        shares = self.curvatures / (curvatures[codes] + TINY)
        within = self.slopes - shares * slopes[codes]
        noise = (within @ within + TINY) / (self.curvatures @ (1 - shares) + TINY)
        slopes, curvatures = slopes[is_used], curvatures[is_used]
        ridges = (curvatures.sum() + TINY) * np.exp(-np.arange(SEARCH.trials))[:, None]
        gains = slopes**2 / (noise * (curvatures + ridges)) - np.log1p(curvatures / ridges)
        evidence = gains.sum(axis=1) / 2
        return ridges[evidence.argmax()].item() if evidence.max() > SEARCH.least_evidence else None

    def effects(self, codes: Indices, ridge: float, is_heeded: Mask | bool = True) -> Vector:
        """Each value's, from the rows that are heeded."""
        effects, weights = np.zeros(codes.max() + 1), self.weights * is_heeded
        steps, reach = (1, np.inf) if self.loss is SQUARED else (SEARCH.steps, SEARCH.longest_step)
        for _ in range(steps):
            moved = self.of(self.loss, self.y, weights, self.scores + effects[codes])
            slopes = np.bincount(codes, moved.slopes) - ridge * effects
            effects += np.clip(
                slopes / (np.bincount(codes, moved.curvatures) + ridge), -reach, reach
            )
        return effects
