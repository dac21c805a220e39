"""The index, the solves on chosen neighbours, and the solver that joins them to centres."""

import weakref
from dataclasses import replace

import numpy as np
import plain
import polars as pl
import pytest
from numpy.testing import assert_allclose

import spectrate as sr
from spectrate.backends import Cpu
from spectrate.kernels.profiles import PROFILES
from spectrate.kernels.stated import stated_kernel
from spectrate.model.index import Index, arrange
from spectrate.model.local import LocalPosterior, Neighbourhoods
from spectrate.solvers import plan


def kernel_of(name, width, n_labels=0):
    return stated_kernel(PROFILES[name], 1.0, np.zeros(width - n_labels), n_labels)


def arranged(kernel, points):
    return points[arrange(kernel, points, np.arange(len(points)))]


def ripples(n_rows, seed=0, noise=0.05):
    """Far finer than a few hundred centres can follow."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 30, (n_rows, 2))
    return X, np.sin(2 * X[:, 0]) * np.cos(2 * X[:, 1]) + noise * rng.standard_normal(n_rows)


def local_part(model):
    return model._fitted.models[0].expansion.correction


@pytest.fixture
def few_centres(monkeypatch):
    monkeypatch.setattr(plan, "LIMITS", replace(plan.LIMITS, most_centres=150, quick_rows=1000))
    monkeypatch.setattr(plan, "_AFFORDABLE", 0)


X_TEST, Y_TEST = ripples(500, seed=1)


@pytest.mark.parametrize(
    ("name", "span", "n_labels"), [("matern32", 1, 0), ("rbf", 3000, 0), ("laplacian", 5, 1)]
)
def test_the_index_finds_the_nearest_rows_even_where_the_kernel_vanishes(name, span, n_labels):
    rng, kernel = np.random.default_rng(0), kernel_of(name, 3, n_labels)
    points = rng.uniform(0, span, (20_037, 3)).astype(np.float32)
    points[:, 3 - n_labels :] //= 1
    rows, new = arranged(kernel, points[:-30]), points[-30:]
    found = Index(kernel, rows).near(new, 128)
    gaps = np.abs(new[:, None] - rows)
    gaps[..., 3 - n_labels :] = kernel.terms[0].label_costs * (gaps[..., 3 - n_labels :] > 0)
    nearest = np.linalg.norm(gaps, 1 if name == "laplacian" else 2, axis=2).argsort(axis=1)[:, :32]
    assert all(len(set(each)) == 128 for each in found)
    assert np.mean(list(map(np.isin, nearest, found))) > 0.98


@pytest.mark.parametrize("n_rows", [128, 129, 7000])
def test_ties_and_absurd_points_still_give_real_and_distinct_rows(n_rows):
    kernel = kernel_of("matern32", 2)
    rows = arranged(kernel, np.zeros((n_rows, 2), np.float32))
    found = Index(kernel, rows).near(np.array([[0, 0], [1e300, -np.inf], [np.nan, 1]]), 128)
    assert all(len(set(each) & set(range(n_rows))) == 128 for each in found)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-4)])
def test_a_point_gets_the_dense_process_on_its_greedily_chosen_rows(dtype, tolerance):
    kernel, (X, y) = kernel_of("matern52", 3), plain.table(128)
    new, weights = plain.table(4, seed=1)[0], np.geomspace(0.1, 10, 128)
    [(_, [found])] = Neighbourhoods(kernel, X.astype(dtype), weights).krige(new, 32, [0.1])
    A = plain.kernel("matern52", X, X) + np.diag(0.1 / weights)
    for point, cross in enumerate(plain.kernel("matern52", new, X)):

        def solved(rows, cross=cross):
            shares = np.linalg.solve(A[np.ix_(rows, rows)], cross[rows])
            return shares @ y[rows], 1 - shares @ cross[rows]

        rows = found.rows[point].tolist()
        moments = found.of(y)[point], found.variances[point]
        assert_allclose(moments, solved(rows), atol=tolerance)
        least = min(solved([*rows[:5], row])[1] for row in set(range(128)) - set(rows[:5]))
        assert solved(rows[:6])[1] == pytest.approx(least, rel=1e-3)


def test_neighbourhoods_that_would_run_past_their_rows_are_refused():
    with pytest.raises(ValueError, match="neighbourhoods"):
        LocalPosterior(np.zeros((200, 2)), np.ones(200), np.ones(1), True, 64)


@pytest.mark.usefixtures("few_centres")
def test_neighbours_match_the_exact_fit_for_weighted_targets(device, tmp_path):
    (X, y), weights = ripples(3000), np.linspace(0.5, 2, 3000)
    Y, settings = np.column_stack([y, 1e6 * y + 7, 0 * y]), ("matern52", 1.5, [0.01, 0.01, 1])
    model = sr.AutoKernelRidge(*settings, "nystrom", validate=True, device=device)
    exact = sr.AutoKernelRidge(*settings, "direct").fit(X, Y, weights).predict(X_TEST)
    mean, std = model.fit(X, Y, weights).predict(X_TEST, return_std=True)
    error = plain.rms(mean[:, 0] - Y_TEST)
    assert "neighbours" in model.solver_reason_
    assert error < 1.02 * plain.rms(exact[:, 0] - Y_TEST)
    assert_allclose(mean[:, 1:], mean[:, :1] * [1e6, 0] + [7, 0], atol=10)
    assert model.validation_mse_[0] == pytest.approx(error**2, rel=0.6)  # 360 rows are held.
    assert 0.8 < plain.rms((mean[:, 0] - Y_TEST) / std[:, 0]) < 1.2
    model.save(tmp_path / "model")
    assert_allclose(sr.load(tmp_path / "model").predict(X_TEST, True), (mean, std), rtol=1e-9)
    assert_allclose(model.predict(X_TEST[7:8]), mean[7:8], rtol=1e-12)


@pytest.mark.usefixtures("few_centres")
def test_a_smooth_noisy_table_keeps_no_rows():
    model = sr.AutoKernelRidge("rbf", 2).fit(*plain.table(4000, noise=2))
    assert (model.solver_, local_part(model)) == ("nystrom", None)


@pytest.mark.usefixtures("few_centres")
def test_the_exact_solver_takes_over_where_trials_keep_gaining():
    X = np.random.default_rng(0).standard_normal((1500, 8))
    model = sr.AutoKernelRidge("rbf", 4).fit(X, np.sin(X).sum(axis=1) + X[:, 0] * X[:, 1])
    assert model.solver_ == "iterative"
    assert "fell short" in model.solver_reason_


@pytest.mark.usefixtures("few_centres")
@pytest.mark.parametrize("has_copies", [False, True])
def test_a_stream_keeps_more_rows_than_its_sample_and_is_judged_honestly(has_copies):
    X, y = ripples(24_000, noise=0.02)
    table = pl.DataFrame(X).with_columns(y=y)
    table = pl.concat([table, table[: 600 * has_copies]]).sort("column_0")
    model = sr.AutoKernelRidge("matern52", 2, max_memory="6MB").fit(table.lazy(), "y")
    new, truth = ripples(1000, seed=1, noise=0.02)
    error = plain.rms(model.predict(pl.DataFrame(new)) - truth)
    assert len(local_part(model).points) == len(table)
    assert error < 0.03
    assert model.validation_mse_ == pytest.approx(error**2, rel=0.25)


@pytest.mark.usefixtures("few_centres")
def test_fine_structure_is_found_under_other_losses():
    (X, y), rng = ripples(3000, noise=0), np.random.default_rng(0)
    counts = sr.AutoKernelRidge("matern52", 1, solver="nystrom", loss="poisson")
    counts.fit(X, rng.poisson(np.exp(3 + y)))
    assert plain.rms(np.log(counts.predict(X_TEST)) - 3 - Y_TEST) < 0.25
    for edges in [0], [-0.3, 0.3]:
        model = sr.AutoKernelRidgeClassifier("matern52", 1, solver="nystrom")
        model.fit(X, np.digitize(y, edges))
        assert model.score(X_TEST, np.digitize(Y_TEST, edges)) > 0.7
        assert local_part(model)


@pytest.mark.usefixtures("few_centres")
@pytest.mark.filterwarnings("ignore::spectrate.FeedWarning")
def test_amounts_in_other_units_get_the_same_fit_even_far_from_the_rows():
    (X, y), new = ripples(3000), np.vstack([X_TEST[:20], [[31, 15], [60, 60]]])
    model = sr.AutoKernelRidge("matern52", 1, solver="nystrom", loss="poisson")
    small, large = (model.fit(X, unit * np.exp(y)).predict(new) / unit for unit in (1, 1e4))
    assert local_part(model)
    assert_allclose(large, small, rtol=0.02)


def test_a_far_point_gets_the_prior():
    kernel, X = kernel_of("matern32", 2), ripples(300)[0].astype(np.float32)
    posterior = LocalPosterior(arranged(kernel, X), np.ones(300), np.zeros(1), True, 32)
    moments = posterior.moments(kernel, np.array([[1e200, 0.0]]), np.ones((300, 1)), Cpu())
    assert_allclose(moments.ravel(), [0, 1])


def test_arranging_keeps_no_hold_on_the_points():
    points = ripples(1000)[0].astype(np.float32)
    watched = weakref.ref(points)
    arrange(kernel_of("matern32", 2), points, np.arange(1000))
    del points
    assert watched() is None
