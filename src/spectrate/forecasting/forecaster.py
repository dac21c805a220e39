"""From a pilot's rows to a forecast."""

from dataclasses import replace
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from spectrate.arrays import Matrix, spread
from spectrate.curves.answers import Subject
from spectrate.errors import InputError
from spectrate.fitting.inputs import Inputs
from spectrate.forecasting.decomposition import MOST_POOL_ROWS
from spectrate.forecasting.evidence import distinct_rows, measure
from spectrate.forecasting.result import Forecast
from spectrate.forecasting.task import Estimator, Task
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.rows.batch import Batch
from spectrate.rows.features import is_dask, is_lazy
from spectrate.solvers.memory import rows_in_memory

FEWEST_ROWS, _FEWEST_GROUPS = 20, 8


def forecast(
    X: Any,
    y: Any,
    estimator: Estimator | None = None,
    groups: Any = None,
    time: Any = None,
    unlabelled: Any = None,
    noise_variance: float | None = None,
    sample_weight: Any = None,
) -> Forecast:
    """Forecast the test error that an estimator would reach with more rows like these.

    Parameters
    ----------
    X, y : array-like or data frame
        The pilot, as for `AutoKernelRidge.fit`: at least 20 distinct rows.
    estimator : AutoKernelRidge or AutoKernelRidgeClassifier, optional
        All automatic by default: a classifier if y holds text. It is not changed.
    groups : array-like, optional
        Errors are then those on new groups, and more rows means more groups of the same size.
    time : array-like, optional
        Errors are then those on later rows, and more rows means more from the same period.
    unlabelled : array-like or data frame, optional
        Rows with X's columns that could be labelled next. Errors are then those on rows like them.
    noise_variance : float, optional
        The variance of the noise in y, or with `log_target` in ln y. 0 for an exact simulator.
    sample_weight : array-like, optional
        As for a fit: the exposure of a rate, say. Errors are weighted, and rows are counted.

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
    task, inputs = Task.read(estimator, Batch(X, y, sample_weight, groups, time))
    return forecast_from(task, inputs, noise_variance, unlabelled)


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


def forecast_from(
    task: Task, given: Inputs, noise_variance: Any = None, unlabelled: Any = None
) -> Forecast:
    is_variance = isinstance(noise_variance, Real) and 0 <= float(noise_variance) < np.inf
    if not (noise_variance is None or is_variance):
        raise InputError(f"noise_variance must be a number, 0 or more, not {noise_variance!r}")
    if noise_variance and task.labels is not None:
        raise InputError("labels have no noise_variance, except 0 if the features settle them")
    if unlabelled is not None and given.matrix is not None:
        raise InputError("a precomputed kernel has no values for unlabelled rows")
    width = given.sample.X.shape[1] + given.sample.Y.shape[1]
    # A table too large to copy within the memory limit is left as it is, as a fit leaves it.
    copyable = len(given.sample) <= rows_in_memory(task.settings.memory, width, "direct")
    inputs = distinct_rows(given) if copyable else given
    rows = inputs.sample
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"a forecast needs {FEWEST_ROWS} distinct rows or more, not {len(rows)}")
    if rows.groups is not None and (count := len(np.unique(rows.groups))) < _FEWEST_GROUPS:
        raise InputError(f"a forecast needs {_FEWEST_GROUPS} groups or more, not {count}")
    fit = task.fit(inputs)
    pool = None if unlabelled is None else _encoded_pool(unlabelled, fit.model.kernel)
    evidence = measure(task, inputs, fit, pool)
    evidence = replace(
        evidence,
        notes=(*task.notes, *evidence.notes),
        n_copies=len(given.sample) - len(rows),
        noise_variance=None if noise_variance is None else float(noise_variance),
        n_unlabelled=0 if unlabelled is None else row_count(unlabelled),
    )
    subject = Subject(task.target, task.settings.log_target, fit.model, task.backend)
    return Forecast(evidence, subject)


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
