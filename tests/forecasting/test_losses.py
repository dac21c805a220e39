"""Forecasts for labels, counts and rates, against what is known of their noise."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, kl_div

import spectrate as sr

N = 300
RNG = np.random.default_rng(0)
X, DRAWS, EXPOSURE = RNG.uniform(-2, 2, (N, 2)), RNG.random(N), RNG.uniform(0.5, 3, N)
SCORES = 2 * np.sin(X[:, 0]) + X[:, 1] / 2
COUNTS = RNG.poisson(EXPOSURE * np.exp(SCORES / 2))


def test_text_is_classified_and_its_losses_fall_towards_those_of_the_true_chances():
    chances = expit(SCORES)
    f = sr.forecast(X, np.where(chances > DRAWS, "yes", "no"))
    given = np.where(chances > DRAWS, chances, 1 - chances)
    assert f.at(16 * N) == f.at(16 * N, "log_loss")
    assert f.at(16 * N).low < -np.log(given).mean() < f.at(16 * N).high
    error = f.at(16 * N, "error")
    assert error.low < np.mean(given < 0.5) < error.high
    assert f.samples_for(error=error.value).value == pytest.approx(16 * N, abs=2)
    assert "log loss" in str(f)
    with pytest.raises(sr.InputError, match="metric must be 'log_loss', 'error'"):
        f.at(N, "mae")


def test_todays_error_is_the_classifiers_own():
    labels = np.digitize(SCORES + DRAWS, [-0.5, 1.5])
    model = sr.AutoKernelRidgeClassifier("rbf", 2.0)
    f = sr.forecast(X, labels, model)
    assert f.at(N).value == pytest.approx(model.fit(X, labels).validation_log_loss_, rel=0.05)


def test_a_pilot_without_a_mistake_does_not_promise_none():
    labels = np.arange(60) % 2
    f = sr.forecast(X[:60] + 9 * labels[:, None], labels, sr.AutoKernelRidgeClassifier("rbf", 5.0))
    assert 0.01 < f.at(60, "error").high <= 1


def test_a_rate_is_forecast_in_weighted_deviance():
    estimator = sr.AutoKernelRidge("rbf", 2.0, loss="poisson")
    f = sr.forecast(X, COUNTS / EXPOSURE, estimator, sample_weight=EXPOSURE)
    least = 2 * kl_div(COUNTS, EXPOSURE * np.exp(SCORES / 2)).sum() / EXPOSURE.sum()
    assert (
        f.floor("deviance").low < least < f.at(16 * N, "deviance").high < f.at(N, "deviance").high
    )


def test_a_few_separable_labels_promise_no_more_than_labels_can_tell():
    f = sr.forecast(X[:24], np.where(X[:24].sum(axis=1) > 0, "yes", "no"))
    assert f.gain(16 * 24).value > 16**-1.6


def test_a_class_that_some_parts_lack_is_forecast():
    f = sr.forecast(X, np.where(np.arange(N) < 2, "rare", "usual"))
    assert 0 < f.at(16 * N).low < -np.log(2 / N) * 2 / N < f.at(16 * N).high


def test_many_counts_share_the_squared_loss():
    assert sr.forecast(X, np.column_stack([COUNTS, COUNTS])).metrics == ("mse", "mae", "rmse")
    with pytest.raises(sr.InputError, match="one target at a time"):
        sr.forecast(X, np.column_stack([COUNTS, COUNTS]), sr.AutoKernelRidge(loss="poisson"))


def test_a_text_gains_more_than_its_present_scores_could():
    rng = np.random.default_rng(0)
    spellings = np.array(["".join(rng.choice(list("abdegiklmnoprstu"), 7)) for _ in range(200)])
    words = rng.integers(200, size=(N, 6))
    frame = pl.DataFrame({"note": [" ".join(spellings[row]) for row in words]})
    f = sr.forecast(frame, rng.normal(size=200)[words].sum(axis=1))
    assert f.gain(16 * N).value < 0.6
    assert 0 < f.to_dict()["amplitude"] < np.inf
