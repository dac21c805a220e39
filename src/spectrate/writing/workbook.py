"""Writing rows as an Excel workbook, in which text is never taken for anything else."""

import datetime as dt
import math
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter

from spectrate.errors import InputError
from spectrate.reading.scratch import scratch_file
from spectrate.spelling import quoted

_LONGEST_TEXT = 2**15 - 1
_LARGEST_WHOLE = 10**15  # Excel keeps fifteen digits.
_FIRST_DAY = dt.date(1900, 3, 1)  # Its calendar is wrong before this.
_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
_WIDTHS = 11, 40


def write_workbook(file: BinaryIO, values: pl.LazyFrame, spelt: pl.LazyFrame) -> None:
    """One sheet. Where one of `values` is null, its cell in `spelt` is written, if there is one."""
    schema = values.collect_schema()
    (folder := scratch_file()).mkdir()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": str(folder)}) as book:
        book.use_zip64()
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats = {kind: book.add_format({"num_format": form}) for kind, form in _FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for place, (name, dtype) in enumerate(schema.items()):
            width = max(len(name) + 2, _WIDTHS[0] * (2 if dtype == pl.Datetime else 1))
            sheet.set_column(place, place, min(width, _WIDTHS[1]))
            _write_text(sheet, 0, place, name, bold)
        numbered = [pl.all().name.prefix(mark) for mark in "ab"]
        both = pl.concat([values.select(numbered[0]), spelt.select(numbered[1])], how="horizontal")
        rows = (row for batch in both.collect_batches() for row in batch.iter_rows())
        for number, row in enumerate(rows, start=1):
            for place in range(len(schema)):
                value = row[len(schema) + place] if row[place] is None else row[place]
                _write(sheet, number, place, value, formats)


def _write(sheet: Any, row: int, place: int, value: Any, formats: dict[type, Any]) -> None:
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif _is_number(value):
        sheet.write_number(row, place, value)
    elif _is_moment(value):
        is_day = isinstance(value, dt.datetime) and value.time() == dt.time()
        sheet.write_datetime(row, place, value, formats[dt.date if is_day else type(value)])
    else:
        _write_text(sheet, row, place, str(value))


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and -_LARGEST_WHOLE < value < _LARGEST_WHOLE


def _is_moment(value: Any) -> bool:
    """Whether Excel can hold it as one. It has no time zones."""
    if type(value) not in _FORMATS or getattr(value, "tzinfo", None):
        return False
    return isinstance(value, dt.time) or value.toordinal() >= _FIRST_DAY.toordinal()


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any = None) -> None:
    if len(text) > _LONGEST_TEXT:
        raise InputError(
            f"a worksheet's cell holds {_LONGEST_TEXT:,} characters, and {quoted(text, 30)} in row "
            f"{row + 1:,} has more: write .csv or .parquet"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would pass such text on as markup. In pieces, it is escaped.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, place, text, style)
