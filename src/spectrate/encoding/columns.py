"""How one input column becomes output columns: one class for each treatment.

Each reads its cells as `values`, which it can `encode` as numbers that have `names`. A gap of a
kind that training never had is encoded as NaN, and `filler` is the value to take its place.
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spectrate.arrays import Indices, Vector
from spectrate.encoding.cells import Cells
from spectrate.encoding.codes import missing_codes, with_gaps
from spectrate.encoding.frames import Series
from spectrate.encoding.labels import Labels
from spectrate.encoding.text import Text
from spectrate.encoding.wording import are_phrases, are_words
from spectrate.errors import InputError
from spectrate.spelling import NO_LABEL, Spelling, fold

PERIOD_IN_DAYS = {"season": 365.2425, "weekday": 7.0, "hour": 1.0}
UNSEEN = -1
MOST_INDICATORS = 256
_SORTED_ROWS = 50_000
_MEASURES = ("number", "boolean", "date", "time", "duration")

# Labels are no category when there are this many, and at most this share of the rows repeat one.
_IDENTIFIER_LEVELS = 10
_IDENTIFIER_REPEATS = 0.1
# Distinct whole numbers may well be prices, so it takes a name to mark them as identifiers.
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[-_. ])?id|rowid|rownames|unnamed: 0)|.*[a-z]I[Dd]")


@dataclass(frozen=True)
class Measured:
    """A number, date, time or duration: its value, its place in any cycles, and its gaps."""

    name: str
    spelling: Spelling
    fill: float
    flags_gaps: bool
    cycles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = self.kind in _MEASURES and set(self.cycles) <= set(PERIOD_IN_DAYS)
        if not known or not np.isfinite(self.fill):
            raise InputError(f"column {self.name!r} has an invalid encoding")

    @property
    def kind(self) -> str:
        return str(self.spelling.kind)

    @property
    def names(self) -> list[str]:
        parts = [f"{cycle} {wave}" for cycle in self.cycles for wave in ("sine", "cosine")]
        parts += ["missing"] if self.flags_gaps else []
        return [self.name, *(f"{self.name} ({part})" for part in parts)]

    @property
    def filler(self) -> Vector:
        return self.gaps(1) if self.flags_gaps else np.array([self.fill])

    def values(self, numbers: Vector) -> Vector:
        return with_gaps(numbers, self.spelling.codes if self.kind == "number" else [])

    def gaps(self, n_rows: int) -> Vector:
        return np.full(n_rows, np.nan)

    def encode(self, values: Vector) -> list[Vector]:
        if not self.flags_gaps:
            return self._with_cycles(values)
        gaps = np.isnan(values)
        return [*self._with_cycles(np.where(gaps, self.fill, values)), gaps.astype(np.float64)]

    def _with_cycles(self, values: Vector) -> list[Vector]:
        outputs = [values]
        for cycle in self.cycles:
            turns = (np.floor(values) if cycle == "weekday" else values) / PERIOD_IN_DAYS[cycle]
            # Single precision places a moment in its cycle well enough, ten times as fast.
            angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
            outputs += [np.sin(angle), np.cos(angle)]
        return outputs


@dataclass(frozen=True)
class Category:
    """Labels, as indices into `levels`. The empty level is a gap.

    Levels with a declared order also give their rank as a number. The order of a Polars Enum often
    means nothing, so the code stays beside the rank and the learned metric weighs the two.
    """

    name: str
    levels: tuple[str, ...]
    ranks: tuple[float, ...] = ()
    kind = "category"
    spelling = Spelling("category", learned=True)

    def __post_init__(self) -> None:
        if len(self.ranks) not in (0, len(self.levels)) or not np.isfinite(self.ranks).all():
            raise InputError(f"column {self.name!r} has an invalid encoding")

    @property
    def names(self) -> list[str]:
        return [f"{self.name} (rank)"] if self.ranks else []

    @property
    def filler(self) -> Indices:
        return self.gaps(1)

    def code(self, label: str) -> int:
        """A label's level. One never seen may still be another spelling of a level."""
        exact, folded = self._lookups
        return exact[label] if label in exact else folded.get(_plainest(label), UNSEEN)

    def values(self, cells: Labels) -> Indices:
        return np.array(list(map(self.code, cells.labels)), dtype=np.int32).take(cells.codes)

    def gaps(self, n_rows: int) -> Indices:
        return np.full(n_rows, self.code(""))

    def encode(self, codes: Indices) -> list[Vector]:
        return [np.array([*self.ranks, np.median(self.ranks)])[codes]] if self.ranks else []

    @cached_property
    def _lookups(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {level: code for code, level in enumerate(self.levels)}
        folded = {_plainest(level): code for level, code in exact.items()}
        folded |= {"": exact[""]} if "" in exact else {}
        return exact, folded


def _plainest(label: str) -> str:
    """One spelling for all that libraries make of a label: NA or a blank, and 04, 4 or 4.0."""
    if re.fullmatch(r"[-+]?[0-9]{1,20}([.,]0+|\.[0-9]{1,6})?", text := fold(label)):
        return str(Decimal(text.replace(",", ".")).normalize())
    return "" if label in NO_LABEL else text


@dataclass(frozen=True)
class Ignored:
    """A column with nothing to learn from, which need not be there at prediction."""

    name: str
    reason: str
    kind = "ignored"


Used: TypeAlias = Measured | Category | Text
Column: TypeAlias = Used | Ignored


def learn_column(name: str, cells: Cells, *, share: float, one_hot: bool) -> Column:
    """Choose a column's treatment from `cells`, which are `share` of the table's rows."""
    may_be_text = not _IDENTIFIER_NAME.fullmatch(name)
    if isinstance(cells, Labels) and _seldom_repeats(cells.series, share):
        if may_be_text and are_words(cells):
            return Text.learn(name, cells, as_labels_too=False)
        return Ignored(name, "nearly every row has its own value, as in an identifier")
    if cells.empty:
        return Ignored(name, "it is empty")
    if isinstance(cells, Labels):
        if may_be_text and are_phrases(cells):
            return Text.learn(name, cells, as_labels_too=not one_hot)
        return _learn_category(name, cells, one_hot)
    values = cells.values[~np.isnan(cells.values)] if np.isnan(cells.values).any() else cells.values
    spelling = replace(cells.spelling, learned=True)
    if cells.kind == "number" and (codes := missing_codes(values)):
        spelling = spelling.with_missing(codes)
        values = values[~np.isnan(with_gaps(values, spelling.codes))]
    has_gaps = len(values) < len(cells.values)
    if _IDENTIFIER_NAME.fullmatch(name) and _numbers_the_rows(np.unique(values), len(cells.values)):
        return Ignored(name, "it only numbers the rows")
    if cells.kind == "date" and not spelling.date_format:  # New rows may have two-digit years.
        middle = 1970 + (values.min() + values.max()) / 2 / PERIOD_IN_DAYS["season"]
        spelling = replace(spelling, first_year=int(middle) - 50)
    cycles = _cycles(np.unique(values)) if cells.kind == "date" else ()
    cycles = ("hour",) if cells.kind == "time" else cycles
    # Sorting every value is only worth it where the answer shapes these very rows.
    if not has_gaps and len(values) > _SORTED_ROWS:
        values = np.random.default_rng(0).choice(values, _SORTED_ROWS)
    ordered = np.sort(values)
    median = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    return Measured(name, spelling, float(median), has_gaps, cycles)


def _seldom_repeats(text: Series, share: float) -> bool:
    filled = text.drop_nulls()
    # A row's chance of meeting its twin in a sample is `share` of its chance in the table.
    most_repeats = _IDENTIFIER_REPEATS * share * len(filled)
    # An ordinary category exceeds that within its first rows, which saves counting the rest.
    parts = (filled.head(int(1.5 * most_repeats)), filled)
    few_repeats = all(len(part) - part.n_unique() <= most_repeats for part in parts)
    return few_repeats and len(filled) >= _IDENTIFIER_LEVELS


def _numbers_the_rows(distinct: Vector, n_rows: int) -> bool:
    return len(distinct) == n_rows >= _IDENTIFIER_LEVELS and not (distinct % 1).any()


def _cycles(days: Vector) -> tuple[str, ...]:
    """Cycles that the sorted dates go round more than once, in steps fine enough to show them."""
    span, step = days[-1] - days[0], np.diff(days).min(initial=np.inf)
    return tuple(
        cycle
        for cycle, period in PERIOD_IN_DAYS.items()
        if span >= 1.5 * period and step <= 0.55 * period
    )


def _learn_category(name: str, cells: Labels, one_hot: bool) -> Category:
    levels = sorted(set(cells.labels), key=lambda level: (level.casefold(), level))
    if one_hot and len(levels) > MOST_INDICATORS:
        counts = np.bincount(Category(name, tuple(levels)).values(cells))
        commonest = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
        levels = [levels[code] for code in np.sort(commonest)]
    if len(cells.order) <= 2:
        return Category(name, tuple(levels))
    rank = {level: float(place) for place, level in enumerate(cells.order)}
    middle = (len(rank) - 1) / 2
    return Category(name, tuple(levels), tuple(rank.get(level, middle) for level in levels))
