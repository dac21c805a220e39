"""Names for the shapes of arrays, as annotations use them, and a few steps that NumPy lacks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector: TypeAlias = NDArray[np.floating[Any]]
Matrix: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

TINY = 1e-300  # Added where an error or a variance may be exactly zero, to divide by it.


def column_dots(a: Matrix, b: Matrix) -> Vector:
    """The inner product of each column of `a` with the same column of `b`."""
    return np.asarray(np.einsum("ij,ij->j", a, b))


def contiguous(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Also writable: Numba would compile each loop again for any other kind of array."""
    return np.require(array, dtype, ["C", "W"])


def row_keys(rows: NDArray[Any]) -> Indices:
    """A 64-bit hash of each row's bytes. Sorting these is far quicker than sorting rows."""
    words = np.ascontiguousarray(rows).view(np.int32)
    return np.asarray(
        words @ (np.random.default_rng(0).integers(2**62, size=words.shape[1]) * 2 + 1)
    )


def spread(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """Up to `count` rows drawn from all of `rows`, and the same ones each time.

    A prefix would miss part of a sorted table, and a stride part of a periodic one.
    """
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]
