"""Random tables, written in random spellings, read back as the values that they were."""

import csv
import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from spectrate.encoding import Encoding
from spectrate.reading import read_table

N = 36
AMOUNTS = ["{}", "{}", "${}", "{} €", "USD {}", "{} kr", "{} kg", "{}m2", "{} sq ft", "{} °C"]
DATES = {
    "day": ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%A, %B %d, %Y"],
    "minute": ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %I:%M %p", "%Y-%m-%d %H:%M+05:30", "%Y%m%d:%H%M"],
    "month": ["%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%Y %b", "%YM%m"],
    "quarter": ["%Y Q{}", "%YQ{}", "Q{} %Y", "Q{}-%y"],
}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def amounts(rng, decimal):
    values = (rng.normal(size=N) * 10.0 ** rng.integers(1, 7)).round(2)
    thousands = pick(rng, ["", "\xa0", "'", "," if decimal == "." else "."])
    marks, form = {44: thousands, 46: decimal}, pick(rng, [*AMOUNTS, "{}%", "scaled"])
    if form == "scaled":
        scales = np.resize([1, 1e3, 1e6], N)
        cells = [f"{x:.2f}{s}" for x, s in zip(values, ["", "K", "M"] * N, strict=False)]
        return values * scales, [cell.translate(marks) for cell in cells]
    loss = pick(rng, ["-{}", "−{}", "({})"])
    cells = [form.format(f"{abs(x):,.2f}".translate(marks)) for x in values]
    cells = [loss.format(cell) if x < 0 else cell for x, cell in zip(values, cells, strict=True)]
    return values / (100 if "%" in form else 1), cells


def dates(rng, decimal):
    step = pick(rng, list(DATES))
    form, moments = pick(rng, DATES[step]), []
    for minutes in rng.integers(0, 10**7, N):
        moment = dt.datetime(2001, 1, 1) + dt.timedelta(minutes=int(minutes))
        moment = moment if step == "minute" else moment.replace(hour=0, minute=0)
        moment = moment.replace(day=1) if step in ("month", "quarter") else moment
        first = moment.month - (moment.month - 1) % 3
        moments.append(moment.replace(month=first) if step == "quarter" else moment)
    cells = [f"{moment:{form}}".format(1 + moment.month // 3) for moment in moments]
    ahead = dt.timedelta(hours=5.5 if "+" in form else 0)
    return [moment - ahead for moment in moments], cells


def labels(rng, decimal):
    levels = pick(rng, [["Good", "Average", "Poor"], ["NA", "DE", "GB"], ["2WD", "4WD", "AWD"]])
    values = rng.choice(levels, N).tolist()
    return values, [pick(rng, ["{}", " {}", "{} "]).format(value) for value in values]


def random_table(rng):
    """The values, and the cells that spell them."""
    decimal, values, cells = pick(rng, ".,"), {}, {}
    kinds = [amounts, amounts, *(pick(rng, [amounts, dates, labels]) for _ in range(3))]
    for name, kind in zip("abcde", rng.permutation(kinds), strict=True):
        values[name], cells[name] = map(list, kind(rng, decimal))
        gap = "" if kind is labels else pick(rng, ["", "NA", "?", "***", "..", "-", "#N/A"])
        for row in rng.choice(N, rng.integers(3)):
            values[name][row], cells[name][row] = None, gap
    return pl.DataFrame(values), cells


def as_file(rng, cells):
    header, rows = list(cells), list(zip(*cells.values(), strict=True))
    rows.insert(rng.integers(1, N), pick(rng, [header, [], ["# Restarted"]]))
    out = io.StringIO()
    out.write(pick(rng, ["", "Survey\n\n", "# On the method, and its limits\n" * 700]))
    csv.writer(out, delimiter=pick(rng, ",;\t|")).writerows([header, *rows])
    return out.getvalue().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.parametrize("seed", [*range(22), 156, 221, 224])
def test_a_file_and_a_frame_of_text_give_back_the_values(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values, cells = random_table(rng)
    (tmp_path / "table").write_bytes(as_file(rng, cells))
    plain, expected = Encoding.learn_and_transform(values.cast({pl.String: pl.Categorical}))
    text = pick(rng, [pd.DataFrame, pl.DataFrame])(cells)
    for frame in (read_table(tmp_path / "table").collect(), text):
        encoding, matrix = Encoding.learn_and_transform(frame)
        assert encoding.names == plain.names
        assert_allclose(matrix, expected, rtol=1e-12)
    # Alone, a row may be ambiguous. The spelling of training settles it.
    for row in rng.choice(N, 2):
        assert_allclose(encoding.transform(text[row : row + 1])[0], expected[row], rtol=1e-12)
