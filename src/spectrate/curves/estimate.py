"""A number with its 90% interval."""

from typing import NamedTuple, Self

import numpy as np

from spectrate.arrays import Vector


class Estimate(NamedTuple):
    """A best guess, which is as likely too high as too low, and a 90% interval.

    Attributes
    ----------
    value, low, high : float
        The median, and the 5th and 95th centiles.
    checked : bool
        False for an answer further from the pilot than the benchmark has tested.

    Examples
    --------
    >>> import spectrate as sr
    >>> error = sr.Estimate(2.0, 1.5, 3.0)
    >>> f"{error:.1f}"
    '2.0 (1.5 to 3.0)'
    >>> float(error)
    2.0
    """

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Vector) -> Self:
        # Each quantile is one of the draws, so infinite draws need no arithmetic.
        return cls(*np.quantile(draws, [0.5, 0.05, 0.95], method="inverted_cdf").tolist())

    @property
    def checked(self) -> bool:
        """Whether the benchmark has tested answers this far from the pilot."""
        return not isinstance(self, UncheckedEstimate)

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return (
            f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})" if spec else str(self)
        )


class UncheckedEstimate(Estimate):
    """An answer further from the pilot than the benchmark has tested."""

    __slots__ = ()
