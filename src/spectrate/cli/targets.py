"""The target columns of a file: numbers to predict, counts over an exposure, or classes."""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from spectrate.cli.kept_rows import KeptRows
from spectrate.encoding.codes import missing_codes
from spectrate.errors import InputError
from spectrate.reading.names import column
from spectrate.spelling import NO_LABEL, counted, listed, quoted

_FEW_CLASSES = 20  # More must have two rows each on average, or they are no classes.


def holds_labels(values: pl.Series) -> bool:
    """Numbers with a few words among them are more likely a measure with slips in it."""
    if not isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum):
        return values.dtype == pl.Boolean
    numbers = values.drop_nulls().unique().cast(pl.String).cast(pl.Float64, strict=False)
    return not 0 < numbers.null_count() < numbers.count()


def with_labels(kept: KeptRows, name: str, missing: Sequence[str], fewest: int = 2) -> KeptRows:
    """The rows that have a class. Labels stay text, unless all are plainly whole numbers."""
    label = column(name)
    if kept.rows.collect_schema()[name] != pl.Boolean:
        label = label.cast(pl.String).str.strip_chars()
        # The reader has already told Namibia from a gap.
        label = pl.when(~label.is_in([*(NO_LABEL - {"NA"}), *missing])).then(label)
        if not kept.count(~label.str.contains(r"^(0|-?[1-9][0-9]{0,14})(\.0)?$")):
            label = label.cast(pl.Float64).cast(pl.Int64)
    return _with_values(kept.with_column(label), [name], fewest)


def with_classes(kept: KeptRows, name: str, missing: Sequence[str]) -> KeptRows:
    """`with_labels`, if they are classes that can be learned."""
    kept = with_labels(kept, name, missing)
    classes, n_rows = kept.values(name).unique(), len(kept.positions)
    if len(classes) < 2:
        only = quoted(str(classes[0]))
        raise InputError(f"the target {quoted(name)} has one class, {only}: it needs two or more")
    if len(classes) > max(_FEW_CLASSES, n_rows / 2):
        examples = listed(list(map(str, classes.sort()[:3])))
        raise InputError(
            f"the target {quoted(name)} has {len(classes):,} different values in {n_rows:,} rows, "
            f"such as {examples}, which is too many to be classes"
        )
    return kept


def with_numbers(
    kept: KeptRows, names: Sequence[str], finds_codes: bool, fewest: int = 2
) -> KeptRows:
    """The rows that have a finite number for every target."""
    for name in names:
        values = kept.values(name)
        if values.count() and not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
            text = values.drop_nulls().cast(pl.String)
            example = quoted(text[text.cast(pl.Float64, strict=False).is_null().arg_max() or 0])
            raise InputError(
                f"the target {quoted(name)} must hold numbers, not text such as {example}. "
                "If that marks a gap, give it with --missing. For classes, fit with --classify"
            )
        kept = _without_codes(kept, name) if finds_codes else kept
        kept = kept.with_column(column(name).cast(pl.Float64).fill_nan(None))
        if kept.count(column(name).is_infinite()):
            raise InputError(f"the target {quoted(name)} has infinite values")
    kept = _with_values(kept, names, fewest)
    if any(_ends_in_its_sum(kept.values(name)) for name in names):
        notes = (*kept.notes, "Skipped the last row, whose target is the total of the others.")
        return KeptRows(kept.rows.head(len(kept.positions) - 1), kept.positions[:-1], notes)
    return kept


def as_rates(kept: KeptRows, names: Sequence[str], exposure: str, fewest: int = 2) -> KeptRows:
    """Each count for a unit of exposure. A row with neither says nothing."""
    is_unexposed = column(exposure) == 0
    for name in names:
        if count := kept.count(is_unexposed & (column(name) != 0)):
            raise InputError(
                f"--exposure {quoted(exposure)} is 0 in {counted(count, 'row')} where "
                f"{quoted(name)} is not"
            )
    if kept.count(~is_unexposed) < fewest:
        raise InputError(
            f"--exposure {quoted(exposure)} must be above 0 in {counted(fewest, 'row')} or more"
        )
    kept = kept.without(is_unexposed, "with no exposure")
    for name in names:
        kept = kept.with_column(column(name) / column(exposure).cast(pl.Float64))
    return kept


def _with_values(kept: KeptRows, names: Sequence[str], fewest: int) -> KeptRows:
    for name in names:
        if not kept.count(column(name).is_not_null()):
            raise InputError(f"the target {quoted(name)} is empty")
    has_gap = pl.any_horizontal(column(name).is_null() for name in names)
    kept = kept.without(has_gap, "with no target" if len(names) == 1 else "with a target missing")
    if (n_rows := len(kept.positions)) < fewest:
        raise InputError(f"only {counted(n_rows, 'row')} with a value of {listed(names)}")
    return kept


def _without_codes(kept: KeptRows, name: str) -> KeptRows:
    """Gaps for the target's codes. A mistake here costs rows, where a feature gains a flag."""
    values = kept.values(name)
    if not values.dtype.is_numeric():
        return kept
    numbers = values.drop_nulls().drop_nans().cast(pl.Float64).to_numpy()
    if not (likely := missing_codes(numbers)):
        return kept
    lowest = kept.rows.select((cs.numeric() - cs.by_name(name)).min().cast(pl.Float64)).collect()
    sure = missing_codes(numbers, cautious=True)
    codes = [code for code in likely if code in sure or any(float(code) == c[0] for c in lowest)]
    if not codes:
        return kept
    is_code = column(name).is_in(pl.Series(list(map(float, codes))).cast(values.dtype).implode())
    note = f"Took {listed(codes)} in {quoted(name)} for a gap. If it is real, give --missing ''."
    return kept.with_column(pl.when(~is_code).then(column(name)), note)


def _ends_in_its_sum(values: pl.Series) -> bool:
    """Whether the last value totals the rest, and is too large to do so by chance."""
    if len(values) < 8:
        return False
    rest, last = values[:-1].to_numpy(), values[-1]
    return bool(abs(last) > 3 * abs(rest).max() and abs(last - rest.sum()) < 1e-6 * abs(last))
