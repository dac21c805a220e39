"""From a classifier's scores to probabilities and sets, both calibrated on left-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.losses import SQUARED, Loss
from spectrate.model.conformal import Conformal
from spectrate.model.record import Model
from spectrate.rows.sample import Sample


@dataclass(frozen=True)
class Beliefs:
    """What a calibration believes before it sees rows. A slope's doubt is of its logarithm."""

    logit_slope: tuple[float, float] = (1.0, 0.5)  # Log odds are nearly right as they are,
    indicator_slope: tuple[float, float] = (4.0, 1.5)  # but least squares knows no certainty.
    size_power: float = 1.0  # The doubt in the power of their sizes that the classes' odds lack,
    offset: float = 0.3  # and in a class's own offset, which a rare class cannot show.
    reach: float = 8.0  # In those doubts. It keeps the search among finite numbers.


BELIEFS = Beliefs()


@dataclass(frozen=True)
class Classes:
    """A classifier's labels, whose logits are slope·scores + offsets.

    Two classes have one score, the second's. `class_weight` is as stated, in the labels' order,
    and is part of the offsets already. Scores that are the log odds of each class `against_rest`
    count as the log probabilities that they imply, since only those would need no calibration.
    """

    labels: NDArray[Any]
    slope: float
    offsets: Vector
    class_weight: str | Vector | None = None
    against_rest: bool = False

    @classmethod
    def calibrate(cls, labels: NDArray[Any], loss: Loss, held: Sample) -> Self:
        """The likeliest slope and offsets (Platt, 1999), for rows whose X is left-out scores."""
        against_rest = loss is not SQUARED and len(labels) > 2
        scores, truth = _all_scores(held.X, against_rest), _all_indicators(held.Y)
        n = held.n_observations
        weights = n * held.weights / held.weights.sum()
        sizes = (weights @ truth + 1) / (n + len(labels))
        # One imagined row, of any class, keeps a perfect separation from claiming certainty.
        truth = (n * truth + sizes) / (n + 1)
        usual, doubt = BELIEFS.indicator_slope if loss is SQUARED else BELIEFS.logit_slope
        trend = BELIEFS.size_power * (np.log(sizes) - np.log(sizes).mean())
        # A lone indicator's score is neutral at a half.
        middle = np.array([0.5, 0.0]) if loss is SQUARED and len(labels) == 2 else 0.0

        def unpacked(normals: Vector) -> tuple[float, Vector]:
            slope = float(usual * np.exp(doubt * normals[0]))
            return slope, slope * middle + normals[1] * trend + BELIEFS.offset * normals[2:]

        def surprise(normals: Vector) -> tuple[float, Vector]:
            slope, offsets = unpacked(normals)
            logs = scipy.special.log_softmax(slope * scores + offsets, axis=1)
            pulls = weights[:, None] * (np.exp(logs) - truth)
            by_offsets = pulls.sum(axis=0)
            by_slope = slope * (np.vdot(pulls, scores) + np.sum(by_offsets * middle))
            gradient = np.append(
                [doubt * by_slope, by_offsets @ trend], BELIEFS.offset * by_offsets
            )
            return normals @ normals / 2 - weights @ np.vecdot(truth, logs), gradient + normals

        start = np.zeros(len(labels) + 2)
        bounds = [(-BELIEFS.reach, BELIEFS.reach)] * len(start)
        best = scipy.optimize.minimize(surprise, start, jac=True, bounds=bounds, tol=1e-6).x
        return cls(labels, *unpacked(best), against_rest=against_rest)

    def weighted(self, class_weight: str | Vector | None, sizes: Vector) -> Self:
        """As if each class were its weight times as common as its size: Bayes's rule."""
        if class_weight is None:
            return self
        weights = class_weight
        if isinstance(weights, str):
            weights = np.divide(1, sizes, np.ones(len(sizes)), where=sizes > 0)
        shifts = np.log(np.maximum(weights / weights.max(), np.finfo(float).tiny))
        return replace(self, offsets=self.offsets + shifts, class_weight=class_weight)

    def logits(self, scores: Matrix) -> Matrix:
        """A column for each class."""
        return self.slope * _all_scores(scores, self.against_rest) + self.offsets

    def probabilities(self, scores: Matrix) -> Matrix:
        return np.asarray(scipy.special.softmax(self.logits(scores), axis=1))

    def surprises(self, held: Sample) -> Vector:
        """The log loss of each row, whose X is its scores."""
        logs = scipy.special.log_softmax(self.logits(held.X), axis=1)
        return np.asarray(-logs[np.arange(len(held)), class_positions(held.Y)])

    def hits(self, held: Sample) -> Mask:
        """Whether each row, whose X is its scores, is classed rightly."""
        return np.asarray(self.logits(held.X).argmax(axis=1) == class_positions(held.Y))

    def least_probability(self, held: Sample, level: float) -> float:
        """What the true class's probability reaches in a share `level` of new rows.

        Sets cut there are the smallest that hold so often (Sadinle, Lei and Wasserman, 2019).
        """
        surprises = self.surprises(held)[:, None]
        [most] = Conformal.of(surprises, held.observations, held.groups).ceiling(level)
        return float(np.exp(-most) * (1 - 1e-9))  # Equal rows must not differ by rounding.


def left_out_scores(model: Model) -> Sample:
    """The rows that validated a classifier, with their left-out scores for X."""
    held = model.validated
    scores = model.loss.link(held.predictions)
    return Sample(scores, held.targets, held.weights, held.groups, counts=held.counts)


def _all_scores(scores: Matrix, against_rest: bool) -> Matrix:
    if against_rest:
        return np.asarray(scipy.special.log_expit(scores))
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def _all_indicators(Y: Matrix) -> Matrix:
    return np.round(np.hstack([1 - Y, Y]) if Y.shape[1] == 1 else Y)


def class_positions(Y: Matrix) -> Indices:
    """Each row's class, from its indicators."""
    return np.asarray(_all_indicators(Y).argmax(axis=1))
