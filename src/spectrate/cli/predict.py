"""`spectrate predict`: a table's rows, in order, with a saved model's predictions added."""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from spectrate.arrays import Vector
from spectrate.backends import Backend, backend_for
from spectrate.cli.added_columns import AddedColumns
from spectrate.cli.advice import tell
from spectrate.cli.hardware import add_hardware_arguments, cluster_map, connected
from spectrate.cli.kept_rows import KeptRows, check_measure
from spectrate.cli.new_rows import NewRows, add_model_and_file, read_new_rows
from spectrate.cli.outputs import add_table_output, check_table_output
from spectrate.errors import InputError, checked_share
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted
from spectrate.reading.damage import refusing_damage
from spectrate.reading.scratch import hold
from spectrate.spelling import Spelling, counted, fold, quoted
from spectrate.storage.file import read_record
from spectrate.writing.table import check_room, keeps_every_digit, write_table

if TYPE_CHECKING:
    from spectrate.acting.shapley import Explainer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_and_file(parser)
    add_table_output(parser)
    add("--interval", metavar="LEVEL", type=float, help="add bounds that cover this share, as 0.9")
    add("--explain", action="store_true", help="add what each column contributes to a prediction")
    add("--tolerance", metavar="X", type=float, help="the error to allow in those, such as 0.05")
    add_hardware_arguments(parser, cluster=True)


@refusing_damage()
def run(arguments: argparse.Namespace) -> None:
    level, output = arguments.interval, arguments.output
    for option, value in ("--interval", level), ("--tolerance", arguments.tolerance):
        if value is not None:
            checked_share(option, value)
    if arguments.tolerance and not arguments.explain:
        raise InputError("--tolerance is for --explain")
    check_table_output(arguments)
    fitted, backend = read_record(arguments.model, Fitted), backend_for(arguments.device)
    fitted = fitted if level is None else fitted.calibrated(backend)
    if level is not None and fitted.classes is not None:
        raise InputError("--interval is for regression, and this model is a classifier")
    if level is not None and fitted.intervals is None:
        raise InputError(f"--interval needs left-out errors, and {NOT_VALIDATED}")
    rows = read_new_rows(arguments, fitted)
    check_room(output, rows.count, len(rows.table.names) - len(rows.dropped))
    explainer = _explainer(rows.fitted, backend, arguments.tolerance) if arguments.explain else None
    answer = AddedColumns(rows.fitted, backend, level, explainer, not keeps_every_digit(output))
    with connected(arguments.scheduler):
        added = _answered(rows, answer, map if arguments.scheduler is None else cluster_map)
    write_table(output, rows.table, leave_out=rows.dropped, parsed=rows.parsed, added=added)
    if output != "-":
        print(f"Wrote {counted(rows.count, 'row')} to {output}.")


def _answered(rows: NewRows, answer: AddedColumns, apply: Callable[..., Any]) -> pl.LazyFrame:
    """The new columns of all the rows. If they are large, they wait on disk."""
    exposures, parts, tally, done = _exposures(rows), [], Counter[Any](), 0
    for columns, counts in apply(answer, rows.batches("predicting", answer.n_answers)):
        if exposures is not None:
            columns = answer.with_totals(columns, exposures[done : done + len(columns)])
        parts.append(hold(columns.lazy(), size=8 * rows.count * columns.width))
        tally.update(counts)
        done += len(columns)
    rows.tell_faults(tally)
    return pl.concat(parts)


def _explainer(fitted: Fitted, backend: Backend, tolerance: float | None) -> "Explainer":
    from spectrate.acting.scales import AnswerScale
    from spectrate.acting.shapley import Explainer

    explainer = Explainer.plan(fitted, AnswerScale.of(fitted, "auto"), backend, tolerance=tolerance)
    whose = " of the predicted class" if fitted.classes and explainer.scale.outputs else ""
    error = f"about {explainer.error:.1%}" if explainer.error >= 0.001 else "under 0.1%"
    tell(
        f"The baseline and the contributions add up to the {explainer.scale.quantity}{whose}.",
        f"Their sampling error is {error} of their size.",
    )
    return explainer


def _exposures(rows: NewRows) -> Vector | None:
    """Those that the file gives, if the model predicts a rate."""
    headings, table = rows.fitted.headings, rows.table
    if headings is None or (wanted := headings.exposure) is None:
        return None
    tell(f"Predictions are for one unit of {quoted(wanted)}.")
    names = [
        name for name in table.names if fold(name) == fold(wanted) and name not in rows.dropped
    ]
    if not names:
        return None
    name = wanted if wanted in names else names[0]
    values = table.typed({name: Spelling("number")}).cast(pl.Float64)
    # A row with no exposure only goes without a total.
    check_measure(KeptRows.all_of(values.fill_nan(None).drop_nulls()), "--exposure", name)
    return values.collect().to_series().to_numpy()
