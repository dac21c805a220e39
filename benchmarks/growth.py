"""Fully automatic fits as the rows grow: to whole tables, and to ten million rows on disk."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import spectrate as sr
from benchmarks import tables
from benchmarks.harness import Row, peak_memory, timed

NAMES = (
    *("elevators", "california", "keggdirected", "keggundirected", "wages", "kin40k", "protein"),
    *("tamielectric", "diamonds", "fashion"),
)


def run(data: Path) -> Iterator[Row]:
    for name in NAMES:
        yield from whole_table(data, name)
    yield more_rows(data, "flights", (1000, 3000, 5000, 6000, 20_000, 50_000, 70_000, 150_000))
    for function in (smooth, rough):
        yield from on_disk(function)
        yield from predicting(function, 10**6, at_most=0.05)
    yield from predicting(rough, 11_000, solver="iterative")


def whole_table(data, name):
    """The default beside the exact solver, which learns the same kernel from the same seed."""
    X, y = tables.load(data, name)
    X, y, X_test, y_test = tables.split(X, y, len(y) - 4000)
    fits = [timed(partial(sr.AutoKernelRidge(solver=s).fit, X, y)) for s in ("auto", "iterative")]
    (seconds, model), (exact_seconds, _) = fits
    error, exact_error = (tables.mse(each.predict(X_test), y_test) for _, each in fits)
    detail = f"{len(y):,} rows, {model.solver_}, {seconds:.1f} s against {exact_seconds:.1f} s"
    yield Row(f"{name}: MSE / the exact solver's", error / exact_error, detail, at_most=1.03)


def more_rows(data, name, sizes):
    X, y = tables.load(data, name)
    models = [sr.AutoKernelRidge().fit(X[:n], y[:n]) for n in sizes]
    errors = [tables.mse(model.predict(X[-5000:]), y[-5000:]) for model in models]
    steps = zip(sizes, models, errors, strict=True)
    detail = ", ".join(f"{n:,} {model.solver_} {error:.3g}" for n, model, error in steps)
    worst = max(later / earlier for earlier, later in pairwise(errors))
    return Row(f"{name}: worst MSE / MSE with fewer rows", worst, detail, at_most=1.03)


def smooth(X):
    return np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + X[:, 3] / 2


def rough(X):
    """Too fine for any affordable number of centres."""
    return smooth(X) + np.sin(14 * X[:, 0]) * np.sin(11 * X[:, 1]) * np.sin(8 * X[:, 4])


def generated(function, n_rows, seed, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 5))
    return pl.DataFrame(X).with_columns(y=function(X) + noise * rng.standard_normal(n_rows))


def fit_files(function, files):
    """Seconds, peak bytes, the MSE without the noise, and what ran."""
    sr.AutoKernelRidge().fit(generated(function, 12_000, 0).lazy(), "y")  # Loads the loops.
    fit = partial(sr.AutoKernelRidge(max_memory="2GB").fit, pl.scan_parquet(files), "y")
    peak, (seconds, model) = peak_memory(partial(timed, fit))
    test = generated(function, 10_000, seed=99, noise=0)
    error = tables.mse(model.predict(test), test["y"].to_numpy())
    return seconds, peak, error, model.solver_reason_.partition(", for")[0]


def on_disk(function, millions=10):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{part}.parquet") for part in range(millions)]
        for part, file in enumerate(files):
            generated(function, 10**6, part).sort("column_0").write_parquet(file)
        # Each in a new process, so that neither reuses memory that the other set free.
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            small, large = pool.map(partial(fit_files, function), [files[:1], files])
    name = f"{function.__name__}, {millions} million rows from Parquet"
    detail = f"{large[0]:.0f} s against {small[0]:.0f} s; {large[3]}"
    yield Row(f"{name}: time / one million's", large[0] / small[0], detail, at_most=millions)
    yield Row(f"{name}: peak in GB", large[1] / 1e9, f"against {small[1] / 1e9:.2f}", at_most=2)
    detail = f"{large[2]:.3g} against {small[2]:.3g}, without the noise"
    yield Row(f"{name}: MSE / one million's", large[2] / small[2], detail, at_most=1)


def predicting(function, n_rows, at_most=None, **settings):
    table, new = generated(function, n_rows, 0), generated(function, 10_000, 1).drop("y")
    model = sr.AutoKernelRidge(**settings).fit(table.drop("y"), table["y"])
    model.predict_interval(new[:10])  # The first call calibrates.
    plain, bounded = (timed(partial(f, new), 2)[0] for f in (model.predict, model.predict_interval))
    name = f"{function.__name__}, {n_rows:,} rows, {model.solver_}"
    yield Row(f"{name}: ms to predict a row", 1e3 * plain / len(new), at_most=at_most)
    yield Row(f"{name}: predict_interval / predict", bounded / plain, at_most=3)
