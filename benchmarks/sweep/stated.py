"""Fits and predictions with everything given, against the same model in scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.sweep.cases import warm_up
from benchmarks.sweep.cells import FEATURES, ROWS, cell, generated

ALPHA, CENTRES = 0.1, 1000


def run(_data: Path) -> Iterator[Row]:
    warm_up()
    yield from both(f"{ROWS:,} rows", pair(), *generated())
    for rows in (50, 200, 1000, 8000):
        yield fit(f"{rows:,} rows", pair(), *generated(rows))
    for rows in (10_000, 100_000):
        yield fit(f"{rows:,} rows, {CENTRES:,} centres", with_centres(), *generated(rows))
    for features in (1, 100, 3000):
        yield from both(f"d = {features:,}", pair(features=features), *generated(features=features))
    yield from both("100 targets", pair(), *generated(targets=100))
    for kernel in ("laplacian", "matern12", "matern52"):
        yield fit(kernel, pair(kernel), *generated())
    yield from both("laplacian, d = 300", pair("laplacian", 300), *generated(features=300))
    for kernel in ("linear", "polynomial"):
        yield from both(kernel, pair(kernel), *generated())
    X, y = generated()
    gaussian = partial(rbf_kernel, gamma=0.5 / FEATURES)
    precomputed = ours("precomputed"), KernelRidge(ALPHA, kernel="precomputed")
    yield from both("precomputed", precomputed, gaussian(X), y)
    yield fit("a function as the kernel", (ours(gaussian), pair()[1]), X, y)


def ours(kernel, length_scale="auto"):
    return sr.AutoKernelRidge(kernel, length_scale, ALPHA, fit_intercept=False)


def pair(kernel="rbf", features=FEATURES):
    """Our estimator and scikit-learn's, for the same model."""
    scale = features if kernel == "laplacian" else np.sqrt(features)
    if kernel.startswith("matern"):
        return ours(kernel, scale), KernelRidge(ALPHA, kernel=Matern(scale, nu=int(kernel[-2]) / 2))
    scale = 1 if kernel == "linear" else scale
    gamma = {"rbf": 0.5 / scale**2, "laplacian": 1 / scale}.get(kernel, 1 / scale**2)
    return ours(kernel, scale), KernelRidge(ALPHA, kernel=kernel, gamma=gamma)


def with_centres():
    features = Nystroem(gamma=0.5 / FEATURES, n_components=CENTRES, random_state=0)
    theirs = make_pipeline(features, Ridge(ALPHA, fit_intercept=False, copy_X=False))
    return pair()[0].set_params(n_centers=CENTRES), theirs


def fit(name, models, X, y):
    return cell(f"Fit, {name}", "scikit-learn", *(partial(model.fit, X, y) for model in models))


def both(name, models, X, y):
    yield fit(name, models, X, y)
    new = X.copy()  # scikit-learn takes a short cut if it is given the very array that it fitted.
    yield cell(f"Predict, {name}", "scikit-learn", *(partial(m.predict, new) for m in models))
