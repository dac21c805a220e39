"""A worksheet as a grid of cells, so that it is understood by the same code as text."""

import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from spectrate.errors import InputError
from spectrate.reading.layout import HEAD_ROWS, find_layout
from spectrate.reading.names import find_name
from spectrate.reading.options import LARGEST_SHEET, ReadOptions, check_width
from spectrate.reading.table import Table
from spectrate.spelling import listed, quoted


def read_excel(path: Path, options: ReadOptions) -> Table:
    _check_extents(path)
    workbook = fastexcel.read_excel(path.read_bytes())
    sheet = _choose_sheet(workbook, options.sheet)
    cells = _cells(workbook, sheet)
    head = cells.head(HEAD_ROWS + (options.header_row or 0)).fill_null("")
    records = [list(row) for row in head.rows()]
    layout = find_layout(records, options.header_row)
    cells.columns = layout.names
    rows = cells.slice(layout.first_row).lazy()
    origin = f"sheet {quoted(sheet)}"
    return Table(
        lambda _: rows,
        layout.data_of(records),
        options,
        layout,
        origin=origin,
        point_is_usual=False,
    )


def _check_extents(path: Path) -> None:
    """Refuse a sheet with a stray distant cell: the whole rectangle would be held in memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/.*\.xml$").match, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(2**12))
            if corner:
                width = sum((c - 64) * 26**place for place, c in enumerate(reversed(corner[1])))
                _check_size(width, int(corner[2]))


def _check_size(width: int, height: int) -> None:
    check_width(width)
    if width * height > LARGEST_SHEET:
        raise InputError(f"a sheet spans over {LARGEST_SHEET:,} cells, the limit")


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None) -> str:
    """The sheet asked for, or else the one that holds nearly all the cells."""
    names = workbook.sheet_names
    if wanted is not None:
        return find_name(wanted, names, "sheet")
    if len(names) == 1:
        return names[0]
    sheets = [workbook.load_sheet(name, header_row=None, dtypes="string") for name in names]
    sizes = {each.name: each.width * each.height for each in sheets if each.visible == "visible"}
    tables = [name for name, size in sizes.items() if 10 * size >= max(sizes.values())]
    if len(tables) != 1:
        raise InputError(f"choose one of the sheets with --sheet: {listed(tables)}")
    return tables[0]


def _cells(workbook: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    # As text, fastexcel rounds numbers to nine decimals. As floats, it parses text too. Only
    # cells that are really numbers convert to booleans, which tells where to take the float.
    views = []
    for dtype in ("string", "float", "boolean"):
        view = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
        _check_size(view.width, view.height)
        views.append(view.to_polars())
    return pl.DataFrame([_spelt(*columns) for columns in zip(*views, strict=True)])


def _spelt(text: pl.Series, number: pl.Series, truth: pl.Series) -> pl.Series:
    is_number = truth.is_not_null() & ~text.is_in(["true", "false"])
    exact = number.cast(pl.String).str.strip_suffix(".0")
    # A fourth decimal shows that the point in 1.234 does not mark thousands.
    exact = exact.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
    spelt = exact.zip_with(is_number.fill_null(False), text)
    # A time of day comes as a moment of Excel's day zero, and a longer duration spills into 1900.
    spills = spelt.str.starts_with("1900-").any()
    return spelt if spills else spelt.str.strip_prefix("1899-12-31 ")
