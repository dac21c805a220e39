"""Whether a target drifts: the error on a table's latest rows, from its earlier ones."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from spectrate.backends import backend_for
from spectrate.cli.tables import TrainingTable, sampled
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.inputs import read_inputs
from spectrate.fitting.settings import Settings
from spectrate.fitting.training import forward_errors
from spectrate.reading.names import column
from spectrate.solvers.memory import rows_in_memory

_FEWEST_ROWS = 25  # So that the latest fifth has a few.
_PLACE = "\0place"


def drift_of(
    estimator: AutoKernelRidge, table: TrainingTable, wild_rows: Sequence[int] = ()
) -> tuple[str, float] | None:
    """The first date column, and the MSE that `--time` with it would report, if that can be had."""
    date = next((name for name, kind in table.kinds.items() if kind == "date"), None)
    if date is None or table.time_name is not None or table.n_rows < _FEWEST_ROWS:
        return None
    settings = Settings.of(estimator.get_params())
    tame = table.rows.with_row_index(_PLACE).filter(~pl.col(_PLACE).is_in(list(wild_rows)))
    most = rows_in_memory(settings.memory, len(table.kinds), None)
    rows = sampled(tame, table.n_rows - len(wild_rows), most).filter(column(date).is_not_null())
    frame = rows.collect()
    weights = None if table.weight_name is None else frame[table.weight_name].to_numpy()
    try:
        X, y = frame[list(table.kinds)], frame[table.target_name].to_numpy()
        inputs = read_inputs(settings, X, y, weights, None, frame[date])
        mse = float(forward_errors(settings, inputs, backend_for(estimator.device))[0].mean())
    except InputError:  # The dates leave too few earlier rows, and the user did not ask for this.
        return None
    return (date, mse) if np.isfinite(mse) else None
