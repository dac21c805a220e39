"""Each PyTorch primitive against the default backend's, and what only a GPU adds."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectrate as sr
from spectrate.backends import Cpu, backend_for
from spectrate.errors import InputError
from spectrate.kernels.profiles import PROFILES, Term

torch = pytest.importorskip("torch")

from spectrate.backends import pytorch, tensors  # noqa: E402

CPU = Cpu()
FORMS = {
    **{name: (Term(profile, 3),) for name, profile in PROFILES.items()},
    "sum with labels": (
        Term(PROFILES["matern32"], 2, (0.7,), 0.6),
        Term(PROFILES["laplacian"], 2, (0.2,), 0.4),
    ),
    "labels only": (Term(PROFILES["matern12"], 0, (0.7, 0.3)),),
    "wide": (Term(PROFILES["matern12"], 50),),
    "wide manhattan": (Term(PROFILES["laplacian"], 50),),
}


@pytest.fixture
def device():
    return "cuda" if torch.cuda.is_available() else "torch:cpu"


@pytest.fixture
def ours(device, monkeypatch):
    """Blocks so small that every loop over them takes several turns."""
    monkeypatch.setattr(pytorch.Torch, "_block_entries", lambda _: 700)
    return backend_for(device)


def points_for(form, n):
    rng = np.random.default_rng(n)
    parts = []
    for term in form:
        parts.append(rng.normal(size=(n, term.n_coordinates)) / (1 + term.n_coordinates / 5))
        parts.append(rng.integers(3, size=(n, len(term.label_costs))))
    points = np.hstack(parts)
    points[1] = points[0]
    return points


def agree(ours, name, *arguments, tolerance=1e-10):
    actual, expected = getattr(ours, name)(*arguments), getattr(CPU, name)(*arguments)
    assert actual.dtype == expected.dtype
    assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 2e-5)])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_kernel_values_and_products(ours, form, dtype, tolerance):
    a, b = points_for(form, 70).astype(dtype), points_for(form, 45).astype(dtype)
    rng = np.random.default_rng(0)
    vectors, weights = rng.normal(size=(46, 3)), rng.random((70, 2))
    agree(ours, "block", form, a, b, tolerance=tolerance)
    agree(ours, "gram", form, a, tolerance=tolerance)
    agree(ours, "product", form, a, b, vectors[:0:-1], tolerance=tolerance)
    agree(ours, "symmetric_product", form, a, weights, tolerance=tolerance)
    agree(ours, "normal_product", form, a, b, vectors, weights, tolerance=tolerance)
    agree(ours, "neighbourhoods", form, a, rng.integers(70, size=(9, 12)), tolerance=tolerance)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_automatic_gradient_matches_the_written_one(ours, form, mode):
    points = points_for(form, 60)
    weights = np.asfortranarray(np.random.default_rng(0).normal(size=(60, 60)))
    with getattr(torch, mode)():
        by_points, by_cubic = ours.gradient(form, points, weights)
    expected, expected_by_cubic = CPU.gradient(form, points, weights)
    numbers = np.concatenate([np.arange(term.width) < term.n_coordinates for term in form])
    assert_allclose(by_points[:, numbers], expected[:, numbers], atol=1e-7)
    assert_allclose(by_points.sum(axis=0), expected.sum(axis=0), atol=1e-7)
    assert_allclose(by_cubic, expected_by_cubic, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("form", [FORMS["matern32"], lambda a, b: a @ b.T])
def test_nearest_keeps_to_its_limits(ours, form):
    a, b = np.random.default_rng(0).normal(size=(2, 60, 3))
    arguments = form, a, b, 5, np.arange(60) // 2 * 2
    assert_array_equal(ours.nearest(*arguments), CPU.nearest(*arguments))


def test_factorisations_read_and_write_the_lower_triangle(ours):
    rng = np.random.default_rng(0)
    columns, right = rng.normal(size=(150, 200)), rng.normal(size=(150, 2))
    full, matrix = np.eye(150) + 0.5 * columns @ columns.T, np.eye(150, order="F")
    ours.add_gram(matrix, columns, 0.5)
    assert_allclose(matrix, np.tril(full), atol=1e-11)
    assert_allclose(ours.eigh(matrix)[0], np.linalg.eigvalsh(full))
    assert not ours.cholesky(-matrix)
    assert ours.cholesky(matrix)
    assert_allclose(matrix, np.linalg.cholesky(full), atol=1e-11)
    assert_allclose(full @ ours.solve_with_factor(matrix, right), right)
    assert_allclose(matrix.T @ ours.solve_triangular(matrix, right.copy(), True), right)
    inverse, half = matrix.copy("F"), matrix.copy("F")
    ours.invert_from_factor(inverse)
    ours.invert_factor(half)
    assert_allclose(inverse, np.tril(np.linalg.inv(full)), atol=1e-12)
    assert_allclose(half @ matrix, np.eye(150), atol=1e-12)


def test_the_fused_product_is_one_graph_for_any_sizes_and_values(device, monkeypatch):
    graphs = []

    def record(graph, inputs):
        graphs.append(graph)
        return graph

    if device != "cuda":  # Generating code for a CPU takes half a minute, so only trace.
        traced = torch.compile(tensors.multiply, dynamic=True, fullgraph=True, backend=record)
        monkeypatch.setattr(pytorch, "_fused", lambda: traced)
    fused = backend_for(device)
    fused.unfused_entries = 0
    for n, variance in [(30, 1.0), (50, 0.3)]:
        form = (Term(PROFILES["matern32"], 3, (variance,), variance),)
        a, b = points_for(form, n), points_for(form, n + 7)
        agree(fused, "product", form, a, b, b[:, :2].copy())
    assert len(graphs) == (device != "cuda")


def test_a_failure_to_compile_costs_only_speed(ours, monkeypatch):
    def no_compiler(graph, inputs):
        raise RuntimeError("Failed to find C compiler")

    broken = torch.compile(lambda *arguments: tensors.multiply(*arguments), backend=no_compiler)
    monkeypatch.setattr(pytorch, "_fused", lambda: broken)
    ours.unfused_entries, form = 0, FORMS["rbf"]
    points = points_for(form, 70)
    with pytest.warns(UserWarning, match="(?s)unfused.*C compiler") as caught:
        agree(ours, "product", form, points, points, points)
    assert sum("unfused" in str(warning.message) for warning in caught) == 1


def test_rounded_products_are_refused(device):
    with torch.autocast(device.removeprefix("torch:")), pytest.raises(InputError, match="TF32"):
        backend_for(device)


def test_a_large_card_sends_only_small_blocks_through_the_host(ours, monkeypatch):
    def form(a, b):
        assert len(a) * len(b) <= 100
        return a @ b.T

    monkeypatch.setattr(pytorch, "_HOST_ENTRIES", 100)
    points = points_for(FORMS["rbf"], 30)
    full = points @ points.T
    assert_allclose(ours.block(form, points, points), full)
    assert_allclose(ours.gram(form, points), np.tril(full))
    assert_allclose(ours.product(form, points, points, points), full @ points)


def test_inverting_a_factor_fits_in_the_two_copies_that_it_asks_for(ours, monkeypatch):
    solve, held = torch.linalg.solve_triangular, []

    def counted(rest, units, **options):
        held.append(2 * units.numel() + (0 if rest.mT.is_contiguous() else rest.numel()))
        return solve(rest, units, **options)

    monkeypatch.setattr(torch.linalg, "solve_triangular", counted)
    monkeypatch.setattr(pytorch.Torch, "_block_entries", lambda _: 600**2 // 8)
    ours.invert_factor(np.eye(600, order="F"))
    assert max(held) < 600**2


def test_blocks_and_matrices_fit_the_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (3 * 10**8, 10**10))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 5 * 10**8)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 3 * 10**8)
    card = pytorch.Torch(torch.device("cuda"))
    tiles = card._tiles(30_000, 20_000, pytorch._MOST_ENTRIES)
    sizes = [(r.stop - r.start) * (c.stop - c.start) for r, c in tiles]
    assert sum(sizes) == 30_000 * 20_000
    assert 64 * max(sizes) < 5 * 10**8
    with pytest.raises(InputError, match=r"needs 1\.6 GB on the GPU, which has 0\.5 GB"):
        card.cholesky(np.broadcast_to(1.0, (10_000, 10_000)))


@pytest.mark.parametrize(
    ("built", "count", "name", "reason"),
    [
        (False, 0, "cuda", "built without CUDA"),
        (True, 0, "cuda", "finds no GPU"),
        (True, 2, "cuda:2", "no GPU 2: PyTorch finds 2"),
    ],
)
def test_a_missing_card_gives_the_reason(monkeypatch, built, count, name, reason):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    with pytest.raises(InputError, match=reason):
        sr.AutoKernelRidge(device=name).fit(np.eye(5), np.arange(5))


def test_a_tuned_model_is_as_good_and_predicts_without_pytorch(device, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = np.sin(2 * X[:, 0]) + 0.1 * rng.normal(size=150)
    model = sr.AutoKernelRidge(device=device).fit(X, y)
    assert model.validation_mse_ < 1.1 * sr.AutoKernelRidge().fit(X, y).validation_mse_
    model.save(tmp_path / "model")
    script = (
        "import sys, numpy, spectrate\n"
        "print(spectrate.load(sys.argv[1]).predict(numpy.ones((1, 3)))[0])\n"
        "assert not {'torch', 'dask'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert float(printed) == pytest.approx(model.predict(np.ones((1, 3)))[0])
