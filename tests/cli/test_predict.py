import csv
import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.cli import main

NEW = pl.DataFrame(
    {
        "size": [1234.5, None, 2.0],
        "zip": ["01", "02", "02"],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1), None],
    }
)
CLEAN = NEW.write_csv()


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "size": rng.uniform(0, 2000, 50),
            "zip": rng.choice(["01", "02"], 50),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(50)],
        }
    )
    y = X["size"] / 1000 + (X["zip"] == "01") + np.arange(50) / 50 + 0.1 * rng.normal(size=50)
    return sr.AutoKernelRidge().fit(X, y)


@pytest.fixture
def predict(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")

    def run(content, *options, status=0):
        Path("new.csv").write_text(content, encoding="utf-8")
        assert main(["predict", "model", "new.csv", "-o", "out.csv", *options]) == status
        return capsys.readouterr()

    return run


def written():
    return pl.read_csv("out.csv", schema_overrides={"zip": pl.String})


def test_rows_keep_their_order_and_cells(model, predict):
    predict(CLEAN, "--interval", "0.8")
    assert written()[:, :3].write_csv() == CLEAN
    assert_allclose(written()["prediction"], model.predict(NEW), atol=1e-4)
    bounds = written().select("prediction_low", "prediction_high").to_numpy().T
    assert_allclose(bounds, model.predict_interval(NEW, 0.8), atol=1e-4)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("DAY ;Size;note;ZIP\n31.01.2024;1.234,5;x;01\n01.02.2024;NA;5; 02\n;2;7;02\n", []),
        ("size,zip,day\n1234.5,01,45322\n,02,45323\n2,02,\n", []),
        (CLEAN.split("\n", 1)[1], []),
        ("9,1234.5,01,2024-01-31\n9,,02,2024-02-01\n9,2,02,\n", ["--drop", "1"]),
    ],
)
def test_another_spelling_predicts_the_same(model, predict, content, options):
    predict(content, *options)
    assert_allclose(written()["prediction"], model.predict(NEW), atol=1e-4)


def test_formulas_stay_text_in_csv_and_untouched_in_parquet(predict):
    notes = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "-1.5e3", "-", "plain"]
    rows = "".join(f"-5,01,2024-01-31,{note},007\n" for note in notes)
    content = "size,zip,day,=note,prediction\n" + rows
    predict(content)
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header[3:] == ["'=note", "prediction_old", "prediction"]
    assert [row[3] for row in rows] == [f"'{note}" for note in notes[:4]] + notes[4:]
    assert rows[0][0] == "-5"
    predict(content, "-o", "out.parquet")
    frame = pl.read_parquet("out.parquet")
    assert frame["=note"].to_list() == notes
    assert frame.row(0)[:5] == (-5, "01", dt.datetime(2024, 1, 31), "=1+1", "007")


def test_batches_join_up_and_new_labels_are_told(model, predict, monkeypatch):
    monkeypatch.setattr("spectrate.cli.new_rows._BATCH_CELLS", 6)
    new = NEW.with_columns(zip=pl.Series(["09", "01", "09"]))
    assert "'zip' has a value not seen in training in 2 rows" in predict(new.write_csv()).err
    assert_allclose(written()["prediction"], model.predict(new), atol=1e-4)


def test_models_fitted_on_arrays(predict):
    X = np.random.default_rng(0).normal(size=(40, 2))
    content = pl.DataFrame(X[:3]).write_csv()
    regressor = sr.AutoKernelRidge("rbf", 1, 0.1).fit(X, X**2)
    regressor.save("model")
    predict(content)
    assert_allclose(written().select("prediction_1", "prediction_2"), regressor.predict(X[:3]))
    assert "fitted on 2 unnamed columns" in predict(CLEAN, status=2).err

    classifier = sr.AutoKernelRidgeClassifier("rbf", 1).fit(X, np.where(X[:, 0] > 0, "up", "down"))
    classifier.save("model")
    predict(content)
    assert_array_equal(written()["prediction"], classifier.predict(X[:3]))
    assert "classifier" in predict(content, "--interval", "0.9", status=2).err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("size", "sise"), [], "needs 'size', which the file lacks. Did you mean"),
        (CLEAN.replace("2.0", "two"), [], "line 4, column 'size': 'two'"),
        ("1,2\n3,4\n", [], "no header and 2 columns"),
        (CLEAN, ["-o", "./new.csv"], "never overwritten"),
        (CLEAN, ["-o", "model"], "never overwritten"),
        (CLEAN, ["-o", "out.xls"], "cannot write .xls"),
        (CLEAN, ["--interval", "90"], "between 0 and 1"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(predict, content, options, message):
    assert message in predict(content, *options, status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["model", "new.csv"]


def test_a_last_row_with_a_known_label_is_no_footer(predict):
    X = pl.DataFrame({"brand": ["North", "Star", "Total"] * 4, "x": range(12)})
    sr.AutoKernelRidge("rbf", 1, 0.1).fit(X, X["x"]).save("model")
    for last, n_rows in (("Total", 4), ("Sum", 3)):
        predict(f"brand,x\nNorth,1\nStar,2\nNorth,0\n{last},1\n")
        assert len(pl.read_csv("out.csv")) == n_rows
