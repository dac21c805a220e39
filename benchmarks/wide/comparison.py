"""The default model on a task of any kind, and its loss and time over the boosters'."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import Score, scored
from benchmarks.wide.rivals import BOOSTERS, Rivals
from benchmarks.wide.tasks import Task, Trial

SLOW_TO_BAG = ("letters", "lifting_form")  # On these, plain CatBoost stands in.


class Targets(NamedTuple):
    """The most that each ratio should be. Times are compared only if they have a target."""

    mean: float | None
    worst: float
    time: float | None = None


def ours(task: Task, trial: Trial) -> Score:
    def predict():
        if task.kind == "classification":
            return sr.AutoKernelRidgeClassifier().fit(trial.X, trial.y).predict_proba(trial.X_test)
        return sr.AutoKernelRidge().fit(trial.X, trial.y).predict(trial.X_test)

    return scored(predict, partial(task.loss, trial))


def booster_losses(task: Task, rivals: Rivals, rows: int, seeds: Sequence[int]) -> dict[str, float]:
    """The mean loss of each booster that has a score for every seed."""
    peers = [peer.removesuffix("_bag") if task.name in SLOW_TO_BAG else peer for peer in BOOSTERS]
    scores = {peer: [rivals.score(peer, task, rows, seed) for seed in seeds] for peer in peers}
    known = {peer: np.mean([s.loss for s in each]) for peer, each in scores.items() if all(each)}
    if not known:
        raise SystemExit(f"the cache has no booster's score on {task.name}: give --peers")
    return known


def compare(
    tasks: list[Task], rivals: Rivals, rows: int, targets: Targets, seeds: Sequence[int] = (0,)
) -> Iterator[Row]:
    ratios, times = [], []
    for task in tasks:
        boosters = booster_losses(task, rivals, rows, seeds)
        best = min(boosters, key=boosters.get)
        scores = [ours(task, task.shuffled(rows, seed)) for seed in seeds]
        ratios.append(np.mean([score.loss for score in scores]) / boosters[best])
        detail = f"{best}, of {len(boosters)}; {scores[0].cpu_seconds:.2f} CPU s"
        if targets.time and (catboost := rivals.score("catboost", task, rows)):
            times.append(scores[0].cpu_seconds / catboost.cpu_seconds)
            detail += f" against CatBoost's {catboost.cpu_seconds:.2f}"
        yield Row(task.name, ratios[-1], detail, at_most=targets.worst)
    yield Row("Loss / best booster's, geometric mean", gmean(ratios), at_most=targets.mean)
    if times:
        yield Row(
            "CPU time / default CatBoost's, geometric mean", gmean(times), at_most=targets.time
        )
