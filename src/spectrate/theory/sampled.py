"""A kernel's spectrum, read from the eigenvalues e of a sample's kernel matrix over its size.

The e are a poor guide to the operator's own μ_j. But with κ(λ) = 1/mean(1/(e + λ)), the sum
Σ e/(e + λ) estimates N(κ), and the μ_j are fitted to that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectrate.arrays import Matrix, Vector
from spectrate.theory.series import Summand
from spectrate.theory.spectra import FiniteRank, Measured, PowerLaw, Spectrum


@dataclass(frozen=True)
class Reading:
    """How a sample's eigenvalues are read."""

    rounding: float = 1e-13  # Of the trace. An eigenvalue below this is the eigensolver's error.
    cliff: float = 1e3  # Eigenvalues that stop this far above rounding have ended, not faded.
    step: float = 2.0  # Neighbours that differ by this factor, beyond any tail's fall, are a step.
    deepest: float = 1 / 4  # Of the rank. Further down, the rows' chance spacing shapes N(κ).
    last_knot: float = 1 / 16  # Of the rank, which leaves the tail a stretch of its own.
    stiffness: float = 0.05  # N is smooth whatever the μ_j, so free bends would come out in steps.
    least_q: float = 1.02  # A flatter tail would have no finite trace.
    slope_doubt: float = 0.35  # In ln(q − 1): what Matérn kernels in up to 8 dimensions need.
    most_q: float = 16.0  # A steeper tail is at rounding level within a factor of six in rank.


READING = Reading()


class SampledSpectrum(Spectrum):
    """The spectrum behind a sample: a free head, and then a power law or an end.

    Attributes
    ----------
    sample_eigenvalues : array
        Those of the sample's kernel matrix over its size, largest first.
    q : float
        The slope of ln μ_j against ln j at the last ranks that the sample shows.
    """

    def __init__(self, sample_eigenvalues: Vector, fitted: Measured | FiniteRank, q: float) -> None:
        self.sample_eigenvalues, self.q, self._fitted = sample_eigenvalues, q, fitted

    def __repr__(self) -> str:
        shape = f"rank {self.rank}" if self.tail is None else f"q = {self.q:.2f}"
        return f"<spectrum measured on {len(self.sample_eigenvalues):,} rows: {shape}>"

    def eigenvalues(self, count: int) -> Vector:
        return self._fitted.eigenvalues(count)

    @property
    def trace(self) -> float:
        return self._fitted.trace

    @property
    def rank(self) -> float:
        return self._fitted.rank

    @property
    def tail(self) -> PowerLaw | None:
        return self._fitted.tail

    @property
    def decay(self) -> float:
        return self.q

    def _direct_terms(self, lam: Vector) -> int:
        return self._fitted._direct_terms(lam)

    def _sum_from(self, first: int, lam: Vector, summand: Summand) -> Vector | float:
        # A target that is described by its smoothness ends where the spectrum does.
        return 0.0 if self.tail is None else super()._sum_from(first, lam, summand)

    @cached_property
    def sample_rank(self) -> int:
        """How many of the sample's eigenvalues stand above rounding."""
        return len(_resolved(self.sample_eigenvalues))

    @cached_property
    def slopes(self) -> tuple[float, float]:
        """q as an earlier and a later stretch of the eigenvalues show it, with no bound at 1."""
        rank = self.sample_rank
        first, middle, last = np.geomspace(min(max(rank / 32, 4), rank / 8), rank / 2, 3)
        values = self.sample_eigenvalues
        return _slope(values, first, middle), _slope(values, middle, last)

    @property
    def q_range(self) -> tuple[float, float]:
        """Where the limiting q should lie, nine times in ten.

        A sample shows only the slope at its own size. For Matérn kernels in many dimensions, that
        is too steep where the length scale is long, and too flat where most of the trace is unseen.
        """
        seen = self.eigenvalues(int(READING.deepest * self.sample_rank) + 1).sum() / self.trace
        drift = np.log(self.slopes[1] / self.slopes[0]) / 2
        reach = np.exp(np.hypot(READING.slope_doubt, drift) + 1 / self.sample_rank**0.5)
        return float(1 + (self.q - 1) / reach), float(1 + (self.q - 1) * reach / seen)

    @property
    def is_power_law(self) -> bool:
        """Whether both stretches agree with the tail, up to sampling, and the rank has no end."""
        drift = np.abs(np.log(np.array(self.slopes) / self.q)).max()
        return bool(self.tail is not None and drift < 0.2 + 2 / self.sample_rank**0.5)


def measure_spectrum(eigenvalues: Vector, distinct_rows: int = 0) -> SampledSpectrum:
    """The spectrum behind the eigenvalues of K/n, in any order, for n random rows.

    It ends if the eigenvalues stop short, at under half the size or under the `distinct_rows`.
    """
    values = -np.sort(-np.asarray(eigenvalues, np.float64))
    resolved = _resolved(values)
    values = np.append(resolved, np.zeros(len(values) - len(resolved)))
    rank = len(resolved)
    stops = resolved[-1] > READING.cliff * READING.rounding * resolved.sum()
    if rank == 1 or (stops and (rank <= len(values) / 2 or rank < distinct_rows)):
        slope = _slope(values, rank / 8, rank / 2)
        return SampledSpectrum(values, FiniteRank(resolved), max(slope, READING.least_q))
    fitted = _fitted(values, rank)
    return SampledSpectrum(values, fitted, fitted.q)


def observed_dimension(eigenvalues: Vector, first: float, last: float) -> tuple[Vector, Vector]:
    """κ and the estimate of N(κ), as λ runs down a sample's eigenvalues between two ranks."""
    lam = _interpolated(eigenvalues, np.geomspace(first, last, 32))[:, None]
    kappa = 1 / np.mean(1 / (eigenvalues + lam), axis=1)
    return kappa, np.sum(eigenvalues / (eigenvalues + lam), axis=1)


def lam_exponents(eigenvalues: Vector, projections: Matrix, alphas: Vector) -> Vector:
    """q/(2rq+1) for each target, so that its best α = nλ grows as n^(1 − that).

    `projections` has a row for each of K's `eigenvalues`, and a column for each target, whose fit
    resolves the directions above its α. Eigenvalues fall as j^-q and squared projections as
    j^-(2rq+1), so on log axes the second rise against the first with the reciprocal slope.
    """
    resolved = eigenvalues[:, None] > alphas
    tiny = np.finfo(float).tiny
    x, y = np.log(np.abs(eigenvalues[:, None]) + tiny), np.log(projections**2 + tiny)
    x = resolved * (x - (resolved * x).sum(axis=0) / np.maximum(resolved.sum(axis=0), 1))
    # With few such directions, lean towards a slope of 1, at which α does not depend on n.
    doubt = 50.0
    slope = ((x * y).sum(axis=0) + doubt) / ((x * x).sum(axis=0) + doubt)
    return np.asarray(1 / np.clip(slope, 2 / 3, 2))


def _fitted(values: Vector, rank: int) -> Measured:
    """A head that is the sample's times a smooth factor, and so keeps its steps, and then a tail.

    The factor's logarithm is piecewise linear in ln j. The last parameter is the tail's q.
    """
    from scipy.optimize import least_squares

    last = _head_length(values[:rank])
    deepest = min(max(READING.deepest * rank, 2.5 * last), rank)
    kappa, dimension = observed_dimension(values, 1, deepest)
    knots = np.log(np.unique(np.geomspace(1, last, 2 + int(np.log(last))).round()))
    ranks = np.log(np.arange(1.0, last + 1))
    basis = np.column_stack([np.interp(ranks, knots, unit) for unit in np.eye(len(knots))])
    slopes = np.diff(np.eye(len(knots) + 1)[:-1], axis=0) / np.diff(knots)[:, None]
    # The factor is drawn weakly towards a constant, and q towards the slope after the head.
    pull = READING.stiffness * np.vstack([slopes, np.eye(len(knots) + 1)[-1]])
    q = np.clip(_slope(values, last, min(2 * deepest, rank)), 1.1, READING.most_q - 1)
    start = np.append(np.zeros(len(knots)), q)
    precision = np.sqrt(dimension)  # A count of N directions is known to about one part in √N.

    def spectrum(parameters: Vector) -> Measured:
        return Measured(values[:last] * np.exp(basis @ parameters[:-1]), parameters[-1])

    def misfit(parameters: Vector) -> Vector:
        counts = spectrum(parameters).effective_dimension(kappa)
        return np.append(precision * np.log(counts / dimension), pull @ (parameters - start))

    def jacobian(parameters: Vector) -> Matrix:
        fitted, step = spectrum(parameters), 1e-6
        counts = fitted.effective_dimension(kappa)
        kept = fitted.head / (fitted.head + kappa[:, None])
        by_value = kept * (1 - kept)  # The tail moves with the head's last value.
        by_value[:, -1] += fitted.shrinkage_sum(kappa, kept=1, lost=1) - by_value.sum(axis=1)
        by_q = (Measured(fitted.head, fitted.q + step).effective_dimension(kappa) - counts) / step
        slopes = np.column_stack([by_value @ basis, by_q])
        return np.vstack([slopes * (precision / counts)[:, None], pull])

    lows, highs = np.full((2, len(start)), [[-10.0], [10.0]])
    lows[-1], highs[-1] = READING.least_q, READING.most_q
    best = least_squares(misfit, start, jacobian, (lows, highs), "dogbox", ftol=1e-2, max_nfev=20)
    return spectrum(best.x)


def _head_length(values: Vector) -> int:
    """Past the last step, such as follows a category's levels, so that the tail has none."""
    reach = values[: 3 * len(values) // 4 + 1]
    ranks = np.arange(1, len(reach))
    # A step is a fall that not even a steep tail would have.
    falls = np.log(reach[:-1] / reach[1:]) - READING.most_q * np.log1p(1 / ranks) / 2
    steps = ranks[falls > np.log(READING.step)]
    return max(int(READING.last_knot * len(values)), int(1.2 * steps.max(initial=0)) + 1, 2)


def _slope(eigenvalues: Vector, first: float, last: float) -> float:
    """The q for which a·κ^(-1/q) + b fits N(κ) best between two ranks."""
    kappa, dimension = observed_dimension(eigenvalues, first, last)
    decays = np.geomspace(0.5, 2 * READING.most_q, 400)
    shapes = (kappa / kappa[0]) ** (-1 / decays[:, None])
    shapes -= shapes.mean(axis=1, keepdims=True)
    agreement = shapes @ dimension / (np.linalg.norm(shapes, axis=1) + np.finfo(float).tiny)
    return float(decays[agreement.argmax()])


def _resolved(eigenvalues: Vector) -> Vector:
    """Those above rounding, whose size the most negative one also shows. There is always one."""
    rounding = max(READING.rounding * eigenvalues.sum(), -2 * eigenvalues[-1])
    resolved = eigenvalues[eigenvalues > max(rounding, 0)]
    return resolved if len(resolved) else np.array([1e-100])


def _interpolated(eigenvalues: Vector, ranks: Vector) -> Vector:
    positive = eigenvalues[eigenvalues > 0]
    return np.exp(np.interp(ranks, np.arange(1, len(positive) + 1), np.log(positive)))
