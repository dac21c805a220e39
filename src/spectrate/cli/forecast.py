"""`spectrate forecast`: the error that more rows of a table would give."""

import argparse
import json
import math
from typing import Any

import polars as pl

from spectrate.cli.advice import tell
from spectrate.cli.hardware import add_hardware_arguments
from spectrate.cli.outputs import check_output
from spectrate.cli.tables import add_table_arguments, load_table
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.forecasting.backtesting import Backtest, backtest
from spectrate.forecasting.forecaster import forecast
from spectrate.forecasting.result import Forecast
from spectrate.report.words import Questions, comparison, summary
from spectrate.theory.domains import ungrouped

_MOST_ROWS = 10**15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument
    add("--at", metavar="N", type=_rows, action="append", default=[], help="also answer for N rows")
    goal = parser.add_mutually_exclusive_group().add_argument
    for name in ("RMSE", "MAE"):
        meaning = f"find the rows needed for this {name}; with --log-target, that of the logarithm"
        goal(f"--goal-{name.lower()}", metavar="X", type=_error, help=meaning)
    add("--backtest", action="store_true", help="also check a forecast from part of the table")
    add("--max-memory", metavar="SIZE", default="auto", help="a limit for the fits, such as 2GB")
    add("--report", metavar="PAGE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the result as JSON")
    add_hardware_arguments(parser, cluster=False)


def run(arguments: argparse.Namespace) -> None:
    if arguments.report:
        check_output("report", arguments.report, arguments.file)
    table, questions = load_table(arguments), _questions(arguments)
    X, y = table.features, pl.Series(table.target_name, table.target)
    estimator = AutoKernelRidge(
        log_target=arguments.log_target, max_memory=arguments.max_memory, device=arguments.device
    )
    check = backtest(X, y, None, estimator, table.groups) if arguments.backtest else None
    result = forecast(X, y, estimator, table.groups)
    if arguments.json:
        print(json.dumps(_as_data(result, questions, check), indent=2))
    else:
        words = summary(result, questions)
        print((words + comparison(check, questions.metric) if check else words).text())
    if arguments.report:
        from spectrate.report.page import write_page  # Matplotlib is slow to load.

        write_page(result, arguments.report, questions, check)
        tell(f"Wrote {arguments.report}.")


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
