import datetime as dt
import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import spectrate as sr
from spectrate.cli import main

N = 60
_rng = np.random.default_rng(0)
_size, _wood = _rng.uniform(1, 5, N).round(3), _rng.choice(["oak", "elm", "ash"], N)
TABLE = pl.DataFrame(
    {
        "size": _size,
        "wood": _wood,
        "price": (3 + np.sin(_size) + (_wood == "oak") + 0.1 * _rng.normal(size=N)).round(3),
    }
)


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options, status=0):
        table.write_csv("table.csv")
        command = ["fit", "table.csv", "--target", "Price", "-o", "model", *options]
        assert main(command) == status
        return capsys.readouterr()

    return run


def test_the_command_line_and_python_agree(fit):
    table = TABLE.with_columns(shop=np.arange(N) // 3, count=1 + np.arange(N) % 2, spare=1 / _size)
    options = ("--group", "shop", "--weight", "count", "--drop", "spare", "--log-target", "--json")
    summary = json.loads(fit(table, *options).out)
    frame = pd.read_csv("table.csv")
    X = frame[["size", "wood"]]
    model = sr.AutoKernelRidge(log_target=True)
    model.fit(X, frame["price"], sample_weight=frame["count"], groups=frame["shop"])
    assert (summary["rows"], summary["features"]) == (N, 2)
    assert summary["validation_mse"] == pytest.approx(model.validation_mse_)
    assert_allclose(sr.load("model").predict(X), model.predict(X), rtol=1e-9)


def test_what_was_read_is_told(fit):
    price = pl.when(pl.int_range(N) >= 2).then((3 * pl.col("price")).exp())
    table = TABLE.with_columns(
        price=price, taxed=1.2 * price, ref=pl.format("r{}", pl.int_range(N))
    )
    output = fit(table)
    for expected in (
        "Read 58 rows",
        "Skipped 2 rows with no target",
        "category: 'wood'",
        "Ignored 'ref'",
        "'taxed' all but equals the target",
        "add --log-target",
    ):
        assert expected in output.err
    assert "RMSE" in output.out


def test_an_unlabelled_total_is_not_a_row(fit):
    table = pl.concat([TABLE, TABLE.select(pl.col(pl.Float64).sum())], how="diagonal")
    assert json.loads(fit(table, "--json").out)["rows"] == N


def test_a_drifting_target_shows_its_forward_error(fit):
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(N)]
    table = TABLE.with_columns(
        day=pl.Series(days), price=pl.col("price") + 3 * (np.arange(N) >= 48)
    )
    shuffled = json.loads(fit(table, "--json").out)
    assert shuffled["forward_mse"] > 5 * shuffled["validation_mse"]
    output = fit(table, "--time", "day").out
    assert "on later rows" in output
    assert "shuffled" not in output
    advice = fit(table.rename({"day": "it's $day"})).out.split("add --time")[1]
    assert shlex.split(advice)[0] == "it's $day."


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, ["--drop", "wod"], "no column 'wod'. Did you mean 'wood'?"),
        (TABLE.with_columns(price=_wood), ["--log-target"], "'price' must hold numbers"),
        (TABLE.with_columns(price=np.tile(["1", "2", "3", "4+"], 15)), [], "text such as '4+'"),
        (TABLE, ["--target", "wood"], "'wood' must hold numbers"),
        (TABLE.with_columns(price=pl.lit("low")), [], "has one class, 'low'"),
        (TABLE, ["--classify"], "too many to be classes"),
        (TABLE, ["--classify", "--loss", "poisson"], "--classify cannot go with"),
        (TABLE, ["--classify", "--target", "wood"], "takes one --target"),
        (TABLE, ["--exposure", "size", "--log-target"], "--log-target cannot go with"),
        (
            TABLE.with_columns(price=np.arange(N) - 2),
            ["--loss", "poisson"],
            "in 2 rows, down to -2",
        ),
        (
            TABLE.with_columns(t=np.arange(N)),
            ["--exposure", "t"],
            "0 in 1 row where 'price' is not",
        ),
        (TABLE.with_columns(t=np.arange(N) - 1), ["--exposure", "t"], "'t' is negative in 1 row"),
        (TABLE, ["--drop", "1", "--drop", "2"], "no column is left"),
        (TABLE, ["--time", "wood"], "--time needs dates or numbers"),
        (TABLE, ["--group", "price"], "two roles"),
        (TABLE, ["--max-memory", "plenty"], "max_memory"),
        (TABLE, ["-o", "table.csv"], "never overwritten"),
        (TABLE, ["-o", "nowhere/model"], "no folder nowhere"),
        (TABLE.head(1), [], "only 1 row"),
        (TABLE.with_columns(price=None), [], "'price' is empty"),
        (TABLE.with_columns(price=-1.0), ["--log-target"], "needs a target above 0"),
        (TABLE.with_columns(w=-1.0), ["--weight", "w"], "negative"),
        (TABLE.with_columns(size=np.r_[np.inf, _size[1:]]), [], "line 2, column 'size': 'inf'"),
    ],
)
def test_mistakes_get_a_message(fit, table, options, message):
    assert message in fit(table, *options, status=2).err


def test_a_sample_does_not_fall_in_step_with_a_cycle(fit, monkeypatch):
    monkeypatch.setattr("spectrate.cli.tables._SAMPLE_CELLS", 100)
    table = TABLE.with_columns(late=pl.when(pl.int_range(N) % 2 == 1).then(pl.col("size") ** 2))
    assert json.loads(fit(table, "--json").out)["columns"]["late"] == "number"
