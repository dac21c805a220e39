"""Many learning curves, each as likely as any other. Every answer is a quantile over them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.curves import fine
from spectrate.curves.calibration import Calibration
from spectrate.curves.evidence import Evidence
from spectrate.curves.metrics import METRICS
from spectrate.curves.sampling import log_sampling_errors
from spectrate.curves.targets import StatedPenalty, Targets, weigh
from spectrate.theory.risk import effective_ridge
from spectrate.theory.sampled import SampledSpectrum

DRAWS = 2000
_SMALL_PILOT, _FEW_ROWS = 250, 100
_STEEPEST = 3.0  # A fall over one doubling. Beyond it, fits differ no more than they do at it.
_ENDLESS = 2000.0  # A fall whose exponential is 0, and unlike ∞ can be subtracted from itself.
# Doublings of the pilot at which the curves are computed. They are straight in between.
DOUBLINGS = np.array([-6, -4, -2, -1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25], float)
NOW = int(np.flatnonzero(DOUBLINGS == 0)[0])
# The share of what a better kernel can gain that each size has gained: half at four times the rows.
_REVEALED = 1 - 2 ** (-np.append(DOUBLINGS.clip(0), np.inf)[:, None] / 2)

_QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS
# Each source of doubt has evenly spaced quantiles, shuffled to be independent of the others'.
_SHUFFLES = np.random.default_rng(0).permuted(np.tile(np.arange(DRAWS), (7, 1)), axis=1)
_UNFORESEEN, _OVERALL, _FIT, _DECAY, _POWER = ndtri(_QUANTILES)[_SHUFFLES[:5]]
_SAMPLING, _FINE = _SHUFFLES[5:]


@dataclass(frozen=True)
class Draws:
    """Curves as the theory gives them, and the pilot's errors to scale them by.

    Errors are logarithms. A matrix has a column for each draw, and a row for each of `DOUBLINGS`
    and then one for endless rows.
    """

    evidence: Evidence
    fall: Matrix  # From today's error, with today's kernel.
    fine_fall: Matrix  # What the fine structure in the closest pairs would add.
    pool_rise: Matrix  # What unlabelled rows show beyond the pilot's spectrum.
    sampling: Mapping[str, Vector]  # For each loss, today's true error over the measured one.
    learns: float  # 1 if the kernel is learned, and 0 if it is stated or has nothing left to find.
    floor: float | None  # As stated.
    q: Vector
    smoothness: Vector  # 2rq
    alpha_growth: Matrix

    def log_errors(self, loss: str, constants: Calibration) -> Matrix:
        change = self._log_mse(constants) - self._today("mse")
        power = METRICS[loss].power * np.exp(METRICS[loss].doubt * _POWER)
        return np.asarray(self._today(loss) + power * change)

    def _today(self, loss: str) -> Vector:
        measured = (
            -_ENDLESS if self.evidence.is_exact else math.log(self.evidence.errors.mean(loss))
        )
        return measured + self.sampling[loss]

    def _log_mse(self, constants: Calibration) -> Matrix:
        gain = self._gain(constants)
        if drift := self.evidence.drift:
            gain = -np.logaddexp(math.log(drift), math.log1p(-drift) - gain)
        # On a steep curve, much depends on which rows a fit happens to get.
        steepness = min(np.median(-self.fall[NOW - 1]), _STEEPEST) * _faded(self.evidence.n_units)
        scatter = constants.fit_scatter * steepness * _FIT
        errors: Matrix = self._today("mse") + self.pool_rise - gain - scatter
        return errors if self.floor is None else self._above(self.floor, errors)

    def _gain(self, constants: Calibration) -> Matrix:
        """The theory's fall, changed by a kernel's being learned again on more rows."""
        surprise = _REVEALED * np.exp(constants.unforeseen_doubt * _UNFORESEEN)
        # Where the fit has found some structure, more rows tend to reveal more.
        found = constants.unforeseen * surprise + constants.fine * self.fine_fall
        learned = constants.trust * self._hastened(constants.few_rows * surprise)
        learned += self.evidence.explained * found
        gain = self.fall + self.learns * (learned - self.fall)
        return np.asarray(gain * np.exp(constants.gain_doubt * _OVERALL))

    def _hastened(self, surprise: Matrix) -> Matrix:
        """The fall, if the error above the floor keeps up its pace within the pilot, or betters it.

        A few rows find only a rough kernel. More find a smoother one, but the noise stays.
        """
        to_floor, evidence = self.fall[-1], self.evidence
        above = -np.expm1(np.minimum(self.fall - to_floor, -1e-12))
        excess_fall = self.fall - np.log(above / above[NOW])
        pace = np.where(_REVEALED > 0, 2 * _REVEALED * evidence.recent_fall, -np.inf)
        excess_fall += surprise * (_FEW_ROWS / evidence.n_units) ** 1.5
        excess_fall = np.maximum(excess_fall, pace)
        return np.asarray(-np.logaddexp(-to_floor, np.log(above[NOW]) - excess_fall))

    def _above(self, noise: float, errors: Matrix) -> Matrix:
        """The same curves, from today's error down to a floor that is known."""
        relative = np.exp(errors - errors[NOW])
        excess = (relative - relative[-1]) / np.maximum(1 - relative[-1], 1e-12)
        # By chance the pilot's error may seem to lie under the floor.
        least = noise * np.minimum(np.expm1(self.fall[-1].clip(0, 1)), self.evidence.relative_error)
        today = np.maximum(np.exp(errors[NOW]) - noise, least)
        total = noise + today * np.maximum(excess, 0)
        return np.asarray(np.log(total, np.full(total.shape, -_ENDLESS), where=total > 0))


def draw_curves(evidence: Evidence, spectrum: SampledSpectrum) -> Draws:
    sizes = np.maximum(evidence.n_units * np.append(2**DOUBLINGS, evidence.part[0]), 1)
    # Where the rows repeat a few points, no other kernel could find more in them.
    learns = float(evidence.learns_kernel) * min(2 * evidence.n_distinct / len(evidence.powers), 1)
    stated = evidence.noise_variance
    if spectrum.tail is None:  # What such a kernel cannot express acts as noise, until it changes.
        evidence = replace(evidence, noise_variance=None)
        stated = stated if evidence.learns_kernel else None
    targets = Targets.at(sizes, spectrum, StatedPenalty.measure(evidence, spectrum))
    noise = targets.noise_grid(NOW, evidence.n_units)
    errors, alphas = np.array([targets.errors(i, noise) for i in range(len(sizes))]).swapaxes(0, 1)
    weights = weigh(targets, noise, errors[NOW], errors[-1], evidence)
    rows, columns = np.unravel_index(_picks(weights), weights.shape)
    errors, alphas = np.log(errors[:-1, rows, columns]), np.log(alphas[:-1, rows, columns])
    floor = np.log(noise[rows, columns], out=errors[NOW] - _ENDLESS, where=columns > 0)
    q, losses, units = _decays(spectrum), evidence.errors.losses, evidence.errors.units
    return Draws(
        evidence,
        errors[NOW] - np.vstack([errors, floor]),
        _fine_fall(evidence),
        _pool_rise(evidence, spectrum),
        {
            name: log_sampling_errors(x.mean(axis=1), units, DRAWS)[_SAMPLING]
            for name, x in losses.items()
        },
        learns,
        # A curve that was drawn without noise has its floor already.
        None if evidence.noise_variance == 0 else stated,
        q,
        targets.smoothness[rows] * (q - 1) / (spectrum.q - 1),
        alphas - alphas[NOW],
    )


def _picks(weights: Matrix) -> Indices:
    """Flat positions in `weights`, each drawn in proportion to its weight."""
    totals = np.cumsum(weights)
    return np.asarray(np.searchsorted(totals, _QUANTILES * totals[-1]))


def _fine_fall(evidence: Evidence) -> Matrix:
    if evidence.fine is None:
        return np.zeros((len(DOUBLINGS) + 1, 1))
    multiples = evidence.n_units / len(evidence.powers) * 2 ** np.append(DOUBLINGS.clip(0), 60)
    left = np.log([np.append(1.0, fine.remaining(multiple)) for multiple in multiples])
    odds = np.append(0.0, evidence.fine)
    return np.asarray((left[NOW] - left)[:, _picks(np.exp(odds - odds.max()))[_FINE]])


def _pool_rise(evidence: Evidence, spectrum: SampledSpectrum) -> Matrix:
    """The variance that unlabelled rows have at each size, over nκ, which the spectrum gives."""
    if (pool := evidence.pool) is None:
        return np.zeros((len(DOUBLINGS) + 1, 1))
    expected = pool.sizes * effective_ridge(spectrum, pool.sizes, pool.alpha / pool.sizes)
    rises = np.log(pool.variances * expected[0] / expected)
    doublings = np.log2(pool.sizes / evidence.n_units)
    return np.asarray(np.interp(np.append(DOUBLINGS, np.inf), doublings, rises)[:, None])


def _decays(spectrum: SampledSpectrum) -> Vector:
    """Draws of the limiting q, about the slope that the sample shows at its own size."""
    low, high = spectrum.q_range
    reach = np.log(
        np.where(_DECAY < 0, (spectrum.q - 1) / (low - 1), (high - 1) / (spectrum.q - 1))
    )
    return np.asarray(1 + (spectrum.q - 1) * np.exp(reach * _DECAY / ndtri(0.95)))


def _faded(n: int) -> float:
    """Doubts that come from having few rows are stated for a small pilot, and fade as 1/√n."""
    return min(math.sqrt(_SMALL_PILOT / n), 1.0)
