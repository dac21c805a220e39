"""The options and the reading that every command on a table shares."""

import argparse
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from spectrate.arrays import Vector
from spectrate.cli.advice import count_of, suggest_logarithm, tell, tell_columns, warn_of_leaks
from spectrate.encoding import Encoding
from spectrate.encoding.codes import missing_codes
from spectrate.errors import InputError
from spectrate.reading import ReadOptions, Table, open_table
from spectrate.reading.damage import refusing_damage
from spectrate.reading.margins import ROW
from spectrate.reading.names import column, find_name
from spectrate.reading.scratch import LARGEST_IN_MEMORY
from spectrate.spelling import Spelling, listed, quoted

_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a target, and the part that each column plays.

    `rows` holds values. `spellings` says how the file wrote them, for a saved model to remember.
    """

    rows: pl.LazyFrame
    n_rows: int
    kinds: dict[str, str]
    spellings: dict[str, Spelling]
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
    def groups(self) -> pl.Series | None:
        return None if self.group_name is None else self.values(self.group_name)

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
    add("--missing", metavar="CODE", action="append", default=[], help="a cell that means a gap")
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
        missing=tuple(code.strip() for code in arguments.missing),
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
    rows = file.typed({name: Spelling(stated.get(name)) for name in (*features, *roles)})
    rows = rows if arguments.missing else _without_codes(rows, target, file.notes)
    rows, n_rows, skipped = _with_target(rows, target, arguments.log_target)
    _check_time_and_weight(rows, time, weight)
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
    spellings = {name: replace(each, learned=True) for name, each in file.spellings.items()}
    return TrainingTable(
        rows, n_rows, encoding.kinds, spellings, target, group, time, weight, is_large
    )


def sampled(rows: pl.LazyFrame, n_rows: int, most: int) -> pl.LazyFrame:
    """At most so many of the rows, at random: a fixed stride could fall in step with a cycle."""
    if n_rows <= most:
        return rows
    chosen = pl.Series(np.random.default_rng(0).choice(n_rows, most, replace=False))
    is_chosen = pl.col(ROW).cast(pl.Int64).is_in(chosen.implode())
    return rows.with_row_index(ROW).filter(is_chosen).drop(ROW)


def _row_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a row's number from 1, or 0 for no header")
    return int(text)


def _without_codes(rows: pl.LazyFrame, target: str, notes: list[str]) -> pl.LazyFrame:
    """Gaps for the target's codes. A mistake here costs rows, where a feature gains a flag."""
    values = rows.select(column(target)).collect().to_series()
    if not values.dtype.is_numeric():
        return rows
    numbers = values.drop_nulls().drop_nans().cast(pl.Float64).to_numpy()
    if not (likely := missing_codes(numbers)):
        return rows
    lowest = rows.select((cs.numeric() - cs.by_name(target)).min().cast(pl.Float64)).collect()
    sure = missing_codes(numbers, cautious=True)
    codes = [code for code in likely if code in sure or any(float(code) == c[0] for c in lowest)]
    if codes:
        notes.append(
            f"Took {listed(codes)} in {quoted(target)} for a gap. If it is real, give --missing ''."
        )
    is_code = column(target).is_in(pl.Series(list(map(float, codes))).cast(values.dtype).implode())
    return rows.with_columns(pl.when(~is_code).then(column(target)))


def _with_target(
    rows: pl.LazyFrame, name: str, logged: bool
) -> tuple[pl.LazyFrame, int, list[str]]:
    """The rows that have a target, their count, and notes on the others."""
    values = rows.select(column(name)).collect().to_series()
    if not values.count():
        raise InputError(f"the target {quoted(name)} is empty")
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        text = values.drop_nulls().cast(pl.String)
        example = quoted(text[text.cast(pl.Float64, strict=False).is_null().arg_max() or 0])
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
