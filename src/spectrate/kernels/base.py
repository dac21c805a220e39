"""What every kernel must do. Nothing above the backends asks which kind a kernel is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.kernels.profiles import Form

_DIAGONAL_BLOCK = 64  # A function of two blocks gives its diagonal only as part of a square.


class Kernel(ABC):
    """k(x, z) = form(embed(x), embed(z)).

    `embed` turns encoded rows into *points*. A backend evaluates `form` between points: blocks,
    products and, for a sum of terms, the gradient.
    """

    embed: Callable[[Matrix], Matrix]

    has_features: ClassVar[bool] = True  # False if rows are known only by their kernel values.
    is_trusted: ClassVar[bool] = True  # False if it may fail to be positive semidefinite.
    suits_float32: ClassVar[bool] = False  # True if its values are of order 1, and compiled.

    @property
    @abstractmethod
    def form(self) -> Form:
        """The kernel between points."""

    @property
    @abstractmethod
    def shape(self) -> Any:
        """What a user states to get a kernel of this kind, or None if it can only be learned."""

    @property
    def nearness(self) -> Form | None:
        """A form that is largest between the nearest points, if the kernel has a distance."""
        return None

    def diagonal(self, points: Matrix) -> Vector:
        """k(x, x) at each point."""
        form = self.form
        assert callable(form)
        blocks = np.array_split(points, len(points) // _DIAGONAL_BLOCK + 1)
        return np.concatenate([np.diag(form(block, block)) for block in blocks])

    def for_new_rows(self) -> "Kernel":
        """The kernel that a model keeps, once training is over."""
        return self
