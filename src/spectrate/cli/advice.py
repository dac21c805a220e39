"""What the user is told about a table, on standard error."""

import sys
from collections.abc import Sequence

import polars as pl

from spectrate.encoding import Encoding
from spectrate.spelling import listed, quoted

_LEAK_ROWS, _LEAK_CORRELATION = 5_000, 0.995


def tell(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def tell_columns(targets: Sequence[str], encoding: Encoding, left_out: Sequence[str]) -> None:
    by_kind = {"target": list(targets)}
    for name, kind in encoding.kinds.items():
        by_kind.setdefault(kind, []).append(name)
    by_kind["ignored"] = [*by_kind.pop("ignored", []), *left_out]
    tell(*(f"  {kind + ':':10}{listed(names, 40)}" for kind, names in by_kind.items() if names))
    tell(*encoding.notes)


def tell_of_target(sample: pl.DataFrame, target: str, features: list[str], suggests: bool) -> None:
    """Of any leak and, if it `suggests`, of an option that may suit the target better."""
    if sample[target].dtype.is_numeric() or sample[target].dtype == pl.Boolean:
        _warn_of_leaks(sample, target, features)
    if suggests:
        _suggest_option(sample[target])


def _warn_of_leaks(sample: pl.DataFrame, target: str, features: list[str]) -> None:
    sample = sample.sample(min(len(sample), _LEAK_ROWS), seed=0)
    for name in (name for name in features if sample[name].dtype.is_numeric()):
        pair = pl.DataFrame({"x": sample[name], "y": sample[target]}).cast(pl.Float64)
        pair = pair.drop_nulls().drop_nans()
        if len(pair) < 10:
            continue
        linear, ranked = pl.corr("x", "y"), pl.corr("x", "y", method="spearman")
        likeness = pair.select(pl.max_horizontal(linear.abs(), ranked.abs())).item()
        if _LEAK_CORRELATION < likeness < 2:  # a constant column gives NaN
            tell(
                f"warning: {quoted(name)} all but equals the target (correlation {likeness:.4f}). "
                "If it will not be known when you predict, it is a leak: leave it out with --drop."
            )


def _suggest_option(target: pl.Series) -> None:
    values = target.sort().to_numpy()
    low, middle, high = (values[int(share * (len(values) - 1))] for share in (0.01, 0.5, 0.99))
    if target.n_unique() == 2:
        tell(f"note: {quoted(target.name)} has two values. If they are classes, add --classify.")
    elif values[0] > 0 and high > 30 * low and high > 4 * middle:
        tell(
            f"note: {quoted(target.name)} runs from {values[0]:,.4g} to {values[-1]:,.6g}. "
            "If relative errors matter more than absolute ones, add --log-target."
        )
