"""What the large solvers need to know in advance, measured on a few hundred rows."""

import numpy as np

from spectrate.arrays import spread
from spectrate.rows.sample import Sample
from spectrate.solvers.system import System
from spectrate.theory.spectra import FiniteRank, Measured

_ROWS = 600


def effective_dimension(system: System, sample: Sample, lam: float, n_rows: int) -> float:
    """N(λ), from the top of a subsample's spectrum and a power law through the rest of it."""
    points = spread(sample.X, _ROWS)
    values = np.linalg.eigvalsh(system.backend.gram(system.form, points))[::-1] / len(points)
    # Lower eigenvalues than these are distorted by the subsample's size.
    head = values[: len(values) // 4 + 1]
    head = head[head > 1e-14 * max(head[0], 0)]
    if len(head) < 16:
        return len(head)
    if len(head) < len(values) // 4:
        return float(FiniteRank(head).effective_dimension(max(lam, 1e-300)))
    q = np.clip(np.log(head[len(head) // 4] / head[-1]) / np.log(4), 1.05, 50)
    dimension = float(Measured(head, float(q)).effective_dimension(max(lam, 1e-30 * head[0])))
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
