"""What a column's exact values add to a score, beyond any trend along it."""

from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Matrix, Vector


@dataclass(frozen=True)
class ValueEffects:
    """The mean of a term that ties rows of equal value, such as those of one day or one price.

    `values` are those of the encoded `column`, in increasing order. Any other value adds nothing.
    """

    column: int
    target: int
    values: Vector
    effects: Vector

    def __post_init__(self) -> None:
        if not len(self.values) or self.values.shape != self.effects.shape:
            raise ValueError("the effects do not fit their values")

    def __call__(self, X: Matrix) -> Vector:
        wanted = comparable(X[:, self.column])
        places = np.searchsorted(self.values[:-1], wanted)
        return np.where(self.values[places] == wanted, self.effects[places], 0)


def comparable(column: Vector) -> Vector:
    """In float32, so that a value is the same in whichever precision it was saved."""
    with np.errstate(over="ignore"):
        return column.astype(np.float32)
