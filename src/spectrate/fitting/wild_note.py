"""Telling the user which rows were left out as slips."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from spectrate.model.record import Model
from spectrate.spelling import counted

_MOST_NAMED = 5


@dataclass(frozen=True)
class RowNames:
    """How a user knows rows, given their positions, and the option that keeps wild ones."""

    of: Callable[[Sequence[int]], list[str]]
    opening: str
    keeper: str


IN_PYTHON = RowNames(
    lambda rows: [f"row {row}" for row in rows], "Counting rows from 0", "drop_wild_rows=False"
)


def with_wild_rows(model: Model, values: Mapping[int, Sequence[float]]) -> Model:
    """With these in place of any others, and their note. Each has its target, then the expected."""
    if not values:
        return model
    rows = tuple(sorted(values))
    pairs = tuple((float(values[row][0]), float(values[row][1])) for row in rows)
    named = replace(model, wild_rows=rows, wild_values=pairs)
    others = (note for note in model.notes if not model.wild_rows or note != wild_note(model))
    return replace(named, notes=(*others, wild_note(named)))


def wild_note(model: Model, names: RowNames = IN_PYTHON) -> str:
    """A sentence on the model's wild rows, of which it must have some."""
    n_wild, named = len(model.wild_rows), names.of(model.wild_rows[:_MOST_NAMED])
    cases = [
        f"{name} has {given:,.10g} for about {float(f'{expected:.3g}'):,.10g}"
        for name, (given, expected) in zip(named, model.wild_values, strict=False)
    ]
    more = " and so on" if n_wild > len(named) else ""
    return (
        f"Left out {counted(n_wild, 'row')} whose target looks like a slip. {names.opening}, "
        f"{'; '.join(cases)}{more}. If such values are real, totals will be too low: "
        f"keep them with {names.keeper}."
    )
