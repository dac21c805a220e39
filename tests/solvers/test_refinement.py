import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose

from spectrate.kernels.profiles import PROFILES
from spectrate.kernels.stated import stated_kernel
from spectrate.rows.sample import Sample
from spectrate.solvers.direct import Direct
from spectrate.solvers.refinement import factor_and_solve
from spectrate.solvers.system import System

KERNEL, ROWS = stated_kernel(PROFILES["matern32"], 1.0, np.zeros(3), 0), 1400
X, Y = plain.table(ROWS)
K = plain.kernel("matern32", X, X)


@pytest.mark.parametrize(("alpha", "precision"), [(0.1, np.float32), (1e-5, np.float64)])
@pytest.mark.parametrize("scale", [1e-60, 0, 1e60])
def test_either_factor_gives_the_float64_solution(backend, alpha, precision, scale):
    right, system = scale * Y[:, None], System(KERNEL, False, backend)
    factor, solved, jitter = factor_and_solve(system, X, np.full(ROWS, alpha), right, 1e-10)
    assert (factor.dtype, jitter) == (precision, 0)
    assert_allclose(K @ solved + alpha * solved, right, atol=1e-8 * scale, rtol=0)


def test_points_that_float32_cannot_resolve_fall_back(backend):
    far, system = X + 1e7, System(KERNEL, False, backend)
    factor, solved, _ = factor_and_solve(system, far, np.full(ROWS, 0.1), Y[:, None], 1e-10)
    assert factor.dtype == np.float64
    assert_allclose((K @ solved + 0.1 * solved)[:, 0], Y, atol=1e-6)


@pytest.mark.parametrize("groups", [None, np.arange(ROWS) // 2])
def test_left_out_residuals_survive_a_float32_factor(backend, groups):
    inverse, size = np.linalg.inv(K + 0.01 * np.eye(ROWS)), 1 if groups is None else 2
    members = np.arange(ROWS).reshape(-1, size)
    blocks = inverse[members[:, :, None], members[:, None]]
    expected = np.linalg.solve(blocks, (inverse @ Y)[members, None]).ravel()
    sample = Sample(X, Y[:, None], np.ones(ROWS), groups)
    fit = Direct(System(KERNEL, False, backend), sample, False).left_out(np.array([0.01]))
    assert_allclose(fit.residuals[:, 0], expected, atol=1e-3 * expected.std())
