import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_poisson_deviance

import spectrate as sr
from spectrate.fitting.loss_choice import loss_names
from spectrate.fitting.settings import Settings
from spectrate.rows.sample import Sample

RNG, TRAIN, NEW = np.random.default_rng(0), slice(700), slice(700, None)
X, SIGNAL = plain.table(3700, noise=0)
MEANS = np.exp(1.5 * SIGNAL)
COUNTS = RNG.poisson(MEANS)
AMOUNTS = RNG.gamma(0.8 * COUNTS, 50)
HOURS = np.maximum(SIGNAL + 0.5 + RNG.normal(0, 0.2, len(X)), 0)


def model(**given):
    return sr.AutoKernelRidge("rbf", 1.5, **given)


@pytest.fixture(scope="module", params=[COUNTS, AMOUNTS], ids=["counts", "amounts"])
def fitted(request):
    return model().fit(X[TRAIN], request.param[TRAIN]), request.param[NEW]


@pytest.mark.parametrize(
    ("y", "weights", "expected"),
    [
        (COUNTS, 1, "poisson"),
        (COUNTS / (exposure := RNG.uniform(1, 2, len(X))), exposure, "poisson"),
        (AMOUNTS, 1, "poisson"),
        (HOURS, 1, "squared"),
        (np.append(1e6, HOURS[1:]), 1, "squared"),
        (np.round(10 * HOURS.clip(0, 1)), 1, "squared"),
        (COUNTS + 1000, 1, "squared"),
        (COUNTS - 1, 1, "squared"),
        (COUNTS > 5, 1, "squared"),
        (MEANS, 1, "squared"),
    ],
)
def test_which_targets_are_counts(y, weights, expected):
    sample = Sample(X, y[:, None].astype(float), weights * np.ones(len(X)))
    assert loss_names(Settings.of(model().get_params()), sample) == [expected]


def test_totals_and_the_validation_deviance_are_right(fitted):
    found, y = fitted[0].predict(X[NEW]), fitted[1]
    assert fitted[0].loss_ == "poisson"
    assert found.sum() == pytest.approx(y.sum(), rel=0.1)
    assert fitted[0].validation_deviance_ == pytest.approx(mean_poisson_deviance(y, found), rel=0.2)


def test_intervals_cover_small_means_and_large(fitted):
    (low, high), y = fitted[0].predict_interval(X[NEW]), fitted[1]
    covered = (low <= y) & (y <= high)
    assert low.min() == 0
    for rows in MEANS[NEW] < 0.5, MEANS[NEW] > 3:
        assert 0.85 < covered[rows].mean() < 0.99


def test_quantiles_rise_and_deviations_are_calibrated(fitted):
    quantiles, y = fitted[0].predict_quantiles(X[NEW], [0.9, 0.1, 0.5]), fitted[1]
    assert (np.diff(quantiles[:, [1, 2, 0]]) >= 0).all()
    assert np.mean(y < quantiles[:, 2]) - 0.05 < 0.5 < np.mean(y <= quantiles[:, 2]) + 0.05
    mean, std = fitted[0].predict(X[NEW], return_std=True)
    assert_allclose(mean, fitted[0].predict(X[NEW]))
    assert 0.8 < plain.rms((y - mean) / std) < 1.25


def test_a_saved_model_answers_alike(fitted, tmp_path):
    fitted[0].save(tmp_path / "model")
    loaded = sr.load(tmp_path / "model")
    assert_array_equal(loaded.predict_interval(X[:50]), fitted[0].predict_interval(X[:50]))


def test_an_unvalidated_fit_has_the_poisson_deviation():
    stated = model(alpha=0.3, loss="poisson").fit(X[:300], COUNTS[:300])
    mean, std = stated.predict(X[NEW], return_std=True)
    assert np.median(std**2 / mean) == pytest.approx(1.1, abs=0.3)


def test_the_unit_of_an_amount_changes_nothing():
    small, large = (model().fit(X[:150], unit * AMOUNTS[:150]) for unit in (1e-9, 1e9))
    assert_allclose(1e18 * small.predict(X), large.predict(X), rtol=1e-4)


def test_a_pile_at_zero_is_a_floor_that_keeps_the_total():
    floored, free = (model(loss=name).fit(X[TRAIN], HOURS[TRAIN]) for name in ("auto", "squared"))
    found, unbounded = floored.predict(X[NEW]), free.predict(X[NEW])
    assert unbounded.min() < 0 == found.min() == floored.predict_interval(X[NEW])[0].min()
    assert found.sum() == pytest.approx(unbounded.sum(), abs=-unbounded.clip(max=0).sum() / 3)
    assert plain.rms(found - HOURS[NEW]) < plain.rms(unbounded - HOURS[NEW])


def test_with_the_kernel_and_alpha_stated_counts_get_plain_ridge_regression():
    K = plain.kernel("rbf", X[:100] / 1.5, X[:100] / 1.5)
    c, b = plain.ridge(K, COUNTS[:100, None], 0.01, np.ones(100))
    found = model(alpha=0.01).fit(X[:100], COUNTS[:100]).predict(X[:100])
    assert found.min() < 0
    assert_allclose(found, K @ c[:, 0] + b, atol=1e-8)


def test_each_target_takes_its_own_loss():
    Y, K = np.column_stack([COUNTS, SIGNAL, AMOUNTS])[:150], plain.kernel("rbf", X[:150], X[:150])
    both = sr.AutoKernelRidge("precomputed").fit(K, Y)
    assert both.loss_ == ("poisson", "squared", "poisson")
    assert both.length_scale_ is None
    assert_allclose(
        both.predict(K)[:, 2], sr.AutoKernelRidge("precomputed").fit(K, Y[:, 2]).predict(K)
    )
    assert both.predict_quantiles(K, [0.2, 0.8]).shape == (150, 2, 3)


def test_a_heavy_tail_is_no_slip_but_a_code_is():
    y = np.round(COUNTS[:400] * (1 + np.random.default_rng(1).pareto(1.5, 400)))
    assert not model().fit(X[:400], y).wild_rows_.size
    assert model().fit(X[:400], np.append(999_999, COUNTS[1:400])).wild_rows_.tolist() == [0]


def test_new_rows_get_the_total_of_a_heavy_tail():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 12))
    y = np.exp(rows[:, 0] + rng.normal(0, 1.3, 500))
    scaled = sr.AutoKernelRidge("matern12", 4, loss="poisson").fit(rows, y)
    assert scaled.predict(rows).sum() > 1.1 * y.sum()
    left_out = scaled._state.models[0].validation.predictions
    assert left_out.sum() == pytest.approx(y.sum(), rel=0.08)


def test_one_extreme_row_does_not_scale_an_exact_fit():
    y = np.exp(3 * np.append(3.5, X[1:200, 0]))
    rows = np.log(y)[:, None] / 3
    assert np.median(model(loss="poisson").fit(rows, y).predict(rows) / y) == pytest.approx(
        1, abs=0.02
    )


def test_far_rows_get_no_runaway_prediction():
    trend = sr.AutoKernelRidge("linear", 1).fit(X[:200], RNG.poisson(np.exp(X[:200, 0])))
    with pytest.warns(sr.FeedWarning):
        assert trend.predict([[1e4, 0, 0]]) < 1000


@pytest.mark.parametrize(
    ("given", "y", "message"),
    [
        ({"loss": "poisson"}, COUNTS - 1, "never negative, but y has the value -1"),
        ({"loss": "poisson"}, 0 * COUNTS, "zero in every row"),
        ({"loss": "poisson", "log_target": True}, MEANS, "log_target"),
        ({"loss": "logistic"}, COUNTS, "loss must be one of 'auto', 'squared', 'poisson'"),
    ],
)
def test_what_cannot_be_fitted_is_named(given, y, message):
    with pytest.raises(sr.InputError, match=message):
        model(**given).fit(X, y)


def faint_rates(n_rows, rng):
    rows = rng.normal(size=(n_rows, 5))
    return rows, np.exp(0.5 * np.sin(rows[:, 0]) + 0.25 * rows[:, 1] * rows[:, 2])


def test_a_large_fit_to_rare_and_wild_claims_keeps_their_total():
    rng = np.random.default_rng(1)
    rows, rates = faint_rates(12_000, rng)
    claims = rng.poisson(0.1 * rates) * rng.lognormal(6, 1.5, len(rows))
    fit = sr.AutoKernelRidge(solver="nystrom").fit(rows, claims)
    assert fit.predict(rows).sum() == pytest.approx(claims.sum(), rel=0.08)


def test_uneven_exposures_do_not_turn_the_kernel_into_noise():
    rng = np.random.default_rng(2)
    (rows, rates), exposures = faint_rates(14_000, rng), rng.uniform(0.01, 2, 12_000)
    seen = rng.poisson(0.3 * rates[:12_000] * exposures) / exposures
    fit = sr.AutoKernelRidge(loss="poisson").fit(rows[:12_000], seen, exposures)
    predicted, truth = fit.predict(rows[12_000:]), 0.3 * rates[12_000:]
    flat = mean_poisson_deviance(truth, np.full(len(truth), truth.mean()))
    assert mean_poisson_deviance(truth, predicted) < 0.3 * flat
    assert predicted.sum() == pytest.approx(truth.sum(), rel=0.05)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("slight", [0, 1e-300, 1e-50, 1e-12])
def test_rows_of_next_to_no_weight_do_not_upset_learning(loss, slight):
    weights = np.where(np.arange(200) % 5, 1, slight)
    fit = sr.AutoKernelRidge(loss=loss).fit(X[:200], COUNTS[:200], weights)
    assert plain.rms(fit.predict(X[NEW]) - MEANS[NEW]) < 0.6 * MEANS.std()
