from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_legendre, roots_legendre

import spectrate as sr
from spectrate.kernels.stated import NAMED
from spectrate.theory.typesetting import closed_constant, formula

RESIDUALS = {  # as functions of μ/λ
    "ridge": lambda x: 1 / (1 + x),
    "tikhonov-3": lambda x: (1 + x) ** -3,
    "gradient-flow": lambda x: np.exp(-x),
    "gradient-descent": lambda x: (1 - x / 1e7).clip(0) ** 1e7,
    "cut-off": lambda x: 1.0 * (x < 1),
}


def arc_cosine(angle):
    return np.sin(angle) + (np.pi - angle) * np.cos(angle)


def matern(order, polynomial):
    def kernel(angle):
        distance = np.sqrt(2 * order) * 2 * np.sin(angle / 2)
        return np.polyval(polynomial, distance) * np.exp(-distance)

    return kernel


KERNELS = {  # on the sphere, as functions of the angle
    "matern12": matern(0.5, [1]),
    "matern32": matern(1.5, [1, 1]),
    "matern52": matern(2.5, [1 / 3, 1, 1]),
    "relu-nngp": arc_cosine,
    "relu-ntk": lambda angle: arc_cosine(angle) + (np.pi - angle) * np.cos(angle),
}


def test_numbers_are_read_by_their_spelling():
    assert sr.rates(1.1, np.float64(0.1)) == sr.rates("11/10", Fraction(1, 10))


def test_ridge_saturates_and_other_filters_go_further():
    ridge = sr.rates(2, 3)
    assert ridge.risk_exponent == Fraction(4, 5)
    assert sr.rates(2, 3, "tikhonov-2").risk_exponent == Fraction(8, 9)
    assert ridge.unsaturated.risk_exponent == Fraction(12, 13)
    assert sr.rates(2, 3, "gradient-flow").risk_exponent == Fraction(12, 13)


@pytest.mark.parametrize(
    ("tried", "bias", "variance", "dominant", "inverted"),
    [
        ("1/2", "1/2", "3/4", "bias", False),
        ("1/3", "1/3", "5/6", "bias", True),
        ("2/3", "2/3", "2/3", None, False),
        (1, "1", "1/2", "variance", False),
    ],
)
def test_check_orders_both_terms(tried, bias, variance, dominant, inverted):
    check = sr.rates(2, "1/2").check(tried)
    assert (check.bias_exponent, check.variance_exponent) == (Fraction(bias), Fraction(variance))
    assert (check.dominant, check.balanced, check.inverted_q) == (dominant, not dominant, inverted)


def test_minimizer_takes_r_as_given():
    lams = sr.rates(3, 2).minimizer(A=2, B=5, n=100) * np.array([0.999, 1, 1.001])
    assert np.argmin(2 * lams**4 + 5 / 100 * lams ** (-1 / 3)) == 1


@pytest.mark.parametrize("name", RESIDUALS)
@pytest.mark.parametrize("r", [0.3, 1, 4])
def test_sharp_constants_match_the_filter_itself(name, r):
    best = sr.rates(3, r, name).sharp_minimum(n=1e30, c=2, radius=3, sigma=2)
    eigenvalues = np.geomspace(best.lam / 100, 2, 100_000)
    worst = np.max(9 * eigenvalues ** (2 * r) * RESIDUALS[name](eigenvalues / best.lam) ** 2)
    assert_allclose(best.squared_bias, worst, rtol=0.01)
    x = np.linspace(0.02, 50, 100_000)  # j in units of (c/λ)^(1/q)
    learned = 0.02 + np.trapezoid((1 - RESIDUALS[name](x**-3)) ** 2, x)
    variance = 4 * best.lam / best.alpha * learned * (2 / best.lam) ** (1 / 3)
    assert_allclose(best.variance, variance, rtol=1e-3)


def test_minimax_risk_is_that_of_pinskers_filter():
    weights = (2 * np.arange(1.0, 10_000) ** -2) ** -0.75
    kept = np.maximum(1 - weights / weights[2000], 0)
    noise = 3**2 / np.sum(weights * (weights[2000] - weights).clip(0))
    assert_allclose(sr.rates(2, 0.75).minimax_risk(1 / noise, 2, 3), noise * kept.sum(), rtol=1e-3)


def test_norm_exponent_is_that_of_the_sequence_model():
    rates, j = sr.rates(3, 0.75), np.arange(1.0, 100_000)

    def error(n):
        lam = n ** -float(rates.lam_exponent)
        return np.sum(j**1.5 * (j**-5.5 * lam**2 + j**-6 / n) / (j**-3 + lam) ** 2)

    assert_allclose(np.log10(error(1e12) / error(1e13)), float(rates.norm_exponent(0.5)), atol=0.01)


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_decay_matches_the_eigenvalues_on_a_sphere(name):
    nodes, weights = roots_legendre(200)
    angle, degrees = np.pi / 2 * (nodes + 1), np.array([30, 60])
    # By Funk and Hecke, degree k has this eigenvalue, at a rank of about (k + 1/2)².
    harmonics = eval_legendre(degrees[:, None], np.cos(angle))
    eigenvalues = harmonics @ (KERNELS[name](angle) * np.sin(angle) * weights)
    slope = np.diff(np.log(eigenvalues)) / np.diff(2 * np.log(degrees + 0.5))
    assert_allclose(-slope, float(sr.kernel_decay(name, 2)), atol=0.02)


@pytest.mark.parametrize(
    ("q", "text"),
    [("2", "π/2"), ("3", "2π/(3√3)"), ("3/2", "4π/(3√3)"), ("4", "π/(2√2)"), ("6", "π/3")],
)
def test_closed_forms(q, text):
    assert closed_constant(Fraction(q)).text == text
    assert f"= {text} ≈" in str(sr.rates(q, 1).derivation())


def test_formulas_become_latex():
    latex = formula("λ* ≈ 2e-05·n^(-q/(2rq+1))").latex
    assert latex == r"\lambda_* \approx 2\times 10^{-5}\cdot n^{-q/(2rq+1)}"
    for given in ({"check": "1/3"}, {"c": (1, 2)}):
        derivation = sr.rates(3, 2).derivation(n=1e6, goal_risk=1e-5, **given)
        assert derivation.latex().isascii()
        assert derivation._repr_markdown_().count("$$") > 10


@pytest.mark.parametrize(
    ("q", "r", "saturation", "fast"), [(2, 2, True, False), (3, 0.25, False, True), (2, 0.25, 0, 0)]
)
def test_caveats_appear_where_they_apply(q, r, saturation, fast):
    caveats = " ".join(sr.rates(q, r).derivation().to_dict()["caveats"])
    assert ("Saturation" in caveats, "faster than 1/n" in caveats) == (saturation, fast)
    assert "not a prediction" in caveats


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (1 / 3, "1/3"),
        (1 + 2 / 3, "5/3"),
        (0.1 + 0.2, "3/10"),
        (np.float32(1 / 3), "1/3"),
        (np.float32(0.123), "123/1000"),
        (0.333333, "333333/1000000"),
        (1e-30, "1e-30"),
        ("0.3333333333333333", "0.3333333333333333"),
    ],
)
def test_a_float_is_the_fraction_that_was_meant(value, meant):
    assert sr.rates(2, value).r == Fraction(meant)


@pytest.mark.parametrize("name", NAMED)
def test_each_kernel_of_the_estimator_has_its_decay_or_a_reason(name):
    decays = {"laplacian": 2} | {f"matern{k}2": 1 + Fraction(k, 3) for k in (1, 3, 5, 7)}
    if name in decays:
        assert sr.kernel_decay(name, 3) == decays[name]
    else:
        with pytest.raises(sr.InputError, match="eigenvalues"):
            sr.kernel_decay(name, 3)
