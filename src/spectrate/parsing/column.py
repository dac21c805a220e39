"""A column of text as numbers, dates or labels, judged from its distinct cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from spectrate.parsing import dates, numbers
from spectrate.parsing.labels import usual_labels
from spectrate.spelling import NO_MEASURE, Spelling, quoted

_SAMPLE = 500  # Enough cells to show a column's spelling, which is then tried on all.
_TRUTH = {"true": True, "false": False}
_FEW_LEVELS = 12  # So few values lose little as labels, whatever they look like.


class Unreadable(Exception):
    """Cells that cannot be read. The caller knows where they are, and whether `options` exist."""

    def __init__(self, cells: pl.Series, fault: str, options: str = "") -> None:
        self.cells, self.fault, self.options = cells, fault, options


@dataclass(frozen=True)
class Conventions:
    """What is stated or evident of a whole table. One with types `has_codes` such as "007"."""

    decimal: str = ""
    date_format: str = ""
    missing: tuple[str, ...] = ()
    point_is_usual: bool = True
    has_codes: bool = True

    def likely_decimal(self, known: Spelling, marks: str = "") -> str:
        """The mark to trust if cells, which hold these `marks`, can be read with either."""
        likely = known.decimal or ("." if self.point_is_usual else "")
        grouped = set(marks) - {likely, known.thousands}
        return self.decimal or ("" if grouped else likely)


class Parsed(NamedTuple):
    values: pl.Series
    spelling: Spelling
    note: str = ""


class _Trial(NamedTuple):
    spelling: Spelling
    values: pl.Series
    strays: pl.Series  # The positions of the cells that are neither values nor gaps.


def read_column(cells: pl.Series, known: Spelling, conventions: Conventions) -> Parsed:
    """Read text as what it holds, or as far as it is `known`. Raises `Unreadable`.

    Labels come as a Categorical, unless nearly every row has its own. Polars takes some names for
    patterns, so the cells' name must not be the user's alone.
    """
    known = known.with_missing(conventions.missing)
    if known.kind != "category" and _sample(cells).n_unique() > 0.99 * _SAMPLE:
        measures = _measures(cells, pl.repeat(1, len(cells), eager=True), known, conventions)
        return measures or Parsed(cells, Spelling("category"))
    cells = _categorical(cells)
    if known.kind == "category" and known.learned:  # The model's levels decide what matches.
        return Parsed(cells, known)
    keys, rows = cells.drop_nulls().rename("cell").value_counts().sort("cell").get_columns()
    distinct = keys.cast(pl.String).rename(cells.name)
    if known.kind != "category" and (found := _measures(distinct, rows, known, conventions)):
        values = cells.replace_strict(keys, found.values, default=None) if len(keys) else cells
        return found._replace(values=values.cast(found.values.dtype, strict=False))
    labels = usual_labels(distinct, rows)
    if labels.equals(distinct):
        return Parsed(cells, Spelling("category"))
    recased = labels.filter(labels.is_duplicated() & (labels != distinct.str.strip_chars()))
    note = f"labels in any letter case, such as {quoted(recased[0])}" if len(recased) else ""
    values = _categorical(cells.replace_strict(keys, labels, default=None))
    return Parsed(values, Spelling("category"), note)


def plain_spelling(head: pl.Series, known: Spelling, conventions: Conventions) -> Spelling | None:
    """The spelling of a column that begins so, if a CSV reader's own floats would read it."""
    values = head.cast(pl.Float64, strict=False)
    maybe_dates = not known.kind and (conventions.date_format or dates.might_be_in_digits(values))
    if known.kind not in (None, "number") or maybe_dates or known.needs_unit:
        return None
    if conventions.likely_decimal(known) != "." or not 0 < values.count() == head.count():
        return None
    decimal = "." if head.str.contains(".", literal=True).any() else ""
    return Spelling("number", decimal=decimal).with_missing(known.missing + conventions.missing)


def _is_gap(cells: pl.Series) -> pl.Series:
    """Among measures, any run of punctuation is a gap too."""
    return cells.str.to_lowercase().is_in(NO_MEASURE) | cells.str.contains(r"^[^\w∞]*$")


def _sample(cells: pl.Series) -> pl.Series:
    return cells.drop_nulls().sample(min(cells.count(), _SAMPLE), seed=0)


def _categorical(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Categorical(pl.Categories.random()))


def _measures(
    cells: pl.Series, rows: pl.Series, known: Spelling, conventions: Conventions
) -> Parsed | None:
    """The cells' values, or None for labels. One mistyped cell may not make labels of numbers."""
    text = cells.str.strip_chars()
    text = text.set(text.is_in(known.missing).fill_null(False), None) if known.missing else text
    sample = _sample(text)
    sample = sample.filter(~_is_gap(sample))
    if sample.is_empty():
        return Parsed(text.clear(len(text)).cast(pl.Float64), known) if known.kind else None
    if not known.kind and _are_labels(text, sample, conventions):
        return None
    evident = known.kind or _evident_kind(sample)

    def is_likely(spelling: Spelling) -> bool:
        expected = known.kind or spelling.kind == evident
        return bool(expected) or 4 * _parse(sample, spelling).count() > len(sample)

    tried: list[_Trial] = []
    for rivals in _candidates(text, sample, known, conventions):
        tried += [_try(text, spelling) for spelling in rivals if is_likely(spelling)]
        if fits := [trial for trial in tried if trial.strays.is_empty()]:
            found, values, _ = _undisputed(cells, fits)
            if found.kind == "date":
                values, found = dates.in_one_century(values, found, known)
            if "%y" in found.date_format and values.dt.year().drop_nulls().n_unique() == 100:
                raise Unreadable(cells, "may be in either century: write years with four digits")
            spelling = found.with_missing(known.missing)
            return Parsed(numbers.without_codes(values, spelling), spelling, found.note)
    best = min(tried, key=lambda trial: len(trial.strays), default=None)
    if best and (known.kind or _are_slips(rows[best.strays], rows.filter(~_is_gap(text)), evident)):
        raise Unreadable(cells[best.strays], *_complaint(best, known))
    return None


def _evident_kind(sample: pl.Series) -> str | None:
    """What the cells plainly are, even if they cannot be read."""
    if 2 * sample.str.contains(r"\d:\d\d( ?[AP]M)? [A-Z]{1,4}T$").sum() > len(sample):
        return "date"
    return "number" if numbers.are_amounts(sample.to_list()) else None


def _are_labels(text: pl.Series, sample: pl.Series, conventions: Conventions) -> bool:
    is_stated = conventions.date_format and sample.str.contains("[0-9]").any()
    if not is_stated and not any(numbers.DIGITS.search(c) or c.lower() in _TRUTH for c in sample):
        return True
    return conventions.has_codes and text.str.contains(r"^(0\d+|\d{16,})$").any()


def _try(text: pl.Series, spelling: Spelling) -> _Trial:
    values = _parse(text, spelling)
    unread = (values.is_null() & text.is_not_null()).arg_true()
    gaps = _is_gap(text[unread])
    marks = [m for m in text[unread].filter(gaps).unique().sort() if m.lower() not in NO_MEASURE]
    return _Trial(spelling.with_missing(marks[:_FEW_LEVELS]), values, unread.filter(~gaps))


def _complaint(best: _Trial, known: Spelling) -> tuple[str, str]:
    spelling = replace(best.spelling, learned=known.learned)
    fault = f"is not {spelling.noun} {'as in training' if known.learned else 'like the rest'}"
    fault += ": correct it or empty it"
    if not known.kind and 4 * best.values.count() < len(best.strays):
        remedy = "its zone as an offset" if spelling.kind == "date" else "one number in one unit"
        fault = f"is a {spelling.kind} in a form that cannot be read: write {remedy}"
    options = "If it marks a gap, give it with --missing"
    options += ". If it is a date, give --date-format" if spelling.kind == "date" else ""
    options += "" if known.kind else ". If the column holds labels, name it with --category"
    return fault, options


def _are_slips(unread: pl.Series, filled: pl.Series, evident: str | None) -> bool:
    """Whether unread cells are mistakes, and not labels such as "4+", by their counts of rows."""
    of_cells, of_rows = len(unread) / len(filled), float(unread.sum()) / float(filled.sum())
    if len(filled) <= _FEW_LEVELS:
        return unread.sum() == len(unread) and (of_cells < 0.5 or of_rows < 0.1)
    return bool(evident) or (of_cells < 0.5 and min(of_cells, of_rows) <= 0.2)


def _candidates(
    text: pl.Series, sample: pl.Series, known: Spelling, conventions: Conventions
) -> Iterator[list[Spelling]]:
    """Spellings from the likeliest. Those in one list are rivals, which must agree if they fit."""
    cells, kind = sample.to_list(), known.kind
    if kind in (None, "date"):
        found = dates.spellings_of(sample.name, cells, known, conventions.date_format)
        settled = (conventions.date_format, known.date_format)
        yield from ([spelling] for spelling in found if spelling.date_format in settled)
        yield [spelling for spelling in found if spelling.date_format not in settled]
    if kind in (None, "boolean", "number"):
        plain = numbers.spelling_of(cells, known, few=len(cells) <= _FEW_LEVELS and not kind)
        # From every cell, since the one that has a mark may not be in the sample.
        marks = "".join(m for m in ".," if text.str.contains(f"[0-9][{m}]|[{m}][0-9]").any())
        likely = conventions.likely_decimal(known, marks) or (plain.currency in ("$", "£") and ".")
        either = [
            replace(plain, decimal=mark if marks else "", thousands=marks.replace(mark, ""))
            for mark in (",." if likely == "," else ".,")
        ]
        yield from ([either[0]], [either[1]]) if likely else [either]
        yield [Spelling("boolean")]
    if kind in ("time", "duration") or (not kind and sample.str.contains(":").any()):
        yield from dates.clock_spellings(text, known)


def _parse(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Null for a cell that is not spelt so."""
    if spelling.kind == "boolean":
        return cells.str.to_lowercase().replace_strict(_TRUTH, default=None)
    if spelling.kind in ("time", "duration"):
        return cells.to_frame().select(dates.parse_clock(pl.first(), spelling)).to_series()
    grammar = dates if spelling.kind == "date" else numbers
    values: pl.Series | None = grammar.parse_plain(cells, spelling)
    if values is None:
        return cells.to_frame().select(grammar.parse(pl.first(), spelling)).to_series()
    if len(rest := (values.is_null() & cells.is_not_null()).arg_true()):
        others = cells.gather(rest).to_frame().select(grammar.parse(pl.first(), spelling))
        values.scatter(rest, others.to_series())
    return values


def _undisputed(cells: pl.Series, fits: list[_Trial]) -> _Trial:
    (first, values, _), *others = fits
    for other, rival_values, _ in others:
        if len(disputed := cells.filter(values != rival_values)):
            if first.kind == "duration":
                raise Unreadable(disputed, "may be h:mm or m:ss: write h:mm:ss throughout")
            separator = (re.findall("[-/.]", disputed[0]) or ["-"])[0]
            options = (
                f"--date-format '{each.date_format.replace('-', separator)}'"
                if each.date_format
                else f"--decimal '{each.decimal}'"
                for each in (first, other)
            )
            raise Unreadable(disputed, "can be read in two ways", "Give " + " or ".join(options))
    return fits[0]
