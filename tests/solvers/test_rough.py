"""The cheap parts of a large fit: the choice of centres, and the early Newton steps."""

from dataclasses import replace

import numpy as np
import plain
import pytest
from scipy.special import expit

from spectrate.arrays import row_keys
from spectrate.backends import Cpu
from spectrate.kernels.profiles import PROFILES
from spectrate.kernels.stated import stated_kernel
from spectrate.losses import LOGISTIC, POISSON
from spectrate.rows.sample import Sample
from spectrate.solvers.centres import first_distinct, least_redundant
from spectrate.solvers.rough import rough_scores
from spectrate.solvers.steps import Steps
from spectrate.solvers.system import System

SYSTEM = System(stated_kernel(PROFILES["matern32"], 1.0, np.zeros(3), 0), True, Cpu())


def sample_of(X, y=None):
    return Sample(X, np.zeros((len(X), 1)) if y is None else y[:, None] * 1.0, np.ones(len(X)))


def unexplained(X, centres):
    cross = plain.kernel("matern32", centres, X)
    among = plain.kernel("matern32", centres, centres) + 1e-10 * np.eye(len(centres))
    return np.mean(1 - np.sum(cross * np.linalg.solve(among, cross), axis=0))


def test_chosen_centres_reach_the_rare_kinds_of_row_that_random_ones_miss():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(0, 0.02, (1800, 3)), rng.normal(0, 1, (200, 3))])
    chosen = least_redundant(SYSTEM, sample_of(X), rng.permutation(2000), 60, rng)
    assert len(set(row_keys(chosen))) == 60
    assert unexplained(X, chosen) < 0.7 * unexplained(
        X, first_distinct(X, rng.permutation(2000), 60)
    )


def test_centres_are_distinct_to_the_last_digit_and_no_more_than_the_distinct_rows():
    X = np.tile(1 + 1e-12 * np.arange(7)[:, None], (50, 3))
    assert len(first_distinct(X, np.arange(350), 20)) == 7
    assert (
        len(least_redundant(SYSTEM, sample_of(X), np.arange(350), 20, np.random.default_rng(0)))
        == 7
    )


@pytest.mark.parametrize(
    ("loss", "mean", "curvature"),
    [(LOGISTIC, expit, lambda p: p * (1 - p)), (POISSON, np.exp, lambda m: m)],
    ids=["logistic", "poisson"],
)
def test_rough_scores_are_near_the_dense_optimum(loss, mean, curvature):
    (X, signal), rng = plain.table(900, noise=0), np.random.default_rng(0)
    y = rng.binomial(1, mean(signal)) if loss is LOGISTIC else rng.poisson(mean(signal))
    K, sample = plain.kernel("matern32", X, X), sample_of(X, y)
    c, b = plain.penalised_fit(K, y, mean, curvature, 1.0, np.ones(len(y)))
    scores = rough_scores(Steps.of(loss, sample, 1e-3), SYSTEM, sample, 1.0)[:, 0]
    assert plain.rms(scores - K @ c - b) < 0.2 * np.std(K @ c)


def test_rough_scores_of_seen_rows_know_nothing_of_held_targets():
    X, signal = plain.table(900, noise=0)
    sample = replace(sample_of(X, signal > 0), held=np.arange(900) % 5 == 0)
    flipped = replace(sample, Y=np.where(sample.is_held[:, None], sample.Y[::-1], sample.Y))
    steps = Steps.of(LOGISTIC, sample, 1e-6)
    first, second = (rough_scores(steps, SYSTEM, rows, 1.0) for rows in (sample, flipped))
    assert np.abs(first - second)[~sample.is_held].max() < 0.01
    assert np.abs(first - second)[sample.is_held].max() > 0.3
