"""The calculator's speed, and its expected risk against real fits. Needs no data."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import spectrate as sr
from benchmarks.harness import Row, timed
from spectrate.curves.simulation import simulate

PAIRS = [("2", "1/2"), ("3", "1/4"), ("3/2", "1/4"), ("2", "1"), ("4", "1/2"), ("2", "1/4")]


def run(data: Path) -> Iterator[Row]:
    yield _effective_dimension()
    yield from _start_up()
    for q, r in PAIRS:
        result = simulate(q, r)
        gap = np.abs(result.risk / result.expected.risk - 1).max()
        slopes = f"slope {result.slope:.3f}, expected {result.expected_slope:.3f}"
        name = f"Largest relative gap of simulated to expected risk, q = {q}, r = {r}"
        yield Row(name, gap, f"n = 128 to 1,024; {slopes}", at_most=0.15)


def _effective_dimension() -> Row:
    spectrum, lams = sr.PowerLaw(2), np.geomspace(1e-12, 1, 100_000)
    eigenvalues = spectrum.eigenvalues(10**6)
    ours, _ = timed(lambda: spectrum.effective_dimension(lams), 5)
    cut, _ = timed(lambda: [np.sum(eigenvalues / (eigenvalues + lam)) for lam in lams[::1000]], 5)
    name = "Time for 100,000 values of N(λ), over 100 sums of a million terms"
    return Row(name, ours / cut, f"{ours:.3f} s and {cut:.3f} s", at_most=1)


def _start_up() -> Iterator[Row]:
    def seconds(*words: str) -> float:
        command = [sys.executable, *words]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True), 5)[0]

    scipy = seconds("-c", "import scipy.optimize")
    for options in ("--q 2 --r 1/2", "--q 2 --r 1/2 --n 1000 --goal-risk 0.01"):
        ours = seconds("-m", "spectrate", "rate", *options.split())
        name = f"Time for `spectrate rate {options}`, over importing scipy.optimize"
        yield Row(name, ours / scipy, f"{ours:.2f} s and {scipy:.2f} s", at_most=2)
