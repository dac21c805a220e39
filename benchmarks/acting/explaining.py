"""Explanations of default models of 3,000 rows. Errors are root mean squares over the values'."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.wide.tasks import Task

ROWS, COLUMNS, EXPLAINED, BACKGROUND = 3000, 8, 4, 32
SHAP_ORDERS = 16


def exactness(tasks: list[Task]) -> Iterator[Row]:
    for name, model, rows, background in _eight_columns(tasks):
        why = model.explain(rows, background)
        error = _error(why.values, _enumerated(model.predict, rows, background))
        yield Row(name, error, f"estimated as {why.error:.3f}", at_most=0.02)


def shap(tasks: list[Task]) -> Iterator[Row]:
    """Its error falls as the root of its orders, which gives its time at our error."""
    import shap

    for name, model, rows, background in _eight_columns(tasks):
        exact, many = _enumerated(model.predict, rows, background), np.tile(rows, (8, 1))
        model.explain(rows[:1], background)  # Compiled loops are loaded before the clock starts.
        seconds, why = _cpu_timed(model.explain, many, background)
        peer = shap.explainers.Permutation(model.predict, background, seed=0)
        peer(rows[:1], max_evals=2 * COLUMNS + 1, silent=True)
        evaluations = SHAP_ORDERS * (2 * COLUMNS + 1)
        its_seconds, its = _cpu_timed(peer, rows, max_evals=evaluations, silent=True)
        ours, theirs = seconds / len(many), its_seconds / len(rows)
        errors = _error(why.values[: len(rows)], exact), _error(its.values, exact)
        # Even its least effort, one order, may be more exact than is asked.
        needed = max((errors[1] / errors[0]) ** 2, 1 / SHAP_ORDERS)
        detail = f"{errors[0]:.2%} in {1e3 * ours:.0f} ms a row; "
        detail += f"shap {errors[1]:.2%} in {1e3 * theirs:.0f} ms"
        yield Row(f"{name}: CPU time / shap's", ours / (theirs * needed), detail, at_most=0.1)


def speed(tasks: list[Task]) -> Iterator[Row]:
    X, y = make_friedman1(ROWS + 100, n_features=25, noise=1, random_state=0)
    tables = {"Friedman's function": (X[:ROWS], y[:ROWS], X[ROWS:])}
    for task in tasks:
        trial = task.shuffled(ROWS, test_rows=100)
        if trial.X.shape[1] >= 19 and task.kind != "count":
            tables[task.name] = trial.X.iloc[:, :25], trial.y, trial.X_test.iloc[:, :25], task.kind
    for name, (X, y, rows, *kind) in tables.items():
        estimator = sr.AutoKernelRidgeClassifier if "classification" in kind else sr.AutoKernelRidge
        fit_seconds, model = _cpu_timed(estimator().fit, X, y)
        model.explain(rows[:1])
        seconds, why = _cpu_timed(model.explain, rows)
        detail = f"{X.shape[1]} columns; {seconds:.2f} s; estimated error {why.error:.1%}"
        yield Row(f"{name}: 100 rows / the fit", seconds / fit_seconds, detail, at_most=1)


def _eight_columns(tasks: list[Task]) -> Iterator[tuple]:
    """For each regression with eight columns of numbers or more, a model of the first eight."""
    for task in (task for task in tasks if task.kind == "regression"):
        trial = task.shuffled(ROWS)
        both = pd.concat([trial.X, trial.X_test]).select_dtypes("number").dropna(axis=1)
        if both.shape[1] >= COLUMNS:
            X, new = np.split(both.to_numpy(float)[:, :COLUMNS], [ROWS])
            yield task.name, sr.AutoKernelRidge().fit(X, trial.y), new[:EXPLAINED], X[:BACKGROUND]


def _enumerated(predict: Callable, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
    d = rows.shape[1]
    sets = np.array(list(product([False, True], repeat=d)))
    stops = np.where(sets[:, None], rows[:, None, None], background)
    worths = predict(stops.reshape(-1, d)).reshape(stops.shape[:3]).mean(axis=2)
    shares = np.array([1 / (d * math.comb(d - 1, size)) for size in range(d)] + [0])
    sizes = sets.sum(axis=1, keepdims=True)
    return worths @ np.where(sets, shares[sizes - 1], -shares[sizes])


def _error(values: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def _cpu_timed(job: Callable, *arguments, **options) -> tuple:
    start = time.process_time()
    result = job(*arguments, **options)
    return time.process_time() - start, result
