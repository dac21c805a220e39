"""Actual and predicted values of one target, left out in a fit or met later, and their errors."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.estimators.fitted import Fitted
from spectrate.losses import POISSON
from spectrate.model.classes import class_positions
from spectrate.model.record import Model

Kind: TypeAlias = Literal["plain", "log", "count", "classes"]
_LEAST_PROBABILITY = 1e-15  # What a class that the model does not know is taken to have.


class Mean(NamedTuple):
    value: float
    error: float  # The standard error.

    def widened(self, design_effect: float) -> "Mean":
        return Mean(float(self.value), float(self.error * design_effect**0.5))


@dataclass(frozen=True)
class Outcomes:
    """In the target's own units. For classes, `actual` holds their positions, with -1 for one
    that the model does not know, and `predicted` has a column of probabilities for each.
    """

    kind: Kind
    actual: NDArray[Any]
    predicted: Matrix
    weights: Vector
    groups: Indices | None = None

    @classmethod
    def left_out(cls, fitted: Fitted, target: int) -> Self | None:
        """A random sample of the rows that validation judged, if there was any."""
        (model, place), kind = model_of(fitted, target), kind_of(fitted, target)
        if (held := model.validation) is None:
            return None
        if fitted.classes is not None:
            predicted = fitted.classes.probabilities(model.loss.link(held.predictions))
            return cls(kind, class_positions(held.targets), predicted, held.weights, held.groups)
        means = held.predictions if model.limits is None else held.predictions.clip(*model.limits)
        both = np.array([held.targets[:, place], means[:, place]])
        actual, predicted = np.exp(both) if kind == "log" else both
        return cls(kind, actual, predicted, held.weights, held.groups)

    @property
    def misses(self) -> Vector:
        """Predicted less actual, of the logarithms if those were fitted."""
        if self.kind == "log":
            return np.asarray(np.log(self.predicted / self.actual))
        return np.asarray(self.predicted - self.actual)

    def of_actual(self, by_class: Matrix) -> Vector:
        """Each row's entry for its own class, which is 0 if the model does not know that."""
        return np.where(self.actual >= 0, by_class[np.arange(len(by_class)), self.actual], 0)

    def losses(self) -> dict[str, Vector]:
        """Each row's, by name. The first is the one that the fit minimised."""
        if self.kind == "classes":
            chances = self.of_actual(self.predicted)
            is_wrong = self.predicted.argmax(axis=1) != self.actual
            surprises = -np.log(np.maximum(chances, _LEAST_PROBABILITY))
            return {"log_loss": surprises, "error": is_wrong.astype(float)}
        misses = {"mse": self.misses**2, "mae": np.abs(self.misses)}
        if self.kind == "count":
            deviances = POISSON.deviance(self.actual, POISSON.link(self.predicted))
            return {"deviance": deviances, **misses}
        return misses

    def mean(self, values: Vector) -> Mean:
        """The rows of a group err together, so they count as one for the standard error."""
        shares = self.weights / self.weights.sum()
        value = float(shares @ values)
        sways = shares * (values - value)
        if self.groups is not None:
            sways = np.bincount(np.unique_inverse(self.groups)[1], sways)
        return Mean(value, float(np.linalg.norm(sways)))

    def guessed(self) -> Self:
        """The same rows, with the best prediction that ignores their columns."""
        if self.kind == "classes":
            totals = np.bincount(self.actual, self.weights, self.predicted.shape[1])
            guess = totals / totals.sum()
        elif self.kind == "log":
            guess = np.exp(self.mean(np.log(self.actual)).value)
        else:
            guess = np.array(self.mean(self.actual).value)
        return replace(self, predicted=np.broadcast_to(guess, self.predicted.shape))


def model_of(fitted: Fitted, target: int) -> tuple[Model, int]:
    """A target's model, and its place among that model's targets."""
    owner = fitted.owners[target]
    return fitted.models[owner], int(np.count_nonzero(fitted.owners[:target] == owner))


def kind_of(fitted: Fitted, target: int) -> Kind:
    if fitted.classes is not None:
        return "classes"
    if model_of(fitted, target)[0].loss is POISSON:
        return "count"
    return "log" if fitted.settings.log_target else "plain"


def promised(fitted: Fitted, target: int) -> dict[str, Mean]:
    """The losses that validation found: on all its rows, where the model records that."""
    if (outcomes := Outcomes.left_out(fitted, target)) is None:
        return {}
    model, place = model_of(fitted, target)
    means = {name: outcomes.mean(values) for name, values in outcomes.losses().items()}
    for name in means.keys() & {"mse", "mae", "deviance"}:
        means[name] = means[name]._replace(value=float(getattr(model.validated, name)[place]))
    return means
