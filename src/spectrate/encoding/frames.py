"""The columns of a pandas or Polars frame, by name."""

import re
from collections import Counter
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np

from spectrate.arrays import Vector
from spectrate.errors import InputError

Series: TypeAlias = nw.Series[Any]

# Polars brings any mixture of these to a type that NumPy has.
_PLAIN_TYPES = re.compile(r"Float(32|64)|U?Int(8|16|32)|Int64")


def columns_of(frame: Any) -> dict[str, Series]:
    """The frame's columns by name. Names that are not text, such as pandas' 0, 1, 2, become so."""
    if not nw.dependencies.is_into_dataframe(frame):
        raise InputError(f"expected a data frame with named columns, not {type(frame).__name__}")
    native = nw.to_native(frame, pass_through=True)
    if not nw.dependencies.is_pandas_like_dataframe(native):
        columns = nw.from_native(native, eager_only=True).to_polars().iter_columns()
        return {column.name: nw.from_native(column, series_only=True) for column in columns}
    repeated = [name for name, count in Counter(map(str, native.columns)).items() if count > 1]
    if repeated:
        raise InputError(f"more than one column is named {repeated[0]!r}")
    return {str(name): nw.from_native(column, series_only=True) for name, column in native.items()}


def numbers_of(frame: Any) -> dict[str, Vector] | None:
    """Every column at once, if all are finite numbers or gaps. Quick, for few rows."""
    if nw.dependencies.is_polars_dataframe(frame):
        numeric = all(_PLAIN_TYPES.fullmatch(str(dtype)) for dtype in frame.dtypes)
        values = frame.to_numpy() if numeric else None
    elif nw.dependencies.is_pandas_dataframe(frame):
        numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes.tolist())
        values = frame.to_numpy(np.float64, na_value=np.nan) if numeric else None
    else:
        return None
    if values is None or np.isinf(values).any():
        return None
    columns: list[Vector] = list(values.astype(float).T)
    numbers = dict(zip(map(str, frame.columns), columns, strict=True))
    return numbers if len(numbers) == values.shape[1] else None
