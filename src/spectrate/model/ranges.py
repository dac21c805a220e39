"""What the training rows were like, column by column, so that new rows can be told from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spectrate.arrays import Matrix, Vector, spread
from spectrate.encoding import Encoding

_SORTED_ENTRIES = 2**17
_TAIL, _TAIL_LENGTHS = 0.05, 10  # A long tail goes on well beyond its largest value so far.
_CLEAR = 0.3  # The least value, over the tail's start, of a column that keeps clear of zero.


@dataclass(frozen=True)
class Ranges:
    """For each encoded column that holds numbers, or for `usual_shares`, each of any kind."""

    low: Vector
    high: Vector
    deviations: Vector
    fences: Matrix  # Two rows, beyond which a value is not like the others at all.
    n_rows: int
    empty_shares: Vector  # How often a column holds what a gap is encoded as.
    rare_levels: Vector  # For each category, how many levels were seen only once or twice.

    @classmethod
    def of(cls, features: Matrix, encoding: Encoding | None) -> Self:
        n_numbers = features.shape[1] - (encoding.n_labels if encoding else 0)
        numbers, labels = features[:, :n_numbers], features[:, n_numbers:]
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        few = np.sort(spread(numbers, _SORTED_ENTRIES // max(n_numbers, 1) + 20), axis=0)
        tail = int(_TAIL * len(few))
        tails = _TAIL_LENGTHS * np.array([few[tail] - low, high - few[-1 - tail]])
        # A column that never varied has no effect, wherever it goes.
        reach = np.where(high > low, np.maximum(tails, high - low), np.inf)
        fences = np.array([low - reach[0], high + reach[1]])
        # A column that keeps well above zero is also broken if it falls to near zero, or below.
        clearance = np.divide(low, few[tail], np.zeros_like(low), where=(low > 0) & (high > low))
        least = low * clearance**2 / _TAIL_LENGTHS
        fences[0] = np.where(clearance > _CLEAR, np.maximum(fences[0], least), fences[0])
        counts = [np.bincount(codes.astype(int) + 1) for codes in labels.T]
        return cls(
            low,
            high,
            np.maximum(few.std(axis=0), (high - low) / np.sqrt(len(numbers))),
            fences,
            len(features),
            np.mean(features == gap_row(encoding), axis=0) if encoding else np.empty(0),
            np.array([np.isin(count, (1, 2)).sum() for count in counts], float),
        )

    def beyond(self, block: Matrix) -> Matrix:
        """How far each number lies outside its column's range, in the column's deviations."""
        numbers = block[:, : len(self.low)]
        excess = np.fmax(np.fmax(self.low - numbers, numbers - self.high), 0)
        return np.asarray(excess / np.where(self.deviations > 0, self.deviations, np.inf))

    def extended(self, earlier: "Ranges") -> Self:
        """As far again beyond these as these go beyond `earlier`, which validation has covered."""
        low, high = 2 * self.low - earlier.low, 2 * self.high - earlier.high
        return replace(self, low=low, high=high)


def gap_row(encoding: Encoding) -> Matrix:
    """The encoding of a row in which every column is empty."""
    return encoding.filled(np.full((1, len(encoding.names)), np.nan))
