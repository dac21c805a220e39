"""Trained on the past and tested on the future: what `time=` does, beside LightGBM."""

import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import ScoreCache, print_table, scored
from benchmarks.tables import mse
from benchmarks.wide.options import parser_for
from benchmarks.wide.tasks import Trial, read_tasks

ROWS, CITIES, YEARS = 3000, 10, range(2008, 2016)


def main():
    parser = parser_for("wide.forward", __doc__, "--tables", "--cache")
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder with texas_housing.csv.gz")
    add("--peers", type=Path, required=True, help="a Python file that defines PEERS")
    arguments = parser.parse_args()
    lightgbm = runpy.run_path(str(arguments.peers))["PEERS"]["lightgbm"]
    found = trials(arguments.tables, arguments.data)
    print_table("From the past to the future", compare(found, lightgbm, arguments.cache))


def trials(tables: Path, data: Path) -> Iterator[tuple[str, Trial, str]]:
    """Each trial's name, its rows and its time column."""
    for task in read_tasks(tables, "regression"):
        if task.time_column:
            yield task.name, task.forward(ROWS), task.time_column
    X = pd.read_csv(data / "texas_housing.csv.gz").dropna(subset="sales").drop(columns="volume")
    X = X[X.city.isin(X.groupby("city").sales.sum().nlargest(CITIES).index)]
    y = np.log(X.pop("sales").to_numpy())
    for year in YEARS:
        rows = np.flatnonzero(X.year < year), np.flatnonzero(X.year == year)
        yield f"texas_{year}", Trial.of(X, y, *rows), "date"


def compare(found, lightgbm, cache: ScoreCache) -> Iterator[Row]:
    harms, ratios = [], []
    for name, trial, time in found:
        loss = partial(mse, truth=trial.y_test)
        timed = sr.AutoKernelRidge().fit(trial.X, trial.y, time=trial.X[time])
        error = loss(timed.predict(trial.X_test))
        plain = loss(sr.AutoKernelRidge().fit(trial.X, trial.y).predict(trial.X_test))
        rival = partial(scored, partial(lightgbm, "regression", *trial[:3]), loss)
        harms.append(error / plain)
        ratios.append(error / cache.get(f"{name}.forward.{ROWS}.0.lightgbm", rival).loss)
        low, high = timed.predict_interval(trial.X_test)
        detail = (
            f"stated / real MSE {timed.validation_mse_ / error:.2f}; "
            f"coverage {np.mean((low <= trial.y_test) & (trial.y_test <= high)):.2f}"
        )
        yield Row(f"{name}: MSE / LightGBM's", ratios[-1], detail)
    yield Row("MSE with time / without it, worst", max(harms), at_most=1.1)
    yield Row("MSE / LightGBM's, geometric mean", gmean(ratios), at_most=0.8)


if __name__ == "__main__":
    main()
