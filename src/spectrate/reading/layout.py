"""Where the table lies in a grid of cells: which row is the header, and where the data begin."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median, mode
from typing import TypeVar

import polars as pl

from spectrate.errors import InputError
from spectrate.reading.names import positional_name
from spectrate.reading.options import check_width
from spectrate.spelling import NO_MEASURE, tidy

HEAD_ROWS = 500
COMMENT = re.compile(r"\s*(#|%|//)(?!\d|N/A)")
# Loosely, a number with any unit, a date, a time or a truth value.
MEASURE = (
    r"^([-+−(]?\s?([A-Z]{0,2}[$¢-¥₠-₿]|[A-Z]{3}\s)?\s?[-.,]?\d[-+\d.,:/'’\seETZ]*([^\d\s]{1,8}\d?)?"
    r"( [^\d\s]{1,4})?|(?i:(\d\d?[- ])?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|q[1-4])[a-z]*"
    r"[-., ]+\d\d?.*|(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? .*\d{4}.*|true|false))$"
)

Record = list[str]
Line = TypeVar("Line")


@dataclass(frozen=True)
class Layout:
    """The columns' names, the index of the first row of data, and the rows skipped, from 1.

    `titles` are the header's cells, if it has one, and `measured` the columns of numbers or dates.
    `above` holds the rows of words before the data, each with its cells joined.
    """

    names: list[str]
    titles: list[str]
    measured: list[str]
    first_row: int
    skipped: list[int]
    above: list[str]

    def data_of(self, records: list[Record]) -> pl.DataFrame:
        """The rows of data among a grid's first `records`."""
        width = len(self.names)
        rows = [
            [cell or None for cell in record[:width]] + [None] * (width - len(record))
            for record in records[self.first_row :]
            if "".join(record).strip()
        ]
        return pl.DataFrame(rows, dict.fromkeys(self.names, pl.String), orient="row")


def read_head(
    lines: Iterator[Line], text_of: Callable[[Line], str], count: int
) -> tuple[list[Line], int]:
    """Any opening comments and so many further lines, and the index of the first of those."""
    comments: list[Line] = []
    for line in lines:
        if text_of(line).strip() and not COMMENT.match(text_of(line)):
            return [*comments, line, *islice(lines, count)], len(comments)
        comments.append(line)
    return comments, 0


def find_layout(records: Iterator[Record], header_row: int | None) -> tuple[Layout, list[Record]]:
    """Understand a grid from its first rows. `header_row` counts from 1, and 0 means none."""
    head, start = read_head(records, " ".join, HEAD_ROWS + (header_row or 0))
    rows = {index: [cell.strip() for cell in row] for index, row in enumerate(head)}
    rows = {index: row for index, row in rows.items() if any(row)}
    if not rows:
        raise InputError("the file is empty")
    check_width(max(map(len, rows.values())))
    table = {index: row for index, row in rows.items() if index >= start}
    body = _Body(list(table.values())[len(table) // 2 :])
    header = _find_header(table, body) if header_row is None else header_row - 1
    if header_row and header not in rows:
        raise InputError(f"--header-row {header_row} is an empty row, or not in the file")
    last_comment = max(rows.keys() - table.keys(), default=-1)
    if header_row is None and last_comment >= 0 and (header < 0 or not body.measured):
        named = _aligned(rows[last_comment], body.rows)
        fits = len(named) == body.width and (named[0] not in ("#", "%") or last_comment == 0)
        header = last_comment if fits else header

    below = [index for index in table if index > header]
    if header < 0:
        first = next(index for index in below if 2 * _filled(rows[index]) > body.filled)
        if len(short := [i for i in below if i > first and 2 * len(rows[i]) < body.width]) > 9:
            raise InputError(f"line {short[0] + 1} and many others lack most cells of a row")
        titles, names = [], [positional_name(index, body.width) for index in range(body.width)]
    else:
        first = below[0] + 1 if len(below) > 1 and body.holds_units(rows[below[0]]) else header + 1
        titles = _aligned(rows[header], [rows[index] for index in below])
        names = _distinct([tidy(title) or f"column {at + 1}" for at, title in enumerate(titles)])
    measured = [names[index] for index in body.measured if index < len(names)]
    skipped = [index + 1 for index in rows if header != index < first]
    above = ["".join(row) for i, row in rows.items() if i < first and any(map(is_word, row))]
    return Layout(names, titles, measured, first, skipped, above), head


class _Body:
    """What the data rows look like. A header shows itself by words where they have measures."""

    def __init__(self, rows: list[Record]) -> None:
        self.rows = rows[:: 1 + len(rows) // 12]
        self.width = mode(map(len, rows))
        self.filled = median(map(_filled, rows))
        votes: Counter[int] = Counter()
        for row in self.rows:
            for index, cell in enumerate(row):
                votes[index] += _measure_or_word(cell)
        self.measured = [index for index, vote in votes.items() if vote > 0]

    def signs(self, row: Record) -> list[int]:
        return [_measure_or_word(row[index]) for index in self.measured if index < len(row)]

    def holds_units(self, row: Record) -> bool:
        signs = self.signs(row)
        bracketed = any(cell.startswith(("(", "[")) for cell in row)
        # Widths such as 8s and 10d look like measures, but no row of data is all such.
        are_widths = len(row) > 1 and _all_widths(row) and not _all_widths(self.rows[-1])
        words = 1 not in signs and -1 in signs and (bracketed or len(signs) > 1)
        return words or are_widths

    def is_axis(self, row: Record) -> bool:
        """Whether `row` alone rises evenly, as names such as 0, 1, 2 or 2021, 2022, 2023 do."""
        others = (other for other in self.rows if other is not row)
        return self._rises_evenly(row) and not any(map(self._rises_evenly, others))

    def _rises_evenly(self, row: Record) -> bool:
        cells = [row[index] for index in self.measured if index < len(row) and row[index]]
        if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
            return False
        steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
        return len(steps) == 1 and steps.pop() > 0 and (cells[0] == "0" or int(cells[0]) > 99)


def _find_header(rows: dict[int, Record], body: _Body) -> int:
    """The fullest row of words above the data, or -1. Titles and group names have fewer cells."""
    scores: dict[int, tuple[int, ...]] = {}
    for place, (index, row) in enumerate(rows.items()):
        signs, names = body.signs(row), len(set(row) - {""})
        full = _filled(row) >= body.filled
        words = signs.count(-1)
        if full and (not body.measured or body.is_axis(row)):
            return index
        # Under a likely header, a row with measures is data even if it has a mistyped cell.
        headed = any(count >= body.filled for count, *_ in scores.values())
        if 1 in signs and (headed or (full and not words and len(row) >= body.width)):
            break
        if words and 2 * _filled(row) > body.filled:
            # With spaces for separators, a long title has more words than the table has columns.
            fullness = min(names, 2 * body.width - names)
            # Of two such rows the first is the header and the second its units, unless an empty
            # row parts them.
            scores[index] = (fullness, words, index - place)
    return max(scores, key=scores.__getitem__, default=-1)


def _aligned(header: Record, below: list[Record]) -> Record:
    """The header with one cell for each column."""
    widths = {len(row) for row in below}
    if header[0].startswith("# "):  # as numpy.savetxt writes it
        return [header[0][2:], *header[1:]]
    if header[0] in ("#", "%") and widths == {len(header) - 1}:
        return header[1:]
    if widths == {len(header) + 1} and all(row[-1] for row in below):
        # R's write.table gives the row names no header cell.
        first = [row[0] for row in below]
        counted = first == [str(number + 1) for number in range(len(first))]
        if len(set(first)) == len(first) > 1 and (counted or all(map(is_word, first))):
            return ["", *header]
    return header


def _distinct(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in taken:
            copies[name] += 1
            candidate = f"{name} ({copies[name] + 1})"
        taken[candidate] = None
    return list(taken)


def _all_widths(row: Record) -> bool:
    return all(re.fullmatch(r"\d+[a-z]", cell) for cell in row)


def _filled(row: Record) -> int:
    return len(row) - row.count("")


def _measure_or_word(cell: str) -> int:
    """1 for a measure, -1 for a word and 0 for a gap."""
    if cell.casefold() in NO_MEASURE or not re.search(r"[\w$%°¢-¥₠-₿]", cell):
        return 0
    return 1 if len(cell) < 64 and re.match(MEASURE, cell) else -1


def is_word(cell: str) -> bool:
    return _measure_or_word(cell) < 0
