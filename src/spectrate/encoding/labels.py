"""One column of a frame as its distinct values in text, and each row's place among them."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import narwhals as nw
import numpy as np

from spectrate.arrays import Indices
from spectrate.encoding.frames import Series
from spectrate.errors import InputError

_FEW_ROWS = 1000  # Python numbers so many labels before Polars has planned its queries.


@dataclass(frozen=True)
class Labels:
    """Row i holds `labels[codes[i]]`, and the empty label is a gap.

    Both are worked out on demand, which spares an identifier its million Python strings.
    """

    name: str
    series: Series
    kind = "category"

    @property
    def labels(self) -> list[str]:
        return self._factors[0]

    @property
    def codes(self) -> Indices:
        return self._factors[1]

    @property
    def order(self) -> list[str]:
        """The levels in their declared order, if they have one."""
        dtype = self.series.dtype
        return list(map(_label, dtype.categories)) if isinstance(dtype, nw.Enum) else []

    @property
    def empty(self) -> bool:
        return not any(self.labels)

    @cached_property
    def _factors(self) -> tuple[list[str], Indices]:
        values, codes = distinct_values(self.name, self.series)
        labels = list(map(_label, values))
        return [*labels, ""] if (codes < 0).any() else labels, codes


def as_text(name: str, values: Iterable[Any]) -> Series:
    labels = [None if value is None else _label(value) for value in values]
    return nw.new_series(name, labels, nw.String, backend="polars")


def distinct_values(name: str, series: Series) -> tuple[list[Any], Indices]:
    """The values that occur, and each row's index among them: -1 for a gap."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        try:
            codes, values = native.factorize()
        except TypeError as error:
            raise InputError(f"column {name!r} holds more than one value a cell") from error
        return list(values), codes
    if series.dtype == nw.Object:  # Polars cannot compare these, so each is taken as distinct.
        objects = native.to_list()
        if not all(isinstance(value, Hashable) for value in objects):
            raise InputError(f"column {name!r} holds more than one value a cell")
        filled = np.array([value is not None for value in objects], dtype=bool)
        return list(compress(objects, filled)), np.where(filled, filled.cumsum() - 1, -1)
    if len(native) <= _FEW_ROWS and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        places: dict[str | None, int] = {None: -1}
        codes = [places.setdefault(cell, len(places) - 1) for cell in native.to_list()]
        return list(places)[1:], np.array(codes, np.int32)
    values = native.gather(native.arg_unique()).drop_nulls()
    indices = np.arange(len(values), dtype=np.int32)
    if series.dtype in (nw.Categorical, nw.Enum) and len(values):
        # Polars has numbered these already, though in a range shared with other columns.
        numbers = values.to_physical().to_numpy()
        gap = int(numbers.max()) + 1
        renumbered = np.full(gap + 1, -1, dtype=np.int32)
        renumbered[numbers] = indices
        return values.to_list(), renumbered.take(native.to_physical().fill_null(gap).to_numpy())
    return values.to_list(), native.replace_strict(values, indices, default=-1).to_numpy()


def _label(value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # pandas turns whole numbers into floats when a gap appears, which must not rename a level.
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value).strip()
