"""Nearly all of Newton's steps for a large table, at a few microseconds a row.

The last step needs the scores only roughly, as it leaves about the square of their error. So the
earlier ones fit each region of rows by itself, under a kernel that is exact within small cells and
passes through a few centres between them (Snelson and Ghahramani, Local and global sparse Gaussian
process approximations, 2007).
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector, spread
from spectrate.backends import Cpu
from spectrate.backends.jitter import factorise
from spectrate.model.index import arrange
from spectrate.rows.sample import Sample
from spectrate.solvers.steps import STEPPING, Steps, first_scores
from spectrate.solvers.survey import working_precision
from spectrate.solvers.system import System
from spectrate.threads import spans, thread_count, threaded_map


@dataclass(frozen=True)
class Roughness:
    cell_rows: int = 256  # Smaller cells would cost as much, in calls.
    centres: int = 96
    region_rows: int = 2**13  # Enough to pin down so few centres.
    numbers_per_row: int = 800  # A cell's matrix and factor, and the features twice.
    offset_deviation: float = 5.0  # In scores: how far a region's level may lie from the table's.


ROUGHNESS = Roughness()


def rough_scores(steps: Steps, system: System, sample: Sample, alpha: float) -> Matrix:
    """The rows' scores under about the best fit at α. The kernel must have a distance."""
    system, loss = replace(system, backend=Cpu()), steps.loss  # No device repays such small parts.
    scores = first_scores(loss, sample)
    dtype = working_precision(system, sample, alpha / steps.typical)
    points = replace(sample, X=sample.X.astype(dtype))
    level = float(loss.link(sample.mean(sample.Y)).item()) if system.intercept else 0.0

    def settle(rows: Indices) -> None:
        own, region = points[rows], _Region(system, points.X[rows], alpha)
        for _ in range(STEPPING.most_steps):
            working = steps.working(own, scores[rows])
            fitted = region.fit(working.Y[:, 0] - level, alpha / working.weights)
            move = level + fitted[:, None] - scores[rows]
            share, is_last = steps.judge(own, scores[rows], move)
            scores[rows] += share * move
            if is_last:
                return

    order = arrange(system.kernel, points.X, np.arange(len(sample)))
    list(threaded_map(settle, np.array_split(order, _region_count(system, points.X))))
    return scores


def _region_count(system: System, points: Matrix) -> int:
    room = system.memory / (thread_count() * ROUGHNESS.numbers_per_row * points.itemsize)
    return math.ceil(len(points) / np.clip(room, ROUGHNESS.cell_rows, ROUGHNESS.region_rows))


class _Region:
    """Its kernel is FFᵀ, for the `features` F, plus each cell's `rests` on the diagonal."""

    def __init__(self, system: System, points: Matrix, alpha: float) -> None:
        self.backend, self.cells = system.backend, spans(len(points), ROUGHNESS.cell_rows)
        centres = spread(points, ROUGHNESS.centres)
        factor, _ = system.factor(centres, 1e-4 * system.diagonal(centres).max())
        smooth = system.whitened(points, centres, factor)
        self.rests = [
            system.backend.block(system.form, points[cell], points[cell])
            - smooth[cell] @ smooth[cell].T
            for cell in self.cells
        ]
        offset = ROUGHNESS.offset_deviation * alpha**0.5 if system.intercept else 0
        self.features = np.pad(smooth, [(0, 0), (0, 1)], constant_values=offset)

    def fit(self, targets: Vector, ridges: Vector) -> Vector:
        """K(K + diag(ridges))⁻¹·targets."""
        solve, ridges = self.backend.solve_triangular, np.minimum(ridges, 1e25)
        factors = [
            factorise(partial(rest.T.copy, order="F"), ridges[cell], self.backend)[0]
            for rest, cell in zip(self.rests, self.cells, strict=True)
        ]
        white = np.column_stack([self.features, targets.astype(self.features.dtype)])
        for factor, cell in zip(factors, self.cells, strict=True):
            white[cell] = solve(factor, white[cell])
        gram = (white.T @ white).astype(np.float64)
        shares = np.linalg.solve(gram[:-1, :-1] + np.eye(len(gram) - 1), gram[:-1, -1])
        left = white @ np.append(-shares, 1).astype(white.dtype)
        local = [
            rest @ solve(factor, left[cell, None], transposed=True)
            for rest, factor, cell in zip(self.rests, factors, self.cells, strict=True)
        ]
        return np.asarray(self.features @ shares.astype(white.dtype) + np.vstack(local)[:, 0])
