"""The backtest's results: accuracy beside the baselines, and the intervals' coverage."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.backtest.baselines import BASELINES
from benchmarks.backtest.cache import Cache, Job, known
from benchmarks.backtest.cases import Case
from benchmarks.backtest.tasks import HORIZONS, KNOWN, REPORTED, Cosines, Process
from benchmarks.harness import Row
from spectrate.curves.answers import Answers

_OURS = "spectrate"
_GOALS = {"regression": 0.5, "classification": 0.7, "count": 0.7}


def results(cases: list[Case]) -> pl.DataFrame:
    """For each pilot and horizon, every method's |ln(forecast / truth)|, and our intervals."""
    lines = [_line(case, horizon) for case in cases for horizon in case.truths]
    return pl.DataFrame(lines, infer_schema_length=None).fill_nan(None)


def _line(case: Case, horizon: int) -> dict:
    task, truth, rows = case.task, case.truths[horizon], horizon * case.task.pilot
    line = {"use": task.use, "group": task.group, "task": str(task), "horizon": horizon}
    (metric, error), (second, other) = truth.items()
    (value, low, high), other_range = case.answers.at(rows, metric), case.answers.at(rows, second)
    forecasts = dict.fromkeys(BASELINES, np.nan) | case.baselines.get(horizon, {}) | {_OURS: value}
    return line | {
        **{name: abs(np.log(each / error)) for name, each in forecasts.items()},
        "covered": bool(low <= error <= high),
        "second covered": bool(other_range.low <= other <= other_range.high),
        "width": high / low,
        "finite": bool(np.isfinite(case.answers.samples_for(**{metric: error}).value)),
    }


def on_tables(table: pl.DataFrame) -> Iterator[Row]:
    reported = table.filter(pl.col("group").is_in(list(REPORTED)))
    keys = "group", "use", "horizon"
    for (group, use, horizon), part in reported.sort(keys).group_by(keys, maintain_order=True):
        name, is_furthest = f"{group}, {use}, {horizon} times", horizon == HORIZONS[-1]
        yield from _accuracy(name, part, _GOALS[group] if is_furthest else 1)
        for metric, column in zip(REPORTED[group], ("covered", "second covered"), strict=True):
            detail = f"{len(part)} pilots"
            yield Row(f"{name}: {metric} covered", part[column].mean(), detail, 0.85, 0.95)
        if is_furthest:
            yield Row(f"{name}: median high/low", part["width"].median(), at_most=2.8)
    others = table.filter(~pl.col("group").is_in([*REPORTED, "simulator"]), horizon=HORIZONS[-1])
    for (group,), part in others.group_by("group", maintain_order=True):
        detail = f"mean miss {part[_OURS].mean():.3f}; {len(part)} pilots"
        yield Row(f"{group}, 16 times: covered", part["covered"].mean(), detail)
    if len(qm7 := table.filter(group="QM7", horizon=HORIZONS[-1])):
        yield Row("QM7, 16 times: mean miss", qm7[_OURS].mean(), at_most=0.4)


def _accuracy(name: str, part: pl.DataFrame, limit: float) -> Iterator[Row]:
    """The standard error treats each table as one draw."""
    tasks = part.drop_nulls().group_by("task").agg(pl.mean(_OURS, *BASELINES))
    if len(tasks) < 2:
        return
    means = tasks.drop("task").mean().row(0, named=True)
    best = min(BASELINES, key=means.get)
    error = (tasks[_OURS] - tasks[best]).std() / np.sqrt(len(tasks))
    detail = ", ".join(f"{method} {mean:.3f}" for method, mean in means.items())
    detail += f"; paired s.e. {error:.3f}; {len(tasks)} tables"
    yield Row(
        f"{name}: miss / the best baseline's", means[_OURS] / means[best], detail, None, limit
    )


def by_table(table: pl.DataFrame) -> pl.DataFrame:
    """Each method's mean miss at each table's furthest horizon."""
    real = table.filter(~pl.col("group").is_in(["simulator", "recast", "cut"]))
    furthest = real.filter(pl.col("horizon") == pl.max("horizon").over("task"))
    keys = "use", "group", "task", "horizon"
    return furthest.group_by(keys).agg(pl.mean(_OURS, *BASELINES, "covered")).sort(keys)


def on_simulators(table: pl.DataFrame, label: str = "") -> Iterator[Row]:
    for (use,), part in table.filter(group="simulator").group_by("use", maintain_order=True):
        near, name = part.filter(horizon=4), f"{use} simulators{label}"
        detail = f"{len(near)} pilots"
        yield Row(f"{name}, 4 times: MSE covered", near["covered"].mean(), detail, at_least=0.8)
        factor = np.exp(near[_OURS].median() / 2)
        yield Row(f"{name}, 4 times: median factor in RMSE", factor, at_most=2)
        for horizon in (4, 16):
            finite = part.filter(horizon=horizon)["finite"].mean()
            yield Row(f"{name}, {horizon} times: samples_for finite", finite, at_least=0.9)


def on_known_kernels(cache: Cache) -> Iterator[Row]:
    for kind in (Cosines, Process):
        found = [(t, cache.get(Job(known, t, 0))) for t in KNOWN if isinstance(t, kind)]
        hits = [_covered(task, Answers(seen, subject=None)) for task, seen in found if seen]
        for name in hits[0] if hits else ():
            share = np.mean([each[name] for each in hits])
            yield Row(f"{kind.__name__}: {name} covered", share, f"{len(hits)} pilots", 0.8)


def _covered(task: Cosines | Process, answers: Answers) -> dict[str, bool]:
    rate = 1 - 1 / (2 * task.r * task.q + 1)
    truths = {"q": task.q, "r": task.r, "noise_variance": task.sigma**2, "risk_exponent": rate}
    estimates = {name: getattr(answers, name) for name in truths}
    return {name: each.low <= truths[name] <= each.high for name, each in estimates.items()}
