"""Where training rows live. Solvers mostly see sums, over blocks, of a function of one block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from spectrate.arrays import Matrix
from spectrate.rows.sample import Sample

BLOCK_ROWS = 2**15


class Rows(Protocol):
    @property
    def total_weight(self) -> float: ...

    def __len__(self) -> int: ...

    def total(self, function: Callable[[Sample], Matrix]) -> Matrix:
        """The sum of `function` over blocks of rows, none of them empty.

        In `partial(owner.method, ...)` the owner must not change, as it may be sent only once.
        """

    @property
    def read(self) -> Callable[[], Iterable[Sample]]:
        """Yields the blocks themselves in this process, so they should be made small first."""

    def mapped(self, function: Callable[[Sample], Sample]) -> "Rows":
        """These rows with `function` applied to each block."""


@dataclass(frozen=True)
class Blocks:
    """Rows that `read` yields afresh for each pass, from memory or from a file."""

    read: Callable[[], Iterable[Sample]]
    n_rows: int
    total_weight: float

    @classmethod
    def of(cls, sample: Sample, block_rows: int = BLOCK_ROWS) -> "Blocks":
        starts = range(0, len(sample), block_rows)
        blocks = [sample[start : start + block_rows] for start in starts]
        return cls(lambda: blocks, len(sample), float(sample.weights.sum()))

    def __len__(self) -> int:
        return self.n_rows

    def total(self, function: Callable[[Sample], Matrix]) -> Matrix:
        return sum(function(block) for block in self.read() if len(block))  # type: ignore[return-value]

    def mapped(self, function: Callable[[Sample], Sample]) -> "Blocks":
        return replace(self, read=lambda: map(function, self.read()))
