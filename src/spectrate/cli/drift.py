"""Whether a target drifts: the error on a table's latest rows, from its earlier ones."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.metrics import log_loss

from spectrate.arrays import Vector
from spectrate.backends import Backend, backend_for
from spectrate.cli.tables import TrainingTable, sampled
from spectrate.errors import InputError
from spectrate.estimators.base import KernelEstimator
from spectrate.fitting.inputs import checked_weights, read_inputs
from spectrate.fitting.loss_choice import loss_names
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import forward_errors
from spectrate.model.feed import FeedWarning
from spectrate.reading.names import column
from spectrate.rows.batch import Batch
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split
from spectrate.solvers.memory import rows_in_memory

_FEWEST_ROWS = 25  # So that the latest fifth has a few.
_PLACE = "\0place"


class Drift(NamedTuple):
    """`errors` has "mse" and "deviance", or else "log_loss", with a value for each target."""

    column: str
    errors: dict[str, Vector]


def drift_of(
    estimator: KernelEstimator, table: TrainingTable, wild_rows: Sequence[int] = ()
) -> Drift | None:
    """The errors on the latest rows by the first date column, if they can be had."""
    date = next((name for name, kind in table.kinds.items() if kind == "date"), None)
    if date is None or table.time_name is not None or table.n_rows < _FEWEST_ROWS:
        return None
    settings = Settings.of(estimator.get_params() | {"validate": True}, table.classifies)
    tame = table.rows.with_row_index(_PLACE).filter(~pl.col(_PLACE).is_in(list(wild_rows)))
    most = rows_in_memory(settings.memory, len(table.kinds), None)
    rows = sampled(tame, table.n_rows - len(wild_rows), most).filter(column(date).is_not_null())
    frame = rows.collect()
    X, y = frame[list(table.kinds)], frame[list(table.target_names)].to_numpy()
    weights = None if table.weight_name is None else frame[table.weight_name]
    batch = Batch(X, y, checked_weights(weights, len(frame)), None, frame[date])
    try:
        if table.classifies:
            errors = {"log_loss": np.array([_forward_log_loss(estimator, batch)])}
        else:
            errors = _forward_errors(settings, batch, backend_for(estimator.device))
    except InputError:  # The dates leave too few earlier rows, and the user did not ask for this.
        return None
    return Drift(date, errors) if np.isfinite(list(errors.values())).all() else None


def _forward_errors(settings: Settings, rows: Batch, backend: Backend) -> dict[str, Vector]:
    """A fit has one loss, so there is one for each loss that the targets take."""
    inputs = read_inputs(settings, *rows)
    losses = np.array(loss_names(settings, inputs.sample))
    errors = np.empty((2, len(losses)))
    for alike in losses == np.unique(losses)[:, None]:
        own = replace(inputs, sample=replace(inputs.sample, Y=inputs.sample.Y[:, alike]))
        errors[:, alike] = forward_errors(settings, own, backend)
    return {"mse": errors[0], "deviance": errors[1]}


def _forward_log_loss(classifier: KernelEstimator, rows: Batch) -> float:
    """A class that only the latest rows have is passed over."""
    nothing, labels = np.empty((rows.n_rows, 0)), rows.y[:, 0]
    dated = Sample(nothing, nothing, rows.weights, time=rows.time.to_physical().to_numpy())
    earlier, later = Split(dated).forward()
    first = clone(classifier).fit(rows.X.filter(earlier), labels[earlier], rows.weights[earlier])
    later &= np.isin(labels, first.classes_) & (rows.weights > 0)
    if not later.any():
        return np.nan
    with warnings.catch_warnings(action="ignore", category=FeedWarning):
        found = first.predict_proba(rows.X.filter(later))
    weights = rows.weights[later]
    return float(log_loss(labels[later], found, sample_weight=weights, labels=first.classes_))
