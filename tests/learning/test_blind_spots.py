"""Tables on which a simple tool would beat a kernel that lacked some part of the default."""

import numpy as np
import pandas as pd
import plain
import pytest
from numpy.testing import assert_allclose
from plain import NOISE, rms

import spectrate as sr
from spectrate.backends import Cpu
from spectrate.kernels.features import Warped
from spectrate.learning.comparison import Conditions
from spectrate.learning.ladder import Ladder, Rung
from spectrate.rows.sample import Sample

pytestmark = pytest.mark.filterwarnings("ignore::spectrate.FeedWarning")


def fit(X, y):
    return sr.AutoKernelRidge().fit(X, y)


def ladder_on(X, y):
    sample, conditions = (
        Sample(X, y[:, None], np.ones(len(y))),
        Conditions(True, None, Cpu(), 2**30),
    )
    return Ladder.of(sample, 0, None, conditions, np.random.default_rng(0))


@pytest.mark.parametrize(("n_rows", "wave"), [(30, 0), (700, 0), (700, 1)])
def test_a_trend_goes_on(n_rows, wave):
    x = np.linspace(0, 10, n_rows)
    y = 2 * x + wave * np.sin(2 * x) + np.random.default_rng(0).normal(0, 0.1, n_rows)
    assert_allclose(
        fit(x[:, None], y).predict([[20], [-20]]), [40, -40], rtol=0.1 if wave else 0.02
    )


def test_on_linear_data_the_model_is_ridge_regression(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (90, 12))
    y = X @ rng.standard_normal(12) + 0.3 * rng.standard_normal(90)
    model = fit(X[:60], y[:60])
    Z = (X - X[:60].mean(axis=0)) / X[:60].std(axis=0)
    K = Z @ Z[:60].T / 12
    coefficients, intercept = plain.ridge(K[:60], y[:60, None], model.alpha_, np.ones(60))
    assert_allclose(model.predict(X), K @ coefficients[:, 0] + intercept, atol=1e-8)
    assert_allclose(model.kernel_(X, X[:60]), K, atol=1e-12)
    model.save(tmp_path / "ridge.spectrate")
    assert np.array_equal(sr.load(tmp_path / "ridge.spectrate").predict(X), model.predict(X))


def test_an_exact_sum_of_effects_is_found_from_few_runs():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (600, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    model = fit(X[:100], y[:100])
    assert rms(model.predict(X[100:]) - y[100:]) < 0.01 * y.std()


def test_a_dozen_rows_show_which_column_matters():
    X = np.random.default_rng(0).random((200, 3))
    y = np.exp(2 * X[:, 0])
    assert rms(fit(X[:12], y[:12]).predict(X[12:]) - y[12:]) < 0.05 * y.std()


def test_a_few_columns_are_found_among_a_thousand():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.5, 1.5, (200, 1100))
    y = np.sin(2 * X[:, 7]) + X[:, 1050] ** 2 + NOISE * rng.standard_normal(200)
    lengths = ladder_on(X, y).candidate(Rung.SCALED).length_scale
    assert set(np.argsort(lengths)[:2]) == {7, 1050}


@pytest.mark.parametrize("size", [0, 0.3])
def test_an_effect_of_each_day_gets_a_term_if_it_is_there(size):
    (X, y), rng = plain.table(1200), np.random.default_rng(1)
    days = rng.integers(200, size=1200)
    y = y + 2 * np.abs(X[:, 2]) + np.sin(days / 30) + size * rng.standard_normal(200)[days]
    found = ladder_on(np.column_stack([X, days]), y).candidate(Rung.FULL)
    kernel = found.kernel
    points = kernel.embed(
        np.array([[0, 0, 0, 100], [0, 0, 0, 102], [1, 1, 1, 100], [1, 1, 1, 102]])
    )
    K = Cpu().block(kernel.form, points, points)
    # What distant rows share only if they are of the very same day.
    contrast = np.array([1, -1]) @ K[:2, 2:] @ [1, -1] / 2
    assert (contrast > 0.3 * found.alpha) == (size > 0)


def test_only_categories_that_predict_unseen_rows_get_effects():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=(1000, 12))
    y = rng.standard_normal(20)[codes[:, 5]] + rng.standard_normal(1000)
    features = Warped.learn(Sample(codes * 1.0, y[:, None], np.ones(1000)), n_labels=12)
    assert [category.column for category in features.categories] == [5]


def test_many_stand_ins_for_one_column_do_not_hide_the_signal():
    (X, y), rng = plain.table(1400), np.random.default_rng(1)
    codes = np.round(3 * X[:, :1] + 4 * rng.standard_normal((1400, 20))).astype(int)
    frame = pd.DataFrame(X).join(pd.DataFrame(codes).map("k{}".format), rsuffix=" code")
    frame.columns = frame.columns.astype(str)
    assert rms(fit(frame[:700], y[:700]).predict(frame[700:]) - y[700:]) < 1.15 * NOISE


def test_a_rare_event_keeps_some_noise():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((800, 8))
    y = np.where(X[:, 0] + X[:, 1] + 0.3 * rng.standard_normal(800) > 2.3, 1.0, 0.0)
    assert ladder_on(X, y).candidate(Rung.FULL).alpha > 1e-3
