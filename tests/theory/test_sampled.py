"""Spectra measured on samples, where the operator's own are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import spectrate as sr
from spectrate.theory.sampled import lam_exponents, measure_spectrum

X = np.random.default_rng(0).random((300, 2))
BRIDGE = np.minimum(X[:, :1], X[:, 0]) - X[:, :1] * X[:, 0]


def test_the_brownian_bridge_is_measured_beyond_the_sample():
    measured, exact = sr.spectrum(BRIDGE, "precomputed"), sr.PowerLaw(2, np.pi**-2)
    lam = np.geomspace(1e-7, 1e-2, 6)
    assert_allclose(measured.effective_dimension(lam), exact.effective_dimension(lam), rtol=0.12)
    assert measured.is_power_law
    for answer in (
        lambda s: sr.RiskBound(s, 0.5).minimize(5000).bound,
        lambda s: sr.expected_risk(s, 0.5, n=5000).risk,
    ):
        assert answer(measured) == pytest.approx(answer(exact), rel=0.1)


@pytest.mark.parametrize(
    ("rows", "kernel", "rank"),
    [
        (X, "linear", 2),
        (X, sr.Polynomial(2), 6),
        (X.round(), "matern32", 4),
        (np.random.default_rng(0).normal(size=(60, 50)), "linear", 50),
        (np.ones((30, 1)), "rbf", 1),
        (np.vstack([X, X[:5]]), "matern32", np.inf),
        (X[:, :1], "rbf", np.inf),
    ],
)
def test_only_a_kernel_of_finite_rank_has_a_spectrum_that_ends(rows, kernel, rank):
    measured = sr.spectrum(rows, kernel)
    assert measured.rank == rank
    assert sr.RiskBound(measured, 0.5).minimize(1e6).bound > 0
    assert 0 < sr.expected_risk(measured, 0.5, n=1e6).risk < 0.01


def test_every_form_of_a_table_or_kernel_gives_the_same_spectrum():
    expected = sr.spectrum(X, "matern12", 0.5).eigenvalues(50)
    stated = sr.AutoKernelRidge("matern12", 0.5).fit(X, X[:, 0])
    for rows, kernel, scale in [
        (pd.DataFrame(X), "matern12", [0.5, 0.5]),
        (pl.DataFrame(X).lazy(), "matern12", 0.5),
        (X, lambda a, b: np.exp(-2 * np.linalg.norm(a[:, None] - b, axis=2)), 1),
        (X, stated.with_learned_kernel().kernel, 1),
    ]:
        assert_allclose(sr.spectrum(rows, kernel, scale).eigenvalues(50), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, "auto"), "learned from a target"),
        ((X, "rbf", "auto"), "learned from a target"),
        ((X, "matern"), "kernel must be one of"),
        ((X[:5],), "20 rows or more, not 5"),
        ((X[:, 0],), "rows and columns"),
        ((X, "precomputed"), "square"),
        ((BRIDGE, "precomputed", 2), "no use for length_scale"),
        ((-BRIDGE, "precomputed"), "positive semidefinite"),
        ((0 * X, "linear"), "zero on these rows"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(sr.InputError, match=message):
        sr.spectrum(*arguments)


@pytest.mark.parametrize("eigenvalues", [[0.0, 0.0], [1.0], [2.0, 1.0], [1.0] * 50, [3, 2, -1e-9]])
def test_any_sample_has_a_spectrum(eigenvalues):
    assert np.isfinite(measure_spectrum(np.array(eigenvalues)).effective_dimension(1e-3))


def test_the_measured_exponent_of_the_penalty_is_the_rate_laws():
    ranks = np.arange(1.0, 401)
    exponent = lam_exponents(ranks**-2, ranks[:, None] ** -1.5, np.zeros(1))
    assert exponent == pytest.approx(float(sr.rates(2, 0.5).lam_exponent), rel=0.02)
