"""Some rows of a table as the user gave them, and which columns play which part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import scipy.sparse

from spectrate.arrays import Indices
from spectrate.errors import InputError


class Batch(NamedTuple):
    """The arguments of `fit`: arrays, or pandas or Polars frames and series."""

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None
    time: Any = None

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        return cls(*map(concatenated, zip(*batches, strict=True)))

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Indices | slice) -> Self:
        return type(self)(*(None if part is None else taken(part, rows) for part in self))


def taken(values: Any, rows: Indices | slice) -> Any:
    return getattr(values, "iloc", values)[rows]


def concatenated(parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    if scipy.sparse.issparse(parts[0]):
        return scipy.sparse.vstack(parts, format="csr")
    if any(isinstance(part, np.ma.MaskedArray) for part in parts):
        return np.ma.concatenate(parts)  # type: ignore[no-untyped-call, unused-ignore]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    library = nw.get_native_namespace(nw.from_native(parts[0][:0], allow_series=True))
    return library.concat(list(parts))


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not features."""

    y: str | list[str]
    weights: str | None = None
    groups: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, columns: Sequence[str], y: Any, *others: Any) -> Self:
        roles = cls(list(y) if isinstance(y, tuple) else y, *others)
        if y is None or not all(isinstance(name, str) for name in roles.names):
            raise InputError(
                "with a lazy frame, y, sample_weight, groups and time name its columns"
            )
        for name in roles.names:
            if name not in columns:
                raise InputError(f"the frame has no column {name!r}")
        return roles

    @property
    def names(self) -> list[str]:
        targets = self.y if isinstance(self.y, list) else [self.y]
        return [*targets, *(n for n in (self.weights, self.groups, self.time) if n is not None)]

    def split(self, frame: Any) -> Batch:
        """The features are all but the targets, weights and groups. The time is a feature too."""
        apart = set(replace(self, time=None).names)
        features = frame[[name for name in frame.columns if name not in apart]]
        names = self.y, self.weights, self.groups, self.time
        return Batch(features, *(None if name is None else frame[name] for name in names))


def are_names(y: Any) -> bool:
    """Whether `y` names columns, rather than holding values."""
    names = y if isinstance(y, list | tuple) else [y]
    return all(isinstance(name, str) for name in names)
