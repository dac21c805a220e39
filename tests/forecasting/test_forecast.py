"""What a forecast answers, on ordinary and on awkward input."""

import json
import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import spectrate as sr

N, NOISE = 200, 0.04
STATED = sr.AutoKernelRidge("matern32", length_scale=3.0)


def problem(n=N, seed=0, noise=NOISE):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + noise**0.5 * rng.normal(size=n)


X, y = problem()


@pytest.fixture(scope="module")
def f():
    return sr.forecast(X, y)


def test_the_interval_holds_a_real_larger_fit(f):
    X_test, y_test = problem(5000, seed=2)
    residuals = sr.AutoKernelRidge().fit(*problem(8 * N, seed=1)).predict(X_test) - y_test
    assert f.at(8 * N).low < np.mean(residuals**2) < f.at(8 * N).high
    assert f.at(8 * N, "mae").low < np.mean(np.abs(residuals)) < f.at(8 * N, "mae").high
    assert f.noise_variance.low < NOISE < f.noise_variance.high


def test_errors_fall_towards_the_floor_and_intervals_widen(f):
    value, low, high = np.array([f.at(N * 2**k) for k in range(8)]).T
    assert np.all(np.diff(value) < 0)
    assert np.all(np.diff(high / low) > 0)
    assert value[-1] > f.noise_variance.value
    assert_allclose(f.floor(), f.noise_variance, rtol=0.02)
    assert f.at(N // 4).value > value[0]


def test_metrics_and_gain_agree(f):
    assert_allclose(np.square(f.at(900, "rmse")), f.at(900))
    assert f.gain(N) == (1, 1, 1)
    assert f.gain(900).value == pytest.approx(f.at(900).value / f.at(N).value, rel=0.03)
    assert f.gain(400).high / f.gain(400).low < f.at(400).high / f.at(400).low


@pytest.mark.parametrize("metric", ["mse", "rmse", "mae"])
def test_samples_for_inverts_at(f, metric):
    rows = f.samples_for(**{metric: f.at(1000, metric).value})
    assert rows.low < rows.value == pytest.approx(1000, abs=2)
    assert f.samples_for(**{metric: f.floor(metric).low / 100}) == (math.inf,) * 3
    assert f.samples_for(**{metric: 100}).high < N


def test_answers_beyond_the_benchmark_are_marked(f):
    assert f.at(16 * N).checked
    assert not f.at(16 * N + 1).checked
    assert not f.samples_for(f.at(100 * N).value).checked
    assert f.to_dict((100 * N,))["errors"][-1]["checked"] is False


def test_a_forecast_is_plain_data(f):
    assert json.loads(json.dumps(f.to_dict(), allow_nan=False))["rows"] == N
    assert pickle.loads(pickle.dumps(f)).at(999) == f.at(999)


@pytest.mark.parametrize(
    ("changed", "scale"),
    [
        pytest.param((X, 1e-9 * (y + 1e4)), 1e-18, id="target shifted and scaled"),
        pytest.param((X * [1e-3, 1, 1e3] + [0, 1e9, 0], y), 1, id="columns shifted and scaled"),
        pytest.param((X[y.argsort()], np.sort(y)), 1, id="sorted"),
        pytest.param((np.vstack([X, X[:90]]), np.append(y, y[:90])), 1, id="copies"),
        pytest.param((np.vstack([X, X + 1e-6]), np.append(y, y)), 1, id="near copies"),
    ],
)
def test_the_same_rows_in_another_form_give_the_same_forecast(f, changed, scale):
    assert_allclose(np.divide(sr.forecast(*changed).at(8 * N), scale), f.at(8 * N), rtol=0.03)


@pytest.mark.parametrize("rounded", [False, True])
def test_replicates_show_the_noise_floor(rounded):
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=(300, 2)).astype(float)
    target = 3 * levels[:, 0] * levels[:, 1] + rng.normal(size=300)
    f = sr.forecast(levels, target.round() if rounded else target)
    assert f.n_rows == 300
    assert 0.6 < f.noise_variance.low < 1 < f.noise_variance.high
    assert f.samples_for(mse=0.5).value == math.inf


@pytest.mark.parametrize("n_features", [3, 100])
def test_more_rows_do_not_help_with_pure_noise(n_features):
    rng = np.random.default_rng(0)
    f = sr.forecast(rng.normal(size=(N, n_features)), rng.normal(size=N))
    assert f.at(16 * N).low < 1 < f.at(16 * N).high
    assert str(f).startswith("More data will not help")


def test_a_target_without_noise_keeps_improving():
    f = sr.forecast(*problem(noise=0), STATED)
    assert f.gain(16 * N).value < 0.2


def test_a_constant_target_has_no_error():
    f = sr.forecast(X[:40], np.full(40, 7.0))
    assert f.at(1000).high < 1e-20
    assert "will not help" in str(f)


def test_groups_keep_near_twins_from_flattering_the_forecast():
    twins = np.repeat(X[:60], 4, axis=0) + np.random.default_rng(1).normal(0, 0.01, (240, 3))
    target, groups = np.repeat(problem(60, noise=1)[1], 4), np.repeat(np.arange(60), 4)
    assert all(sr.forecast(twins, target, STATED, g).at(3840).value > 0.5 for g in (groups, None))


def test_many_targets_are_averaged_and_can_be_taken_apart():
    both = sr.forecast(X, np.column_stack([y, 1e-3 * y]), STATED)
    alone = sr.forecast(X, y, STATED)
    assert_allclose(both.for_target(1).at(1600), 1e-6 * np.array(alone.at(1600)), rtol=0.01)
    assert both.at(1600).value == pytest.approx(alone.at(1600).value / 2, rel=0.01)
    assert both.alpha_at(1600).shape == (2,)


def test_the_forecast_is_of_the_estimator_given():
    stiff = sr.AutoKernelRidge("matern32", length_scale=3.0, alpha=10.0, validate=False)
    f = sr.forecast(X, y, stiff)
    X_test, y_test = problem(3000, seed=2)
    error = np.mean((stiff.fit(*problem(4 * N, seed=1)).predict(X_test) - y_test) ** 2)
    assert f.alpha_at(4 * N) == 10
    assert f.at(4 * N).value == pytest.approx(error, rel=0.2)


def test_a_frame_names_the_target_and_the_features():
    frame = pd.DataFrame({"wave": X[:80, 0], "idle": X[:80, 1], "kind": ["a", "b"] * 40})
    price = pd.Series(np.exp(np.sin(2 * X[:80, 0])), name="price")
    f = sr.forecast(frame, price, sr.AutoKernelRidge(log_target=True))
    assert "the logarithm of price" in " ".join(str(f).split())
    assert next(iter(f.importances)) == "wave"


def test_the_spectrum_is_measured_within_the_memory_limit():
    estimator = sr.AutoKernelRidge("matern32", length_scale=3.0, max_memory="20MB")
    rows = problem(1000)
    tracemalloc.start()
    f = sr.forecast(*rows, estimator)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert f.at(16_000).low < NOISE * 1.05 < f.at(16_000).high


def test_a_backtest_compares_with_real_fits():
    rows, target = problem(1100)
    check = sr.backtest(rows, target, pilot=N, estimator=STATED)
    assert [trial.rows for trial in check.trials] == [2 * N, 4 * N]
    assert check.forecast.n_rows == N
    assert all(outcome.agrees for outcome in check.compared())
    assert check.trials[0].error("mse").value > check.trials[1].error("mse").value > 0.8 * NOISE


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_backtest_learns_a_text_from_each_fits_own_rows(is_lazy):
    rng = np.random.default_rng(0)
    words, effects = rng.integers(400, size=(1500, 6)), rng.normal(size=400)
    spellings = np.array(["".join(rng.choice(list("abdegiklmnoprstu"), 7)) for _ in effects])
    notes = [" ".join(spellings[row]) for row in words]
    frame, target = pl.DataFrame({"note": notes}), effects[words].sum(axis=1)
    table = (frame.with_columns(y=target).lazy(), "y") if is_lazy else (frame, target)
    check = sr.backtest(*table, pilot=60, sizes=[120])
    model = sr.AutoKernelRidge().fit(frame[:120], target[:120])
    alone = np.mean((model.predict(frame[120:]) - target[120:]) ** 2)
    assert check.trials[0].error("mse").value == pytest.approx(alone, rel=0.25)
    assert check.forecast.at(60).value > 0.7 * alone


def test_a_code_for_a_gap_is_no_target(f):
    coded = sr.forecast(np.vstack([X, X[:40] + 0.1]), np.append(y, np.full(40, -9999)))
    assert_allclose(coded.at(8 * N), f.at(8 * N))
    assert coded.notes[0].startswith("Left out 40 rows whose target is -9999")


def test_a_backtest_of_a_logarithm_is_drawn_with_round_percentages():
    estimator = sr.AutoKernelRidge("matern32", 3.0, log_target=True)
    ax = sr.backtest(X, np.exp(y), 40, estimator).plot()
    assert "real fits" in [text.get_text() for text in ax.get_legend().get_texts()]
    labels = [float(label.get_text().removesuffix("%")) for label in ax.get_yticklabels()]
    assert_allclose(labels, 100 * np.expm1(ax.get_yticks()), atol=1e-9)
    assert not np.any(np.mod(labels, 5))


def test_a_backtest_of_a_precomputed_kernel_equals_that_of_the_kernel():
    gram = np.exp(-np.sum((X[:, None] - X) ** 2, axis=2) / 2)
    check = sr.backtest(gram, y, 50, sr.AutoKernelRidge("precomputed"), sizes=[150])
    named = sr.backtest(X, y, 50, sr.AutoKernelRidge("rbf", length_scale=1.0), sizes=[150])
    assert check.trials[0].error("mse").low < named.trials[0].error("mse").high
    assert check.trials[0].error("mse").high > named.trials[0].error("mse").low


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda f: sr.forecast(X[:3], y[:3]), "20 distinct rows or more, not 3"),
        (lambda f: sr.forecast(X, y, groups=np.arange(N) % 3), "groups or more, not 3"),
        (lambda f: sr.forecast(X, np.where(y > 1, np.inf, y)), "infinite"),
        (lambda f: sr.forecast(X, y, "rbf"), "must be an AutoKernelRidge"),
        (lambda f: sr.backtest(X, y, pilot=N), "sizes above its pilot"),
        (lambda f: f.at(0), "above 0"),
        (lambda f: f.at(math.nan), "above 0"),
        (lambda f: f.at(500, "r2"), "metric must be"),
        (lambda f: f.samples_for(mse=1, mae=1), "one goal"),
        (lambda f: f.for_target(1), "position"),
    ],
)
def test_mistakes_are_named(f, mistake, message):
    with pytest.raises(sr.InputError, match=message):
        mistake(f)


def test_each_target_has_its_own_importances():
    X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
    both = sr.forecast(X, np.sin(X), sr.AutoKernelRidge("matern32", 2))
    assert [next(iter(both.for_target(i).importances)) for i in (0, 1)] == ["column 0", "column 1"]


def test_mae_never_exceeds_rmse(f):
    assert all(f.at(n, "mae").value <= f.at(n, "rmse").value for n in (5, 50, 50_000))


def test_an_estimate_formats_with_its_interval():
    assert f"{sr.Estimate(2, 1, 3):.1f}" == "2.0 (1.0 to 3.0)"
