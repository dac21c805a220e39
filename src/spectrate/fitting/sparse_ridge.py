"""Ridge regression on sparse rows, fitted roughly, and once without each fold.

The solvers work on dense points, and their search for α is finer than a feature needs.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse.linalg

from spectrate.arrays import Indices, Mask, Matrix, Vector
from spectrate.encoding.terms import Sparse
from spectrate.threads import threaded_map


@dataclass(frozen=True)
class Scan:
    alphas: tuple[float, ...] = (4, 1, 1 / 4)  # For rows of length 1, tried in turn
    least_gain: float = 0.005  # until the error falls by less than this,
    judged_rows: int = 1000  # on as many folds as it takes to have these rows.
    tolerance: float = 0.01  # Of a solve's residual. The kernel calibrates the scores anyway.
    most_steps: int = 80  # A large table needs more, for a gain under 1%.


SCAN = Scan()


@dataclass(frozen=True)
class SparseRidge:
    design: Sparse
    Y: Matrix
    weights: Vector

    def cross_fitted(self, folds: Indices, n_folds: int, may_teach: Mask) -> Matrix:
        """Coefficients without each fold and then with every row, at the α that suits the folds."""
        teachers = [may_teach & (folds != fold) for fold in range(n_folds)]
        sizes = np.bincount(folds[may_teach], minlength=n_folds)
        n_trials = min(int(np.sum(sizes.cumsum() < SCAN.judged_rows)) + 1, n_folds)
        least, chosen, best = np.inf, 0.0, []
        for alpha in SCAN.alphas:
            fits = list(threaded_map(partial(self.solve, alpha), teachers[:n_trials]))
            error = self._unexplained(fits, folds, may_teach & (folds < n_trials))
            if error >= (1 - SCAN.least_gain) * least:
                break
            least, chosen, best = error, alpha, fits
        rest = [*teachers[n_trials:], self.weights > 0]
        return np.array([*best, *threaded_map(partial(self.solve, chosen), rest)])

    def _unexplained(self, fits: list[Matrix], folds: Indices, rows: Mask) -> float:
        """The error at the predictions' best scale, since the kernel will rescale them."""
        design, Y, weights = self.design[rows], self.Y[rows], self.weights[rows]
        predicted = np.array([design @ fit for fit in fits])[folds[rows], np.arange(len(Y))]
        agreement, size = np.maximum(weights @ (predicted * Y), 0), weights @ predicted**2
        return float(np.sum(weights @ Y**2 - agreement**2 / np.where(size > 0, size, 1)))

    def solve(self, alpha: float, rows: Mask) -> Matrix:
        """By conjugate gradients on the dual system, for all the targets at once."""
        roots = np.sqrt(self.weights[rows]).astype(np.float32)[:, None]
        design, right = self.design[rows], roots * self.Y[rows].astype(np.float32)

        def coefficients(dual: Vector) -> Matrix:
            return np.asarray(design.T @ (roots * dual.reshape(right.shape)))

        def product(dual: Vector) -> Vector:
            return np.asarray((roots * (design @ coefficients(dual))).ravel() + alpha * dual)

        system = scipy.sparse.linalg.LinearOperator((right.size,) * 2, product, dtype=np.float32)
        dual, _ = scipy.sparse.linalg.cg(
            system, right.ravel(), rtol=SCAN.tolerance, maxiter=SCAN.most_steps
        )
        return coefficients(dual)
