"""The true and predicted targets that a score compares, from any table that `fit` takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spectrate.fitting.inputs import checked_weights
from spectrate.rows.batch import Batch, concatenated
from spectrate.rows.features import is_lazy


def score(
    metric: Callable[..., Any],
    checked: Callable[[Any], Any],
    predict: Callable[[Any], Any],
    rows: Batch,
) -> float:
    """`metric` of the `checked` targets and their predictions.

    A lazy table is predicted part by part, where it lies: only targets and weights are gathered.
    """
    compare = partial(_compare, checked, predict)
    if is_lazy(rows.X):
        from spectrate.fitting.streaming import collect_from  # Slow to import.

        parts = collect_from(compare, rows)
    else:
        parts = [compare(rows)]
    actual, predicted, weights = map(concatenated, zip(*parts, strict=True))
    return float(metric(actual, predicted, sample_weight=weights))


def _compare(
    checked: Callable[[Any], Any], predict: Callable[[Any], Any], rows: Batch
) -> tuple[Any, Any, Any]:
    predicted = np.asarray(predict(rows.X))
    return checked(rows.y), predicted, checked_weights(rows.weights, len(predicted))
