"""Each solver's variances, against a dense Gaussian process."""

import pickle

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

import spectrate as sr

NEW = 1.3 * plain.table(200, seed=1)[0]  # Some lie outside the training rows.


def process_deviations(model):
    """Of a new observation, in the kernel's units."""
    return (model.predict(NEW, return_std=True)[1] ** 2 / model._fitted.models[0].amplitudes) ** 0.5


def dense_deviations(name, X, alpha, weights, intercept=True):
    K, cross = plain.kernel(name, X, X), plain.kernel(name, NEW, X)
    return np.sqrt(
        plain.variance(K, cross, alpha / weights, intercept) + alpha / np.median(weights)
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_direct_variances_are_exact(device, intercept):
    (X, y), weights, alphas = plain.table(), np.linspace(0.5, 3, 240), [0.3, 1e-4]
    model = sr.AutoKernelRidge("matern52", 1, alphas, fit_intercept=intercept, device=device)
    found = process_deviations(model.fit(X, np.column_stack([y, y**2]), weights))
    expected = [dense_deviations("matern52", X, alpha, weights, intercept) for alpha in alphas]
    assert_allclose(found.T, expected, rtol=1e-7)


def test_an_unvalidated_deviation_is_scikit_learns_at_the_likeliest_amplitude():
    X, y = plain.table()
    ours = sr.AutoKernelRidge("matern32", 2, 0.1, fit_intercept=False).fit(X, y)
    kernel = Matern(2) + WhiteKernel(0.1)
    amplitude = y @ np.linalg.solve(kernel(X), y) / len(y)
    theirs = GaussianProcessRegressor(amplitude * kernel, optimizer=None).fit(X, y)
    assert_allclose(ours.predict(NEW, True), theirs.predict(NEW, True), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("solver", "name", "alpha", "tolerance"),
    [
        ("iterative", "matern32", 0.1, 0.05),
        ("iterative", "laplacian", 0.01, 0.1),
        ("iterative", "rbf", 0.05, 0.05),
        ("nystrom", "rbf", 0.1, 0.1),
        ("nystrom", "matern32", 0.01, 0.1),
    ],
)
def test_large_solvers_deviations_are_near(device, solver, name, alpha, tolerance):
    (X, y), weights = plain.table(1500, noise=alpha), np.linspace(0.5, 2, 1500)
    model = sr.AutoKernelRidge(name, 1, alpha, solver, device=device).fit(X, y, weights)
    ratios = process_deviations(model) / dense_deviations(name, X, alpha, weights)
    assert np.abs(ratios - 1).mean() < tolerance / 2
    assert np.quantile(np.abs(ratios - 1), 0.9) < tolerance


def test_many_alphas_share_a_few_factors_and_none_is_pickled():
    (X, y), alphas = plain.table(), np.geomspace(0.05, 0.2, 12)
    model = sr.AutoKernelRidge("rbf", 1, alphas).fit(X, np.tile(y[:, None], 12))
    size = len(pickle.dumps(model))
    expected = [dense_deviations("rbf", X, alpha, np.ones(240)) for alpha in alphas]
    assert_allclose(process_deviations(model).T, expected, rtol=0.04)
    assert len(pickle.dumps(model)) < size + 8 * len(X)
