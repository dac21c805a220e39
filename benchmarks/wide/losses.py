"""The defaults' log loss on real classes and deviance on real counts, beside gradient boosting."""

import argparse
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.neighbors import KNeighborsClassifier

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import PEER_CACHE, Score, ScoreCache, print_table, scored
from benchmarks.wide.rivals import BOOSTERS, Rivals
from benchmarks.wide.tasks import USES, Task, Trial, read_tasks

ROWS = 3000
TARGETS = {"classification": (0.97, 1.05), "count": (0.92, 1.03)}  # The mean, and the worst.
SLOW_TO_BAG = ("letters", "lifting_form")  # On these, plain CatBoost stands in.


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide.losses", description=__doc__)
    add = parser.add_argument
    add("--tables", type=Path, help="the folder with tasks.csv")
    add("--peers", type=Path, help="a Python file that defines PEERS; needed to fill the cache")
    add("--cache", type=Path, default=PEER_CACHE, help="the folder of the peers' scores")
    add("--use", nargs="+", choices=USES, default=USES)
    add("--classes", nargs="+", type=int, default=(), help="also fit so many synthetic classes")
    arguments = parser.parse_args()
    rivals = Rivals(ScoreCache(arguments.cache), arguments.peers)
    sr.AutoKernelRidgeClassifier().fit(*clusters(2, 350, 0))  # This loads the compiled loops.
    for use in arguments.use if arguments.tables else ():
        for kind in TARGETS:
            tasks = read_tasks(arguments.tables, kind, use)
            print_table(f"{use} tables, {kind}, {ROWS:,} rows", compare(tasks, rivals))
    if arguments.classes:
        print_table("many classes", (row for n in arguments.classes for row in many_classes(n)))


def ours(task: Task, trial: Trial) -> Score:
    def predict():
        if task.kind == "count":
            return sr.AutoKernelRidge().fit(trial.X, trial.y).predict(trial.X_test)
        return sr.AutoKernelRidgeClassifier().fit(trial.X, trial.y).predict_proba(trial.X_test)

    return scored(predict, partial(task.loss, trial))


def booster_losses(task: Task, rivals: Rivals) -> dict[str, float]:
    peers = [p.removesuffix("_bag") if task.name in SLOW_TO_BAG else p for p in BOOSTERS]
    known = {peer: score.loss for peer in peers if (score := rivals.score(peer, task, ROWS))}
    if not known:
        raise SystemExit(f"the cache has no booster's score on {task.name}: give --peers")
    return known


def compare(tasks: list[Task], rivals: Rivals) -> Iterator[Row]:
    (mean_target, worst_target), ratios, times = TARGETS[tasks[0].kind], [], []
    for task in tasks:
        boosters, score = booster_losses(task, rivals), ours(task, task.shuffled(ROWS))
        best = min(boosters, key=boosters.get)
        ratios.append(score.loss / boosters[best])
        detail = f"{best}, of {len(boosters)}; {score.cpu_seconds:.2f} CPU s"
        if catboost := rivals.score("catboost", task, ROWS):
            times.append(score.cpu_seconds / catboost.cpu_seconds)
            detail += f" against CatBoost's {catboost.cpu_seconds:.2f}"
        yield Row(task.name, ratios[-1], detail, at_most=worst_target)
    yield Row("Loss / best booster's, geometric mean", gmean(ratios), at_most=mean_target)
    if times:
        yield Row("CPU time / default CatBoost's, geometric mean", gmean(times), at_most=1)


def clusters(n_classes: int, each: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes that are unit normal about centres in four dimensions, and overlap a little."""
    centres = 9 * np.random.default_rng(5).normal(size=(n_classes, 4))
    y = np.repeat(np.arange(n_classes), each)
    return centres[y] + np.random.default_rng(seed).normal(size=(len(y), 4)), y


def many_classes(n_classes: int) -> Iterator[Row]:
    train, test = clusters(n_classes, 5, 1), clusters(n_classes, 2, 2)
    fit, name = partial(sr.AutoKernelRidgeClassifier().fit, *train), f"{n_classes:,} classes of 5"
    score = scored(fit, lambda model: model.score(*test))
    nearest = KNeighborsClassifier(1).fit(*train).score(*test)
    yield Row(f"{name}: accuracy", score.loss, f"the nearest neighbour has {nearest:.3f}")
    yield Row(f"{name}: seconds to fit", score.seconds, f"{score.cpu_seconds:.1f} CPU s")
    tracemalloc.start()
    fit()
    yield Row(f"{name}: peak MB of arrays", tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()


if __name__ == "__main__":
    main()
