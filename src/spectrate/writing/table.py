"""A table as CSV, Parquet or a workbook, losing nothing that its cells said."""

import sys
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from spectrate.arrays import Indices
from spectrate.atomic import replacing
from spectrate.errors import InputError
from spectrate.reading.damage import refusing_damage
from spectrate.reading.delimited import FORMULA
from spectrate.reading.margins import ROW
from spectrate.reading.names import column
from spectrate.reading.table import FileTable

_PARQUET = (".parquet", ".pq")
_UNWRITABLE = (".xls", ".xlsm", ".ods", ".npz", ".npy", ".gz", ".zip", ".json")
_SHEET = 2**20 - 1, 2**14
_NUMBER = r"^\s*[-+][$€£¥₹]?[0-9.,][0-9.,'’\s]*([eE][-+]?[0-9]+)?%?$"
_MIDNIGHT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} 00:00:00$"
# Longer integers and leading zeros are codes, which a float would alter.
_WHOLE = r"^-?(0|[1-9][0-9]{0,14})$"
_DECIMAL = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
_TINY = r"^-?[1-9](\.[0-9]{0,15}[1-9])?e-[0-9]{2}$"  # As programs print it, and no code does.


def check_output_name(path: str) -> None:
    if (suffix := Path(path).suffix.lower()) in _UNWRITABLE:
        raise InputError(
            f"cannot write {suffix} files: end the name in .csv, .tsv, .xlsx or .parquet"
        )


def check_room(path: str, n_rows: int, n_columns: int) -> None:
    """Refuse, before it is computed, a table that its format cannot hold."""
    if Path(path).suffix.lower() != ".xlsx":
        return
    for count, most, what in (n_rows, _SHEET[0], "rows"), (n_columns, _SHEET[1], "columns"):
        if count > most:
            raise InputError(
                f"a worksheet holds {most:,} {what}, not {count:,}: write .csv or .parquet"
            )


def keeps_every_digit(path: str) -> bool:
    """Whether the format is one that programs read, and not people."""
    return Path(path).suffix.lower() in _PARQUET


def write_table(
    path: str,
    table: FileTable,
    *,
    leave_out: Collection[str],
    parsed: pl.LazyFrame,
    added: pl.LazyFrame,
    positions: Indices | None = None,
) -> None:
    """Write the table's cells and the `added` columns. "-" is CSV on standard output.

    CSV gets the cells as they were spelt. Parquet and Excel get values, taken from `parsed` if it
    has them. With `positions`, only those rows are written, in that order.
    """
    suffix = Path(path).suffix.lower()
    names = [name for name in table.names if name not in leave_out]
    new_names = added.collect_schema().names()
    spelt = table.cells.select(map(column, names))
    spelt = values = _without_midnights(spelt) if table.is_sheet else spelt
    if suffix in (*_PARQUET, ".xlsx") and table.layout is not None:
        parsed = _without_units(table, parsed) if suffix == ".xlsx" else parsed
        values = _values(table, spelt, parsed)

    def finished(cells: pl.LazyFrame) -> pl.LazyFrame:
        cells = cells if positions is None else _at(cells, positions)
        cells = cells.rename({name: _aside(name, names) for name in new_names if name in names})
        return pl.concat([cells, added], how="horizontal")

    check_room(path, added.select(pl.len()).collect().item(), len(names) + len(new_names))
    output = nullcontext(sys.stdout.buffer) if path == "-" else replacing(path)
    with refusing_damage(f"cannot write {path}"), output as file:
        if suffix in _PARQUET:
            finished(values).sink_parquet(file)
        elif suffix == ".xlsx":
            from spectrate.writing.workbook import write_workbook  # Slow to import.

            write_workbook(file, finished(values), finished(spelt))
        else:
            separator = "\t" if suffix == ".tsv" else ","
            _for_spreadsheets(finished(spelt)).sink_csv(file, separator=separator)


def _without_midnights(cells: pl.LazyFrame) -> pl.LazyFrame:
    """A sheet's dates are all read with a time, which a column of days never showed."""

    def as_shown(text: pl.Expr) -> pl.Expr:
        are_days = text.str.contains(_MIDNIGHT).all()
        return pl.when(are_days).then(text.str.strip_suffix(" 00:00:00")).otherwise(text)

    return cells.select(as_shown(column(name)) for name in cells.collect_schema())


def _without_units(table: FileTable, parsed: pl.LazyFrame) -> pl.LazyFrame:
    """In a sheet, a bare number would be all that is left of 5% or 5 kg."""
    units = {name for name, spelling in table.spellings.items() if spelling.unit}
    return parsed.select(column(name) for name in parsed.collect_schema() if name not in units)


def _at(rows: pl.LazyFrame, positions: Indices) -> pl.LazyFrame:
    """In one pass, which holds no other rows."""
    is_wanted = pl.col(ROW).cast(pl.Int64).is_in(pl.Series(positions, dtype=pl.Int64).implode())
    found = rows.with_row_index(ROW).filter(is_wanted).drop(ROW).collect(engine="streaming")
    return found[positions.argsort().argsort()].lazy()


def _aside(name: str, taken: Collection[str]) -> str:
    return _aside(f"{name}_old", taken) if name in taken else name


def _values(table: FileTable, spelt: pl.LazyFrame, parsed: pl.LazyFrame) -> pl.LazyFrame:
    names, known = spelt.collect_schema().names(), parsed.collect_schema()
    measures = [
        name
        for name in names
        if name in known and not isinstance(known[name], pl.String | pl.Categorical)
    ]
    numbers = []
    if others := [name for name in names if name not in known]:
        safe = spelt.select(_survives_as_floats(column(n), table) for n in others)
        numbers = [values.name for values in safe.collect() if values.item()]
    rest = spelt.select(column(name) for name in names if name not in measures)
    rest = rest.cast(dict.fromkeys(numbers, pl.Float64))
    parts = [part for part in (rest, parsed.select(map(column, measures))) if part.collect_schema()]
    return pl.concat(parts, how="horizontal").select(map(column, names))


def _survives_as_floats(text: pl.Expr, table: FileTable) -> pl.Expr:
    """Whether a column is spelt just as its floats would be, as 1.10 and 12E3 are not."""
    if not table.has_decimal_points:
        return text.str.contains(_WHOLE).all()
    values = text.cast(pl.Float64, strict=False)
    is_same = text.str.strip_suffix(".0") == values.cast(pl.String).str.strip_suffix(".0")
    is_safe = (text.str.contains(_DECIMAL) & is_same) | text.str.contains(_TINY)
    return is_safe.all() & (values.n_unique() == text.n_unique())


def _for_spreadsheets(rows: pl.LazyFrame) -> pl.LazyFrame:
    schema = rows.collect_schema()
    headings = pl.select(_inert(pl.lit(pl.Series(schema.names())))).to_series()
    return rows.select(
        _as_cell(column(name), dtype).alias(heading)
        for (name, dtype), heading in zip(schema.items(), headings, strict=True)
    )


def _as_cell(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return _inert(values.cast(pl.String))
    return values.dt.to_string("iso") if dtype == pl.Duration else values


def _inert(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    is_formula = text.str.contains(f"^{FORMULA}") & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text)
