"""The default model's test MSE and time on real regressions, beside gradient boosting."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import PEER_CACHE, Score, ScoreCache, print_table, scored
from benchmarks.wide.rivals import BOOSTERS, Rivals
from benchmarks.wide.tasks import USES, Task, Trial, read_tasks

SEEDS = {3000: range(1), 300: range(3)}
MEAN_TARGET, WORST_TARGET = {3000: 0.79}, {3000: 1.03, 300: 1.1}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    add = parser.add_argument
    add("--tables", type=Path, required=True, help="the folder with tasks.csv")
    add("--peers", type=Path, help="a Python file that defines PEERS; needed to fill the cache")
    add("--cache", type=Path, default=PEER_CACHE, help="the folder of the peers' scores")
    add("--use", nargs="+", choices=USES, default=USES)
    add("--rows", nargs="+", type=int, choices=list(SEEDS), default=list(SEEDS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sr.FeedWarning)  # Test rows may well lie beyond the others.
    rivals = Rivals(ScoreCache(arguments.cache), arguments.peers)
    for use in arguments.use:
        tasks = read_tasks(arguments.tables, "regression", use)
        ours(tasks[0], tasks[0].shuffled(700))  # The first fit loads the compiled loops.
        for rows in arguments.rows:
            print_table(f"{use} tables, {rows:,} rows", compare(tasks, rows, rivals))
        print_table(f"{use} tables, from the past to the future", forward(tasks, rivals))


def ours(task: Task, trial: Trial) -> Score:
    def predict():
        return sr.AutoKernelRidge().fit(trial.X, trial.y).predict(trial.X_test)

    return scored(predict, partial(task.loss, trial))


def booster_losses(task: Task, rows: int, rivals: Rivals) -> dict[str, float]:
    """The mean loss of each booster that has a score for every seed."""
    scores = {peer: [rivals.score(peer, task, rows, s) for s in SEEDS[rows]] for peer in BOOSTERS}
    known = {peer: np.mean([s.loss for s in each]) for peer, each in scores.items() if all(each)}
    if not known:
        raise SystemExit(f"the cache has no booster's score on {task.name}: give --peers")
    return known


def compare(tasks: list[Task], rows: int, rivals: Rivals) -> Iterator[Row]:
    errors, times = [], []
    for task in tasks:
        boosters = booster_losses(task, rows, rivals)
        best = min(boosters, key=boosters.get)
        scores = [ours(task, task.shuffled(rows, seed)) for seed in SEEDS[rows]]
        errors.append(np.mean([score.loss for score in scores]) / boosters[best])
        detail = f"{best}, of {len(boosters)}; {scores[0].cpu_seconds:.2f} CPU s"
        if rows == 3000 and (catboost := rivals.score("catboost", task, rows)):
            times.append(scores[0].cpu_seconds / catboost.cpu_seconds)
            detail += f" against CatBoost's {catboost.cpu_seconds:.2f}"
        yield Row(task.name, errors[-1], detail, at_most=WORST_TARGET[rows])
    yield Row("MSE / best booster's, geometric mean", gmean(errors), at_most=MEAN_TARGET.get(rows))
    if times:
        yield Row("CPU time / default CatBoost's, geometric mean", gmean(times), at_most=0.5)


def forward(tasks: list[Task], rivals: Rivals, rows: int = 3000) -> Iterator[Row]:
    for task in tasks:
        if task.time_column and (peer := rivals.score("lightgbm", task, rows, split="forward")):
            loss = ours(task, task.forward(rows)).loss
            yield Row(f"{task.name}: MSE / LightGBM's", loss / peer.loss)


if __name__ == "__main__":
    main()
