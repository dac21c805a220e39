import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import spectrate as sr
from spectrate.fitting import by_class
from spectrate.losses import LOGISTIC
from spectrate.model.classes import Classes
from spectrate.rows.sample import Sample

Classifier = sr.AutoKernelRidgeClassifier


def table(n, seed, sizes=(0, 0, 0)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(sizes)))
    logits = 2 * X + sizes
    return X, (logits + rng.gumbel(size=X.shape)).argmax(axis=1), softmax(logits, axis=1)


X, y, _ = table(500, 0)
NEW, NEW_y, TRUTH = table(3000, 1)


@pytest.fixture(scope="module")
def model():
    return Classifier().fit(X, y)


def test_validation_foretells_new_rows(model):
    loss = log_loss(NEW_y, model.predict_proba(NEW))
    assert loss < 1.06 * log_loss(NEW_y, TRUTH)
    assert model.validation_log_loss_ == pytest.approx(loss, rel=0.12)
    assert model.validation_accuracy_ == pytest.approx(model.score(NEW, NEW_y), abs=0.05)


@pytest.mark.parametrize("level", [0.85, 0.95])
def test_sets_cover_and_hold_the_prediction(model, level):
    sets, rows = model.predict_set(NEW, level), np.arange(len(NEW))
    assert sets[rows, NEW_y].mean() == pytest.approx(level, abs=0.04)
    assert sets[rows, model.predict(NEW)].all()


@pytest.mark.parametrize(("level", "message"), [(1, "between 0 and 1"), (0.9999, "too few")])
def test_a_level_that_cannot_be_met_is_refused(model, level, message):
    with pytest.raises(sr.InputError, match=message):
        model.predict_set(NEW, level)


def test_safe_rows_get_small_probabilities():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 2))
    chance = expit(-5 + 3 * rows[:, 0])
    found = Classifier().fit(rows, rng.random(900) < chance).predict_proba(rows)[:, 1]
    assert found[rows[:, 0] < 0].sum() < 3 * chance[rows[:, 0] < 0].sum()


def test_a_class_of_one_row_costs_the_others_nothing(model):
    found = Classifier().fit(X, np.append(3, y[1:])).predict_proba(NEW)
    assert found[:, 3].mean() < 0.01
    loss = -np.log(found[np.arange(len(NEW)), NEW_y]).mean()
    assert loss < 1.03 * log_loss(NEW_y, model.predict_proba(NEW))


def test_many_small_classes_are_told_apart_with_confidence():
    rng, labels = np.random.default_rng(0), np.tile(np.arange(80), 5)
    train, test = 7 * rng.normal(size=(80, 4))[labels] + rng.normal(size=(2, 400, 4))
    found = Classifier("matern32", 8).fit(train, labels)
    accuracy = found.score(test, labels)
    assert found.loss_ == "squared"
    assert accuracy > 0.95 * KNeighborsClassifier(1).fit(train, labels).score(test, labels)
    assert found.predict_proba(test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize("solver", ["iterative", "nystrom"])
def test_several_classes_on_the_large_solvers(solver):
    stated = {"kernel": "rbf", "length_scale": 3, "alpha": 0.05, "loss": "logistic"}
    exact = Classifier(**stated).fit(X[:300], y[:300])._state.scores
    found = Classifier(**stated, solver=solver).fit(X[:300], y[:300])
    assert found.solver_ == solver
    backend = found._backend
    assert_allclose(found._state.scores(backend, X), exact(backend, X), atol=0.1)


def test_a_class_is_fitted_as_well_on_its_hard_rows(monkeypatch):
    whole = Classifier("rbf", 3, 0.05, loss="logistic").fit(X, y)
    budget = by_class.ClassBudget(whole_fits=1.3, fewest_rows=0)
    monkeypatch.setattr(by_class, "CLASS_BUDGET", budget)
    thin = Classifier("rbf", 3, 0.05, loss="logistic").fit(X, y)
    assert (thin._state.models[0].expansion.coefficients == 0).mean() > 0.2
    assert np.abs(thin.predict_proba(NEW) - whole.predict_proba(NEW)).mean() < 0.01


def test_hard_rows_come_in_whole_groups_and_keep_the_total():
    groups, Y = np.arange(500) // 5, (np.arange(500) < 20)[:, None].astype(float)
    chances = np.random.default_rng(0).random(500) ** 4
    kept, multiples = by_class._hard_rows(Sample(X, Y, np.ones(500), groups), chances, 200)
    assert set(np.bincount(groups[kept])) == {0, 5}
    assert set(range(20)) <= set(kept)
    assert multiples @ chances[kept] == pytest.approx(chances.sum(), rel=0.05)


def test_class_weights_multiply_the_odds_and_are_saved(tmp_path):
    plain = Classifier("rbf", 3, 0.1).fit(X[:150], y[:150]).predict_proba(NEW)
    for stated, weights in ({1: 5}, [1, 5, 1]), ("balanced", 1 / np.bincount(y[:150])):
        Classifier("rbf", 3, 0.1, class_weight=stated).fit(X[:150], y[:150]).save(tmp_path / "m")
        loaded = sr.load(tmp_path / "m")
        assert_allclose(loaded.predict_proba(NEW), softmax(np.log(plain * weights), axis=1))
        assert loaded.class_weight in ("balanced", {0: 1, 1: 5, 2: 1})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"class_weight": {"1": 2}}, "not a class"),
        ({"class_weight": {1: -2}}, "negative"),
        ({"class_weight": "even"}, "balanced"),
        ({"loss": "poisson"}, "loss must be one of"),
    ],
)
def test_bad_parameters_are_named(given, message):
    with pytest.raises(sr.InputError, match=message):
        Classifier(**given).fit(X, y)


def test_a_class_with_no_weight_gets_no_probability():
    found = Classifier("rbf", 3).fit(X[:150], y[:150], sample_weight=y[:150] != 1)
    assert found.predict_proba(NEW)[:, 1].mean() < 0.01


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 1, 1], [0, 1, 2]])
def test_a_handful_of_rows_are_classed_as_given(labels):
    rows = np.arange(len(labels))[:, None]
    assert Classifier().fit(rows, labels).predict(rows).tolist() == labels


def test_one_class_is_refused():
    with pytest.raises(sr.InputError, match="only one class, 'a'"):
        Classifier().fit(X, ["a"] * len(X))


def test_time_judges_the_probabilities_without_changing_them():
    labels, days = np.where(np.arange(200) < 160, y[:200] == 0, True), np.arange(200)
    dated = Classifier("rbf", 3).fit(X[:200], labels, time=days)
    timeless = Classifier("rbf", 3).fit(X[:200], labels)
    assert_array_equal(dated.predict_proba(NEW), timeless.predict_proba(NEW))
    assert dated.validation_log_loss_ > 1.3 * timeless.validation_log_loss_


@pytest.mark.parametrize("loss", ["auto", "squared"])
def test_each_class_keeps_its_stated_alpha(loss):
    X = np.random.default_rng(0).uniform(0, 3, (90, 2))
    model = sr.AutoKernelRidgeClassifier("rbf", 1, [0.1, 0.2, 0.3], loss=loss)
    assert_allclose(model.fit(X, X[:, 0].astype(int)).alpha_, [0.1, 0.2, 0.3])


def test_a_pilot_of_coarse_rows_does_not_take_their_classes_for_certain():
    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(20_000, 3)) * 1.0
    chances = softmax(X / 8, axis=1)
    y = (np.log(chances) + rng.gumbel(size=X.shape)).argmax(axis=1)
    model = Classifier("matern32", 3, loss="logistic").fit(X, y)
    assert np.std(model.predict_proba(X) - chances) < 0.035  # Taken for certain, 0.05.


def test_true_odds_against_the_rest_give_the_true_probabilities():
    _, labels, truth = table(4000, 2)
    held = Sample(LOGISTIC.link(truth), np.eye(3)[labels], np.ones(4000))
    classes = Classes.calibrate(np.arange(3), LOGISTIC, held)
    assert_allclose(classes.probabilities(held.X), truth, atol=0.03)
