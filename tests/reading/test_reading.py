"""A table, however it was saved, reads as the clean one does or is refused by its cause."""

import csv
import datetime as dt
import gzip
import io
import unicodedata

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from spectrate import InputError
from spectrate.reading import ReadOptions, open_table, options, read_table, scratch
from spectrate.spelling import Spelling
from spectrate.writing.table import write_table

_rng = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "city": _rng.choice(["Zürich", "São Paulo", "Portland, OR"], 24),
        "area": [None, *_rng.uniform(10, 300, 23).round(2)],
        "price": _rng.uniform(-2e3, 2e6, 24).round(2),
        "stock": _rng.integers(0, 50_000, 24).astype(float),
        "day": [dt.datetime(2023, 1, 1) + dt.timedelta(37 * k) for k in range(24)],
    }
)


def grid(number=lambda x: f"{x:.10g}", date="%Y-%m-%d", gap=""):
    def spelt(value):
        if isinstance(value, float):
            return number(value)
        return gap if value is None else value if isinstance(value, str) else f"{value:{date}}"

    return [CLEAN.columns, *([spelt(value) for value in row] for row in CLEAN.rows())]


def text(rows=None, delimiter=",", lineterminator="\n", **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator=lineterminator, **dialect)
    writer.writerows(rows or grid())
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return out.getvalue()


def marked(thousands, decimal):
    return lambda x: f"{x:,}".removesuffix(".0").translate({44: thousands, 46: decimal})


def aligned(rows):
    return "".join(
        "".join(f'"{c}"'.rjust(18) if " " in c else c.rjust(18) for c in r) + "\n" for r in rows
    )


def plain(frame):
    labels = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Categorical)]
    return frame.cast(dict.fromkeys(labels, pl.String))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table [1].dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **stated: plain(
        read_table(saved(content), ReadOptions(**stated)).collect()
    )


HEADER, *ROWS = grid()
NATIVE = [HEADER, *CLEAN.rows()]
SPELLINGS = {
    "clean": text(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "aligned": aligned(grid(gap="?")),
    "aligned decimal comma": aligned(grid(marked("", ","), gap="?")),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "space after commas": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded cells": text([[f" {cell}  " for cell in row] for row in grid()], ";"),
    "Windows line ends": text(lineterminator="\r\n"),
    "old Mac line ends": text(lineterminator="\r"),
    "byte-order mark": text().encode("utf-8-sig"),
    "cp1252": text().encode("cp1252"),
    "UTF-16": text(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 unmarked": text().encode("utf-16-be"),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "gzip": gzip.compress(text().encode()),
    "decimal comma": text(grid(marked("", ",")), ";"),
    "decimal comma quoted": text(grid(marked(".", ","))),
    "thousands commas": text(grid(marked(",", "."))),
    "thousands points": text(grid(marked(".", ",")), ";"),
    "thousands spaces": text(grid(marked("\xa0", ",")), ";"),
    "thousands apostrophes": text(grid(marked("'", ".")), ";"),
    "currency": text(grid(lambda x: f"${x:,}" if x >= 0 else f"(${-x:,})")),
    "units": text(grid(lambda x: f"{x} kg")),
    "exponents": text(grid(lambda x: f"{x:.12E}")),
    **{f"gap {gap}": text(grid(gap=gap)) for gap in ("NA", "?", " ", "#DIV/0!")},
    **{
        f"dates {form}": text(grid(date=form))
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%a, %B %d, %Y", "%F %T")
    },
    "title": "Sales report\n\n" + text(),
    "title over spaces": "A long title of more words than columns\n" + aligned(grid(gap="?")),
    "quote in title": 'Pipes of 5" size\n' + text(),
    "padded title": "Sales,,,,\nExported,2024-01-31,,,\n,,,,\n" + text(),
    "separator line": "sep=;\n" + text(delimiter=";"),
    "group names": text([["Place", "Size", "Size", "Size", ""], *grid()]),
    "units row": text([HEADER, ["", "m²", "$", "", ""], *ROWS]),
    "units row of signs": text([HEADER, ["", "-", "$", "-", ""], *ROWS]),
    "fenced": "```csv\n" + text() + "```\n",
    "empty rows": text([[], HEADER, *ROWS[:5], [], [""] * 5, ["  "], *ROWS[5:], [""] * 5]),
    "empty columns": text([["", *row[:2], "", *row[2:], ""] for row in grid()]),
    "trailing separators": text([HEADER, *([*row, ""] for row in ROWS)]),
    "totals": text([*grid(), ["Total", "1", "2", "3", ""]]),
    "pandas index": text([["", *HEADER], *([k, *row] for k, row in enumerate(ROWS))]),
    "R row names": text([HEADER, *([k, *row] for k, row in enumerate(ROWS, 1))], "\t"),
    "letter case": text([HEADER, [ROWS[0][0].upper(), *ROWS[0][1:]], *ROWS[1:]]),
    "Excel": workbook(data=NATIVE),
    "Excel as text": workbook(data=grid(marked(".", ","), "%d.%m.%Y")),
    "Excel with notes": workbook(notes=[["Read me"]], data=[["Title"], [], *NATIVE], empty=[]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_alike(read, spelling):
    assert_frame_equal(read(SPELLINGS[spelling]), CLEAN, check_exact=True)


def test_a_large_file_goes_through_the_disk(read, monkeypatch):
    monkeypatch.setattr(scratch, "LARGEST_IN_MEMORY", 0)
    for spelling in ("clean", "thousands points", "gap NA", "empty rows"):
        assert_frame_equal(read(SPELLINGS[spelling]), CLEAN)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["gzip"])))
    assert_frame_equal(plain(read_table("-").collect()), CLEAN)


def test_parquet_folder_keeps_its_parts_in_order(tmp_path):
    for number, part in enumerate(CLEAN.iter_slices(2)):
        part.write_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(plain(read_table(tmp_path).collect()), CLEAN)


def test_arrays(tmp_path):
    days = np.array(["2024-01-01", "2024-01-02"], dtype="datetime64[D]")
    np.savez(tmp_path / "a.npz", X=[[1.0, 2], [3, 4]], y=[5, 6], zip=["01", "02"], day=days, seed=7)
    assert read_table(tmp_path / "a.npz").collect().row(1, named=True) == {
        "X_0": 3, "X_1": 4, "y": 6, "zip": "02", "day": dt.datetime(2024, 1, 2),
    }  # fmt: skip
    np.savez(tmp_path / "b.npz", X=[1, 2], y=[1])
    with pytest.raises(InputError, match=r"X is \(2,\), y is \(1,\)"):
        read_table(tmp_path / "b.npz")
    np.savez(tmp_path / "c.npz", X=np.array([{}, {}]))
    with pytest.raises(InputError, match="Object arrays"):
        read_table(tmp_path / "c.npz")


@pytest.mark.parametrize(
    "content", [text(ROWS), aligned(grid(gap="?")[1:]), "Title\n" + text(ROWS)]
)
def test_columns_without_a_header_are_numbered(read, content):
    frame = read(content)
    assert frame.columns[1] == "column 2 of 5"
    assert frame.rows() == CLEAN.rows()


@pytest.mark.parametrize("header", ["0,1,2", "400,410,420", "400,415,y", "# a,b,c", "*,^a$,*"])
def test_odd_headers(read, header):
    assert read(f"{header}\n1.5,2,3\n4,5.5,6\n7,8,9.5\n").rows()[0] == (1.5, 2, 3)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5%", "0", "3 %"], [0.125, 0, 0.03]),
        (["1.5D+03", "2.5D-01"], [1500, 0.25]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "Na", "NA", "-"], ["None", "Na", None, "-"]),
        (["2WD", "4WD", "AWD"], ["2WD", "4WD", "AWD"]),
        (['5" pipe', '6" pipe', "rod"], ['5" pipe', '6" pipe', "rod"]),
        (["1,00,000", "12", "−3"], [100_000, 12, -3]),
        (["9:30", "1:05:07 PM", "12:00 am"], [dt.time(9, 30), dt.time(13, 5, 7), dt.time()]),
        (["25:30", "0:01"], [dt.timedelta(hours=25.5), dt.timedelta(minutes=1)]),
        (["2024-03", "2024-11"], [dt.datetime(2024, 3, 1), dt.datetime(2024, 11, 1)]),
        (
            ["1st Sept 2024", "2 May 2024 6:30 pm"],
            [dt.datetime(2024, 9, 1), dt.datetime(2024, 5, 2, 18, 30)],
        ),
        (
            ["2024-01-01T01:00:00+01:00", "2024-01-01T00:00:00Z"],
            [dt.datetime(2024, 1, 1)] * 2,
        ),
        (
            ["2024-01-01 05:30+0530", "2023-12-31 23:00 -01"],
            [dt.datetime(2024, 1, 1)] * 2,
        ),
        (["20240131"], [dt.datetime(2024, 1, 31)]),
        (["45322.5"], [dt.datetime(2024, 1, 31, 12)]),
    ],
)
def test_cells(read, cells, values):
    content = "x;sale date\n" + "".join(f"0.5;{cell}\n" for cell in cells)
    assert read(content)["sale date"].to_list() == values


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Weight in kg\n1.5\n2\n", [(1.5,), (2,)]),
        ("sold at\n2024-01-31 10:30\n", [(dt.datetime(2024, 1, 31, 10, 30),)]),
        ("at x\n2024-01-31 10:30 1\n", [(dt.datetime(2024, 1, 31, 10, 30), 1)]),
        ("1,5 2,5\n3 4,5\n", [(1.5, 2.5), (3, 4.5)]),
        ("1,5;2,5\n3;4,5\n", [(1.5, 2.5), (3, 4.5)]),
        ('len 5",b\n1,x\n2,6" y\n3,z\n', [(1, "x"), (2, '6" y'), (3, "z")]),
        ("a,b\n1,5 12 7\n2,6 13 8\n", [(1, "5 12 7"), (2, "6 13 8")]),
        ("mass\n12 kg\n13 kg\n", [(12,), (13,)]),
        ("Ann Lee,12\nBo Ek,13\n", [("Ann Lee", 12), ("Bo Ek", 13)]),
        ('1 2.5\t"a, b"\n3 4.5\t"c, d"\n', [(1, 2.5, "a, b"), (3, 4.5, "c, d")]),
        ("n\ttags\n1\ta|b c\n2\td|e f\n", [(1, "a|b c"), (2, "d|e f")]),
        ("Mass, kg\n1,5\n3\n", [(1.5,), (3,)]),
        ("a,b\n1,big red house\n", [(1, "big red house")]),
    ],
)
def test_narrow_files(read, content, rows):
    assert read(content).rows() == rows


@pytest.mark.parametrize("above", ["# made on, Monday\n", "Made by,Ann\n\n"])
def test_details_as_wide_as_the_table_are_not_its_header(read, above):
    assert read(above + "a,b\nkg,m\n1,2\n3,4\n5,6\n").to_dict(as_series=False) == {
        "a": [1, 3, 5],
        "b": [2, 4, 6],
    }


def test_excel_keeps_every_digit(read):
    rows = [[1 / 3, 1.234, dt.time(3, 4), "1,5"], [1.5e-12, 2.345, dt.time(5), "2,5"]]
    frame = read(workbook(data=[list("abcd"), *rows]))
    assert frame.rows() == [(*rows[0][:3], 1.5), (*rows[1][:3], 2.5)]


@pytest.mark.parametrize(
    ("content", "message", "stated", "value"),
    [
        ("a;b\n1;1.234\n2;7\n", "line 2.*'1.234'.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n1,"1,234"\n2,7\n', "line 2.*'1,234'.*--decimal", {"decimal": ","}, 1.234),
        (
            "a,b\n1,01/02/2024\n2,03/04/2024 10:00\n",
            "--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'",
            {"date_format": "%d/%m/%Y"},
            dt.datetime(2024, 2, 1),
        ),
        (workbook(a=[["b"], [1]], c=[["b"], [2]]), "--sheet: 'a', 'c'", {"sheet": "C"}, 2),
        (
            "a,c\n" + "1,2\n" * 9 + "b,c,d\n5,6,7\n",
            "line 11 has 3 cells.*--header-row",
            {"header_row": 11},
            5,
        ),
        ("a,b\n1,東京タワー\n".encode("cp932"), "--encoding", {"encoding": "cp932"}, "東京タワー"),
    ],
    ids=range(6),
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, message, stated, value):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **stated)["b"][0] == value


FILLER = "a,b\n" + "1.5,2\n" * 600
FAULTS = {
    "line 602, column 'b': '2o' is not a finite number": FILLER + "1,2o\n",
    "line 602, column 'a': 'inf' is not a finite": FILLER + "inf,2\n",
    "line 603, column 'a': '-inf'": FILLER + "nan,2\n-inf,2\n",
    "line 602, column 'a': 'low'": FILLER + "low,high\n" + "1.5,2\n" * 9,
    "line 602 has 3 cells": FILLER + "1,2,5\n",
    "line 602 opens a quote": FILLER + '1,"2\n3,4\n',
    "line 5, column 'b': 'x'": 'a,b\n"two\nlines",1\nc,2\nd,x\n',
    "line 3, column 'b': '2024-02-30' is not a date": "b\n2024-02-01\n2024-02-30\n2024-02-03",
    "line 4, column 'b': '300 g'": "a,b\n1,2 kg\n2,3 kg\n3,300 g\n",
    "row 3, column 'a': '<5'": workbook(data=[["a"], [1], ["<5"], [2]]),
    "line 2 has 4 cells": aligned(grid()),
    "line 3 and many others lack": "1,2,3,4,5\n2,3,4,5,7\n6,7\n" * 20,
    "the file is empty": " \n",
    "no rows of data": "a,b\n",
    "cannot read.*ended before": SPELLINGS["gzip"][:-20],
    "cannot read.*zip": SPELLINGS["Excel"][:-200],
    "cannot read.*[Pp]arquet": b"PAR1" + bytes(100),
    "not a table": np.random.default_rng(0).bytes(2000),
    "20,001 columns": "1," * 20_000 + "1\n",
    "line 602.*limit of 131,072": FILLER + "1," + "x" * 140_000,
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(read, message):
    with pytest.raises(InputError, match=message):
        read(FAULTS[message])


def test_limits_on_what_a_file_unpacks_to(read, monkeypatch):
    monkeypatch.setattr(options, "ANY_EXPANSION_UP_TO", 1000)
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        read(gzip.compress(bytes(10**6)))
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="spans over"):
        read(out.getvalue())


def test_a_column_left_out_cannot_fail_and_a_stated_kind_is_kept(saved):
    table = open_table(saved("code,size,note\n007,1,5\n12,2,6\n12,3,oops\n"))
    frame = table.typed({"code": Spelling("category"), "size": Spelling()}).collect()
    assert frame.rows() == [("007", 1), ("12", 2), ("12", 3)]


def test_an_unnamed_column_that_fills_up_late_is_kept(read):
    assert read("a,\n" + "1.5,\n" * 1100 + "2.5,7\n" * 1200)["column 2"].count() == 1200


SALES = [[f"shop {k}", 3 + k * k % 7, 10 + k**3 % 11] for k in range(12)]


def summary(label, rows, function):
    return [label, *(round(function([row[at] for row in rows]), 2) for at in (1, 2))]


NOT_DATA = {
    "comments": [*[["# A remark", ' on 5" pipes']] * 700, ["shop", "a", "b"], *SALES],
    "comment between rows": [["shop", "a", "b"], *SALES[:6], ["# a", "b", "c", "d"], *SALES[6:]],
    "header and units again": [
        *(head := [["shop", "a", "b"], ["", "kg", "m"]]),
        *SALES[:6],
        *head,
        *SALES[6:],
    ],
    "subtotals": [
        ["shop", "a", "b"],
        *SALES[:5],
        summary("North total", SALES[:5], sum),
        summary("Mean", SALES[:5], np.mean),
        *SALES[5:],
        summary("South total", SALES[5:], sum),
        summary("Mean", SALES[5:], np.mean),
        summary("Grand Total", SALES, sum),
    ],
    **{
        f"statistics from {names[0]}": [
            ["shop", "a", "b"],
            *SALES,
            *([name, 1, 2.5] for name in names),
        ]
        for names in (
            ["Count", "Mean", "Std Dev", "Min", "Max"],
            ["count", "mean", "std", "min", "25%", "50%", "75%", "max"],
            ["Total", "N"],
        )
    },
    "footnote": [["shop", "a", "b"], *SALES, ["Source", "our survey", "revised"]],
}


@pytest.mark.parametrize("case", NOT_DATA)
def test_what_is_not_data_is_skipped_and_told(saved, case):
    table = open_table(saved(text(NOT_DATA[case])))
    frame = table.typed(dict.fromkeys(table.names, Spelling())).collect()
    assert (frame.columns, frame.rows()) == (["shop", "a", "b"], list(map(tuple, SALES)))
    assert table.notes[0].startswith("Skipped line")


@pytest.mark.parametrize("label", ["Average", "Total Wine", "# 5", "Max"])
def test_labels_that_only_sound_like_summaries_are_data(read, label):
    rows = [[label if k % 4 == 3 else row[0], *row[1:]] for k, row in enumerate(SALES)]
    assert len(read(text([["shop", "a", "b"], *rows]))) == len(SALES)


def test_a_last_row_named_max_is_data_even_above_a_total(read):
    rows = [["shop", "a", "b"], *SALES, ["Max", 4, 12]]
    assert len(read(text(rows))) == len(read(text([*rows, ["Total", 1, 2]]))) == len(SALES) + 1


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_prose_keeps_its_rows_and_columns(read, delimiter, labelled, order):
    prose = [
        "I saw it twice and would go again",
        "The film earns a grand total of two laughs, and both of them come late",
        "Two lines, and a tag\n#Again",
        "# 1 in my list of the year",
    ]
    rows = [[cell, "ab"[k % 2] if labelled else k] for k, cell in enumerate(prose * 3)]
    frame = read(text([row[::order] for row in [["review", "target"], *rows]], delimiter))
    assert (len(frame), sorted(frame.columns)) == (len(rows), ["review", "target"])


def test_remarks_beside_and_among_aligned_columns(read):
    content = "x y\n1 2.5\n2nd site from May\n3 4.5 Provisional value\n5 6.5 *\n7 8.5\n9 1\n2 2\n"
    assert read(content)["y"].to_list() == [2.5, 4.5, 6.5, 8.5, 1, 2]
    with pytest.raises(InputError, match="line 9 has 3 cells"):
        read(content + "1 2 3\n")


@pytest.mark.parametrize("cells", [["1,5", "2,25"], ["1,5", "7", "NA", "1.234,5"]])
def test_one_column_with_decimal_commas(read, cells):
    frame = read("\n".join(["Weight in kg", *cells]))
    assert (frame.columns, frame[0, 0]) == (["Weight in kg"], 1.5)


def test_a_cell_merged_downwards_holds_its_value(read):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("data")
        sheet.write_row("C2", ["batch", "x"])
        sheet.write_column("D3", range(5))
        sheet.merge_range("C3:C4", "first")
        sheet.merge_range("C6:C7", "second")
    assert read(out.getvalue())["batch"].to_list() == ["first", "first", None, "second", "second"]


@pytest.mark.parametrize(("rare", "value"), [("1.250", 1250), ("1,5", 1.5)])
def test_a_rare_mark_is_read_as_stated(tmp_path, rare, value):
    rows = "".join(f"a;{k}\n" for k in [*range(1000)] * 2)
    (tmp_path / "t").write_text(f"name;x\n{rows}a;{rare}\n")
    assert read_table(tmp_path / "t", ReadOptions(decimal=",")).collect()["x"][-1] == value


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["250.125", "3"], ",", None),
        (["250.000", "3"], ",", None),
        (["1.10", "1.1"], None, None),
        (["1.0", "1"], None, None),
        (["12E3", "7"], None, None),
        (["0.12345678901234567891", "7"], None, None),
        (["250", "-3"], ",", [250, -3]),
        (["2.0", "0.25", "1.5e-07"], None, [2, 0.25, 1.5e-7]),
    ],
)
def test_copied_cells_become_numbers_only_if_nothing_is_lost(tmp_path, cells, decimal, expected):
    (tmp_path / "t").write_text("x,copied\n" + "".join(f"1,{cell}\n" for cell in cells))
    table = open_table(tmp_path / "t", ReadOptions(decimal=decimal))
    added, parsed = pl.LazyFrame({"new": cells}), table.typed({"x": Spelling()})
    write_table(str(tmp_path / "t.pq"), table, leave_out=(), parsed=parsed, added=added)
    assert pl.read_parquet(tmp_path / "t.pq")["copied"].to_list() == (expected or cells)


def test_text_guarded_against_spreadsheets_reads_back(tmp_path):
    rows = "".join(f"{k - 9} °C,{['+ve', '-ve', chr(39) + 'tis'][k % 3]}\n" for k in range(20))
    (tmp_path / "t").write_text(f"heat,=sign\n{rows}", encoding="utf-8")
    table, copy = open_table(tmp_path / "t"), tmp_path / "copy.csv"
    added = pl.LazyFrame({"new": range(20)})
    write_table(str(copy), table, leave_out=(), parsed=pl.LazyFrame(), added=added)
    assert "'-9 °C,'+ve" in copy.read_text(encoding="utf-8")
    again, first = (read_table(path).collect() for path in (copy, tmp_path / "t"))
    assert again.drop("new").to_dicts() == first.to_dicts()


def test_hidden_folders_hold_no_parts(tmp_path):
    for folder in "", "_temporary/0", ".trash":
        (tmp_path / "_t" / folder).mkdir(parents=True)
        CLEAN.write_parquet(tmp_path / "_t" / folder / "part.parquet")
    assert len(read_table(tmp_path / "_t").collect()) == len(CLEAN)


def test_the_limit_of_a_cell_counts_characters(tmp_path):
    pl.DataFrame({"text": ["é" * options.LONGEST_CELL, "a"]}).write_parquet(tmp_path / "t")
    assert len(read_table(tmp_path / "t").collect()) == 2
