import math

import numpy as np
import plain
import pytest

import spectrate as sr
from spectrate.solvers.search import Patience, Search


def minimise(error, start):
    search = Search(start, -40, 40, Patience(tolerance=1e-6))
    while (x := search.proposal()) is not None:
        search.record(x, error(x))
    return search.best


@pytest.mark.parametrize("start", np.linspace(-30, 30, 7))
def test_finds_the_minimum_from_afar(start):
    assert minimise(lambda x: math.hypot(x - 3, 1), start) == pytest.approx(3, abs=0.05)


def test_nan_never_wins_and_a_slope_ends_at_the_limit():
    assert -5 <= minimise(lambda x: math.nan if x < -5 else math.exp(x), 0) < -4.5
    assert minimise(lambda x: 50 + x, 0) == -40


@pytest.mark.parametrize("n_rows", [100, 600])
@pytest.mark.parametrize("noise", [1e-3, 0.2, 3])
def test_alpha_is_as_good_as_any_on_a_fine_grid(n_rows, noise):
    X, y = plain.table(n_rows, noise)
    values, vectors = np.linalg.eigh(plain.kernel("rbf", X, X))
    errors = [
        np.mean((vectors @ (vectors.T @ y / (values + a)) / (vectors**2 @ (1 / (values + a)))) ** 2)
        for a in np.logspace(-10, 4, 100)
    ]
    model = sr.AutoKernelRidge("rbf", 1, fit_intercept=False).fit(X, y)
    assert model.validation_mse_ == pytest.approx(min(errors), rel=0.006)
