"""The peers' scores on the tasks.

The peers come from a Python file that defines `PEERS`, a dictionary of functions
`(kind, X_train, y_train, X_test) -> predictions`.
"""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from benchmarks.scores import Score, ScoreCache, scored
from benchmarks.wide.tasks import Task

BOOSTERS = ("lightgbm", "chimeraboost", "catboost_bag")


@dataclass(frozen=True)
class Rivals:
    """Without a `source` of peers, only the scores in the cache are known."""

    cache: ScoreCache
    source: Path | None = None

    @cached_property
    def peers(self) -> dict[str, Callable]:
        return runpy.run_path(str(self.source))["PEERS"]

    def score(
        self, peer: str, task: Task, rows: int, seed: int = 0, split: str = "shuffled"
    ) -> Score | None:
        """`split` names the method of `Task` that draws the rows."""

        def measure() -> Score:
            trial = getattr(task, split)(rows, seed)
            predict = partial(self.peers[peer], task.kind, trial.X, trial.y, trial.X_test)
            return scored(predict, partial(task.loss, trial))

        key = f"{task.name}.{split}.{rows}.{seed}.{peer}"
        return self.cache.get(key, measure if self.source else None)
