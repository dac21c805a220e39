"""Ordinary inputs that kernel tools get wrong, under default settings."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose
from plain import NOISE, rms

import spectrate as sr

X, Y = plain.table()
X_TEST, Y_TEST = plain.table(1000, seed=1)
RNG = np.random.default_rng(2)


def fit(X, y, *arguments, **keywords):
    return sr.AutoKernelRidge().fit(X, y, *arguments, **keywords)


def predict(X=X, y=Y, X_test=X_TEST, **keywords):
    return fit(X, y, **keywords).predict(X_test)


@pytest.fixture(scope="module")
def clean():
    return predict()


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e4), (1e-9, 0), (1e9, 0)])
def test_target_units(clean, scale, shift):
    assert_allclose((predict(y=scale * Y + shift) - shift) / scale, clean, atol=1e-7)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + np.array([1e9, 0, 0]),
        lambda X: X * [1e-3, 1, 1e3],
        lambda X: X.astype(np.float32),
        lambda X: np.round(1e6 * X).astype(int),
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
    ],
)
def test_feature_units_and_constant_columns(clean, change):
    assert rms(predict(change(X), Y, change(X_TEST)) - clean) < 0.05 * NOISE


def test_outlier_and_skew(clean):
    wild = X.copy()
    wild[0, 0] = 1e5
    skewed = predict(np.exp(2 * X), Y, np.exp(2 * X_TEST))
    assert max(rms(p - Y_TEST) for p in (predict(wild), skewed)) < 1.15 * rms(clean - Y_TEST)


def test_row_order(clean):
    assert_allclose(predict(X[Y.argsort()], np.sort(Y)), clean, atol=1e-12)


@pytest.mark.parametrize(("copied", "jitter"), [(80, 0), (240, 0), (240, 1e-6)])
def test_copied_rows(clean, copied, jitter):
    rows = np.r_[:240, :copied]
    wobble = jitter * RNG.standard_normal((len(rows), 4))
    model = fit(X[rows] + wobble[:, :3], Y[rows] + wobble[:, 3])
    error = rms(model.predict(X_TEST) - Y_TEST)
    assert error < 1.05 * rms(clean - Y_TEST)
    assert 0.85 * fit(X, Y).validation_mse_ < model.validation_mse_ < 1.15 * error**2


@pytest.mark.parametrize("kind", ["jittered", "exact", "numbered", "coarse"])
def test_copies_of_any_kind_do_not_flatter(kind):
    rows, y = (
        (np.round(2 * X[:120]), np.round(2 * Y[:120])) if kind == "coarse" else (X[:30], Y[:30])
    )
    copies = rows.repeat(12, axis=0)
    copies += 1e-6 * RNG.standard_normal(copies.shape) * (kind == "jittered")
    if kind == "numbered":
        copies = np.column_stack([copies, RNG.permutation(len(copies))])
    assert fit(copies, y.repeat(12)).validation_mse_ > 0.6 * fit(rows, y).validation_mse_


def test_weights_on_coarse_data_are_not_replicates():
    rows, y = np.round(1.5 * X), np.round(2 * Y)
    for weights in (np.r_[0.01, np.ones(239)], RNG.integers(1, 10, 240)):
        assert fit(rows, y, weights).validation_mse_ > 0.7 * fit(rows, y).validation_mse_


@pytest.mark.parametrize("solver", ["direct", "iterative", "nystrom"])
def test_many_observations_of_few_rows(solver):
    x = RNG.integers(2, size=(4000, 1))
    y = x[:, 0] ^ (RNG.random(4000) < 0.02)
    chances = sr.AutoKernelRidgeClassifier(solver=solver).fit(x, y).predict_proba([[0], [1]])
    low, high = sr.AutoKernelRidge(solver=solver).fit(x, y).predict_interval([[1]])
    assert_allclose(chances[:, 1], [0.02, 0.98], atol=0.02)
    assert 0.9 < low[0] < high[0] < 1.1


def test_a_panel_is_judged_on_its_latest_rows():
    days, sites = np.divmod(np.arange(240), 10)
    assert fit(X, Y + days / 5, groups=sites, time=days).validation_mse_ > 4


def test_replicates_with_fresh_noise():
    rows = np.repeat(X[:30], 8, axis=0)
    model = fit(rows, plain.truth(rows) + NOISE * RNG.standard_normal(240))
    assert model.validation_mse_ == pytest.approx(NOISE**2 * 8 / 7, rel=0.25)


@pytest.mark.parametrize("flipped", [0, 0.2])
def test_a_few_discrete_features(flipped):
    bits = RNG.integers(2, size=(300, 3))
    parity = bits.sum(axis=1) % 2
    model = fit(bits, parity ^ (RNG.random(300) < flipped))
    assert rms(model.predict(bits) - np.abs(parity - flipped)) < 0.1
    assert model.validation_mse_ == pytest.approx(flipped * (1 - flipped), abs=0.04)


def test_groups_are_held_out_together():
    groups = np.arange(240) // 6
    near = X[groups] + 0.01 * RNG.standard_normal(X.shape)
    model = fit(near, Y[groups] + 0.01 * RNG.standard_normal(240), groups=groups)
    assert 0.5 < model.validation_mse_ / rms(model.predict(X_TEST) - Y_TEST) ** 2 < 2


def test_time_gives_the_error_on_later_rows():
    features, y = plain.table(600)
    days = np.arange(600.0)
    features, y = np.column_stack([features, days]), y + np.sin(days / 8)
    dates = np.datetime64("2020-01-01") + np.arange(500)
    model = fit(features[:500], y[:500], time=dates)
    assert 0.4 < model.validation_mse_ / rms(model.predict(features[500:]) - y[500:]) ** 2 < 2.5
    assert model.validation_mse_ > 3 * fit(features[:500], y[:500]).validation_mse_


def test_weights(clean):
    counts = RNG.integers(4, size=240)
    repeated = predict(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(predict(sample_weight=counts), repeated, atol=1e-10)
    assert_allclose(predict(sample_weight=1e10 * counts), repeated, atol=1e-6)
    small, large = (sr.AutoKernelRidge(alpha=0.01 * k).fit(X, Y, k * counts) for k in (1, 1e10))
    assert_allclose(small.predict(X_TEST), large.predict(X_TEST), atol=1e-6)


@pytest.mark.parametrize("n_rows", [240, 800])
def test_noise_free(n_rows):
    assert rms(predict(*plain.table(n_rows, noise=0)) - plain.truth(X_TEST)) < 3e-3


@pytest.mark.parametrize(("n_rows", "features"), [(240, 3), (240, 100), (700, 100)])
def test_pure_noise(n_rows, features):
    rows, y = RNG.standard_normal((n_rows + 500, features)), RNG.standard_normal(n_rows)
    model = fit(rows[:n_rows], y)
    assert rms(model.predict(rows[n_rows:]) - y.mean()) < 0.25
    assert model.validation_mse_ == pytest.approx(y.var(), rel=0.12)


def test_constant_target_or_features():
    assert_allclose(predict(y=np.full(240, 7.3)), 7.3)
    assert_allclose(predict(0 * X), Y.mean(), atol=1e-6)


def test_very_few_rows():
    with pytest.raises(sr.InputError, match="1 row"):
        fit(X[:1], Y[:1])
    assert all(np.isfinite(predict(X[:n], Y[:n])).all() for n in (2, 3))


def test_many_more_features_than_rows():
    latent = RNG.standard_normal((300, 3))
    rows = latent @ RNG.standard_normal((3, 2000)) + RNG.standard_normal((300, 2000))
    assert rms(predict(rows[:60], latent[:60, 0], rows[60:]) - latent[60:, 0]) < 0.2


def test_many_targets_equal_separate_fits():
    targets, model = (
        RNG.standard_normal((5, 8)) * 10.0 ** np.arange(8),
        sr.AutoKernelRidge("rbf", 2),
    )
    separate = [model.fit(X[:5], y).predict(X_TEST) for y in targets.T]
    assert_allclose(model.fit(X[:5], targets).predict(X_TEST).T, separate, rtol=1e-6)


def test_no_target_drowns_another(clean):
    both = predict(y=np.column_stack([1e-6 * Y, 1e6 * (X[:, 2] + RNG.standard_normal(240))]))
    assert rms(1e6 * both[:, 0] - Y_TEST) < 1.15 * rms(clean - Y_TEST)


def test_rows_are_predicted_independently_and_inputs_are_not_kept(clean):
    rows = X.copy()
    model = fit(rows, Y)
    rows[:] = 0
    beside = model.predict([X_TEST[0], [1e9, 1e300, -1e9]])
    assert beside[0] == model.predict(X_TEST[:1])[0] == clean[0]
    assert np.isfinite(beside[1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": np.where(X > 1.9, [0, np.inf, 0], X)}, "column 1 of X has infinite"),
        ({"y": np.where(Y > 1, np.nan, Y)}, "target y has .* missing"),
        ({"y": ["low", "high"] * 120}, "target y must hold numbers"),
        ({"y": Y[1:]}, "240 rows, but y has 239"),
        ({"sample_weight": Y}, "negative"),
        ({"sample_weight": 0 * Y}, "zero for every row"),
        ({"groups": 0 * Y}, "single value"),
        ({"time": ["soon"] * 240}, "dates or numbers"),
    ],
)
def test_bad_data_is_refused(arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        predict(**arguments)


def test_threads_and_joblib_agree(clean):
    with ThreadPoolExecutor(2) as pool:
        results = [job.result() for job in [pool.submit(predict), pool.submit(predict)]]
    models = joblib.Parallel(2)(joblib.delayed(sr.AutoKernelRidge().fit)(X, Y) for _ in range(2))
    assert_allclose(
        [*results, *(model.predict(X_TEST) for model in models)], [clean] * 4, atol=1e-3 * NOISE
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_worker_agrees(clean):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        model = pool.apply_async(sr.AutoKernelRidge().fit, (X, Y)).get(timeout=60)
    assert_allclose(model.predict(X_TEST), clean, atol=1e-3 * NOISE)
