"""Everything that tunes itself, against what a scikit-learn user would do in its place."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import polars as pl
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.inspection import partial_dependence
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, learning_curve
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVC

import spectrate as sr
from benchmarks import tables
from benchmarks.harness import Row, speedup, timed
from benchmarks.sweep.cases import EXPLAINED_ROWS, PICKS, Case, answers, warm_up
from benchmarks.sweep.cells import FEATURES, ROWS, best_time, cell, cost, generated
from benchmarks.sweep.frames import with_words
from benchmarks.sweep.stated import pair


def run(_data: Path) -> Iterator[Row]:
    warm_up()
    for rows in (50, 500):
        yield tuned_alpha(rows)
    for rows in (50, 300):
        yield defaults("a Gaussian process", gaussian_process, rows)
    for rows, features in (ROWS, FEATURES), (ROWS, 100), (50_000, FEATURES):
        yield defaults("boosting", boosting, rows, features)
    yield from other_targets()
    yield from classifier()
    yield from doubts()
    yield from acting()
    yield model_files()


def tuned_alpha(rows):
    grid = GridSearchCV(
        KernelRidge(kernel="rbf", gamma=0.5 / FEATURES), {"alpha": np.logspace(-6, 2, 17)}
    )
    models, (X, y) = (sr.AutoKernelRidge("rbf", FEATURES**0.5), grid), generated(rows)
    return cell(f"Tune α, {rows:,} rows", "GridSearchCV", *(partial(m.fit, X, y) for m in models))


def gaussian_process(X, y):
    """What scikit-learn offers to learn a scale for each column, and the noise."""
    kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore"):  # It warns of each column that it finds idle.
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X.to_numpy(), y)
    return lambda rows: model.predict(rows.to_numpy())


def boosting(X, y):
    return trees().fit(X, y).predict


def trees(loss="squared_error"):
    return HistGradientBoostingRegressor(
        loss, max_iter=500, learning_rate=0.05, early_stopping=True
    )


def defaults(peer, fit_peer, rows, features=FEATURES):
    X, y = generated(rows + 2000, features)
    X, y, X_test, y_test = tables.split(pl.DataFrame(X), y, rows)
    repeats = 2 if rows <= 100 else 1
    seconds, model = timed(partial(sr.AutoKernelRidge().fit, X, y), repeats)
    their_seconds, predict = timed(partial(fit_peer, X, y), repeats)
    ratio = tables.mse(model.predict(X_test), y_test) / tables.mse(predict(X_test), y_test)
    name = f"Defaults, {rows:,} × {features:,}, against {peer}"
    return speedup(name, seconds, their_seconds, 1, f"{ratio:.2f} of its MSE")


def other_targets():
    for name, case, peer, theirs in (
        ("counts", Case(counts=True), "boosting", trees("poisson")),
        ("text", Case(words=20), "tf-idf and RidgeCV", with_words(RidgeCV())),
        ("3 targets", Case(targets=3), "a fit of each", MultiOutputRegressor(sr.AutoKernelRidge())),
    ):
        X, y = case.table(case.rows)
        fits = (partial(model.fit, X, y) for model in (case.estimator(), theirs))
        yield cell(f"Defaults, {name}, {case.rows:,} rows", peer, *fits)


def classifier():
    X, y = generated()
    grid = GridSearchCV(SVC(gamma=0.5 / FEATURES), {"C": [0.1, 1, 10]}, cv=3)
    ours = sr.AutoKernelRidgeClassifier("rbf", FEATURES**0.5)
    theirs, peer = CalibratedClassifierCV(grid, cv=3, ensemble=False), "a tuned, calibrated SVC"
    yield cell("Classify", peer, *(partial(model.fit, X, y > 0) for model in (ours, theirs)))
    for name, answer in answers(ours).items():
        yield cell(name, peer, partial(answer, X), partial(theirs.predict_proba, X))


def doubts():
    X, y = generated()
    ours = sr.AutoKernelRidge("rbf", FEATURES**0.5).fit(X, y)
    theirs = GaussianProcessRegressor(Matern(FEATURES**0.5, nu=np.inf), alpha=0.1, optimizer=None)
    predict = partial(theirs.fit(X, y).predict, return_std=True)
    for name, answer in answers(ours).items():
        for size, rows in (f"{ROWS:,} rows", X), ("one row", X[:1]):
            if name != "predict":
                jobs = partial(answer, rows), partial(predict, rows)
                yield cell(f"{name}, {size}", "a Gaussian process", *jobs)


def acting():
    (X, y), pool = generated(1000), generated(5000)[0][1000:]
    fit, model = timed(partial(sr.AutoKernelRidge().fit, X, y))
    plain = partial(partial_dependence, model, X, [0], grid_resolution=48)
    yield cell("effect", "partial_dependence", partial(model.effect, 0), plain)
    for name, job in (
        (f"explain {EXPLAINED_ROWS} rows", partial(model.explain, pool[:EXPLAINED_ROWS])),
        (f"next_rows, {PICKS} of {len(pool):,}", partial(model.next_rows, pool, PICKS)),
    ):
        yield cost(name, "the fit's", best_time(job), fit, 3)
    curve = partial(learning_curve, sr.AutoKernelRidge(), X, y, cv=3)
    forecast = partial(sr.forecast, X, y)
    yield cell("Forecast, 1,000 rows", "learning_curve", lambda: forecast().at(16_000), curve)


def model_files():
    ours, theirs = (model.fit(*generated()) for model in pair())
    with TemporaryDirectory() as folder:
        our_file, their_file = Path(folder, "ours"), Path(folder, "theirs")
        return cell(
            "Save and load",
            "joblib",
            lambda: (ours.save(our_file), sr.load(our_file)),
            lambda: (joblib.dump(theirs, their_file), joblib.load(their_file)),
        )
