"""A fitted model in plain words: its error, its worst rows, and what became of each column."""

from collections.abc import Callable, Mapping

import numpy as np

from spectrate.acting.columns import Column
from spectrate.acting.outcomes import Mean, Outcomes
from spectrate.arrays import Indices, Vector
from spectrate.encoding.columns import Category, Ignored, Measured
from spectrate.estimators.fitted import Fitted
from spectrate.model.record import Validation
from spectrate.report.blocks import Passage, Table
from spectrate.report.check_words import LOSS_NAMES, loss_text, size
from spectrate.report.labels import amount, percent, shown

_WORST_ROWS, _CONTEXT_COLUMNS = 10, 3
_MEANINGS = {
    "mse": "the root mean squared miss, in which large ones count for more",
    "mae": "the mean miss, up or down",
    "deviance": "what the fit minimised: it weighs a miss by the size of the count",
    "log_loss": "how surprising the true classes were; 0 is certainty",
    "error": "how often the likeliest class was not the true one",
}
NEXT_STEPS = {
    "See why each row gets its prediction:": "spectrate predict MODEL FILE -o OUT --explain",
    "Choose which rows to label next:": "spectrate next MODEL POOL --rows 50 -o OUT",
    "Check these errors on new rows, and look for drift:": "spectrate score MODEL FILE",
}


def errors(name: str, outcomes: Outcomes, promised: dict[str, Mean], unseen: str) -> Passage:
    kind, guessed = outcomes.kind, outcomes.guessed()
    plain = {loss: guessed.mean(values).value for loss, values in guessed.losses().items()}
    rows = [["error", "model", "without the columns", "meaning"]]
    for loss, mean in promised.items():
        both = [loss_text(kind, loss, value) for value in (mean.value, plain[loss])]
        rows.append([LOSS_NAMES[loss], *both, _MEANINGS[loss]])
    if kind == "classes":
        verdict = (
            f"On {unseen}, {percent(1 - promised['error'].value)} should get the right {name}. "
            f"Always naming the commonest class would get {percent(1 - plain['error'])}."
        )
    else:
        misses = np.abs(outcomes.misses)
        half, most = np.quantile(
            misses, [0.5, 0.9], weights=outcomes.weights, method="inverted_cdf"
        )
        verdict = (
            f"On {unseen}, predictions of {name} should be off by "
            f"{size(kind, promised['mae'].value)} on average: half by under {size(kind, half)}, "
            f"and nine in ten by under {size(kind, most)}."
        )
    if kind == "log":
        miss = outcomes.mean(np.abs(outcomes.predicted - outcomes.actual)).value
        verdict += f" In its own units, the average miss is {amount(miss)}."
    first = next(iter(promised))
    explained = 1 - promised[first].value / plain[first] if plain[first] > 0 else 0
    worth = (
        f"The model accounts for {percent(explained)} of the variation in {name}."
        if explained > 0.005
        else f"The model does no better than ignoring the columns: they say little of {name}."
    )
    basis = "These figures come from rows that were left out of the fit which predicted them."
    return Passage([verdict, f"{worth} {basis}", Table(rows)])


def on_latest_rows(outcomes: Outcomes, date: str, loss: float) -> Passage:
    name = next(iter(outcomes.losses()))
    words = (
        f"That is for shuffled rows. On the latest fifth by “{shown(date)}”, predicted from the "
        f"earlier ones, the {LOSS_NAMES[name]} is {loss_text(outcomes.kind, name, loss)}."
    )
    return Passage([words])


def worst_rows(
    fitted: Fitted,
    outcomes: Outcomes,
    held: Validation,
    shares: Vector,
    row_names: Callable[[list[int]], list[str]],
) -> Passage:
    """With the values of the columns that matter most."""
    worst = np.argsort(-next(iter(outcomes.losses().values())), kind="stable")[:_WORST_ROWS]
    leading = (Column(fitted.kernel, int(place)) for place in np.argsort(-shares, kind="stable"))
    context = [c for c in leading if c.has_values and shares[c.position] > 0][:_CONTEXT_COLUMNS]
    cells = {} if held.origins is None else {"in the file": row_names(held.origins[worst].tolist())}
    cells |= _outcome_cells(fitted, outcomes, worst)
    columns = [[heading, *texts] for heading, texts in cells.items()]
    for column in context:
        texts = column.texts(held.features[worst][:, column.places])
        columns.append([shown(text, 24) for text in (column.name, *texts)])
    opening = (
        f"The largest misses among {len(outcomes.actual):,} left-out rows. Look for slips in "
        f"them, and for what they share that no column holds."
    )
    return Passage([opening, Table(list(zip(*columns, strict=True)))])


def _outcome_cells(fitted: Fitted, outcomes: Outcomes, rows: Indices) -> dict[str, list[str]]:
    actual, predicted = outcomes.actual[rows], outcomes.predicted[rows]
    if fitted.classes is None:
        return {
            "actual": [
                f"{value:,.6g}" if abs(value) < 1e5 else f"{value:,.0f}" for value in actual
            ],
            "predicted": [_near(*pair) for pair in zip(predicted, predicted - actual, strict=True)],
            "miss": [size(outcomes.kind, miss, signed=True) for miss in outcomes.misses[rows]],
        }
    labels = [shown(label, 24) for label in fitted.classes.labels]
    return {
        heading: [f"{labels[c]} ({percent(p[c])})" for c, p in zip(chosen, predicted, strict=True)]
        for heading, chosen in (("actual", actual), ("predicted", predicted.argmax(axis=1)))
    }


def _near(value: float, miss: float) -> str:
    """With the digits that show its miss."""
    digits = 2 - int(np.floor(np.log10(min(abs(miss), abs(value)) or 1)))
    return f"{round(value, digits):,.{max(digits, 0)}f}" if digits < 16 else f"{value:.6g}"


def treatments(fitted: Fitted, shares: Vector, others: Mapping[str, str]) -> Passage:
    rows = [["column", "importance", "treatment"]]
    for column in Column.each(fitted.kernel):
        share = f"{shares[column.position]:.0%}" if len(column.places) else ""
        rows.append([shown(column.name, 200), share, _treatment(column)])
    rows += [[shown(name, 200), "", part] for name, part in others.items()]
    return Passage([Table(rows)])


def _treatment(column: Column) -> str:
    match column.treatment:
        case Ignored(reason=reason):
            return f"ignored: {reason}"
        case Category(levels=levels, ranks=ranks):
            words = f"{len(levels):,} {'ordered labels' if ranks else 'labels'}"
            return f"{words}; an empty cell is one of them" if "" in levels else words
        case Measured(spelling=spelling, flags_gaps=flags_gaps, cycles=cycles):
            noun = "true or false" if column.kind == "boolean" else f"a {column.kind}"
            words = shown(spelling.note, 200) or noun
            words += f", with its {' and '.join(cycles)}" if cycles else ""
            return (
                f"{words}; gaps were filled with the median, and flagged" if flags_gaps else words
            )
    return "a number" if column.has_values else "text, scored by its words"


def method(fitted: Fitted) -> Passage:
    rows = [["kernel", "solver", "λ", "effective dimension"]]
    for model in fitted.models:
        dimension = np.median(model.validation.effective_dimension) if model.validation else np.nan
        lam = float(np.median(model.alphas)) / model.total_weight
        rows.append([shown(model.kernel, 200), model.solver, amount(lam), amount(float(dimension))])
    return Passage(
        [
            "This is kernel ridge regression: a prediction is a weighted sum of a row's likeness "
            "to the training rows. The kernel measures that likeness, the penalty λ keeps the fit "
            "from following noise, and the effective dimension is how many numbers it really uses.",
            Table(rows),
        ]
    )
