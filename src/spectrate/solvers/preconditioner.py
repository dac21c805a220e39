"""An approximate inverse Cholesky factor of A = K + diag(ridge).

A few random pivots are factorised exactly, which takes out the smooth part of the kernel. What
remains is short-ranged, so each cluster of the other rows is conditioned only on its nearest
earlier rows (Vecchia's approximation). By clusters, that is a few hundred neighbours at the cost
of thirty by single rows, and a quarter of the iterations.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.progress import progress
from spectrate.solvers.system import System
from spectrate.threads import spans, threaded_map

CONDITIONING = 4  # Earlier rows for each row of a cluster.
_VOTES = 16


@dataclass(frozen=True)
class Cluster:
    """`members` are the earlier rows, then the cluster's own `size` rows."""

    members: Indices
    size: int
    held: bool


@dataclass(frozen=True)
class Layout:
    """Which rows are conditioned on which. Held rows come last, so they can be left off."""

    pivots: Indices
    clusters: list[Cluster]

    @classmethod
    def draw(
        cls,
        system: System,
        points: Matrix,
        held: Mask,
        n_pivots: int,
        cluster_size: int,
        rng: np.random.Generator,
    ) -> Self:
        seen = rng.permutation(np.flatnonzero(~held))
        pivots, others = np.split(seen, [min(n_pivots, (len(seen) + 1) // 2)])
        cells = [
            cell
            for rows in (others, rng.permutation(np.flatnonzero(held)))
            for cell in _cells(system, points, rows, cluster_size)
        ]
        if not cells:
            return cls(pivots, [])
        order, sizes = np.concatenate(cells), [len(cell) for cell in cells]
        starts, ordered = np.cumsum([0, *sizes[:-1]]), points[order]
        limits = starts.repeat(sizes)
        nearest = system.backend.nearest(system.nearness, ordered, ordered, _VOTES, limits)
        clusters = []
        for cell, start in zip(cells, starts, strict=True):
            wanted = CONDITIONING * (len(cell) + cluster_size) // 2
            earlier = order[_most_wanted(nearest[start : start + len(cell)], wanted)]
            clusters.append(Cluster(np.concatenate([earlier, cell]), len(cell), held[cell[0]]))
        return cls(pivots, clusters)


def _cells(system: System, points: Matrix, rows: Indices, size: int) -> list[Indices]:
    """Shuffled `rows`, grouped by the nearest of the first few, with large groups split again."""
    if len(rows) <= 1.5 * size:
        return [rows] if len(rows) else []
    seeds = points[rows[: len(rows) // size + 1]]
    limits = np.full(len(rows), len(seeds))
    owner = system.backend.nearest(system.nearness, points[rows], seeds, 1, limits)[:, 0]
    sizes = np.bincount(owner)
    if sizes.max() > 0.9 * len(rows):  # The kernel cannot tell these rows apart.
        return [rows[part] for part in spans(len(rows), size)]
    groups = np.split(rows[np.argsort(owner, kind="stable")], sizes.cumsum()[:-1])
    return [cell for group in groups for cell in _cells(system, points, group, size)]


def _most_wanted(nearest: Indices, count: int) -> Indices:
    """The rows that appear most often and most early in the lists of neighbours."""
    votes = np.broadcast_to(1 / np.arange(1, _VOTES + 1), nearest.shape)
    candidates, which = np.unique(nearest[nearest >= 0], return_inverse=True)
    return candidates[np.argsort(-np.bincount(which, votes[nearest >= 0]))[:count]]


class Preconditioner:
    """A⁻¹ ≈ WᵀW, where W = [[L⁻¹, 0], [-S·F·L⁻¹, S]].

    L is the pivots' `factor`, F the other rows' `columns` of the Cholesky factor, and S the sparse
    inverse factor of what remains, as one dense piece for each cluster.
    """

    def __init__(self, system: System, points: Matrix, ridge: Vector, layout: Layout) -> None:
        self.system, self.layout = system, layout
        self.factor, _ = system.factor(points[layout.pivots], ridge[layout.pivots])
        self.columns = system.whitened(points, points[layout.pivots], self.factor)

        def piece(cluster: Cluster) -> Matrix:
            rows = cluster.members
            factor, _ = system.factor(points[rows], ridge[rows], less=self.columns[rows])
            own = np.eye(len(rows), cluster.size, cluster.size - len(rows), factor.dtype, "F")
            return system.backend.solve_triangular(factor, own, transposed=True)

        pieces = threaded_map(piece, layout.clusters)
        self.pieces = list(progress(pieces, "Preconditioning", len(layout.clusters)))

    def __call__(self, residuals: Matrix, with_held: bool) -> Matrix:
        solve, pivots = self.system.backend.solve_triangular, self.layout.pivots
        whitened = solve(self.factor, residuals[pivots])
        remainder = (residuals - self.columns @ whitened).astype(self.factor.dtype)
        result = np.zeros_like(remainder)
        for members, piece in self._pieces(with_held):
            result[members] += piece @ (piece.T @ remainder[members])
        result[pivots] = solve(self.factor, whitened - (result.T @ self.columns).T, transposed=True)
        return result.astype(np.float64)

    def variances(self, with_held: bool) -> Vector:
        """Roughly 1 / diag(A⁻¹), and zero for the pivots and any rows left off."""
        precisions = np.zeros(len(self.columns))
        for members, piece in self._pieces(with_held):
            precisions[members] += np.vecdot(piece, piece)
        return np.divide(1, precisions, precisions, where=precisions > 0)

    def pivot_leverage(self, ridge: Vector) -> float:
        """Σ(1 - ridge·diag A⁻¹) over the pivots, from random probes."""
        pivots, probes = self.layout.pivots, np.zeros((len(ridge), 8))
        probes[pivots] = np.random.default_rng(0).choice([-1, 1], (len(pivots), 8))
        return max(len(pivots) - float(np.mean(ridge @ (probes * self(probes, True)))), 0)

    def _pieces(self, with_held: bool) -> list[tuple[Indices, Matrix]]:
        pairs = zip(self.layout.clusters, self.pieces, strict=True)
        return [
            (cluster.members, piece) for cluster, piece in pairs if with_held or not cluster.held
        ]
