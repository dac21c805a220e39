"""What the commands that fit a model share: their options, the estimator, and its rows."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from spectrate.cli.hardware import add_hardware_arguments, with_uploaded
from spectrate.cli.options import add_table_arguments
from spectrate.cli.tables import TrainingTable
from spectrate.errors import InputError
from spectrate.estimators.classifier import AutoKernelRidgeClassifier
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.fitting.wild_note import RowNames, wild_note
from spectrate.model.record import Model

Result = TypeVar("Result")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `load_table` and `estimator_for` read."""
    add_table_arguments(parser)
    add = parser.add_argument
    add("--keep-wild-rows", action="store_true", help="fit targets that look like slips too")
    add("--max-memory", metavar="SIZE", default="auto", help="a limit for a fit, such as 2GB")
    add_hardware_arguments(parser, cluster=True)


def estimator_for(
    arguments: argparse.Namespace, table: TrainingTable
) -> AutoKernelRidge | AutoKernelRidgeClassifier:
    hardware = {"max_memory": arguments.max_memory, "device": arguments.device}
    if table.classifies:
        return AutoKernelRidgeClassifier(**hardware)
    return AutoKernelRidge(
        loss=table.loss,
        log_target=arguments.log_target,
        drop_wild_rows=not arguments.keep_wild_rows,
        **hardware,
    )


def on_rows(table: TrainingTable, job: Callable[..., Result]) -> Result:
    """`job(X, y)`, and the table's `sample_weight`, `groups` and `time` if it has them.

    The rows stay wherever they are best held: in memory, on disk or on a cluster.
    """
    roles = {
        "sample_weight": table.weight_name,
        "groups": table.group_name,
        "time": table.time_name,
    }
    names = {role: name for role, name in roles.items() if name is not None}
    targets: Any = list(table.target_names) if table.target_names[1:] else table.target_name
    by_name = partial(job, y=targets, **names)
    # Streamed rows learn from their time column, so one that was dropped must be passed apart.
    streams = table.time_name is None or table.time_name in table.kinds
    if table.on_cluster:
        if not streams:
            raise InputError("with --scheduler, the --time column cannot be dropped")
        result: Result = with_uploaded(table.rows, by_name)
        return result
    if table.is_large and streams:
        return by_name(table.rows)
    values = {role: table.values(name) for role, name in names.items()}
    return job(table.features, table.target, **values)


def in_file_terms(notes: tuple[str, ...], model: Model, table: TrainingTable) -> tuple[str, ...]:
    """The notes, with the model's wild rows named as the file numbers them."""
    names = RowNames(table.row_names, "In the file", "--keep-wild-rows")
    reworded = {wild_note(model): wild_note(model, names)} if model.wild_rows else {}
    return tuple(reworded.get(note, note) for note in notes)
