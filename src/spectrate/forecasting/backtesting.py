"""Checking a forecast: make it from a pilot, then really fit at larger sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from spectrate.arrays import Matrix
from spectrate.backends import Backend
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import Inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.forecasting.estimate import Estimate
from spectrate.forecasting.evidence import distinct_rows, relative_error
from spectrate.forecasting.forecaster import (
    FEWEST_ROWS,
    forecast_from,
    read_pilot,
    settings_of,
    target_name,
)
from spectrate.forecasting.result import HORIZONS, METRICS, Forecast, Metric
from spectrate.progress import progress
from spectrate.rows.sample import Sample

_TEST_SHARE, _MOST_TEST_ROWS = 0.2, 20_000
_USUAL_PILOT = 1000


@dataclass(frozen=True)
class Trial:
    """A real fit's errors. Their intervals come from there being only so many test rows."""

    rows: int
    mse: Estimate
    mae: Estimate

    @property
    def rmse(self) -> Estimate:
        return Estimate(*map(math.sqrt, self.mse))


class Outcome(NamedTuple):
    rows: int
    forecast: Estimate
    actual: Estimate

    @property
    def agrees(self) -> bool:
        """Whether the two differ by no more than their intervals together allow."""
        lower, upper = sorted([self.forecast, self.actual])
        allowed = math.hypot(lower.high - lower.value, upper.value - upper.low)
        return upper.value - lower.value <= allowed


@dataclass(frozen=True, repr=False)
class Backtest:
    """A pilot's forecast, and the fits that check it."""

    forecast: Forecast
    trials: tuple[Trial, ...]
    test_rows: int

    def compared(self, metric: Metric = "mse") -> list[Outcome]:
        """For each fit: its rows, the error that was forecast, and the error that it had."""
        return [
            Outcome(t.rows, self.forecast.at(t.rows, metric), getattr(t, metric))
            for t in self.trials
        ]

    def to_dict(self) -> dict[str, Any]:
        outcomes: dict[str, Any] = {
            metric: [
                {
                    "rows": o.rows,
                    "forecast": o.forecast._asdict(),
                    "actual": o.actual._asdict(),
                    "agrees": o.agrees,
                }
                for o in self.compared(metric)
            ]
            for metric in METRICS
        }
        return {"pilot": self.forecast.n_rows, "test_rows": self.test_rows, **outcomes}

    def __repr__(self) -> str:
        from spectrate.report.words import comparison

        return comparison(self).text()

    def _repr_html_(self) -> str:
        from spectrate.report.words import comparison

        return comparison(self).html()


def backtest(
    X: Any,
    y: Any,
    pilot: int | None = None,
    estimator: AutoKernelRidge | None = None,
    groups: Any = None,
    sizes: Sequence[int] | None = None,
) -> Backtest:
    """Forecast from `pilot` random rows, fit at each of `sizes`, and test on rows kept from all.

    A fifth of the rows, up to 20,000, is kept for the test. By default the pilot is 1,000 rows,
    or a quarter of the rest if that is less, and the sizes are its doublings, up to 16 times.
    """
    settings, backend = settings_of(estimator)
    inputs = distinct_rows(read_pilot(settings, X, y, groups))
    pool, test = _split(inputs.sample, np.random.default_rng(settings.random_state))
    pilot, sizes = _checked_sizes(pilot, sizes, len(pool))
    first = forecast_from(settings, replace(inputs, sample=pool[:pilot]), backend, target_name(y))
    trials = []
    for size in progress(sizes, "checking"):
        residuals = _residuals(settings, replace(inputs, sample=pool[:size]), test, backend)
        trials.append(Trial(size, *(_mean_loss(residuals, test, power) for power in (2, 1))))
    return Backtest(first, tuple(trials), len(test))


def _split(rows: Sample, rng: np.random.Generator) -> tuple[Sample, Sample]:
    """Shuffled rows to fit, with each group's rows side by side, and whole groups to test on."""
    owner = np.arange(len(rows)) if rows.groups is None else rows.groups
    places = rng.permutation(owner.max() + 1)[owner]
    order = np.argsort(places, kind="stable")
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


def _mean_loss(residuals: Matrix, test: Sample, power: int) -> Estimate:
    value = float(np.mean(np.abs(residuals) ** power))
    reach = math.exp(1.645 * relative_error(residuals, test.groups, power))
    return Estimate(value, value / reach, value * reach)
