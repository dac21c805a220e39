"""Whether a column of text holds numbers, dates or categories, judged from its distinct cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from spectrate.reading import dates, numbers
from spectrate.reading.options import LONGEST_CELL
from spectrate.reading.readings import Reading
from spectrate.spelling import NO_LABEL, NO_MEASURE, quoted

AS_WRITTEN = Reading(lambda cell: cell, sure=True)

_SAMPLE = 200
_CELL = pl.col("cell")
_NOUNS = {
    "boolean": "true or false",
    "number": "a finite number",
    "date": "a date",
    "time": "a time of day",
    "duration": "a duration",
}


class BadCells(Exception):
    """Cells that cannot be read. The table, which knows where they are, names the first."""

    def __init__(self, cells: pl.Series, fault: str) -> None:
        self.cells, self.fault = cells, fault


@dataclass(frozen=True)
class Habits:
    """What is known of how the whole file is spelt."""

    decimal: str | None
    point_is_usual: bool
    date_format: str | None


def recognise(counts: pl.DataFrame, kind: str | None, habits: Habits) -> Reading:
    """How to read a column, given each distinct `cell` and its number of `rows`.

    A column that mostly holds one kind of measure must hold nothing else: one mistyped cell may
    not turn numbers into categories. A stated `kind` is taken as it is.
    """
    if (long := counts.filter(_CELL.str.len_bytes() > LONGEST_CELL)).height:
        raise BadCells(long["cell"], f"is over the limit of {LONGEST_CELL:,} characters")
    if kind == "category":
        return _category_reading(counts)
    filled = counts.with_columns(raw=_CELL, cell=_CELL.str.strip_chars())
    filled = filled.filter(~_CELL.str.to_lowercase().is_in(NO_MEASURE))
    if filled.is_empty() and kind is None:
        return _category_reading(counts)
    if filled.is_empty():
        return Reading(lambda cell: pl.when(cell.is_null()).then(pl.lit(None, pl.Float64)))
    sample = filled.top_k(_SAMPLE, by=["rows", _CELL.hash()])

    nearest: tuple[float, str, pl.Series] | None = None
    for found, readings in _candidates(sample["cell"], kind, habits):
        likely = [r for r in readings if kind or _share(sample, _reads(r)) > 0.25]
        fits, unread = _try_on_every_cell(likely, filled)
        if fits:
            return _on_raw_cells(_only_reading(fits, filled))
        if unread is not None:
            share = _share(filled, ~pl.col("raw").is_in(unread.implode()))
            nearest = nearest if nearest and nearest[0] >= share else (share, found, unread)
    if kind:
        cells = nearest[2] if nearest else filled["raw"]
        raise BadCells(cells, f"is not {_NOUNS[kind]}" + _way_out(kind))
    if nearest and nearest[0] > 0.5:
        _, found, cells = nearest
        fault = f"is not {_NOUNS[found]} like the rest" + _way_out(found)
        raise BadCells(cells, fault + ". If the column holds labels, name it with --category")
    return _category_reading(counts)


def _way_out(kind: str) -> str:
    return ": correct it" + (
        ", empty it or give --date-format" if kind == "date" else " or empty it"
    )


def _candidates(
    sample: pl.Series, kind: str | None, habits: Habits
) -> Iterator[tuple[str, list[Reading]]]:
    if kind in (None, "boolean", "number"):
        yield "boolean", [numbers.truth_reading()]

    def worth_trying(family: str, sign: str) -> bool:
        return kind == family or (kind is None and sample.str.contains(sign).any())

    if habits.date_format and worth_trying("date", "[0-9]"):
        yield "date", dates.stated_date_readings(habits.date_format)
    if kind == "boolean" or worth_trying("number", "^[^A-Za-z]{0,3}[0-9]"):
        yield "number", numbers.number_readings(sample, habits.decimal, habits.point_is_usual)
    if worth_trying("date", "[-/. ][0-9]"):
        yield "date", dates.date_readings(sample)
    if kind == "date":
        yield "date", dates.digit_date_readings()
    if worth_trying("time", "[0-9]:[0-9]"):
        yield "time", [dates.time_reading()]
    if worth_trying("duration", "[0-9]:[0-9]"):
        yield "duration", [dates.duration_reading()]


def _try_on_every_cell(
    readings: list[Reading], cells: pl.DataFrame
) -> tuple[list[Reading], pl.Series | None]:
    """The readings that fit all cells, and the cells left unread by the best of the others."""
    fits, misses = [], []
    for reading in readings:
        unread = cells.filter(~_reads(reading))["raw"]
        if len(unread):
            misses.append(unread)
        elif reading.sure:
            return [reading], None
        else:
            fits.append(reading)
    return fits, min(misses, key=len, default=None)


def _reads(reading: Reading) -> pl.Expr:
    return reading.parse(_CELL).is_not_null()


def _share(cells: pl.DataFrame, chosen: pl.Expr) -> float:
    """The share of the rows or of the distinct cells that is `chosen`, whichever is greater."""
    read = cells.filter(chosen)
    return max(read.height / cells.height, float(read["rows"].sum()) / float(cells["rows"].sum()))


def _only_reading(fits: list[Reading], cells: pl.DataFrame) -> Reading:
    first, *others = fits
    for other in others:
        disputed = cells.filter(first.parse(_CELL) != other.parse(_CELL))
        if disputed.height:
            fault = f"can be read in two ways: give {first.option} or {other.option}"
            raise BadCells(disputed["raw"], fault)
    return first


def _on_raw_cells(reading: Reading) -> Reading:
    return replace(reading, parse=lambda cell: reading.parse(cell.str.strip_chars()))


def _label(cell: pl.Expr) -> pl.Expr:
    label = cell.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    return pl.when(~label.is_in(NO_LABEL)).then(label)


def _category_reading(counts: pl.DataFrame) -> Reading:
    """Labels that differ only in spacing or letter case all take their commonest spelling."""
    labels = counts.with_columns(label=_label(_CELL))
    totals = labels.with_columns(pl.col("rows").sum().over("label"))
    ranked = totals.sort("rows", "label", descending=[True, False])
    usual = pl.col("label").first().over(pl.col("label").str.to_lowercase())
    changed = ranked.with_columns(usual=usual).filter(_CELL.ne_missing(pl.col("usual")))
    if changed.is_empty():
        return AS_WRITTEN
    merged = changed.filter(pl.col("label") != pl.col("usual")).select("label", "usual")
    note = ""
    if merged.height:
        example = " is ".join(map(quoted, merged.row(0)))
        note = f"labels in any letter case, so {example}"
    return Reading(lambda cell: cell.replace(changed["cell"], changed["usual"]), note=note)
