"""What stands in a table without being data: empty rows, remarks, summaries and row numbers."""

from collections.abc import Collection
from contextlib import suppress

import polars as pl

from spectrate.parsing.column import Conventions, Unreadable, read_column
from spectrate.reading.layout import MEASURE, Layout
from spectrate.reading.names import column
from spectrate.spelling import NO_MEASURE, Spelling

ROW = "\0row"

_SUMMARY = (
    r"(?i)\b(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|average|avg|mean|median|mittelwert"
    r"|moyenne|合计|合計|итого)\b"
)
# One of these may be a name or a code. It takes several, at the table's end, to be sure.
_STATISTIC = (
    r"(?i)^\W*(n|count|sum|mean|average|avg|median|mode|(min|max)(imum)?|range|iqr|var(iance)?|s\.?d"
    r"|std|st(d|andard)?\W*(dev|err).*|sem?|cv|skew(ness)?|kurtosis|.*(quart|percent)ile.*)\W*$"
)
_LONGEST_LABEL = 50  # Beyond this, a cell is prose that happens to have such a word.
_FOOTNOTE_ROWS, _CLOSING_ROWS = 5, 50
_CHECKED_ROWS, _CHECKED_COLUMNS = 20_000, 20  # What a word means in these, it means in the rest.
_ROUNDING = 0.05  # How far a printed sum or mean may be off, in standard deviations of its rows.


def empty_rows_and_remarks(rows: pl.LazyFrame, layout: Layout) -> tuple[pl.Series, pl.Series]:
    """The numbers of the empty rows, and of the comments, footnotes and repeated headers."""
    schema, first = rows.collect_schema(), column(layout.names[0])
    last = rows.select(pl.col(ROW).max()).collect().item()
    # Ruling rows out by one column first saves stripping every cell.
    if layout.measured:
        name = min(layout.measured, key=lambda name: schema[name] == pl.String)
        suspect = column(name).is_null()
        if schema[name] == pl.String:
            suspect |= ~column(name).str.contains(r"^[^\w#]*\d")
        rows = rows.filter(suspect)
    cells = rows.select(ROW, pl.exclude(ROW).cast(pl.String).str.strip_chars().fill_null(""))
    filled = pl.sum_horizontal(pl.exclude(ROW) != "")
    measured = pl.concat_list(pl.lit(""), *map(column, layout.measured[:_CHECKED_COLUMNS]))
    cell = pl.element().str.to_lowercase()
    words = measured.list.filter(cell.str.contains(r"\w") & ~cell.is_in(NO_MEASURE))
    n_words, lone = words.list.n_unique(), (filled == 1) & (first != "")
    # Words beside a row's label may be slips in data, which must be named rather than skipped.
    remark = (n_words > 1) & (pl.col(ROW) > last - _FOOTNOTE_ROWS) | (n_words == 1) & lone
    # With no measures to tell them apart, a full row is data whatever it begins with.
    may_be_comment = (filled < len(layout.names)) | bool(layout.measured)
    remark |= first.str.contains(r"^#(\s|$)") & may_be_comment
    remark &= ~words.list.eval(pl.element().str.contains(MEASURE)).list.any()
    joined = pl.concat_str(pl.exclude(ROW))
    remark |= joined.str.contains("^([=_`~]{3,}|-{5,})$")
    # In a single column, any word may be data, and only the header is known not to be.
    remark = joined.is_in(layout.above) | (remark & (len(layout.names) > 1))
    found = cells.select(ROW, empty=filled == 0, remark=remark).collect()
    return found.filter("empty")[ROW], found.filter("remark")[ROW]


def summary_rows(
    rows: pl.LazyFrame, layout: Layout, labels: Collection[str], conventions: Conventions
) -> pl.Series:
    """The numbers of the rows of totals and averages. Folded `labels` are known to be data.

    "Average" may well be a grade. So it must stand among measures, or at the very end alone, or
    beside numbers that do sum up the rows above them.
    """
    schema, worded = rows.collect_schema(), [n for n in layout.names if n not in layout.measured]
    names = [n for n in dict.fromkeys(layout.names[:2] + worded[:2]) if schema[n] == pl.String]
    closing_rows = rows.tail(_CLOSING_ROWS).collect()
    statistics = _statistics(closing_rows, names, labels)
    rows = without(rows, statistics)
    marks = {
        name: column(name).str.contains(_SUMMARY) & (column(name).str.len_chars() <= _LONGEST_LABEL)
        for name in names
    }
    is_marked = pl.any_horizontal(False, *marks.values())
    checked = rows.head(_CHECKED_ROWS).collect()
    # A table with no such word near either end is spared a search of every row.
    if all(part.filter(is_marked).is_empty() for part in (checked, closing_rows)):
        return statistics
    label = pl.coalesce(*(pl.when(marks[n]).then(column(n)) for n in names)).str.strip_chars(" :")
    misplaced = pl.any_horizontal(False, *(marks[n] for n in names if n in layout.measured))
    found = rows.filter(is_marked).select(ROW, label=label, misplaced=misplaced).collect()
    found = found.filter(~pl.col("label").str.to_lowercase().is_in(list(labels)))
    word = pl.col("label").str.extract(_SUMMARY, 0).str.to_lowercase()
    last_data = without(rows, found[ROW]).select(pl.col(ROW).max()).collect().item() or 0
    alone = (pl.len().over(word) == 1) & (word == pl.col("label").str.to_lowercase())
    closing = alone & (pl.col(ROW) > last_data)
    agreement = _agreement(checked, found[ROW], layout, conventions)
    adds_up = (pl.col("agreement") > 0.5).mean().over(word) > 0.5
    is_summary = pl.col("misplaced") | word.str.contains("^(sub|grand)") | closing | adds_up
    found = found.join(agreement, on=ROW, how="left", maintain_order="left")
    return pl.concat([found.filter(is_summary)[ROW], statistics])


def without(rows: pl.LazyFrame, numbers: pl.Series) -> pl.LazyFrame:
    return rows.filter(~pl.col(ROW).is_in(numbers.implode())) if len(numbers) else rows


def is_margin(cells: pl.Series) -> bool:
    """Whether an unnamed column is mostly empty, or only numbers the rows."""
    numbers = cells.str.strip_chars().cast(pl.Int64, strict=False).drop_nulls()
    return 2 * cells.count() < len(cells) or numbers.n_unique() == len(cells)


def _statistics(closing_rows: pl.DataFrame, names: list[str], labels: Collection[str]) -> pl.Series:
    """The numbers of the rows in a last block, most of which are named like Count, Min or Max."""
    starts = [pl.lit(False)]
    for cell in (column(name).fill_null("").str.to_lowercase() for name in names):
        is_new = cell.is_unique() & ~cell.is_in(list(labels))
        named = is_new & cell.str.contains(_STATISTIC)
        opens = named | (is_new & cell.str.contains(f"^{_SUMMARY}$"))
        mostly = 2 * (opens.cum_sum(reverse=True)) > cell.cum_count(reverse=True)
        starts.append(opens & named.shift(-1, fill_value=False) & mostly)
    return closing_rows.filter(pl.any_horizontal(starts).cum_max())[ROW]


def _agreement(
    rows: pl.DataFrame, marked: pl.Series, layout: Layout, conventions: Conventions
) -> pl.DataFrame:
    """For each row, the share of its numbers that are the sum or mean of the rows above."""
    is_marked = rows[ROW].is_in(marked.implode())
    block = (is_marked.shift(fill_value=False) & ~is_marked).cum_sum()
    value, data = pl.col("value"), pl.when("is_data").then(pl.col("value"))
    spread, so_far = data.std().over("block"), data.fill_null(0).cum_sum()
    summaries = data.sum().over("block"), data.mean().over("block"), so_far / data.cum_count()
    error = pl.min_horizontal((value - summary).abs() for summary in (*summaries, so_far))
    vote = pl.when(spread > 0).then(error < _ROUNDING * spread)
    votes = [pl.lit(None, pl.Boolean)]
    for cells in (rows[name].alias("value") for name in layout.measured[:_CHECKED_COLUMNS]):
        with suppress(Unreadable):
            if cells.dtype == pl.String:
                cells = read_column(cells, Spelling("number"), conventions).values
            frame = pl.DataFrame({"value": cells, "block": block, "is_data": ~is_marked})
            votes.append(pl.lit(frame.select(vote).to_series()))
    return rows.select(ROW, agreement=pl.mean_horizontal(votes))
