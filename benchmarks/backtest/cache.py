"""The backtest's costly fits, each stored in a file of its own so that a run can be resumed."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

import spectrate as sr
from benchmarks.backtest import tasks
from benchmarks.backtest.tasks import Pilot, Synthetic, Task
from spectrate.atomic import replacing
from spectrate.forecasting.evidence import Evidence
from spectrate.progress import progress


def truth(data: Path, task: Task, size: int) -> dict[str, float] | None:
    """A default fit's errors on the test rows, if the table is large enough."""
    X, y = tasks.rows_of(task, data)
    if size > tasks.largest_size(len(y)):
        return None
    test = tasks.test_rows(X)
    residuals = sr.AutoKernelRidge().fit(X[:size], y[:size]).predict(X[test]) - y[test]
    return {"mse": np.mean(residuals**2), "mae": np.mean(np.abs(residuals))}


def evidence(data: Path, task: Task | Synthetic, pilot: Pilot) -> Evidence | None:
    if isinstance(task, Synthetic):
        return sr.forecast(*task.draw(pilot), sr.AutoKernelRidge("precomputed")).evidence
    rows = _pilot_rows(data, task, pilot)
    return rows and sr.forecast(*rows).evidence


def curve(data: Path, task: Task, pilot: Pilot) -> tuple[np.ndarray, np.ndarray] | None:
    """scikit-learn's learning curve with its default five sizes: the sizes, and MSE by fold."""
    if not (rows := _pilot_rows(data, task, pilot)):
        return None
    X, y = rows
    sizes = (np.linspace(0.1, 1, 5) * 0.8 * len(y)).astype(int)
    errors = [
        [
            np.mean(
                (sr.AutoKernelRidge().fit(X[train[:n]], y[train[:n]]).predict(X[test]) - y[test])
                ** 2
            )
            for train, test in KFold(5).split(y)
        ]
        for n in sizes
    ]
    return sizes, np.array(errors)


def _pilot_rows(data: Path, task: Task, pilot: Pilot):
    X, y = tasks.rows_of(task, data)
    if pilot.rows.stop > tasks.test_rows(X).start:
        return None
    return X[pilot.rows], y[pilot.rows]


@dataclass(frozen=True)
class Job:
    work: Callable
    task: Task | Synthetic
    at: int | Pilot

    @property
    def file(self) -> str:
        at = self.at if isinstance(self.at, int) else f"{self.at.size}-from-{self.at.start}"
        return f"{self.task}.{self.work.__name__}.{at}.pickle"


def jobs(full: bool) -> Iterator[Job]:
    """Truths and pilots, then baselines a pilot at a time, so that any beginning is balanced."""
    real = tasks.MAIN + tasks.FURTHER if full else [t for t in tasks.MAIN if t.table != "fashion"]
    pilots, sizes = (tasks.PILOTS, tasks.SIZES) if full else (tasks.PILOTS[:1], tasks.SIZES[:-1])
    for task in real:
        yield from (Job(truth, task, size) for size in sizes)
        yield from (Job(evidence, task, pilot) for pilot in pilots)
    yield from (Job(evidence, task, pilot) for task in tasks.SYNTHETIC for pilot in pilots)
    yield from (Job(curve, task, pilot) for pilot in pilots for task in real)


@dataclass(frozen=True)
class Cache:
    """A folder of results. It holds pickles, so use only one that you filled yourself."""

    folder: Path

    def fill(self, todo: Sequence[Job], data: Path) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for job in progress(todo, "backtest"):
            if not (self.folder / job.file).exists():
                result = job.work(data, job.task, job.at)
                with replacing(self.folder / job.file) as file:
                    pickle.dump(result, file)

    def get(self, job: Job):
        """The job's result, or None if it has none yet."""
        path = self.folder / job.file
        return pickle.loads(path.read_bytes()) if path.exists() else None
