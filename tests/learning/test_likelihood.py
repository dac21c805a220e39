from dataclasses import replace

import numpy as np
import pytest

from spectrate import InputError
from spectrate.backends import Cpu
from spectrate.kernels.families import place
from spectrate.kernels.profiles import LINEAR, PROFILES
from spectrate.learning.family import Family
from spectrate.learning.likelihood import Block, Likelihood
from spectrate.learning.priors import NOISY
from spectrate.learning.rows import LearningRows
from spectrate.rows.sample import Sample

N = 150
BLOCK = Block(np.arange(N), np.arange(2))


def family_of(profiles, rng):
    numbers = rng.standard_normal((N, 3))
    X = np.column_stack([numbers, rng.integers(3, size=N)])
    sample = Sample(X, numbers[:, :2] ** 2, rng.uniform(0.5, 2, N), groups=np.arange(N) // 4)
    rows = LearningRows.of(
        sample, 1, np.quantile(sample.X, [0, 1], axis=0), True, rng, gentle=False
    )
    vars(rows)["log_units"] = rng.standard_normal(4)  # As if there were many columns.
    return Family.of(profiles, rows, NOISY).with_mixing()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "profiles", [(PROFILES["laplacian"], None, LINEAR), (PROFILES["rbf"], PROFILES["rbf"])]
)
def test_loss_and_gradient_match_the_dense_likelihood(backend, profiles, intercept):
    rng = np.random.default_rng(0)
    family = family_of(profiles, rng)
    sample, Y = family.rows.sample, family.rows.sample.Y.astype(float)
    centre = family.flat(family.centre)
    parameters = family.named(centre + 0.3 * rng.standard_normal(len(centre)))

    def loss(parameters):
        kernel = family.at(parameters)
        points = place(family.rows.shapes, sample.X, kernel.maps)
        A = backend.block(kernel.terms, points, points)
        A += np.diag(np.exp(parameters["noise"]) / sample.weights + NOISY.least_noise)
        A += np.exp(parameters["group"]) * (sample.groups[:, None] == sample.groups)
        inverse, logs, freedom = np.linalg.inv(A), np.linalg.slogdet(A)[1], N
        if intercept:
            unit, freedom = inverse.sum(axis=0), N - 1
            inverse, logs = inverse - np.outer(unit, unit) / unit.sum(), logs + np.log(unit.sum())
        return (logs + freedom * np.log(np.diag(Y.T @ inverse @ Y) / freedom).mean()) / (2 * N)

    fit = Likelihood(intercept, backend)(family.at(parameters), BLOCK)
    assert fit.loss == pytest.approx(loss(parameters), abs=1e-5)
    for name, slopes in family.named(fit.gradient).items():
        values = parameters[name]
        step = 1e-6 * rng.standard_normal(values.shape) * (1 - np.eye(3) if name == "mixing" else 1)
        change = loss(parameters | {name: values + step}) - loss(parameters | {name: values - step})
        assert 2 * np.sum(slopes * step) == pytest.approx(change, rel=2e-3, abs=1e-12), name


def test_a_matrix_that_cannot_be_factored_is_never_used():
    class Failing(Cpu):
        cholesky = staticmethod(lambda matrix: False)

    family = family_of((PROFILES["rbf"],), np.random.default_rng(0))
    with pytest.raises(InputError, match="not positive semidefinite"):
        Likelihood(True, Failing())(family.at(family.centre), BLOCK)


def test_a_singular_matrix_is_factored_with_jitter():
    family = family_of((LINEAR,), np.random.default_rng(0)).with_noise(0)
    family = replace(family, priors=replace(NOISY, least_noise=0))
    fit = Likelihood(True, Cpu())(family.at(family.centre, np.float32), BLOCK)
    assert np.isfinite([fit.loss, *fit.gradient]).all()
