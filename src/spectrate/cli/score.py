"""`spectrate score`: a saved model's errors on rows whose outcome is now known."""

import argparse
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from spectrate.acting.checking import Checkup
from spectrate.acting.drift import ColumnDrift, drifts
from spectrate.acting.grouping import Grouping
from spectrate.acting.outcomes import Mean, Outcomes, kind_of
from spectrate.arrays import Mask, Matrix, spread
from spectrate.backends import Backend, backend_for
from spectrate.cli.advice import tell
from spectrate.cli.hardware import add_hardware_arguments
from spectrate.cli.labelled import Labelled
from spectrate.cli.new_rows import add_model_and_file
from spectrate.errors import InputError, checked_share
from spectrate.estimators.fitted import Fitted
from spectrate.model.classes import left_out_scores
from spectrate.reading.damage import refusing_damage
from spectrate.report.check_words import checked, drifted
from spectrate.storage.file import read_record

_DRIFT_ROWS = 20_000  # Several times as many as a model keeps to compare them with.
_ROUNDING = 1e-13  # An exact fit's intervals are no wider than this share of its targets.
_VERDICTS = {1: "worse", 0: "as promised", -1: "better"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_and_file(parser)
    add("--target", metavar="COL", action="append", help="the outcome, if not named as in the fit")
    add("--exposure", metavar="COL", help="likewise, the time or size behind each count")
    add("--weight", metavar="COL", help="likewise, how much each row counts; '' for none")
    add("--group", metavar="COL", help="a column that marks rows which err together")
    add("--interval", metavar="LEVEL", type=float, default=0.9, help="the level to check (0.9)")
    add("--json", action="store_true", help="print the result as JSON")
    add_hardware_arguments(parser, cluster=False)


@refusing_damage()
def run(arguments: argparse.Namespace) -> None:
    level, backend = checked_share("--interval", arguments.interval), backend_for(arguments.device)
    labelled = Labelled.read(arguments, read_record(arguments.model, Fitted).calibrated(backend))
    fitted, n_rows = labelled.rows.fitted, labelled.rows.count
    is_sampled = np.isin(np.arange(n_rows), spread(np.arange(n_rows), _DRIFT_ROWS))
    answers, sample, start = [], [], 0
    for rows in labelled.rows.encoded_batches("scoring"):
        answers.append(_answers(fitted, backend, level, rows))
        sample.append(rows[is_sampled[start : (start := start + len(rows))]])
    checks = list(_checks(labelled, np.concatenate(answers)[labelled.positions], level))
    has_columns = fitted.kernel.kernel.has_features
    grouping = Grouping.of(fitted.models[0], labelled.groups, n_rows)
    if labelled.groups is None and grouping.new_partners >= 1:
        tell(
            f"note: rows are taken to come in groups of about {1 + grouping.new_partners:,.0f}, "
            "like those of the fit. To use their own groups, give --group."
        )
    found = drifts(fitted.models[0], np.vstack(sample), grouping) if has_columns else []
    shares = fitted.importances(backend).shares.mean(axis=1) if found else np.empty(0)
    if arguments.json:
        drifting = [_drift_as_data(each, shares[each.column.position]) for each in found]
        targets = list(map(_as_data, checks))
        data = {"rows": len(labelled.positions), "targets": targets, "drifted": drifting}
        print(json.dumps(data, indent=2))
    else:
        passages = [*map(checked, checks), *([drifted(found, shares)] if has_columns else [])]
        print("\n\n".join(passage.text() for passage in passages))


def _answers(fitted: Fitted, backend: Backend, level: float, rows: Matrix) -> Matrix:
    """By row, part and target: the predictions and then, if there are any, the bounds or sets."""
    with suppress(InputError):  # Too few rows were left out to support the level.
        if fitted.classes is not None:
            least = fitted.classes.least_probability(left_out_scores(fitted.models[0]), level)
            both = fitted.probabilities(backend, rows), fitted.sets(least, backend, rows)
            return np.stack(both, axis=1)
        if fitted.intervals is not None:
            return fitted.bounded(level, backend, rows).reshape(len(rows), 3, -1)
    predict = fitted.predict if fitted.classes is None else fitted.probabilities
    return predict(backend, rows).reshape(len(rows), 1, -1)


def _checks(labelled: Labelled, answers: Matrix, level: float) -> Iterator[Checkup]:
    fitted = labelled.rows.fitted
    if answers.shape[1] == 1:
        tell(f"note: the fit left out too few rows, or none, to promise a coverage of {level:g}.")
    for target, (name, actual) in enumerate(zip(labelled.names, labelled.actual.T, strict=True)):
        own = answers if fitted.classes else answers[..., target]
        predicted, *holders = own.swapaxes(0, 1)
        outcomes = Outcomes(kind_of(fitted, target), actual, predicted, labelled.weights)
        covered = _covered(outcomes, holders) if holders else None
        yield Checkup.of(name, fitted, target, outcomes, labelled.groups, level, covered)


def _covered(outcomes: Outcomes, holders: list[Matrix]) -> Mask:
    """`holders` are the sets of classes, or else the lower and the upper bounds."""
    if outcomes.kind == "classes":
        return outcomes.of_actual(*holders) > 0
    (low, high), slack = holders, _ROUNDING * np.abs(outcomes.actual).mean()
    return np.asarray((low - slack <= outcomes.actual) & (outcomes.actual <= high + slack))


def _as_data(check: Checkup) -> dict[str, Any]:
    def value(mean: Mean | None) -> float | None:
        return mean.value if mean and math.isfinite(mean.value) else None  # JSON has no infinity.

    return {
        "target": check.name,
        "log_target": check.outcomes.kind == "log",
        **{name: value(mean) for name, mean in check.found.items()},
        **{f"validation_{name}": value(mean) for name, mean in check.promised.items()},
        "verdict": _VERDICTS[check.verdict] if check.promised else None,
        "bias": value(check.bias),
        "level": check.level,
        "coverage": value(check.coverage),
        "covers_too_few": check.covers_too_few,
    }


def _drift_as_data(drift: ColumnDrift, importance: float) -> dict[str, Any]:
    return {
        "column": drift.column.name,
        "shift": drift.share,
        "p_value": drift.chance,
        "importance": float(importance),
        "description": drift.description,
    }
