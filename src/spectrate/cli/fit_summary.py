"""What `spectrate fit` says of its model: as data, and from that, in words."""

import math
import shlex
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy

from spectrate.arrays import Vector
from spectrate.cli.drift import drift_of
from spectrate.cli.tables import TrainingTable
from spectrate.estimators.base import KernelEstimator
from spectrate.losses import LOSSES, SQUARED
from spectrate.spelling import listed, quoted

Summary: TypeAlias = dict[str, Any]
_LEADING_COLUMNS = 5


def summarise(model: KernelEstimator, table: TrainingTable) -> Summary:
    """With several targets, whatever belongs to each is a list."""
    wild = [] if table.classifies else model.wild_rows_.tolist()
    date, forward = drift_of(model, table, wild) or (None, {})
    weights = np.ones(table.n_rows)
    if table.weight_name is not None:
        weights *= table.values(table.weight_name).cast(float).to_numpy()
    weights[wild] = 0
    errors = (_of_classes if table.classifies else _of_numbers)(model, table, weights)
    measures = ("log_loss",) if table.classifies else ("mse", "deviance")
    return {
        "rows": table.n_rows,
        "features": sum(kind != "ignored" for kind in table.kinds.values()),
        "columns": table.kinds,
        "target": _one_or_all(table.target_names),
        "group": table.group_name,
        "time": table.time_name,
        **errors,
        **{f"forward_{name}": _finite(forward.get(name, np.nan)) for name in measures},
        "forward_column": date,
        "wild_rows": table.row_numbers(wild),
        "solver": model.solver_,
        "lam": _finite(np.mean(model.lam_) if table.classifies else model.lam_),
    }


def _of_classes(model: KernelEstimator, table: TrainingTable, weights: Vector) -> Summary:
    codes = np.searchsorted(model.classes_, table.target.to_numpy())
    shares = np.bincount(codes, weights) / weights.sum()
    return {
        "loss": model.loss_,
        "classes": model.classes_.tolist(),
        "validation_log_loss": _finite(model.validation_log_loss_),
        "validation_accuracy": _finite(model.validation_accuracy_),
        "baseline_log_loss": float(scipy.stats.entropy(shares)),
        "baseline_accuracy": float(shares.max()),
    }


def _of_numbers(model: KernelEstimator, table: TrainingTable, weights: Vector) -> Summary:
    Y = table.target.to_numpy().reshape(table.n_rows, -1)
    Y, shares = np.log(Y) if model.log_target else Y, weights / weights.sum()
    losses = np.broadcast_to(model.loss_, Y.shape[1]).tolist()
    baselines = [
        shares @ LOSSES[name].deviance(y, LOSSES[name].link(shares @ y))
        for name, y in zip(losses, Y.T[:, :, None], strict=True)
    ]
    return {
        "loss": _one_or_all(losses),
        "log_target": model.log_target,
        "exposure": table.exposure_name,
        "validation_mse": _finite(model.validation_mse_),
        "validation_mae": _finite(model.validation_mae_),
        "validation_deviance": _finite(model.validation_deviance_),
        "target_variance": _finite(shares @ (Y - shares @ Y) ** 2),
        "baseline_deviance": _finite(baselines),
    }


def _finite(values: Any) -> Any:
    return _one_or_all([x if math.isfinite(x) else None for x in np.ravel(values).tolist()])


def _one_or_all(values: Any) -> Any:
    return values[0] if len(values) == 1 else list(values)


def describe(summary: Summary) -> Iterator[str]:
    names = np.atleast_1d(summary["target"]).tolist()
    fitted = f"the logarithm of {listed(names)}" if summary.get("log_target") else listed(names)
    fitted += f" for each unit of {quoted(summary['exposure'])}" if summary.get("exposure") else ""
    fitted += f", in {len(summary['classes']):,} classes," if "classes" in summary else ""
    n_rows = summary["rows"] - len(summary["wild_rows"])
    yield f"Fitted {fitted} on {n_rows:,} rows ({summary['solver']} solver)."
    if len(names) == 1:
        yield from _errors(summary)
    else:
        for index, name in enumerate(names):
            lists = (key for key in summary.keys() - {"wild_rows"} if type(summary[key]) is list)
            yield f"{quoted(name)}:"
            own = summary | {key: summary[key][index] for key in lists}
            yield from (f"  {line}" for line in _errors(own))
    yield _leading(summary["importances"])
    if date := summary["forward_column"]:
        yield f"If you will predict later rows, add --time {shlex.quote(date)}."
    yield f"Saved {summary['model']}."


def _leading(shares: dict[str, float]) -> str:
    names = sorted(shares, key=lambda name: -shares[name])[:_LEADING_COLUMNS]
    each = [f"{quoted(name, 40)} {shares[name]:.0%}" for name in names if shares[name] > 0.005]
    return f"Leading columns: {', '.join(each)}." if each else "No column stands out."


def _errors(summary: Summary) -> Iterator[str]:
    """Of one target, in the terms of its loss."""
    if expected := _main_error(summary, "validation"):
        unseen = "new groups" if summary["group"] else "new rows"
        unseen = "later rows" if summary["time"] else unseen
        yield f"Expected error on {unseen}: {expected}, {_other_errors(summary)}."
    if later := _main_error(summary, "forward"):
        date = quoted(summary["forward_column"])
        yield f"That is for shuffled rows. On the latest fifth by {date}: {later}."
    baseline = _main_error(summary | {"log_target": False}, "baseline")
    if "classes" in summary:
        accuracy = f"accuracy {summary['baseline_accuracy']:.1%}"
        yield f"Guessing from the classes' sizes alone would give {baseline}, {accuracy}."
    else:
        yield f"Always guessing the mean would give {baseline}."


def _main_error(summary: Summary, prefix: str) -> str:
    value = summary[f"{prefix}_log_loss" if "classes" in summary else f"{prefix}_deviance"]
    if value is None:
        return ""
    if "classes" in summary:
        return f"log loss {_plain(value)}"
    if summary["loss"] != SQUARED.name:
        return f"{summary['loss'].title()} deviance {_plain(value)}"
    rmse = math.sqrt(value)
    relative = f" (about {math.expm1(rmse):.1%})" if summary["log_target"] else ""
    return f"RMSE {_plain(rmse)}{relative}"


def _other_errors(summary: Summary) -> str:
    if "classes" in summary:
        return f"accuracy {summary['validation_accuracy']:.1%}"
    rmse, mae = _plain(math.sqrt(summary["validation_mse"])), _plain(summary["validation_mae"])
    return f"MAE {mae}" if summary["loss"] == SQUARED.name else f"RMSE {rmse}, MAE {mae}"


def _plain(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= value < 1e15 else f"{value:.4g}"
