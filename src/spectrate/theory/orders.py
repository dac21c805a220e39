"""The orders in n that q and r imply, as exact fractions, and the constants in front of them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from spectrate.errors import InputError
from spectrate.theory import domains
from spectrate.theory.bound import BoundTerms, balance, bias_scale
from spectrate.theory.domains import Exact, positive
from spectrate.theory.filters import FILTERS, Filter


@dataclass(frozen=True)
class Check:
    """The order of each term at λ = n^-lam_exponent. Each term is ≍ n^-exponent."""

    lam_exponent: Fraction
    bias_exponent: Fraction
    variance_exponent: Fraction
    inverted_q: bool  # This λ is what comes of writing N ≍ λ^-q for λ^(-1/q).

    @property
    def balanced(self) -> bool:
        return self.bias_exponent == self.variance_exponent

    @property
    def risk_exponent(self) -> Fraction:
        return min(self.bias_exponent, self.variance_exponent)

    @property
    def dominant(self) -> str | None:
        """The term that falls more slowly: "bias", "variance", or None when they balance."""
        if self.balanced:
            return None
        return "bias" if self.bias_exponent < self.variance_exponent else "variance"


@dataclass(frozen=True, repr=False)
class Orders:
    """How the best λ and the bound on the risk fall with n."""

    q: Fraction
    r: Fraction
    filter: Filter

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(q={self.q}, r={self.r}, {self.filter.name}: "
            f"λ* ≍ n^(-{self.lam_exponent}), risk ≍ n^(-{self.risk_exponent}))"
        )

    @property
    def usable_r(self) -> Fraction:
        """The smoothness that the filter can use: r, up to its qualification."""
        return Fraction(self.filter.qualification) if self.saturated else self.r

    @property
    def dimension_exponent(self) -> Fraction:
        """N(λ*) ≍ n^dimension_exponent: 1/(2rq+1)."""
        return 1 / (2 * self.usable_r * self.q + 1)

    @property
    def lam_exponent(self) -> Fraction:
        """λ* ≍ n^-lam_exponent: q/(2rq+1)."""
        return self.q * self.dimension_exponent

    @property
    def risk_exponent(self) -> Fraction:
        """Risk ≍ n^-risk_exponent: 2rq/(2rq+1)."""
        return 1 - self.dimension_exponent

    @property
    def noiseless_exponent(self) -> Fraction:
        """Risk ≍ n^-noiseless_exponent without noise, or before the `crossover`: 2rq."""
        return 2 * self.usable_r * self.q

    @property
    def saturated(self) -> bool:
        return self.r > self.filter.qualification

    @property
    def unsaturated(self) -> Self:
        """The formula's own exponents, which a filter that never saturates attains."""
        return replace(self, filter=FILTERS["cut-off"]) if self.saturated else self

    def check(self, lam_exponent: Exact) -> Check:
        """Put λ = n^-lam_exponent into both terms, λ^(2r) and λ^(−1/q)/n."""
        tried = domains.exact("the exponent of λ", lam_exponent)
        if tried < 0:
            raise InputError(f"λ must not grow with n; for λ = n^({tried}), give {-tried}")
        slips = {1 / (2 * r + self.q) for r in (self.r, self.usable_r)} - {self.lam_exponent}
        return Check(tried, 2 * self.usable_r * tried, 1 - tried / self.q, tried in slips)

    def minimizer(self, A: float, B: float, n: float) -> float:
        """The λ that minimises A·λ^(2r) + (B/n)·λ^(−1/q), with r as given, even above 1."""
        scales = positive("A", A), positive("B", B), positive("n", n)
        return float(balance(float(self.q), float(self.r), *scales).lam)

    def sharp_minimum(
        self, n: float, c: float = 1.0, radius: float = 1.0, sigma: float = 1.0
    ) -> BoundTerms:
        """The leading-order minimum with the filter's own constants: A = R²b², B = σ²V·c^(1/q)."""
        q, r, c = float(self.q), float(self.usable_r), positive("c", c)
        A = bias_scale(positive("the radius", radius), c, float(self.r - self.usable_r))
        B = domains.noise(sigma) ** 2 * self.filter.variance_constant(q) * c ** (1 / q)
        A = domains.exp("the bias", math.log(A) + 2 * self.filter.log_bias_constant(r))
        return balance(q, r, A, B, positive("n", n))

    def minimax_risk(
        self, n: float, c: float = 1.0, radius: float = 1.0, sigma: float = 1.0
    ) -> float:
        """Pinsker's limit for the worst-case risk of the best estimator, with Gaussian noise."""
        beta, share = float(self.r * self.q), float(self.unsaturated.dimension_exponent)
        signal = bias_scale(positive("the radius", radius), positive("c", c), float(self.r))
        noise = domains.noise(sigma) ** 2 / positive("n", n) * beta / (beta + 1)
        return math.pow(signal / share, share) * math.pow(noise, 1 - share)

    def norm_exponent(self, gamma: Exact) -> Fraction:
        """‖T^(−γ/2)(f̂ − f)‖² ≲ n^-exponent at λ*. γ = 0 is the risk, and γ = 1 the RKHS norm."""
        order = domains.exact("γ", gamma)
        if not (0 <= order <= 1 and order < 2 * self.r):
            raise InputError(f"γ must lie in [0, 1] and below 2r = {2 * self.r}; got {gamma}")
        return self.risk_exponent - order * self.lam_exponent

    def crossover(self, sigma: float) -> float:
        """The order of n at which noise slows the noiseless rate to the noisy one: σ^(−1/(rq))."""
        log_rows = -2 * math.log(domains.noise(sigma)) / float(self.noiseless_exponent)
        return domains.exp("the crossover", log_rows)

    def notation(self) -> dict[str, dict[str, Fraction]]:
        """The decay and the source condition in other papers' symbols."""
        return {
            "Caponnetto and De Vito": {"b": self.q, "c": 2 * self.r},
            "Cui, Loureiro, Krzakala and Zdeborová": {"α": self.q, "r": self.r},
            "Zhang, Li and Lin": {"β": self.q, "s": 2 * self.r},
        }
