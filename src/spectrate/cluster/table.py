"""Dask arrays and frames as batches on the workers, each with all that belongs to its rows."""

import math
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any, Self

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from distributed import Future

from spectrate.arrays import Indices
from spectrate.cluster.rows import ClusterRows
from spectrate.cluster.tasks import Cluster, OneThread
from spectrate.errors import InputError
from spectrate.rows.batch import Batch, Roles, are_names, taken
from spectrate.rows.blocks import Rows
from spectrate.rows.sample import Sample

_NAMES = ("y", "sample_weight", "groups", "time")


@dataclass(frozen=True)
class ClusterTable:
    """A `Source`. Each partition is computed once and kept, and a lost one is computed again."""

    cluster: Cluster
    partitions: list[Future]
    lengths: list[int]
    n_columns: int

    @classmethod
    def of(cls, X: Any, *columns: Any) -> Self:
        cluster = Cluster.current()
        partitions = cluster.start(_batches(cluster, X, columns))
        shapes = cluster.results([cluster.submit(_shape, part) for part in partitions])
        filled = [index for index, (length, _) in enumerate(shapes) if length]
        if not filled:
            raise InputError("X has 0 rows")
        lengths, widths = zip(*(shapes[index] for index in filled), strict=True)
        return cls(cluster, [partitions[index] for index in filled], list(lengths), widths[0])

    def __len__(self) -> int:
        return sum(self.lengths)

    def take(self, chosen: Indices) -> Batch:
        starts = np.cumsum([0, *self.lengths])
        cuts = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        parts = [
            self.cluster.submit(Batch.take, partition, rows - start)
            for partition, rows, start in zip(self.partitions, cuts, starts, strict=False)
            if len(rows)
        ]
        return Batch.joined(self.cluster.results(parts))

    def rows(self, encode: Callable[[Batch], Sample], weigh: Callable[[Batch], float]) -> Rows:
        weight = sum(self.collect(weigh))
        return ClusterRows(self.cluster, self.partitions, self.lengths, weight, (encode,))

    def collect(self, function: Callable[[Batch], Any]) -> list[Any]:
        """A small result from each partition."""
        return self.cluster.results(self.mapped(function).partitions)

    def mapped(self, function: Callable[[Batch], Any]) -> Self:
        return replace(self, partitions=[self.cluster.submit(function, p) for p in self.partitions])


@dataclass(frozen=True)
class Uploaded:
    """Frames sent from this process, for a table that the workers cannot read themselves."""

    frames: list[Future]
    columns: list[str]

    @classmethod
    def of(cls, frames: Iterable[Any], columns: list[str]) -> Self:
        cluster = Cluster.current()
        return cls([cluster.scatter(frame) for frame in frames], columns)

    def __dask_graph__(self) -> None:
        """There is none: the frames have no recipe."""

    def to_delayed(self, optimize_graph: bool = True) -> list[Future]:
        return self.frames


def map_rows(function: Callable[[Any], Any], X: Any, like: Any) -> Any:
    """A lazy array of `function` on each partition of X. Its rows are shaped as those of `like`."""
    parts, apply = _delayed(X), dask.delayed(OneThread(_unless_empty), name="predict")
    # Pickled now, so that refitting the estimator cannot change predictions not yet computed.
    shared = dask.delayed(pickle.loads)(cloudpickle.dumps(function))
    lengths: list[Any] = _known_lengths(X) or [math.nan] * len(parts)
    blocks = [
        da.from_delayed(apply(shared, part, like[:0]), (length, *like.shape[1:]), like.dtype)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(blocks)


def _unless_empty(function: Callable[[Any], Any], rows: Any, empty: Any) -> Any:
    return function(rows) if rows.shape[0] else empty


def _batches(cluster: Cluster, X: Any, columns: tuple[Any, ...]) -> list[Any]:
    if isinstance(X, Delayed):
        raise InputError("X must be a Dask array or frame: make one with from_delayed")
    if getattr(X, "ndim", 2) != 2:
        raise InputError(f"X must have rows and columns, not {X.ndim} dimension(s)")
    if hasattr(X, "columns") and are_names(columns[0]):
        split = dask.delayed(Roles.split)
        roles = Roles.of(list(X.columns), *columns)
        return [split(roles, part) for part in _delayed(X)]
    # Optimised apart, X and y could each get a shuffle of their own, and so different row orders.
    features = _delayed(X, optimise=False)

    @cache
    def lengths() -> list[int]:
        counts = [dask.delayed(np.shape)(part)[0] for part in features]
        return _known_lengths(X) or cluster.results(cluster.start(counts))

    if not _known_lengths(X) and not all(_is_constant(c) or _cut_like(c, X) for c in columns):
        features = cluster.start(features)  # Counting its rows must not compute X twice.
    others = [
        [column] * len(features) if _is_constant(column) else _aligned(name, column, X, lengths)
        for name, column in zip(_NAMES, columns, strict=False)
    ]
    return [dask.delayed(_batch)(*parts) for parts in zip(features, *others, strict=True)]


def _aligned(name: str, column: Any, X: Any, lengths: Callable[[], list[int]]) -> list[Any]:
    """`column`, cut where X is."""
    if isinstance(column, str):
        raise InputError(f"{name} can name a column only if X is a frame, and y names one too")
    if _cut_like(column, X):
        return _delayed(column, optimise=False)
    if not dask.is_dask_collection(column):
        column = column if hasattr(column, "iloc") else _as_array(name, column)
    elif not _known_lengths(column):
        column = da.asarray(column).copy().compute_chunk_sizes()
    if len(column) != sum(lengths()):
        raise InputError(f"X has {sum(lengths()):,} rows, but {name} has {len(column):,}")
    if isinstance(column, da.Array):
        return _delayed(column.rechunk({0: tuple(lengths())}), optimise=False)
    cuts = pairwise(accumulate(lengths(), initial=0))
    return [dask.delayed(taken(column, slice(*cut)), traverse=False) for cut in cuts]


def _as_array(name: str, column: Any) -> Any:
    """Masks are kept, and so are the gaps in a list of labels, which NumPy would spell as text."""
    labels = name == "groups" and isinstance(column, list | tuple)
    return np.asanyarray(column, object if labels else None)


def _is_constant(column: Any) -> bool:
    return column is None or isinstance(column, Real)


def _cut_like(column: Any, X: Any) -> bool:
    """Where lengths are unknown, equally many partitions are taken to match. `_batch` checks."""
    if not dask.is_dask_collection(column):
        return False
    if _known_lengths(column):
        return _known_lengths(column) == _known_lengths(X)
    return len(_delayed(column, optimise=False)) == len(_delayed(X, optimise=False))


def _known_lengths(values: Any) -> list[int]:
    known = isinstance(values, da.Array) and not math.isnan(values.shape[0])
    return list(values.chunks[0]) if known else []


def _delayed(values: Any, optimise: bool = True) -> list[Any]:
    """The partitions, each with all the columns."""
    if not isinstance(values, da.Array):
        return values.to_delayed(optimize_graph=optimise)  # type: ignore[no-any-return]
    whole = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return list(whole.to_delayed(optimize_graph=optimise).ravel())


def _batch(X: Any, *columns: Any) -> Batch:
    for name, column in zip(_NAMES, columns, strict=False):
        if not _is_constant(column) and len(column) != X.shape[0]:
            raise InputError(
                f"a partition of X has {X.shape[0]:,} rows, but that of {name} has "
                f"{len(column):,}: take both from one frame"
            )
    return Batch(X, *(np.full(X.shape[0], c) if isinstance(c, Real) else c for c in columns))


def _shape(batch: Batch) -> tuple[int, int]:
    """Rows, and columns of any role."""
    return batch.n_rows, sum(math.prod(part.shape[1:]) for part in batch if part is not None)
