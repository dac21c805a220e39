import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from spectrate.backends import cpu, lapack
from spectrate.kernels.profiles import LINEAR, PROFILES, Term

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _on_two_threads(monkeypatch):
    monkeypatch.setattr(cpu, "_TASK_ENTRIES", 0)  # So that even these sizes are shared out.
    with threadpool_limits(2):
        yield


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("width", [1, 7, 60])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
def test_every_product_matches_the_dense_kernel(backend, name, width, dtype, tolerance):
    a, b = (RNG.standard_normal((n, width)).astype(dtype) / width**0.5 for n in (70, 300))
    form, K, square = (
        (Term(PROFILES[name], width),),
        plain.kernel(name, a, b),
        plain.kernel(name, b, b),
    )
    assert_allclose(backend.block(form, a, b), K, atol=tolerance)
    assert_allclose(backend.gram(form, b), np.tril(square), atol=tolerance)
    for vectors in (RNG.standard_normal((300, count)) / 20 for count in (2, 20)):
        assert_allclose(backend.product(form, a, b, vectors), K @ vectors, atol=tolerance)
        assert_allclose(
            backend.symmetric_product(form, b, vectors), square @ vectors, atol=tolerance
        )


def mixed_kernel(points):
    terms = (
        Term(PROFILES["laplacian"], 2, (0.7,), 0.4),
        Term(PROFILES["matern52"], 2, (0.3,), 0.6),
        Term(LINEAR, 5, (0.8,), 0.2),
    )
    differs = points[:, 2, None] != points[:, 2]
    l1 = np.abs(points[:, None, :2] - points[:, :2]).sum(axis=2) + 0.7 * differs
    l2 = np.sqrt(np.square(points[:, None, 3:5] - points[:, 3:5]).sum(axis=2) + 0.3 * differs)
    dots = points[:, 6:11] @ points[:, 6:11].T + 0.8 * ~differs
    return terms, 0.4 * np.exp(-l1) + 0.6 * plain.FORMULAS["matern52"](l2) + 0.2 * dots


def mixed_points(n):
    points = RNG.standard_normal((n, 12))
    points[:, 2] = points[:, 5] = points[:, 11] = RNG.integers(4, size=n)
    return points


def test_sums_of_terms_with_labels(backend):
    points = mixed_points(200)
    terms, K = mixed_kernel(points)
    assert_allclose(backend.block(terms, points, points), K, atol=1e-13)
    members = RNG.integers(200, size=(5, 9))
    expected = K[members[:, :, None], members[:, None]]
    assert_allclose(backend.neighbourhoods(terms, points, members), expected, atol=1e-13)


@pytest.mark.parametrize("width", [3, 60])
def test_a_linear_term_alone_and_left_out(backend, width):
    points = RNG.standard_normal((150, 2 * width)) / width**0.5
    first, second = np.hsplit(points, 2)
    linear, radial = (Term(LINEAR, width, (), 0.5),), (Term(PROFILES["rbf"], width),)
    assert_allclose(backend.gram(linear, second), np.tril(second @ second.T / 2), atol=1e-13)
    assert_allclose(linear[0].diagonal(second), np.sum(second**2, axis=1) / 2)
    weights = np.asfortranarray(np.tril(RNG.standard_normal((150, 150))))
    by_points, by_cubic = backend.gradient(linear, second.copy(), weights)
    below = np.tril(weights, -1)
    assert_allclose(by_points, (below + below.T) @ second / 2, atol=1e-12)
    assert by_cubic[0, 0] == pytest.approx(np.sum(below * (second @ second.T)))
    assert_allclose(backend.block(radial, points, points), plain.kernel("rbf", first, first))


def test_normal_product(backend):
    points = mixed_points(300)
    terms, K = mixed_kernel(points)
    features = np.column_stack([K[:, :40], np.ones(300)])
    vectors, weights = RNG.standard_normal((41, 3)), RNG.random((300, 2))
    expected = [features.T * w @ features @ vectors for w in weights.T]
    assert_allclose(backend.normal_product(terms, points, points[:40], vectors, weights), expected)


@pytest.mark.parametrize("fused", [True, False])
def test_nearest_respects_limits(backend, fused):
    points = RNG.standard_normal((300, 3))
    form = (Term(PROFILES["rbf"], 3),) if fused else lambda a, b: plain.kernel("rbf", a, b)
    found = backend.nearest(form, points, points, 4, np.arange(300))
    for row, values in enumerate(plain.kernel("rbf", points, points)):
        assert list(found[row]) == [*np.argsort(-values[:row]), -1, -1, -1, -1][:4]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_points_give_zero(backend, dtype):
    points = np.array([[0], [1e3], [1e18]], dtype)
    assert_allclose(backend.block((Term(PROFILES["matern72"], 1),), points, points), np.eye(3))


def test_factorising_by_panels(monkeypatch):
    monkeypatch.setattr(lapack, "_PANEL_OPERATIONS", 0)
    points = RNG.standard_normal((200, 3))
    A = plain.kernel("matern12", points, points) + np.eye(200)
    matrix = np.asfortranarray(np.tril(A))
    assert lapack.cholesky(matrix)
    assert_allclose(matrix, np.linalg.cholesky(A), atol=1e-12)
    lapack.invert_factor(matrix)
    assert_allclose(matrix.T @ matrix, np.linalg.inv(A), atol=1e-12)
    assert not lapack.cholesky(np.asfortranarray(A - 2 * np.eye(200)))
