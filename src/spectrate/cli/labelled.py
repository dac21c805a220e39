"""A file's rows with the outcomes that a saved model is to be checked against."""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spectrate.acting.outcomes import kind_of
from spectrate.arrays import Indices, Vector
from spectrate.cli.advice import tell
from spectrate.cli.kept_rows import (
    KeptRows,
    check_counts,
    check_measure,
    check_positive,
    check_roles,
)
from spectrate.cli.new_rows import NewRows, read_new_rows
from spectrate.cli.targets import as_rates, with_labels, with_numbers
from spectrate.encoding.columns import UNSEEN, Category
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted, Headings
from spectrate.fitting.groups import group_numbers
from spectrate.reading import FileTable
from spectrate.reading.names import column, find_name
from spectrate.spelling import Spelling, counted, listed, quoted


@dataclass(frozen=True)
class Labelled:
    """For the rows at `positions`, `actual` has each target, or the class's position."""

    rows: NewRows
    names: tuple[str, ...]
    positions: Indices
    actual: NDArray[Any]
    weights: Vector
    groups: Indices | None

    @classmethod
    def read(cls, arguments: argparse.Namespace, fitted: Fitted) -> Self:
        find = partial(_headings_in, arguments, fitted)
        rows = read_new_rows(arguments, fitted, lambda table: _names(find(table)))
        table, known = rows.table, find(rows.table)
        spellings = dict(zip(known.targets, known.spellings, strict=False))
        if fitted.classes:
            spellings = dict.fromkeys(known.targets, Spelling("category"))
        stated = {name: spellings.get(name, Spelling()) for name in _names(known)}
        n_told, kept = len(table.notes), KeptRows.all_of(table.typed(stated))
        if fitted.classes is None:
            kept = with_numbers(kept, known.targets, finds_codes=not arguments.missing, fewest=1)
            _check_range(kept, fitted, known.targets)
        else:
            kept = with_labels(kept, known.targets[0], arguments.missing, fewest=1)
        for option, name in ("--weight", known.weight), ("--exposure", known.exposure):
            if name is not None:
                check_measure(kept, option, name)
        kept = as_rates(kept, known.targets, known.exposure, fewest=1) if known.exposure else kept
        tell(*table.notes[n_told:], *kept.notes)
        weights = np.ones(len(kept.positions))
        for name in filter(None, (known.weight, known.exposure)):
            weights *= kept.values(name).cast(pl.Float64).to_numpy()
        if not weights.any():
            raise InputError("every row has a weight of 0")
        values = kept.rows.select(map(column, known.targets)).collect()
        actual = _positions(values.to_series(), fitted) if fitted.classes else values.to_numpy()
        groups = _groups(table, arguments.group)[kept.positions] if arguments.group else None
        return cls(rows, known.targets, kept.positions, actual, weights, groups)


def _names(headings: Headings) -> list[str]:
    return [*headings.targets, *filter(None, (headings.weight, headings.exposure))]


def _headings_in(arguments: argparse.Namespace, fitted: Fitted, table: FileTable) -> Headings:
    """The table's names for the columns that the options, or else the model, name."""
    known, needed = fitted.headings or Headings(()), 1 if fitted.classes else len(fitted.owners)
    targets = arguments.target or known.targets
    if not targets:
        raise InputError("the model does not know its target's name: give it with --target")
    if len(targets) != needed:
        raise InputError(f"the model has {counted(needed, 'target')}: give a --target for each")

    def find(role: str, name: str, is_stated: bool) -> str:
        try:
            # A remembered name such as 2024 is no column's number.
            if not is_stated and name.isdecimal() and name not in table.names:
                raise InputError(f"there is no column {quoted(name)}.")
            return find_name(name, table.names)
        except InputError as error:
            way_out = "" if is_stated else f" If it has another name, give --{role}."
            raise InputError(f"the file lacks the {role}: {error}{way_out}") from None

    others: dict[str, Any] = {}
    for role in "weight", "exposure":
        stated = getattr(arguments, role)
        name = getattr(known, role) if stated is None else stated
        others[role] = find(role, name, stated is not None) if name else None
    found = tuple(find("target", name, bool(arguments.target)) for name in targets)
    headings = replace(known, targets=found, **others)
    check_roles(_names(headings))
    return headings


def _groups(table: FileTable, wanted: str) -> Indices:
    labels = table.typed({find_name(wanted, table.names): Spelling("category")})
    return group_numbers(labels.collect().to_series())


def _check_range(kept: KeptRows, fitted: Fitted, names: tuple[str, ...]) -> None:
    for target, name in enumerate(names):
        kind = kind_of(fitted, target)
        if kind == "log":
            check_positive(kept, name)
        if kind == "count":
            check_counts(kept, name)


def _positions(values: pl.Series, fitted: Fitted) -> Indices:
    """Each label's place among the model's classes, however it is spelt."""
    assert fitted.classes is not None
    labels = fitted.classes.labels
    classes, texts = Category(values.name, tuple(map(str, labels.tolist()))), values.cast(pl.String)
    truths = {"0": 0, "no": 0, "1": 1, "yes": 1} if labels.dtype == bool else {}
    codes = {text: truths.get(text.casefold(), classes.code(text)) for text in texts.unique()}
    if unknown := sorted(text for text, code in codes.items() if code == UNSEEN):
        if len(unknown) == len(codes):
            raise InputError(
                f"{quoted(values.name)} holds {listed(unknown, 3)}, and none of the model's "
                f"classes, which are {listed(classes.levels)}"
            )
        tell(f"note: the model has no class {listed(unknown)}, so those rows count as misses.")
    return texts.replace_strict(codes).to_numpy()[:, None]
