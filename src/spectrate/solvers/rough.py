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

from spectrate.arrays import Indices, Matrix, spread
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
    centres: int = 64
    region_rows: int = 2**13  # Enough to pin down so few centres.
    numbers_per_row: int = 800  # A cell's matrix and factor, and the features twice.
    offset_deviation: float = 5.0  # In scores: how far a region's level may lie from the table's.


ROUGHNESS = Roughness()
_UNHEEDED = 1e-12


def rough_scores(steps: Steps, system: System, sample: Sample, alpha: float) -> Matrix:
    """The rows' scores under about the best fit at α. The kernel must have a distance."""
    system, loss = replace(system, backend=Cpu()), steps.loss  # No device repays such small parts.
    scores = first_scores(loss, sample)
    dtype = working_precision(system, sample, alpha / steps.typical)
    points = replace(sample, X=sample.X.astype(dtype))
    level = float(loss.link(sample.mean(sample.Y)).item()) if system.intercept else 0.0

    def settle(rows: Indices) -> None:
        own, region = points[rows], _Region(system, points.X[rows], alpha, level)
        # The other rows' scores go into the last step, so they must know nothing of the held ones.
        seen = replace(own, weights=np.where(own.is_held, _UNHEEDED, 1) * own.weights)
        scores[rows] = region.settle(steps, seen, scores[rows])
        if own.is_held.any():
            scores[rows[own.is_held]] = region.settle(steps, own, scores[rows])[own.is_held]

    order = arrange(system.kernel, points.X, np.arange(len(sample)))
    list(threaded_map(settle, np.array_split(order, _region_count(system, points.X))))
    return scores


def _region_count(system: System, points: Matrix) -> int:
    room = system.memory / (thread_count() * ROUGHNESS.numbers_per_row * points.itemsize)
    return math.ceil(len(points) / max(min(room, ROUGHNESS.region_rows), ROUGHNESS.cell_rows))


class _Region:
    """Its kernel is FFᵀ, for each cell's `features` F, plus the cells' `rests` on the diagonal."""

    def __init__(self, system: System, points: Matrix, alpha: float, level: float) -> None:
        self.backend, self.alpha, self.level = system.backend, alpha, level
        self.cells = spans(len(points), ROUGHNESS.cell_rows)
        centres = spread(points, ROUGHNESS.centres)
        factor, _ = system.factor(centres, 1e-4 * float(system.diagonal(centres).max()))
        smooth = system.whitened(points, centres, factor)
        self.rests = [self.backend.gram(system.form, points[cell]) for cell in self.cells]
        for rest, cell in zip(self.rests, self.cells, strict=True):
            self.backend.add_gram(rest, smooth[cell], -1.0)
        offset = ROUGHNESS.offset_deviation * alpha**0.5 if system.intercept else 0
        # The last column makes room for the targets.
        padded = np.pad(smooth, [(0, 0), (0, 2)], constant_values=offset)
        self.features = [np.asfortranarray(padded[cell]) for cell in self.cells]

    def settle(self, steps: Steps, rows: Sample, scores: Matrix) -> Matrix:
        for _ in range(STEPPING.most_steps):
            move = self._fit(steps.working(rows, scores)) - scores
            share, is_last = steps.judge(rows, scores, move)
            scores = scores + share * move
            if is_last:
                break
        return scores

    def _fit(self, working: Sample) -> Matrix:
        """The fitted values, by Woodbury's identity."""
        backend, ridges = self.backend, np.minimum(self.alpha / working.weights, 1e25)
        gram = np.eye(self.features[0].shape[1], dtype=self.features[0].dtype, order="F")
        factors, whites = [], []
        for rest, features, cell in zip(self.rests, self.features, self.cells, strict=True):
            factors.append(factorise(partial(rest.copy, order="F"), ridges[cell], backend)[0])
            features[:, -1] = working.Y[cell, 0] - self.level
            whites.append(backend.solve_triangular(factors[-1], features.copy(order="F")))
            backend.add_gram(gram, whites[-1].T, 1.0)
        smooth, _ = factorise(partial(np.array, gram[:-1, :-1], float, order="F"), 0, backend)
        shares = np.vstack([-backend.solve_with_factor(smooth, gram[-1:, :-1].T), 1])
        coefficients = [
            backend.solve_triangular(factor, white @ shares.astype(white.dtype), transposed=True)
            for factor, white in zip(factors, whites, strict=True)
        ]
        return np.asarray(working.Y - ridges[:, None] * np.vstack(coefficients))
