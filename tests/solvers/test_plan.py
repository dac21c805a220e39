import tracemalloc

import numpy as np
import plain
import polars as pl
import pytest

import spectrate as sr
from spectrate.solvers import plan
from spectrate.solvers.memory import parse_size

X_TEST, Y_TEST = plain.table(1000, seed=1)


def choose(n_rows, dimension=1e4, memory=16e9, n_targets=1, **kind):
    kind = {"tunes": True, "has_distance": True} | kind
    problem = plan.Problem(n_rows, 8, n_targets, memory, leaves_out=True, **kind)
    return plan.direct_plan(problem, None) or plan.large_plan(problem, dimension, None, None)


def test_the_plan_follows_size_spectrum_and_memory():
    assert choose(3000).name == "direct"
    assert choose(3000, n_targets=1000).spectral
    assert choose(8000).name == "iterative"
    assert "100,000 rows" in choose(100_000).exact.reason
    assert choose(10**7).exact is None
    assert choose(40_000, memory=3e7).exact is None


def test_a_stated_problem_is_solved_exactly_while_that_is_affordable():
    assert choose(40_000, tunes=False).name == "iterative"
    assert isinstance(choose(100_000, tunes=False), plan.TrialPlan)


def test_a_kernel_without_a_distance_is_sized_by_its_spectrum_alone():
    assert choose(100_000, has_distance=False).name == "iterative"
    assert choose(100_000, dimension=500, has_distance=False).n_centres == 2000


def test_direct_is_refused_before_allocating():
    with pytest.raises(sr.InputError, match=r"needs .* GB .* 200,000 rows.*solver='auto'"):
        sr.AutoKernelRidge(solver="direct", max_memory="4GB").fit(*plain.table(200_000))


def test_sizes():
    assert [parse_size(size) for size in ("2GB", "1.5 mb", "1KiB", 1e9)] == [2e9, 1.5e6, 1024, 1e9]
    with pytest.raises(sr.InputError, match="max_memory"):
        parse_size("plenty")


def test_one_row_either_side_of_a_switch(monkeypatch):
    monkeypatch.setattr(plan, "_AFFORDABLE", 4 * 1000**3)
    X, y = plain.table(1001)
    models = [sr.AutoKernelRidge("matern52", 1.5).fit(X[:n], y[:n]) for n in (1000, 1001)]
    errors = [plain.rms(model.predict(X_TEST) - Y_TEST) for model in models]
    assert [model.solver_ for model in models] == ["direct", "iterative"]
    assert errors[1] == pytest.approx(errors[0], rel=0.02)


@pytest.mark.parametrize(
    ("n_rows", "solver"), [(1500, "direct"), (6000, "iterative"), (60_000, "nystrom")]
)
def test_max_memory_holds(n_rows, solver):
    X, y = plain.table(n_rows)
    # Compiling has its own memory, so it must be over first.
    sr.AutoKernelRidge(solver=solver, max_memory="10MB").fit(
        X[: n_rows // 2][:3500], y[: n_rows // 2][:3500]
    )
    tracemalloc.start()
    model = sr.AutoKernelRidge(max_memory="40MB").fit(X, y)
    model.predict(X[:20_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.solver_ == solver
    assert peak < 40e6
    assert plain.rms(model.predict(X_TEST) - Y_TEST) < 1.1 * plain.NOISE


@pytest.mark.parametrize("design", [None, "groups", "time"])
def test_a_sorted_file_is_streamed(tmp_path, design):
    X, y = plain.table(30_000)
    columns = {"y": y, "w": np.full(len(y), 2.0)} | (
        {design: np.arange(len(y)) // 5} if design else {}
    )
    pl.DataFrame(X).with_columns(**columns).sort("column_0").write_parquet(
        tmp_path / "rows.parquet"
    )
    model = sr.AutoKernelRidge(
        "matern52", [1.5] * 3 + [np.inf] * (design == "time"), max_memory="12MB"
    )
    model.fit(
        pl.scan_parquet(tmp_path / "rows.parquet"), "y", "w", **({design: design} if design else {})
    )
    error = plain.rms(model.predict(pl.DataFrame(X_TEST).with_columns(time=0)) - Y_TEST)
    assert model.solver_ == "nystrom"
    assert model.lam_ == pytest.approx(model.alpha_ / 60_000)
    assert error < 1.05 * plain.NOISE
    assert model.validation_mse_ == pytest.approx(error**2, rel=0.2)


def test_each_stated_alpha_counts_as_a_factorisation():
    def direct(n_rows, n_penalties):
        problem = plan.Problem(n_rows, 10, 100, 1e10, False, n_penalties=n_penalties)
        return plan.direct_plan(problem, None)

    assert not direct(8000, 1).spectral
    assert direct(8000, 30) is None
    assert direct(2000, 100).spectral
