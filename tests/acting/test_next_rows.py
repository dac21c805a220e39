import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.acting import selection
from spectrate.acting.process import Process


def wave(X):
    return np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])


@pytest.fixture(scope="module")
def fit():
    X = np.random.default_rng(0).uniform(-1, 1, (15, 2))
    return X, sr.AutoKernelRidge("rbf", 0.5, 1e-3).fit(X, wave(X))


@pytest.fixture
def pool():
    return np.random.default_rng(1).uniform(-1, 1, (300, 2))


def test_the_covariance_is_that_of_the_dense_process(fit, pool):
    X, model = fit
    prior = model.kernel_(np.vstack([X, pool])) + 1e5  # The constant stands for the intercept.
    left = prior - prior[:, :15] @ np.linalg.solve(prior[:15, :15] + 1e-3 * np.eye(15), prior[:15])
    [own], found = model._fitted.models, np.empty((300, 300), np.float32)
    Process.of(own, 1e-3, model._backend).fill_covariance(found, own.kernel.embed(pool))
    assert_allclose(found, left[15:, 15:], atol=1e-5)


def test_each_pick_lowers_the_variance_of_the_others_most(fit, pool):
    prior, expected = fit[1].kernel_(pool[:50]), []
    for _ in range(8):
        noisy = prior[np.ix_(expected, expected)] + 0.01 * np.eye(len(expected))
        left = prior - prior[:, expected] @ np.linalg.solve(noisy, prior[expected])
        gains = (np.sum(left**2, axis=0) - np.diag(left) ** 2) / (np.diag(left) + 0.01)
        gains[expected] = -1
        expected.append(gains.argmax())
    found = selection._greedy(prior[None].astype(np.float32), np.full((1, 50), 0.01, np.float32), 8)
    assert_array_equal(found, expected)


def test_picks_beat_random_rows(fit, pool):
    X, model = fit

    def error(rows):
        both = np.vstack([X, pool[rows]])
        refit = sr.AutoKernelRidge("rbf", 0.5, 1e-3).fit(both, wave(both))
        return np.mean((refit.predict(pool) - wave(pool)) ** 2)

    assert error(model.next_rows(pool, 20)) < 0.4 * np.median(
        [error(slice(k, k + 20)) for k in (0, 20, 40)]
    )


def test_outliers_and_then_copies_come_last(fit, pool):
    X, _ = fit
    model = sr.AutoKernelRidge("linear", 1, 1).fit(X, wave(X))  # Far rows tell it the most.
    outliers = [[40, 0], [41, 1], [0, -1e200]]
    rows = np.vstack([outliers, X, pool[:60], pool[:60]])
    picks = model.next_rows(rows, len(rows))
    assert sorted(picks) == list(range(len(rows)))
    assert sorted(picks[:60]) == list(range(18, 78))
    assert sorted(picks[60:63]) == [0, 1, 2]
    assert len(set(model.next_rows(X, 15))) == 15


def test_a_classifier_asks_about_its_boundary(pool):
    X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    model = sr.AutoKernelRidgeClassifier("rbf", 2).fit(X, X[:, 0] > 0)
    assert np.abs(pool[model.next_rows(pool, 10), 0]).mean() < 0.25


def test_every_form_of_a_pool_gives_the_same_picks(fit, pool, monkeypatch):
    monkeypatch.setattr(
        selection, "PICKING", replace(selection.PICKING, candidates=100, most_picks=8)
    )
    model, frame = fit[1], pl.DataFrame(pool)
    expected = model.next_rows(pool, 120)
    assert len(set(expected)) == 120
    monkeypatch.setattr("spectrate.estimators.acting._BATCH_CELLS", 90)
    shifted = frame.to_pandas().set_index(np.arange(300)[::-1])
    for form in pool, pool.tolist(), scipy.sparse.coo_array(pool), frame, frame.lazy(), shifted:
        assert_array_equal(model.next_rows(form, 120), expected)
    assert_array_equal(299 - model.next_rows(pool[::-1], 120), expected)
    dask_array = pytest.importorskip("dask.array")
    assert_array_equal(model.next_rows(dask_array.from_array(pool, (100, 1)), 120), expected)


def test_memory_does_not_grow_with_the_pool(fit):
    model = sr.AutoKernelRidge("rbf", 0.5, 1e-3, max_memory="16MB").fit(fit[0], wave(fit[0]))
    rng = np.random.default_rng(0)
    tracemalloc.start()
    batches = (rng.uniform(-1, 1, (20_000, 2)) for _ in range(50))
    picks = selection.next_rows(model._fitted, batches, 10, model._backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert picks.max() > 500_000
    assert peak < 12e6  # The pool itself would take 16 MB.


@pytest.mark.parametrize(
    ("n_rows", "count", "message"),
    [
        (0, 1, "pool is empty"),
        (5, 6, "6 rows from a pool of 5"),
        (5, 0, "from 1"),
        (5, 1.5, "whole"),
    ],
)
def test_mistakes_are_named(fit, pool, n_rows, count, message):
    with pytest.raises(sr.InputError, match=message):
        fit[1].next_rows(pool[:n_rows], count)


def test_a_fit_to_constant_columns_spreads_its_picks(pool):
    model = sr.AutoKernelRidge().fit(np.zeros((30, 2)), np.arange(30))
    assert not model.feature_importances_.any()
    assert len({tuple(row) for row in pool[model.next_rows(pool, 8)] > 0}) == 4
