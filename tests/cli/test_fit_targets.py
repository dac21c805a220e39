"""Classes, counts and several targets, each against the same fit from Python."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

import spectrate as sr
from spectrate.cli import main

N = 60
_rng = np.random.default_rng(0)
X = pl.DataFrame({"size": _rng.uniform(1, 5, N).round(3)})
SIGNAL = (X["size"].to_numpy() + 0.2 * _rng.normal(size=N)).round(3)
GRADES = np.digitize(SIGNAL, [2.5, 4])


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        Path("table.csv").write_text(table if isinstance(table, str) else table.write_csv())
        assert main(["fit", "table.csv", "--target", "y", "-o", "model", *options]) == 0
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in options else output.out, output.err

    return run


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["low", "mid", "top"], [], ["low", "mid", "top"]),
        (["007", "01", "1"], ["--classify"], ["007", "01", "1"]),
        (["-1", "2.0", "10"], ["--classify"], [-1, 2, 10]),
        (["false", "TRUE", "true"], [], [False, True, True]),
    ],
)
def test_labels_are_classified(fit, cells, options, labels):
    column = [*np.array(cells)[GRADES][:-2], "NA", "unknown"]
    summary, told = fit(
        X.with_columns(y=pl.Series(column)), *options, "--missing=unknown", "--json"
    )
    expected = sr.AutoKernelRidgeClassifier().fit(X[:-2], np.array(labels)[GRADES][:-2])
    assert "Skipped 2 rows with no target" in told
    assert summary["classes"] == sr.load("model").classes_.tolist() == sorted(set(labels))
    assert summary["validation_log_loss"] == pytest.approx(expected.validation_log_loss_)
    assert summary["validation_accuracy"] > summary["baseline_accuracy"]
    assert_allclose(sr.load("model").predict_proba(X), expected.predict_proba(X))


def test_classes_that_drift_show_their_forward_log_loss(fit):
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(N)]
    labels = np.where((GRADES > 0) == (np.arange(N) < 48), "yes", "no")
    printed, _ = fit(X.with_columns(day=pl.Series(days), y=labels))
    assert "Fitted 'y', in 2 classes, on 60 rows" in printed
    assert float(printed.partition("by 'day': log loss ")[2].partition(".\n")[0]) > 1


@pytest.mark.parametrize("is_large", [False, True])
def test_a_count_over_an_exposure_is_a_weighted_rate(fit, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("spectrate.cli.tables.LARGEST_IN_MEMORY", 0)
    years, times = np.arange(N) % 4 / 2, 1 + np.arange(N) % 3
    counts = np.random.default_rng(1).poisson(years * np.exp(SIGNAL / 2))
    table = X.with_columns(y=counts, years=years, times=times)
    summary, told = fit(table, "--exposure", "years", "--weight", "times", "--json")
    kept = years > 0
    rates, weights = counts[kept] / years[kept], (years * times)[kept]
    expected = sr.AutoKernelRidge(loss="poisson").fit(X.filter(kept), rates, weights)
    assert "Skipped 15 rows with no exposure" in told
    assert (summary["loss"], summary["columns"]) == ("poisson", {"size": "number"})
    assert summary["validation_deviance"] == pytest.approx(expected.validation_deviance_)
    mean = np.full(len(rates), np.average(rates, weights=weights))
    baseline = mean_poisson_deviance(rates, mean, sample_weight=weights)
    assert summary["baseline_deviance"] == pytest.approx(baseline)
    assert_allclose(sr.load("model").predict(X), expected.predict(X))


def test_several_targets_are_each_reported_in_their_own_terms(fit):
    counts = np.random.default_rng(1).poisson(np.exp(2 * SIGNAL - 7))
    table = X.with_columns(y=np.append(np.nan, SIGNAL[1:]), claims=counts)
    printed, told = fit(table, "--target", "claims")
    expected = sr.AutoKernelRidge().fit(X[1:], table[1:, 1:])
    assert "Skipped 1 row with a target missing" in told
    first, second = printed.split("'claims':")
    assert f"new rows: RMSE {np.sqrt(expected.validation_mse_[0]):.4g}" in first
    assert f"new rows: Poisson deviance {expected.validation_deviance_[1]:.4g}" in second
    assert_allclose(sr.load("model").predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "y", [SIGNAL, GRADES > 0, pl.Series(["a", "b"] * 30, dtype=pl.Categorical)]
)
def test_a_target_with_a_type_of_its_own_is_saved(tmp_path, y):
    X.with_columns(y=y).write_parquet(table := tmp_path / "table.parquet")
    assert main(["fit", str(table), "--target", "y", "-o", str(tmp_path / "model")]) == 0
    assert type(sr.load(tmp_path / "model").predict(X).item(0)) is type(np.asarray(y).item(0))


def test_each_targets_drift_is_in_its_own_loss(fit):
    counts = np.random.default_rng(1).poisson(np.exp(2 * SIGNAL - 7))
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 2, 29), eager=True)
    summary, _ = fit(X.with_columns(day=days, y=SIGNAL, n=counts), "--target", "n", "--json")
    expected = sr.AutoKernelRidge().fit(X.with_columns(day=days), counts, time=days)
    assert summary["loss"] == ["squared", "poisson"]
    assert summary["forward_deviance"][1] == pytest.approx(expected.validation_deviance_)


def test_a_wild_row_is_named_by_its_line(fit):
    lines = [f"{size},oak,{y}" for size, y in zip(X["size"], SIGNAL, strict=True)]
    lines[3], lines[9], lines[30] = "2,oak,", '2,"oak\n",2', "3,oak,3000"
    text = "\n".join(["# Prices", "size,wood,y", *lines[:20], "", *lines[20:]])
    summary, told = fit(text, "--json")
    line = text.split("\n").index("3,oak,3000") + 1
    assert summary["wild_rows"] == [line]
    assert f"line {line} has 3,000 for about" in told
    assert "--keep-wild-rows" in told
