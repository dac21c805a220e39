"""Telling a broken feed of new rows from the few odd values that any new rows hold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from spectrate.arrays import Matrix
from spectrate.encoding.columns import UNSEEN
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.model.ranges import Ranges, gap_row
from spectrate.spelling import counted, quoted

Oddity: TypeAlias = Literal["far", "unseen", "new gap", "empty"]
Tally: TypeAlias = Counter[tuple[Oddity, int]]  # Rows, by oddity and encoded column.


class FeedWarning(UserWarning):
    """New rows differ from the training rows in a way that suggests a broken source.

    The message names each column that has levels never seen, is newly empty, or lies far outside
    its training range. The predictions are still made, and their intervals allow for it.

    Examples
    --------
    >>> import warnings
    >>> import spectrate as sr
    >>> model = sr.AutoKernelRidge("rbf", 1, 0.1).fit([[x] for x in range(9)], range(9))
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict([[600]])
    >>> print(caught[0].message)
    column 0 is far outside the training range of 0 to 8 in 1 row of 1.
    """


@dataclass(frozen=True)
class Alarm:
    least_share: float = 0.01  # Rarer oddities turn up in any large batch.
    chance: float = 0.01  # How unlikely the count must be, at the rate that training suggests.
    margin: float = 2.0  # That rate is itself uncertain, by about this factor.
    unmet_rows: float = 0.02  # What never happened in training counts as this many rows of it.
    lost_share: float = 0.6  # A column that had gaps is broken if so much of the rest goes too,
    empty_rows: int = 20  # in a batch that is more than a few rows with something in common.


ALARM = Alarm()


@dataclass(frozen=True)
class Feed:
    kernel: FittedKernel
    ranges: Ranges

    def tally(self, features: Any) -> Tally:
        """Count the oddities among encoded rows. Tallies of several batches can be added."""
        tally: Tally = Counter()
        for _, block in self.kernel.blocks(features):
            for oddity, first, marks in self._marks(block):
                if marks.any():
                    counts = enumerate(marks.sum(axis=0).tolist(), first)
                    tally.update({(oddity, column): count for column, count in counts if count})
        return tally

    def faults(self, tally: Tally, n_rows: int, every_unseen: bool = False) -> list[str]:
        """A sentence for each of the user's columns that is odd more often than chance allows."""
        found: dict[int, str] = {}
        for (oddity, column), count in sorted(tally.items(), key=lambda item: item[0][1]):
            is_wanted = every_unseen and oddity == "unseen"
            if is_wanted or self._is_alarming(oddity, column, count, n_rows):
                source = int(self.kernel.sources[column])
                name = self.kernel.names[source]
                name = quoted(name) if self.kernel.encoding else name
                rows = f"{counted(count, 'row')} of {n_rows:,}"
                found.setdefault(source, f"{name} {self._described(oddity, column)} in {rows}.")
        return list(found.values())

    def _marks(self, block: Matrix) -> Iterator[tuple[Oddity, int, Any]]:
        """Each oddity, the first column that it applies to, and where it occurs from there."""
        (lowest, highest), encoding = self.ranges.fences, self.kernel.encoding
        numbers = block[:, : len(lowest)]
        yield "far", 0, (numbers < lowest) | (numbers > highest)
        if encoding:
            yield "new gap", 0, np.isnan(numbers)
            yield "unseen", len(lowest), block[:, len(lowest) :] == UNSEEN
            if len(block) >= ALARM.empty_rows:
                yield "empty", 0, block == gap_row(encoding)

    def _is_alarming(self, oddity: Oddity, column: int, count: int, n_rows: int) -> bool:
        ranges = self.ranges
        if oddity == "empty":
            before = ranges.empty_shares[column]
            is_new = before < 0.5 and count / n_rows - before >= ALARM.lost_share * (1 - before)
            return bool(is_new and self._shows_gaps(column))
        # Levels seen once or twice tell how many are still unseen (Good, 1953).
        rare = ranges.rare_levels[column - len(ranges.low)] if oddity == "unseen" else 0
        expected = n_rows * ALARM.margin * (rare + ALARM.unmet_rows) / ranges.n_rows
        is_unlikely = scipy.special.gammainc(count, expected) < ALARM.chance
        return bool(count >= ALARM.least_share * n_rows and is_unlikely)

    def _shows_gaps(self, column: int) -> bool:
        """Whether a column is a category's code or a flag of gaps, and not merely at its fill."""
        encoding, sources = self.kernel.encoding, self.kernel.sources
        assert encoding is not None
        is_last = column == np.flatnonzero(sources == sources[column])[-1]
        is_flag = is_last and getattr(encoding.columns[sources[column]], "flags_gaps", False)
        return is_flag or column >= len(self.ranges.low)

    def _described(self, oddity: Oddity, column: int) -> str:
        if oddity == "far":
            low, high = self.ranges.low[column], self.ranges.high[column]
            encoding = self.kernel.encoding
            kind = encoding.columns[self.kernel.sources[column]].kind if encoding else "number"
            span = f" of {low:,.6g} to {high:,.6g}" if kind == "number" else ""
            return f"is far outside the training range{span}"
        return "has a value not seen in training" if oddity == "unseen" else "is newly empty"
