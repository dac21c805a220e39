"""The default backend: fused Numba loops on threads, and LAPACK in place."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, contiguous
from spectrate.backends import lapack, loops
from spectrate.backends.gradient_loop import pull_back
from spectrate.backends.tiles import TILE, tabulate, tiled, untiled
from spectrate.kernels.profiles import Form, Term
from spectrate.threads import spans, thread_count, threaded_map

_TASK_ENTRIES = 2**19  # A thread's task: long enough to hide Python, short enough to stay cached.
_WIDE = 48  # From this many coordinates, a matrix product finds distances faster than a loop.
_FUSED_VECTORS = 12  # Beyond this many, storing a block for BLAS is faster than the fused product.


@dataclass(frozen=True)
class Cpu:
    """The `Backend` that needs nothing more installed."""

    cholesky = staticmethod(lapack.cholesky)
    invert_factor = staticmethod(lapack.invert_factor)
    invert_from_factor = staticmethod(lapack.invert_from_factor)
    solve_with_factor = staticmethod(lapack.solve_with_factor)
    solve_triangular = staticmethod(lapack.solve_triangular)
    add_gram = staticmethod(lapack.add_gram)
    eigh = staticmethod(lapack.eigh)

    def block(self, form: Form, a: Matrix, b: Matrix) -> Matrix:
        out, columns = np.empty((len(a), len(b)), a.dtype), _Columns(form, b)
        _over_rows(lambda rows: columns.fill(out[rows], a[rows]), len(a), columns)
        return out

    def gram(self, form: Form, points: Matrix) -> Matrix:
        out, columns = np.zeros((len(points),) * 2, points.dtype), _Columns(form, points)
        _over_rows(
            lambda rows: columns.fill(out[rows], points[rows], rows.start), len(out), columns
        )
        return out.T

    def product(self, form: Form, a: Matrix, b: Matrix, vectors: Matrix) -> Matrix:
        out, columns = np.zeros((len(a), vectors.shape[1])), _Columns(form, b)
        vectors = vectors.astype(b.dtype, copy=False)
        vector_tiles = tiled(vectors) if columns.fuses(vectors) else None

        def multiply(rows: slice) -> None:
            if vector_tiles is None:
                out[rows] = columns.block(a[rows]) @ vectors
            else:
                points = contiguous(a[rows])
                loops.multiply(out[rows], points, columns.tiles, columns.table, vector_tiles)

        _over_rows(multiply, len(a), columns)
        return out

    def symmetric_product(self, form: Form, points: Matrix, vectors: Matrix) -> Matrix:
        """K(points, points)·vectors, evaluating one triangle of K."""
        points, vectors = contiguous(points), vectors.astype(points.dtype)
        columns = _Columns(form, points)
        fused = columns.fuses(vectors)
        vector_tiles = tiled(vectors)

        def fused_share(share: range) -> Matrix:
            out = np.zeros(vector_tiles.shape)
            for t in share:
                loops.multiply_symmetric(out, points, columns.tiles, columns.table, vector_tiles, t)
            return untiled(out, len(points))

        def stored_share(share: range) -> Matrix:
            out = np.zeros(vectors.shape)
            for t in share:
                rows = slice(t * TILE, (t + 1) * TILE)
                upper = columns.block(points[rows], rows.start)
                out[rows] += upper @ vectors[rows.start :]
                out[rows.stop :] += upper[:, TILE:].T @ vectors[rows]
            return out

        # Interleaved tiles give equal shares, each of about a tenth of a second.
        n_shares = thread_count() * (1 + len(points) ** 2 * points.shape[1] // 2**33)
        shares = [range(first, len(vector_tiles), n_shares) for first in range(n_shares)]
        return sum(threaded_map(fused_share if fused else stored_share, shares), np.zeros(1))

    def normal_product(
        self, form: Form, a: Matrix, b: Matrix, vectors: Matrix, weights: Matrix
    ) -> Matrix:
        columns, vectors = _Columns(form, b), vectors.astype(b.dtype)
        weights, shape = weights.astype(b.dtype), (weights.shape[1], *vectors.shape[::-1])
        vector_tiles = np.concatenate([tiled(vectors[:-1]), tiled(vectors[-1:])])

        def fused(rows: slice) -> Matrix:
            out = np.zeros((*shape[:2], len(vector_tiles) * TILE), b.dtype)
            points, shares = contiguous(a[rows]), contiguous(weights[rows])
            loops.multiply_normal(out, points, columns.tiles, columns.table, vector_tiles, shares)
            return np.concatenate([out[..., : len(b)], out[..., -TILE, None]], axis=-1)

        def stored(rows: slice) -> Matrix:
            block = columns.block(a[rows])
            weighted = weights[rows].T[:, None] * (block @ vectors[:-1] + vectors[-1]).T
            return np.concatenate([weighted @ block, weighted.sum(axis=-1, keepdims=True)], axis=-1)

        work, step = (fused, 512) if columns.fuses(vectors) else (stored, columns.rows_per_task)
        return sum(threaded_map(work, spans(len(a), step)), np.zeros(shape)).mT

    def nearest(self, form: Form, a: Matrix, b: Matrix, count: int, limits: Indices) -> Indices:
        found, columns = np.full((len(a), count), -1), _Columns(form, b)

        def rank(rows: slice) -> None:
            if not columns.compiled:
                found[rows] = _largest(columns.block(a[rows]), count, limits[rows])
            else:
                best, points = np.full(found[rows].shape, -1, b.dtype), contiguous(a[rows])
                table = columns.table
                loops.rank_nearest(best, found[rows], points, columns.tiles, table, limits[rows])

        _over_rows(rank, len(a), columns)
        return found

    def neighbourhoods(self, form: Form, points: Matrix, members: Indices) -> Matrix:
        if callable(form):
            return np.array([form(points[rows], points[rows]) for rows in members])
        out = np.empty((*members.shape, members.shape[1]), points.dtype)
        loops.fill_neighbourhoods(
            out, contiguous(points), contiguous(members), tabulate(form, out.dtype)
        )
        return out

    def gradient(
        self, terms: tuple[Term, ...], points: Matrix, weights: Matrix
    ) -> tuple[Matrix, Matrix]:
        if _is_wide(terms) and not terms[0].is_radial:
            lower = np.tril(weights, -1)
            pulls = (lower + lower.T) @ points
            by_variance = np.vdot(pulls, points) / 2
            return terms[0].variance * pulls, np.array([[by_variance, 0, 0, 0]])
        tiles = tiled(points)
        by_tiles, by_cubic = np.zeros_like(tiles), np.zeros((len(terms), 4))
        pull_back(by_tiles, by_cubic, weights.T, points, tiles, tabulate(terms, points.dtype))
        return untiled(by_tiles, len(points)), by_cubic


class _Columns:
    """The right-hand points of a kernel matrix, prepared for many blocks of rows."""

    def __init__(self, form: Form, points: Matrix) -> None:
        self.points = points
        self.compiled = not (callable(form) or _is_wide(form))
        self.rows_per_task = max(_TASK_ENTRIES // len(points), 64)
        self.function: Callable[[Matrix, int], Matrix]
        if callable(form):
            self.function = lambda a, first: form(a, points[first:])
        elif _is_wide(form):
            run = slice(form[0].width)  # The points may go on with a term that `form` leaves out.
            b, norms = points[:, run], _squared_norms(points[:, run])
            self.function = lambda a, first: _wide_block(form, a[:, run], b[first:], norms[first:])
            self.rows_per_task = max(self.rows_per_task, 384)
        else:
            self.table, self.tiles = tabulate(form, points.dtype), tiled(points)

    def fuses(self, vectors: Matrix) -> bool:
        return self.compiled and vectors.shape[1] <= _FUSED_VECTORS

    def fill(self, out: Matrix, a: Matrix, diagonal: int | None = None) -> None:
        """Write K(a, points), or only its entries with j ≥ i + diagonal."""
        if self.compiled:
            skipped = -len(a) if diagonal is None else diagonal
            loops.fill(out, contiguous(a), self.tiles, self.table, skipped)
        elif diagonal is None:
            out[:] = self.block(a)
        else:
            out[:, diagonal:] = self.block(a, diagonal)
            corner = out[:, diagonal : diagonal + len(a)]
            corner[:] = np.triu(corner)

    def block(self, a: Matrix, first: int = 0) -> Matrix:
        """K(a, points[first:]), where `first` starts a tile."""
        if not self.compiled:
            return self.function(a, first)
        out = np.empty((len(a), len(self.points) - first), a.dtype)
        loops.fill(out, contiguous(a), self.tiles[first // TILE :], self.table, -len(a))
        return out


def _over_rows(work: Callable[[slice], None], n_rows: int, columns: _Columns) -> None:
    n_tasks = math.ceil(n_rows / columns.rows_per_task)
    if n_tasks > 1:  # Equal tasks, as many for each thread, so that none waits for the last.
        n_tasks += -n_tasks % thread_count()
    list(threaded_map(work, spans(n_rows, math.ceil(n_rows / n_tasks) if n_rows else 1)))


def _is_wide(terms: tuple[Term, ...]) -> bool:
    term = terms[0]
    is_plain = len(terms) == 1 and not term.label_costs and term.profile.distance != "manhattan"
    return is_plain and term.n_coordinates >= _WIDE


def _wide_block(terms: tuple[Term, ...], a: Matrix, b: Matrix, b_norms: Vector) -> Matrix:
    """By ‖a‖² + ‖b‖² - 2⟨a, b⟩, with the few entries where that cancels redone directly."""
    if not terms[0].is_radial:
        return np.asarray((terms[0].variance * a) @ b.T)
    a_norms = _squared_norms(a)[:, None]
    squares = (-2 * a) @ b.T
    squares += a_norms
    squares += b_norms
    close = np.flatnonzero(squares <= 1e-3 * a_norms)
    for pairs in spans(len(close), 4096):
        i, j = np.divmod(close[pairs], len(b))
        squares[i, j] = _squared_norms(a[i] - b[j])
    loops.apply_profile(squares.reshape(-1), tabulate(terms, squares.dtype))
    return squares


def _squared_norms(rows: Matrix) -> Vector:
    return np.asarray(np.vecdot(rows, rows))


def _largest(values: Matrix, count: int, limits: Indices) -> Indices:
    """`Cpu.nearest` on a stored block."""
    costs = np.where(np.arange(values.shape[1]) < limits[:, None], -values, np.inf)
    costs = np.pad(costs, [(0, 0), (0, count)], constant_values=np.inf)
    chosen = np.argpartition(costs, count, axis=1)[:, :count]
    chosen = np.take_along_axis(chosen, np.take_along_axis(costs, chosen, 1).argsort(axis=1), 1)
    return np.where(chosen < limits[:, None], chosen, -1)
