"""The rows of a file that can be used, and checks on what their columns hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from spectrate.arrays import Indices, Mask
from spectrate.errors import InputError
from spectrate.reading.names import column
from spectrate.spelling import counted, quoted


@dataclass(frozen=True)
class KeptRows:
    """Some of a file's rows, each one's position among them all, and notes on the others."""

    rows: pl.LazyFrame
    positions: Indices
    notes: tuple[str, ...] = ()

    @classmethod
    def all_of(cls, rows: pl.LazyFrame) -> Self:
        return cls(rows, np.arange(rows.select(pl.len()).collect().item()))

    def values(self, name: str) -> pl.Series:
        return self.rows.select(column(name)).collect().to_series()

    def count(self, condition: pl.Expr) -> int:
        return int(self.rows.select(condition.sum()).collect().item())

    def with_column(self, values: pl.Expr, *notes: str) -> Self:
        return replace(self, rows=self.rows.with_columns(values), notes=(*self.notes, *notes))

    def without(self, is_skipped: pl.Expr, why: str) -> Self:
        marks: Mask = self.rows.select(is_skipped).collect().to_series().to_numpy()
        if not marks.any():
            return self
        notes = (*self.notes, f"Skipped {counted(int(marks.sum()), 'row')} {why}.")
        return type(self)(self.rows.filter(~is_skipped), self.positions[~marks], notes)


def check_positive(kept: KeptRows, name: str) -> None:
    if count := kept.count(column(name) <= 0):
        raise InputError(
            f"--log-target needs a target above 0, and {quoted(name)} is not above 0 in "
            + counted(count, "row")
        )


def check_counts(kept: KeptRows, name: str) -> None:
    if count := kept.count(column(name) < 0):
        raise InputError(
            f"a count or amount cannot be negative, and {quoted(name)} is in "
            f"{counted(count, 'row')}, down to {kept.values(name).to_numpy().min():g}. "
            "If that marks a gap, give it with --missing"
        )


def check_measure(kept: KeptRows, option: str, name: str) -> None:
    dtype, is_time = kept.rows.collect_schema()[name], option == "--time"
    if not (dtype.is_numeric() or (is_time and dtype.is_temporal())):
        wanted = "dates or numbers" if is_time else "numbers"
        raise InputError(f"{option} needs {wanted}, which {quoted(name)} does not hold")
    values = column(name).to_physical().cast(pl.Float64).fill_nan(None)
    faults = {"empty": values.is_null(), "infinite": values.is_infinite()}
    for fault, marks in (faults if is_time else faults | {"negative": values < 0}).items():
        if count := kept.count(marks):
            raise InputError(f"{option} {quoted(name)} is {fault} in {counted(count, 'row')}")


def check_roles(names: Sequence[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"column {quoted(twice[0])} is named for two roles")
