"""What surrounds a table without being data: empty rows, totals, footnotes and row numbers."""

import re
from collections.abc import Collection

import polars as pl

from spectrate.reading.layout import is_word
from spectrate.reading.names import column
from spectrate.spelling import fold

ROW = "\0row"

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale?|合计|合計|итого):?", re.IGNORECASE
)
_LAST_ROWS = 30


def trim_rows(cells: pl.LazyFrame, labels: Collection[str]) -> tuple[pl.LazyFrame, list[int]]:
    """`cells` without empty rows and footers, and the footers' row numbers. `labels` are data."""
    names = cells.collect_schema().names()[1:]
    # Ruling rows out by one column first saves stripping every cell.
    first, is_text = column(names[0]), cells.collect_schema()[names[0]] == pl.String
    suspects = cells.filter(first.fill_null("") < "!" if is_text else first.is_null())
    blank = suspects.select(ROW).collect()
    if blank.height:
        spelt = pl.exclude(ROW).cast(pl.String).str.strip_chars().fill_null("")
        blank = suspects.filter(pl.all_horizontal(spelt == "")).select(ROW).collect()
    if blank.height:
        cells = cells.filter(~pl.col(ROW).is_in(blank[ROW].implode()))
    footers = _footers(cells.tail(_LAST_ROWS).collect().cast(pl.String).fill_null(""), labels)
    return (cells.filter(pl.col(ROW) < footers[0]) if footers else cells), footers


def is_margin(cells: pl.Series) -> bool:
    """Whether an unnamed column is mostly empty, or only numbers the rows."""
    numbers = cells.str.strip_chars().cast(pl.Int64, strict=False).drop_nulls()
    return 2 * cells.count() < len(cells) or numbers.n_unique() == len(cells)


def _footers(tail: pl.DataFrame, labels: Collection[str]) -> list[int]:
    rows = [(int(number), [cell.strip() for cell in cells]) for number, *cells in tail.rows()]
    footers: list[int] = []
    while len(rows) > 2 and _is_footer(rows[-1][1], [cells for _, cells in rows[:-1]]):
        if fold(next(filter(None, rows[-1][1]), "")) in labels:
            break
        footers.insert(0, rows.pop()[0])
    return footers


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    at, label = next(((at, cell) for at, cell in enumerate(row) if cell), (0, ""))
    earlier = [cells[at] for cells in above]
    if _TOTAL.fullmatch(label):
        return label not in earlier
    alone = len(row) > 1 and not any(row[at + 1 :])
    return alone and at == 0 and is_word(label) and 2 * sum(map(is_word, earlier)) < len(earlier)
