"""Effects of single values, which large fits on centres add to the learned kernel."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import spectrate as sr
from spectrate.fitting.value_effects import value_effects
from spectrate.losses import LOGISTIC, POISSON, SQUARED
from spectrate.rows.sample import Sample
from spectrate.solvers.base import LeftOut

BY_PRICE = np.random.default_rng(0).standard_normal(300)


def priced(n_rows, seed=1):
    """Each of 300 prices has an effect of its own, beside a trend in another column."""
    rng = np.random.default_rng(seed)
    prices, other = rng.integers(300, size=n_rows), rng.uniform(-1, 1, n_rows)
    return np.column_stack([other, prices / 10]), other + BY_PRICE[prices]


def search(loss, X, y, scores):
    rows = Sample(X, 1.0 * y[:, None], np.ones(len(y)), origins=np.arange(len(y)))
    held = rows[::4]
    left_out = LeftOut(held, held.Y - loss.mean(scores[::4, None]), 0 * held.Y)
    return *value_effects(loss, rows, scores[:, None], left_out), left_out


def test_effects_are_the_mean_of_a_dense_process_at_the_likeliest_variance():
    X, signal = priced(1500)
    y = signal + np.random.default_rng(2).standard_normal(1500)
    (found,), _, _ = search(SQUARED, X, y, X[:, 0])
    K = 1.0 * (X[:, 1, None] == X[:, 1])
    dense = K @ np.linalg.solve(K + np.eye(1500), y - X[:, 0])
    is_repeated = K.sum(axis=0) > 1
    assert found.column == 1
    assert plain.rms((found(X) - dense)[is_repeated]) < 0.15 * plain.rms(dense)


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, POISSON], ids=lambda loss: loss.name)
def test_left_out_rows_gain_what_new_rows_do(loss):
    rng = np.random.default_rng(3)
    draw = {
        "squared": rng.normal,
        "logistic": lambda scores: rng.binomial(1, expit(scores)),
        "poisson": lambda scores: rng.poisson(np.exp(scores)),
    }[loss.name]
    (X, signal), (new, new_signal) = priced(12_000), priced(12_000, seed=4)
    (found,), after, before = search(loss, X, draw(signal), X[:, 0])
    held, y = after.judged.Y, draw(new_signal)
    told, plainly = (
        loss.deviance(held, loss.link(held - r.residuals)).mean() for r in (after, before)
    )
    assert told < 0.95 * plainly
    assert told == pytest.approx(loss.deviance(y, new[:, 0] + found(new)).mean(), rel=0.08)


def test_noise_with_long_tails_has_no_effects():
    X = np.random.default_rng(5).integers(500, size=(6000, 30)) * 1.0
    y = np.random.default_rng(6).standard_t(3, 6000)
    found, after, before = search(SQUARED, X, y, np.zeros(6000))
    assert (found, after) == ((), before)


def test_every_answer_of_a_model_has_the_effects(tmp_path):
    (X, signal), (new, truth) = priced(6000), priced(300, seed=4)
    y = signal + np.random.default_rng(2).normal(0, 0.3, 6000)
    model = sr.AutoKernelRidge(n_centers=30).fit(X, y)
    predicted = model.predict(new)
    assert plain.rms(predicted - truth) < 0.15
    assert model.validation_mse_ == pytest.approx(0.3**2, rel=0.25)
    assert_allclose(model.predict(new.astype(np.float32)), predicted, atol=1e-4)
    assert_allclose(model.predict(new, return_std=True)[0], predicted)
    model.save(tmp_path / "model")
    assert_allclose(sr.load(tmp_path / "model").predict(new), predicted)
    assert plain.rms(model.explain(new).values[:, 0] - new[:, 0]) < 0.15
    assert not sr.AutoKernelRidge("rbf", n_centers=30).fit(X, y)._fitted.models[0].value_effects


def test_effects_are_found_where_nearly_every_row_has_copies():
    X, _ = priced(40_000)
    X[:, 0] = X[:, 0].round()
    chances = expit(X[:, 0] + BY_PRICE[(10 * X[:, 1]).round().astype(int)])
    y = np.random.default_rng(2).random(len(X)) < chances
    model = sr.AutoKernelRidgeClassifier(n_centers=30).fit(X, y)
    assert plain.rms(model.predict_proba(X)[:, 1] - chances) < 0.07  # Without them, 0.2.


def test_effects_do_not_depend_on_validation_and_count_on_later_rows():
    X, signal = priced(6000)
    y = signal + np.random.default_rng(2).normal(0, 0.3, 6000)
    model = sr.AutoKernelRidge(n_centers=30).fit(X, y, time=np.arange(6000))
    assert model.validation_mse_ == pytest.approx(0.3**2, rel=0.25)
    unchecked = sr.AutoKernelRidge(n_centers=30, validate=False, drop_wild_rows=False).fit(X, y)
    assert_allclose(unchecked.predict(X), model.predict(X), atol=0.05)


def test_effects_are_not_taken_for_the_flattery_of_repeated_visits():
    (X, signal), rng = priced(2000), np.random.default_rng(2)
    subjects = np.column_stack([X, rng.uniform(-1, 1, (2000, 3))]).repeat(5, axis=0)
    visits = np.column_stack([subjects, rng.uniform(-1, 1, 10_000)])
    y = signal.repeat(5) + rng.normal(0, 0.3, 10_000)
    assert sr.AutoKernelRidge(n_centers=30).fit(visits, y).validation_mse_ < 0.2


def test_each_of_several_classes_has_effects_of_its_own():
    def table(n_rows, seed):
        X, signal = priced(n_rows, seed)
        logits = np.column_stack([2 * signal, 2 * X[:, 0] - 2 * signal, 0 * signal])
        noise = np.random.default_rng(seed).gumbel(size=logits.shape)
        return X, (logits + noise).argmax(axis=1), softmax(logits, axis=1)

    (X, y, _), (new, _, truth) = table(9000, 1), table(500, 4)
    model = sr.AutoKernelRidgeClassifier(n_centers=30).fit(X, y)
    assert plain.rms(model.predict_proba(new) - truth) < 0.1
