"""The marginal likelihood of 0/1 targets on one block of rows, by Laplace's approximation.

The scores have the prior covariance K/α, and the family's noise stands for α. The gradient allows
for the mode moving with the kernel (Rasmussen and Williams, Gaussian Processes for Machine
Learning, 2006, §5.5.1).
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from spectrate.arrays import TINY, Indices, Matrix, Vector
from spectrate.backends.jitter import factorise
from spectrate.learning.family import TrialKernel
from spectrate.learning.likelihood import Block, BlockFit, Likelihood, PlacedBlock, slope_along
from spectrate.losses import LOGISTIC


@dataclass(frozen=True)
class ModeSearch:
    classes: int = 2  # Of a block. Each costs several factorisations, and the next has others.
    most_steps: int = 12
    least_gain: float = 1.0  # Nats. The block's own randomness is larger.
    shares: tuple[float, ...] = (1, 0.5, 0.25, 0.1, 0.01)  # Of a step, until one is downhill.
    least_curvature: float = 1e-6  # So that a row's ridge stays within float32's reach.


MODE = ModeSearch()


@dataclass(frozen=True)
class _Mode:
    """`factor` is that of A = K + diag(ridges), at the last step. `ones` is A⁻¹1."""

    objective: float
    means: Vector
    coefficients: Vector
    ridges: Vector
    factor: Matrix
    ones: Vector


@dataclass(frozen=True)
class Laplace(Likelihood):
    """The rows' targets are indicators as they are, and each class is taken against the rest."""

    def __call__(self, kernel: TrialKernel, block: Block) -> BlockFit:
        placed = PlacedBlock.of(kernel, block, self.backend)
        family, parameters, sample = kernel.family, kernel.parameters, placed.sample
        lower, count = placed.covariance(), sample.n_observations
        # The weights have a mean of 1 a row, and a likelihood wants 1 an observation.
        multiple = family.rows.sample.n_observations / len(family.rows)
        alpha = multiple * (np.exp(parameters["noise"].item()) + family.priors.least_noise)
        weights, classes = multiple * sample.weights.astype(float), _classes(sample.Y, block)
        targets = sample.Y[:, classes].T.astype(float)
        modes = [self._mode(lower, y, weights, alpha) for y in targets]
        loss = sum(self._pull(mode, alpha) for mode in modes) / max(len(modes), 1)
        by_matrix = reduce(iadd, (mode.factor for mode in modes)) if modes else np.zeros_like(lower)
        by_matrix /= max(len(modes), 1)
        gradient = placed.pull_back(by_matrix)
        # Only K/α matters, so raising α is the same as lowering all of K.
        gradient["noise"][:] = -slope_along(lower, by_matrix)
        # A likelihood in nats needs no weighing of one block against another, and no least noise.
        residuals, amplitudes = np.ones((len(sample), 1)), np.array([np.inf])
        mean_gradient = family.flat(gradient) / count
        return BlockFit(
            block.rows, count, loss / count, mean_gradient, by_matrix, residuals, amplitudes
        )

    def _mode(self, lower: Matrix, y: Vector, weights: Vector, alpha: float) -> _Mode:
        """By Newton's method, on a kernel matrix that is kept."""
        start = LOGISTIC.link(np.array([weights @ y / weights.sum()])) if self.intercept else 0.0
        scores, coefficients, objective = start + np.zeros(len(y)), np.zeros(len(y)), np.inf
        for _ in range(MODE.most_steps):
            means = LOGISTIC.mean(scores)
            curvatures = np.maximum(LOGISTIC.curvature(means), MODE.least_curvature)
            targets, ridges = scores + (y - means) / curvatures, alpha / (weights * curvatures)
            factor, _ = factorise(lambda: lower.copy(order="F"), ridges, self.backend)
            right = np.column_stack([targets, np.ones(len(y))])
            solved, ones = self.backend.solve_with_factor(factor, right).astype(float).T
            solved -= ones * (solved.sum() / ones.sum() if self.intercept else 0)
            move, turn = targets - ridges * solved - scores, solved - coefficients
            before = objective
            for share in MODE.shares:
                moved, turned = scores + share * move, coefficients + share * turn
                objective = (
                    float(weights @ LOGISTIC.deviance(y, moved) + alpha * turned @ moved) / 2
                )
                if objective <= before:
                    break
            scores, coefficients = moved, turned
            if before - objective < MODE.least_gain:
                break
        return _Mode(objective, means, coefficients, ridges, factor, ones)

    def _pull(self, mode: _Mode, alpha: float) -> float:
        """Overwrite the factor with twice the gradient by K. Returns the loss."""
        matrix, ridges, coefficients = mode.factor, mode.ridges, mode.coefficients
        volume = np.log(np.diag(matrix) ** 2 / ridges).sum()
        unit = mode.ones / np.sqrt(mode.ones.sum()) if self.intercept else 0 * mode.ones
        volume += np.log(alpha * mode.ones.sum()) if self.intercept else 0
        self.backend.invert_from_factor(matrix)
        self.backend.add_gram(matrix, unit[:, None], -1.0)
        leverages = 1 - ridges * np.diag(matrix)
        pulls = (ridges * leverages * (0.5 - mode.means)).astype(matrix.dtype)
        drift = matrix @ pulls + matrix.T @ pulls - np.diag(matrix) * pulls
        self._add_symmetric(matrix, drift - alpha * coefficients / 2, coefficients)
        return mode.objective + float(volume) / 2

    def _add_symmetric(self, matrix: Matrix, a: Vector, b: Vector) -> None:
        """matrix += abᵀ + baᵀ, as a difference of squares. Equal lengths keep its digits."""
        ratio = np.sqrt((np.linalg.norm(a) + TINY) / (np.linalg.norm(b) + TINY))
        a, b = a[:, None] / ratio, b[:, None] * ratio
        self.backend.add_gram(matrix, a + b, 0.5)
        self.backend.add_gram(matrix, a - b, -0.5)


def _classes(Y: Matrix, block: Block) -> Indices:
    """A few of the classes that vary in the block, drawn in proportion to how much they do."""
    variances = Y.var(axis=0)
    varying = np.flatnonzero(variances > 0)
    delays = np.random.default_rng(block.targets).exponential(size=len(varying))
    return varying[np.argsort(delays / variances[varying])[: MODE.classes]]
