"""A table as it stands in a file, and its columns as numbers, dates and categories."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import polars as pl

from spectrate.errors import InputError
from spectrate.parsing.column import Conventions, Parsed, Unreadable, plain_spelling, read_column
from spectrate.parsing.dates import check_format
from spectrate.parsing.numbers import proven_decimal, without_codes
from spectrate.reading.damage import refusing_damage
from spectrate.reading.layout import HEAD_ROWS, Layout
from spectrate.reading.margins import ROW, empty_rows_and_remarks, is_margin, summary_rows, without
from spectrate.reading.names import column
from spectrate.reading.options import LONGEST_CELL, ReadOptions
from spectrate.reading.scratch import LARGEST_IN_MEMORY, hold
from spectrate.spelling import Spelling, quoted
from spectrate.threads import threaded_map


@dataclass
class FileTable:
    """A file's rows, not yet parsed.

    `load` gives them, and may parse as floats the columns that it is told look like plain numbers.
    `head` holds the first rows. `layout` is None for a format with its own names and types. `size`
    is about the table's bytes. `labels` are folded words that a model knows, which mark no total.
    `notes` gathers what was skipped or assumed, and `spellings` how text was read.
    """

    load: Callable[[Collection[str]], pl.LazyFrame]
    head: pl.DataFrame
    options: ReadOptions
    layout: Layout | None = None
    size: int = 0
    origin: str = ""
    unit: str = "row"
    point_is_usual: bool = True
    is_sheet: bool = False
    labels: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    spellings: dict[str, Spelling] = field(default_factory=dict)
    _not_data: pl.Series | None = None

    def __post_init__(self) -> None:
        if self.head.is_empty():
            raise InputError("the table has no rows of data")
        if self.options.date_format:
            check_format(self.options.date_format)
        self._note_skipped(self.layout.skipped if self.layout else (), "titles, comments or units")

    @classmethod
    def from_frame(cls, rows: pl.LazyFrame, options: ReadOptions, size: int) -> Self:
        if options.header_row is not None:
            raise InputError("--header-row is for text and Excel files")
        return cls(lambda _: rows, rows.head(HEAD_ROWS).collect(), options, size=size)

    @property
    def names(self) -> list[str]:
        return self.head.columns

    @property
    def has_header(self) -> bool:
        return self.layout is None or bool(self.layout.titles)

    @cached_property
    def margins(self) -> list[str]:
        """The columns that hold only row numbers or margin notes."""
        if self.layout is None:
            return [name for name in self.names if name.startswith("__index_level_")]
        titled = zip(self.names, self.layout.titles, strict=False)
        likely = [name for name, title in titled if not title and is_margin(self.head[name])]
        # A column that begins empty may fill up later.
        sparse = [name for name in likely if self.head[name].has_nulls()]
        whole = self.load(()).select(map(column, sparse)).collect() if sparse else self.head
        return [name for name in likely if name not in sparse or is_margin(whole[name])]

    @property
    def features(self) -> list[str]:
        return [name for name in self.names if name not in self.margins]

    @property
    def has_decimal_points(self) -> bool:
        """Whether 1.250 can be trusted to mean one and a quarter."""
        return self._conventions.likely_decimal(Spelling()) == "."

    @cached_property
    def cells(self) -> pl.LazyFrame:
        """Every column as it is spelt, and each row's number in the file."""
        return self._rows(floats=())

    @refusing_damage()
    def typed(self, known: Mapping[str, Spelling]) -> pl.LazyFrame:
        """The named columns, each read as what it holds, or as far as its spelling is known."""
        heads = {name: self.head[name].alias(f"column {name}") for name in known if self.layout}
        plain = {n: plain_spelling(head, known[n], self._conventions) for n, head in heads.items()}
        rows = self._rows(floats=[name for name in plain if plain[name]])
        schema = rows.collect_schema()

        def read(name: str) -> Parsed:
            cells = rows.select(column(name).alias(f"column {name}")).collect().to_series()
            if schema[name] == pl.String or known[name].kind == "category":
                return self._parse(name, cells, known[name])
            spelling = plain.get(name) or Spelling(missing=self.options.missing)
            return Parsed(without_codes(cells, spelling), spelling)

        self.spellings |= {name: spelling for name, spelling in plain.items() if spelling}
        changing = [name for name in known if self._changes(schema[name], known[name])]
        parts = [rows.select(ROW, *(column(n) for n in known if n not in changing))]
        # Of a large table, one column at a time is in memory.
        each: Any = map if self.size > LARGEST_IN_MEMORY else threaded_map
        for name, (values, spelling, note) in zip(changing, each(read, changing), strict=True):
            parts.append(hold(values.alias(name).to_frame().lazy(), self.size))
            self.spellings[name] = spelling
            self.notes += [f"Read {quoted(name)} as {note}."] if note else []
        return pl.concat(parts, how="horizontal").select(map(column, known))

    def row_numbers(self, positions: list[int]) -> list[int]:
        """The numbers by which a user finds the rows at these positions, counted in `unit`."""
        return self._numbers.collect()["number"].gather(positions).to_list() if positions else []

    def _changes(self, dtype: pl.DataType, known: Spelling) -> bool:
        if known.kind == "category":
            return not isinstance(dtype, pl.Categorical | pl.Enum)
        return dtype == pl.String or (dtype.is_numeric() and bool(self.options.missing))

    def _parse(self, name: str, cells: pl.Series, known: Spelling) -> Parsed:
        if cells.dtype.is_float():
            cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        cells = cells.cast(pl.String)
        try:
            if len(long := cells.filter(cells.str.len_chars() > LONGEST_CELL)):
                raise Unreadable(long, f"is over the limit of {LONGEST_CELL:,} characters")
            return read_column(cells, known, self._conventions)
        except Unreadable as bad:
            message = f"{self._locate(name, bad.cells)} {bad.fault}. {bad.options}"
            raise InputError(message.rstrip(". ")) from None

    def _rows(self, floats: Collection[str]) -> pl.LazyFrame:
        if self.layout is None:
            return self.load(floats).with_row_index(ROW, offset=1)
        rows = self.load(floats).with_row_index(ROW, self.layout.first_row + 1)
        if self._not_data is None:  # Judged once, so that values and cells have the same rows.
            empty, remarks = empty_rows_and_remarks(rows, self.layout)
            data = without(rows, pl.concat([empty, remarks]))
            summaries = summary_rows(data, self.layout, self.labels, self._conventions)
            self._note_skipped(remarks.to_list(), "remarks or the header again")
            self._note_skipped(summaries.to_list(), "totals or averages")
            self._not_data = pl.concat([empty, remarks, summaries])
        rows = without(rows, self._not_data)
        return hold(rows, self.size) if len(self._not_data) else rows

    def _note_skipped(self, rows: Sequence[int], what: str) -> None:
        which = ", ".join(map(str, rows[:8])) + (f" and {len(rows) - 8:,} more" if rows[8:] else "")
        if rows:
            self.notes.append(f"Skipped {self.unit}{'s' if rows[1:] else ''} {which}: {what}.")

    @cached_property
    def _conventions(self) -> Conventions:
        text = [values for values in self.head if values.dtype == pl.String]
        decimal = self.options.decimal or (proven_decimal(pl.concat(text)) if text else "")
        stated = decimal, self.options.date_format or "", self.options.missing
        return Conventions(*stated, self.point_is_usual, has_codes=self.layout is None)

    def _locate(self, name: str, cells: pl.Series) -> str:
        """The place and the text of the first of `cells` in the file."""
        found = self.cells.filter(column(name).is_in(cells.implode())).select(ROW, column(name))
        row, cell = found.head(1).collect().row(0)
        number = self._numbers.filter(pl.col(ROW) == row).collect()["number"][0]
        return f"{self.unit} {number}, column {quoted(name)}: {quoted(cell)}"

    @property
    def _numbers(self) -> pl.LazyFrame:
        """Beside each record's number, that of its row, or of the line on which it starts."""
        number = pl.col(ROW)
        if self.unit == "line":
            breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n"))
            number += breaks.cum_sum() - breaks
        return self.cells.select(ROW, number=number)
