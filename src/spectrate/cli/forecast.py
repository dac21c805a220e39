"""`spectrate forecast`: the error that more rows of a table would give."""

import argparse
import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import polars as pl

from spectrate.cli.advice import tell
from spectrate.cli.drift import drift_of
from spectrate.cli.hardware import add_hardware_arguments, connected, with_uploaded
from spectrate.cli.outputs import check_output
from spectrate.cli.tables import TrainingTable, add_table_arguments, load_table, open_file
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.forecasting.backtesting import backtest
from spectrate.forecasting.forecaster import forecast
from spectrate.forecasting.result import Backtest, Forecast
from spectrate.reading.damage import refusing_damage
from spectrate.reading.names import match_columns
from spectrate.report.blocks import Passage
from spectrate.report.words import Questions, comparison, number, summary
from spectrate.spelling import quoted
from spectrate.theory.domains import ungrouped

Result = TypeVar("Result")

_MOST_ROWS = 10**15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument
    add("--at", metavar="N", type=_rows, action="append", default=[], help="also answer for N rows")
    goal = parser.add_mutually_exclusive_group().add_argument
    for name in ("RMSE", "MAE"):
        meaning = f"find the rows needed for this {name}; with --log-target, that of the logarithm"
        goal(f"--goal-{name.lower()}", metavar="X", type=_error, help=meaning)
    add("--time", metavar="COL", help="each row's date, if you will predict later rows")
    add("--exact", action="store_true", help="the target has no noise, as from a simulator")
    add("--unlabelled", metavar="FILE", help="rows without a target that could be labelled next")
    add("--backtest", action="store_true", help="also check a forecast from part of the table")
    add("--max-memory", metavar="SIZE", default="auto", help="a limit for the fits, such as 2GB")
    add("--report", metavar="PAGE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the result as JSON")
    add_hardware_arguments(parser, cluster=True)


def run(arguments: argparse.Namespace) -> None:
    if arguments.report:
        inputs = filter(None, [arguments.file, arguments.unlabelled])
        check_output("report", arguments.report, *inputs)
    estimator = AutoKernelRidge(
        log_target=arguments.log_target, max_memory=arguments.max_memory, device=arguments.device
    )
    noise = 0.0 if arguments.exact else None
    with connected(arguments.scheduler):
        table, questions = load_table(arguments, time=arguments.time), _questions(arguments)
        pool = _read_unlabelled(arguments, table) if arguments.unlabelled else None
        on_rows = partial(_on_rows, table, arguments.scheduler is not None)
        checking = partial(backtest, estimator=estimator, noise_variance=noise)
        check: Any = on_rows(checking) if arguments.backtest else None
        result: Any = on_rows(
            partial(forecast, unlabelled=pool, estimator=estimator, noise_variance=noise)
        )
    drift = drift_of(estimator, table, result.subject.model.wild_rows)
    if arguments.json:
        forward = dict(zip(("forward_column", "forward_mse"), drift or (None, None), strict=True))
        print(json.dumps(_as_data(result, questions, check) | forward, indent=2))
    else:
        words = summary(result, questions) + Passage([_drift(*drift)] if drift else [])
        print((words + comparison(check, questions.metric) if check else words).text())
    if arguments.report:
        from spectrate.report.page import write_page  # Matplotlib is slow to load.

        write_page(result, arguments.report, questions, check)
        tell(f"Wrote {arguments.report}.")


def _on_rows(table: TrainingTable, on_cluster: bool, job: Callable[..., Result]) -> Result:
    """`job` on the table's X, y, groups and time, wherever its rows are best held."""
    time = table.time_name
    # Streamed rows learn from their time column, so one that was dropped must be passed apart.
    streams = time is None or time in table.kinds
    by_name = partial(job, y=table.target_name, groups=table.group_name, time=time)
    if on_cluster:
        if not streams:
            raise InputError("with --scheduler, the --time column cannot be dropped")
        result: Result = with_uploaded(table.rows, by_name)
        return result
    if table.is_large and streams:
        return by_name(table.rows)
    y, times = pl.Series(table.target_name, table.target), time and table.values(time)
    return job(table.features, y, groups=table.groups, time=times)


@refusing_damage()
def _read_unlabelled(arguments: argparse.Namespace, table: TrainingTable) -> pl.LazyFrame:
    """The file's rows under the pilot's names, read as the pilot's were spelt."""
    if arguments.unlabelled == arguments.file == "-":
        raise InputError("standard input cannot hold both the table and the unlabelled rows")
    # The sheet and the header's row describe the pilot's file alone.
    own = {"file": arguments.unlabelled, "sheet": None, "header_row": None}
    file = open_file(argparse.Namespace(**vars(arguments) | own))
    used = tuple(name for name, kind in table.kinds.items() if kind != "ignored")
    try:
        sources = match_columns(
            tuple(table.kinds), used, file.features, file.names, file.has_header
        )
    except InputError as error:
        raise InputError(f"in the unlabelled rows, {error}") from None
    rows = file.typed({source: table.spellings[name] for name, source in sources.items()})
    tell(*(f"In the unlabelled rows: {note}" for note in file.notes))
    return rows.rename({source: name for name, source in sources.items()})


def _drift(date: str, mse: float) -> str:
    return (
        f"These errors are for shuffled rows. On the latest fifth by {quoted(date)}, today's RMSE "
        f"is {number(math.sqrt(mse))}. If you will predict later rows, add --time {quoted(date)}."
    )


def _questions(arguments: argparse.Namespace) -> Questions:
    if arguments.goal_mae:
        return Questions(arguments.at, ("mae", arguments.goal_mae))
    return Questions(arguments.at, arguments.goal_rmse and ("rmse", arguments.goal_rmse))


def _as_data(result: Forecast, questions: Questions, check: Backtest | None) -> dict[str, Any]:
    data = result.to_dict(tuple(questions.sizes))
    if questions.goal:
        metric, goal = questions.goal
        rows = result.samples_for(**{metric: goal})
        # JSON has no infinity.
        counts = {name: None if math.isinf(n) else int(n) for name, n in rows._asdict().items()}
        data["goal"] = {metric: goal, "rows": counts, "checked": rows.checked}
    return data | {"backtest": check.to_dict()} if check else data


def _error(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, such as 2.5, not {text!r}")
    return value


def _rows(text: str) -> int:
    value = _error(ungrouped(text))
    if not value.is_integer() or value > _MOST_ROWS:
        raise argparse.ArgumentTypeError(f"must be a whole number up to 1e15, not {text!r}")
    return int(value)
