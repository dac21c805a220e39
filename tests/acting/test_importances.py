import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import spectrate as sr


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def test_error_bars_are_as_wide_as_the_scatter_about_the_true_shares():
    totals = np.array([0.5576, 0.4424, 0.2437])  # Sobol's total indices, in closed form.
    misses, errors = [], []
    for seed in range(4):
        X = np.random.default_rng(seed).uniform(-np.pi, np.pi, (600, 3))
        model = sr.AutoKernelRidge("rbf", 1.6, 1e-8).fit(X, ishigami(X))
        shares = model.feature_importances_
        assert shares[0] > shares[1] > shares[2]
        misses.append(shares - totals / totals.sum())
        errors.append(model.feature_importances_std_)
    assert np.max(errors) < 0.025
    assert 0.4 < np.sqrt(np.mean(np.square(misses) / np.square(errors))) < 2


def test_a_row_that_was_seen_often_counts_as_often():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"even": rng.integers(2, size=900), "rare": 1.0 * (rng.random(900) < 0.1)})
    model = sr.AutoKernelRidge("rbf", 1).fit(X, X.sum_horizontal() + rng.integers(2, size=900))
    assert_allclose(model.feature_importances_, np.array([0.25, 0.09]) / 0.34, atol=0.08)
