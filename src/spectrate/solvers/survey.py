"""What the large solvers need to know in advance, measured on a few hundred rows."""

import numpy as np

from spectrate.arrays import spread
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System
from spectrate.theory.sampled import measure_spectrum

_ROWS = 600


def effective_dimension(system: System, sample: Sample, lam: float, n_rows: int) -> float:
    """N(λ), from the spectrum that a few of the rows show."""
    points = spread(sample.X, _ROWS)
    values = np.linalg.eigvalsh(system.backend.gram(system.form, points)) / len(points)
    least = 1e-30 * max(values[-1], 1e-200)
    dimension = float(measure_spectrum(values).effective_dimension(max(lam, least))) + 1e-9
    return 1 / (1 / dimension + 1 / n_rows)  # A sample resolves no more directions than its rows.


def working_precision(system: System, sample: Sample, alpha: float) -> type:
    """float32 if its rounding is far below what is left of a row given its neighbours."""
    if len(sample) < 3000 or not system.kernel.suits_float32:
        return np.float64
    probes = spread(sample.X, 16)
    if np.median(np.abs(probes).max(axis=1)) > 1e4:
        return np.float64
    limits = np.full(len(probes), len(sample))
    members = system.backend.nearest(system.nearness, probes, sample.X, 64, limits)
    matrices = system.backend.neighbourhoods(system.form, sample.X, members)
    ridge = alpha / sample.weights.mean() + 1e-10
    variances = 1 / np.linalg.inv(matrices + ridge * np.eye(64))[:, 0, 0]
    return np.float32 if np.median(variances) > 1e-5 else np.float64
