"""The options and the reading that every command on a table shares."""

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spectrate.arrays import Vector
from spectrate.cli.advice import count_of, suggest_logarithm, tell, tell_columns, warn_of_leaks
from spectrate.encoding import Encoding
from spectrate.errors import InputError
from spectrate.reading import ReadOptions, Table, open_table
from spectrate.reading.damage import refusing_damage
from spectrate.reading.margins import ROW
from spectrate.reading.names import column, find_name
from spectrate.reading.scratch import LARGEST_IN_MEMORY
from spectrate.spelling import quoted

_SAMPLE_CELLS = 2_000_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".xls", ".xlsx", ".parquet", ".pq", ".npz")


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a target, and the part that each column plays."""

    rows: pl.LazyFrame
    n_rows: int
    kinds: dict[str, str]
    target_name: str
    group_name: str | None
    time_name: str | None
    weight_name: str | None
    is_large: bool
    on_cluster: bool = False

    @cached_property
    def features(self) -> pl.DataFrame:
        return self.rows.select(map(column, self.kinds)).collect()

    @cached_property
    def target(self) -> Vector:
        return self.values(self.target_name).to_numpy()

    @cached_property
    def groups(self) -> NDArray[Any] | None:
        if self.group_name is None:
            return None
        return self.values(self.group_name).to_numpy()

    def values(self, name: str) -> pl.Series:
        return self.rows.select(column(name)).collect().to_series()


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="delimited text, Excel, Parquet or .npz; - for standard input"
    )
    parser.add_argument(
        "--drop", metavar="COL", action="append", default=[], help="a column to leave out"
    )
    add = parser.add_argument_group("for a file that is ambiguous").add_argument
    add("--sheet", metavar="NAME", help="the worksheet, by name or by number from 1")
    add("--header-row", metavar="N", type=_row_number, help="the row of names, from 1; 0 for none")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add("--encoding", metavar="NAME", help="the text's encoding, such as cp1251 or shift_jis")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    # Every mention is kept, or a second --target would silently make the first a feature.
    add("--target", metavar="COL", action="append", required=True, help="the column to predict")
    add("--group", metavar="COL", help="a column that marks rows to be held out together")
    add("--log-target", action="store_true", help="fit the target's logarithm: errors are relative")
    add("--category", metavar="COL", action="append", default=[], help="read a column as labels")
    add_file_arguments(parser)


def open_file(arguments: argparse.Namespace) -> Table:
    options = ReadOptions(
        sheet=arguments.sheet,
        header_row=arguments.header_row,
        decimal=arguments.decimal,
        date_format=arguments.date_format,
        encoding=arguments.encoding,
    )
    return open_table(arguments.file, options)


@refusing_damage()
def load_table(
    arguments: argparse.Namespace, *, time: str | None = None, weight: str | None = None
) -> TrainingTable:
    """Read the table that the arguments describe, and tell the user what was read."""
    if len(arguments.target) > 1:
        raise InputError("give one --target a run, and leave the other targets out with --drop")
    file = open_file(arguments)
    target = find_name(arguments.target[0], file.names)
    group, time, weight = (
        None if name is None else find_name(name, file.names)
        for name in (arguments.group, time, weight)
    )
    dropped = [find_name(name, file.names) for name in arguments.drop]
    labels = [find_name(name, file.names) for name in arguments.category]
    roles = [name for name in (target, group, time, weight) if name is not None]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(f"column {quoted(twice[0])} is named for two roles")
    features = [name for name in file.features if name not in (*dropped, target, group, weight)]

    stated = {name: "category" for name in (*labels, group) if name}
    rows = file.typed({name: stated.get(name) for name in (*features, *roles)})
    rows, n_rows, skipped = _with_target(rows, target, arguments.log_target)
    _check_time_and_weight(rows, time, weight)
    rows = rows if group is None else _with_groups_numbered(rows, group)
    sample = sampled(rows, n_rows, _SAMPLE_CELLS // max(len(features), 1)).collect()
    encoding = Encoding.learn(sample[features], total_rows=n_rows)
    if not encoding.required:
        raise InputError(" ".join(["no column is left to predict from.", *encoding.notes]))

    tell(
        f"Read {n_rows:,} rows{f' ({file.origin})' if file.origin else ''}.", *file.notes, *skipped
    )
    tell_columns(target, encoding, left_out=[*dropped, *file.margins])
    warn_of_leaks(sample, target, features)
    if not arguments.log_target:
        suggest_logarithm(sample[target])
    is_large = file.size > LARGEST_IN_MEMORY
    return TrainingTable(rows, n_rows, encoding.kinds, target, group, time, weight, is_large)


def sampled(rows: pl.LazyFrame, n_rows: int, most: int) -> pl.LazyFrame:
    """At most so many of the rows, at random: a fixed stride could fall in step with a cycle."""
    if n_rows <= most:
        return rows
    chosen = pl.Series(np.random.default_rng(0).choice(n_rows, most, replace=False))
    is_chosen = pl.col(ROW).cast(pl.Int64).is_in(chosen.implode())
    return rows.with_row_index(ROW).filter(is_chosen).drop(ROW)


def refuse_overwriting(output: str | Path, *inputs: str | Path) -> None:
    """Refuse, before any work, an output that is an input or that cannot be written."""
    path = Path(output)
    for source in (Path(each) for each in inputs if Path(each).exists()):
        if path.exists() and path.samefile(source):
            raise InputError(f"{output} is an input, which is never overwritten")
        if source.resolve() in path.resolve().parents:
            raise InputError(f"{output} lies inside the input folder {source}")
    if path.is_dir():
        raise InputError(f"{output} is a folder: name a file")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def refuse_table_name(output: str) -> None:
    """For a model or a report a table's name is a slip, which could cost the user that table."""
    if output == "-" or Path(output).suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"what this writes is not a table, so name it other than {output!r}")


def _row_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a row's number from 1, or 0 for no header")
    return int(text)


def _with_target(
    rows: pl.LazyFrame, name: str, logged: bool
) -> tuple[pl.LazyFrame, int, list[str]]:
    """The rows that have a target, their count, and notes on the others."""
    values = rows.select(column(name)).collect().to_series()
    if not values.count():
        raise InputError(f"the target {quoted(name)} is empty")
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        example = quoted(str(values.drop_nulls().first()))
        raise InputError(f"the target {quoted(name)} must hold numbers, not text such as {example}")
    target = column(name).cast(pl.Float64).fill_nan(None)
    values = values.to_frame().select(target).to_series()
    known, notes = values.drop_nulls(), []
    rows = rows.with_columns(target)
    if values.has_nulls():
        rows = rows.filter(column(name).is_not_null())
        notes.append(f"Skipped {count_of(values.null_count(), 'row')} with no target.")
    if _ends_in_its_sum(known):
        known, rows = known[:-1], rows.head(len(known) - 1)
        notes.append("Skipped the last row, whose target is the total of the others.")
    if len(known) < 2:
        raise InputError(f"only {count_of(len(known), 'row')} with a value of {quoted(name)}")
    if known.is_infinite().any():
        raise InputError(f"the target {quoted(name)} has infinite values")
    if logged and (lows := int((known <= 0).sum())):
        raise InputError(
            f"--log-target needs a target above 0, and {quoted(name)} is not in "
            + count_of(lows, "row")
        )
    return rows, len(known), notes


def _ends_in_its_sum(values: pl.Series) -> bool:
    """Whether the last value totals the rest, and is too large to do so by chance."""
    if len(values) < 8:
        return False
    rest, last = values[:-1].to_numpy(), values[-1]
    return bool(abs(last) > 3 * abs(rest).max() and abs(last - rest.sum()) < 1e-6 * abs(last))


def _check_time_and_weight(rows: pl.LazyFrame, time: str | None, weight: str | None) -> None:
    schema = rows.collect_schema()
    for option, name in (("--time", time), ("--weight", weight)):
        if name is None:
            continue
        if not (schema[name].is_numeric() or (name == time and schema[name].is_temporal())):
            wanted = "dates or numbers" if name == time else "numbers"
            raise InputError(f"{option} needs {wanted}, which {quoted(name)} does not hold")
        gap = column(name).to_physical().cast(pl.Float64).fill_nan(None).is_null()
        if gaps := rows.select(gap.sum()).collect().item():
            raise InputError(f"{option} {quoted(name)} is empty in {count_of(gaps, 'row')}")


def _with_groups_numbered(rows: pl.LazyFrame, group: str) -> pl.LazyFrame:
    """Groups in the order that Python would sort them. A row with no group is tied to no other."""
    label = column(group).cast(pl.String)
    distinct = rows.select(label.unique().drop_nulls()).collect()
    labels = distinct.sort(label.cast(pl.Float64, strict=False), label).to_series()
    number = label.replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Int64)
    return rows.with_columns(number.fill_null(len(labels) + pl.int_range(pl.len())))
