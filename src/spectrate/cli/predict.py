"""`spectrate predict`: a table's rows, in order, with a saved model's predictions added."""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend, backend_for
from spectrate.cli import digits
from spectrate.cli.advice import count_of, tell
from spectrate.cli.hardware import add_hardware_arguments, cluster_map, connected
from spectrate.cli.new_rows import NewRows, add_model_and_file, encoded, read_new_rows
from spectrate.cli.outputs import add_table_output, check_table_output
from spectrate.cli.tables import check_measure
from spectrate.cli.targets import KeptRows
from spectrate.errors import InputError, checked_share
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted
from spectrate.model.feed import Tally
from spectrate.reading.damage import refusing_damage
from spectrate.reading.writing import check_room, keeps_every_digit, write_table
from spectrate.spelling import Spelling, fold, quoted
from spectrate.storage.file import read_record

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
    answer = _Answers(rows.fitted, backend, level, explainer, not keeps_every_digit(output))
    exposures, results, tally = _exposures(rows), [], Counter[Any]()
    with connected(arguments.scheduler):
        apply = map if arguments.scheduler is None else cluster_map
        for columns, counts in apply(answer, rows.batches("predicting")):
            results.append(columns)
            tally.update(counts)
    rows.tell_faults(tally)
    added = pl.concat(results)
    added = added if exposures is None else answer.with_totals(added, exposures)
    write_table(output, rows.table, leave_out=rows.dropped, parsed=rows.parsed, added=added)
    if output != "-":
        print(f"Wrote {count_of(len(added), 'row')} to {output}.")


def _explainer(fitted: Fitted, backend: Backend, tolerance: float | None) -> "Explainer":
    from spectrate.acting.scales import AnswerScale
    from spectrate.acting.shapley import Explainer

    explainer = Explainer.plan(fitted, AnswerScale.of(fitted, "auto"), backend, tolerance=tolerance)
    whose = " of the predicted class" * bool(fitted.classes and explainer.scale.outputs)
    tell(
        f"The baseline and the contributions add up to the {explainer.scale.quantity}{whose}. "
        f"Their sampling error is about {explainer.error:.1%} of their size."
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


@dataclass(frozen=True)
class _Answers:
    """From a batch of rows to its new columns, and what was odd about it."""

    fitted: Fitted
    backend: Backend
    level: float | None
    explainer: "Explainer | None"
    is_rounded: bool

    def __call__(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
        rows, tally = encoded(self.fitted, batch)
        columns = self._for_targets if self.fitted.classes is None else self._for_classes
        return pl.DataFrame(list(columns(rows))), tally

    def with_totals(self, columns: pl.DataFrame, exposures: Vector) -> pl.DataFrame:
        for target, number in enumerate(self._numbers):
            totals = columns[f"prediction{number}"].to_numpy() * exposures
            total = pl.Series(f"prediction{number}_total", self._short(totals, target))
            place = columns.get_column_index(f"prediction{number}") + 1
            columns = columns.insert_column(place, total.fill_nan(None))
        return columns

    def _for_targets(self, rows: Matrix) -> Iterator[pl.Series]:
        fitted, backend = self.fitted, self.backend
        if self.level is None:
            answers = fitted.predict(backend, rows).reshape(len(rows), 1, -1)
        else:
            answers = fitted.bounded(self.level, backend, rows).reshape(len(rows), 3, -1)
        for suffix, values in zip(("", "_low", "_high"), answers.swapaxes(0, 1), strict=False):
            for target, number in enumerate(self._numbers):
                own = values[:, target]
                yield pl.Series(f"prediction{number}{suffix}", self._short(own, target))
        if self.explainer:
            parts = self._parts(self.explainer, rows)
            for target, number in enumerate(self._numbers):
                steps = digits.steps(fitted, target, answers[:, 0, target])
                steps = (
                    digits.link_steps(len(rows)) if self.explainer.scale.is_link[target] else steps
                )
                yield from self._explained(parts[..., target], number, steps)

    def _for_classes(self, rows: Matrix) -> Iterator[pl.Series]:
        assert self.fitted.classes is not None
        labels, found = self.fitted.classes.labels, self.fitted.probabilities(self.backend, rows)
        chosen = labels[likeliest := found.argmax(axis=1)]
        yield pl.Series("prediction", chosen.tolist() if chosen.dtype == object else chosen)
        for label, values in zip(labels.tolist(), found.T, strict=True):
            name = str(label).lower() if isinstance(label, bool) else label
            yield pl.Series(f"probability_{name}", self._short(values, 0))
        if self.explainer:
            parts = self._parts(self.explainer, rows)
            own = parts[np.arange(len(rows)), :, likeliest if len(labels) > 2 else 0]
            yield from self._explained(own, "", digits.link_steps(len(rows)))

    @staticmethod
    def _parts(explainer: "Explainer", rows: Matrix) -> Matrix:
        """The baseline and then each column that is used: by row, part and output."""
        values = explainer(rows)[:, np.unique(explainer.fitted.kernel.sources)]
        return np.insert(values, 0, explainer.baseline, axis=1)

    def _explained(self, parts: Matrix, number: str, steps: Vector) -> Iterator[pl.Series]:
        kernel = self.fitted.kernel
        names = [f"contribution{number}_{kernel.names[each]}" for each in np.unique(kernel.sources)]
        parts = digits.rounded_parts(parts, steps) if self.is_rounded else parts
        return map(pl.Series, [f"baseline{number}", *names], parts.T)

    def _short(self, values: Vector, target: int) -> Vector:
        steps = digits.steps(self.fitted, target, values)
        return digits.rounded(values, steps) if self.is_rounded else values

    @property
    def _numbers(self) -> list[str]:
        """What follows the name of each target's columns."""
        count = len(self.fitted.owners)
        return [f"_{number}" for number in range(1, count + 1)] if count > 1 else [""]
