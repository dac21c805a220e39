"""`Rows` whose blocks stay on the workers. A pass sends out its arguments and gets back one sum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import MethodType
from typing import Any, Self

from dask.sizeof import sizeof
from distributed import Future

from spectrate.arrays import Matrix
from spectrate.cluster.tasks import Cluster
from spectrate.rows.batch import Batch
from spectrate.rows.blocks import BLOCK_ROWS
from spectrate.rows.sample import Sample
from spectrate.threads import spans

_TASK_ROWS = 8 * BLOCK_ROWS  # A longer partition is cut up, so that workers can share it.
_FAN_IN = 16


@sizeof.register(Sample)  # type: ignore[untyped-decorator]
def _sample_bytes(sample: Sample) -> int:
    """Dask goes by this to leave rows where they are, and to spill them to disk."""
    return sizeof(vars(sample))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class ClusterRows:
    """`partitions` are future batches, which `steps` make into samples on the first pass."""

    cluster: Cluster
    partitions: list[Future]
    lengths: list[int]
    total_weight: float
    steps: tuple[Callable[[Any], Sample], ...]
    _sent: dict[int, tuple[Any, Future]] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(self.lengths)

    def mapped(self, function: Callable[[Sample], Sample]) -> Self:
        return replace(self, steps=(*self.steps, function))

    def total(self, function: Callable[[Sample], Matrix]) -> Matrix:
        submit, (method, arguments) = self.cluster.submit, self._send(function)
        sums = [submit(_sum_blocks, method, *arguments, blocks) for blocks in self._pieces]
        # A fixed tree, so that rounding does not depend on which worker finishes first.
        while len(sums) > 1:
            sums = [submit(sum, sums[part]) for part in spans(len(sums), _FAN_IN)]
        return self.cluster.result(sums[0])  # type: ignore[no-any-return]

    def read(self) -> Iterator[Sample]:
        for blocks in self._pieces:
            yield from self.cluster.result(blocks)

    @cached_property
    def _pieces(self) -> list[Future]:
        steps = self.cluster.share(self.steps)
        return [
            self.cluster.submit(_prepare, steps, partition, rows)
            for partition, length in zip(self.partitions, self.lengths, strict=True)
            for rows in spans(length, _TASK_ROWS)
        ]

    def _send(self, function: Callable[..., Matrix]) -> tuple[Callable[..., Matrix], list[Future]]:
        """Take partial(owner.method, ...) apart, so that an owner travels once for all passes."""
        if isinstance(function, partial) and not function.keywords:
            method, arguments = self._send(function.func)
            return method, [*arguments, *map(self.cluster.share, function.args)]
        if isinstance(function, MethodType):
            owner = function.__self__
            if id(owner) not in self._sent:  # Holding the owner keeps its id from being reused.
                self._sent[id(owner)] = owner, self.cluster.share(owner)
            return function.__func__, [self._sent[id(owner)][1]]
        return function, []


def _prepare(steps: tuple[Callable[[Any], Sample], ...], batch: Batch, rows: slice) -> list[Sample]:
    piece, samples = batch.take(rows), []
    for part in spans(piece.n_rows, BLOCK_ROWS):
        block: Any = piece.take(part)
        for step in steps:
            block = step(block)
        samples.append(block)
    return samples


def _sum_blocks(function: Callable[..., Matrix], *arguments: Any) -> Any:
    *leading, blocks = arguments
    return sum(function(*leading, block) for block in blocks if len(block))
