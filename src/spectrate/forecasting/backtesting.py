"""Checking a forecast: make it from a pilot, then really fit at larger sizes."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from spectrate.arrays import Matrix
from spectrate.curves.answers import HORIZONS
from spectrate.curves.estimate import Estimate
from spectrate.curves.sampling import relative_error
from spectrate.curves.trials import Trial
from spectrate.errors import InputError
from spectrate.forecasting.evidence import distinct_rows
from spectrate.forecasting.forecaster import FEWEST_ROWS, forecast_from
from spectrate.forecasting.result import Backtest
from spectrate.forecasting.task import Estimator, Task
from spectrate.progress import progress
from spectrate.rows.batch import Batch
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split

_TEST_SHARE, _MOST_TEST_ROWS = 0.2, 20_000
_USUAL_PILOT = 1000


def backtest(
    X: Any,
    y: Any,
    pilot: int | None = None,
    estimator: Estimator | None = None,
    groups: Any = None,
    sizes: Sequence[int] | None = None,
    time: Any = None,
    noise_variance: float | None = None,
    sample_weight: Any = None,
) -> Backtest:
    """Forecast from some of the rows, really fit more, and test on rows kept from all the fits.

    Parameters
    ----------
    X, y : array-like or data frame
        The table. A fifth of its rows, up to 20,000, is kept for the test.
    pilot : int, optional
        The random rows to forecast from: by default 1,000, or a quarter of the rest if less.
    estimator, groups : optional
        As for `forecast`.
    sizes : sequence of int, optional
        The rows of the real fits: by default the pilot's doublings, up to 16 times.
    time : array-like, optional
        As for `forecast`. The test rows are then the latest.
    noise_variance, sample_weight : optional
        As for `forecast`.

    Returns
    -------
    Backtest
        With the pilot's `forecast`, and `compared(metric)` for each real fit beside it.

    Examples
    --------
    >>> import numpy as np, spectrate as sr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (600, 2))
    >>> y = np.sin(X[:, 0]) * X[:, 1] + 0.2 * rng.normal(size=600)
    >>> check = sr.backtest(X, y, pilot=100, estimator=sr.AutoKernelRidge("rbf", 2.0))
    >>> [rows for rows, expected, actual in check.compared("rmse")]
    [200, 400]
    """
    task, inputs = Task.read(estimator, Batch(X, y, sample_weight, groups, time))
    inputs = distinct_rows(inputs)
    pool, test = _split(inputs.sample, np.random.default_rng(task.settings.random_state))
    pilot, sizes = _checked_sizes(pilot, sizes, len(pool))
    expected = forecast_from(task, task.part(inputs, pool[:pilot]), noise_variance)
    trials = []
    for size in progress(sizes, "checking"):
        fit = task.fit(task.part(inputs, pool[:size]))
        losses = fit.test_losses(task.unseen(fit, test))
        trials.append(Trial(size, {name: _mean(each, test) for name, each in losses.items()}))
    return Backtest(expected, tuple(trials), len(test))


def _split(rows: Sample, rng: np.random.Generator) -> tuple[Sample, Sample]:
    """Shuffled rows to fit, with each group's rows side by side, and the rows to test on."""
    places = Split(rows).shuffled_units(rng)
    order = np.argsort(places, kind="stable")
    if rows.time is not None:
        earlier, later = Split(rows).forward()
        return rows[order[earlier[order]]], rows[later].at_most(_MOST_TEST_ROWS, rng)
    wanted = min(int(_TEST_SHARE * len(rows)), _MOST_TEST_ROWS)
    count = np.searchsorted(places[order], places[order[wanted]], side="right")
    return rows[order[count:]], rows[order[:count]]


def _checked_sizes(
    pilot: Any, sizes: Sequence[Any] | None, available: int
) -> tuple[int, list[int]]:
    if pilot is None:
        pilot = max(min(_USUAL_PILOT, available // 4), FEWEST_ROWS)
    if not all(
        isinstance(n, Integral) and int(n) > 0 for n in (pilot, *(() if sizes is None else sizes))
    ):
        raise InputError("pilot and sizes must be whole numbers above 0")
    if sizes is None:
        sizes = [n * pilot for n in HORIZONS if n * pilot <= available] or [available]
    if not len(sizes) or max(sizes) > available or min(sizes) <= pilot:
        raise InputError(
            f"a backtest needs sizes above its pilot of {pilot:,} rows, "
            f"and {available:,} distinct rows are left once the test rows are set aside"
        )
    return int(pilot), sorted(set(map(int, sizes)))


def _mean(losses: Matrix, test: Sample) -> Estimate:
    value = float(losses.mean())
    reach = math.exp(1.645 * relative_error(losses.mean(axis=1), test.groups))
    return Estimate(value, value / reach, value * reach)
