"""A worksheet as a grid of cells, so that it is understood by the same code as text."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from spectrate.arrays import Indices
from spectrate.errors import InputError
from spectrate.reading.layout import find_layout
from spectrate.reading.names import find_name
from spectrate.reading.options import LARGEST_SHEET, ReadOptions, check_width
from spectrate.reading.table import FileTable
from spectrate.spelling import listed, quoted


def read_excel(path: Path, options: ReadOptions) -> FileTable:
    _check_extents(path)
    workbook = fastexcel.read_excel(path.read_bytes())
    sheet = _choose_sheet(workbook, options.sheet)
    cells, left = _cells(workbook, sheet)
    sources: dict[int, Indices] = defaultdict(lambda: np.arange(len(cells)))
    for index, top, bottom in _merged_ranges(path, sheet):
        sources[index - left][top - 1 : bottom] = top - 1
    cells = pl.DataFrame([c[sources[at]] if at in sources else c for at, c in enumerate(cells)])
    spelt = ([cell or "" for cell in row] for row in cells.iter_rows())
    layout, records = find_layout(spelt, options.header_row)
    cells.columns = layout.names
    rows = cells.slice(layout.first_row).lazy()
    head, origin = layout.data_of(records), f"sheet {quoted(sheet)}"
    return FileTable(
        lambda _: rows, head, options, layout, origin=origin, point_is_usual=False, is_sheet=True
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
                _check_size(_column_number(corner[1]), int(corner[2]))


def _column_number(letters: bytes) -> int:
    return sum(int((letter - 64) * 26**place) for place, letter in enumerate(reversed(letters)))


def _merged_ranges(path: Path, sheet: str) -> list[tuple[int, int, int]]:
    """Each range's first column, and its first and last row. fastexcel does not give them."""
    if not zipfile.is_zipfile(path) or not zipfile.Path(path, "xl/workbook.xml").exists():
        return []
    with zipfile.ZipFile(path) as archive:
        parts = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        book, links = (ElementTree.fromstring(archive.read(part)) for part in parts)
        keys = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet).attrib
        link = next(value for key, value in keys.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        xml = archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))
    ranges = re.findall(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"', xml)
    return [(_column_number(left), int(top), int(bottom)) for left, top, bottom in ranges]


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


def _cells(workbook: fastexcel.ExcelReader, sheet: str) -> tuple[pl.DataFrame, int]:
    """The cells as text, and the number of their first column in the sheet."""
    # As text, fastexcel rounds numbers to nine decimals. As floats, it parses text too. Only
    # cells that are really numbers convert to booleans, which tells where to take the float.
    views = []
    for dtype in ("string", "float", "boolean"):
        view = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
        _check_size(view.width, view.height)
        views.append(view.to_polars())
    left = min((each.absolute_index + 1 for each in view.selected_columns), default=1)
    return pl.DataFrame([_spelt(*columns) for columns in zip(*views, strict=True)]), left


def _spelt(text: pl.Series, number: pl.Series, truth: pl.Series) -> pl.Series:
    is_number = truth.is_not_null() & ~text.is_in(["true", "false"])
    exact = number.cast(pl.String).str.strip_suffix(".0")
    # A fourth decimal shows that the point in 1.234 does not mark thousands.
    exact = exact.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
    spelt = exact.zip_with(is_number.fill_null(False), text)
    # A time of day comes as a moment of Excel's day zero, and a longer duration spills into 1900.
    spills = spelt.str.starts_with("1900-").any()
    return spelt if spills else spelt.str.strip_prefix("1899-12-31 ")
