"""The same jobs on arrays, Polars and pandas. The models are small, so that overheads show."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.sweep.cases import PICKS, Case, answers, warm_up
from benchmarks.sweep.cells import ROWS, best_time, cell, cost
from benchmarks.sweep.stated import pair

FITTED_ROWS, MANY_ROWS = 200, 30_000


def run(_data: Path) -> Iterator[Row]:
    warm_up()
    X, y = Case().table(ROWS)
    for kind, rows in interfaces(X).items():
        yield one_row(kind, [model.fit(rows, y) for model in pair()], rows)
    yield from with_a_category()
    yield with_text()
    for case in Case(FITTED_ROWS), Case(FITTED_ROWS, classes=3):
        yield from against_arrays(case)


def interfaces(frame):
    pandas = pd.DataFrame({column.name: column.to_numpy() for column in frame})
    return {"array": frame.to_numpy(order="c"), "Polars": frame, "pandas": pandas}


def one_row(name, models, rows):
    jobs = (partial(model.predict, rows[:1]) for model in models)
    return cell(f"Predict one row, {name}", "scikit-learn", *jobs)


def with_a_category():
    X, y = Case(levels=30).table(ROWS)
    frame, (ours, ridge) = interfaces(X)["pandas"], pair()
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    models = ours, make_pipeline(encode.set_params(sparse_threshold=0), ridge)
    yield cell("Fit, with a category", "a pipeline", *(partial(m.fit, frame, y) for m in models))
    yield one_row("with a category", models, frame)


def with_text():
    X, y = Case(words=20).table(1001)
    frame, (ours, ridge) = interfaces(X)["pandas"], pair()
    models = [model.fit(frame[1:], y[1:]) for model in (ours, with_words(ridge))]
    return one_row("with text", models, frame)


def with_words(model):
    encode = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    return make_pipeline(encode, model)


def against_arrays(case):
    X, y = case.table(MANY_ROWS)
    times = {kind: measured(case, rows, y) for kind, rows in interfaces(X).items()}
    for job, usual in times.pop("array").items():
        slower = max(times, key=lambda kind: times[kind][job])
        name = f"{'Classes' if case.classes else 'Numbers'}, {job}, {slower} (the slower frame)"
        yield cost(name, "an array's", times[slower][job], usual, 2)


def measured(case, X, y):
    model, pilot = case.estimator(), (X[: case.rows], y[: case.rows])
    jobs = {"fit": partial(model.fit, *pilot)}
    jobs |= {name: partial(answer, X) for name, answer in answers(model).items()}
    if not case.classes:
        jobs["explain"] = partial(model.explain, X[:1])
        jobs["next_rows"] = partial(model.next_rows, X[:1000], PICKS)
        jobs["forecast"] = partial(sr.forecast, *pilot)
    return {name: best_time(job) for name, job in jobs.items()}
