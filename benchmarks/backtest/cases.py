"""Each pilot in the cache, with the truths that check its forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.backtest.baselines import BASELINES
from benchmarks.backtest.cache import Cache, Job, curve, evidence, truth
from benchmarks.backtest.tasks import HORIZONS, PILOTS, Runs, Table
from spectrate.curves.answers import Answers


@dataclass(frozen=True)
class Case:
    """`truths` and `baselines` are by horizon. There are no baselines if no curve was run."""

    task: Table | Runs
    answers: Answers
    truths: dict[int, dict[str, float]]
    baselines: dict[int, dict[str, float]]

    def told(self, **changes) -> Answers:
        """The forecast from the same pilot with other evidence."""
        return Answers(replace(self.answers.evidence, **changes), subject=None)


def read_cases(
    cache: Cache, tasks: Sequence[Table | Runs], unlabelled: bool = False
) -> Iterator[Case]:
    for task in tasks:
        truths = {h: found for h in HORIZONS if (found := cache.get(Job(truth, task, h)))}
        for index in range(PILOTS):
            if truths and (seen := cache.get(Job(evidence, task, index))):
                answers = Answers(seen if unlabelled else replace(seen, pool=None), subject=None)
                yield Case(task, answers, truths, _baselines(cache, task, index))


def _baselines(cache: Cache, task: Table | Runs, index: int) -> dict[int, dict[str, float]]:
    if not (points := cache.get(Job(curve, task, index))):
        return {}
    fits = {name: fit(*points, task.pilot * np.array(HORIZONS)) for name, fit in BASELINES.items()}
    return {h: {name: fits[name][i] for name in fits} for i, h in enumerate(HORIZONS)}
