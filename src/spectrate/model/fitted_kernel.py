"""A kernel as the user meets it: between rows as they have them, with all the preprocessing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.backends import Cpu
from spectrate.encoding import Encoding
from spectrate.errors import InputError
from spectrate.kernels.base import Kernel
from spectrate.kernels.stated import NAMED
from spectrate.rows.features import dense, encoded
from spectrate.threads import spans

_BLOCK_ENTRIES = 2**21
_BYTES_PER_ENTRY = 96  # A block's rows are held several times over, as shapes and as points.


@dataclass(frozen=True, eq=False)
class FittedKernel:
    """Call it on two tables for their kernel matrix, or pass it as `kernel` to use it again.

    It equals the name, `Polynomial` or function that states a kernel of its kind.
    """

    kernel: Kernel
    n_features: int
    encoding: Encoding | None = None
    length_scale: float | Matrix | None = None

    def __call__(self, X: Any, Z: Any = None) -> Matrix:
        """k(x, z) for each row x of X and z of Z, which is X if it is left out."""
        if not self.kernel.has_features:
            raise InputError("a precomputed kernel has no rows of its own to compare")
        left = self._points(X)
        return Cpu().block(self.kernel.form, left, left if Z is None else self._points(Z))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, FittedKernel):
            return self is other
        stated = NAMED.get(other, other) if isinstance(other, str) else other
        return stated is not None and bool(self.kernel.shape == stated)

    __hash__ = object.__hash__

    def __str__(self) -> str:
        return next((name for name in NAMED if self == name), repr(self.kernel))

    def __repr__(self) -> str:
        return f"<kernel {self}>"

    @property
    def n_labels(self) -> int:
        return self.encoding.n_labels if self.encoding else 0

    @property
    def names(self) -> tuple[str, ...]:
        """The user's columns."""
        positions = range(self.n_features)
        return self.encoding.inputs if self.encoding else tuple(f"column {i}" for i in positions)

    @property
    def sources(self) -> Indices:
        """The user's column behind each encoded one."""
        return np.array(self.encoding.sources if self.encoding else range(self.n_features))

    def encode(self, X: Any, owner: str = "the kernel") -> Any:
        """New rows as a dense or sparse matrix. A gap of a kind not met in training is NaN."""
        return encoded(X, self.encoding, self.n_features, owner)

    def blocks(self, features: Any, memory: float = np.inf) -> Iterator[tuple[slice, Matrix]]:
        """Encoded rows as dense blocks of bounded size."""
        entries = int(min(_BLOCK_ENTRIES, memory / _BYTES_PER_ENTRY))
        for rows in spans(features.shape[0], max(entries // (features.shape[1] + 32), 128)):
            yield rows, dense(features[rows])

    def filled(self, block: Matrix) -> Matrix:
        return self.encoding.filled(block) if self.encoding else block

    def embed(self, block: Matrix) -> Matrix:
        """The points of dense encoded rows."""
        return self.kernel.embed(self.filled(block))

    def _points(self, X: Any) -> Matrix:
        points = [self.embed(block) for _, block in self.blocks(self.encode(X))]
        if not points:
            raise InputError("the table has 0 rows")
        return np.vstack(points)


@dataclass(frozen=True, eq=False)
class KernelsByTarget:
    """The kernels of targets that do not all share one. Index it by a target's position."""

    kernels: tuple[FittedKernel, ...]
    owners: Indices  # For each target, its kernel's position.

    def __getitem__(self, target: int) -> FittedKernel:
        return self.kernels[int(self.owners[target])]

    def __len__(self) -> int:
        return len(self.owners)

    def __call__(self, X: Any, Z: Any = None) -> Matrix:
        """A kernel matrix for each target."""
        return np.array([kernel(X, Z) for kernel in self.kernels])[self.owners]

    def __repr__(self) -> str:
        return f"<{len(self.kernels)} kernels for {len(self)} targets>"

    @property
    def length_scale(self) -> Matrix | None:
        """For each column, the shortest length that any target has."""
        if any(kernel.length_scale is None for kernel in self.kernels):
            return None
        lengths = [np.asarray(kernel.length_scale) for kernel in self.kernels]
        return np.asarray(np.min(np.broadcast_arrays(*lengths), axis=0))
