"""The test loss after a refit with chosen rows added, over that with as many random ones."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.stats import gmean

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.simulators.functions import Simulator
from benchmarks.wide.tasks import Task, Trial

POOL, TEST_ROWS = 4000, (1000, 8000)
TARGETS = {"regression": (0.94, 1.05), "classification": (1, None), "count": (None, None)}


def on_tables(tasks: list[Task], seeds: int, first: int = 300, picks: int = 500) -> Iterator[Row]:
    """A small table gives up some of its pool, to keep rows to test on."""
    (mean_target, worst_target), ratios = TARGETS[tasks[0].kind], []
    for task in tasks:
        X, y = task.load()
        losses = []
        for seed in range(seeds):
            order = np.random.default_rng(seed).permutation(len(y))
            rest, test = np.split(order, [-np.clip(len(y) - first - POOL, *TEST_ROWS)])
            start, pool = rest[:first], rest[first:][:POOL]
            fit = partial(_fitted, task, X, y, test)
            chosen = fit(start)[0].next_rows(X.iloc[pool], picks)
            losses.append(
                [fit(np.append(start, pool[rows]))[1]() for rows in (chosen, slice(picks))]
            )
        ratios.append(np.divide(*np.mean(losses, axis=0)))
        each = ", ".join(f"{ours / chance:.2f}" for ours, chance in losses)
        yield Row(task.name, ratios[-1], f"by seed: {each}", at_most=worst_target)
    yield Row("loss / that with random rows, geometric mean", gmean(ratios), at_most=mean_target)


def _fitted(task: Task, X, y, test, train) -> tuple[object, Callable]:
    """A model, and what gives its test loss."""
    trial = Trial.of(X, y, train, test)
    if task.kind == "classification":
        model = sr.AutoKernelRidgeClassifier().fit(trial.X, trial.y)
        return model, lambda: task.loss(trial, model.predict_proba(trial.X_test))
    model = sr.AutoKernelRidge(loss="poisson" if task.kind == "count" else "auto")
    model.fit(trial.X, trial.y)
    return model, lambda: task.loss(trial, model.predict(trial.X_test))


def on_simulators(
    simulators: list[Simulator], seeds: int, first: int = 30, picks: int = 50
) -> Iterator[Row]:
    ratios = []
    for simulator in simulators:
        by_seed = []
        for seed in range(seeds):
            X, y = simulator.runs(first + 2 * POOL, seed)
            start, pool, test = np.split(np.arange(len(y)), [first, first + POOL])
            chosen = sr.AutoKernelRidge().fit(X[start], y[start]).next_rows(X[pool], picks)
            errors = []
            for rows in np.append(start, pool[chosen]), np.append(start, pool[:picks]):
                model = sr.AutoKernelRidge().fit(X[rows], y[rows])
                errors.append(np.mean((model.predict(X[test]) - y[test]) ** 2))
            by_seed.append(errors[0] / errors[1])
        ratios.append(gmean(by_seed))
        yield Row(simulator.name, ratios[-1], "by seed: " + ", ".join(f"{r:.2f}" for r in by_seed))
    yield Row("MSE / that with random runs, geometric mean", gmean(ratios), at_most=0.4)
