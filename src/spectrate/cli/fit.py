"""`spectrate fit`: fit a model to a table, report its error and save it."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from spectrate.cli.advice import tell
from spectrate.cli.estimator import add_model_arguments, estimator_for, in_file_terms, on_rows
from spectrate.cli.fit_summary import describe, summarise
from spectrate.cli.hardware import connected
from spectrate.cli.new_rows import respelt
from spectrate.cli.outputs import check_output
from spectrate.cli.tables import TrainingTable, load_table
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted, Headings
from spectrate.spelling import Spelling
from spectrate.storage.file import write_record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--report", metavar="PAGE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> None:
    check_output("model", arguments.output, arguments.file)
    if arguments.report:
        check_output("report", arguments.report, arguments.file)
        if Path(arguments.report).resolve() == Path(arguments.output).resolve():
            raise InputError("the report and the model need a file each")
    with connected(arguments.scheduler):
        table = load_table(arguments)
        model = on_rows(table, estimator_for(arguments, table).fit)
        fitted = _for_files(model._calibrated(), table)
        tell(*fitted.notes)
        write_record(arguments.output, fitted)
        summary = summarise(model, table) | {"model": arguments.output}
    importances = model._importances()
    shares = importances.shares.mean(axis=1).tolist()
    summary["importances"] = dict(zip(fitted.kernel.names, shares, strict=True))
    print(json.dumps(summary, indent=2) if arguments.json else "\n".join(describe(summary)))
    if arguments.report:
        from spectrate.report.model_page import ModelPage, TableFacts  # Matplotlib is slow to load.

        latest = summary["forward_log_loss" if table.classifies else "forward_deviance"]
        latest = latest if isinstance(latest, list) else [latest] * len(table.target_names)
        has_groups, date = table.group_name is not None, summary["forward_column"]
        source = TableFacts(table.row_names, table.other_columns, has_groups, date, latest)
        ModelPage(fitted, model._backend, importances, source).write(arguments.report)
        tell(f"Wrote {arguments.report}.")


def _for_files(fitted: Fitted, table: TrainingTable) -> Fitted:
    """The model, knowing how its file named and spelt things."""
    spellings = tuple(table.spellings.get(name, Spelling()) for name in table.target_names)
    if fitted.classes is not None and fitted.classes.labels.dtype.kind == "i":
        spellings = (Spelling("number"),)  # They were read as labels, and found to be numbers.
    weight = None if table.weight_name == table.exposure_name else table.weight_name
    headings = Headings(table.target_names, spellings, weight, table.exposure_name)
    models = tuple(replace(m, notes=in_file_terms(m.notes, m, table)) for m in fitted.models)
    return respelt(replace(fitted, models=models, headings=headings), table.spellings)
