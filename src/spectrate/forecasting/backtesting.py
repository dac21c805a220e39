"""Checking a forecast: make it from a pilot, then really fit at larger sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.curves.answers import HORIZONS
from spectrate.curves.estimate import Estimate
from spectrate.curves.luck import relative_error
from spectrate.curves.metrics import LOSSES
from spectrate.curves.trials import Trial
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.forecasting.evidence import distinct_rows
from spectrate.forecasting.forecaster import (
    FEWEST_ROWS,
    forecast_from,
    read_pilot,
    settings_of,
    target_name,
)
from spectrate.forecasting.result import Backtest
from spectrate.progress import progress
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split

_TEST_SHARE, _MOST_TEST_ROWS = 0.2, 20_000
_USUAL_PILOT = 1000


def backtest(
    X: Any,
    y: Any,
    pilot: int | None = None,
    estimator: AutoKernelRidge | None = None,
    groups: Any = None,
    sizes: Sequence[int] | None = None,
    time: Any = None,
    noise_variance: float | None = None,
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
    noise_variance : float, optional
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
    settings, backend = settings_of(estimator)
    inputs = distinct_rows(read_pilot(settings, X, y, groups, time))
    pool, test = _split(inputs.sample, np.random.default_rng(settings.random_state))
    pilot, sizes = _checked_sizes(pilot, sizes, len(pool))
    first = replace(inputs, sample=pool[:pilot])
    expected = forecast_from(settings, first, backend, target_name(y), noise_variance)
    trials = []
    for size in progress(sizes, "checking"):
        residuals = _residuals(settings, replace(inputs, sample=pool[:size]), test, backend)
        losses = {name: loss.of(residuals).mean(axis=1) for name, loss in LOSSES.items()}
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


def _residuals(settings: Settings, inputs: Inputs, test: Sample, backend: Backend) -> Matrix:
    training = train(settings, inputs, backend)
    if inputs.matrix is None:
        return test.Y - training.model.predict(test.X, backend)
    return test.Y - training.model.expansion(training.system.kernel, test.X, backend)


def _mean(losses: Vector, test: Sample) -> Estimate:
    value, reach = float(losses.mean()), math.exp(1.645 * relative_error(losses, test.groups))
    return Estimate(value, value / reach, value * reach)
