"""`spectrate forecast`: the error that more rows of a table would give."""

import argparse
import json
import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from spectrate.cli.advice import tell
from spectrate.cli.drift import Drift, drift_of
from spectrate.cli.estimator import add_model_arguments, estimator_for, in_file_terms, on_rows
from spectrate.cli.hardware import connected
from spectrate.cli.options import open_file
from spectrate.cli.outputs import check_output
from spectrate.cli.tables import TrainingTable, load_table
from spectrate.curves.metrics import METRICS
from spectrate.errors import InputError
from spectrate.forecasting.backtesting import backtest
from spectrate.forecasting.forecaster import forecast
from spectrate.forecasting.result import Backtest, Forecast
from spectrate.reading.damage import refusing_damage
from spectrate.reading.names import match_columns
from spectrate.report.blocks import Passage
from spectrate.report.words import Questions, comparison, number, summary
from spectrate.spelling import quoted
from spectrate.theory.domains import ungrouped

_MOST_ROWS = 10**15
_GOALS = ("rmse", "mae", "deviance", "log_loss", "error")


class _Goal(NamedTuple):
    value: float
    is_percentage: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--at", metavar="N", type=_rows, action="append", default=[], help="also answer for N rows")
    goal = parser.add_mutually_exclusive_group().add_argument
    for metric in _GOALS:
        meaning = f"find the rows needed for this {METRICS[metric].name}"
        goal(f"--goal-{metric.replace('_', '-')}", metavar="X", type=_goal, help=meaning)
    add("--exact", action="store_true", help="the target has no noise, as from a simulator")
    add("--unlabelled", metavar="FILE", help="rows without a target that could be labelled next")
    add("--backtest", action="store_true", help="also check a forecast from part of the table")
    add("--report", metavar="PAGE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> None:
    if arguments.report:
        inputs = filter(None, [arguments.file, arguments.unlabelled])
        check_output("report", arguments.report, *inputs)
    if len(arguments.target) > 1:
        raise InputError("give one --target a run, and leave the other targets out with --drop")
    noise, questions = 0.0 if arguments.exact else None, _questions(arguments)
    with connected(arguments.scheduler):
        table = load_table(arguments)
        pool = _read_unlabelled(arguments, table) if arguments.unlabelled else None
        estimator: Any = estimator_for(arguments, table)
        checking = partial(backtest, estimator=estimator, noise_variance=noise)
        check: Any = on_rows(table, checking) if arguments.backtest else None
        result: Any = on_rows(
            table, partial(forecast, unlabelled=pool, estimator=estimator, noise_variance=noise)
        )
    if questions.goal:
        result.floor(questions.goal[0])  # Refuses a metric that does not suit the target.
    model = result.subject.model
    notes = in_file_terms(result.evidence.notes, model, table)
    result = replace(result, evidence=replace(result.evidence, notes=notes))
    drift = drift_of(estimator, table, model.wild_rows)
    if arguments.json:
        forward: dict[str, Any] = {"forward_column": drift and drift.column, "forward_mse": None}
        forward |= {f"forward_{k}": v.item() for k, v in drift.errors.items()} if drift else {}
        print(json.dumps(_as_data(result, questions, check) | forward, indent=2))
    else:
        words = summary(result, questions) + Passage([_drift(drift)] if drift else [])
        print((words + comparison(check, questions) if check else words).text())
    if arguments.report:
        from spectrate.report.page import write_page  # Matplotlib is slow to load.

        write_page(result, arguments.report, questions, check)
        tell(f"Wrote {arguments.report}.")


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


def _drift(drift: Drift) -> str:
    date, errors = quoted(drift.column), drift.errors
    if "log_loss" in errors:
        today = f"log loss is {number(errors['log_loss'].item())}"
    else:
        today = f"RMSE is {number(math.sqrt(errors['mse'].item()))}"
    return (
        f"These errors are for shuffled rows. On the latest fifth by {date}, today's {today}. "
        f"If you will predict later rows, add --time {date}."
    )


def _questions(arguments: argparse.Namespace) -> Questions:
    for metric in _GOALS:
        if goal := getattr(arguments, f"goal_{metric}"):
            return Questions(arguments.at, (metric, _in_units(goal, metric, arguments.log_target)))
    return Questions(arguments.at)


def _in_units(goal: _Goal, metric: str, log_target: bool) -> float:
    """A percentage means what it does in the printed answers."""
    value = goal.value / 100 if goal.is_percentage else goal.value
    if metric == "error" and value >= 1:
        raise InputError("--goal-error is a share of the rows, such as 0.05 or 5%")
    if metric == "error" or not goal.is_percentage:
        return value
    if not log_target:
        raise InputError("a percentage suits only --goal-error, or a goal with --log-target")
    return math.log1p(value)


def _as_data(result: Forecast, questions: Questions, check: Backtest | None) -> dict[str, Any]:
    data = result.to_dict(tuple(questions.sizes))
    if questions.goal:
        metric, goal = questions.goal
        rows = result.samples_for(**{metric: goal})
        # JSON has no infinity.
        counts = {name: None if math.isinf(n) else int(n) for name, n in rows._asdict().items()}
        data["goal"] = {metric: goal, "rows": counts, "checked": rows.checked}
    return data | {"backtest": check.to_dict()} if check else data


def _goal(text: str) -> _Goal:
    return _Goal(_positive(text.removesuffix("%")), text.endswith("%"))


def _positive(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, such as 2.5, not {text!r}")
    return value


def _rows(text: str) -> int:
    value = _positive(ungrouped(text))
    if not value.is_integer() or value > _MOST_ROWS:
        raise argparse.ArgumentTypeError(f"must be a whole number up to 1e15, not {text!r}")
    return int(value)
