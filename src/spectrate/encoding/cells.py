"""One column of a pandas or Polars frame as plain NumPy values of a known kind."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np

from spectrate.arrays import Vector
from spectrate.encoding.frames import Series
from spectrate.encoding.labels import Labels, as_text, distinct_values
from spectrate.errors import InputError
from spectrate.spelling import (
    NO_LABEL,
    VARIOUS_OFFSETS,
    Spelling,
    fold,
    offset_of,
    quoted,
    tidy,
    zone_of,
)

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")
_UNKNOWN = Spelling()
_FEW_ROWS = 20_000
_MEASURE = re.compile(r"(?i)\d|^(true|false)$")


@dataclass(frozen=True)
class Measures:
    """Numbers, with NaN for a gap. Dates count days from 1970; times and durations count days."""

    spelling: Spelling
    values: Vector

    @property
    def kind(self) -> str:
        return str(self.spelling.kind)

    @property
    def empty(self) -> bool:
        return bool(np.isnan(self.values[:1]).all() and np.isnan(self.values).all())


Cells: TypeAlias = Measures | Labels


def read_cells(name: str, series: Series, known: Spelling = _UNKNOWN) -> Cells:
    """The column's contents, with text read as in a file, and as far as its spelling is `known`."""
    cells = _declared(name, series, known.zone)
    if isinstance(cells, Labels):
        # A categorical type says that these are labels, whatever they look like.
        are_labels = known.kind is None and series.dtype in (nw.Categorical, nw.Enum)
        return cells if are_labels or known.kind == "category" else _parsed(cells, known)
    if known.learned and cells.kind == known.kind and not cells.empty:
        _refuse_conflict(name, cells, known)
    return cells


def labels_of(name: str, series: Series) -> Labels:
    """The column as text. A few cells of it may be all gaps or numbers, and so of any type."""
    cells = _declared(name, series, None)
    return cells if isinstance(cells, Labels) else Labels(name, series)


def _refuse_conflict(name: str, cells: Measures, known: Spelling) -> None:
    zone = cells.spelling.zone
    if known.needs_unit and np.nan_to_num(cells.values).any():
        now = f"bare numbers: give them as text with {quoted(known.unit)}"
    elif (zone and known.zone is None) or (zone is None and known.zone == VARIOUS_OFFSETS):
        now = f"dates in the zone {zone}" if zone else "dates with no time zone"
    else:
        return
    raise InputError(f"column {quoted(name)} held {known.noun} in training, but now holds {now}")


def _are_plain_words(labels: list[str]) -> bool:
    """Whether the parser would change nothing. On few rows, asking it takes longer than this."""
    words = [label for label in labels if label]
    if any(word in NO_LABEL or word != tidy(word) or _MEASURE.search(word) for word in words):
        return False
    return len(set(map(fold, labels))) == len(labels)


def _parsed(cells: Labels, known: Spelling) -> Cells:
    if known.kind is None and len(cells.series) <= _FEW_ROWS and _are_plain_words(cells.labels):
        return cells
    from spectrate.encoding import parsed_text

    native = cells.series.to_native()
    if not cells.series.implementation.is_polars():
        native = parsed_text.gathered(cells.labels, cells.codes)
    values, spelling, _ = parsed_text.parsed(cells.name, native, known)
    typed = _declared(cells.name, nw.from_native(values, series_only=True), None)
    return replace(typed, spelling=spelling) if isinstance(typed, Measures) else typed


def _declared(name: str, series: Series, zone: str | None) -> Cells:
    """The column as its type has it. `zone` is that of the dates in training, if known."""
    dtype, native = series.dtype, series.to_native()
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _measures(name, "boolean" if dtype == nw.Boolean else "number", _floats(series))
    # Narwhals does not know the type of pandas' dates in a zone of dateutil's.
    if described := getattr(dtype, "time_zone", None) or getattr(native.dtype, "tz", None):
        return _zoned(*_utc_and_clock(series), str(described), zone)
    if dtype in (nw.Datetime, nw.Date):
        moments = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        return _naive(moments.to_numpy(), zone)
    if dtype == nw.Duration:
        return Measures(Spelling("duration"), series.to_numpy() / _DAY)
    if str(native.dtype) == "string_view[pyarrow]":  # pandas can hold these, and do little else.
        return Labels(name, as_text(name, native.array.__arrow_array__().to_pylist()))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return Labels(name, series)
    if dtype.is_nested() or dtype == nw.Binary:
        raise InputError(f"column {name!r} holds {dtype} values: give each number its own column")
    return _objects(name, series, zone)


def _floats(series: Series) -> Vector:
    native = series.to_native()
    if series.implementation.is_pandas_like():
        return np.asarray(native.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(native.cast(float).to_numpy())


def _days(moments: Any) -> Vector:
    return np.asarray((moments - _EPOCH) / _DAY)


def _naive(clock: Any, zone: str | None) -> Measures:
    return Measures(Spelling("date"), _days(clock - np.timedelta64(offset_of(zone))))


def _utc_and_clock(series: Series) -> tuple[Any, Any]:
    native = series.to_native()
    if series.implementation.is_pandas_like():
        both = native.dt.tz_convert("UTC").dt.tz_localize(None), native.dt.tz_localize(None)
    else:
        utc = native.dt.convert_time_zone("UTC")
        both = utc.dt.replace_time_zone(None), native.dt.replace_time_zone(None)
    utc, clock = (nw.from_native(part, series_only=True).to_numpy() for part in both)
    return utc.astype("M8[us]"), clock.astype("M8[us]")


def _zoned(utc: Any, clock: Any, described: str, zone: str | None) -> Measures:
    from spectrate.encoding.parsed_text import on_clock

    zone = zone or zone_of(described, np.unique((clock - utc)[~np.isnat(utc)]).tolist())
    return Measures(Spelling("date", zone=zone), _days(on_clock(utc, zone)))


def _measures(name: str, kind: str, values: Vector) -> Measures:
    if np.isinf(values).any():
        raise InputError(f"column {name!r} has infinite values")
    return Measures(Spelling(kind), values)


def _objects(name: str, series: Series, zone: str | None) -> Cells:
    """Python objects: measures if all are of one such kind, and otherwise labels."""
    values, codes = distinct_values(name, series)
    measured = [_measure(value) for value in values]
    kinds = {kind for kind, _ in measured}
    if len(kinds) != 1 or "category" in kinds:
        is_opaque = series.implementation.is_polars() and series.dtype == nw.Object
        return Labels(name, as_text(name, series.to_list()) if is_opaque else series)
    if kinds == {"date"} and any(getattr(value, "tzinfo", None) for value in values):
        if not all(getattr(value, "tzinfo", None) for value in values):
            raise InputError(f"column {name!r} has times with a zone and times without")
        clock = np.array([*(value.replace(tzinfo=None) for value in values), None], "M8[us]")
        ahead = np.array([*(value.utcoffset() for value in values), None], "m8[us]")
        return _zoned((clock - ahead)[codes], clock[codes], str(values[0].tzinfo), zone)
    if kinds == {"date"} and offset_of(zone):
        return _naive(np.array([*values, None], "M8[us]")[codes], zone)
    return _measures(name, kinds.pop(), np.array([*(x for _, x in measured), np.nan])[codes])


def _measure(value: Any) -> tuple[str, float]:
    day = dt.timedelta(days=1)
    match value:
        case bool() | np.bool_():
            return "boolean", float(value)
        case Real() | Decimal():
            return "number", float(value)
        case dt.datetime():
            return "date", (value.replace(tzinfo=None) - dt.datetime(1970, 1, 1)) / day
        case dt.date():
            return "date", (value - dt.date(1970, 1, 1)) / day
        case dt.time():
            return "time", _measure(dt.datetime.combine(dt.date(1970, 1, 1), value))[1]
        case dt.timedelta():
            return "duration", value / day
    if hasattr(value, "to_timestamp"):  # a pandas period
        return _measure(value.to_timestamp())
    return "category", np.nan
