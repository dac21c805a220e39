"""q, r and the noise, on kernels where they are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import zeta

import spectrate as sr
from spectrate.curves.targets import Targets
from spectrate.theory.sampled import SampledSpectrum

MODES = np.arange(1.0, 2049)
PRECOMPUTED = sr.AutoKernelRidge("precomputed")


def cosine_problem(n, q, r=0.5, sigma=0.3, seed=0):
    rng = np.random.default_rng(seed)
    basis = np.sqrt(2) * np.cos(np.pi * np.outer(rng.random(n), MODES))
    kernel = (basis * MODES**-q) @ basis.T + zeta(q, len(MODES) + 1) * np.eye(n)
    return kernel, basis @ MODES ** -(0.5 + r * q) + sigma * rng.normal(size=n)


@pytest.mark.parametrize("q", [1.2, 1.5, 2.0])
def test_a_known_decay_is_recovered(q):
    f = sr.forecast(*cosine_problem(400, q), PRECOMPUTED)
    assert f.q.value == pytest.approx(q, abs=0.1)
    assert f.q.low <= q <= f.q.high
    assert f.spectrum.tail.q == f.q.value
    assert not any("power law" in note for note in f.notes)


def test_smoothness_noise_and_error_match_the_theory():
    f = sr.forecast(*cosine_problem(500, 2, sigma=0.1), PRECOMPUTED)
    assert f.r.low < 0.5 < f.r.high < 3 * f.r.low
    assert f.noise_variance.low < 0.01 < f.noise_variance.high
    assert f.risk_exponent.low < 2 / 3 < f.risk_exponent.high
    later = sr.expected_risk(sr.PowerLaw(2), 0.5, sigma=0.1, n=8000)
    assert f.at(8000).low < later.risk + 0.01 < f.at(8000).high
    carried = sr.expected_risk(sr.PowerLaw(2), 0.5, sigma=0.1, n=8000, lam=f.alpha_at(8000) / 8000)
    assert carried.risk < 1.5 * later.risk


def test_the_measured_parts_give_back_the_error_through_expected_risk():
    f = sr.forecast(*cosine_problem(300, 1.5, sigma=0.1), PRECOMPUTED)
    noise = f.noise_variance.value
    for n in (300, 1200):
        risk = sr.expected_risk(f.spectrum, f.r.value, sigma=noise**0.5, n=n, amplitude=f.amplitude)
        assert risk.risk + noise == pytest.approx(f.at(n).value, rel=0.15)


def test_the_curves_are_those_of_expected_risk_where_the_spectrum_is_a_power_law():
    law, sizes = sr.Measured([1.0], 1.5), np.array([100.0, 100_000])
    targets = Targets.at(sizes, SampledSpectrum(law.eigenvalues(50), law, law.q), None)
    for place, n in enumerate(sizes):
        errors = targets.errors(place, np.full((len(targets.smoothness), 1), 0.04))[0][::8, 0]
        exact = [sr.expected_risk(law, r, sigma=0.2, n=n).risk for r in targets.smoothness[::8] / 3]
        assert_allclose(errors, np.add(exact, 0.04), rtol=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_spectrum_that_is_no_power_law_is_called_so(kernel):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (300, 2))
    estimator = sr.AutoKernelRidge(kernel, length_scale=1.0)
    noise = rng.normal(size=300)
    f = sr.forecast(X, X[:, 0] + 0.3 * noise / noise.std(), estimator)
    assert any("power law" in note for note in f.notes)
    assert f.at(4800).low < 0.09 < f.at(4800).high
