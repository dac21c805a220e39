import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose

from spectrate.kernels.profiles import PROFILES
from spectrate.kernels.stated import stated_kernel
from spectrate.rows.sample import Sample
from spectrate.solvers.direct import Direct
from spectrate.solvers.system import System

KERNEL = stated_kernel(PROFILES["matern32"], 1.0, np.zeros(3), 0)
ROWS = np.arange(30)
DESIGNS = {
    "rows": {},
    "groups": {"groups": ROWS**2 // 120},
    "replicates": {"counts": 1.0 + ROWS % 3},
}


def sample(**design):
    X, y = plain.table(30)
    return Sample(X, np.column_stack([y, y**2]), np.linspace(0.5, 3, 30), **design)


def refitted(rows, row, alpha, intercept):
    weights = rows.weights.copy()
    if rows.groups is not None:
        weights[rows.groups == rows.groups[row]] = 0
    else:
        weights[row] *= 1 - 1 / (1 if rows.counts is None else rows.counts[row])
    kept, K = weights > 0, plain.kernel("matern32", rows.X, rows.X)
    c, b = plain.ridge(K[kept][:, kept], rows.Y[kept], alpha, weights[kept], intercept)
    variance = plain.variance(K[kept][:, kept], K[[row]][:, kept], alpha / weights[kept], intercept)
    return rows.Y[row] - K[row, kept] @ c - b, np.repeat(variance, 2)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("spectral", [True, False])
def test_left_out_residuals_and_variances_equal_real_refits(backend, design, intercept, spectral):
    rows, alphas = sample(**DESIGNS[design]), np.array([0.1, 0.01])
    found = Direct(System(KERNEL, intercept, backend), rows, spectral).left_out(alphas)
    for target, alpha in enumerate(alphas):
        expected = np.array([refitted(rows, row, alpha, intercept) for row in ROWS])[:, :, target]
        assert_allclose(found.residuals[:, target], expected[:, 0], atol=1e-9)
        assert_allclose(found.variances[:, target], expected[:, 1], atol=1e-9)


def test_each_target_has_its_own_alpha(backend):
    rows, alphas = sample(), np.array([0.1, 3.0])
    fit = Direct(System(KERNEL, True, backend), rows, False).solve(alphas).expansion
    for t, alpha in enumerate(alphas):
        c, b = plain.ridge(plain.kernel("matern32", rows.X, rows.X), rows.Y, alpha, rows.weights)
        assert_allclose(fit.coefficients[:, t], c[:, t], atol=1e-10)
        assert_allclose(fit.intercepts[t], b[t], atol=1e-10)


def test_effective_dimension_is_the_trace_of_the_smoother(backend):
    rows = sample()
    K = plain.kernel("matern32", rows.X, rows.X)
    found = Direct(System(KERNEL, False, backend), rows, False).effective_dimension(np.full(2, 0.2))
    assert_allclose(found, np.trace(K @ np.linalg.inv(K + np.diag(0.2 / rows.weights))))
