"""Fitting a kernel's parameters by Adam (Kingma and Ba, 2015) on small blocks of rows.

Every step draws fresh blocks, so all rows have their say at the cost of a few hundred. Most of a
block is one row's nearest neighbours: it shows the kernel at the spacing of the whole sample
(Chen, Zheng, Al Kontar and Raskutti, Stochastic gradient descent in correlated settings, 2020).
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.kernels.families import place
from spectrate.learning.candidate import KernelEstimate
from spectrate.learning.likelihood import Block, BlockFit, Likelihood
from spectrate.progress import progress
from spectrate.threads import spans, threaded_map


@dataclass(frozen=True)
class Pace:
    rate: float = 0.27  # In a logarithm, the most that one step moves.
    momentum: float = 0.78
    memory: float = 0.96  # Of the gradient's size. It is short, as there are few steps.
    steps_per_round: int = 8  # How long one embedding of all rows serves to find neighbours.
    least_gain: float = 0.012  # In nats a row. Two rounds that gain less end the climb.
    cooling: tuple[float, float] = (0.85, 0.1)  # The rate's share, first and last, as it settles.
    # Each block has its own amplitude, so a quiet region would count as much as a loud one, as it
    # does not in the MSE. A block is weighed by this power of its error.
    loudness: float = 0.5
    # Where many targets are one value, such as 0, no noise at all is likeliest, and a kernel that
    # fits those exactly predicts the rest badly. The noise keeps up to this share of the error.
    tied_noise: float = 0.25
    whole_block: float = 1.3  # One block of this many times the rows is no more work than two.
    most_targets: int = 16  # More would cost as much as the factorisation.
    remembered_blocks: int = 16


PACE = Pace()


@dataclass(frozen=True)
class BlockShape:
    """Their size, and for each of a step's blocks the share that is one row's neighbours.

    There are two whatever the number of threads, so that results do not depend on it.
    """

    rows: float
    near: tuple[float, float]


class Descent:
    """A search under way in a family. `recent` are the fits of the last blocks of its climb."""

    def __init__(
        self, start: KernelEstimate, likelihood: Likelihood, rng: np.random.Generator
    ) -> None:
        self.family, self.likelihood, self.rng = start.family, likelihood, rng
        self.vector = self.family.flat(start.parameters)
        self.recent: deque[BlockFit] = deque(maxlen=PACE.remembered_blocks)
        self._mean, self._square, self._steps = 0 * self.vector, 0 * self.vector, 0
        self._usual_error = 0.0

    @property
    def estimate(self) -> KernelEstimate:
        return KernelEstimate(self.family, self.family.named(self.vector))

    def climb(self, blocks: BlockShape, most_rounds: int) -> None:
        """Take full steps until the likelihood stops improving.

        Every round begins on the same blocks, so that its loss can be compared with the others'.
        """
        losses: list[float] = []
        yardstick = None
        for _ in progress(range(most_rounds), "Learning the kernel"):
            first, *others = self._draw([blocks] * PACE.steps_per_round)
            yardstick = yardstick or first
            losses.append(np.mean([fit.loss for fit in self._step(yardstick, PACE.rate)]).item())
            if len(losses) > 2 and losses[-3] - losses[-1] < PACE.least_gain:
                return
            for drawn in others:
                self.recent.extend(self._step(drawn, PACE.rate))

    def settle(self, first: BlockShape, last_rows: float, steps: int) -> None:
        """Take ever smaller steps on ever larger blocks, to shake off the blocks' randomness."""
        sizes, shares = (
            np.geomspace(first.rows, last_rows, steps),
            np.linspace(*PACE.cooling, steps),
        )
        for part in spans(steps, PACE.steps_per_round):
            drawn = self._draw([BlockShape(rows, first.near) for rows in sizes[part]])
            for blocks, share in zip(drawn, shares[part], strict=True):
                self._step(blocks, share * PACE.rate)

    def _step(self, blocks: list[Block], rate: float) -> list[BlockFit]:
        """Returns the blocks' fits before the step."""
        family = self.family
        kernel = family.at(self.estimate.parameters, np.float32)
        fits = list(threaded_map(partial(self.likelihood, kernel), blocks))
        gradient = family.penalty(self.vector)[1] / family.rows.sample.n_observations
        gradient += self._weights(fits) @ [fit.gradient for fit in fits] / len(fits)
        self._steps += 1
        self._mean += (1 - PACE.momentum) * (gradient - self._mean)
        self._square += (1 - PACE.memory) * (gradient**2 - self._square)
        mean = self._mean / (1 - PACE.momentum**self._steps)
        size = np.sqrt(self._square / (1 - PACE.memory**self._steps))
        self.vector = self.vector - rate * family.paces * mean / (size + 1e-7)
        self._keep_some_noise(fits)
        return fits

    def _keep_some_noise(self, fits: list[BlockFit]) -> None:
        error = np.mean([np.mean(fit.residuals**2 / fit.amplitudes) for fit in fits])
        least = PACE.tied_noise * self.family.rows.tied_share * error
        noise = self.family.named(self.vector)["noise"]  # A view.
        if not self.family.has_stated_noise and least > np.exp(noise):
            noise[:] = np.log(least)

    def _weights(self, fits: list[BlockFit]) -> Vector:
        errors = np.array([np.mean(fit.residuals**2) for fit in fits]) + np.finfo(float).tiny
        usual = self._usual_error or errors.mean()
        self._usual_error = usual + (1 - PACE.momentum) * (errors.mean() - usual)
        return np.asarray((errors / self._usual_error) ** PACE.loudness if fits[1:] else [1.0])

    def _draw(self, steps: list[BlockShape]) -> list[list[Block]]:
        """The blocks of several steps, with neighbours under the present kernel."""
        rows = self.family.rows
        sizes = [int(step.rows * rows.narrowness) for step in steps]
        n_parted = sum(PACE.whole_block * size < len(rows) for size in sizes)  # Sizes only grow.
        closeness: Iterator[Vector] = iter(self._closeness(2 * n_parted) if n_parted else [])
        parted = [
            [self._block(self._around(next(closeness), near, size)) for near in step.near]
            for step, size in zip(steps[:n_parted], sizes, strict=False)
        ]
        return parted + [[self._block(np.arange(len(rows)))] for _ in steps[n_parted:]]

    def _closeness(self, count: int) -> Matrix:
        """The radial terms' values between `count` random rows and all rows."""
        rows, kernel = self.family.rows, self.family.at(self.estimate.parameters, np.float32)
        radial = tuple(term for term in kernel.terms if term.is_radial)
        points = place(rows.shapes, rows.sample.X, kernel.maps[: len(radial)])
        return self.likelihood.backend.block(radial, self.rng.choice(points, count), points)

    def _around(self, closeness: Vector, near: float, size: int) -> Indices:
        """`size` rows: the closest for the share `near`, and the rest from anywhere."""
        count = int(near * size)
        nearest = np.argpartition(-closeness, count)[:count]
        anywhere = self.rng.choice(len(closeness), size, replace=False)
        return np.concatenate([nearest, anywhere[~np.isin(anywhere, nearest, kind="table")]])[:size]

    def _block(self, rows: Indices) -> Block:
        targets = self.rng.permutation(self.family.rows.sample.Y.shape[1])
        return Block(rows, targets[: PACE.most_targets])
