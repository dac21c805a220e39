import json

import numpy as np
import polars as pl
import pytest

import spectrate as sr
from spectrate.cli import main

N = 120
_rng = np.random.default_rng(0)
_size, _wood = _rng.uniform(1, 5, N).round(3), _rng.choice(["oak", "elm", "ash"], N)
_price = (3 + np.sin(_size) + (_wood == "oak") + 0.2 * _rng.normal(size=N)).round(3)
TABLE = pl.DataFrame({"size": [None, *_size[1:]], "wood": _wood, "price": _price})


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, table=TABLE, status=0):
        table.write_csv("table.csv")
        assert main(["forecast", "table.csv", "--target", "price", *options]) == status
        return capsys.readouterr()

    return run


def test_the_answer_comes_first_in_plain_words(run):
    out = " ".join(run("--goal-rmse", "0.0001", "--at", "50,000").out.split())
    assert out.startswith("More data will")
    assert "lies under the noise floor" in out
    order = [out.index(x) for x in ("120 (now)", " 240 ", " 480 ", " 960 ", "50,000 *", " q ", "λ")]
    assert order == sorted(order)


def test_json_agrees_with_python(run):
    table = TABLE.with_columns(shop=np.arange(N) // 3)
    options = ("--group", "shop", "--log-target", "--goal-mae", "1e-9", "--json")
    data = json.loads(run(*options, table=table).out)
    estimator = sr.AutoKernelRidge(log_target=True)
    f = sr.forecast(TABLE.drop("price"), _price, estimator, table["shop"])
    assert data["errors"][-1]["mse"]["value"] == pytest.approx(f.at(16 * N).value, rel=0.15)
    assert data["goal"]["rows"] == {"value": None, "low": None, "high": None}


def test_the_backtest_goes_to_the_screen_and_the_report(run, tmp_path):
    assert "actual RMSE" in run("--backtest", "--report", "page.html").out
    assert "real fits" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_goal_in_mae_puts_the_gains_and_the_backtest_in_mae(run):
    out = " ".join(run("--goal-mae", "50", "--backtest", "--log-target").out.split())
    assert all(words in out for words in ("cut the MAE", "change in MAE", "actual MAE"))
    assert "An MAE of 50 in the logarithm" in out


def test_an_exact_target_has_no_floor(run):
    data = json.loads(run("--exact", "--goal-rmse", "0.15", "--json").out)
    assert data["noise_variance"]["high"] == 0
    assert data["goal"]["rows"]["value"] > N


def test_no_floor_is_put_in_words(run):
    assert "none, as stated" in run("--exact").out


def test_a_percentage_is_a_goal_on_a_log_target(run):
    data = json.loads(run("--log-target", "--goal-rmse", "5%", "--json").out)
    assert data["goal"]["rmse"] == pytest.approx(np.log(1.05))


def test_weights_are_those_of_python(run):
    weights = np.where(_wood == "oak", 9.0, 1.0)
    data = json.loads(run("--weight", "w", "--json", table=TABLE.with_columns(w=weights)).out)
    f = sr.forecast(TABLE.drop("price"), _price, sample_weight=weights)
    assert data["errors"][0]["mse"]["value"] == pytest.approx(f.at(N).value)


def test_unlabelled_rows_are_read_as_the_table_is(run):
    pool = TABLE.drop("price").with_columns(size=pl.col("size") + 4).select("wood", "size")
    pool.write_csv("pool.csv", separator=";")
    data = json.loads(run("--unlabelled", "pool.csv", "--json").out)
    f = sr.forecast(TABLE.drop("price"), _price, unlabelled=pool)
    assert data["errors"][0]["mse"]["value"] == pytest.approx(f.at(N).value)
    pool.drop("size").write_csv("pool.csv")
    assert "in the unlabelled rows" in run("--unlabelled", "pool.csv", status=2).err
    assert "overwritten" in run("--unlabelled", "pool.csv", "--report", "pool.csv", status=2).err


def test_drift_is_mentioned_unless_the_time_is_given(run):
    table = TABLE.with_columns(day=np.datetime64("2020-01-01") + np.arange(N))
    assert "add --time 'day'" in " ".join(run(table=table).out.split())
    out = " ".join(run("--time", "day", table=table).out.split())
    assert "on later rows" in out
    assert "add --time" not in out


def test_labels_are_forecast_in_log_loss_and_error_rate(run):
    table = TABLE.with_columns(price=np.where(_price > 3.3, "dear", "cheap"))
    out = " ".join(run("--goal-error", "1%", "--backtest", table=table).out.split())
    assert all(words in out for words in ("An error rate of 1%", "log loss", "actual error rate"))


def test_an_exact_fit_gets_no_table_of_gains(run):
    assert "change in" not in run(table=TABLE.with_columns(price=5.0)).out


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ([], TABLE.rename({"price": "cost"}), "no column 'price'"),
        (["--goal-error", "0.1"], TABLE, "metric must be"),
        (["--goal-error", "5"], TABLE, "such as 0.05 or 5%"),
        (["--goal-rmse", "5%"], TABLE, "a percentage suits only"),
        (["--target", "size"], TABLE, "one --target"),
        ([], TABLE.with_columns(size=1 / (pl.col("size") - _size[5])), "not a finite number"),
        ([], TABLE.head(9), "20 distinct rows or more, not 9"),
        (["--max-memory", "1kB"], TABLE, "max_memory"),
        (["--report", "table.csv"], TABLE, "never overwritten"),
        (["--report", "other.csv"], TABLE, "not a table"),
    ],
)
def test_bad_input_is_named(run, options, table, message):
    captured = run(*options, table=table, status=2)
    assert message in captured.err.splitlines()[-1]
    assert not captured.out


@pytest.mark.parametrize(
    "option",
    [("--at", "1,5"), ("--at", "2.5"), ("--at", "1e30"), ("--goal-mae", "nan")],
)
def test_bad_numbers_are_refused(run, option, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(*option)
    assert option[1] in capsys.readouterr().err
