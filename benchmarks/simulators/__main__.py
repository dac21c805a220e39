"""The default model's RMSE and time on exact simulators, beside two Gaussian processes."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from sklearn.metrics import root_mean_squared_error

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import Score, ScoreCache, print_table, scored
from benchmarks.simulators.functions import SIMULATORS, Simulator
from benchmarks.wide.options import parser_for

SEEDS = {20: range(5), 60: range(3), 200: range(3), 500: range(1)}
PROFILES = {"rbf": RBF, "matern52": partial(Matern, nu=2.5)}
TEST_RUNS, TEST_SEED = 2000, 999


def main():
    parser = parser_for("simulators", __doc__, "--cache", "--use")
    parser.add_argument("--runs", nargs="+", type=int, choices=list(SEEDS), default=list(SEEDS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sr.FeedWarning)  # Twenty runs do not span the cube.
    score(sr.AutoKernelRidge(), SIMULATORS[0], 60, 0)  # The first fit loads the compiled loops.
    for use in arguments.use:
        chosen = [simulator for simulator in SIMULATORS if simulator.use == use]
        rows = compare(chosen, arguments.runs, arguments.cache)
        print_table(f"{use} simulators", rows)


def score(model, simulator: Simulator, runs: int, seed: int) -> Score:
    (X, y), (X_test, y_test) = simulator.runs(runs, seed), simulator.runs(TEST_RUNS, TEST_SEED)
    return scored(lambda: model.fit(X, y).predict(X_test), partial(root_mean_squared_error, y_test))


def process_scores(simulator: Simulator, runs: int, seed: int, cache: ScoreCache) -> list[Score]:
    """Each process has a length scale for every input, and no noise."""
    scores = []
    for name, profile in PROFILES.items():
        shape = profile(np.ones(len(simulator.ranges)), (1e-2, 1e3))
        kernel = ConstantKernel(1, (1e-3, 1e6)) * shape
        process = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True)
        measure = partial(score, process, simulator, runs, seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            scores.append(cache.get(f"{simulator.name}.{runs}.{seed}.{name}", measure))
    return scores


def compare(simulators: list[Simulator], sizes: list[int], cache: ScoreCache) -> Iterator[Row]:
    """Each ratio is to the better process on the same runs, in geometric mean over the seeds."""
    every_error = []
    for runs in sizes:
        errors, times = {}, {}
        for simulator in simulators:
            ratios = []
            for seed in SEEDS[runs]:
                ours = score(sr.AutoKernelRidge(), simulator, runs, seed)
                best = min(process_scores(simulator, runs, seed, cache), key=lambda s: s.loss)
                ratios.append((ours.loss / best.loss, ours.cpu_seconds / best.cpu_seconds))
            errors[simulator.name], times[simulator.name] = gmean(ratios)
        yield from _summary(f"{runs} runs: RMSE / the better process's", errors, 1.5)
        yield from _summary(f"{runs} runs: CPU time / its", times, 1 if runs >= 200 else None)
        every_error += errors.values()
    yield Row("RMSE / the better process's, geometric mean", gmean(every_error), at_most=0.7)


def _summary(title: str, ratios: dict[str, float], at_most: float | None) -> Iterator[Row]:
    each = ", ".join(f"{name} {ratio:.2g}" for name, ratio in ratios.items())
    yield Row(f"{title}, geometric mean", gmean(list(ratios.values())), each)
    yield Row(f"{title}, worst", max(ratios.values()), at_most=at_most)


if __name__ == "__main__":
    main()
