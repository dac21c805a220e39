"""90% intervals on real regressions: their coverage, where it fails, and what their width costs."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import ScoreCache, print_table, scored
from benchmarks.wide.options import parser_for
from benchmarks.wide.tasks import TEST_ROWS, Task, Trial, read_tasks

ROWS, LEVEL = 2000, 0.9


class Figures(NamedTuple):
    coverage: float
    worst_tenth: float
    beyond: float
    score_ratio: float


def main():
    arguments = parser_for("wide.intervals", __doc__, "--tables", "--cache", "--use").parse_args()
    for use in arguments.use:
        tasks = read_tasks(arguments.tables, "regression", use)
        print_table(f"{use} tables", compare(tasks, arguments.cache))


def ours(trial: Trial):
    return sr.AutoKernelRidge().fit(trial.X, trial.y).predict_interval(trial.X_test, LEVEL)


def quantile_boosting(trial: Trial):
    """Conformalised quantile regression (Romano, Patterson and Candès, 2019) with LightGBM.

    A quarter of the rows stop the boosting and calibrate it.
    """
    import lightgbm

    table = pd.concat([trial.X, trial.X_test], ignore_index=True).apply(_for_boosting)
    table.columns = [f"x{index}" for index in range(table.shape[1])]
    cut, n = 3 * len(trial.y) // 4, len(trial.y)
    ends = []
    for share in ((1 - LEVEL) / 2, (1 + LEVEL) / 2):
        data = lightgbm.Dataset(table[:cut], trial.y[:cut])
        options = {"objective": "quantile", "alpha": share, "learning_rate": 0.05, "verbose": -1}
        held, stop = data.create_valid(table[cut:n], trial.y[cut:]), lightgbm.early_stopping
        model = lightgbm.train(options, data, 1000, [held], callbacks=[stop(50, verbose=False)])
        ends.append(model.predict(table[cut:]))
    (low, new_low), (high, new_high) = (np.split(end, [n - cut]) for end in ends)
    misses = np.maximum(low - trial.y[cut:], trial.y[cut:] - high)
    margin = np.quantile(misses, LEVEL * (1 + 1 / len(misses)), method="higher")
    return new_low - margin, new_high + margin


def _for_boosting(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return (column - column.min()).dt.total_seconds()
    return column.astype(float if column.dtype.kind in "biuf" else "category")


def interval_score(y, bounds) -> float:
    """The width, plus a price for each miss (Gneiting and Raftery, 2007)."""
    low, high = bounds
    return float(np.mean(high - low + 2 / (1 - LEVEL) * np.maximum(low - y, y - high).clip(0)))


def covered(y, bounds):
    return (bounds[0] <= y) & (y <= bounds[1])


def leading_columns(X: pd.DataFrame, y) -> list[str]:
    """The numeric columns of ten values or more, from the most correlated with the target."""
    numbers = X.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() >= 10]
    likeness = numbers.corrwith(pd.Series(y, X.index)).abs()
    return list(likeness.sort_values(ascending=False).index)


def worst_tenth(trial: Trial, is_covered) -> float:
    """The least coverage in a tenth of the test rows by any of five columns."""
    shares = []
    for name in leading_columns(trial.X, trial.y)[:5]:
        order = np.argsort(trial.X_test[name].to_numpy(float, na_value=np.nan), kind="stable")
        shares += [is_covered[rows].mean() for rows in np.array_split(order, 10)]
    return min(shares, default=np.nan)


def past_the_range(task: Task) -> Trial | None:
    """Rows below the 70th centile of the leading column to fit, and rows above it to test."""
    X, y = task.load()
    for name in leading_columns(X, y)[:1]:
        cut = X[name].quantile(0.7)
        below, above = (
            np.flatnonzero(side.fillna(False)) for side in (X[name] <= cut, X[name] > cut)
        )
        return Trial.of(X, y, below[:ROWS], above[:TEST_ROWS])
    return None


def measure(task: Task, cache: ScoreCache) -> Figures:
    trial, far = task.shuffled(ROWS), past_the_range(task)
    bounds, loss = ours(trial), partial(interval_score, trial.y_test)
    rival = partial(scored, partial(quantile_boosting, trial), loss)
    is_covered = covered(trial.y_test, bounds)
    return Figures(
        is_covered.mean(),
        worst_tenth(trial, is_covered),
        covered(far.y_test, ours(far)).mean() if far else np.nan,
        loss(bounds) / cache.get(f"{task.name}.shuffled.{ROWS}.0.quantiles", rival).loss,
    )


def compare(tasks: list[Task], cache: ScoreCache) -> Iterator[Row]:
    figures = []
    for task in tasks:
        figures.append(found := measure(task, cache))
        detail = "worst tenth {:.3f}; past the range {:.3f}; score {:.3f}".format(*found[1:])
        yield Row(f"{task.name}: coverage", found.coverage, detail, 0.88, 0.92)
    _, tenths, beyond, ratios = np.array(figures).T
    yield Row("Coverage in the worst tenth, mean", np.nanmean(tenths), at_least=0.85)
    yield Row("Coverage past the range, mean", np.nanmean(beyond), at_least=0.85)
    yield Row("Coverage past the range, worst table", np.nanmin(beyond), at_least=0.6)
    yield Row("Interval score / LightGBM's, geometric mean", gmean(ratios), at_most=0.72)
    yield Row("Interval score / LightGBM's, worst table", ratios.max(), at_most=1.05)


if __name__ == "__main__":
    main()
