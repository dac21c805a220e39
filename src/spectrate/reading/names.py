"""Matching the names that people type to the names in a file."""

import difflib
from collections import Counter
from collections.abc import Sequence

import polars as pl

from spectrate.errors import InputError
from spectrate.spelling import fold, listed, quoted


def column(name: str) -> pl.Expr:
    """The column of exactly this name: `pl.col` takes "*" and "^…$" for patterns."""
    pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if pattern else name)


def positional_name(index: int, width: int) -> str:
    """The name of a column with no header. It holds the width, since positions rest on that."""
    return f"column {index + 1} of {width}"


def find_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """The name meant by `wanted`: itself, its only other spelling, or its number from 1."""
    if wanted in names:
        return wanted
    alike = [name for name in names if fold(name) == fold(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"there is no {what} {wanted!r}. {_suggestion(wanted, names, 'The file has')}")


def match_columns(
    inputs: Sequence[str],
    required: Sequence[str],
    usable: Sequence[str],
    names: Sequence[str],
    has_header: bool,
) -> dict[str, str]:
    """For each `required` one of a model's `inputs`, which `usable` one of a file's `names` it is.

    Position counts only where the model or the file has no names, and the widths agree.
    """
    usable_set = set(usable)
    spellings = {fold(name): name for name in usable}
    spellings |= {
        positional_name(index, len(names)): name
        for index, name in enumerate(names)
        if name in usable_set
    }
    found = {name: name if name in usable_set else spellings.get(fold(name)) for name in required}
    if None in found.values() and not has_header:
        if len(usable) != len(inputs):
            raise InputError(
                f"the file has no header and {len(usable)} columns, but the model takes "
                f"{len(inputs)}: add a header, or leave the others out with --drop"
            )
        return {name: source for name, source in zip(inputs, usable, strict=True) if name in found}
    # Two names of the model's that differ only in case may not share one column.
    claims = Counter(found.values())
    matched = {n: s for n, s in found.items() if s is not None and (claims[s] == 1 or s == n)}
    if missing := [name for name in required if name not in matched]:
        spare = [name for name in usable if name not in claims]
        hint = f" {_suggestion(missing[0], spare, 'Its other columns are')}" if spare else ""
        raise InputError(f"the model needs {listed(missing)}, which the file lacks.{hint}")
    return matched


def _suggestion(wanted: str, names: Sequence[str], otherwise: str) -> str:
    folded = {fold(name): name for name in names}
    close = difflib.get_close_matches(fold(wanted), folded, n=1)
    close += [name for name in folded if fold(wanted) in name]
    return f"Did you mean {quoted(folded[close[0]])}?" if close else f"{otherwise} {listed(names)}."
