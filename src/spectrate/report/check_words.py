"""Errors in plain words: those that a fit expects, and those that new rows then show."""

import math
from collections.abc import Sequence

from spectrate.acting.checking import Checkup
from spectrate.acting.drift import ColumnDrift
from spectrate.acting.outcomes import Kind, Mean
from spectrate.arrays import Vector
from spectrate.report.blocks import Passage, Table
from spectrate.report.labels import amount, percent, shown
from spectrate.spelling import counted, quoted

LOSS_NAMES = {
    "mse": "RMSE",
    "mae": "MAE",
    "deviance": "Poisson deviance",
    "log_loss": "log loss",
    "error": "classed wrongly",
}
_NINETY = 1.645  # Standard errors, each way, for a 90% range.
_MOST_DRIFTS = 20
_VERDICTS = {
    1: "the errors are larger than validation promised.",
    0: "the errors are as validation promised, as far as these rows can tell.",
    -1: "the errors are smaller than validation promised. Were some of these rows trained on?",
}


def size(kind: Kind, miss: float, signed: bool = False) -> str:
    """A miss in the target's units or, if it is one of the logarithm, as a percentage."""
    return percent(math.expm1(min(miss, 50)), signed) if kind == "log" else amount(miss, signed)


def loss_text(kind: Kind, name: str, value: float) -> str:
    if name == "error":
        return percent(min(value, 1))
    if name in ("mse", "mae"):
        return size(kind, math.sqrt(value) if name == "mse" else value)
    return amount(value)


def checked(check: Checkup) -> Passage:
    kind, n_rows = check.outcomes.kind, len(check.outcomes.actual)
    verdict = _VERDICTS[check.verdict] if check.promised else "the fit promised no error."
    opening = f"On {counted(n_rows, 'row')} of {quoted(check.name)}, {verdict}"
    rows = [["", "promised", "found (90% range)"]]
    for name, found in check.found.items():
        promise = loss_text(kind, name, check.promised[name].value) if check.promised else ""
        texts = [loss_text(kind, name, max(value, 0)) for value in _with_range(found)]
        rows.append([LOSS_NAMES[name], promise, _ranged(texts, n_rows)])
    if (bias := check.bias) is not None:
        texts = [size(kind, value, signed=True) for value in _with_range(bias)]
        rows.append(["predicted less actual", "", _ranged(texts, n_rows)])
    holders = "sets" if kind == "classes" else "intervals"
    if check.coverage is not None:
        texts = [percent(min(max(value, 0), 1)) for value in _with_range(check.coverage)]
        rows.append([f"held by the {holders}", percent(check.level), _ranged(texts, n_rows)])
    if check.covers_too_few:
        opening += f" The {holders} hold too few of the outcomes."
    return Passage([opening, Table(rows)])


def drifted(drifts: Sequence[ColumnDrift], shares: Vector) -> Passage:
    """`shares` are the importances of all the model's columns."""
    if not drifts:
        return Passage(["No column has drifted, as far as these rows can tell."])
    rows = [["drifted column", "importance", "now"]]
    rows += [
        [shown(each.column.name), f"{shares[each.column.position]:.0%}", each.description]
        for each in drifts[:_MOST_DRIFTS]
    ]
    rest = len(drifts) - _MOST_DRIFTS
    more = [f"And {rest:,} more, which --json lists."] if rest > 0 else []
    return Passage([Table(rows), *more])


def _with_range(mean: Mean) -> list[float]:
    return [mean.value + sign * _NINETY * mean.error for sign in (0, -1, 1)]


def _ranged(texts: list[str], n_rows: int) -> str:
    """Rows that all fared alike say nothing of how far others might not."""
    return texts[0] if n_rows < 2 or texts[1] == texts[2] else "{} ({} to {})".format(*texts)
