"""Each job on each kind of table, and again with ten times as much of one thing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import spectrate as sr
from benchmarks.harness import Row, peak_memory, timed
from benchmarks.sweep.cases import NEW_ROWS, Case, actions, answers, warm_up
from benchmarks.sweep.cells import cost

GROWN = (
    ("Few numbers", Case(rows=150), "rows"),
    ("Numbers", Case(), "rows"),
    ("Numbers", Case(), "columns"),
    ("A category", Case(levels=30), "levels"),
    ("Text", Case(words=20), "rows"),
    ("Text", Case(words=20), "words"),
    ("Two targets", Case(rows=700, targets=2), "targets"),
    ("Counts", Case(counts=True), "rows"),
    ("Five classes", Case(classes=5), "rows"),
    ("Five classes", Case(classes=5), "classes"),
)


def run(_data: Path) -> Iterator[Row]:
    warm_up()
    for kind, case, size in GROWN:
        yield from growth(kind, case, size)


def growth(kind: str, case: Case, size: str) -> Iterator[Row]:
    more = 10 * getattr(case, size)
    usual, grown = measured(case), measured(replace(case, **{size: more}))
    for job, (seconds, megabytes) in grown.items():
        name, note = f"{kind}, {more:,} {size}, {job}", f"; {megabytes} MB against {usual[job][1]}"
        yield cost(name, "a tenth's", seconds, usual[job][0], 10, note)


@cache
def measured(case: Case) -> dict[str, tuple[float, int]]:
    """The seconds and megabytes of each job's first run, with what it prepares for later ones."""
    (X, y), model, n = case.table(case.rows + NEW_ROWS), case.estimator(), case.rows
    jobs = {"fit": partial(model.fit, X[:n], y[:n])}
    if case.targets == 1 and n <= Case.rows:
        jobs["forecast"] = lambda: sr.forecast(X[:n], y[:n], case.estimator()).at(10 * n)
    found = {}
    with TemporaryDirectory() as folder:
        methods = answers(model) | actions(model, Path(folder))
        jobs |= {name: partial(method, X[n:]) for name, method in methods.items()}
        for name, job in jobs.items():
            size, (seconds, _) = peak_memory(partial(timed, job))
            found[name] = seconds, size // 10**6
    return found
