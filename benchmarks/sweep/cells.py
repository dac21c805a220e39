"""The sweep's rows of data, and the timing of one cell."""

from collections.abc import Callable

import numpy as np

from benchmarks.harness import Row, speedup, timed

ROWS, FEATURES = 3000, 10


def generated(rows=ROWS, features=FEATURES, targets=1):
    """Normal features, and noisy targets that are smooth in three mixtures of them."""
    fixed, rng = np.random.default_rng(7), np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    a, b, c = fixed.standard_normal((3, features, targets)) / np.sqrt(features)
    Y = np.sin(2 * X @ a) + (X @ b) * np.tanh(X @ c) + 0.2 * rng.standard_normal((rows, targets))
    return X, Y[:, 0] if targets == 1 else Y


def best_time(job: Callable) -> float:
    """The least of as many runs as fit in a quarter of a second, and of two unless one is long."""
    first, _ = timed(job)
    repeats = int(np.clip(0.25 / first, first < 0.5, 100))
    return min(first, timed(job, repeats)[0]) if repeats else first


def cell(name: str, peer: str, ours: Callable, theirs: Callable) -> Row:
    return speedup(f"{name}, against {peer}", best_time(ours), best_time(theirs), target=1)


def cost(name: str, yardstick: str, seconds: float, usual: float, at_most: float, note="") -> Row:
    """For a job with no peer: its time over that of a plainer or a smaller one."""
    detail = f"{seconds:.3g} s against {usual:.3g} s{note}"
    return Row(f"{name}: time / {yardstick}", seconds / usual, detail, at_most=at_most)
