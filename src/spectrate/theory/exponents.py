"""The rate calculator: from a kernel to q, and from q and r to rates with their derivation."""

from fractions import Fraction
from typing import Any

from spectrate.errors import InputError
from spectrate.theory import domains
from spectrate.theory.derivation import derive
from spectrate.theory.domains import Exact, positive
from spectrate.theory.filters import named_filter
from spectrate.theory.orders import Orders
from spectrate.theory.typesetting import Derivation


class Rates(Orders):
    """How the best λ and the bound on the risk fall with n, and why."""

    def derivation(self, **given: Any) -> Derivation:
        """The worked steps. Give any of n, c, radius, sigma, goal_risk and check to add theirs."""
        return derive(self, **given)


def rates(q: Exact, r: Exact, filter: str = "ridge") -> Rates:
    """The rates for eigenvalues μ_j ≍ j^-q and a target of smoothness r.

    Parameters
    ----------
    q : int, float, str or Fraction
        How fast the kernel's eigenvalues fall, above 1. Text such as "3/2" is read exactly.
    r : int, float, str or Fraction
        The order of the source condition f = T^r g, above 0. At 1/2 the target is in the RKHS.
    filter : str, default "ridge"
        The regulariser: "ridge", "tikhonov-K", "gradient-flow", "gradient-descent" or "cut-off".

    Returns
    -------
    Rates
        `lam_exponent`, `risk_exponent` and `dimension_exponent` are exact fractions.
        `check(exponent)` tries another λ, and `derivation()` shows the steps.

    References
    ----------
    Caponnetto and De Vito (2007), "Optimal rates for the regularized least-squares algorithm".
    Bauer, Pereverzev and Rosasco (2007), "On regularization algorithms in learning theory".

    Examples
    --------
    >>> import spectrate as sr
    >>> sr.rates(q=2, r="1/2")
    Rates(q=2, r=1/2, ridge: λ* ≍ n^(-2/3), risk ≍ n^(-2/3))
    >>> sr.rates(2, 0.5).check("1/3").dominant
    'bias'
    """
    return Rates(domains.decay(q), domains.smoothness(r), named_filter(filter))


# In d dimensions, each of these has the eigenvalues of the Sobolev space of order ν + d/2.
KERNEL_ORDERS = {
    "matern12": Fraction(1, 2),
    "matern32": Fraction(3, 2),
    "matern52": Fraction(5, 2),
    "matern72": Fraction(7, 2),
    "relu-ntk": Fraction(1, 2),
    "relu-nngp": Fraction(3, 2),
}
KERNELS = (*KERNEL_ORDERS, "laplacian")
_WITHOUT_POWER_LAW = {
    "rbf": "its eigenvalues fall faster than any power, as those of Exponential do",
    "linear": "it has finitely many eigenvalues, as FiniteRank does",
    "polynomial": "it has finitely many eigenvalues, as FiniteRank does",
}


def kernel_decay(kernel: str | float | Fraction, dimension: int) -> Fraction:
    """The q for which a kernel's eigenvalues fall as j^-q: 1 + 2ν/d at the Matérn order ν.

    The inputs must fill d dimensions (for the ReLU kernels, the sphere S^d), with a density that
    is bounded above and below.

    Parameters
    ----------
    kernel : str, float or Fraction
        "matern12", "matern32", "matern52", "matern72", any order ν, "relu-ntk", "relu-nngp" or
        "laplacian". The last is a product of one "matern12" for each coordinate, so its q is 2,
        up to a factor (ln j)^(2d−2).
    dimension : int
        d, the dimension of the inputs.

    Returns
    -------
    Fraction
        q, as `rates` takes it.

    Raises
    ------
    InputError
        For "rbf", "linear" and "polynomial", whose eigenvalues follow no power law.

    References
    ----------
    Widom (1963), "Asymptotic behavior of the eigenvalues of certain integral equations".
    Bietti and Bach (2021), "Deep equals shallow for ReLU networks in kernel regimes".

    Examples
    --------
    >>> import spectrate as sr
    >>> sr.kernel_decay("matern52", dimension=3)
    Fraction(8, 3)
    """
    dimension = domains.count("the dimension", dimension)
    if kernel == "laplacian":
        return kernel_decay("matern12", 1)
    if isinstance(kernel, str) and kernel[:1].isalpha() and kernel not in KERNEL_ORDERS:
        advice = _WITHOUT_POWER_LAW.get(kernel, f"use {', '.join(KERNELS)} or a Matérn order")
        raise InputError(f"no power law is known for {kernel!r}: {advice}")
    order = KERNEL_ORDERS.get(str(kernel)) or domains.exact("the Matérn order", kernel)
    positive("the Matérn order", float(order))
    return 1 + 2 * order / dimension
