"""Stated errors and intervals, on the rows where they are hardest to get right."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import plain
import pytest
from numpy.testing import assert_allclose
from plain import NOISE, rms

import spectrate as sr
from spectrate.model.conformal import Conformal

X, Y = plain.table(300)
X_TEST, Y_TEST = plain.table(2000, seed=1)


def quick():
    return sr.AutoKernelRidge("matern52", 1.5)


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return np.mean((low <= y) & (y <= high))


def named(X):
    return pd.DataFrame(X, columns=list("abcd")[: X.shape[1]])


@pytest.fixture(scope="module")
def shops():
    """A model of 12 shops, with a column that has gaps, and rows of those and of 18 others."""
    rng = np.random.default_rng(0)
    shop, x, z = rng.integers(30, size=1500), rng.random(1500), rng.random(1500)
    y = rng.normal(0, 10, 30)[shop] + 8 * x + rng.normal(0, 0.3, 1500)
    rows = pd.DataFrame({"shop": [f"s{i}" for i in shop], "x": x, "z": np.where(z < 0.1, None, z)})
    rows, known = rows.astype({"z": float}), shop < 12
    model = sr.AutoKernelRidge().fit(rows[known][:250], y[known][:250])
    return model, (rows[known][250:], y[known][250:]), (rows[~known], y[~known])


def test_a_gap_in_the_inputs_widens_the_intervals():
    x, z = np.r_[np.linspace(0, 3, 40), np.linspace(7, 10, 40)], np.linspace(3.5, 6.5, 100)
    model = sr.AutoKernelRidge("matern52", 1).fit(x[:, None], np.sin(2 * x))
    mean, deviation = model.predict(z[:, None], return_std=True)
    assert 0.5 < rms((np.sin(2 * z) - mean) / deviation) < 1.6
    assert coverage(model, z[:, None], np.sin(2 * z), 0.97) > 0.9


@pytest.mark.filterwarnings("ignore::spectrate.FeedWarning")
def test_intervals_go_on_widening_beyond_the_rows():
    low, high = quick().fit(X, Y).predict_interval([[a, 0, 0] for a in (0, 3, 30, 3000, 1e300)])
    assert np.all(np.diff(high - low) > 0)


def test_unknown_inputs_widen_the_intervals_by_what_they_matter(shops):
    model, (rows, y), strangers = shops
    with pytest.warns(sr.FeedWarning, match="'shop' has a value not seen"):
        assert coverage(model, *strangers) > 0.75
    with pytest.warns(sr.FeedWarning, match="'x' is newly empty"):
        assert 0.85 < coverage(model, rows.assign(x=np.nan), y) <= 1
    with pytest.warns(sr.FeedWarning, match="'z' is newly empty"):
        useless = model.predict(rows.assign(z=np.nan), return_std=True)[1]
    assert useless.mean() < 2 * model.predict(rows, return_std=True)[1].mean()


def test_a_broken_feed_warns_once_and_an_ordinary_one_never(shops):
    model, (rows, _), _ = shops
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
        model.predict(rows[:1].assign(z=np.nan))
        model.predict(pd.concat([rows, rows[:1].assign(shop="new")]))
        assert not caught
        model.predict_interval(rows.assign(x=60 * rows.x, shop="new"))
    [warning] = caught
    assert "'x' is far outside the training range" in str(warning.message)
    assert "'shop'" in str(warning.message)


def test_new_levels_are_ordinary_where_many_were_rare():
    rng = np.random.default_rng(0)
    rows = named(X).assign(town=[f"t{i}" for i in rng.zipf(1.5, 300)])
    with warnings.catch_warnings(action="error"):
        quick().fit(rows[:200], Y[:200]).predict(rows[200:])


def test_one_noisy_level_is_covered():
    rng, (rows, y) = np.random.default_rng(0), plain.table(4000)
    rows = named(rows).assign(lab=rng.choice(list("pqrstu"), 4000))
    y = y + (rows.lab == "q") * rng.normal(0, 4 * NOISE, 4000)
    model = sr.AutoKernelRidge("matern52", [1.5, 1.5, 1.5, 99]).fit(rows[:900], y[:900])
    assert 0.8 < coverage(model, rows[900:][rows.lab[900:] == "q"], y[900:][rows.lab == "q"]) < 0.97


def test_quantiles_are_as_lopsided_as_the_errors_and_deviations_as_large():
    rng, (rows, y) = np.random.default_rng(0), plain.table(4000, noise=0)
    y, levels = y + rng.exponential(0.5, 4000), [0.95, 0.05, 0.5]
    model = quick().fit(rows[:900], y[:900])
    quantiles = model.predict_quantiles(rows[900:], levels)
    high, low, middle = quantiles.T
    mean, deviation = model.predict(rows[900:], return_std=True)
    assert_allclose(np.mean(y[900:, None] <= quantiles, axis=0), levels, atol=0.03)
    assert np.mean(high - middle) > 2 * np.mean(middle - low)
    assert_allclose([low, high], model.predict_interval(rows[900:]))
    assert rms((y[900:] - mean) / deviation) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("levels", [[], [0.5, 1], [[0.5]], "half"])
def test_bad_levels_are_refused(levels):
    with pytest.raises(sr.InputError, match="levels"):
        quick().fit(X, Y).predict_quantiles(X, levels)


def test_a_positive_target_gets_no_negative_bound():
    y = np.random.default_rng(0).lognormal(Y, 1)
    assert quick().fit(X, y).predict_interval(X)[0].min() == 0


@pytest.mark.parametrize("step", [0, 5])
def test_rows_that_are_predicted_alike_are_covered(step):
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(2300, 1)) if step else rng.random((2300, 3))
    y = step * rows[:, 0] + rng.lognormal(0, 1.5, 2300)
    assert 0.85 < coverage(quick().fit(rows[:300], y[:300]), rows[300:], y[300:]) < 0.97


def test_counts_that_are_predicted_alike_are_covered():
    rng = np.random.default_rng(0)
    rows, y = np.zeros((3000, 1)), rng.gamma(1, 20, 3000)
    model = quick().set_params(loss="poisson").fit(rows[:1000], y[:1000])
    assert 0.86 < coverage(model, rows[1000:], y[1000:]) < 0.95


def test_bounds_stop_where_the_target_does():
    low, high = quick().fit(X, Y.clip(0, 1)).predict_interval(X_TEST[:500] * 0.9)
    assert np.mean((low == 0) | (high == 1)) > 0.5
    assert np.mean((low < 0) | (high > 1)) < 0.02


@pytest.mark.parametrize("n_units", [9, 19, 60])
def test_conformal_bounds_cover_a_new_unit(n_units):
    scores = np.random.default_rng(0).exponential(size=(n_units + 1, 4000))
    low, high = Conformal.of(scores[1:], np.ones(n_units), None).quantiles(np.array([0.05, 0.95]))
    assert np.mean(scores[0] > high) < (0.11 if n_units < 19 else 0.06)
    assert 0.885 < np.mean((low <= scores[0]) & (scores[0] <= high)) < 0.9 + 2 / n_units


def test_groups_set_the_highest_level():
    model = quick().fit(X, Y, groups=np.arange(300) % 7)
    with pytest.raises(sr.InputError, match=r"7 validation groups .* 0\.875"):
        model.predict_interval(X)


def test_one_huge_weight_does_not_decide_the_coverage():
    assert 0.85 < coverage(quick().fit(X, Y, np.r_[1e3, np.ones(299)]), X_TEST, Y_TEST) < 0.95


def visits(count, seed):
    rng, people = np.random.default_rng(seed), plain.table(count, seed=seed)[0]
    rows = people.repeat(5, axis=0) + 0.03 * rng.standard_normal((5 * count, 3))
    offsets = rng.normal(0, 0.5, count).repeat(5)
    return rows, plain.truth(rows) + offsets + rng.normal(0, 0.15, 5 * count)


@pytest.mark.parametrize("kind", ["near copies", "repeated visits"])
def test_validation_sees_through_clumps(kind):
    train, test = (np.vstack([X, X.round(2)]), np.tile(Y, 2)), (X_TEST, Y_TEST)
    if kind == "repeated visits":
        train, test = visits(200, 0), visits(400, 1)
    model = quick().fit(*train)
    assert kind in model.notes_[0]
    assert model.validation_mse_ > 0.65 * rms(model.predict(test[0]) - test[1]) ** 2
    assert coverage(model, *test) > 0.82


@pytest.mark.parametrize("levels", [(12,), (6, 6)])
def test_measured_set_points_are_no_copies(levels):
    rng = np.random.default_rng(1)
    rows = rng.integers(levels, size=(200, len(levels))) + rng.normal(0, 0.01, (200, len(levels)))
    model = quick().fit(rows, np.sin(2 * rows).prod(axis=1) + rng.normal(0, 0.02, 200))
    assert not model.notes_
    assert model.validation_mse_ < 0.1**2


def test_visits_that_differ_only_in_their_date():
    rows, y = visits(60, 0)
    days = np.random.default_rng(0).integers(900, size=300).astype("datetime64[D]")
    model = sr.AutoKernelRidge().fit(named(rows[::5].repeat(5, axis=0)).assign(day=days), y)
    assert "repeated visits" in model.notes_[-1]


@pytest.mark.parametrize("value", [0, -120, 0.1])
def test_a_positive_column_that_collapses_is_a_broken_feed(value):
    with pytest.warns(sr.FeedWarning, match="column 0 is far outside"):
        quick().fit(125 + 37 * X, Y).predict([[value, 125, 125]])


@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize("on_grid", [True, False])
def test_close_rows_of_an_exact_function_keep_their_small_errors(n_columns, on_grid):
    rows = np.random.default_rng(0).random((300, n_columns))
    if on_grid:
        rows = np.indices([round(300 ** (1 / n_columns))] * n_columns).reshape(n_columns, -1).T
    model = quick().fit(rows / rows.max(), np.sin(3 * rows[:, 0] / rows.max()))
    assert not model.notes_
    assert model.validation_mse_ < 1e-6


@pytest.mark.parametrize("solver", ["direct", "iterative", "nystrom"])
def test_intervals_keep_to_max_memory(solver):
    model = quick().set_params(solver=solver, max_memory="10MB").fit(*plain.table(600))
    rows = plain.table(30_000)[0]
    model.predict_interval(rows[:5])
    tracemalloc.start()
    model.predict_interval(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_the_luck_of_the_last_days_is_not_taken_for_the_noise_of_the_future():
    rng, days = np.random.default_rng(0), np.arange(2500) // 25
    by_day = rng.normal(size=100)
    by_day[76:80] = 0  # The last days that are seen.
    rows = np.column_stack([rng.normal(size=(2500, 2)), days])
    y = np.sin(rows[:, 0]) + by_day[days] + rng.normal(0, 0.3, 2500)
    model = sr.AutoKernelRidge().fit(rows[:2000], y[:2000], time=days[:2000])
    low, high = model.predict_interval(rows[2000:], 0.9)
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) > 0.8
