"""What a fit minimises: Σ weight·deviance(y, f(x)) + α‖f‖².

To add a loss, subclass `Loss` and list it in `LOSSES`. Newton's method then fits it on every
solver, and `AutoKernelRidge(loss=name)` offers it. Each is an exponential family with its
canonical link (McCullagh and Nelder, Generalized Linear Models, 1989), so half the deviance has
the slope mean - y in the score f(x).
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import scipy

from spectrate.arrays import Matrix, Vector
from spectrate.errors import InputError
from spectrate.rows.sample import Sample

_NEAR_CERTAINTY = 1e-15  # Any nearer to 1, a probability is lost to rounding.
_LARGEST_EXPONENT = 300.0  # Even the square of its power is finite.
_LEAST_MEAN = float(np.exp(-_LARGEST_EXPONENT))
_ZERO_AS_SHARE = 0.2  # Of the mean: what is added to an amount so that it has a logarithm.
_LEAST_EXPOSURE = 1e-6  # Of the mean. Any less would lose a rate's digits, or divide by zero.
_MOST_EVENING = 100  # So that a row of next to no weight still has next to no say.
_MOST_MIXTURES = 16  # Of class indicators. Learning a kernel looks at no more targets at once.


class Loss(ABC):
    """Every array has a row for each observation and a column for each target."""

    name: ClassVar[str]
    is_for_classes: ClassVar[bool] = False  # Whether the targets are 0/1 indicators.
    least_target: ClassVar[float] = -np.inf

    @abstractmethod
    def mean(self, scores: Matrix) -> Matrix:
        """The target that is expected at each score."""

    @abstractmethod
    def link(self, means: Matrix) -> Matrix:
        """The inverse of `mean`. It is finite, even at the end of the targets' range."""

    @abstractmethod
    def curvature(self, means: Matrix) -> Matrix:
        """The slope of `mean`, which is both a row's working weight and its variance."""

    @abstractmethod
    def deviance(self, Y: Matrix, scores: Matrix) -> Matrix:
        """Twice the negative log likelihood, less that of a perfect prediction."""

    @abstractmethod
    def stand_in(self, rows: Sample) -> Matrix:
        """Targets whose least-squares fit wants the same kernel."""

    def stand_in_weights(self, rows: Sample) -> Vector:
        """The precisions of `stand_in`'s targets."""
        return rows.weights

    def checked(self, Y: Matrix) -> Matrix:
        """Y, or an InputError if this loss cannot score it."""
        if Y.size and Y.min() < self.least_target:
            raise InputError(
                f"the {self.name} loss needs a target that is never negative, but y has the "
                f"value {Y.min():g}"
            )
        return Y

    def worsened(self, Y: Matrix, scores: Matrix, factors: Matrix) -> Matrix:
        """Scores moved away from Y, until each deviance is about `factors` times as large."""
        slopes = 2 * (self.mean(scores) - Y)
        lengths = np.divide(self.deviance(Y, scores), slopes, np.zeros(Y.shape), where=slopes != 0)
        return np.asarray(scores + np.log(factors) * lengths)


class Squared(Loss):
    """Least squares. Its curvature is constant, so Newton's first step is the whole fit."""

    name = "squared"

    def mean(self, scores: Matrix) -> Matrix:
        return scores

    def link(self, means: Matrix) -> Matrix:
        return means

    def curvature(self, means: Matrix) -> Matrix:
        return np.ones_like(means)

    def deviance(self, Y: Matrix, scores: Matrix) -> Matrix:
        return np.square(Y - scores)

    def stand_in(self, rows: Sample) -> Matrix:
        return rows.Y


class Logistic(Loss):
    """Scores are the log odds of each class against the rest. A softmax then joins the classes."""

    name = "logistic"
    is_for_classes = True

    def mean(self, scores: Matrix) -> Matrix:
        return np.asarray(scipy.special.expit(scores))

    def link(self, means: Matrix) -> Matrix:
        return np.asarray(scipy.special.logit(means.clip(_NEAR_CERTAINTY, 1 - _NEAR_CERTAINTY)))

    def curvature(self, means: Matrix) -> Matrix:
        return means * (1 - means)

    def deviance(self, Y: Matrix, scores: Matrix) -> Matrix:
        return np.asarray(2 * np.logaddexp(0, (1 - 2 * Y) * scores))

    def stand_in(self, rows: Sample) -> Matrix:
        """A few random contrasts of the classes, in which each class counts by its size."""
        if (Y := rows.Y).shape[1] == 1:
            return Y
        shape = Y.shape[1], min(Y.shape[1] - 1, _MOST_MIXTURES)
        mixtures = np.random.default_rng(0).standard_normal(shape)
        return np.asarray(Y @ np.linalg.qr(mixtures - mixtures.mean(axis=0))[0])


class Poisson(Loss):
    """Scores are the logarithm of the mean, which it estimates for any amount, whole or not."""

    name = "poisson"
    least_target = 0.0

    def mean(self, scores: Matrix) -> Matrix:
        return np.exp(np.minimum(scores, _LARGEST_EXPONENT))

    def link(self, means: Matrix) -> Matrix:
        return np.log(np.maximum(means, _LEAST_MEAN))

    def curvature(self, means: Matrix) -> Matrix:
        return means

    def deviance(self, Y: Matrix, scores: Matrix) -> Matrix:
        excess = np.minimum(scores - self.link(Y), _LARGEST_EXPONENT)
        # In this form, a close fit keeps its digits.
        return np.asarray(2 * np.where(Y > 0, Y * (np.expm1(excess) - excess), self.mean(scores)))

    def stand_in(self, rows: Sample) -> Matrix:
        """About the logarithm. For a rate over a short exposure it is nearer the rate itself,
        so that its variance is still the inverse of its weight.
        """
        means, exposures = rows.mean(rows.Y), _relative_exposures(rows)[:, None]
        shares = _ZERO_AS_SHARE / np.clip(exposures, _LEAST_EXPOSURE, 1)
        logs = self.link(rows.Y + shares * means) - self.link((1 + shares) * means)
        return np.asarray((1 + shares) * logs)

    def stand_in_weights(self, rows: Sample) -> Vector:
        """Among zeros, more exposure makes a logarithm no steadier.

        A kernel that is told otherwise supplies the missing noise, by making its lengths vanish.
        """
        exposures, zeros = _relative_exposures(rows), np.mean(rows.Y == 0)
        evened = np.minimum(exposures ** max(1 - 2 * zeros, 0), _MOST_EVENING * exposures)
        evened *= rows.observations
        return np.asarray(evened * rows.weights.sum() / evened.sum())


def _relative_exposures(rows: Sample) -> Vector:
    """The weight of each row's observations, over the mean of those."""
    exposures = rows.weights / rows.observations
    return np.asarray(exposures / exposures.mean())


SQUARED, LOGISTIC, POISSON = Squared(), Logistic(), Poisson()
LOSSES: dict[str, Loss] = {loss.name: loss for loss in (SQUARED, LOGISTIC, POISSON)}
