"""Genz's (1984) families of test functions, which widen the few simulators that set constants.

One has kinks, as many real simulators do.
"""

from itertools import product

import numpy as np

from benchmarks.simulators.functions import Simulator

# Each takes the points' scaled offsets from a centre, and the scaled points themselves.
_FAMILIES = {
    "oscillatory": lambda offsets, points: np.cos(2 * offsets.sum(axis=1) + 1),
    "product_peak": lambda offsets, points: np.prod(1 / (1 + 4 * offsets**2), axis=1),
    "corner_peak": lambda offsets, points: (1 + points.mean(axis=1)) ** -3.0,
    "gaussian": lambda offsets, points: np.exp(-4 * np.sum(offsets**2, axis=1)),
    "kinked": lambda offsets, points: np.exp(-np.abs(offsets).sum(axis=1)),
}


def _simulator(family: str, dimension: int) -> Simulator:
    rng = np.random.default_rng([dimension, len(family)])
    centre, rates = rng.uniform(0.2, 0.8, dimension), rng.uniform(0.3, 1, dimension)
    rates *= 2.5 / np.linalg.norm(rates)

    def function(*columns):
        points = np.transpose(columns)
        return _FAMILIES[family](rates * (points - centre), rates * points)

    function.__name__ = f"{family}{dimension}"
    return Simulator(function, "tune", [(0, 1)] * dimension)


GENZ = [_simulator(*each) for each in product(_FAMILIES, (2, 4, 7))]
