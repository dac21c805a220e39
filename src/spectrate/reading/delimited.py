"""Delimited text as a grid of cells."""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer
import clevercsv
import polars as pl

from spectrate.errors import InputError
from spectrate.reading.layout import COMMENT, HEAD_ROWS, Layout, find_layout, is_word, read_head
from spectrate.reading.options import LONGEST_CELL, LONGEST_LINE, ReadOptions
from spectrate.reading.scratch import hold, scratch_file
from spectrate.reading.table import Table

# On a few accented words, any further code page wins as often wrongly as rightly.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_GARBLED = 0.2
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_REFUSALS = (pl.exceptions.ComputeError, pl.exceptions.SchemaError)
_SAMPLE_LINES, _SAMPLE_WIDTH = 30, 400
_ONE_NUMBER = re.compile(r"\W*\d[\d.]*(,[\d.]+)?( ?[^\d\s,;|]+)?|[^\d\s,;|]*")
_BARE_NUMBER = re.compile(r"(?<!\S)[^\w\s]*\d[\W\d]*(?!\S)")
_DATE_THEN_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (?=\d\d?:\d\d)")


@dataclass(frozen=True)
class _Text:
    path: Path
    encoding: str
    separator: str = ","

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            try:
                yield from _bounded_lines(file)
            except UnicodeError as error:
                raise InputError(
                    f"the file is not all {self.encoding} text: name its encoding with --encoding"
                ) from error

    def records(self) -> Iterator[list[str]]:
        lines = self.lines()
        if self.separator == " ":
            lines = (_DATE_THEN_TIME.sub(r"\1T", " ".join(line.split())) + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        read = 0
        try:
            for record in reader:
                # Only a quote left open takes in every line end of its record, the last one too.
                if record and "".join(record).count("\n") == reader.line_num - read:
                    raise InputError(f"line {read + 1} opens a quote that is never closed")
                read = reader.line_num
                yield record
        except csv.Error as error:
            raise InputError(
                f"line {read + 1} has an unclosed quote, or a cell over the limit of "
                f"{LONGEST_CELL:,} characters"
            ) from error


@dataclass
class _Loader:
    """Polars reads a regular file directly. Any other is first mended, or its fault is named."""

    text: _Text
    layout: Layout
    lines_above: int | None  # None if the file is seen to be irregular.
    notes: list[str]
    mended: Path | None = None

    def __call__(self, floats: Collection[str]) -> pl.LazyFrame:
        if self.mended is None and self.lines_above is not None:
            with suppress(*_REFUSALS):
                return self._read(self.text.path, self.text.separator, self.lines_above, floats)
        self.mended = self.mended or _regular_copy(self.text, self.layout, self.notes)
        return self._read(self.mended, ",", 0, floats)

    def _read(self, path: Path, separator: str, skip: int, floats: Collection[str]) -> pl.LazyFrame:
        """The rows, with `floats` as such if all their cells are finite numbers or blank."""
        scan = partial(
            pl.scan_csv,
            path,
            has_header=False,
            separator=separator,
            skip_lines=skip,
            missing_columns="insert",
            glob=False,
        )
        as_text, size = dict.fromkeys(self.layout.names, pl.String), path.stat().st_size
        if floats:
            with suppress(*_REFUSALS):
                rows = hold(scan(schema=as_text | dict.fromkeys(floats, pl.Float64)), size)
                if not any(rows.select(pl.col(pl.Float64).is_infinite().any()).collect().row(0)):
                    return rows
        return hold(scan(schema=as_text), size)


def read_delimited(path: Path, options: ReadOptions) -> Table:
    text = _Text(path, _encoding(path, options.encoding))
    text = replace(text, separator=_separator(text))
    layout, records = find_layout(text.records(), options.header_row)
    lines_above = sum(1 + "".join(record).count("\n") for record in records[: layout.first_row])
    notes: list[str] = []
    encoding = "" if text.encoding.startswith("utf") else f", {text.encoding}"
    return Table(
        _Loader(text, layout, lines_above if _is_regular(text) else None, notes),
        layout.data_of(records),
        options,
        layout,
        size=path.stat().st_size,
        origin=f"separated by {_SEPARATORS[text.separator]}{encoding}",
        unit="line",
        notes=notes,
        point_is_usual=text.separator in ", ",
    )


def _encoding(path: Path, stated: str | None) -> str:
    if stated is not None:
        try:
            "".encode(stated)
        except LookupError as error:
            raise InputError(f"{stated!r} is not a text encoding") from error
        return stated
    sample = _telling_bytes(path)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Tables are not prose, so a symbol may score badly. But bytes are never valid UTF-8 by chance.
    match = min(matches, key=lambda each: (each.encoding != "utf_8", each.chaos), default=None)
    if match is None or (match.encoding != "utf_8" and not match.bom and match.chaos > _GARBLED):
        raise InputError("the file is not a table, or its text encoding needs --encoding")
    return match.encoding


def _telling_bytes(path: Path) -> bytes:
    """The first block that is not plain ASCII, which all code pages share, to a line's end."""
    with path.open("rb") as file:
        while block := file.read(2**18):
            if not block.isascii() or b"\0" in block[:4]:
                block += file.readline(LONGEST_LINE)
                # In UTF-16 and UTF-32, zero bytes complete the line end.
                return block + file.read(-len(block) % 4) if b"\n\0" in block else block
    return b""


def _bounded_lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), start=1):
        if len(line) == LONGEST_LINE:
            raise InputError(f"line {number} is over the limit of {LONGEST_LINE:,} characters")
        line = line.removeprefix("\ufeff").replace("\0", "")
        line = line.replace('"', "") if line.count('"') % 2 and COMMENT.match(line) else line
        yield line if line.endswith("\n") else line + "\n"


def _separator(text: _Text) -> str:
    head, start = read_head(filter(str.strip, text.lines()), str, HEAD_ROWS)
    if not head:
        raise InputError("the file is empty")
    # The first line may be the header. Further in, a preamble is over and no footer has begun.
    middle = start + max(1, (len(head) - start - _SAMPLE_LINES) * 2 // 3)
    lines = [_condensed(line) for line in [head[start], *head[middle:][:_SAMPLE_LINES]]]
    if _is_one_column(head[start], lines[1:]):
        return ";"
    candidates = _possible_separators(lines[0], lines[len(lines) // 2 :])
    if len(candidates) > 1 and (rare := set(candidates) - set(", ")):
        # Commas and spaces may recur in the cells of every row, but then not in the header.
        bare = [re.sub('"[^"]*"', "", _condensed(line)) for line in head[start:]]
        even = {mark: _evenly_marked(bare, mark) for mark in candidates}
        best = [mark for mark in candidates if even[mark] == max(even.values())]
        candidates = best if rare.intersection(best) else candidates
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    dialect = clevercsv.Detector().detect("\n".join(lines) + "\n", delimiters=candidates)
    if dialect is None:
        raise InputError("cannot tell what separates the columns: save the file as CSV")
    return str(dialect.delimiter or ",")


def _evenly_marked(lines: list[str], mark: str) -> int:
    """How many lines have the mark as often as most do."""
    usual, count = Counter(line.count(mark) for line in lines).most_common(1)[0]
    return count if usual else 0


def _is_one_column(name: str, rows: list[str]) -> bool:
    """Whether rows such as "1,5" are single numbers, as they stand under a single name."""
    has_whole_number = any(map(str.isdecimal, rows))  # Only that tells "Mass, kg" from "x, y".
    is_name = is_word(name) and not re.search(
        r"[;|\t]|,\S" if has_whole_number else "[;|\t,]", name
    )
    return is_name and "," in "".join(rows) and all(map(_ONE_NUMBER.fullmatch, rows))


def _condensed(line: str) -> str:
    """The start of a line, without spaces that only align cells or join a date to its time."""
    start = _DATE_THEN_TIME.sub(r"\1T", line[:_SAMPLE_WIDTH].strip(" \n"))
    start = re.sub(r" *([,;\t|]) *", r"\1", start)
    start += '"' * (len(line) > _SAMPLE_WIDTH and start.count('"') % 2)
    return " ".join(start.split()) if "  " in start else start


def _possible_separators(first: str, rows: list[str]) -> list[str]:
    """Marks in the first line or most rows, less spaces in text and the commas of "1,5 2,5"."""
    found = [m for m in _SEPARATORS if m in first or 2 * sum(m in row for row in rows) > len(rows)]
    # The last line may be a footnote.
    if not all(" " in row for row in rows[:-1] or rows):
        found = [mark for mark in found if mark != " "]
    decimals_only = not any(re.search(r"(^|\D),|,(\D|$)|,[\d.]+,|\.\d+,", row) for row in rows)
    decimals_only &= "," not in first or bool(re.search(r"[ ;\t|]", first))
    if decimals_only and all(re.search(r"\d[ ;\t|]-?\d", row) for row in rows):
        found = [mark for mark in found if mark != ","]
    return found


def _is_regular(text: _Text) -> bool:
    """Whether the file begins as Polars needs: UTF-8, no padding, no bare carriage return."""
    if text.encoding != "utf_8" or text.separator == " ":
        return False
    with text.path.open("rb") as file:
        return not re.search(rb'\r[^\n]|\0|[,;\t|] +"', file.read(2**16))


def _regular_copy(text: _Text, layout: Layout, notes: list[str]) -> Path:
    """The data rows as standard CSV, all of the header's width."""
    copy, width, aligned = scratch_file(), len(layout.names), text.separator == " "
    remarked = []
    with copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for line, record in islice(enumerate(text.records(), start=1), layout.first_row, None):
            if len(record) != width:
                joined = " ".join(record)
                is_prose = aligned and layout.measured and not _BARE_NUMBER.search(joined)
                if joined.strip() and (is_prose or joined[:2] in ("#", "# ")):
                    record = [f"# {joined}"]
                elif aligned and record[width:] and _is_remark(*record[width - 1 : width + 1]):
                    remarked.append(line)
                # Between aligned spaces a blank leaves no trace, so later cells would shift left.
                elif (aligned and 0 < len(record) < width) or "".join(record[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(record)} cells, but the table has {width} columns: "
                        "look for a stray or missing separator, or give --header-row"
                    )
                record = record[:width] + [""] * (width - len(record))
            writer.writerow(record)
    if remarked:
        notes.append(f"Skipped remarks after the last column, the first on line {remarked[0]}.")
    return copy


def _is_remark(last: str, beyond: str) -> bool:
    """A stray space within a row pushes a measure out of it, or else leaves a word at its end."""
    return not is_word(last) and not any(map(str.isdigit, beyond))
