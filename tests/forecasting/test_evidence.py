"""What a forecast makes of noise, of categories, of close pairs, of unlabelled rows and of time."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import poisson

import spectrate as sr
from spectrate.curves import fine
from spectrate.curves.pairs import Columns
from spectrate.curves.sampling import log_sampling_errors
from spectrate.curves.variance import Variances, log_bend
from spectrate.theory.risk import effective_ridge
from spectrate.theory.sampled import SampledSpectrum

N = 200
STATED = sr.AutoKernelRidge("matern52", length_scale=1.0)
RNG = np.random.default_rng(0)
X, NOISE = RNG.random((N, 2)), RNG.normal(size=N)
SIGNAL = np.sin(5 * X[:, 0]) * X[:, 1]


def test_a_floor_is_claimed_only_on_evidence_of_noise():
    exact, noisy = (sr.forecast(X, SIGNAL + size * NOISE, STATED) for size in (0, 0.1))
    assert exact.floor().value < exact.at(N).value / 100
    assert math.isfinite(exact.samples_for(exact.at(N).value / 100).value)
    assert noisy.floor().low < 0.01 < noisy.floor().high < 2 * noisy.floor().low


@pytest.mark.parametrize("stated", [0, 0.005, 0.01, 1.0])
def test_a_stated_noise_is_the_floor(stated):
    f = sr.forecast(X, SIGNAL + 0.1 * NOISE, STATED, noise_variance=stated)
    assert_allclose(f.noise_variance, stated)
    assert f.at(N).value > f.at(16 * N).value > stated
    assert any("far above" in note for note in f.notes) == (stated == 1)


def test_a_stated_noise_does_not_hide_what_a_kernel_cannot_express():
    f = sr.forecast(X, SIGNAL, sr.AutoKernelRidge("linear", 1.0), noise_variance=0)
    assert f.floor().value > 0.8 * f.at(N).value


def test_a_curve_ends_once_each_level_is_known():
    rng = np.random.default_rng(1)
    level = rng.integers(30, size=300)
    y = rng.normal(size=30)[level] + 0.1 * rng.normal(size=300)
    f = sr.forecast(pd.DataFrame({"region": [f"r{i}" for i in level]}), y)
    assert f.spectrum.rank == 29
    assert f.at(4800).value == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_close_pairs_tell_fine_structure_from_noise(is_discrete):
    def log_odds(residuals):
        left_out = fine.LeftOut(residuals[:, None], SIGNAL[:, None], np.eye(N))
        return logsumexp(fine.log_odds(Columns.of(X, 0), left_out, is_discrete))

    assert log_odds(np.random.default_rng(1).normal(size=150)[(150 * X[:, 1]).astype(int)]) > 3
    assert log_odds(NOISE) < 1
    assert log_odds(np.expm1(NOISE) * np.exp(3 * SIGNAL)) < 1


@pytest.mark.parametrize("multiple", [1, 16, 1000])
def test_what_fine_structure_leaves_equals_the_sum_over_peers(multiple):
    peers = np.arange(3000)
    unknown = 1 / (1 + peers * fine.SHARES / (1 - fine.SHARES))
    chances = poisson.pmf(peers[:, None], multiple * fine.PEERS)
    expected = 1 - fine.SHARES + fine.SHARES * (unknown @ chances)
    assert_allclose(fine.remaining(multiple), expected, rtol=0.02)


def test_the_doubt_about_normal_errors_is_their_standard_error():
    losses = np.random.default_rng(0).normal(size=2000) ** 2
    assert log_sampling_errors(losses, None, 2000).std() == pytest.approx(
        math.sqrt(2 / 2000), rel=0.25
    )


def test_the_variance_on_unlabelled_rows_matches_a_dense_process():
    pool = np.random.default_rng(1).random((100, 2)) + 0.3
    estimator = sr.AutoKernelRidge("rbf", 0.5, alpha=0.01, fit_intercept=False)
    f = sr.forecast(X, SIGNAL + 0.1 * NOISE, estimator, unlabelled=pool)
    kernel = estimator.fit(X, SIGNAL).kernel_
    precision, cross = np.linalg.inv(kernel(X) + 0.01 * np.eye(N)), kernel(pool, X)
    variances = 1.01 - np.sum(cross @ precision * cross, axis=1)
    assert_allclose(f.evidence.pool.values, variances.mean(), rtol=1e-6)
    assert_allclose(f.evidence.variances.values[-1], np.mean(1 / precision.diagonal()), rtol=1e-6)


def test_unlabelled_rows_far_from_the_pilot_raise_the_error_until_they_are_labelled():
    rng, y = np.random.default_rng(1), SIGNAL + 0.1 * NOISE
    alone = sr.forecast(X, y, STATED)
    alike = sr.forecast(X, y, STATED, unlabelled=rng.random((900, 2)))
    wider = sr.forecast(X, y, STATED, unlabelled=2 * rng.random((900, 2)))
    assert alike.at(4 * N).value == pytest.approx(alone.at(4 * N).value, rel=0.05)
    assert wider.at(N).value > 3 * alone.at(N).value
    assert wider.at(4 * N).value == pytest.approx(alone.at(4 * N).value, rel=0.2)


def test_more_rows_from_the_past_do_not_remove_drift():
    rng = np.random.default_rng(0)
    rows, time = rng.random((1000, 2)), rng.random(1000)
    y = np.sin(5 * rows[:, 0]) + 2 * time**3 + 0.1 * rng.normal(size=1000)
    shuffled = sr.forecast(rows[:N], y[:N], STATED)
    later = sr.forecast(rows[:N], y[:N], STATED, time=time[:N])
    assert later.at(16 * N).low > 2 * shuffled.at(16 * N).value
    assert any("change over time" in note for note in later.notes)
    check = sr.backtest(rows, y, N, STATED, time=time)
    assert check.test_rows == 200
    assert check.trials[-1].error("mse").low > 2 * shuffled.at(4 * N).value


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_variance": -1}, "0 or more"),
        ({"noise_variance": "none"}, "0 or more"),
        ({"unlabelled": X[:, :1]}, "unlabelled rows cannot be used: X has 1 features"),
        ({"unlabelled": X[:3]}, "20 of them or more, not 3"),
        ({"unlabelled": X[:, 0]}, "rows and columns"),
        ({"time": np.zeros(N)}, "single value"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.forecast(X, SIGNAL, STATED, **options)


def test_two_rows_of_one_thing_coincide_whatever_their_other_columns():
    rng = np.random.default_rng(0)
    features = rng.random((N, 12))
    features[-10:, :6] = features[:10, :6]
    first, second = Columns.of(features, 0).coinciding()
    assert sorted(zip(first[:10], second[:10], strict=True)) == [(i, N - 10 + i) for i in range(10)]


def test_alike_labels_of_alike_rows_are_no_structure():
    chances = 0.1 + 0.8 * X[:, 0]
    residuals = (np.random.default_rng(1).random(N) < chances) - chances
    left_out = fine.LeftOut(residuals[:, None], chances[:, None], np.eye(N))
    assert logsumexp(fine.log_odds(Columns.of(X, 0), left_out, is_discrete=True)) < 1


def test_the_bend_is_small_where_the_spectrum_is_right_and_shows_an_early_end():
    law, sizes, alpha = sr.Measured([1.0], 1.5), np.array([125.0, 250, 375, 500]), 0.01
    spectrum = SampledSpectrum(law.eigenvalues(50), law, law.q)
    own = Variances(sizes, sizes * effective_ridge(spectrum, sizes, alpha / sizes), alpha)
    assert_allclose(log_bend(own, spectrum, np.array([500.0, 8000])), 0, atol=0.1)
    ending = Variances(sizes, own.values[-1] * (0.9 + 50 / sizes), alpha)
    assert log_bend(ending, spectrum, np.array([8000.0])) > 0.5


def test_an_exact_function_is_not_forecast_far_below_rounding():
    smooth = np.cos(X.sum(axis=1))
    new = np.random.default_rng(1).random((1000, 2))
    actual = np.mean(
        (sr.AutoKernelRidge().fit(X, smooth).predict(new) - np.cos(new.sum(axis=1))) ** 2
    )
    assert sr.forecast(X[:50], smooth[:50]).at(N).value > actual / 1e3


def test_drift_is_measured_on_a_target_with_bounds():
    time = np.linspace(0, 1, N)
    grades = np.clip(np.round(105 + 8 * time**3 + SIGNAL + NOISE / 2), 104, 110)
    free, bounded = (sr.forecast(X, y, time=time) for y in (grades - grades.mean(), grades))
    assert bounded.evidence.drift == pytest.approx(free.evidence.drift, abs=0.05)
    assert bounded.evidence.drift > 0.5
