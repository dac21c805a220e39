"""Tables that need not fit in memory: Polars LazyFrames, and Dask arrays and frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl
import scipy.sparse

from spectrate.arrays import Indices
from spectrate.encoding import Encoding
from spectrate.errors import InputError
from spectrate.extras import require_extra
from spectrate.fitting.groups import StreamedGroups
from spectrate.fitting.inputs import (
    Inputs,
    checked_weights,
    labelled,
    read_inputs,
    require_features,
)
from spectrate.fitting.settings import Settings
from spectrate.fitting.text_scores import TextScores
from spectrate.rows.batch import Batch, Roles, are_names
from spectrate.rows.blocks import Blocks, Rows
from spectrate.rows.features import is_dask, is_frame, numeric
from spectrate.rows.sample import Sample
from spectrate.solvers.memory import rows_in_memory

if TYPE_CHECKING:
    from spectrate.cluster.table import ClusterTable

_BATCH_ENTRIES = 2**19


class Source(Protocol):
    """A table, wherever it is. `n_columns` counts those of every role."""

    @property
    def n_columns(self) -> int: ...

    def __len__(self) -> int: ...

    def take(self, chosen: Indices) -> Batch:
        """The rows at these rising positions, in memory."""

    def rows(self, encode: Callable[[Batch], Sample], weigh: Callable[[Batch], float]) -> Rows:
        """All the rows, left where they are."""


def source_of(X: Any, *columns: Any) -> "ClusterTable | _LazyTable":
    if is_dask(X):
        return on_cluster(X, *columns)
    names = X.collect_schema().names()
    return _LazyTable(X, Roles.of(names, *columns), len(names))


def read_source(settings: Settings, source: Source) -> Inputs:
    """All rows if they fit in memory. If not, a uniform sample, and the way to reach the rest."""
    n_rows = len(source)
    capacity = rows_in_memory(settings.memory, source.n_columns, settings.solver)
    # A cluster that is asked for Nyström's passes runs them, however few the rows.
    if n_rows <= capacity and (isinstance(source, _LazyTable) or settings.solver != "nystrom"):
        return read_inputs(settings, *source.take(np.arange(n_rows)))
    if settings.kernel == "precomputed":
        raise InputError("a precomputed kernel cannot be streamed")
    rng = np.random.default_rng(settings.random_state)
    chosen = np.sort(rng.choice(n_rows, min(capacity, n_rows), replace=False))
    batch = source.take(chosen)
    encoding, transform = _learn_features(settings, batch.X, n_rows)
    encode = partial(_encode, transform, replace(settings, kernel=None))  # Workers need no kernel.
    sample = encode(batch)
    groups = None if batch.groups is None else StreamedGroups.of(batch.groups, sample)
    if not sample.weights.any():
        raise InputError("sample_weight is zero for every row, or for nearly all")
    scores = None
    if encoding and encoding.has_text and not settings.fitted_kernel:
        scores = TextScores.learn(settings, encoding, batch.X, sample)
        encoding, sample = scores.encoding, scores(batch.X, sample)
    sample = replace(sample, origins=chosen).weighted()
    rows = source.rows(partial(_block, encode, groups, scores), _total_weight)
    return Inputs(sample, batch.X.shape[1], encoding, rows=rows)


def collect_from(function: Callable[[Batch], Any], table: Batch) -> list[Any]:
    """A result from each part of a lazy X, whose other columns are given by name or by value."""
    # Rows whose positions are known can be matched as they are, with no need of a Dask client.
    if is_dask(table.X):
        by_position = hasattr(table.X, "chunks") and not np.isnan(table.X.shape[0])
    else:
        by_position = not are_names(table.y)
    return [function(table)] if by_position else source_of(*table).collect(function)


def batches(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    size = max(_BATCH_ENTRIES // table.collect_schema().len(), 256)
    return (batch for batch in table.collect_batches(chunk_size=size) if len(batch))


def on_cluster(X: Any, *columns: Any) -> "ClusterTable":
    require_extra("dask", "Dask data", "distributed")
    from spectrate.cluster.table import ClusterTable

    return ClusterTable.of(X, *columns)


@dataclass(frozen=True)
class _LazyTable:
    table: pl.LazyFrame
    roles: Roles
    n_columns: int
    convert: Callable[[Batch], Batch] = lambda batch: batch

    def __len__(self) -> int:
        return self._length

    def take(self, chosen: Indices) -> Batch:
        if len(chosen) == len(self):
            return self._batch(self.table.collect())
        parts, start = [], 0
        for batch in batches(self.table):
            first, last = np.searchsorted(chosen, [start, start + len(batch)])
            parts.append(batch[chosen[first:last] - start])
            start += len(batch)
        return self._batch(pl.concat(parts))

    def rows(self, encode: Callable[[Batch], Sample], weigh: Callable[[Batch], float]) -> Rows:
        weight = len(self) if self.roles.weights is None else sum(self.collect(weigh))
        return Blocks(lambda: map(encode, self._read()), len(self), float(weight))

    def collect(self, function: Callable[[Batch], Any]) -> list[Any]:
        return list(map(function, self._read()))

    def mapped(self, function: Callable[[Batch], Batch]) -> "_LazyTable":
        return replace(self, convert=lambda batch: function(self.convert(batch)))

    def _read(self) -> Iterator[Batch]:
        return map(self._batch, batches(self.table))

    def _batch(self, frame: pl.DataFrame) -> Batch:
        return self.convert(self.roles.split(frame))

    @cached_property
    def _length(self) -> int:
        return int(self.table.select(pl.len()).collect().item())


def _learn_features(
    settings: Settings, X: Any, n_rows: int
) -> tuple[Encoding | None, Callable[[Any], Any]]:
    """The encoding, if any, and the function that gives any batch's features."""
    if fitted := settings.fitted_kernel:
        return fitted.encoding, lambda rows: fitted.filled(fitted.encode(rows))
    if not is_frame(X):
        return None, numeric
    encoding = Encoding.learn(X, one_hot=callable(settings.kernel), total_rows=n_rows)
    require_features(encoding)
    return encoding, encoding.transform


def _encode(transform: Callable[[Any], Any], settings: Settings, batch: Batch) -> Sample:
    X = transform(batch.X)
    X = np.asarray(X.toarray() if scipy.sparse.issparse(X) else X, np.float64)
    return labelled(X, batch.y, batch.weights, batch.groups, batch.time, settings)


def _block(
    encode: Callable[[Batch], Sample],
    groups: StreamedGroups | None,
    scores: TextScores | None,
    batch: Batch,
) -> Sample:
    block = encode(batch._replace(groups=None))
    if groups is not None:
        block = replace(block, groups=groups(batch.groups, block))
    return (scores(batch.X, block) if scores else block).weighted()


def _total_weight(batch: Batch) -> float:
    return float(checked_weights(batch.weights, batch.n_rows).sum())
