"""Delimited text as a grid of cells."""

import csv
import math
import mmap
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, starmap
from pathlib import Path
from statistics import fmean, mode

import charset_normalizer
import polars as pl

from spectrate.errors import InputError
from spectrate.reading.layout import COMMENT, HEAD_ROWS, Layout, find_layout, is_word, read_head
from spectrate.reading.names import column
from spectrate.reading.options import LONGEST_CELL, LONGEST_LINE, ReadOptions
from spectrate.reading.scratch import hold, scratch_file
from spectrate.reading.table import FileTable

# How text begins that a spreadsheet would run. An apostrophe before it only guards against that.
FORMULA = r"(?s:[\t\r]|\s*[=+@-].)"
_GUARDED = re.compile(f"^'({FORMULA})")
# On a few accented words, any further code page wins as often wrongly as rightly.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_GARBLED = 0.2
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_REFUSALS = (pl.exceptions.ComputeError, pl.exceptions.SchemaError)
_TOP_LINES, _SAMPLE_LINES, _SAMPLE_CELLS = 10, 30, 50
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])')
# What is left in a cell that was cut at the wrong mark. The marks within numbers and prose are not.
_UNCUT = re.compile(r"[|\t]|;(?! )|^,|,$|\D,\S|,[^\d\s]|\.\d\d?,|,\d\d?[,.]|\d +-?\d(?!\d\d\b)")
_ONE_NUMBER = re.compile(r"\W*\d[\d.]*(,[\d.]+)?( ?[^\d\s,;|]+)?|[^\d\s,;|]*")
_BARE_NUMBER = re.compile(r"(?<!\S)[^\w\s]*\d[\W\d]*(?!\S)")
_DATE_THEN_TIME = re.compile(r"(\d[-/.]\d+[-/.]\d+) (?=\d\d?:\d\d)")


@dataclass(frozen=True)
class _TextFile:
    path: Path
    encoding: str
    separator: str = ","

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            try:
                for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
                    if len(line) == LONGEST_LINE:
                        raise InputError(
                            f"line {number} is over the limit of {LONGEST_LINE:,} characters"
                        )
                    yield line.removeprefix("\ufeff").replace("\0", "").removesuffix("\n") + "\n"
            except UnicodeError as error:
                raise InputError(
                    f"the file is not all {self.encoding} text: name its encoding with --encoding"
                ) from error

    def records(self) -> Iterator[list[str]]:
        def tidied(index: int, line: str) -> str:
            # A comment may have a lone quote, but a line within a quoted cell is no comment.
            if index == read and line.count('"') % 2 and COMMENT.match(line):
                line = line.replace('"', "")
            if self.separator == " ":
                return _DATE_THEN_TIME.sub(r"\1T", " ".join(line.split())) + "\n"
            return line

        read, lines = 0, starmap(tidied, enumerate(self.lines()))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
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


def read_delimited(path: Path, options: ReadOptions) -> FileTable:
    text = _TextFile(path, _encoding(path, options.encoding))
    text = replace(text, separator=_separator(text))
    unguarded = ([c[1:] if _GUARDED.match(c) else c for c in record] for record in text.records())
    layout, records = find_layout(unguarded, options.header_row)
    lines_above = sum(1 + "".join(record).count("\n") for record in records[: layout.first_row])
    notes: list[str] = []
    mended = cache(partial(_regular_copy, text, layout, notes))

    def load(floats: Collection[str]) -> pl.LazyFrame:
        """Polars reads a regular file directly. Any other is first mended, or its fault named."""
        with suppress(*_REFUSALS):
            if _is_regular(text):
                return _scan(path, text.separator, lines_above, layout.names, floats)
        return _scan(mended(), ",", 0, layout.names, floats)

    encoding = "" if text.encoding.startswith("utf") else f", {text.encoding}"
    return FileTable(
        load,
        layout.data_of(records),
        options,
        layout,
        size=path.stat().st_size,
        origin=f"separated by {_SEPARATORS[text.separator]}{encoding}",
        unit="line",
        notes=notes,
        point_is_usual=text.separator in ", ",
    )


def _scan(
    path: Path, mark: str, skip: int, names: list[str], floats: Collection[str]
) -> pl.LazyFrame:
    """The rows, with `floats` as such if all their cells are finite numbers or blank."""
    read = partial(pl.scan_csv, path, has_header=False, missing_columns="insert", glob=False)

    def scan(schema: Mapping[str, type[pl.DataType]]) -> pl.LazyFrame:
        rows = read(separator=mark, skip_lines=skip, schema=dict(schema))
        unguarded = pl.col(pl.String).str.replace(_GUARDED.pattern, "$1")
        return rows.with_columns(unguarded) if _has_apostrophes(path) else rows

    as_text, size = dict.fromkeys(names, pl.String), path.stat().st_size
    if floats:
        with suppress(*_REFUSALS):
            rows = hold(scan(schema=as_text | dict.fromkeys(floats, pl.Float64)), size)
            sums = rows.select(pl.col(pl.Float64).sum()).collect()  # Quicker than a search.
            odd = rows.select(column(total.name) for total in sums if not math.isfinite(total[0]))
            if not any(found[0] for found in odd.select(pl.all().is_infinite().any()).collect()):
                return rows
    return hold(scan(schema=as_text), size)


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


def _separator(text: _TextFile) -> str:
    head, start = read_head(filter(str.strip, text.lines()), str, HEAD_ROWS)
    if not head:
        raise InputError("the file is empty")
    unquoted = _QUOTED.sub("x", "".join(head[start:] or head))
    lines = _DATE_THEN_TIME.sub(r"\1T", unquoted).split("\n")[:-1]
    headings = [line for line in lines[:_TOP_LINES] if not re.search(r"\b\d", line)]
    # Further in, a preamble is over and no footer has begun.
    middle = max(1, (len(lines) - _SAMPLE_LINES) * 2 // 3)
    body = lines[middle:-1][:_SAMPLE_LINES] or lines[-1:]
    # Only a whole number among rows such as "1,5" tells the one name "Mass, kg" from "x, y".
    is_one_name = re.fullmatch(r"[^,;|\t]+, [^,;|\t]+", lines[0])
    if is_one_name and any(map(str.isdecimal, lines)) and all(map(_ONE_NUMBER.fullmatch, body)):
        return ";"
    return max(_SEPARATORS, key=partial(_plausibility, headings, body))


def _plausibility(headings: list[str], body: list[str], mark: str) -> float:
    """How like a table lines look when cut at a mark: equally wide, in whole cells, under names."""
    cut = re.compile(r"\S+\t*").findall if mark == " " else partial(str.split, sep=mark)
    rows = list(map(cut, body))
    width = mode(map(len, rows))
    even = fmean(len(row) == width for row in rows)
    cells = [cell.strip(" ") for row in rows for cell in row[:_SAMPLE_CELLS]]
    whole = fmean([not _UNCUT.search(cell) for cell in cells], [len(cell) + 1 for cell in cells])
    fitting = (row for row in map(cut, headings) if len(row) == width)
    is_named = any(not any(map(_UNCUT.search, row)) for row in fitting)
    # Names outweigh a column of lists, unless they may be a title's words. And any text at all is
    # one even column.
    names = 10 if mark != " " and width > 1 else 3
    return even * (0.1 + whole**2) * (names if is_named else 1) * (1 if width > 1 else 0.6)


def _is_regular(text: _TextFile) -> bool:
    """Whether the file begins as Polars needs: UTF-8, no padding, no bare carriage return."""
    if text.encoding != "utf_8" or text.separator == " ":
        return False
    with text.path.open("rb") as file:
        return not re.search(rb'\r[^\n]|\0|[,;\t|] +"', file.read(2**16))


def _regular_copy(text: _TextFile, layout: Layout, notes: list[str]) -> Path:
    """The data rows as standard CSV, all of the header's width."""
    copy, width, aligned = scratch_file(), len(layout.names), text.separator == " "
    remarked = []
    with copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for line, record in islice(enumerate(text.records(), start=1), layout.first_row, None):
            if len(record) != width:
                joined, beyond = " ".join(record), "".join(record[width : width + 1])
                is_prose = aligned and layout.measured and not _BARE_NUMBER.search(joined)
                if joined.strip() and (is_prose or joined[:2] in ("#", "# ")):
                    record = [f"# {joined}"]
                # A stray space pushes a measure out of its row, or else leaves a word at its end.
                elif aligned and re.fullmatch(r"\D+", beyond) and not is_word(record[width - 1]):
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


def _has_apostrophes(path: Path) -> bool:
    """Looking takes a hundredth of the time that unguarding every cell would."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"'") >= 0
