"""In-place factorisations of the lower triangle of a column-major matrix.

These call SciPy's LAPACK through its table of C pointers. Its Python wrappers hold the GIL and
copy any submatrix, which rules out both factoring small matrices side by side on threads and
factoring a large one panel by panel, so that Ctrl-C is heard in between.
"""

import ctypes
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy
from numba.extending import get_cython_function_address

from spectrate.arrays import Matrix, Vector
from spectrate.progress import progress
from spectrate.threads import interruptibly, spans

MAX_ROWS = 46_340  # The square of anything larger overflows LAPACK's 32-bit indices.
_PANEL_OPERATIONS = 6e10
_SMALL_PANEL = 80  # OpenBLAS inverts a few hundred rows a third faster so than in one call.
_BLAS = {"syrk", "trmm", "trsm", "trsv"}
# SciPy can be built with 64-bit integers in this interface.
_BUILD = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
_INTEGER: Any = ctypes.c_int64 if _BUILD.get("cython blas ilp64") else ctypes.c_int


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = "cython_blas" if name[1:] in _BLAS else "cython_lapack"
    address = get_cython_function_address(f"scipy.linalg.{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, *arguments: bytes | int | float | Matrix) -> int:
    """Call a routine, passing each array as its address and its stride. Returns `info`."""
    last: Any = arguments[-1]  # Every routine here ends with an array.
    single, info = last.itemsize == 4, _INTEGER(0)
    passed: list[Any] = []
    for argument in arguments:
        if isinstance(argument, bytes):
            passed.append(argument)
        elif isinstance(argument, np.ndarray):
            stride = argument.strides[-1] // argument.itemsize
            leading = max(stride, len(argument)) if argument.ndim == 2 else 1
            passed += [argument.ctypes.data, _reference(_INTEGER, leading)]
        else:
            real = ctypes.c_float if single else ctypes.c_double
            passed.append(_reference(real if isinstance(argument, float) else _INTEGER, argument))
    if name not in _BLAS:
        passed.append(ctypes.byref(info))
    _routine(("s" if single else "d") + name, len(passed))(*passed)
    return int(info.value)


@lru_cache(4096)
def _reference(kind: Any, value: float) -> Any:
    """A pointer to a number, which a routine only reads."""
    return ctypes.byref(kind(value))


def _panels(n: int) -> list[slice]:
    return spans(n, max(int(_PANEL_OPERATIONS / n**2), 64))


def cholesky(matrix: Matrix) -> bool:
    """Overwrite A with L, where A = LLᵀ. False if A is not positive definite."""
    for panel in progress(_panels(len(matrix)), "Factorising"):
        corner, below = matrix[panel, panel], matrix[panel.stop :, panel]
        if _call("potrf", b"L", len(corner), corner):
            return False
        if len(below):
            _call("trsm", b"R", b"L", b"T", b"N", *below.shape, 1.0, corner, below)
            rest = matrix[panel.stop :, panel.stop :]
            _call("syrk", b"L", b"N", *below.shape, -1.0, below, 1.0, rest)
    return bool(np.isfinite(matrix[-1, -1]))


def invert_factor(factor: Matrix) -> None:
    """Overwrite L with L⁻¹."""
    _invert_by_panels(factor, progress(_panels(len(factor))[::-1], "Leaving rows out"))


def _invert_by_panels(factor: Matrix, panels_from_last: Iterable[slice]) -> None:
    for panel in panels_from_last:
        corner, below = factor[panel, panel], factor[panel.stop :, panel]
        _call("trtri", b"L", b"N", len(corner), corner)
        if len(below):
            rest = factor[panel.stop :, panel.stop :]
            _call("trmm", b"L", b"L", b"N", b"N", *below.shape, 1.0, rest, below)
            _call("trmm", b"R", b"L", b"N", b"N", *below.shape, -1.0, corner, below)


def invert_from_factor(factor: Matrix) -> None:
    """Overwrite L with the lower triangle of (LLᵀ)⁻¹."""
    _invert_by_panels(factor, spans(len(factor), _SMALL_PANEL)[::-1])
    _call("lauum", b"L", len(factor), factor)


def solve_with_factor(factor: Matrix, right: Matrix) -> Matrix:
    """(LLᵀ)⁻¹·right."""
    halfway = solve_triangular(factor, np.array(right, factor.dtype, order="F"))
    return solve_triangular(factor, halfway, transposed=True)


def solve_triangular(factor: Matrix, right: Matrix, transposed: bool = False) -> Matrix:
    """L⁻¹·right, or L⁻ᵀ·right. A column-major `right` of the factor's precision is overwritten."""
    solution = np.asfortranarray(right, factor.dtype)
    turn = b"T" if transposed else b"N"
    if solution.shape[1] > 4:
        _call("trsm", b"L", b"L", turn, b"N", *solution.shape, 1.0, factor, solution)
    else:  # For so few columns, trsm spends its time repacking the factor.
        for column in solution.T:
            _call("trsv", b"L", turn, b"N", len(factor), factor, column)
    return solution


def add_gram(matrix: Matrix, columns: Matrix, scale: float) -> None:
    """A += scale·CCᵀ, on the lower triangle."""
    turned = columns.flags.c_contiguous  # Then it is the transpose that is column-major.
    stored = np.asfortranarray(columns.T if turned else columns, matrix.dtype)
    _call("syrk", b"L", b"T" if turned else b"N", *columns.shape, float(scale), stored, 1.0, matrix)


def eigh(matrix: Matrix) -> tuple[Vector, Matrix]:
    """Rising eigenvalues, and eigenvectors as columns, from the lower triangle."""
    if len(matrix) < 1500:
        return np.linalg.eigh(matrix)
    return interruptibly(lambda: np.linalg.eigh(matrix))  # It cannot be done in steps.
