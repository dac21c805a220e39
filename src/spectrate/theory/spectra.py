"""The eigenvalues μ_1 ≥ μ_2 ≥ … of a kernel's operator, and the sums over them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrate.arrays import Vector
from spectrate.errors import InputError
from spectrate.theory import domains
from spectrate.theory.domains import Exact, Values, plain, positive
from spectrate.theory.series import Summand, direct_sum, tail_sum

_BLOCK_ENTRIES = 2**16  # Blocks of λ by eigenvalue that stay in cache.


class Spectrum(ABC):
    """A sequence of eigenvalues. Each function of λ takes a number or an array."""

    @abstractmethod
    def eigenvalues(self, count: int) -> Vector:
        """The first `count` eigenvalues, with zeros beyond the rank."""

    @property
    @abstractmethod
    def trace(self) -> float:
        """Σ μ_j."""

    @property
    def rank(self) -> float:
        """The number of eigenvalues above zero."""
        return math.inf

    @property
    def tail(self) -> "PowerLaw | None":
        """The power law that the small eigenvalues follow, if they follow one."""
        return None

    @property
    def decay(self) -> float | None:
        """The q by which a smoothness r gives a target's θ_j² = j^-(1+2rq), if there is one."""
        return None if self.tail is None else self.tail.q

    def effective_dimension(self, lam: ArrayLike, moment: int = 1) -> Values:
        """N(λ) = Σ μ_j/(μ_j+λ), a soft count of the eigenvalues above λ.

        `moment=2` squares each term, which gives N2.
        """
        return self.shrinkage_sum(lam, kept=_moment(moment))

    def shrinkage_sum(
        self, lam: ArrayLike, *, kept: int = 0, lost: int = 0, decay: float = 0.0
    ) -> Values:
        """Σ j^-decay·u_j^kept·(1−u_j)^lost over all j, where u_j = μ_j/(μ_j+λ)."""
        if not kept and not (lost and decay > 1):
            raise InputError("the sum needs kept ≥ 1, or else lost ≥ 1 and decay above 1")
        lams, summand = np.ravel(positive("λ", lam)), Summand(kept, lost, decay)
        head = self.eigenvalues(self._direct_terms(lams))
        total, step = np.empty_like(lams), 1 + _BLOCK_ENTRIES // len(head)
        for start in range(0, len(lams), step):
            block = lams[start : start + step]
            rest = self._sum_from(len(head) + 1, block, summand)
            total[start : start + step] = direct_sum(head, block, summand) + rest
        return plain(total.reshape(np.shape(lam)))

    @abstractmethod
    def _direct_terms(self, lam: Vector) -> int:
        """How many terms must be added one by one before `_sum_from` is exact."""

    def _sum_from(self, first: int, lam: Vector, summand: Summand) -> Vector | float:
        if (tail := self.tail) is not None:
            return tail_sum(tail.q, np.log(lam) - math.log(tail.c), first, summand)
        # Nothing is kept of the remaining directions.
        return 0.0 if summand.kept else _zeta(summand.decay, first)


@dataclass(init=False, unsafe_hash=True)
class PowerLaw(Spectrum):
    """The spectrum μ_j = c·j^-q.

    Parameters
    ----------
    q : number, fraction or text such as "3/2"
        The decay, above 1.
    c : float, default 1
        The largest eigenvalue.

    References
    ----------
    Caponnetto and De Vito (2007), Optimal rates for the regularized least-squares algorithm.

    Examples
    --------
    >>> import spectrate as sr
    >>> round(sr.PowerLaw(2).effective_dimension(1e-6), 1)
    1570.3
    """

    q: float
    c: float

    def __init__(self, q: Exact, c: float = 1.0) -> None:
        self.q, self.c = float(domains.decay(q)), positive("c", c)

    @property
    def constant(self) -> float:
        """C_q = ∫₀^∞ dx/(1+x^q) = (π/q)/sin(π/q)."""
        # Near q = 1 the sine is small, and only the reflected angle keeps its digits.
        return math.pi / self.q / math.sin(math.pi * min(1, self.q - 1) / self.q)

    def bracket(self, lam: ArrayLike, moment: int = 1) -> tuple[Values, Values]:
        """Bounds on N that hold for every λ: C_q·(c/λ)^(1/q), and that less 1.

        The terms fall with j, so their sum lies between their integrals from 1 and from 0.
        For N2 the constant is (1 − 1/q)·C_q.
        """
        share = 1 if _moment(moment) == 1 else (self.q - 1) / self.q
        high = share * self.constant * self.c ** (1 / self.q) / positive("λ", lam) ** (1 / self.q)
        return plain(np.maximum(high - 1, 0)), high

    def eigenvalues(self, count: int) -> Vector:
        return self.c * np.arange(1.0, count + 1) ** -self.q

    @property
    def trace(self) -> float:
        return self.c * _zeta(self.q, 1)

    @property
    def tail(self) -> "PowerLaw":
        return self

    def _direct_terms(self, lam: Vector) -> int:
        # The summand changes over about j/q terms, and Euler–Maclaurin needs that to be many.
        # Where the cap binds, the eigenvalues past it lie below every float.
        return min(math.ceil(32 * self.q), 4096)


@dataclass(init=False, unsafe_hash=True)
class Exponential(Spectrum):
    """The spectrum μ_j = c·e^(−aj), as for a Gaussian kernel on one Gaussian input.

    Parameters
    ----------
    a : float
        The rate of decay, from 0.001 to 100.
    c : float, default 1
        The scale.

    Examples
    --------
    >>> import spectrate as sr
    >>> round(sr.Exponential(1).effective_dimension(1e-6), 1)
    13.3
    """

    a: float
    c: float

    def __init__(self, a: float, c: float = 1.0) -> None:
        self.a, self.c = positive("a", a), positive("c", c)
        if not 1e-3 <= self.a <= 100:
            raise InputError(f"a must lie between 0.001 and 100; got {a}")

    def eigenvalues(self, count: int) -> Vector:
        return np.exp(math.log(self.c) - self.a * np.arange(1.0, count + 1))

    @property
    def trace(self) -> float:
        return self.c / math.expm1(self.a)

    def _direct_terms(self, lam: Vector) -> int:
        # Forty e-folds below λ, the terms are lost in rounding.
        e_folds = math.log(self.c) - math.log(lam.min(initial=self.c)) + 40
        return math.ceil(e_folds / self.a)


class FiniteRank(Spectrum):
    """The given eigenvalues and no others, as for a linear or polynomial kernel.

    Parameters
    ----------
    eigenvalues : array-like
        In any order. Zeros are dropped.

    Examples
    --------
    >>> import spectrate as sr
    >>> sr.FiniteRank([3, 1, 0]).effective_dimension(1)
    1.25
    """

    def __init__(self, eigenvalues: ArrayLike) -> None:
        self.head = _descending(eigenvalues)

    def __repr__(self) -> str:
        return f"FiniteRank({self.rank} eigenvalues)"

    def eigenvalues(self, count: int) -> Vector:
        return np.append(self.head[:count], np.zeros(max(count - len(self.head), 0)))

    @property
    def trace(self) -> float:
        return float(self.head.sum())

    @property
    def rank(self) -> int:
        return len(self.head)

    def _direct_terms(self, lam: Vector) -> int:
        return self.rank


class Measured(Spectrum):
    """Known leading eigenvalues, continued by a power law.

    Parameters
    ----------
    head : array-like
        The operator's leading eigenvalues, in any order.
    q : number, fraction or text such as "3/2"
        The later eigenvalues are c·j^-q, with q above 1.
    c : float, optional
        By default, the tail starts where the head ends.

    See Also
    --------
    spectrum : Measures the head and q on a table.

    Examples
    --------
    >>> import spectrate as sr
    >>> sr.Measured([5, 1], q=2).eigenvalues(4).round(2).tolist()
    [5.0, 1.0, 0.44, 0.25]
    """

    def __init__(self, head: ArrayLike, q: Exact, c: float | None = None) -> None:
        self.head, self.q = _descending(head), float(domains.decay(q))
        self._tail = PowerLaw(q, self.head[-1] * len(self.head) ** self.q if c is None else c)

    def __repr__(self) -> str:
        return f"Measured({len(self.head)} eigenvalues, then {self.tail})"

    def eigenvalues(self, count: int) -> Vector:
        return np.append(self.head[:count], self.tail.eigenvalues(count)[len(self.head) :])

    @property
    def trace(self) -> float:
        return float(self.head.sum()) + self.tail.c * _zeta(self.q, len(self.head) + 1)

    @property
    def tail(self) -> PowerLaw:
        return self._tail

    def _direct_terms(self, lam: Vector) -> int:
        return max(len(self.head), self.tail._direct_terms(lam))


def _descending(eigenvalues: ArrayLike) -> Vector:
    values = domains.finite("each eigenvalue", eigenvalues)
    if values.ndim != 1 or not (values > 0).any():
        raise InputError("eigenvalues must be a flat list with at least one value above 0")
    # An eigensolver returns a singular matrix's zeros as rounding errors of either sign.
    if values.min() < -len(values) * np.finfo(float).eps * values.max():
        raise InputError(f"a kernel has no negative eigenvalues; got {values.min():g}")
    return -np.sort(-values[values > 0])


def _moment(moment: int) -> int:
    if moment not in (1, 2):
        raise InputError(f"moment must be 1 (for N) or 2 (for N2); got {moment!r}")
    return moment


def _zeta(power: float, first: int) -> float:
    """Σ j^-power over j ≥ first."""
    from scipy.special import zeta

    return float(zeta(power, first))
