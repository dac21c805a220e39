"""The columns of a pandas or Polars frame, by name."""

import re
from collections import Counter
from collections.abc import Container
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np

from spectrate.arrays import Vector
from spectrate.errors import InputError

Series: TypeAlias = nw.Series[Any]

# Polars brings any mixture of these to a type that NumPy has.
_PLAIN_TYPES = re.compile(r"Float(32|64)|U?Int(8|16|32)|Int64")


def columns_of(frame: Any, only: Container[str] | None = None) -> dict[str, Series]:
    """The frame's columns by name. Names that are not text, such as pandas' 0, 1, 2, become so."""
    if not nw.dependencies.is_into_dataframe(frame):
        raise InputError(f"expected a data frame with named columns, not {type(frame).__name__}")
    native = nw.to_native(frame, pass_through=True)
    if nw.dependencies.is_pandas_like_dataframe(native):
        counts = Counter(map(str, native.columns))
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"more than one column is named {repeated[0]!r}")
        columns = {str(name): column for name, column in native.items()}
    else:
        columns = nw.from_native(native, eager_only=True).to_polars().to_dict()
    wanted = (name for name in columns if only is None or name in only)
    return {name: nw.from_native(columns[name], series_only=True) for name in wanted}


def numbers_of(frame: Any) -> dict[str, Vector]:
    """The columns of plain numbers, all at once, or none if in doubt. Quick, for few rows."""
    if nw.dependencies.is_polars_dataframe(frame):
        plain = [i for i, dtype in enumerate(frame.dtypes) if _PLAIN_TYPES.fullmatch(str(dtype))]
        values = (frame if len(plain) == frame.width else frame[:, plain]).to_numpy()
    elif nw.dependencies.is_pandas_dataframe(frame):
        plain = [i for i, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind in "fiu"]
        numbers = frame if len(plain) == frame.shape[1] else frame.take(plain, axis=1)
        values = numbers.to_numpy(np.float64, na_value=np.nan)
    else:
        return {}
    names = list(map(str, frame.columns))
    if np.isinf(values).any() or len(set(names)) < len(names):
        return {}
    return {names[i]: column for i, column in zip(plain, values.astype(float).T, strict=True)}
