"""What the default estimator learns and reports."""

import numpy as np
import pandas as pd
import plain
import polars as pl
import pytest
from numpy.testing import assert_allclose
from plain import rms

import spectrate as sr

RNG = np.random.default_rng(0)


def test_irrelevant_features_are_found_out():
    (X, y), (X_test, y_test) = plain.table(700, features=12), plain.table(1000, features=12, seed=1)
    model = sr.AutoKernelRidge().fit(X, y)
    assert rms(model.predict(X_test) - y_test) < 1.2 * plain.NOISE
    assert model.feature_importances_[:3].sum() > 0.97
    assert model.length_scale_[:3].max() < model.length_scale_[3:].min()


def test_a_full_metric_finds_an_oblique_direction():
    X = RNG.standard_normal((1500, 6))
    y = np.sin(X.sum(axis=1))
    model = sr.AutoKernelRidge().fit(X[:800], y[:800] + 0.1 * RNG.standard_normal(800))
    assert rms(model.predict(X[800:]) - y[800:]) < 0.1


def test_the_learned_kernel_can_be_used_again():
    X, y = plain.table()
    model = sr.AutoKernelRidge().fit(X, y)
    for copy in (
        model.with_learned_kernel(),
        sr.AutoKernelRidge(model.kernel_, model.length_scale_),
    ):
        assert_allclose(copy.fit(X, y).predict(X), model.predict(X), atol=1e-8)


def mixed_table(n):
    shop, size = RNG.integers(6, size=n), RNG.lognormal(size=n)
    days = RNG.integers(700, size=n)
    columns = {
        "order": [f"no. {i}" for i in range(n)],
        "shop": [f"shop {i}" for i in shop],
        "size": np.where(RNG.random(n) < 0.03, np.nan, size),
        "open": shop % 2 == 0,
        "day": np.datetime64("2020-01-01", "us") + days.astype("timedelta64[D]"),
    }
    return columns, np.sin(2 * shop) + np.log(size) + days / 700 + 0.1 * RNG.standard_normal(n)


def test_frames_need_no_pipeline():
    columns, y = mixed_table(500)
    frame = pd.DataFrame(columns)
    model = sr.AutoKernelRidge().fit(frame[:300], y[:300])
    predictions = model.predict(frame[300:])
    assert rms((predictions - y[300:])[frame["size"][300:].notna()]) < 0.2
    assert "Ignored 'order'" in model.notes_[0]
    assert model.feature_importances_[0] == 0
    assert_allclose(model.predict(pl.DataFrame(columns)[300:]), predictions)
    assert_allclose(model.predict(frame[300:].assign(extra=1).drop(columns="order")), predictions)
    assert rms(model.predict(frame[300:].assign(shop="new")) - y[300:]) < y.std()
    with pytest.raises(sr.InputError, match="in this order: 'shop', 'size'"):
        model.predict(frame[frame.columns[::-1]])


@pytest.mark.parametrize("log_target", [True, False])
def test_intervals_cover_cheap_and_dear_rows(log_target):
    (X, y), (X_test, y_test) = plain.table(1000, 0.1), plain.table(3000, 0.1, seed=1)
    model = sr.AutoKernelRidge(log_target=log_target).fit(X, np.exp(2 * y))
    low, high = model.predict_interval(X_test)
    covered = ((low < np.exp(2 * y_test)) & (np.exp(2 * y_test) < high))[
        plain.truth(X_test).argsort()
    ]
    assert 0.86 < covered.mean() < 0.94
    assert covered.reshape(5, -1).mean(axis=1).min() > 0.8
    assert low.min() > 0 or not log_target


def test_intervals_cover_with_few_rows():
    X_test, y_test = plain.table(2000, seed=9)
    models = [sr.AutoKernelRidge("matern12", 1).fit(*plain.table(150, seed=s)) for s in range(5)]
    low, high = np.stack([model.predict_interval(X_test) for model in models], axis=1)
    assert 0.86 < np.mean((low < y_test) & (y_test < high)) < 0.94


def test_the_classifier_streams_too():
    X, y = plain.table(6000)
    frame = pl.DataFrame(X).with_columns(y=np.where(y > 0, "up", "down"))
    model = sr.AutoKernelRidgeClassifier("rbf", 1, max_memory="5MB").fit(frame.lazy(), "y")
    assert model.solver_ == "nystrom"
    assert model.score(frame, frame["y"]) > 0.9


def test_intervals_widen_with_noise_and_distance():
    X, y = plain.table(800, noise=0, features=4)
    model = sr.AutoKernelRidge().fit(
        X, y + np.where(X[:, 3] > 0, 0.4, 0.05) * RNG.standard_normal(800)
    )

    def width(rows):
        return np.mean(np.diff(model.predict_interval(rows), axis=0))

    assert width(X[X[:, 3] > 1]) > 2 * width(X[X[:, 3] < -1])
    assert width(X + np.array([9, 9, 9, 0])) > 1.5 * width(X)
    with pytest.raises(sr.InputError, match="too few for the level"):
        model.predict_interval(X, 0.9999)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_calibrated(n_classes):
    X = RNG.standard_normal((4000, 3))
    logits = 2 * X[:, :n_classes]
    y = np.array(list("abc"))[(logits + RNG.gumbel(size=logits.shape)).argmax(axis=1)]
    model = sr.AutoKernelRidgeClassifier().fit(X[:800], y[:800])
    truth = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    confidence = model.predict_proba(X[800:]).max(axis=1)
    assert rms(model.predict_proba(X[800:]) - truth[800:]) < 0.07
    assert confidence.mean() == pytest.approx(model.score(X[800:], y[800:]), abs=0.04)


def test_weights_that_are_precisions_silence_noisy_rows():
    rng = np.random.default_rng(0)
    rows, weights = rng.uniform(-1, 1, (1200, 3)), np.where(np.arange(800) % 3, 1, 1e-8)
    truth = np.sin(3 * rows[:, 0]) + rows[:, 1] * rows[:, 2]
    seen = truth[:800] + rng.normal(0, 0.01 / np.sqrt(weights))
    model = sr.AutoKernelRidge().fit(rows[:800], seen, weights)
    assert rms(model.predict(rows[800:]) - truth[800:]) < 0.005
