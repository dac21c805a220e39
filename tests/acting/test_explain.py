import datetime as dt
import math
import pickle
from itertools import product

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.acting.background import representatives
from spectrate.acting.walks import Walks, steps_along, steps_by_prediction
from spectrate.backends import Cpu
from spectrate.kernels.families import Embedding, LinearMap, Radial
from spectrate.kernels.features import Centred
from spectrate.kernels.profiles import LINEAR, PROFILES, Term
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.model.predictor import Expansion
from spectrate.model.record import Model


def enumerated(predict, row, background):
    """Shapley's formula, over every set of columns."""
    d = len(row)
    sets = np.array(list(product([False, True], repeat=d)))
    stops = np.where(sets[:, None], row, background).reshape(-1, d)
    worths = predict(stops).reshape(len(sets), len(background), -1).mean(axis=1)
    shares = np.array([1 / (d * math.comb(d - 1, k)) for k in range(d)] + [0])
    sizes = sets.sum(axis=1, keepdims=True)
    return np.where(sets, shares[sizes - 1], -shares[sizes]).T @ worths


def tangled(n_rows, n_columns):
    X = np.random.default_rng(0).uniform(-1, 1, (n_rows, n_columns))
    return X, np.sin(2 * X[:, 0] * X[:, 1]) + 2 * X[:, 0] * X[:, 1] * X[:, 2] + X[:, -1]


@pytest.mark.parametrize("size", [1, 1e3])  # Large coordinates need double precision.
def test_updated_distances_give_the_steps_that_predictions_do(size):
    rng = np.random.default_rng(0)
    profiles = [PROFILES["laplacian"], PROFILES["matern32"], PROFILES["rbf"], LINEAR]
    terms = tuple(Term(profile, 4, (0.7, 0.0), 0.5) for profile in profiles)
    weights = np.array([[size, 0.5, 0.0, 0.3]])
    maps = [LinearMap(weights, None if i % 2 == 0 else rng.normal(size=(4, 4))) for i in range(4)]
    kernel = FittedKernel(Radial(terms, Embedding(Centred(np.zeros(4)), tuple(maps), 2)), 6)
    X = np.hstack([rng.integers(3, size=(150, 1)), rng.normal(size=(150, 3))])
    X = np.hstack([X, rng.integers(3, size=(150, 2))])
    expansion = Expansion(kernel.embed(X), rng.normal(size=(150, 2)), np.zeros(2))
    model = Model(kernel, expansion, np.ones(2), 150, "direct", "", X)
    orders = rng.permuted(np.tile(np.arange(4), (9, 1)), axis=1)
    walks = Walks(X[:3], np.array([0, 1, 2, 1, 3, 3]), np.arange(9) % 3, orders)
    rows = X[2:7].copy()
    rows[-1, 1] = 1e9  # Too far for any precision.
    fast, slow = (steps(model, walks, rows, Cpu()) for steps in (steps_along, steps_by_prediction))
    assert_allclose(fast, slow, rtol=1e-6, atol=5e-3)
    assert not fast[0, 2].any()  # This row is its own background.


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "matern32", "length_scale": np.eye(8) + 0.3},
        {"kernel": "laplacian", "length_scale": 4},
        {"kernel": "polynomial", "length_scale": 2},
    ],
)
def test_eight_columns_are_within_two_percent_of_enumeration(options):
    X, y = tangled(60, 8)
    model = sr.AutoKernelRidge(alpha=0.01, **options).fit(X, y)
    why = model.explain(X[:3] + 0.1, background=X[-10:])
    exact = np.array([enumerated(model.predict, row, X[-10:])[:, 0] for row in X[:3] + 0.1])
    assert np.linalg.norm(why.values - exact) < 0.02 * np.linalg.norm(exact)
    assert why.error < 0.011
    assert_allclose(why.baseline, model.predict(X[-10:]).mean())
    assert_allclose(why.baseline + why.values.sum(axis=1), model.predict(X[:3] + 0.1), rtol=1e-12)


def test_each_kind_of_model_is_explained_on_its_scale():
    X, y = tangled(60, 3)
    counts, stated = np.round(np.exp(y)), {"kernel": "rbf", "length_scale": 1, "alpha": 0.1}
    two, three = (
        sr.AutoKernelRidgeClassifier(**stated).fit(X, c) for c in (y > 0, counts.clip(0, 2))
    )
    logged = sr.AutoKernelRidge(log_target=True, **stated).fit(X, np.exp(y))
    poisson = sr.AutoKernelRidge(loss="poisson", **stated).fit(X, counts)
    several = sr.AutoKernelRidge(**stated).fit(X, np.column_stack([y, -X[:, 0]]))
    cases = [
        (two, "auto", lambda rows: np.diff(np.log(two.predict_proba(rows)))),
        (two, "response", lambda rows: two.predict_proba(rows)[:, 1]),
        (three, "response", three.predict_proba),
        (logged, "auto", logged.predict),
        (logged, "link", lambda rows: np.log(logged.predict(rows))),
        (poisson, "auto", lambda rows: np.log(poisson.predict(rows))),
        (several, "auto", several.predict),
    ]
    for model, scale, answer in cases:
        why = model.explain(X[:1], background=X[-4:], scale=scale)
        assert_allclose(why.values[0], enumerated(answer, X[0], X[-4:]).squeeze(), atol=1e-4)
        assert_allclose(why.baseline + why.values[0].sum(axis=0), answer(X[:1])[0].squeeze())
    why = three.explain(X[:5])
    logits = why.baseline + why.values.sum(axis=1)
    assert_allclose(scipy.special.softmax(logits, axis=1), three.predict_proba(X[:5]))
    assert why.outputs == (0, 1, 2)
    assert why.plot(0, output=2, ax=Figure().add_subplot()).get_xlabel() == "logit of 2.0"


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "id": range(120),
            "$a^$": np.where(rng.random(120) < 0.1, np.nan, rng.normal(size=120)),
            "town": rng.choice(["A", "B", "C"], 120),
            "sold": [dt.date(2020, 1, 1) + dt.timedelta(9 * k) for k in range(120)],
            "flat": 1.0,
        }
    )
    y = X["$a^$"].fill_nan(0) + 3 * (X["town"] == "B").to_numpy() + rng.normal(0, 0.1, 120)
    with pytest.warns(sr.IgnoredColumnWarning):
        return X, sr.AutoKernelRidge().fit(X, y)


def test_values_are_by_the_tables_own_columns(houses):
    X, model = houses
    why = model.explain(X)
    in_b = (X["town"] == "B").to_numpy()
    assert why.columns == tuple(X.columns)
    assert not why.values[:, [0, 4]].any()
    assert_allclose(why.baseline + why.values.sum(axis=1), model.predict(X), atol=1e-12)
    assert_allclose(why.values[:, 2], 3 * (in_b - in_b.mean()), atol=0.2)
    other = pickle.loads(
        pickle.dumps(model.explain(X[5:7].drop("id").with_columns(z=0).to_pandas()))
    )
    assert other.columns == (*X.columns[1:], "z")
    assert_allclose(other.values, np.roll(why.values[5:7], -1, axis=1), atol=1e-5)


def test_a_plot_names_each_value_as_text(houses):
    X, model = houses
    why, figure = model.explain(X[:2]), Figure()
    labels = " ".join(text.get_text() for text in why.plot(1, ax=figure.add_subplot()).texts)
    figure.draw_without_rendering()
    assert f"town = {X['town'][1]}" in labels
    assert "$a^$ = " in labels
    with pytest.raises(sr.InputError, match="among the 2 rows"):
        why.plot(2)


def test_sparse_rows_and_a_single_column():
    X, y = tangled(30, 3)
    model = sr.AutoKernelRidge("rbf", 1, 0.1).fit(X, y)
    assert_array_equal(model.explain(scipy.sparse.csr_array(X)).values, model.explain(X).values)
    model.fit(X[:, :1], y)
    predictions = model.predict(X[:, :1])
    assert_allclose(model.explain(X[:, :1]).values[:, 0], predictions - predictions.mean())


def test_a_few_chosen_rows_average_as_all_do():
    X, y = tangled(600, 3)
    model = sr.AutoKernelRidge("rbf", 1, 0.1).fit(X, y)
    rows = representatives(model._fitted.models, 32, Cpu())
    assert len(np.unique(rows, axis=0)) == 32
    chance = y.std() / np.sqrt(32)
    assert abs(model.predict(rows).mean() - model.predict(X).mean()) < chance / 4


def test_mistakes_are_named(houses):
    X, model = houses
    for options, message in [
        ({"X": X[:0]}, "0 rows"),
        ({"X": X.drop("town")}, "town"),
        ({"X": X.lazy()}, "in memory"),
        ({"X": X, "background": X[:0]}, "0 rows"),
        ({"X": X, "scale": "odds"}, "scale must be"),
        ({"X": X, "tolerance": 2}, "tolerance must"),
    ]:
        with pytest.raises(sr.InputError, match=message):
            model.explain(**options)
    model = sr.AutoKernelRidge("precomputed", alpha=1).fit(np.eye(3), range(3))
    for act in model.explain, lambda _: model.effect(0), lambda X: model.next_rows(X, 1):
        with pytest.raises(sr.InputError, match="precomputed"):
            act(np.eye(3))
