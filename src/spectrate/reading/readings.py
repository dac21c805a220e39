"""A way to read cells of text as values."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Reading:
    """`parse` gives null for a cell that it cannot read.

    If several readings fit a column and disagree, a `sure` one wins. Otherwise the user must
    choose, by giving one's `option`.
    """

    parse: Callable[[pl.Expr], pl.Expr]
    sure: bool = False
    option: str = ""
    note: str = ""
