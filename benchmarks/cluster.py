"""Fits on a Dask cluster of one-thread worker processes on this machine."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import dask.array as da
import numpy as np

import spectrate as sr
from benchmarks import tables
from benchmarks.harness import Row, peak_memory, timed
from benchmarks.large import flight_split
from benchmarks.local_cluster import local_cluster
from spectrate.backends import Cpu
from spectrate.kernels.profiles import PROFILES, Term
from spectrate.threads import one_thread

MEMORY = 100_000_000
CENTRES, PARTITION_ROWS = 1000, 250_000


def run(data: Path) -> Iterator[Row]:
    yield from flights(data)
    yield from speed(6_000_000)
    yield from one_pass(100_000)
    yield from memory((1_000_000, 10_000_000))


@contextmanager
def cluster(n_workers):
    with local_cluster(n_workers):
        # A small fit loads the modules and the compiled loops everywhere.
        model_for(8000).set_params(n_centers=50).fit(*synthetic(8000, 1000))
        yield


def model_for(n_rows):
    return sr.AutoKernelRidge("matern12", 3, 1e-6 * n_rows, n_centers=CENTRES, max_memory=MEMORY)


def synthetic(n_rows, partition_rows=PARTITION_ROWS):
    """Seven normal features and a noisy target, which the workers draw for themselves."""
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n_rows, 7), chunks=(partition_rows, 7))
    noise = rng.standard_normal(n_rows, chunks=partition_rows)
    return X, da.sin(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] / 2 + 0.3 * noise


def flights(data):
    X, y, X_test, y_test = flight_split(data)
    uneven = (0, 150_000, 7, 0, 40_000, len(y) - 190_007)
    with cluster(2):
        model = model_for(len(y)).fit(da.from_array(X, (uneven, -1)), da.from_array(y, (uneven,)))
    spread, local = model.predict(X_test), model_for(len(y)).fit(X, y).predict(X_test)
    error, local_error = tables.mse(spread, y_test), tables.mse(local, y_test)
    detail = f"{error:.6g} and {local_error:.6g}"
    yield Row("flights: MSE / a local fit's", error / local_error, detail, 0.98, 1.02)
    gap = np.abs(spread - local).max() / y.std()
    yield Row("flights: largest gap to its predictions / target's deviation", gap, at_most=1e-3)


def speed(n_rows):
    seconds = []
    for n_workers in (1, 2):
        with cluster(n_workers):
            seconds.append(timed(partial(model_for(n_rows).fit, *synthetic(n_rows)), 3)[0])
    detail = f"{n_rows:,} rows, {CENTRES:,} centres: {seconds[0]:.1f} s and {seconds[1]:.1f} s"
    yield Row("Time on one worker / on two", seconds[0] / seconds[1], detail, at_least=1.7)


def one_pass(n_rows):
    """The cost that the estimate for a billion rows rests on."""
    kernel, rng = (Term(PROFILES["matern12"], 7),), np.random.default_rng(0)
    points, centres = (rng.standard_normal((n, 7), np.float32) for n in (n_rows, 4000))
    ones = np.ones((len(centres) + 1, 1)), np.ones((n_rows, 1))
    with one_thread():
        seconds, _ = timed(partial(Cpu().normal_product, kernel, points, centres, *ones), 3)
    yield Row("A pass: nanoseconds for a row and a centre, on one core", seconds / n_rows / 4e-6)


def memory(sizes):
    """Each in a new process, where no earlier fit has left memory to reuse."""
    for n_rows in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = pool.submit(client_peak, n_rows).result()
        name = f"{n_rows:,} rows: client's peak / max_memory"
        yield Row(name, peak / MEMORY, f"{peak / 1e6:.0f} MB", at_most=1)


def client_peak(n_rows):
    with cluster(2):
        return peak_memory(partial(model_for(n_rows).fit, *synthetic(n_rows)))[0]
