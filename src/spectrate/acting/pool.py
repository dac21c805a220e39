"""A random sample of a pool's distinct rows, taken in one pass and in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.errors import InputError
from spectrate.model.record import Model
from spectrate.threads import spans

_HASHED_AT_ONCE = 2**14


@dataclass(frozen=True)
class PoolSample:
    """The distinct rows with the least hashes, rising, that are not also training rows.

    `rows` holds only the first few of them, encoded. `counts` includes each row's copies.
    """

    hashes: NDArray[np.uint64]
    positions: Indices
    counts: Vector
    rows: Matrix
    n_rows: int = 0

    @classmethod
    def of(cls, model: Model, batches: Iterable[Any], n_positions: int, n_kept: int) -> Self:
        """From batches of encoded rows."""
        kernel = model.kernel
        trained = model.posterior.points if model.posterior else model.expansion.centres
        parts = (trained[rows].astype(np.float32) for rows in spans(len(trained), _HASHED_AT_ONCE))
        known = np.sort(np.concatenate(list(map(_hashes, parts))))
        width = len(kernel.sources)
        pool = cls(np.empty(0, np.uint64), np.empty(0, int), np.empty(0), np.empty((0, width)))
        for _, block in (each for batch in batches for each in kernel.blocks(batch)):
            hashes = _hashes(block := kernel.filled(block))
            is_full = len(pool.hashes) == n_positions
            places = np.flatnonzero(hashes <= pool.hashes[-1]) if is_full else np.arange(len(block))
            # Single precision hides how a point's last digits depend on the rows beside it.
            with np.errstate(over="ignore"):
                points = kernel.embed(block[places]).astype(np.float32)
            own = _hashes(points)
            places = places[known.take(np.searchsorted(known, own), mode="clip") != own]
            pool = pool._with(hashes, block, places, n_positions, n_kept)
        if not pool.n_rows:
            raise InputError("the pool is empty: it has no rows to choose from")
        return pool

    def _with(
        self, hashes: NDArray[np.uint64], block: Matrix, new: Indices, n_positions: int, n_kept: int
    ) -> Self:
        merged, firsts, owners = np.unique(
            np.append(self.hashes, hashes[new]), return_index=True, return_inverse=True
        )
        counts = np.bincount(owners, np.append(self.counts, np.ones(len(new))), len(merged))
        positions = np.append(self.positions, self.n_rows + new)[firsts]
        # An old row among the first few was among them before.
        kept, n_old = firsts[:n_kept], len(self.hashes)
        rows = np.vstack([self.rows, block[new]])
        rows = rows[np.where(kept < n_old, kept, kept - n_old + len(self.rows))]
        least = slice(n_positions)
        return type(self)(
            merged[least],
            positions[least],
            counts[least].astype(float),
            rows,
            self.n_rows + len(block),
        )


def _hashes(rows: Matrix) -> NDArray[np.uint64]:
    """Alike only for equal rows, and otherwise as good as random."""
    bits = (rows.astype(np.float64) + 0.0).view(np.uint64)  # The sum makes 0 of -0.
    salts = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    mixed = bits + salts
    for _ in range(2):
        mixed ^= mixed >> np.uint64(32)
        mixed *= salts | np.uint64(1)
    return np.asarray((mixed ^ (mixed >> np.uint64(29))).sum(axis=1, dtype=np.uint64))
