from functools import partial

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import spectrate as sr
from spectrate.solvers import iterative, nystrom

X_TEST, Y_TEST = plain.table(1500, seed=1)


@pytest.fixture
def ridge(device):
    return partial(sr.AutoKernelRidge, device=device)


@pytest.mark.parametrize(
    ("kernel", "alpha"), [("rbf", 0.1), ("matern12", 1e-12), ("matern52", 1e-8), ("linear", 1)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_iterative_agrees_with_direct(ridge, kernel, alpha, intercept):
    X, y = plain.table(500)
    Y, weights = np.column_stack([y, 1e6 * y**2, 0 * y]), np.linspace(0.2, 5, 500)
    exact, iterated = (
        ridge(kernel, 1, alpha * np.array([1, 1e3, 1]), solver, fit_intercept=intercept)
        .fit(X, Y, weights)
        .predict(X_TEST)
        for solver in ("direct", "iterative")
    )
    assert_allclose(iterated / [1, 1e6, 1], exact / [1, 1e6, 1], atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_nystrom_is_ridge_regression_on_its_centres(ridge, intercept):
    X, y = plain.table(400)
    weights = np.linspace(0.2, 5, 400)
    model = ridge("matern32", 1, 0.3, n_centers=40, fit_intercept=intercept).fit(X, y, weights)
    fitted = model._fitted.models[0]
    centres = fitted.expansion.centres + fitted.kernel.kernel.embed.features.centre

    def features(rows):
        return np.column_stack(
            [plain.kernel("matern32", rows, centres), np.full(len(rows), intercept)]
        )

    penalty = np.pad(0.3 * plain.kernel("matern32", centres, centres), (0, 1))
    design = features(X)
    solution = np.linalg.lstsq(design.T * weights @ design + penalty, design.T @ (weights * y))[0]
    assert (model.solver_, len(centres)) == ("nystrom", 40)
    assert_allclose(model.predict(X_TEST), features(X_TEST) @ solution, atol=1e-6)


def test_iterative_on_a_wide_table(ridge):
    X, y = plain.table(300, features=200)
    exact, iterated = (
        ridge("rbf", 20, 0.1, s).fit(X, y).predict(X) for s in ("direct", "iterative")
    )
    assert_allclose(iterated, exact, atol=1e-7)


@pytest.mark.parametrize(("n_rows", "kernel"), [(900, "rbf"), (3000, "auto")])
def test_nystrom_without_noise(n_rows, kernel):
    X = np.random.default_rng(2).standard_normal((n_rows, 3))
    model = sr.AutoKernelRidge(kernel, 1 if kernel == "rbf" else "auto", solver="nystrom")
    model.fit(X, plain.truth(X))
    assert plain.rms(model.predict(X_TEST) - plain.truth(X_TEST)) < 0.02


def test_few_centres_are_validated_as_such(ridge):
    model = ridge(n_centers=4).fit(*plain.table(300))
    assert model.validation_mse_ > 0.6 * plain.rms(model.predict(X_TEST) - Y_TEST) ** 2


def test_drift_in_float32_is_corrected(monkeypatch):
    X, y = plain.table(3000)
    product = iterative.Iterative.product
    monkeypatch.setattr(iterative.Iterative, "product", lambda *a: 1.1 * product(*a))
    exact, iterated = (
        sr.AutoKernelRidge("rbf", 1, 1, s).fit(X, y) for s in ("direct", "iterative")
    )
    assert plain.rms(iterated.predict(X_TEST) - exact.predict(X_TEST)) < 0.15 * plain.NOISE


def test_three_distinct_rows_and_ten_centres(ridge):
    X, y = (np.repeat(part, 10, axis=0) for part in plain.table(3))
    exact = ridge("rbf", 1, 0.1).fit(X, y).predict(X_TEST)
    assert_allclose(ridge("rbf", 1, 0.1, n_centers=10).fit(X, y).predict(X_TEST), exact, atol=1e-8)


@pytest.mark.parametrize("solver", ["iterative", "nystrom"])
@pytest.mark.parametrize("design", [None, "groups", "time"])
def test_tuned_fits_are_as_good_as_direct_and_honest(ridge, solver, design):
    X, y = plain.table(3200 if design is None else 900)
    extra = {design: np.arange(len(y)) // 3} if design else {}
    Y, Y_test = (np.column_stack([v, 100 * v]) for v in (y, Y_TEST))
    model = ridge("matern52", 1.5, solver=solver).fit(X, Y, np.full(len(y), 2), **extra)
    exact = ridge("matern52", 1.5).fit(X[:900], y[:900])
    errors = np.mean((model.predict(X_TEST) - Y_test) ** 2, axis=0)
    low, high = model.predict_interval(X_TEST)
    assert model.solver_ == solver
    assert np.all(errors / [1, 1e4] < 1.05 * plain.rms(exact.predict(X_TEST) - Y_TEST) ** 2)
    assert_allclose(model.validation_mse_, errors, rtol=0.3)
    assert 0.82 < np.mean((low < Y_test) & (Y_test < high)) < 0.97
    assert 0.5 < model.effective_dimension_[0] / exact.effective_dimension_ < 3


@pytest.mark.parametrize(("solver", "module"), [("iterative", iterative), ("nystrom", nystrom)])
def test_an_unfinished_solve_warns(ridge, monkeypatch, solver, module):
    monkeypatch.setattr(module, "_MOST_STEPS", 0)
    with pytest.warns(ConvergenceWarning, match=solver):
        model = ridge("rbf", 1, 0.1, solver).fit(*plain.table())
    assert np.isfinite(model.predict(X_TEST)).all()
