"""From a pilot's rows to a forecast."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from spectrate.arrays import Matrix, spread
from spectrate.backends import Backend, backend_for
from spectrate.curves.answers import Subject
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import Inputs, read_inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import train
from spectrate.forecasting.decomposition import MOST_POOL_ROWS
from spectrate.forecasting.evidence import distinct_rows, measure
from spectrate.forecasting.result import Forecast
from spectrate.model.fitted_kernel import FittedKernel, KernelsByTarget
from spectrate.rows.features import is_dask, is_lazy
from spectrate.solvers.memory import rows_in_memory

FEWEST_ROWS, _FEWEST_GROUPS = 20, 8


def forecast(
    X: Any,
    y: Any,
    estimator: AutoKernelRidge | None = None,
    groups: Any = None,
    time: Any = None,
    unlabelled: Any = None,
    noise_variance: float | None = None,
) -> Forecast:
    """Forecast the test error that an estimator would reach with more rows like these.

    Parameters
    ----------
    X, y : array-like or data frame
        The pilot, as for `AutoKernelRidge.fit`: at least 20 distinct rows.
    estimator : AutoKernelRidge, optional
        All automatic by default. It is not changed.
    groups : array-like, optional
        Errors are then those on new groups, and more rows means more groups of the same size.
    time : array-like, optional
        Errors are then those on later rows, and more rows means more from the same period.
    unlabelled : array-like or data frame, optional
        Rows with X's columns that could be labelled next. Errors are then those on rows like them.
    noise_variance : float, optional
        The variance of the noise in y, or with `log_target` in ln y. 0 for an exact simulator.

    Returns
    -------
    Forecast
        `at(n)` is the error with n rows, and `samples_for(rmse=...)` the rows for a goal. Each is
        an `Estimate`. Print it for the answer in words.

    References
    ----------
    Sollich (1999), Learning curves for Gaussian processes.

    Bordelon, Canatar and Pehlevan (2020), Spectrum dependent learning curves in kernel regression
    and wide neural networks.

    Examples
    --------
    >>> import numpy as np, spectrate as sr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (100, 2))
    >>> y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.2 * rng.normal(size=100)
    >>> f = sr.forecast(X, y)
    >>> f.at(1600).value < f.at(100).value
    True
    >>> f.samples_for(rmse=0.01).value  # far under the noise
    inf
    """
    settings, backend = settings_of(estimator)
    inputs = read_pilot(settings, X, y, groups, time)
    return forecast_from(settings, inputs, backend, target_name(y), noise_variance, unlabelled)


def settings_of(estimator: AutoKernelRidge | None) -> tuple[Settings, Backend]:
    estimator = AutoKernelRidge() if estimator is None else estimator
    if not isinstance(estimator, AutoKernelRidge):
        raise InputError(f"estimator must be an AutoKernelRidge, not {type(estimator).__name__}")
    settings = Settings.of(estimator.get_params(deep=False))
    if isinstance(settings.kernel, KernelsByTarget):
        raise InputError("these targets have kernels of their own: take one target's at a time")
    return replace(settings, validate=True, loss="squared"), backend_for(estimator.device)


def read_pilot(settings: Settings, X: Any, y: Any, groups: Any, time: Any) -> Inputs:
    """Rows in memory: all of them, or a uniform sample of a lazy table that is too large."""
    if not is_lazy(X):
        return read_inputs(settings, X, y, None, groups, time)
    from spectrate.fitting.streaming import read_source, source_of

    inputs = read_source(settings, source_of(X, y, None, groups, time))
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

    length = row_count(X)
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


def forecast_from(
    settings: Settings,
    given: Inputs,
    backend: Backend,
    target: str,
    noise_variance: Any = None,
    unlabelled: Any = None,
) -> Forecast:
    is_variance = isinstance(noise_variance, Real) and 0 <= float(noise_variance) < np.inf
    if not (noise_variance is None or is_variance):
        raise InputError(f"noise_variance must be a number, 0 or more, not {noise_variance!r}")
    if unlabelled is not None and given.matrix is not None:
        raise InputError("a precomputed kernel has no values for unlabelled rows")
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
    pool = None if unlabelled is None else _encoded_pool(unlabelled, training.model.kernel)
    evidence = measure(settings, inputs, training, pool)
    evidence = replace(
        evidence,
        n_copies=len(given.sample) - len(rows),
        noise_variance=None if noise_variance is None else float(noise_variance),
        pool=evidence.pool and replace(evidence.pool, n_rows=row_count(unlabelled)),
    )
    return Forecast(evidence, Subject(target, settings.log_target, training.model, backend))


def _encoded_pool(unlabelled: Any, kernel: FittedKernel) -> Matrix:
    try:
        if (count := row_count(unlabelled)) < FEWEST_ROWS:
            raise InputError(f"a forecast needs {FEWEST_ROWS} of them or more, not {count}")
        features = kernel.encode(collected(unlabelled, MOST_POOL_ROWS), "the pilot")
    except ValueError as error:
        raise InputError(f"the unlabelled rows cannot be used: {error}") from None
    drawn = features[spread(np.arange(features.shape[0]), MOST_POOL_ROWS)]
    return np.vstack([block for _, block in kernel.blocks(drawn)])


def row_count(X: Any) -> int:
    if not is_lazy(X):
        if len(shape := np.shape(X)) != 2:
            raise InputError(f"the table must have rows and columns, not the shape {shape}")
        return int(shape[0])
    return len(X) if is_dask(X) else int(nw.from_native(X).select(nw.len()).collect().item())
