import datetime as dt
import json
import re
import subprocess
import sys
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.cli import digits, main
from spectrate.reading import scratch

HOSTILE = "<script>$x^$ & \u202eb"


def houses(n_rows, seed):
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(1, 3, n_rows).round(3), rng.choice(["A", "B", "C"], n_rows)
    years, signal = rng.uniform(0.5, 2, n_rows).round(2), size + (town == "B")
    return pl.DataFrame(
        {
            "size": size,
            HOSTILE: town,
            "price": np.exp(5 + signal + rng.normal(0, 0.1, n_rows)),
            "sold": np.where(signal + rng.normal(0, 0.3, n_rows) > 2.3, "yes", "no"),
            "years": years,
            "calls": rng.poisson(years * np.exp(signal - 1)),
        }
    )


FITS = {
    "price": ["--log-target", "--drop", "sold", "--drop", "years", "--drop", "calls"],
    "sold": ["--drop", "price", "--drop", "years", "--drop", "calls"],
    "calls": ["--exposure", "years", "--drop", "price", "--drop", "sold"],
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    houses(150, 0).write_csv(folder / "train.csv")
    for target, options in FITS.items():
        outputs = ["-o", str(folder / target), "--report", str(folder / f"{target}.html")]
        assert main(["fit", str(folder / "train.csv"), "--target", target, *options, *outputs]) == 0
    return folder


@pytest.fixture
def run(models, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, model, table, *options, status=0):
        table.write_csv("new.csv")
        capsys.readouterr()
        assert main([name, str(models / model), "new.csv", *options]) == status
        return capsys.readouterr()

    return command


@pytest.mark.parametrize("target", FITS)
def test_a_report_has_its_parts_and_keeps_names_as_text(models, target):
    page, tags = (models / f"{target}.html").read_text(encoding="utf-8"), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page)
    assert "script" not in tags
    assert tags.count("svg") == 5
    assert "&lt;script&gt;$x^$ &amp;" in page
    assert "\u202e" not in page
    assert not re.search(r"\bnan\b|https?:", page)
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert (headings[0], headings[-1]) == ("Predicted against actual", "The method")


def test_a_reports_worst_row_is_the_files_own(models):
    page = (models / "price.html").read_text(encoding="utf-8")
    assert 6 < float(re.search(r"off by ([\d.]+)% on average", page)[1]) < 11
    line, actual = re.search(r"<td>line (\d+)</td><td>([\d,.]+)</td>", page).groups()
    assert_allclose(float(actual.replace(",", "")), houses(150, 0)["price"][int(line) - 2], 1e-5)


def test_a_report_replaces_only_a_report(models, tmp_path, capsys):
    fit = ["fit", str(models / "train.csv"), "--target", "price", *FITS["price"]]
    model = ["-o", str(tmp_path / "model")]
    for page, message in (tmp_path / "model", "a file each"), (models / "sold", "not a spectrate"):
        assert main([*fit, *model, "--report", str(page)]) == 2
        assert message in capsys.readouterr().err
    assert main([*fit, *model, "--report", str(models / "price.html")]) == 0
    assert "Leading columns: 'size'" in capsys.readouterr().out


def test_written_contributions_add_up_on_each_scale(models, run):
    new = houses(6, 1)
    for target in FITS:
        run("predict", target, new, "-o", "out.csv", "--explain")
        out = pl.read_csv("out.csv")
        total = out.select(
            "baseline", "contribution_size", f"contribution_{HOSTILE}"
        ).sum_horizontal()
        if target == "price":
            assert_allclose(total, out["prediction"], rtol=1e-12)
        elif target == "sold":
            assert_allclose(
                np.exp(total), out["probability_yes"] / out["probability_no"], rtol=1e-4
            )
        else:
            assert_allclose(np.exp(total), out["prediction"], rtol=1e-4)
            assert_allclose(out["prediction_total"], out["prediction"] * new["years"], rtol=1e-4)


def test_csv_has_few_digits_and_parquet_has_all(models, run):
    exact = sr.load(models / "price").predict(new := houses(20, 1))
    cells = [
        line.split(",")[-1] for line in run("predict", "price", new, "-o", "-").out.split("\n")
    ]
    assert max(map(len, cells[1:])) <= 7
    assert_allclose(np.array(cells[1:-1], float), exact, rtol=1e-4)
    run("predict", "price", new, "-o", "out.parquet")
    assert_array_equal(pl.read_parquet("out.parquet")["prediction"], exact)


def test_rounding_is_to_the_nearest_decimal_at_any_size():
    values = np.array([123456.789, -1e-9, 1.23456789e-30, 0.1 + 0.2, np.inf, 1 / 3])
    short = digits.rounded(values, np.array([50, 0.01, 3e-34, 1e-3, 1, 0]))
    assert list(map(str, short)) == ["123457.0", "0.0", "1.2346e-30", "0.3", "inf", str(1 / 3)]


def test_text_stays_text_in_a_workbook(run):
    notes = ["=1+1", "007", "https://example.org", "<r><t>a</t></r>", "{=A1}", "12345678901234567"]
    new = houses(6, 1).with_columns(pl.Series("=note", notes))
    run("predict", "price", new, "-o", "out.xlsx")
    back = pl.read_excel("out.xlsx")
    assert back["=note"].to_list() == notes
    assert_array_equal(back["size"], new["size"])
    assert back["prediction"].dtype.is_numeric()
    assert not re.search(
        "<f[ >]|hyperlink", zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    )


def test_a_workbook_holds_as_text_what_excel_has_no_value_for(models, tmp_path):
    kept = {"day": dt.date(2024, 1, 31), "flag": True}
    zoned = dt.datetime(2024, 1, 31, tzinfo=dt.UTC)
    spelt = {"old": dt.date(1850, 1, 1), "zoned": zoned, "long": 2**60, "far": np.inf}
    cells = {name: pl.lit(value) for name, value in (kept | spelt).items()}
    houses(1, 1).with_columns(**cells).write_parquet(new := tmp_path / "new.parquet")
    assert main(["predict", str(models / "price"), str(new), "-o", str(tmp_path / "o.xlsx")]) == 0
    [row] = pl.read_excel(tmp_path / "o.xlsx").select(*cells).to_dicts()
    assert row == kept | {name: str(value) for name, value in spelt.items()}


def test_a_workbook_refuses_what_it_cannot_hold(run, monkeypatch):
    new = houses(6, 1)
    long = new.with_columns(note=pl.lit("x" * 40_000))
    assert "32,767 characters" in run("predict", "price", long, "-o", "out.xlsx", status=2).err
    monkeypatch.setattr("spectrate.writing.table._SHEET", (5, 100))
    assert "holds 5 rows, not 6" in run("predict", "price", new, "-o", "out.xlsx", status=2).err
    assert [path.name for path in Path().iterdir()] == ["new.csv"]


def test_predict_starts_without_the_slow_libraries(models):
    runs = [["predict", str(models / name), str(models / "train.csv"), "-o", "-"] for name in FITS]
    script = (
        f"import sys; from spectrate.cli import main; assert not any(map(main, {runs!r})); "
        "assert not {'sklearn', 'matplotlib', 'xlsxwriter'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_scores_are_those_of_the_predictions(models, run):
    new = houses(300, 1)
    found = {name: json.loads(run("score", name, new, "--json").out) for name in FITS}
    assert not any(each["drifted"] for each in found.values())
    [price], [sold], [calls] = (found[name]["targets"] for name in FITS)
    assert {price["verdict"], sold["verdict"], calls["verdict"]} == {"as promised"}

    model = sr.load(models / "price")
    low, high = model.predict_interval(new)
    assert_allclose(
        price["mse"], np.mean(np.log(model.predict(new) / new["price"].to_numpy()) ** 2)
    )
    assert_allclose(
        price["coverage"], new["price"].is_between(pl.Series(low), pl.Series(high)).mean()
    )
    assert price["validation_mse"] == model.validation_mse_
    model = sr.load(models / "sold")
    assert_allclose(sold["error"], 1 - model.score(new, new["sold"]))
    assert_allclose(sold["validation_log_loss"], model.validation_log_loss_)
    misses = (
        sr.load(models / "calls").predict(new) * new["years"].to_numpy() - new["calls"].to_numpy()
    )
    assert_allclose(calls["bias"], misses.sum() / new["years"].sum())


def test_drift_and_a_broken_promise_are_told(run):
    new = houses(200, 1)
    out = run("score", "price", new.with_columns(pl.col("size") + 0.7)).out
    assert "larger than validation promised" in out
    assert "hold too few" in " ".join(out.split())
    assert re.search(r"size +\d+% +typically 2\.\d+", out)
    assert "script" not in out
    gaps = pl.when(pl.col("price") < 1000).then("size")
    changed = new.filter(pl.col(HOSTILE) != "A").with_columns(gaps)
    drifts = json.loads(run("score", "price", changed, "--json").out)["drifted"]
    words = {each["column"]: each["description"] for each in drifts}
    assert words[HOSTILE].startswith("'A' in 0% of rows")
    assert words["size"].startswith("empty in")


def test_targets_may_be_missing_respelt_or_renamed(run):
    new = (
        houses(3, 1).rename({"sold": "done"}).with_columns(done=pl.Series([" YES", None, "maybe"]))
    )
    result = run("score", "sold", new, "--target", "done")
    assert "On 2 rows of 'done'" in result.out
    assert "no class 'maybe'" in result.err
    assert "On 1 row of 'price'" in run("score", "price", new[:1]).out


def patients(n_patients, n_visits, seed):
    """Each has an age and an offset of their own, which all their visits share."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n_patients), n_visits)
    (age, offset), dose = rng.normal(size=(2, n_patients))[:, who], rng.normal(size=len(who))
    y = np.sin(dose) + offset + rng.normal(0, 0.3, len(who))
    return pl.DataFrame({"age": age, "dose": dose, "who": who, "y": y})


@pytest.mark.parametrize(("n_visits", "options"), [(10, []), (50, ["--group", "who"])])
def test_a_few_new_groups_raise_no_false_alarm(models, run, n_visits, options):
    train = patients(60, 10, 0)
    model = sr.AutoKernelRidge("rbf", 3).fit(train["age", "dose"], train["y"], groups=train["who"])
    model.save(models / "grouped")

    def alarms(new):
        found = json.loads(run("score", "grouped", new, "--json", *options).out)
        [y] = found["targets"]
        return y["verdict"] != "as promised", y["covers_too_few"], bool(found["drifted"])

    assert np.sum([alarms(patients(8, n_visits, seed)) for seed in range(1, 11)]) <= 2
    changed = patients(40, n_visits, 1).with_columns(pl.col("age") + 2, pl.col("y") + 2)
    assert all(alarms(changed))


def test_many_answers_wait_on_disk(run, monkeypatch):
    new, words = houses(50, 1), ["-o", "-", "--explain", "--interval", "0.8"]
    expected = run("predict", "calls", new, *words).out
    monkeypatch.setattr("spectrate.cli.new_rows._BATCH_CELLS", 100)
    monkeypatch.setattr(scratch, "LARGEST_IN_MEMORY", 8 * 50 * 7 - 1)  # The file itself is smaller.
    folder = scratch.scratch_file().parent
    before = set(folder.iterdir())
    assert run("predict", "calls", new, *words).out == expected
    assert len(set(folder.iterdir()) - before) == 3


def test_a_model_from_python_is_scored_by_its_targets_names(models, run):
    table = houses(40, 0)
    X, Y = table[["size"]], table[["years", "calls"]]
    model = sr.AutoKernelRidge("rbf", 1, 1).fit(X, Y)
    model.save(models / "named")
    found = json.loads(run("score", "named", table, "--json").out)["targets"]
    assert_allclose(
        [each["mse"] for each in found], ((model.predict(X) - Y.to_numpy()) ** 2).mean(0)
    )
    assert found[0]["verdict"] is found[0]["coverage"] is None
    model.fit(X.to_numpy(), table["years"].to_numpy()).save(models / "bare")
    assert "give it with --target" in run("score", "bare", table, status=2).err
    assert "40 rows" in run("score", "bare", table[["years", "size"]], "--target", "years").out


def test_next_writes_the_picks_as_they_were_spelt(models, run):
    pool = houses(80, 2).with_columns(code=pl.lit("007"))
    positions = sr.load(models / "price").next_rows(pool, 5)
    run("next", "price", pool, "--rows", "5", "-o", "out.csv")
    expected = pool[positions].with_columns(pick=np.arange(1, 6), pool_row=positions + 1)
    assert Path("out.csv").read_text(encoding="utf-8") == expected.write_csv()


@pytest.mark.parametrize(
    ("words", "change", "message"),
    [
        ("score price", lambda t: t.drop("price"), "lacks the target: there is no column 'price'"),
        ("score price", lambda t: t.with_columns(price=None), "'price' is empty"),
        ("score price", lambda t: t.with_columns(price=0), "not above 0 in 9 rows"),
        ("score price --target size", lambda t: t, "needs 'size'"),
        ("score price --interval 90", lambda t: t, "between 0 and 1"),
        ("score calls", lambda t: t.drop("years"), "lacks the exposure"),
        ("score sold", lambda t: t.with_columns(sold=pl.lit("x")), "none of the model's classes"),
        ("next price --rows 1 -o out.csv", lambda t: t[:0], "no rows"),
        ("next price --rows 10 -o out.csv", lambda t: t, "10 rows from a pool of 9"),
        ("next price --rows 0 -o out.csv", lambda t: t, "1 or more"),
        ("next price --rows 1 -o new.csv", lambda t: t, "never overwritten"),
        ("predict price --tolerance 0.1 -o out.csv", lambda t: t, "is for --explain"),
        ("predict calls -o out.csv", lambda t: t.with_columns(years=-1), "negative in 9 rows"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(run, words, change, message):
    name, model, *options = words.split()
    assert message in run(name, model, change(houses(9, 1)), *options, status=2).err
    assert [path.name for path in Path().iterdir()] == ["new.csv"]
