"""From the scores of class indicators to calibrated probabilities."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from spectrate.arrays import Matrix, Vector
from spectrate.model.record import Validation


@dataclass(frozen=True)
class Classes:
    """A classifier's labels, whose logits are slope·scores + offsets."""

    labels: NDArray[Any]
    slope: float
    offsets: Vector

    @classmethod
    def calibrate(cls, labels: NDArray[Any], held: Validation) -> Self:
        """The slope and offsets with the least log loss on the left-out scores."""
        scores, n = _all_classes(held.predictions), held.counts.sum()
        truth = np.round(_all_classes(held.targets)).clip(0, 1)
        # One imagined row of each class keeps a perfect separation from claiming certainty.
        truth = (n * truth + 1) / (n + truth.shape[1])
        weights = held.weights[:, None] / held.weights.sum()

        def loss(parameters: Vector) -> tuple[float, Vector]:
            logs = scipy.special.log_softmax(parameters[0] * scores + parameters[1:], axis=1)
            by_logits = weights * (np.exp(logs) * truth.sum(axis=1, keepdims=True) - truth)
            gradient = np.append(np.sum(by_logits * scores), by_logits.sum(axis=0))
            return -np.sum(weights * truth * logs), gradient

        start = np.append(2.0, np.zeros(scores.shape[1]))
        bounds = [(0.1, None)] + [(None, None)] * scores.shape[1]
        best = scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).x
        return cls(labels, float(best[0]), best[1:])

    def probabilities(self, scores: Matrix) -> Matrix:
        logits = self.slope * _all_classes(scores) + self.offsets
        return np.asarray(scipy.special.softmax(logits, axis=1))


def _all_classes(scores: Matrix) -> Matrix:
    """Two classes are fitted by the second's indicator alone."""
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
