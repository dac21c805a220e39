"""`spectrate fit`: fit a model to a table, report its error and save it."""

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spectrate.cli.advice import tell
from spectrate.cli.drift import drift_of
from spectrate.cli.hardware import add_hardware_arguments, connected, with_uploaded
from spectrate.cli.new_rows import respelt
from spectrate.cli.outputs import check_output
from spectrate.cli.tables import (
    TrainingTable,
    add_table_arguments,
    load_table,
)
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.spelling import quoted
from spectrate.storage.file import write_record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument
    add("--time", metavar="COL", help="each row's date, if you will predict later rows")
    add("--weight", metavar="COL", help="how many times each row counts")
    add("--keep-wild-rows", action="store_true", help="fit targets that look like slips too")
    add("--max-memory", metavar="SIZE", default="auto", help="a limit for the fit, such as 2GB")
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--json", action="store_true", help="print the result as JSON")
    add_hardware_arguments(parser, cluster=True)


def run(arguments: argparse.Namespace) -> None:
    check_output("model", arguments.output, arguments.file)
    model = AutoKernelRidge(
        log_target=arguments.log_target,
        max_memory=arguments.max_memory,
        device=arguments.device,
        drop_wild_rows=not arguments.keep_wild_rows,
    )
    with connected(arguments.scheduler):
        table = load_table(arguments, time=arguments.time, weight=arguments.weight)
        table = replace(table, on_cluster=arguments.scheduler is not None)
        fitted = _fit(model, table)._calibrated()
        tell(*fitted.notes)
        write_record(arguments.output, respelt(fitted, table.spellings))
        summary = _summarise(model, table) | {"model": arguments.output}
    print(json.dumps(summary, indent=2) if arguments.json else "\n".join(_describe(summary)))


def _fit(model: AutoKernelRidge, table: TrainingTable) -> AutoKernelRidge:
    time, weight = table.time_name, table.weight_name
    # A streamed fit learns from its time column, so one that was dropped must be passed apart.
    streams = time is None or time in table.kinds
    roles = {"sample_weight": weight, "groups": table.group_name, "time": time}
    if table.on_cluster:
        if not streams:
            raise InputError("with --scheduler, the --time column cannot be dropped")
        with_uploaded(table.rows, lambda rows: model.fit(rows, table.target_name, **roles))
        return model
    if table.is_large and streams:
        return model.fit(table.rows, table.target_name, **roles)
    return model.fit(
        table.features,
        table.target,
        sample_weight=None if weight is None else table.values(weight).to_numpy(),
        groups=table.groups,
        time=None if time is None else table.values(time),
    )


def _summarise(model: AutoKernelRidge, table: TrainingTable) -> dict[str, Any]:
    wild = model.wild_rows_.tolist()
    date, forward = drift_of(model, table, wild) or (None, None)
    return {
        "rows": table.n_rows,
        "features": sum(kind != "ignored" for kind in table.kinds.values()),
        "columns": table.kinds,
        "target": table.target_name,
        "log_target": model.log_target,
        "group": table.group_name,
        "time": table.time_name,
        "validation_mse": _finite(model.validation_mse_),
        "validation_mae": _finite(model.validation_mae_),
        "target_variance": float(np.var(_as_fitted(np.delete(table.target, wild), model))),
        "forward_mse": forward,
        "forward_column": date,
        "wild_rows": wild,
        "solver": model.solver_,
        "lam": float(model.lam_),
    }


def _as_fitted(target: Any, model: AutoKernelRidge) -> Any:
    return np.log(target) if model.log_target else target


def _finite(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    logged, target = summary["log_target"], quoted(summary["target"])
    target = f"the logarithm of {target}" if logged else target
    yield f"Fitted {target} on {summary['rows']:,} rows ({summary['solver']} solver)."
    if (mse := summary["validation_mse"]) is not None:
        unseen = "new groups" if summary["group"] else "new rows"
        unseen = "later rows" if summary["time"] else unseen
        mae = _plain(summary["validation_mae"])
        yield f"Expected error on {unseen}: {_rmse(mse, logged)}, MAE {mae}."
    if (mse := summary["forward_mse"]) is not None:
        date = quoted(summary["forward_column"])
        yield f"That is for shuffled rows. On the latest fifth by {date}: {_rmse(mse, logged)}."
        yield f"If you will predict later rows, add --time {date}."
    yield f"Always guessing the mean would give {_rmse(summary['target_variance'], False)}."
    yield f"Saved {summary['model']}."


def _rmse(mse: float, logged: bool) -> str:
    rmse = math.sqrt(mse)
    return f"RMSE {_plain(rmse)}" + (f" (about {math.expm1(rmse):.1%})" if logged else "")


def _plain(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= value < 1e15 else f"{value:.4g}"
