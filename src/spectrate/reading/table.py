"""A table as it stands in a file, and its columns as numbers, dates and categories."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import polars as pl

from spectrate.errors import InputError
from spectrate.reading.damage import refusing_damage
from spectrate.reading.dates import are_dates_in_digits
from spectrate.reading.kinds import AS_WRITTEN, BadCells, Habits, recognise
from spectrate.reading.layout import HEAD_ROWS, Layout
from spectrate.reading.margins import ROW, is_margin, trim_rows
from spectrate.reading.names import column
from spectrate.reading.numbers import PLAIN_NUMBERS, proven_decimal
from spectrate.reading.options import ReadOptions
from spectrate.reading.readings import Reading
from spectrate.reading.scratch import hold
from spectrate.spelling import NO_MEASURE, quoted

_CAST = "\0cast "
_FEW_VALUES = 100_000


@dataclass
class Table:
    """A file's rows, not yet parsed.

    `load` gives them, and may parse as floats the columns that it is told look like plain numbers.
    `head` holds the first rows. `layout` is None for a format with its own names and types. `size`
    is about the table's bytes, and `notes` gathers what was skipped or assumed. `labels` are folded
    words that a model knows, and that therefore mark no footer.
    """

    load: Callable[[Collection[str]], pl.LazyFrame]
    head: pl.DataFrame
    options: ReadOptions
    layout: Layout | None = None
    size: int = 0
    origin: str = ""
    unit: str = "row"
    point_is_usual: bool = True
    labels: Collection[str] = ()
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.head.is_empty():
            raise InputError("the table has no rows of data")
        self._note_skipped(self.layout.skipped if self.layout else (), "a title or units")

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
        return self.layout is None or self.layout.has_header

    @cached_property
    def margins(self) -> list[str]:
        """The columns that hold only row numbers or margin notes."""
        if self.layout is None:
            return [name for name in self.names if name.startswith("__index_level_")]
        likely = [name for name in self.layout.unnamed if is_margin(self.head[name])]
        # A column that begins empty may fill up later.
        sparse = [name for name in likely if self.head[name].has_nulls()]
        whole = self.load(()).select(map(column, sparse)).collect() if sparse else self.head
        return [name for name in likely if name not in sparse or is_margin(whole[name])]

    @property
    def features(self) -> list[str]:
        return [name for name in self.names if name not in self.margins]

    @cached_property
    def cells(self) -> pl.LazyFrame:
        """Every column as it is spelt, and each row's number in the file."""
        return self._rows(floats=())

    @refusing_damage()
    def typed(self, kinds: Mapping[str, str | None]) -> pl.LazyFrame:
        """The named columns, each read as the given kind or, for None, as what it holds."""
        text = [name for name in kinds if self.head[name].dtype == pl.String]
        kinds = {**kinds, **{name: kinds[name] or self._disguised_kind(name) for name in text}}
        hopeful = [name for name in text if self._looks_plain(name, kinds[name])]
        rows = self._rows(floats=hopeful)
        schema = rows.collect_schema()

        # One pass tries what the head suggests for each column, and numbers the cells of those
        # that repeat. Where a guess is lacking or wrong, the distinct cells are then studied.
        text = [name for name in text if schema[name] == pl.String]
        guesses = {name: guess for name in text if (guess := self._guess(name, kinds[name]))}
        repeating = [name for name in text if name not in guesses and _repeats(self.head[name])]
        casts = {name: guess.parse(column(name)) for name, guess in guesses.items()}
        casts |= {n: column(n).cast(pl.Categorical(pl.Categories.random())) for n in repeating}
        if casts:
            tried = (values.alias(_CAST + name) for name, values in casts.items())
            rows = hold(rows.select(*map(column, kinds), *tried), self.size)
        guessed = _fully_cast(rows, list(guesses))

        def read(name: str) -> pl.Expr:
            if schema[name] != pl.String:
                return _read_declared(name, schema[name], kinds[name])
            if name in guessed and (guesses[name] is not AS_WRITTEN or _all_differ(rows, name)):
                self._note_reading(name, guesses[name])
                return column(_CAST + name)
            cells = column(_CAST + name if name in repeating else name)
            return self._read_text(name, rows, cells, kinds[name])

        return rows.select(read(name).alias(name) for name in kinds)

    def _guess(self, name: str, kind: str | None) -> Reading | None:
        """The reading that the head leaves in no doubt, if it is quicker than studying cells."""
        if self._looks_plain(name, kind):
            return PLAIN_NUMBERS
        if _repeats(head := self.head[name].drop_nulls()) or kind == "category":
            return None
        try:
            reading = recognise(pl.DataFrame({"cell": head, "rows": 1}), kind, self._habits)
        except BadCells:
            return None
        return reading if reading.sure else None

    def _note_reading(self, name: str, reading: Reading) -> None:
        if reading.note:
            self.notes.append(f"Read {quoted(name)} as {reading.note}.")

    def _rows(self, floats: Collection[str]) -> pl.LazyFrame:
        if self.layout is None:
            return self.load(floats).with_row_index(ROW, offset=1)
        rows, footers = trim_rows(
            self.load(floats).with_row_index(ROW, self.layout.first_row + 1), self.labels
        )
        self._note_skipped(footers, "a total or a footnote")
        return rows

    def _note_skipped(self, rows: Collection[int], what: str) -> None:
        note = f"Skipped {self.unit}{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}: {what}."
        if rows and note not in self.notes:
            self.notes.append(note)

    @cached_property
    def _habits(self) -> Habits:
        cells = pl.concat(values for values in self.head if values.dtype == pl.String)
        decimal = self.options.decimal or proven_decimal(cells)
        return Habits(decimal, self.point_is_usual, self.options.date_format)

    def _disguised_kind(self, name: str) -> str | None:
        """The kind of a column that only looks like numbers."""
        head = self.head[name]
        if not _has_numbers(head):
            return None
        if self.layout is None and head.str.contains(r"^0\d+$").any():
            return "category"  # postcodes and the like, kept as text for a reason
        return "date" if are_dates_in_digits(head, self.options.date_format) else None

    def _looks_plain(self, name: str, kind: str | None) -> bool:
        decimal = self._habits.decimal or ("." if self.point_is_usual else None)
        return kind in (None, "number") and decimal == "." and _has_numbers(self.head[name])

    def _read_text(
        self, name: str, rows: pl.LazyFrame, cells: pl.Expr, kind: str | None
    ) -> pl.Expr:
        tally = rows.select(cells.alias("cell").value_counts(name="rows")).unnest("cell")
        counted = tally.collect().drop_nulls()
        counts = counted.cast({"cell": pl.String})
        try:
            reading = recognise(counts, kind, self._habits)
        except BadCells as bad:
            raise InputError(f"{self._locate(name, bad.cells)} {bad.fault}") from None
        self._note_reading(name, reading)
        if reading is AS_WRITTEN:
            return cells
        if not 0 < counts.height <= _FEW_VALUES:
            return reading.parse(column(name))
        values = counts.select(reading.parse(pl.col("cell"))).to_series()
        return cells.replace_strict(counted["cell"], values, default=None)

    def _locate(self, name: str, cells: pl.Series) -> str:
        """The place and the text of the first of `cells` in the file."""
        found = self.cells.filter(column(name).is_in(cells.implode())).select(ROW, column(name))
        row, cell = found.head(1).collect().row(0)
        if self.unit == "line":
            breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n")).sum()
            row += self.cells.filter(pl.col(ROW) < row).select(breaks).collect().item()
        return f"{self.unit} {row}, column {quoted(name)}: {quoted(cell)}"


def _has_numbers(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).count() > 0


def _repeats(cells: pl.Series) -> bool:
    return cells.is_empty() or cells.n_unique() < 0.99 * len(cells)


def _all_differ(rows: pl.LazyFrame, name: str) -> bool:
    """Whether text is as good as unique to each row, and so has no spellings worth merging."""
    return bool(rows.select(column(name).approx_n_unique() > 0.95 * pl.len()).collect().item())


def _fully_cast(rows: pl.LazyFrame, names: list[str]) -> set[str]:
    """The columns in which the guess gave a value for every cell but the gaps."""
    strays = []
    for name in names:
        unread = column(name).filter(column(_CAST + name).is_null())
        strays.append((~unread.str.strip_chars().str.to_lowercase().is_in(NO_MEASURE)).any())
    return {found.name for found in rows.select(strays).collect() if not found.item()}


def _read_declared(name: str, dtype: pl.DataType, kind: str | None) -> pl.Expr:
    values = column(name)
    if kind != "category" or isinstance(dtype, pl.Categorical | pl.Enum):
        return values
    if dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)
