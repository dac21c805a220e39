"""From a pilot's rows to a forecast."""

import warnings
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from spectrate.backends import Backend, backend_for
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import Inputs, read_inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.forecasting.evidence import distinct_rows, measure
from spectrate.forecasting.result import Forecast, Subject
from spectrate.rows.features import is_dask, is_lazy
from spectrate.solvers.memory import rows_in_memory

FEWEST_ROWS, _FEWEST_GROUPS = 20, 8


def forecast(
    X: Any, y: Any, estimator: AutoKernelRidge | None = None, groups: Any = None
) -> Forecast:
    """Forecast the test error that `estimator` would reach with more rows like these.

    X, y and `groups` are as for `AutoKernelRidge.fit`. The estimator is all automatic by
    default, and is not changed. With `groups`, more rows means more groups of the same size.
    """
    settings, backend = settings_of(estimator)
    inputs = read_pilot(settings, X, y, groups)
    return forecast_from(settings, inputs, backend, target_name(y))


def settings_of(estimator: AutoKernelRidge | None) -> tuple[Settings, Backend]:
    estimator = AutoKernelRidge() if estimator is None else estimator
    if not isinstance(estimator, AutoKernelRidge):
        raise InputError(f"estimator must be an AutoKernelRidge, not {type(estimator).__name__}")
    settings = Settings.of(estimator.get_params(deep=False))
    return replace(settings, validate=True), backend_for(estimator.device)


def read_pilot(settings: Settings, X: Any, y: Any, groups: Any) -> Inputs:
    """Rows in memory: all of them, or a uniform sample of a lazy table that is too large."""
    if not is_lazy(X):
        return read_inputs(settings, X, y, None, groups)
    from spectrate.fitting.streaming import read_source, source_of

    inputs = read_source(settings, source_of(X, y, None, groups))
    if inputs.rows is not None and len(inputs.rows) > len(inputs.sample):
        sizes = f"only {len(inputs.sample):,} of the {len(inputs.rows):,} rows fit in memory"
        if groups is not None:  # A sample of rows would make every group smaller than it is.
            raise InputError(f"{sizes}: pass a sample of whole groups")
        warnings.warn(f"{sizes}, so a random sample of that size is the pilot", stacklevel=3)
    return replace(inputs, rows=None)


def collected(X: Any, count: int) -> Any:
    """X itself if it is in memory, and otherwise about `count` random rows of it."""
    if not is_lazy(X):
        return X
    import polars as pl  # Slow to import.

    length = len(X) if is_dask(X) else X.select(pl.len()).collect().item()
    chosen = np.sort(np.random.default_rng(0).choice(length, min(count, length), replace=False))
    if not is_dask(X):
        return X.filter(pl.int_range(pl.len()).is_in(chosen)).collect()
    if hasattr(X, "columns"):
        return X.sample(frac=len(chosen) / max(length, 1), random_state=0).compute()
    return X[chosen].compute()


def target_name(y: Any) -> str:
    if isinstance(y, str):
        return y
    series = nw.dependencies.is_into_series(y) or (is_dask(y) and hasattr(y, "to_frame"))
    named = series and y.name not in (None, "")
    return str(y.name) if named else "the target"


def forecast_from(settings: Settings, given: Inputs, backend: Backend, target: str) -> Forecast:
    width = given.sample.X.shape[1] + given.sample.Y.shape[1]
    # A table too large to copy within the memory limit is left as it is, as a fit leaves it.
    copyable = len(given.sample) <= rows_in_memory(settings.memory, width, "direct")
    inputs = distinct_rows(given) if copyable else given
    rows = inputs.sample
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"a forecast needs {FEWEST_ROWS} distinct rows or more, not {len(rows)}")
    if rows.groups is not None and (count := len(np.unique(rows.groups))) < _FEWEST_GROUPS:
        raise InputError(f"a forecast needs {_FEWEST_GROUPS} groups or more, not {count}")
    training = train(settings, inputs, backend)
    evidence = measure(settings, inputs, training, n_copies=len(given.sample) - len(rows))
    return Forecast(evidence, Subject(target, settings.log_target, training.model, backend))
