"""Fitting a kernel's parameters by Adam on the likelihood of small blocks of rows.

Every step draws fresh blocks, so all rows have their say at the cost of a few hundred. Half of a
block is one row's nearest neighbours: it shows the kernel at the spacing of the whole sample.
"""

from dataclasses import dataclass, replace

import numpy as np

from spectrate.arrays import Indices, Matrix
from spectrate.backends import Backend
from spectrate.kernels.families import place
from spectrate.learning.likelihood import likelihood_gradient
from spectrate.learning.metric import Family, Member, Parameters
from spectrate.progress import progress
from spectrate.rows.sample import Sample
from spectrate.threads import single_threaded_blas, threaded_map

_RATE = 0.3
_MOMENTUM, _MEMORY = 0.75, 0.96
_MOST_TARGETS = 16
_STEPS_PER_SURVEY = 8  # How long one embedding of all rows serves to find neighbours.
# For each kind of parameter: its share of the step, and the deviation of its prior about zero.
_KINDS = {
    "noise": (1.0, np.inf),
    "group": (1.0, np.inf),
    "variance": (1.0, np.inf),
    "smoothness": (1.0, 5.0),
    "scale": (1.0, np.inf),
    "units": (1.0, 2.0),
    "warp": (0.6, 5.0),
    "column_scales": (1.0, 1.5),
    "column_warps": (0.6, 1.0),
    "mixing": (0.1, 0.3),
}


@dataclass(frozen=True)
class Stage:
    """`steps` steps on blocks that grow from sizes[0] to sizes[1] rows, sparing `frozen`."""

    steps: int
    sizes: tuple[int, int]
    frozen: frozenset[str] = frozenset()
    local: bool = False


@dataclass(frozen=True)
class Descent:
    """Rows to learn from: their columns' `shapes`, and a `sample` whose X is their labels."""

    family: Family
    shapes: Matrix
    sample: Sample
    intercept: bool
    backend: Backend
    rng: np.random.Generator

    def run(self, parameters: Parameters, stage: Stage) -> Parameters:
        adam = _Adam(parameters, stage.frozen, len(self.sample))
        sizes = np.geomspace(*stage.sizes, stage.steps).astype(int)
        points = None
        with single_threaded_blas():
            for step in progress(range(stage.steps), "Learning the kernel"):
                member = self.family.at(adam.parameters, np.float32)
                if stage.local and sizes[step] < len(self.sample) and step % _STEPS_PER_SURVEY == 0:
                    points = place(self.shapes, self.sample.X, member.maps)
                blocks = self._blocks(sizes[step], member, points)
                gradients = self._gradients(member, adam.parameters, blocks)
                adam.step(gradients, _RATE * min(1, 0.1 + 1.5 * (1 - step / stage.steps)))
        return adam.parameters

    def _blocks(self, size: int, member: Member, points: Matrix | None) -> list[Indices]:
        """Always two, whatever the number of threads, so that results do not depend on it."""
        n = len(self.sample)
        if 1.3 * size >= n:  # One block of all rows is then no more work than two.
            return [np.arange(n)]
        blocks: list[Indices] = [self.rng.choice(n, size, replace=False) for _ in range(2)]
        if points is None:
            return blocks
        closeness = self.backend.block(member.terms, points[[b[0] for b in blocks]], points)
        nearest = np.argpartition(-closeness, size // 2, axis=1)[:, : size // 2]
        return [
            np.concatenate([near, block[~np.isin(block, near, kind="table")]])[:size]
            for near, block in zip(nearest, blocks, strict=True)
        ]

    def _gradients(
        self, member: Member, parameters: Parameters, blocks: list[Indices]
    ) -> list[Parameters]:
        targets = self.rng.permutation(self.sample.Y.shape[1])[:_MOST_TARGETS]

        def on_block(rows: Indices) -> Parameters:
            block = self.sample[rows]
            block, shapes = replace(block, Y=block.Y[:, targets]), self.shapes.take(rows, axis=1)
            return likelihood_gradient(
                member, parameters, shapes, block, self.intercept, self.backend
            )

        return list(threaded_map(on_block, blocks))


class _Adam:
    def __init__(self, parameters: Parameters, frozen: frozenset[str], n_rows: int) -> None:
        self.parameters, self.n_rows, self.steps = dict(parameters), n_rows, 0
        self.first = {name: 0 * v for name, v in parameters.items() if name not in frozen}
        self.second = dict(self.first)

    def step(self, gradients: list[Parameters], rate: float) -> None:
        self.steps += 1
        for name in self.first:
            values, (share, deviation) = self.parameters[name], _KINDS[name]
            if name == "mixing":  # A row of it should move no further for being longer.
                shortness = min(1, np.sqrt(16 / len(values)))
                share, deviation = share * shortness, deviation * shortness
            gradient = sum(each[name] for each in gradients) / len(gradients)
            gradient = gradient + values / (deviation**2 * self.n_rows)
            self.first[name] = _MOMENTUM * self.first[name] + (1 - _MOMENTUM) * gradient
            self.second[name] = _MEMORY * self.second[name] + (1 - _MEMORY) * gradient**2
            mean = self.first[name] / (1 - _MOMENTUM**self.steps)
            spread = np.sqrt(self.second[name] / (1 - _MEMORY**self.steps))
            self.parameters[name] = values - rate * share * mean / (spread + 1e-7)
