"""Wild rows, lopsided groups, time and several targets: none may harm the fit."""

import numpy as np
import pandas as pd
import plain
import polars as pl
import pytest
from numpy.testing import assert_allclose
from plain import NOISE, rms
from scipy.linalg import LinAlgWarning

import spectrate as sr
from spectrate.fitting.wild import _lacking
from spectrate.rows.copies import merge_copies
from spectrate.rows.sample import Sample
from spectrate.rows.split import HoldingRule

X, Y = plain.table()
X_TEST, Y_TEST = plain.table(1000, seed=1)


def quick(**parameters):
    return sr.AutoKernelRidge("matern52", 1.5, **parameters)


@pytest.mark.parametrize("slips", [[7], [3, 90, 91, 120, 200]])
@pytest.mark.parametrize("log_target", [False, True])
def test_slips_do_no_harm_and_are_named(slips, log_target):
    y = np.exp(Y) if log_target else Y + 20
    typed = np.where(np.isin(np.arange(240), slips), 100 * y, y)
    model = quick(log_target=log_target).fit(X, typed)
    clean = quick(log_target=log_target).fit(np.delete(X, slips, 0), np.delete(y, slips))
    assert model.wild_rows_.tolist() == slips
    assert f"row {slips[0]} has" in model.notes_[0]
    assert_allclose(model.predict(X_TEST), clean.predict(X_TEST))
    assert not len(quick(log_target=log_target, drop_wild_rows=False).fit(X, typed).wild_rows_)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_slip_among_many_rows(lazy):
    rows, y = plain.table(2500)
    y = y + 20
    y[2400] *= 100
    model = quick(solver="nystrom", n_centers=200)
    model.fit(*((pl.DataFrame(rows).with_columns(y=y).lazy(), "y") if lazy else (rows, y)))
    assert model.wild_rows_.tolist() == [2400]
    assert rms(model.predict(X_TEST) - 20 - Y_TEST) < 1.1 * NOISE


@pytest.mark.parametrize("kind", ["lognormal", "pareto", "rare events", "a dear region"])
def test_heavy_tails_are_no_slips(kind):
    for rng in map(np.random.default_rng, range(5)):
        y = {
            "lognormal": rng.lognormal(Y, 1.2),
            "pareto": rng.pareto(2, 240),
            "rare events": (rng.random(240) < 0.015) * 1000.0,
            "a dear region": Y + 1000 * (np.arange(240) < 4),
        }[kind]
        rows = np.where(np.arange(240)[:, None] < 4, 6 + 0.05 * X, X)
        assert not len(quick().fit(rows, y).wild_rows_)


@pytest.mark.parametrize("kind", ["far out", "the only one of its level", "of little weight"])
def test_a_row_that_the_others_cannot_speak_for_is_no_slip(kind):
    rows, first = pd.DataFrame(X, columns=list("abc")).assign(level="usual"), np.arange(240) == 0
    rows.loc[0, "a"] = 50 if kind == "far out" else 0
    rows.loc[0, "level"] = "dear" if kind == "the only one of its level" else "usual"
    weights = np.where(first, 1e-6 if kind == "of little weight" else 1, 1)
    assert not len(quick().fit(rows, Y + 500 * first, weights).wild_rows_)


def test_a_slip_takes_its_copies_with_it_and_no_other_row():
    rows, y = np.vstack([X, X[:1]]), np.r_[2000, Y[1:] + 20, 2000]
    model = quick().fit(rows, y, time=np.arange(241))
    assert model.wild_rows_.tolist() == [0, 240]
    assert model.validation_mse_ < 4 * NOISE**2
    block = Sample(X[:3], np.zeros((3, 1)), np.ones(3))
    assert len(_lacking(block[:1], block)) == 2


def test_copies_with_one_column_and_two_outcomes_are_no_replicates():
    rows = Sample(
        X[:, :1].repeat(2, axis=0), 1.0 * (Y[:, None] > 0).repeat(2, axis=0), np.ones(480)
    )
    assert merge_copies(rows).counts is None


def test_a_streamed_group_of_most_rows_is_held_in_part():
    rows = Sample(X, Y[:, None], np.ones(240), np.maximum(np.arange(240) // 4, 40), held=Y > 1)
    marked = HoldingRule.like(rows)(rows)
    assert 0 < marked.held[:164].mean() < 0.5
    assert marked.reported.tolist() == [False] * 164 + [True] * 76
    assert set(marked.held[164:].reshape(-1, 4).sum(axis=1)) == {0, 4}


def test_a_dominant_group_keeps_its_classes_share():
    labels = Y > 0
    groups = np.where(labels | (np.arange(240) % 2 == 0), 0, 1 + np.arange(240) % 20)
    model = sr.AutoKernelRidgeClassifier("matern52", 1.5).fit(X, labels, groups=groups)
    assert model.score(X_TEST, Y_TEST > 0) > 0.85


def test_a_group_of_nearly_all_rows():
    groups = np.r_[np.zeros(235), np.ones(5)]
    errors = [rms(quick().fit(X, Y, groups=g).predict(X_TEST) - Y_TEST) for g in (groups, None)]
    assert errors[0] < 1.02 * errors[1]


def test_time_changes_the_errors_and_not_the_model():
    y, days = Y + np.arange(240) / 100, np.arange(240)
    timed, plainly = quick().fit(X, y, time=days), quick().fit(X, y)
    forward = quick().fit(X[:192], y[:192]).predict(X[192:]) - y[192:]
    assert_allclose(timed.predict(X_TEST), plainly.predict(X_TEST))
    assert timed.validation_mse_ == pytest.approx(np.mean(forward**2))


def test_one_drift_does_not_say_which_way_the_next_will_go():
    model = quick().fit(X, Y + 2 * (np.arange(240) >= 192), time=np.arange(240))
    low, high = model.predict_interval(X_TEST)
    assert_allclose((low + high) / 2, model.predict(X_TEST))


def test_the_forward_error_knows_nothing_of_later_levels():
    rng, shop = np.random.default_rng(0), np.arange(300) // 10
    y = rng.normal(0, 3, 30)[shop] + rng.normal(0, 0.2, 300)
    rows = pd.DataFrame({"shop": shop.astype(str).astype(object) + "th"})
    assert sr.AutoKernelRidge().fit(rows, y, time=np.arange(300)).validation_mse_ > 2


def test_time_with_one_early_row_is_refused():
    with pytest.raises(sr.InputError, match="time covers all but 1"):
        quick().fit(X, Y, time=np.r_[2023, np.full(239, 2024)])


def test_a_binary_first_column_survives_sorting():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(0, 2, 4500), rng.normal(size=4500)]
    model = sr.AutoKernelRidge("linear", n_centers=20).fit(rows, rows @ [5, 1] + rng.random(4500))
    assert_allclose(np.diff(model.predict([[0, 0], [1, 0]])), 5, atol=0.05)


def test_nystrom_says_when_it_raises_alpha():
    with pytest.warns(LinAlgWarning, match="too small for the nystrom solver"):
        sr.AutoKernelRidge("rbf", 1, 1e-20, n_centers=20).fit(X, Y)


def test_unlike_targets_get_their_own_kernels(tmp_path):
    rows = np.random.default_rng(0).random((400, 4))
    first = np.sin(6 * rows[:, 0]) * rows[:, 1]
    targets = np.c_[first, np.exp(rows[:, 2] * rows[:, 3]), 2 * first + 1]
    model = sr.AutoKernelRidge().fit(rows[:60], targets[:60])
    alone = sr.AutoKernelRidge().fit(rows[:60], targets[:60, 1]).predict(rows[60:])
    model.save(tmp_path / "model")
    loaded = sr.load(tmp_path / "model")
    assert_allclose(loaded.predict(rows[60:])[:, 1], alone)
    assert model.kernel_[0] is model.kernel_[2]
    assert model.kernel_(rows[:5], rows[:2]).shape == (3, 5, 2)
    assert loaded.predict_quantiles(rows[:5], [0.2, 0.8]).shape == (5, 2, 3)
    assert len(sr.AutoKernelRidge(alpha=1e-4).fit(rows[:30], targets[:30]).alpha_) == 3
    again = model.with_learned_kernel().fit(rows[:60], targets[:60])
    assert rms(again.predict(rows[60:]) - targets[60:]) < 1.5 * rms(
        model.predict(rows[60:]) - targets[60:]
    )


def test_like_targets_share_one_kernel():
    noise = NOISE * np.random.default_rng(0).standard_normal((240, 40))
    model = sr.AutoKernelRidge().fit(X, plain.truth(X)[:, None] + noise)
    assert model.kernel_(X[:5]).shape == (5, 5)


def test_the_fitted_kernel_can_be_called_and_compared():
    kernel = quick().fit(X, Y).kernel_
    assert_allclose(kernel(X[:9], X_TEST), plain.kernel("matern52", X[:9] / 1.5, X_TEST / 1.5))
    assert (kernel, str(kernel)) == ("matern52", "matern52")
    assert kernel != "rbf"
    assert kernel != quick().fit(X, Y).kernel_


def test_a_slip_in_one_of_two_like_columns_is_not_multiplied():
    rows = np.column_stack([X, X[:, 0] + 0.05 * X_TEST[:240, 0]])
    model = sr.AutoKernelRidge().fit(rows, Y + 4 * rows[:, 3] + 2 * rows[:, 1])
    with pytest.warns(sr.FeedWarning):
        slip, far = model.predict([[0, 0, 0, 500], [0, 10, 0, 0]])
    assert abs(slip) < 20
    assert far > 12


@pytest.mark.parametrize("code", [-9999, np.float32(-999.9)])
def test_a_code_for_a_gap_is_left_out_however_common(code):
    is_coded = np.arange(len(Y)) % 10 == 3
    y = np.where(is_coded, code, Y)
    y[0] = 500
    model, clean = quick().fit(X, y), quick().fit(X[~is_coded], y[~is_coded])
    assert np.array_equal(model.predict(X), clean.predict(X))
    assert model.wild_rows_.tolist() == [0, *np.flatnonzero(is_coded)]
    [note] = model.notes_
    assert note.startswith("Left out 25 rows")
    assert not quick().set_params(drop_wild_rows=False).fit(X, y).wild_rows_.size


def test_codes_are_left_out_of_streamed_rows():
    x = np.random.default_rng(0).uniform(0, 6, 5000)
    table = pl.LazyFrame({"x": x, "y": np.where(np.arange(5000) % 10, np.sin(x), -9999)})
    model = sr.AutoKernelRidge("rbf", 1, n_centers=30, max_memory="2MB").fit(table, "y")
    assert np.abs(model.predict(x[:, None]) - np.sin(x)).max() < 0.01


def test_a_row_that_shares_only_one_target_with_a_wild_row_is_not_wild():
    X, y = plain.table(200)
    X[1], y[1] = X[0], y[0]
    Y = np.column_stack([y, y])
    Y[1, 1] = 500
    assert sr.AutoKernelRidge("rbf", 2).fit(X, Y).wild_rows_.tolist() == [1]
