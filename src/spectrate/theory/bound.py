"""The bound F(λ) = R²λ^(2r) + σ²N(λ)/n on the risk of ridge, and its minimum."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrate.arrays import Vector
from spectrate.errors import InputError
from spectrate.theory import domains
from spectrate.theory.domains import LOG_RANGE, Exact, Values, exp, positive
from spectrate.theory.roots import find_roots
from spectrate.theory.spectra import PowerLaw, Spectrum


@dataclass(frozen=True)
class BoundTerms:
    """The two terms of the bound at one λ, or at each of an array. `alpha` is nλ."""

    lam: Values
    alpha: Values
    squared_bias: Values
    variance: Values

    @property
    def bound(self) -> Values:
        return self.squared_bias + self.variance


class RiskBound:
    """F(λ) = R²λ^(2r) + σ²N(λ)/n, for targets f = T^r g with ‖g‖ ≤ R = `radius`.

    Above r = 1 ridge saturates, and the first term is R²μ₁^(2r−2)λ². Call the bound
    with λ and n for its two terms, or use `minimize(n)` and `sample_size(risk)`.

    Parameters
    ----------
    spectrum : Spectrum
        The kernel's eigenvalues, such as a `PowerLaw` or what `spectrum` measures.
    r : int, float, str or Fraction
        The target's smoothness, above 0. At 1/2 the target is in the RKHS.
    radius : float, default 1
        R, the most that ‖g‖ can be.
    sigma : float, default 1
        The standard deviation of the noise.

    Attributes
    ----------
    spectrum, r, radius, sigma
        As given, with the numbers as floats.

    References
    ----------
    Caponnetto and De Vito (2007), "Optimal rates for the regularized least-squares algorithm".

    Examples
    --------
    >>> import spectrate as sr
    >>> bound = sr.RiskBound(sr.PowerLaw(q=2), r="1/2")
    >>> best = bound.minimize(n=1000)
    >>> print(f"λ = {best.lam:.4f}, bound = {best.bound:.4f}")
    λ = 0.0085, bound = 0.0250
    >>> bound.sample_size(risk=0.025)
    1003
    """

    def __init__(
        self, spectrum: Spectrum, r: Exact, radius: float = 1.0, sigma: float = 1.0
    ) -> None:
        self.spectrum, self.r = spectrum, float(domains.smoothness(r))
        self.radius: float = positive("the radius", radius)
        self.sigma: float = domains.noise(sigma, or_zero=True)
        self._noise = self.sigma**2
        self._bias_power = 2 * min(self.r, 1)
        self._bias_scale = bias_scale(self.radius, spectrum.eigenvalues(1)[0], max(self.r - 1, 0))

    def __repr__(self) -> str:
        return f"RiskBound({self.spectrum}, r={self.r}, radius={self.radius}, sigma={self.sigma})"

    def __call__(self, lam: ArrayLike, n: ArrayLike, *, leading_order: bool = False) -> BoundTerms:
        """The terms at `lam`. `leading_order` puts C_q·(c/λ)^(1/q) in place of N(λ)."""
        lams, rows = positive("λ", lam), positive("n", n)
        if leading_order:
            dimension = self._power_law().bracket(lams)[1]
        else:
            dimension = self.spectrum.effective_dimension(lams)
        return BoundTerms(lams, rows * lams, self._bias(lams), self._noise * dimension / rows)

    def minimize(self, n: float, *, leading_order: bool = False) -> BoundTerms:
        """The terms at the global minimum. For small r and large q there are several local ones."""
        self._require_noise()
        n = positive("n", n)
        if leading_order:
            law = self._power_law()
            variance_scale = self._noise * law.bracket(1)[1]
            return balance(law.q, min(self.r, 1), self._bias_scale, variance_scale, n)
        with np.errstate(over="ignore", divide="ignore"):
            grid = self._search_grid(n)
            falling = self._slope(grid, n) < 0
            turns = np.flatnonzero(falling[:-1] & ~falling[1:])
            minima = find_roots(lambda x: self._slope(x, n), grid[turns], grid[turns + 1])
            candidates = np.append(minima, grid[[0, -1]][np.abs(grid[[0, -1]]) == LOG_RANGE])
            best = min(candidates, key=lambda x: self(math.exp(x), n).bound, default=math.inf)
        if best == -LOG_RANGE and self.spectrum.rank < math.inf:
            return BoundTerms(0.0, 0.0, 0.0, self._noise * self.spectrum.rank / n)
        return self(exp("the best λ", best), n)

    def profile(self, n: float) -> BoundTerms:
        """The terms over enough λ on both sides of the minimum for each to change severalfold."""
        centre = math.log(self.minimize(n).lam or self.spectrum.eigenvalues(1)[0] / n)
        reach = max(5, 2 / self._bias_power)
        return self(
            np.exp((centre + np.linspace(-reach, reach, 401)).clip(-LOG_RANGE, LOG_RANGE)), n
        )

    def sample_size(self, risk: float) -> int:
        """The least n whose minimised bound is at most `risk`.

        A fixed λ needs σ²N(λ)/(risk − bias) rows. Tuning λ for that many rows and repeating
        descends to the least (Dinkelbach's method).
        """
        self._require_noise()
        risk = positive("the goal risk", risk)
        log_limit = (math.log(risk) - math.log(self._bias_scale)) / self._bias_power
        terms, n = self(exp("the best λ", log_limit - 1), 1), 1.0
        for step in range(100):
            previous, n = n, n * terms.variance / (risk - terms.squared_bias)
            if n <= 1:
                return 1
            if step and n > previous * (1 - 1e-14):
                break
            terms = self.minimize(exp("the sample size", math.log(n)))
        nearest = round(n)
        return nearest if self.minimize(nearest).bound <= risk else nearest + 1

    def _bias(self, lam: Values) -> Values:
        return domains.plain(self._bias_scale * np.power(lam, self._bias_power))

    def _slope(self, log_lam: Vector, n: float) -> Values:
        """A number with the sign of F′: ln of the bias's rise over the variance's fall, N − N2."""
        fall = self.spectrum.shrinkage_sum(np.exp(log_lam), kept=1, lost=1) * self._noise / n
        log_rise = math.log(self._bias_power * self._bias_scale) + self._bias_power * log_lam
        return log_rise - np.log(fall)

    def _search_grid(self, n: float) -> Vector:
        """Values of ln λ that cover the global minimum and tell the local ones apart."""
        coarse = np.linspace(-LOG_RANGE, LOG_RANGE, 139)
        terms = self(np.exp(coarse), n)
        # The bias rises and the variance falls, which puts a floor under F in every cell.
        floors = terms.squared_bias[:-1] + terms.variance[1:]
        cells = np.flatnonzero(floors <= terms.bound.min() * (1 + 1e-12))
        first, last = cells[0], cells[-1] + 1
        # One eigenvalue's term in N turns over about four units of ln λ; these steps are 1/8.
        return np.linspace(coarse[first], coarse[last], 80 * (last - first) + 1)

    def _power_law(self) -> PowerLaw:
        if self.spectrum.tail is None:
            raise InputError("the leading order needs a spectrum with a power-law tail")
        return self.spectrum.tail

    def _require_noise(self) -> None:
        if self._noise == 0:
            raise InputError("with σ = 0 the bound has no minimum; expected_risk covers that case")


class LoosePowerLaw:
    """low·j^-q ≤ μ_j ≤ high·j^-q. This fixes the rates, but gives only ranges for the values.

    Parameters
    ----------
    q : int, float, str or Fraction
        How fast the eigenvalues fall, above 1.
    low, high : float
        The constants of the two power laws that enclose them.

    Attributes
    ----------
    low, high : PowerLaw
        Those two laws.

    Examples
    --------
    >>> import spectrate as sr
    >>> law = sr.LoosePowerLaw(q=2, low=1, high=4)
    >>> [round(dimension, 1) for dimension in law.bracket(lam=0.01)]
    [15.2, 30.9]
    """

    def __init__(self, q: Exact, low: float, high: float) -> None:
        self.low, self.high = PowerLaw(q, low), PowerLaw(q, high)
        if self.low.c > self.high.c:
            raise InputError(f"the lower constant, {low}, is above the upper one, {high}")

    def bracket(self, lam: ArrayLike, moment: int = 1) -> tuple[Values, Values]:
        """The least and the most that N(λ) can be. It rises with every eigenvalue."""
        return self.low.effective_dimension(lam, moment), self.high.effective_dimension(lam, moment)

    def bounds(
        self, r: Exact, radius: float = 1.0, sigma: float = 1.0
    ) -> tuple[RiskBound, RiskBound]:
        """Two bounds that enclose this spectrum's own, its minimum and its sample sizes."""
        return RiskBound(self.low, r, radius, sigma), RiskBound(self.high, r, radius, sigma)


def balance(q: float, r: float, A: float, B: float, n: float) -> BoundTerms:
    """The minimum of A·λ^(2r) + (B/n)·λ^(−1/q), at λ* = (B/(2rq·A·n))^(q/(2rq+1))."""
    log_variance_scale, ratio = math.log(B) - math.log(n), 2 * r * q
    log_lam = (log_variance_scale - math.log(ratio) - math.log(A)) * q / (ratio + 1)
    lam = exp("the best λ", log_lam)
    variance = exp("the variance", log_variance_scale - log_lam / q)
    return BoundTerms(lam, n * lam, variance / ratio, variance)


def bias_scale(radius: float, top_eigenvalue: float, unused_r: float) -> float:
    """R²μ₁^(2·unused_r): smoothness that a filter cannot use only changes the bias's constant."""
    return exp("the bias", 2 * (math.log(radius) + unused_r * math.log(top_eigenvalue)))
