"""Default fits to whole tables of 15,000 rows or more, beside LightGBM and CatBoost.

Each model is fitted and then predicts 10,000 other rows, or a fifth of a smaller table. The peers'
scores are cached. So are those of another version of spectrate, if it is run with `--save-as`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import spectrate as sr
from benchmarks import tables
from benchmarks.harness import Row
from benchmarks.scores import PEER_CACHE, Score, ScoreCache, print_table, scored
from benchmarks.wide.rivals import Rivals
from benchmarks.wide.tasks import Task, Trial, read_tasks

FEWEST_ROWS, TEST_ROWS = 15_000, 10_000
BOOSTERS = ("lightgbm", "catboost")
PUBLIC_ROWS = {
    **{"pol": 15_000, "elevators": 16_599, "keggdirected": 16_341, "keggundirected": 18_575},
    **{"fashion": 20_000, "california": 20_640, "wages": 26_027, "kin40k": 40_000},
    **{"protein": 44_018, "tamielectric": 45_781, "diamonds": 53_794, "flights": 327_346},
}


@dataclass(frozen=True)
class PublicTask(Task):
    """One of `tables.SOURCES`, whose name ends `path`."""

    def load(self):
        X, y = tables.load(self.path.parent, self.name)
        return X.to_pandas(), y.argmax(axis=1) if self.kind == "classification" else y


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.boosters", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="the tables to run; all by default")
    add("--tables", type=Path, required=True, help="the folder with tasks.csv")
    add("--data", type=Path, required=True, help="the folder of public tables")
    add("--peers", type=Path, help="a Python file that defines PEERS; needed to fill the cache")
    add("--cache", type=Path, default=PEER_CACHE, help="the folder of the peers' scores")
    add("--save-as", metavar="NAME", help="cache this version's scores under a name")
    add("--against", metavar="NAME", help="compare with the version that was saved so")
    add("--clock", choices=("seconds", "cpu_seconds"), default="seconds")
    arguments = parser.parse_args()
    tasks = large_tasks(arguments.tables, arguments.data)
    tasks = [tasks[name] for name in arguments.names or tasks]
    ours(tasks[0], tasks[0].shuffled(700))  # The first fit loads the compiled loops.
    rivals = Rivals(ScoreCache(arguments.cache), arguments.peers)
    print_table("Large tables", compare(tasks, rivals, arguments))


def large_tasks(folder: Path, data: Path) -> dict[str, Task]:
    """By name, from the fewest rows to the most."""
    tasks = [task for task in read_tasks(folder) if task.rows >= FEWEST_ROWS]
    tasks.append(Task(folder / "heaton_split.parquet", "regression", "tune", 148_309))
    for name, rows in PUBLIC_ROWS.items():
        kind = "classification" if name == "fashion" else "regression"
        tasks.append(PublicTask(data / name, kind, "tune", rows))
    return {task.name: task for task in sorted(tasks, key=lambda task: task.rows)}


def trial_of(task: Task) -> Trial:
    if task.name == "heaton_split":
        X, y = task.load()
        is_test = X.pop("test").to_numpy()
        return Trial.of(X, y, np.flatnonzero(~is_test), np.flatnonzero(is_test))
    test_rows = min(TEST_ROWS, task.rows // 5)
    return task.shuffled(task.rows - test_rows, test_rows=test_rows)


def default_predictions(kind: str, X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame):
    if kind == "classification":
        return sr.AutoKernelRidgeClassifier().fit(X, y).predict_proba(X_test)
    predicted = sr.AutoKernelRidge().fit(X, y).predict(X_test)
    # The deviance needs a positive mean, which squared error does not promise.
    return np.where(predicted > 0, predicted, 0.01 * y.mean()) if kind == "count" else predicted


def ours(task: Task, trial: Trial) -> Score:
    return _scored(default_predictions, task, trial)


def _scored(model, task: Task, trial: Trial) -> Score:
    return scored(partial(model, task.kind, *trial[:3]), partial(task.loss, trial))


def booster_scores(task: Task, trial: Trial, rivals: Rivals) -> list[Score]:
    """Those that are cached or can be measured."""
    scores = []
    for peer in BOOSTERS:
        measure = rivals.source and partial(_scored, rivals.peers[peer], task, trial)
        scores.append(rivals.cache.get(f"{task.name}.whole.{peer}", measure))
    return [score for score in scores if score]


def cloud_gaps(task: Task, trial: Trial, rivals: Rivals, clock: str) -> Iterator[Row]:
    """The contest's own measures, and a tenth of its rows beside GPBoost's Vecchia model."""
    model = sr.AutoKernelRidge().fit(trial.X, trial.y)
    low, high = model.predict_interval(trial.X_test, 0.95)
    covered = np.mean((low <= trial.y_test) & (trial.y_test <= high))
    yield Row(
        "heaton_split: RMSE", task.loss(trial, model.predict(trial.X_test)) ** 0.5, at_most=1.43
    )
    yield Row("heaton_split: coverage of 95% intervals", covered, at_least=0.93, at_most=0.97)
    rng = np.random.default_rng(0)
    train, test = (rng.random(len(y)) < 0.1 for y in (trial.y, trial.y_test))
    tenth = Trial(trial.X[train], trial.y[train], trial.X_test[test], trial.y_test[test])
    measure = rivals.source and partial(_scored, rivals.peers["gpboost_vecchia"], task, tenth)
    theirs = rivals.cache.get("heaton_split.tenth.gpboost_vecchia", measure)
    for name, score in ("spectrate", ours(task, tenth)), ("GPBoost", theirs):
        if score:
            yield Row(
                f"A tenth of it, {name}: RMSE", score.loss**0.5, f"{getattr(score, clock):.1f} s"
            )


def compare(tasks: list[Task], rivals: Rivals, arguments: argparse.Namespace) -> Iterator[Row]:
    speedups, cache, clock = [], rivals.cache, arguments.clock
    for task in tasks:
        trial = trial_of(task)
        measure, key = partial(ours, task, trial), f"{task.name}.whole"
        score = cache.get(f"{key}.{arguments.save_as}", measure) if arguments.save_as else measure()
        seconds = getattr(score, clock)
        yield Row(f"{task.name}: loss", score.loss, f"{len(trial.y):,} rows, {seconds:.1f} s")
        if boosters := booster_scores(task, trial, rivals):
            fastest = min(getattr(booster, clock) for booster in boosters)
            speedups.append(fastest / seconds)
            ratio = score.loss / min(booster.loss for booster in boosters)
            detail = f"the faster of {len(boosters)} took {fastest:.1f} s"
            yield Row(f"{task.name}: loss / the better booster's", ratio, detail, at_most=1)
        if arguments.against and (other := cache.get(f"{key}.{arguments.against}")):
            name = f"{task.name}: loss / {arguments.against}"
            yield Row(name, score.loss / other.loss, f"{getattr(other, clock):.1f} s", at_most=1.03)
        if task.name == "heaton_split" and not arguments.save_as:
            yield from cloud_gaps(task, trial, rivals, clock)
    if speedups:
        yield Row(
            "Times faster than the faster booster, geometric mean", gmean(speedups), at_least=2
        )


if __name__ == "__main__":
    main()
