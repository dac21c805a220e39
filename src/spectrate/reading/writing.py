"""Writing a table back out, with columns added."""

import sys
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from spectrate.atomic import replacing
from spectrate.errors import InputError
from spectrate.reading.damage import refusing_damage
from spectrate.reading.names import column
from spectrate.reading.table import Table

_PARQUET = (".parquet", ".pq")
_UNWRITABLE = (".xlsx", ".xls", ".xlsm", ".ods", ".npz", ".npy", ".gz", ".zip", ".json")
_FORMULA = r"^([\t\r]|\s*[=+@-].)"
_NUMBER = r"^\s*[-+][$€£¥₹]?[0-9.,][0-9.,'’\s]*([eE][-+]?[0-9]+)?%?$"
# Longer integers and leading zeros are codes, which a float would alter.
_SAFE_AS_FLOAT = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def check_output_name(path: str) -> None:
    if (suffix := Path(path).suffix.lower()) in _UNWRITABLE:
        raise InputError(f"cannot write {suffix} files: end the name in .csv, .tsv or .parquet")


def write_table(
    path: str,
    table: Table,
    *,
    leave_out: Collection[str],
    parsed: pl.LazyFrame,
    added: pl.DataFrame,
) -> None:
    """Write the table's cells and the `added` columns. "-" is CSV on standard output.

    CSV gets the cells as they were spelt. Parquet gets values, taken from `parsed` if it has them.
    """
    suffix = Path(path).suffix.lower()
    names = [name for name in table.names if name not in leave_out]
    as_values = suffix in _PARQUET and table.layout is not None
    cells = _values(table, names, parsed) if as_values else table.cells.select(map(column, names))
    cells = cells.rename({name: _aside(name, names) for name in added.columns if name in names})
    rows = pl.concat([cells, added.lazy()], how="horizontal")
    output = nullcontext(sys.stdout.buffer) if path == "-" else replacing(path)
    with refusing_damage(f"cannot write {path}"), output as file:
        if suffix in _PARQUET:
            rows.sink_parquet(file)
        else:
            _for_spreadsheets(rows).sink_csv(file, separator="\t" if suffix == ".tsv" else ",")


def _aside(name: str, taken: Collection[str]) -> str:
    return _aside(f"{name}_old", taken) if name in taken else name


def _values(table: Table, names: list[str], parsed: pl.LazyFrame) -> pl.LazyFrame:
    known = parsed.collect_schema()
    measures = [
        name
        for name in names
        if name in known and not isinstance(known[name], pl.String | pl.Categorical)
    ]
    numbers = []
    if others := [name for name in names if name not in known]:
        safe = table.cells.select(column(n).str.contains(_SAFE_AS_FLOAT).all() for n in others)
        numbers = [values.name for values in safe.collect() if values.item()]
    rest = table.cells.select(column(name) for name in names if name not in measures)
    rest = rest.cast(dict.fromkeys(numbers, pl.Float64))
    parts = [part for part in (rest, parsed.select(map(column, measures))) if part.collect_schema()]
    return pl.concat(parts, how="horizontal").select(map(column, names))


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
    is_formula = text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text)
