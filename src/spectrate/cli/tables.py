"""The options and the reading that every command on a table shares."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from spectrate.arrays import Indices
from spectrate.cli.advice import count_of, tell, tell_columns, tell_of_target
from spectrate.cli.targets import (
    KeptRows,
    as_rates,
    check_counts,
    check_positive,
    holds_labels,
    with_classes,
    with_numbers,
)
from spectrate.encoding import Encoding
from spectrate.errors import InputError
from spectrate.losses import LOSSES
from spectrate.reading import ReadOptions, Table, open_table
from spectrate.reading.damage import refusing_damage
from spectrate.reading.margins import ROW
from spectrate.reading.names import column, find_name
from spectrate.reading.scratch import LARGEST_IN_MEMORY
from spectrate.spelling import Spelling, quoted

_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a target, and the part that each column plays.

    `rows` holds values, and `positions` says which of the `file`'s they are. With an exposure,
    the targets are rates and the weights hold the exposure. `loss` is for a regression.
    """

    file: Table
    rows: pl.LazyFrame
    positions: Indices
    kinds: dict[str, str]
    target_names: tuple[str, ...]
    classifies: bool
    loss: str
    group_name: str | None
    time_name: str | None
    weight_name: str | None
    exposure_name: str | None
    on_cluster: bool

    @property
    def n_rows(self) -> int:
        return len(self.positions)

    @property
    def is_large(self) -> bool:
        return self.file.size > LARGEST_IN_MEMORY

    @property
    def spellings(self) -> dict[str, Spelling]:
        """How the file wrote its columns, for a saved model to remember."""
        return {name: replace(each, learned=True) for name, each in self.file.spellings.items()}

    @property
    def target_name(self) -> str:
        return self.target_names[0]

    @cached_property
    def features(self) -> pl.DataFrame:
        return self.rows.select(map(column, self.kinds)).collect()

    @cached_property
    def target(self) -> pl.Series | pl.DataFrame:
        targets = self.rows.select(map(column, self.target_names)).collect()
        return targets.to_series() if targets.width == 1 else targets

    @property
    def other_columns(self) -> dict[str, str]:
        """The part of each of the file's columns that is no feature."""
        roles = dict.fromkeys(self.target_names, "the target") | {
            self.group_name: "marks rows that are left out together",
            self.time_name: "orders the rows in time",
            self.weight_name: "weighs the rows",
            self.exposure_name: "the exposure: predictions are for one unit of it",
        }
        return {n: roles.get(n, "left out") for n in self.file.names if n not in self.kinds}

    def values(self, name: str) -> pl.Series:
        return self.rows.select(column(name)).collect().to_series()

    def row_numbers(self, rows: Sequence[int]) -> list[int]:
        """The file's own numbers for the rows at these positions."""
        return self.file.row_numbers(self.positions[list(rows)].tolist())

    def row_names(self, rows: Sequence[int]) -> list[str]:
        return [f"{self.file.unit} {number}" for number in self.row_numbers(rows)]


def add_file_arguments(parser: argparse.ArgumentParser, metavar: str = "FILE") -> None:
    parser.add_argument(
        "file", metavar=metavar, help="delimited text, Excel, Parquet or .npz; - for standard input"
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
    add, losses = parser.add_argument, [n for n, loss in LOSSES.items() if not loss.is_for_classes]
    add("--target", metavar="COL", action="append", required=True, help="a column to predict")
    add("--classify", action="store_true", help="the target's numbers stand for classes")
    add("--loss", choices=["auto", *losses], default="auto", help="poisson for counts and amounts")
    add("--exposure", metavar="COL", help="the time or size over which each count was made")
    add("--log-target", action="store_true", help="fit the target's logarithm: errors are relative")
    add("--group", metavar="COL", help="a column that marks rows to be held out together")
    add("--time", metavar="COL", help="each row's date, if you will predict later rows")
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
def load_table(arguments: argparse.Namespace, weight: str | None = None) -> TrainingTable:
    """Read the table that the arguments describe, and tell the user what was read."""
    loss, file = _loss_of(arguments), open_file(arguments)
    targets, dropped, labels = (
        [find_name(name, file.names) for name in names]
        for names in (arguments.target, arguments.drop, arguments.category)
    )
    group, time, weight, exposure = others = [
        None if name is None else find_name(name, file.names)
        for name in (arguments.group, arguments.time, weight, arguments.exposure)
    ]
    roles = [name for name in (*targets, *others) if name is not None]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(f"column {quoted(twice[0])} is named for two roles")
    apart = (*dropped, *targets, group, weight, exposure)
    features = [name for name in file.features if name not in apart]

    stated = dict.fromkeys([*labels, group, *(targets if arguments.classify else ())], "category")
    rows = file.typed({name: Spelling(stated.get(name)) for name in (*features, *roles)})
    kept, classifies = _with_targets(KeptRows.all_of(rows), targets, loss, arguments)
    for option, name in (("--time", time), ("--weight", weight), ("--exposure", exposure)):
        if name is not None:
            check_measure(kept, option, name)
    kept = kept if exposure is None else as_rates(kept, targets, exposure)
    rows, n_rows = kept.rows, len(kept.positions)
    if exposure is not None and weight is not None:
        rows = rows.with_columns(column(weight).cast(pl.Float64) * column(exposure))
        rows = rows.drop(cs.by_name(exposure))
    sample = sampled(rows, n_rows, _SAMPLE_CELLS // max(len(features), 1)).collect()
    encoding = Encoding.learn(sample[features], total_rows=n_rows)
    if not encoding.required:
        raise InputError(" ".join(["no column is left to predict from.", *encoding.notes]))

    origin = f" ({file.origin})" if file.origin else ""
    tell(f"Read {n_rows:,} rows{origin}.", *file.notes, *kept.notes)
    tell_columns(targets, encoding, left_out=[*dropped, *file.margins])
    is_plain = not (classifies or arguments.log_target) and loss == "auto"
    for target in targets:
        tell_of_target(sample, target, features, suggests=is_plain and len(targets) == 1)
    return TrainingTable(
        file,
        rows,
        kept.positions,
        encoding.kinds,
        tuple(targets),
        classifies,
        loss,
        group,
        time,
        weight or exposure,
        exposure,
        on_cluster=arguments.scheduler is not None,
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


def _loss_of(arguments: argparse.Namespace) -> str:
    """The loss that the options ask for, unless they conflict."""
    loss: str = "poisson" if arguments.exposure and arguments.loss == "auto" else arguments.loss
    if arguments.classify and (loss != "auto" or arguments.log_target):
        raise InputError("--classify cannot go with --loss, --exposure or --log-target")
    if arguments.classify and len(arguments.target) > 1:
        raise InputError("--classify takes one --target: fit a model for each")
    if loss == "poisson" and arguments.log_target:
        raise InputError(
            "--log-target cannot go with the Poisson loss, which has its own logarithm"
        )
    return loss


def _with_targets(
    kept: KeptRows, names: list[str], loss: str, arguments: argparse.Namespace
) -> tuple[KeptRows, bool]:
    """The rows that have their targets, and whether those are classes."""
    needs_numbers = len(names) > 1 or loss != "auto" or arguments.log_target
    if arguments.classify or (holds_labels(kept.values(names[0])) and not needs_numbers):
        return with_classes(kept, names[0], arguments.missing), True
    kept = with_numbers(kept, names, finds_codes=not arguments.missing)
    for name in names:
        if arguments.log_target:
            check_positive(kept, name)
        if loss == "poisson":
            check_counts(kept, name)
    return kept, False


def check_measure(kept: KeptRows, option: str, name: str) -> None:
    dtype, is_time = kept.rows.collect_schema()[name], option == "--time"
    if not (dtype.is_numeric() or (is_time and dtype.is_temporal())):
        wanted = "dates or numbers" if is_time else "numbers"
        raise InputError(f"{option} needs {wanted}, which {quoted(name)} does not hold")
    values = column(name).to_physical().cast(pl.Float64).fill_nan(None)
    faults = {"empty": values.is_null(), "infinite": values.is_infinite()}
    for fault, marks in (faults if is_time else faults | {"negative": values < 0}).items():
        if count := kept.count(marks):
            raise InputError(f"{option} {quoted(name)} is {fault} in {count_of(count, 'row')}")
