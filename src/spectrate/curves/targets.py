"""Which targets could have given the pilot, and the learning curve that each would have.

A target has the power θ_j² = μ_j·j^-t in direction j, and noise of some variance beside it. At
t = 0 it is a draw from the kernel's own process. Where μ_j ≍ j^-q it is the theory's
θ_j² ≍ j^-(1+2rq), with 2rq = q − 1 + t, and where the spectrum drops or ends, so does the target.
Every pair of 2rq and noise on a grid is weighed by the evidence. The overall scale is left out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc, zeta

from spectrate.arrays import Matrix, Vector
from spectrate.curves.evidence import Evidence
from spectrate.theory.risk import effective_ridge, overfit
from spectrate.theory.sampled import READING, SampledSpectrum

_SMOOTHNESS_STEPS, _NOISE_STEPS, _RIDGE_STEPS, _RUNS = 24, 128, 24, 64
_BLUR = 1 + 0.15j  # How far off the real axis the resolvent is read.
_TINY = 1e-250


@dataclass(frozen=True)
class Prior:
    """What is believed of a target before its pilot is seen."""

    noiseless: float = 0.03  # The odds of no noise at all, so that a floor needs evidence.
    small_pilot: int = 250  # With fewer rows, detail passes for noise, and those odds grow as 1/n.
    # Noise slows a curve, so those odds grow as this power of the error's fall within the pilot.
    haste: float = 4.0
    # Otherwise a beta law for the noise's share of today's error: often near 1, sometimes near 0.
    noise_share: tuple[float, float] = (0.5, 0.25)
    smoothness_doubt: float = 1.0  # 2rq is log-normal about 1, or the process's own if more.
    fall_doubt: float = 0.15  # How closely the theory should give the fall within the pilot.


PRIOR = Prior()


@dataclass(frozen=True)
class StatedPenalty:
    """An α that is not tuned, and B(κ) + σ² as the sample shows it, over its value at `kappa[0]`.

    Such an α may be large enough to shrink the target's leading directions, which follow no law.
    """

    alpha: float
    kappa: Vector
    growth: Vector

    @classmethod
    def measure(cls, evidence: Evidence, spectrum: SampledSpectrum) -> Self | None:
        if evidence.stated_alpha is None:
            return None
        values = spectrum.sample_eigenvalues
        lam = np.geomspace(values[spectrum.sample_rank // 4], 1e3 * values[0], 64)
        inverses = 1 / (values + lam[:, None])
        powers = np.ones(len(values)) if evidence.is_exact else evidence.powers.mean(axis=1)
        seen = np.maximum.accumulate(inverses**2 @ powers / np.sum(inverses**2, axis=1))
        alpha = evidence.stated_alpha * evidence.n_units / evidence.n_rows
        return cls(alpha, 1 / inverses.mean(axis=1), seen / seen[0])

    def split(self, kappa: Matrix) -> tuple[Matrix, Matrix]:
        """The κ up to which the law must serve, and the measured growth from there on."""
        growth = np.interp(np.log(kappa), np.log(self.kappa), self.growth)
        return np.minimum(kappa, self.kappa[0]), growth


@dataclass(frozen=True)
class Targets:
    """Targets of each `smoothness`, which is 2rq, at each of some sizes and each κ open to a fit.

    The axes of `bias` are the smoothness, the size and κ. The other matrices have the last two.
    """

    spectrum: SampledSpectrum
    smoothness: Vector
    bias: Matrix
    inflation: Matrix
    alphas: Matrix

    @classmethod
    def at(cls, sizes: Vector, spectrum: SampledSpectrum, penalty: StatedPenalty | None) -> Self:
        smoothness = np.geomspace(0.05, 2.5 * spectrum.q, _SMOOTHNESS_STEPS)
        n = sizes[:, None]
        least = effective_ridge(spectrum, n, penalty.alpha / n if penalty else 0)
        # Past the end of a spectrum no ridge is forced on a fit, and any small one will do.
        slight = 1e-100 * spectrum.trace if spectrum.tail else READING.rounding * spectrum.trace / n
        kappa = np.maximum(least, slight)
        if penalty is None:
            steps = np.linspace(0, 1, _RIDGE_STEPS) ** 2
            kappa = kappa * (1e3 * spectrum.trace / kappa) ** steps
        modelled, growth = (kappa, 1.0) if penalty is None else penalty.split(kappa)
        # μ·(κ/(μ+κ))² is κ times the share of a direction that is kept, times the share lost.
        bias = [
            modelled * spectrum.shrinkage_sum(modelled, kept=1, lost=1, decay=tilt)
            for tilt in smoothness + 1 - spectrum.q
        ]
        # Near interpolation any small α does as well as another, so it is kept above zero.
        alphas = kappa * np.maximum(n - spectrum.effective_dimension(kappa), 0.02 * n)
        load = spectrum.effective_dimension(kappa, moment=2) / n
        inflation = growth * np.minimum(overfit(load), 1e3)
        return cls(spectrum, smoothness, np.array(bias) + _TINY, inflation, alphas)

    def errors(self, size: int, noise: Matrix) -> tuple[Matrix, Matrix]:
        """The test error (B(κ) + σ²)/(1 − N2(κ)/n) at the best κ, and its α, at one size's place.

        `noise` has a row for each smoothness.
        """
        errors = (self.bias[:, size, None] + noise[:, :, None]) * self.inflation[size]
        return errors.min(axis=2), self.alphas[size, errors.argmin(axis=2)]

    def noise_grid(self, size: int, n: float) -> Matrix:
        """None, and then from noise that never shows on n rows to noise that hides everything."""
        none = np.zeros((len(self.smoothness), 1))
        least, whole = 1e-3 * self.errors(size, none)[0][:, 0], self._powers(1)[:, 0]
        whole = np.maximum(whole + self.bias[:, size, -1], least)
        return np.hstack([none, np.geomspace(least, 100 * n * whole, _NOISE_STEPS, axis=1)])

    def shown_powers(self, values: Vector, middles: Vector) -> Matrix:
        """The mean squared projection of each target on sample eigenvectors, per unit eigenvalue.

        It is Σ θ_j²·|κ/(μ_j+κ)|², with κ = 1/mean(1/(e − z)) at a complex z just off each of
        `middles`. Blurring spreads an eigenvector too thinly, so the sum is scaled to be exact for
        the kernel's own process.
        """
        count = int(min(8 * len(values), self.spectrum.rank))
        eigenvalues = self.spectrum.eigenvalues(count)
        kappa = 1 / np.mean(1 / (values[:, None] - _BLUR * middles), axis=0)
        shown = np.abs(kappa / (eigenvalues[:, None] + kappa)) ** 2
        targets, process = self._powers(count) @ shown, eigenvalues @ shown
        if (tail := self.spectrum.tail) is not None:
            targets += tail.c * zeta(1 + self.smoothness[:, None], count + 1)
            process += tail.c * zeta(tail.q, count + 1)
        return np.asarray(len(values) * targets / process)

    def _powers(self, count: int) -> Matrix:
        tilts = self.smoothness[:, None] + 1 - self.spectrum.q
        return np.asarray(self.spectrum.eigenvalues(count) * np.arange(1.0, count + 1) ** -tilts)


def weigh(targets: Targets, noise: Matrix, now: Matrix, part: Matrix, evidence: Evidence) -> Matrix:
    """Each target's posterior probability, given its errors on the pilot and on a part of it."""
    log_weights = _log_prior_of_smoothness(targets) + _log_prior_of_noise(noise / now, evidence)
    if not evidence.is_exact:
        log_weights += evidence.normality * _projection_likelihood(targets, noise, evidence)
        doubt = np.hypot(PRIOR.fall_doubt, evidence.relative_error / 2)
        # Student's t, since a part can lack whole categories, of which the theory knows nothing.
        log_weights -= 2 * np.log1p(((evidence.recent_fall - np.log(part / now)) / doubt) ** 2 / 3)
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def _log_prior_of_smoothness(targets: Targets) -> Matrix:
    distances = np.log(targets.smoothness[:, None] / [1, max(targets.spectrum.q - 1, 1)])
    densities = np.exp(-((distances / PRIOR.smoothness_doubt) ** 2) / 2)
    return np.asarray(np.log(densities.sum(axis=1, keepdims=True)))


def _log_prior_of_noise(shares: Matrix, evidence: Evidence) -> Matrix:
    """By the share of today's error that is noise, of which the first column has none."""
    stated = evidence.noise_variance
    if stated == 0:
        return np.where(shares == 0, 0.0, -np.inf)
    if stated is not None and not evidence.is_exact:
        miss = np.log(shares + _TINY) - np.log(min(stated / evidence.mse, 1))
        step = np.gradient(np.log(shares[:, 1:]), axis=1)[:, :1]
        doubt = np.hypot(evidence.relative_error, step * (1 - min(stated / evidence.mse, 1)) / 2)
        return np.asarray(-((miss / doubt) ** 2) / 2)
    edges = betainc(*PRIOR.noise_share, np.minimum((shares[:, 2:] + shares[:, 1:-1]) / 2, 1))
    noisy = np.log(np.maximum(np.diff(edges, prepend=0, append=1), 1e-12))
    odds = PRIOR.noiseless * max(PRIOR.small_pilot / evidence.n_rows, 1)
    noiseless = np.log(odds) + PRIOR.haste * evidence.recent_fall
    return np.asarray(np.insert(noisy, 0, noiseless, axis=1))


def _projection_likelihood(targets: Targets, noise: Matrix, evidence: Evidence) -> Matrix:
    """The projections are taken as independent and normal, in runs of similar eigenvalue."""
    spectrum = targets.spectrum
    values = np.maximum(spectrum.sample_eigenvalues, READING.rounding * spectrum.trace)
    by_rank = np.geomspace(1, len(values), _RUNS)[:-1].astype(int) - 1
    halvings = np.flatnonzero(np.diff(np.floor(np.log2(values / values[0])))) + 1
    starts = np.union1d(by_rank, halvings)
    counts = np.diff(starts, append=len(values))
    middles = np.add.reduceat(values, starts) / counts
    observed = np.add.reduceat(evidence.powers.mean(axis=1), starts)
    means = (targets.shown_powers(values, middles) * middles)[:, None] + noise[:, :, None] + _TINY
    return np.asarray(-(len(values) * np.log((1 / means) @ observed) + np.log(means) @ counts) / 2)
