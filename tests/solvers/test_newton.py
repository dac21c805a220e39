import numpy as np
import plain
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

import spectrate as sr
from spectrate.backends import Cpu
from spectrate.losses import LOGISTIC, LOSSES, POISSON
from spectrate.rows.sample import Sample
from spectrate.solvers.steps import Steps

RNG = np.random.default_rng(0)
X, SIGNAL = plain.table(120, noise=0)
WEIGHTS, K = RNG.uniform(0.5, 2, len(X)), plain.kernel("rbf", X, X)
TARGETS = {"poisson": RNG.poisson(np.exp(SIGNAL)), "logistic": RNG.random(120) < expit(2 * SIGNAL)}
REFERENCES = {"poisson": (np.exp, lambda m: m), "logistic": (expit, lambda p: p * (1 - p))}


def fit(name, alpha=0.5, **given):
    if name == "poisson":
        estimator = sr.AutoKernelRidge("rbf", 1, alpha, validate=True, loss=name, **given)
    else:
        estimator = sr.AutoKernelRidgeClassifier("rbf", 1, alpha, **given)
    return estimator.fit(X, TARGETS[name], WEIGHTS)._state.models[0]


def reference(name, kept=slice(None), alpha=0.5):
    y = TARGETS[name][kept]
    c, b = plain.penalised_fit(K[kept][:, kept], y, *REFERENCES[name], alpha, WEIGHTS[kept])
    return K[:, kept] @ c + b


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_loss_agrees_with_its_own_derivatives(loss):
    scores, Y, step = np.linspace(-3, 3, 8)[:, None], np.array([[0.0], [1.0]] * 4), 1e-5
    means = loss.mean(scores)
    rise = loss.deviance(Y, scores + step) - loss.deviance(Y, scores - step)
    assert_allclose(rise / (4 * step), means - Y, atol=1e-7)
    assert_allclose((loss.mean(scores + step) - means) / step, loss.curvature(means), rtol=1e-4)
    assert_allclose(loss.link(means), scores, atol=1e-12)
    assert_allclose(loss.deviance(Y, loss.link(Y)), 0, atol=1e-12)
    worse = loss.worsened(Y, scores, np.array(1.05))
    assert_allclose(loss.deviance(Y, worse) / loss.deviance(Y, scores), 1.05, atol=0.003)


@pytest.mark.parametrize("loss", [LOGISTIC, POISSON])
def test_extreme_scores_have_finite_deviances(loss):
    scores = np.array([[-1e6, 1e6], [1e6, -1e6]])
    assert np.isfinite(loss.deviance(np.array([[0.0, 0.0], [1.0, 1.0]]), scores)).all()


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize(
    ("solver", "tolerance"), [("direct", 1e-8), ("iterative", 1e-3), ("nystrom", 1e-3)]
)
def test_every_solver_reaches_the_dense_optimum(name, solver, tolerance):
    found = fit(name, solver=solver).predict(X, Cpu())[:, 0]
    assert plain.rms(found - reference(name)) < tolerance


@pytest.mark.parametrize("name", TARGETS)
def test_left_out_scores_are_near_those_of_real_refits(name):
    model = fit(name)
    rows, found = model.validation.origins[:12], model.loss.link(model.validation.predictions[:12])
    refits = np.array([reference(name, np.arange(len(X)) != row)[row] for row in rows])
    assert plain.rms(found[:, 0] - refits) < 0.1 * plain.rms(reference(name)[rows] - refits)


def test_the_chosen_alpha_is_near_the_best_for_left_out_rows():
    errors = [fit("poisson", alpha).validation.deviance for alpha in np.geomspace(0.03, 30, 7)]
    assert fit("poisson", "auto").validation.deviance < 1.005 * min(errors)


def test_a_linear_kernel_with_exposure_is_scikit_learns_poisson_regression():
    rates = TARGETS["poisson"] / WEIGHTS
    ours = sr.AutoKernelRidge("linear", 1, 3, loss="poisson").fit(X, rates, WEIGHTS)
    theirs = PoissonRegressor(alpha=3 / WEIGHTS.sum(), solver="newton-cholesky", tol=1e-12)
    assert_allclose(ours.predict(X), theirs.fit(X, rates, WEIGHTS).predict(X), rtol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_steps_converge_where_a_full_one_would_overshoot(seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(0.3, len(X)) * np.exp(rng.normal(0, 4, len(X)))
    model = sr.AutoKernelRidge("matern12", 1, 1e-3 * y.mean(), loss="poisson").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-6)


def test_streamed_rows_give_the_fit_of_rows_in_memory():
    rows, signal = plain.table(5000, noise=0)
    y = RNG.poisson(np.exp(signal))
    frame = pl.DataFrame(rows).with_columns(y=y)
    model = sr.AutoKernelRidge("rbf", 1.5, n_centers=80, max_memory="2MB", loss="poisson")
    found = model.fit(frame.lazy(), "y").predict(frame)
    assert found.sum() == pytest.approx(y.sum(), rel=0.005)
    assert mean_poisson_deviance(np.exp(signal), found) < 0.03


def test_only_the_last_step_may_raise_the_deviance():
    rows = Sample(np.zeros((1002, 1)), np.arange(1002)[:, None] % 2.0, np.ones(1002))
    scores, steps = np.zeros((1002, 1)), Steps.of(LOGISTIC, rows, tolerance=0.05)
    scores[-2:] = 6  # Two rows with a score of their own, whose best is 0.
    move = np.where(scores > 0, -1 / (2 * expit(6) * expit(-6)), 0)
    share, is_last = steps.judge(rows, scores, move)
    assert abs(scores + share * move).max() < 6
    assert not is_last
