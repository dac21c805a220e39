"""Group labels as numbers, by one rule for arrays, frames, streamed files and clusters.

Rows with equal labels make a group. A row with no label (None, NaN, NaT, a masked entry or blank
text) is a group of its own.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from spectrate.arrays import Indices
from spectrate.errors import InputError
from spectrate.rows.sample import Sample


def group_numbers(groups: Any) -> Indices:
    """Each row's group, counted from 0: the labels in order, and then the rows with none."""
    labels = _labels(groups)
    distinct = labels.drop_nulls().unique().to_frame()
    label = pl.col(labels.name)
    ordered = distinct.sort(label.cast(pl.Float64, strict=False), label, nulls_last=True)
    known = labels.cast(pl.Enum(ordered.to_series())).to_physical().cast(pl.Int64)
    return known.fill_null(labels.is_null().cum_sum().cast(pl.Int64) + len(ordered) - 1).to_numpy()


@dataclass(frozen=True)
class StreamedGroups:
    """Numbers the groups of any block of a table as they are numbered in a sample of it.

    A group that the sample lacks goes by a hash, which is the same in every block.
    """

    hashes: Indices
    numbers: Indices

    @classmethod
    def of(cls, groups: Any, sample: Sample) -> Self:
        assert sample.groups is not None
        hashes, first = np.unique(_hashes(groups, sample), return_index=True)
        return cls(hashes, sample.groups[first])

    def __call__(self, groups: Any, block: Sample) -> Indices:
        hashes = _hashes(groups, block)
        places = np.searchsorted(self.hashes[:-1], hashes)
        return np.where(self.hashes[places] == hashes, self.numbers[places], hashes)


def _hashes(groups: Any, rows: Sample) -> Indices:
    labels = _labels(groups)
    hashes = labels.hash().to_numpy(writable=True)
    if labels.has_nulls():
        # Such a row is known by its contents, and by how many equal rows come before it.
        alone = labels.is_null().to_numpy()
        contents = pl.DataFrame(np.hstack([rows.X[alone], rows.Y[alone]]), orient="row").hash_rows()
        repeat = pl.int_range(pl.len()).over("contents")
        keys = contents.to_frame("contents").with_columns(repeat=repeat)
        hashes[alone] = keys.hash_rows().to_numpy()
    return hashes.view(np.int64)


def _labels(groups: Any) -> pl.Series:
    """The labels as text, with null for none."""
    labels = groups if isinstance(groups, pl.Series) else _series(groups)
    if labels.dtype.is_float():
        # pandas makes floats of whole numbers in any part of a table that has a gap.
        labels = labels.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    elif labels.dtype.is_nested() or labels.dtype in (pl.Object, pl.Duration, pl.Binary):
        labels = pl.Series(list(map(_label, labels.to_list())), dtype=pl.String)
    labels = labels.cast(pl.String).rename("label")
    return labels.set(labels.str.strip_chars().eq_missing(""), None)


def _series(groups: Any) -> pl.Series:
    # Left to choose a type, NumPy would spell a NaN among text as "nan", and round long numbers.
    typed = isinstance(getattr(groups, "dtype", None), np.dtype)
    array = np.asarray(groups, None if typed else object)
    if array.ndim != 1:
        raise InputError(f"groups must have one value a row, not the shape {array.shape}")
    if array.dtype.kind in "iuf":
        series = pl.Series(array)
    else:
        series = pl.Series(list(map(_label, array)), dtype=pl.String)
    return series.scatter(np.flatnonzero(groups.mask), None) if np.ma.is_masked(groups) else series


def _label(value: Any) -> str | None:
    try:
        if value is None or value is np.ma.masked or value != value:
            return None
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
