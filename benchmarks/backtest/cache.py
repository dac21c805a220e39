"""The backtest's costly fits, each stored in a file of its own so that a run can be resumed."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import kl_div

import spectrate as sr
from benchmarks.backtest.tasks import PILOTS, REPORTED, Cosines, Process, Runs, Table
from spectrate.atomic import replacing
from spectrate.curves.evidence import Evidence
from spectrate.progress import progress

_CURVE_SHARES = (0.1, 0.2, 0.35, 0.5, 0.75, 1)


def estimator(task: Table | Runs):
    if task.kind == "classification":
        return sr.AutoKernelRidgeClassifier()
    return sr.AutoKernelRidge(loss="poisson" if task.kind == "count" else "auto")


def losses(task: Table | Runs, model, X, y) -> dict[str, np.ndarray]:
    """Each row's, with the main loss first. A class that the fit never saw is passed over."""
    if task.kind == "classification":
        is_true, chances = y[:, None] == model.classes_, model.predict_proba(X)
        wrong = model.classes_[chances.argmax(axis=1)] != y
        return {"log_loss": -np.log(chances[is_true]), "error": wrong}
    means = model.predict(X)
    if task.kind == "count":
        return {"deviance": 2 * kl_div(y, means), "mse": (means - y) ** 2}
    return {"mse": (means - y) ** 2, "mae": np.abs(means - y)}


def truth(task: Table | Runs, horizon: int) -> dict[str, float]:
    """A default fit's errors on the test rows."""
    model = estimator(task).fit(*task.rows(horizon * task.pilot))
    return {name: each.mean() for name, each in losses(task, model, *task.test_rows()).items()}


def evidence(task: Table | Runs, index: int) -> Evidence:
    """With unlabelled rows, whose part of the evidence can be left out afterwards."""
    pilot = task.rows(task.pilot, index)
    return sr.forecast(*pilot, estimator(task), unlabelled=task.unlabelled()).evidence


def known(task: Cosines | Process, index: int) -> Evidence:
    return sr.forecast(*task.draw(index)).evidence


def curve(task: Table, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The pilot's learning curve, from one default fit at each size up to the whole pilot.

    Every point is judged on all the pilot's rows: on the fit's own by its validation, and on the
    others by prediction. So the points share their sampling error, as those of k folds do.
    """
    X, y = task.rows(task.pilot, index)
    sizes = [n for share in _CURVE_SHARES if len(set(y[: (n := int(share * len(y)))])) > 1]
    main, errors = REPORTED[task.kind][0], []
    for n in sizes:
        model = estimator(task).fit(X[:n], y[:n])
        others = losses(task, model, X[n:], y[n:])[main] if n < len(y) else []
        errors.append((n * getattr(model, f"validation_{main}_") + sum(others)) / (n + len(others)))
    return np.array(sizes), np.array(errors)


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
        yield from (Job(truth, task, horizon) for horizon in task.horizons)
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
