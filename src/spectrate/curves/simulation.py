"""Real kernel ridge fits on a kernel whose spectrum is known, beside what the theory expects."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from spectrate.arrays import Indices, Vector
from spectrate.errors import InputError
from spectrate.estimators.regressor import AutoKernelRidge
from spectrate.progress import progress
from spectrate.theory import domains
from spectrate.theory.bound import RiskBound
from spectrate.theory.domains import Exact
from spectrate.theory.exponents import Rates, rates
from spectrate.theory.risk import ExpectedRisk, expected_risk
from spectrate.theory.spectra import FiniteRank, PowerLaw

MODES = 4096
MAX_ROWS = MODES // 2  # Nearer to the rank, the cut and not the power law would shape the risk.
MAX_REPEATS = 10_000
_NOISE_DRAWS = 32  # Targets share one factorisation, so averaging over noise is nearly free.


@dataclass(frozen=True)
class Simulation:
    """Measured and expected excess risk at each size. Slopes are of ln risk against ln n."""

    rates: Rates
    sizes: Indices
    risk: Vector
    standard_error: Vector
    expected: ExpectedRisk
    bound: Vector

    @property
    def slope(self) -> float:
        return float(self._slope_weights @ np.log(self.risk))

    @property
    def slope_error(self) -> float:
        return float(np.linalg.norm(self._slope_weights * self.standard_error / self.risk))

    @property
    def expected_slope(self) -> float:
        """The theory's slope over these sizes, which tends to −`rates.risk_exponent`."""
        return float(self._slope_weights @ np.log(self.expected.risk))

    @property
    def _slope_weights(self) -> Vector:
        centred: Vector = np.log(self.sizes) - np.log(self.sizes).mean()
        return centred / float(centred @ centred)


def simulate(
    q: Exact,
    r: Exact,
    *,
    sigma: float = 1.0,
    sizes: Sequence[Exact] = (128, 256, 512, 1024),
    repeats: Exact = 16,
    random_state: Exact = 0,
) -> Simulation:
    """Fit k(x, z) = Σ j^-q·2cos(πjx)cos(πjz) on [0, 1] to a target with θ_j² = j^-(1+2rq).

    Both series stop at `MODES` terms, for the fits and the theory alike. Each size uses the λ of
    least expected risk. The largest draws `repeats` sets of inputs, and smaller sizes draw more.
    """
    law, sigma = rates(q, r), domains.noise(sigma)
    rows = np.array(sorted({domains.count("each size", n, least=2) for n in sizes}))
    draws = domains.count("repeats", repeats, least=2)
    if len(rows) < 2 or rows[-1] > MAX_ROWS or draws > MAX_REPEATS:
        raise InputError(
            f"give two or more sizes, up to {MAX_ROWS:,}, and at most {MAX_REPEATS:,} repeats"
        )
    index = np.arange(1.0, MODES + 1)
    eigenvalues = PowerLaw(q).eigenvalues(MODES)
    target = index ** -(0.5 + float(law.r * law.q))
    spectrum = FiniteRank(eigenvalues)
    expected = expected_risk(spectrum, sigma=sigma, n=rows, coefficients=target)
    if expected.kappa.min() < 1e-13:
        raise InputError("the best λ is lost in the kernel's rounding; raise σ or r, or lower q")
    if expected.near_interpolation.any():
        warnings.warn("these fits nearly interpolate, where the theory is unreliable", stacklevel=2)
    # R² = Σ θ_j²/μ_j^(2r) = Σ 1/j, which only the cut keeps finite.
    bound = RiskBound(spectrum, r, radius=np.sqrt(np.sum(1 / index)), sigma=sigma)
    least_bounds = np.array([bound.minimize(n).bound for n in rows])

    rng = np.random.default_rng(domains.count("the seed", random_state, least=0))
    # Small fits vary more and cost less, so every size draws about the same number of rows.
    jobs = np.repeat(np.arange(len(rows)), draws * np.minimum(rows[-1] // rows, 16))
    # NumPy and SciPy each bring a BLAS. On fits this small, their idle threads slow each other.
    with threadpool_limits(1, user_api="blas"):
        risks = [
            _measured_risk(eigenvalues, target, sigma, rows[i], expected.lam[i], rng)
            for i in progress(jobs, "fitting")
        ]
    by_size = [np.extract(jobs == i, risks) for i in range(len(rows))]
    means, errors = np.array([(x.mean(), x.std(ddof=1) / np.sqrt(len(x))) for x in by_size]).T
    return Simulation(law, rows, means, errors, expected, least_bounds)


def _measured_risk(
    eigenvalues: Vector, target: Vector, sigma: float, n: int, lam: float, rng: np.random.Generator
) -> float:
    """‖f̂ − f‖² for one draw of n inputs, averaged over draws of the noise."""
    # Powers of e^(iπx) give every cos(πjx) several times faster than the cosines themselves.
    waves = np.vander(np.exp(1j * np.pi * rng.random(n)), MODES + 1, increasing=True)
    basis = np.sqrt(2) * waves.real[:, 1:]
    # The theory sees only θ_j². With equal signs a rough target would be one spike at x = 0,
    # and the few draws that land on it would swamp the average.
    target = target * rng.choice([-1, 1], MODES)
    y = (basis @ target)[:, None] + sigma * rng.standard_normal((n, _NOISE_DRAWS))
    features = basis * np.sqrt(eigenvalues)
    model = AutoKernelRidge("precomputed", alpha=n * lam, fit_intercept=False)
    model.fit(features @ features.T, y)
    # The fit's coefficient on φ_j is Σ_i a_i·μ_j·φ_j(x_i), which is a prediction from the "kernel
    # row" μ_j·φ_j(x). Parseval's identity then gives the risk exactly, with no test rows.
    coefficients = model.predict((basis * eigenvalues).T)
    return float(np.sum((coefficients - target[:, None]) ** 2) / _NOISE_DRAWS)
