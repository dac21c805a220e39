"""What people do today: fit a formula to a learning curve, and read it further out.

Each takes the curve's sizes and errors, and the sizes wanted. The fits are by least squares in
relative error, and global: linear parameters are solved for on a grid of the others.
"""

from itertools import product

import numpy as np
from scipy.optimize import nnls


def no_change(sizes, errors, wanted):
    return np.full(len(wanted), errors[-1])


def power_law(sizes, errors, wanted):
    """a·n^-b, with b ≥ 0."""
    x, y = np.log(sizes), np.log(errors)
    slope = min(np.polyfit(x, y, 1)[0], 0)
    return np.exp(y.mean() + slope * (np.log(wanted) - x.mean()))


def power_law_with_floor(sizes, errors, wanted):
    """a·n^-b + c."""
    shapes = [lambda n, b=b: (n / sizes[-1]) ** -b for b in np.linspace(0.02, 3, 150)]
    return _best_with_floor(shapes, sizes, errors, wanted)


def pow4(sizes, errors, wanted):
    """a·(n + d)^-b + c."""
    grid = product(sizes[-1] * np.append(0, np.geomspace(0.01, 3, 15)), np.geomspace(0.05, 3, 40))
    shapes = [lambda n, d=d, b=b: ((n + d) / (sizes[-1] + d)) ** -b for d, b in grid]
    return _best_with_floor(shapes, sizes, errors, wanted)


def mmf(sizes, errors, wanted):
    """(a·b + c·n^d)/(b + n^d), which steps down from a to c around n = b^(1/d)."""
    grid = product(sizes[-1] * np.geomspace(1e-3, 100, 30), np.geomspace(0.1, 4, 25))
    shapes = [lambda n, middle=middle, d=d: 1 / (1 + (n / middle) ** d) for middle, d in grid]
    return _best_with_floor(shapes, sizes, errors, wanted)


def _best_with_floor(shapes, sizes, errors, wanted):
    def fit(shape):
        columns = np.column_stack([shape(sizes), np.ones(len(sizes))]) / errors[:, None]
        return *nnls(columns * errors[-1], np.ones(len(sizes))), shape

    (height, floor), _, shape = min(map(fit, shapes), key=lambda result: result[1])
    return errors[-1] * (height * shape(np.asarray(wanted)) + floor)


BASELINES = {
    "no change": no_change,
    "a·n^-b": power_law,
    "a·n^-b + c": power_law_with_floor,
    "POW4": pow4,
    "MMF4": mmf,
}
