"""The measures of error that a forecast can be stated in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix


@dataclass(frozen=True)
class Loss:
    """A loss of each row, whose mean falls as the working squared error to this `power`."""

    of: Callable[[Matrix], Matrix]
    power: float


LOSSES = {"mse": Loss(np.square, 1.0), "mae": Loss(np.abs, 0.5)}
ROOTS = {"rmse": "mse"}  # Metrics that are the square root of a mean loss.
