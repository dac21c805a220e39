"""A file's rows as a fit takes them: the features, the targets and the other roles."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from spectrate.arrays import Indices
from spectrate.cli.advice import tell, tell_columns, tell_of_target
from spectrate.cli.kept_rows import (
    KeptRows,
    check_counts,
    check_measure,
    check_positive,
    check_roles,
)
from spectrate.cli.options import open_file, stated_loss
from spectrate.cli.targets import as_rates, holds_labels, with_classes, with_numbers
from spectrate.encoding import Encoding
from spectrate.errors import InputError
from spectrate.reading import FileTable
from spectrate.reading.damage import refusing_damage
from spectrate.reading.margins import ROW
from spectrate.reading.names import column, find_name
from spectrate.reading.scratch import LARGEST_IN_MEMORY
from spectrate.spelling import Spelling

_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a target, and the part that each column plays.

    `rows` holds values, and `positions` says which of the `file`'s they are. With an exposure,
    the targets are rates and the weights hold the exposure. `loss` is for a regression.
    """

    file: FileTable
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


@refusing_damage()
def load_table(arguments: argparse.Namespace) -> TrainingTable:
    """Read the table that the arguments describe, and tell the user what was read."""
    loss, file = stated_loss(arguments), open_file(arguments)
    targets, dropped, labels = (
        [find_name(name, file.names) for name in names]
        for names in (arguments.target, arguments.drop, arguments.category)
    )
    group, time, weight, exposure = others = [
        None if name is None else find_name(name, file.names)
        for name in (arguments.group, arguments.time, arguments.weight, arguments.exposure)
    ]
    roles = [name for name in (*targets, *others) if name is not None]
    check_roles(roles)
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
