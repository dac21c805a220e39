"""A frame's text and time zones, read by the parser of files. Polars loads only when they occur."""

from typing import Any

import polars as pl

from spectrate.errors import InputError
from spectrate.parsing import dates
from spectrate.parsing.column import Conventions, Parsed, Unreadable, read_column
from spectrate.spelling import Spelling, quoted


def parsed(name: str, cells: pl.Series, known: Spelling) -> Parsed:
    try:
        return read_column(cells.cast(pl.String).alias(f"column {name}"), known, Conventions())
    except Unreadable as bad:
        way_out = "" if known.kind else ". Or convert the column: to a categorical type, for labels"
        raise InputError(
            f"column {quoted(name)}: {quoted(bad.cells[0])} {bad.fault}{way_out}"
        ) from None


def gathered(labels: list[str], codes: Any) -> pl.Series:
    """A column of text from its distinct cells, of which the empty one is a gap."""
    return pl.Series([label or None for label in labels], dtype=pl.String).gather(codes)


def on_clock(utc: Any, zone: str) -> Any:
    """NumPy's moments in UTC, as the zone's clock shows them if it has a name."""
    return pl.select(dates.on_clock(pl.lit(pl.Series(utc)), zone)).to_series().to_numpy()
