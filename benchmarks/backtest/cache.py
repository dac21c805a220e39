"""The backtest's costly fits, each stored in a file of its own so that a run can be resumed."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import spectrate as sr
from benchmarks.backtest.tasks import HORIZONS, PILOTS, REPORTED, Cosines, Process, Runs, Table
from spectrate.atomic import replacing
from spectrate.curves.evidence import Evidence
from spectrate.progress import progress

_CURVE_SHARES = (0.1, 0.2, 0.35, 0.5, 0.75, 1)


def truth(task: Table | Runs, horizon: int) -> dict[str, float] | None:
    """A default fit's errors on the test rows, if the table is large enough."""
    if not (rows := task.rows(horizon * task.pilot)):
        return None
    X, y = task.test_rows()
    residuals = sr.AutoKernelRidge().fit(*rows).predict(X) - y
    return {"mse": np.mean(residuals**2), "mae": np.mean(np.abs(residuals))}


def evidence(task: Table | Runs, index: int) -> Evidence:
    """With unlabelled rows, whose part of the evidence can be left out afterwards."""
    return sr.forecast(*task.rows(task.pilot, index), unlabelled=task.unlabelled()).evidence


def known(task: Cosines | Process, index: int) -> Evidence:
    return sr.forecast(*task.draw(index)).evidence


def curve(task: Table, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The pilot's learning curve, from one default fit at each size up to the whole pilot.

    Every point is judged on all the pilot's rows: on the fit's own by its validation, and on the
    others by prediction. So the points share their sampling error, as those of k folds do.
    """
    X, y = task.rows(task.pilot, index)
    sizes, errors = (len(y) * np.array(_CURVE_SHARES)).astype(int), []
    for n in sizes:
        model = sr.AutoKernelRidge().fit(X[:n], y[:n])
        others = np.sum((model.predict(X) - y)[n:] ** 2)
        errors.append((n * model.validation_mse_ + others) / len(y))
    return sizes, np.array(errors)


@dataclass(frozen=True)
class Job:
    work: Callable
    task: Table | Runs | Cosines | Process
    at: int

    @property
    def file(self) -> str:
        return f"{self.task}.{self.work.__name__}.{self.at}.pickle"


def jobs(tasks: Sequence[Table | Runs | Cosines | Process]) -> Iterator[Job]:
    for task in tasks:
        if isinstance(task, Cosines | Process):
            yield Job(known, task, 0)
            continue
        horizons = (4, 16) if isinstance(task, Runs) else HORIZONS
        yield from (Job(truth, task, horizon) for horizon in horizons)
        yield from (Job(evidence, task, index) for index in range(PILOTS))
        if task.group in REPORTED:
            yield from (Job(curve, task, index) for index in range(PILOTS))


@dataclass(frozen=True)
class Cache:
    """A folder of results. It holds pickles, so use only one that you filled yourself."""

    folder: Path

    def fill(self, todo: Sequence[Job]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for job in progress(todo, "backtest"):
            if not (self.folder / job.file).exists():
                result = job.work(job.task, job.at)
                with replacing(self.folder / job.file) as file:
                    pickle.dump(result, file)

    def get(self, job: Job):
        """The job's result, or None if it has none yet."""
        path = self.folder / job.file
        return pickle.loads(path.read_bytes()) if path.exists() else None
