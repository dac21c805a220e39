"""The risk to expect of ridge, by its deterministic equivalent: a prediction, not a bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrate.arrays import Vector
from spectrate.errors import InputError
from spectrate.theory import domains
from spectrate.theory.domains import LOG_RANGE, Exact, Values, plain, positive
from spectrate.theory.roots import find_roots
from spectrate.theory.spectra import Spectrum


@dataclass(frozen=True)
class ExpectedRisk:
    """The excess risk and its parts. Test MSE is `risk` + σ²."""

    lam: Values
    kappa: Values
    overfit: Values
    squared_bias: Values
    variance: Values

    @property
    def risk(self) -> Values:
        return self.squared_bias + self.variance

    @property
    def near_interpolation(self) -> Values:
        """Whether the fit all but interpolates, where real fits can be several times worse."""
        return self.overfit > 1.5


def expected_risk(
    spectrum: Spectrum,
    r: Exact | None = None,
    *,
    sigma: float = 1.0,
    n: ArrayLike,
    lam: ArrayLike | None = None,
    amplitude: float = 1.0,
    coefficients: ArrayLike | None = None,
) -> ExpectedRisk:
    """Predict the excess risk of ridge for one target.

    Risk = (Σ θ_j²·(κ/(μ_j+κ))² + σ²·N2(κ)/n) / (1 − N2(κ)/n), with κ the effective ridge.

    Parameters
    ----------
    spectrum : Spectrum
        The kernel's eigenvalues μ_j.
    r : number, optional
        The target's smoothness: θ_j² = amplitude·j^-(1+2rq). It needs a spectrum that has a q.
    sigma : float, default 1
        The noise's standard deviation.
    n : number or array-like
        The rows. It broadcasts with `lam`.
    lam : number or array-like, optional
        The penalty λ, which may be 0. By default it is the λ of least risk at each n.
    amplitude : float, default 1
        The target's scale.
    coefficients : array-like, optional
        In place of `r`: θ_j = √amplitude·coefficients[j].

    Returns
    -------
    ExpectedRisk
        With `risk`, `squared_bias`, `variance`, `lam`, `kappa` and `overfit`.

    References
    ----------
    Bordelon, Canatar and Pehlevan (2020), Spectrum dependent learning curves in kernel regression
    and wide neural networks.

    Examples
    --------
    >>> import math, spectrate as sr
    >>> bridge = sr.PowerLaw(2, c=math.pi**-2)
    >>> round(sr.expected_risk(bridge, r=0.5, sigma=1, n=1000, lam=1e-3).risk, 5)
    0.01244
    """
    missed = _missed_power(spectrum, r, coefficients)
    amplitude = positive("amplitude", amplitude, or_zero=True)
    noise, n = domains.noise(sigma, or_zero=True) ** 2, positive("n", n)

    def at(kappa: Values, lam: Values, n: Values) -> ExpectedRisk:
        load = spectrum.effective_dimension(kappa, moment=2) / n
        factor = overfit(load)
        bias, variance = factor * amplitude * missed(kappa), factor * noise * load
        reported = np.where(kappa > 2 * math.exp(-LOG_RANGE), kappa, 0)
        return ExpectedRisk(*map(plain, (lam, reported, factor, bias, variance)))

    if lam is None:
        # λ is explicit in κ, so a search over κ has no equation to solve at each step.
        column, ridgeless = np.expand_dims(n, -1), effective_ridge(spectrum, n, 0)
        kappa = _least(lambda k: at(k, 0, column).risk, ridgeless, 1e8 * spectrum.trace)
        lam = kappa * np.maximum(1 - spectrum.effective_dimension(kappa) / n, 0)
        return at(kappa, np.where(kappa > ridgeless * (1 + 1e-9), lam, 0), n)
    result = at(effective_ridge(spectrum, n, lam), positive("λ", lam, or_zero=True), n)
    if np.any((result.kappa == 0) & (spectrum.rank >= n)):
        raise InputError("with λ = 0 this spectrum's risk diverges or leaves float64; use λ > 0")
    return result


def overfit(load: Values) -> Values:
    """The factor by which a fit's test error exceeds B(κ) + σ², where `load` is N2(κ)/n."""
    return 1 / np.maximum(1 - load, np.finfo(float).eps)


def effective_ridge(spectrum: Spectrum, n: ArrayLike, lam: ArrayLike) -> Values:
    """The κ ≥ λ that solves N(κ)/n + λ/κ = 1: the directions too weak to learn add to the ridge.

    Where κ is 0, as for λ = 0 and a rank below n, the result is about 1e-300.
    """
    rows, lams = np.broadcast_arrays(positive("n", n), positive("λ", lam, or_zero=True))

    def excess(log_kappa: Vector) -> Values:
        kappa = np.exp(log_kappa)
        return np.log(spectrum.effective_dimension(kappa) / rows + lams / kappa)

    high = np.log(lams + spectrum.trace / rows)
    low = np.log(np.maximum(lams, math.exp(-LOG_RANGE) * max(1, spectrum.trace)))
    solvable = excess(low) > 0
    roots = find_roots(excess, low, np.where(solvable, high, low))
    return plain(np.exp(np.where(solvable | (lams > 0), roots, -LOG_RANGE)))


def _missed_power(
    spectrum: Spectrum, r: Exact | None, coefficients: ArrayLike | None
) -> Callable[[Values], Values]:
    """κ ↦ Σ θ_j²·(κ/(μ_j+κ))², the part of the target that the ridge κ shrinks away."""
    if coefficients is not None:
        powers = domains.finite("each coefficient", coefficients).ravel() ** 2
        eigenvalues = spectrum.eigenvalues(len(powers))
        return np.vectorize(lambda k: (k / (eigenvalues + k)) ** 2 @ powers, otypes=[float])
    if r is None or spectrum.decay is None:
        raise InputError(
            "give the target's coefficients, or r and a spectrum with a power-law tail"
        )
    decay = 1 + 2 * float(domains.smoothness(r)) * spectrum.decay
    return lambda kappa: spectrum.shrinkage_sum(kappa, lost=2, decay=decay)


def _least(function: Callable[[Values], Values], low: Values, high: float) -> Values:
    """Where `function` is least on each [low, high], by log-spaced grids that zoom in."""
    ends = np.log(low), np.full(np.shape(low), math.log(high))
    for points in (129, 33, 33, 33, 33):
        grid = np.linspace(*ends, points, axis=-1)
        best = function(np.exp(grid)).argmin(axis=-1, keepdims=True)
        around = np.take_along_axis(grid, (best + np.arange(-1, 2)).clip(0, points - 1), axis=-1)
        ends = around[..., 0], around[..., 2]
    return np.exp(around[..., 1])
