"""A model reads new rows as its columns were spelt, in files and in frames alike."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import spectrate as sr
from spectrate.cli import main
from spectrate.encoding import Encoding
from spectrate.encoding.codes import missing_codes

N = 20
DAYS = [dt.datetime(2024, 1, 1) + dt.timedelta(5.25 * k) for k in range(N)]
TRAINING = {
    "mass": [f"{k}.5 kg" for k in range(N)],
    "rate": [f"{k}.5%" for k in range(N)],
    "cost": [f"{k + 1}.000,50 €" for k in range(N)],
    "day": [f"{day:%d/%m/%Y}" for day in DAYS],
    "tokyo": [f"{day:%Y-%m-%dT%H:%M:%S}+09:00" for day in DAYS],
    "roving": [f"{day:%Y-%m-%d %H:%M}+0{k % 2}:00" for k, day in enumerate(DAYS)],
    "born": [f"13/03/{50 + k}" for k in range(N)],
    "race": [f"{40 + k}:20" if k % 2 else f"1:{k:02}:14" for k in range(N)],
    "zip": [f"0{k % 4}" for k in range(N)],
    "land": ["NA", "DE", "GB", ""] * (N // 4),
    "depth": ["-9999" if k % 7 == 3 else f"{k}" for k in range(N)],
}
FIRST = {name: cells[0] for name, cells in TRAINING.items()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model from the command line."""
    table, model = (str(tmp_path_factory.mktemp("spelt") / name) for name in ("t.csv", "m"))
    noise = np.random.default_rng(0).normal(size=N)
    pl.DataFrame(TRAINING | {"y": np.arange(N) + noise}).write_csv(table)
    assert main(["fit", table, "--target", "y", "--category", "zip", "-o", model]) == 0
    return model


@pytest.fixture(params=["file", "frame for a saved model", "frame"])
def encode(request, saved, tmp_path, capsys, monkeypatch):
    """The encoded row that reaches the model, for the first row with one cell changed."""

    def from_file(row):
        seen = []
        transform = Encoding.with_new_gaps

        def watched(*arguments, **options):
            seen.append(transform(*arguments, **options))
            return seen[-1]

        pl.DataFrame([row]).write_csv(tmp_path / "new.csv")
        with monkeypatch.context() as patch:
            patch.setattr(Encoding, "with_new_gaps", watched)
            if main(["predict", saved, str(tmp_path / "new.csv"), "-o", str(tmp_path / "o.csv")]):
                raise sr.InputError(capsys.readouterr().err)
        return seen[0]

    if request.param == "file":
        return lambda name, cell: from_file(FIRST | {name: cell})
    learned = request.param == "frame"
    encoding = Encoding.learn(pd.DataFrame(TRAINING)) if learned else sr.load(saved).encoding_
    return lambda name, cell: encoding.transform(pd.DataFrame([FIRST | {name: cell}]))


@pytest.mark.parametrize(
    ("name", "cell", "same"),
    [
        ("mass", 8, "8 kg"),
        ("cost", "1.234", "1234 €"),
        ("day", "05/03/2024", dt.date(2024, 3, 5)),
        ("tokyo", "2024-02-01 09:00", "2024-02-01T00:00:00Z"),
        ("tokyo", dt.date(2024, 2, 1), "2024-01-31T15:00:00Z"),
        ("born", "13/03/71", dt.date(1971, 3, 13)),
        ("born", "13/03/45", dt.date(1945, 3, 13)),
        ("race", "19:30", "0:19:30"),
        ("zip", 3.0, "03"),
        ("depth", -9999, "..."),
    ],
)
def test_the_same_value_in_another_spelling(encode, name, cell, same):
    np.testing.assert_array_equal(encode(name, cell), encode(name, same))
    assert not np.array_equal(encode(name, cell), encode(name, FIRST[name]))


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("mass", "110 lb", "'mass'.*'110 lb'.*'kg'"),
        ("rate", 5, "'rate'.*'%'"),
        ("cost", "$5", "'cost'.*'.5'.*'€'"),
        ("depth", "5%", "'depth'.*'5%'.*no unit"),
        ("day", "03/25/2024", "'day'.*'03/25/2024'.*%d-%m-%Y"),
        ("day", dt.datetime(2024, 3, 5, tzinfo=dt.UTC), "'day'.*no time zone"),
        ("roving", dt.datetime(2024, 3, 5), "'roving'.*with an offset"),
    ],
)
def test_a_conflict_names_the_column_and_both_spellings(encode, name, cell, message):
    with pytest.raises(sr.InputError, match=message):
        encode(name, cell)


def test_namibia_is_no_gap(encode):
    assert not np.array_equal(encode("land", "NA"), encode("land", None))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["?", *map(str, range(30))], "number"),
        ([f"ZMW {k}.50" for k in range(30)], "number"),
        (["1 day", "2 days", "10 days"], "number"),
        (["True", "false", None], "boolean"),
        (["1", "2", "3", "4+"] * 5, "category"),
        (["007", "12", "13"] * 5, "category"),
        (pd.Categorical(["1", "2", "3"] * 5), "category"),
        ([f"10.0.0.{k}" for k in range(30)] * 2, "category"),
        ([f"+1 555 {1000 + k}" for k in range(30)] * 2, "category"),
        (["HD", "4K", "8K"] * 5, "category"),
        ([f"{k}" if k % 3 else f"A/5 {k}" for k in range(30)] * 2, "category"),
        ([f"SKU {k}" for k in range(30)] * 2, "category"),
    ],
)
def test_the_kind_of_text_in_a_frame(cells, kind):
    assert Encoding.learn(pd.DataFrame({"c": cells})).kinds["c"] == kind


@pytest.mark.parametrize("odd", ["{} lb", "<{} kg", "{} kg*", "{} ± 2 kg"])
@pytest.mark.parametrize("n_rows", [40, 2000])
def test_plain_numbers_that_cannot_be_read_are_never_taken_for_an_identifier(odd, n_rows):
    cells = [(odd if k % 5 < 2 else "{} kg").format(k) for k in range(n_rows)]
    with pytest.raises(sr.InputError, match=r"column 'c'.*is not a number in 'kg'"):
        Encoding.learn(pl.DataFrame({"c": cells}))


def test_letter_case_is_kept_only_where_it_tells_short_labels_apart():
    frame = pl.DataFrame({"gene": ["AA", "Aa", "aa"] * 2, "wood": ["Oak", "oak ", "OAK"] * 2})
    assert [len(column.levels) for column in Encoding.learn(frame).columns] == [3, 1]


def test_a_dropped_column_is_a_warning_at_the_callers_line():
    frame = pl.DataFrame({"ref": [f"r{k}" for k in range(N)], "x": range(N)})
    with pytest.warns(sr.IgnoredColumnWarning, match="'ref'") as caught:
        sr.AutoKernelRidge("rbf", 1, 0.1).fit(frame, frame["x"])
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("low", "high", "added", "codes"),
    [
        (-30, 40, [-9999], ["-9999"]),
        (300, 420, [np.float32(-99.99)] * 2, ["-99.99"]),
        (2, 1500, [-200] * 2, ["-200"]),
        (0, 20, [-9999, -999, 999, 999], ["-9999", "-999", "999"]),
        (2, 1500, [-200], []),
        (-190, 500, [-200] * 2, []),
        (5, 500, [999] * 9, []),
        (5, 10, [0] * 9, []),
        (5, 10, [-273] * 9, []),
    ],
)
def test_codes_look_like_one_and_lie_far_out(low, high, added, codes):
    assert missing_codes(np.r_[np.linspace(low, high, 50), added]) == codes


def test_codes_in_the_target_and_stated_ones(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"r{k},{'ND' if k == 1 else k // 2},{k % 7 if k % 5 else -9999}" for k in range(N)]
    Path("t.csv").write_text("\n".join(["ref,x,y", *rows]))

    def fit(*options):
        assert main(["fit", "t.csv", "--target", "y", "-o", "m", "--json", *options]) == 0
        output = capsys.readouterr()
        return json.loads(output.out)["rows"], output.err

    n_rows, said = fit("--category", "x")
    assert (n_rows, said.count("'-9999'"), said.lower().count("ignored the")) == (16, 1, 0)
    assert fit("--missing", "ND", "--missing", "-9999")[0] == 16
    encoding = sr.load("m").encoding_
    assert encoding.transform(pl.DataFrame({"x": ["ND", "-9999", "3"]}))[:, 1].tolist() == [1, 1, 0]
    assert fit("--missing", "ND")[0] == N


def values_of(trained, new=None):
    """The first encoded column, for the cells of training or else for new ones."""
    encoding = Encoding.learn(pl.DataFrame({"c": trained}))
    return encoding.transform(pl.DataFrame({"c": new or trained}))[:, 0]


@pytest.mark.parametrize(
    ("trained", "new", "seconds"),
    [
        (["53:20", "1:04:14"], None, [3200, 3854]),
        (["53:20", "1:04:14"], ["9:30"], [570]),
        ([*(f"{k // 60}:{k % 60:02}" for k in range(3600)), "1:00:00"], None, range(3601)),
        (["1:52.25", "2:01"], None, [112.25, 121]),
        (["9:30", "13:05:07"], None, [34_200, 47_107]),
    ],
)
def test_a_stopwatch_leaves_out_hours_and_a_clock_seconds(trained, new, seconds):
    np.testing.assert_allclose(86_400 * values_of(trained, new), seconds)


@pytest.mark.parametrize(
    ("trained", "new", "years"),
    [
        (["13/03/55", "13/03/69", "13/03/70"], None, [1955, 1969, 1970]),
        (["13/03/31", "13/03/55", "13/03/80", "13/03/04"], None, [1931, 1955, 1980, 2004]),
        (["13/03/24", "13/03/45"], None, [2024, 2045]),
        (["13/03/70", "13/03/85"], ["13/03/69", "13/03/01"], [1969, 2001]),
        (["1950-03-13", "1960-03-13"], ["13/03/49"], [1949]),
        ([dt.date(1950, 3, 13), dt.date(1960, 3, 13)], ["13/03/49"], [1949]),
    ],
)
def test_two_digit_years_stay_together(trained, new, years):
    days = [(dt.date(year, 3, 13) - dt.date(1970, 1, 1)).days for year in years]
    assert values_of(trained, new).tolist() == days


@pytest.mark.parametrize(
    ("cells", "same"),
    [
        (["57.7-", "3", "1,200.5-"], [-57.7, 3, -1200.5]),
        (["57,7- €", "3 €"], [-57.7, 3]),
        (
            ["2024-01-05 10:00 EST", "2024-07-05 1:00 PM EDT", "2024-07-05 CEST"],
            ["2024-01-05 15:00Z", "2024-07-05 17:00Z", "2024-07-04 22:00Z"],
        ),
    ],
)
def test_signs_and_zones_that_come_last(cells, same):
    np.testing.assert_array_equal(values_of(cells), values_of(same))


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (["3:45", "1:04:14"], None, "'3:45' may be h:mm or m:ss"),
        (["53:20", "48:10"], ["1:04:14"], "not a duration of the form 'h:mm'"),
        (["0:53:20", "1:04:14"], ["23:20"], "not a time of the form 'h:mm:ss'"),
        ([dt.timedelta(minutes=50), dt.timedelta(1)], ["53:20"], "of the form 'h:mm:ss'"),
        ([f"13/03/{k:02}" for k in range(100)], None, "either century"),
        ([f"2024-01-{k + 1} 10:00 IST" for k in range(N)], None, "zone as an offset"),
        *(
            ([form.format(4 + k // 8, k % 8) for k in range(N)] * 2, None, "one number in one unit")
            for form in ("{} ft {} in", "{}'{}\"", "{}h {}m", "{} {}/8")
        ),
        *(([1, 2], [cell], "no unit") for cell in ("3x4", "3 x2", "12a", "5 or more", "3 million")),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(trained, new, message):
    with pytest.raises(sr.InputError, match=message):
        values_of(trained, new)


def test_an_evident_unit_may_follow_numbers_that_had_none():
    assert [values_of([1, 2], [cell])[0] for cell in ("3 kg", "3kg", "3 m2", "3°C")] == [3] * 4
