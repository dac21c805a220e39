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
from spectrate.curves.variance import log_bend, log_pool_rise
from spectrate.theory.sampled import SampledSpectrum

DRAWS = 2000
_FEW_ROWS = 100
# Rounding slows a fit once its error is about e^-25 of the target's variance, give or take.
_DEEPEST, _DEEPEST_DOUBT = 25.0, 2.0
_LEAST_BENT = 0.3  # Of the theory's fall. A bend that would leave less is a misreading.
_SLIGHT_FALL = 0.1  # Added to two falls that are compared, so that slight ones compare as equal.
_PULLING_AWAY = 1.5  # A loss that outpaces the theory pulls further away, as classes separate.
_FASTEST_LABELS = 1.5  # A label tells little, so its loss falls by no higher power of the rows.
_FADING_DOUBT = 0.3  # The doubt about a large gain grows less than in proportion, by this power.
_ENDLESS = 2000.0  # A fall whose exponential is 0, and unlike ∞ can be subtracted from itself.
# Doublings of the pilot at which the curves are computed. They are straight in between.
DOUBLINGS = np.array([-6, -4, -2, -1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25], float)
NOW = int(np.flatnonzero(DOUBLINGS == 0)[0])
_AHEAD = np.append(DOUBLINGS.clip(0), np.inf)[:, None]
# The share of what a better kernel can gain that each size has gained: half at four times the rows.
_REVEALED = 1 - 2 ** (-_AHEAD / 2)

_QUANTILES = (np.arange(DRAWS) + 0.5) / DRAWS
# Each source of doubt has evenly spaced quantiles, shuffled to be independent of the others'.
_SHUFFLES = np.random.default_rng(0).permuted(np.tile(np.arange(DRAWS), (8, 1)), axis=1)
_UNFORESEEN, _OVERALL, _FIT, _DECAY, _POWER, _ROUNDING = ndtri(_QUANTILES)[_SHUFFLES[:6]]
_SAMPLING, _FINE = _SHUFFLES[6:]


@dataclass(frozen=True)
class Draws:
    """Curves as the theory gives them, and the pilot's errors to scale them by.

    Errors are logarithms. A matrix has a column for each draw, and a row for each of `DOUBLINGS`
    and then one for endless rows.
    """

    evidence: Evidence
    fall: Matrix  # From today's error, with today's kernel.
    bend: Matrix  # What the bend in the process's variance would add.
    fine_fall: Matrix  # What the fine structure in the closest pairs would add.
    pool_rise: Matrix  # What unlabelled rows show beyond the pilot's own.
    sampling: Mapping[str, Vector]  # For each loss, today's true error over the measured one.
    learns: float  # 1 if the kernel is learned, and 0 if it is stated or has nothing left to find.
    floor: float | None  # As stated.
    q: Vector
    smoothness: Vector  # 2rq
    alpha_growth: Matrix

    def log_errors(self, loss: str, constants: Calibration) -> Matrix:
        change = self._log_mse(constants) - self._today("mse", constants)
        power = METRICS[loss].power * np.exp(METRICS[loss].doubt * _POWER)
        return np.asarray(self._today(loss, constants) + power * change)

    def _today(self, loss: str, constants: Calibration) -> Vector:
        evidence, sampling = self.evidence, self.sampling[loss]
        measured = -_ENDLESS if evidence.is_exact else math.log(evidence.errors.mean(loss))
        # Where a few rows hold the error, much also depends on which rows a fit happens to get.
        return np.asarray(measured + sampling + constants.fit_scatter * sampling.std() * _FIT)

    def _log_mse(self, constants: Calibration) -> Matrix:
        gain = self._gain(constants)
        if drift := self.evidence.drift:
            gain = -np.logaddexp(math.log(drift), math.log1p(-drift) - gain)
        errors: Matrix = self._today("mse", constants) + self.pool_rise - gain
        return errors if self.floor is None else self._above(self.floor, errors)

    def _gain(self, constants: Calibration) -> Matrix:
        """The theory's fall, with what the pilot shows beyond the theory."""
        gain = self._bent(constants.bend)
        gain = gain + self.learns * (self._hastened(gain, constants) - gain)
        gain = self._at_own_pace(gain) + self.learns * self._found(constants)
        if self.evidence.parts.kind == "text read afresh":
            gain = np.maximum(gain, self._kept_up)  # To the theory, unlearned words are noise.
        if self.evidence.has_labels:
            gain = np.minimum(gain, _FASTEST_LABELS * math.log(2) * _AHEAD)
        doubt = constants.gain_doubt * math.sqrt(1 + _FEW_ROWS / self.evidence.n_units)
        gain *= np.exp(doubt * _OVERALL / (1 + gain.clip(0)) ** _FADING_DOUBT)
        # At the limit of rounding, more rows still help as they do against noise.
        room = np.maximum(_DEEPEST + _DEEPEST_DOUBT * _ROUNDING - self.evidence.depth, 0)
        return np.asarray(np.minimum(gain, room + math.log(2) * _AHEAD))

    def _bent(self, trust: float) -> Matrix:
        """A steepening fades with the error that is left, where noise takes over from variance."""
        fall, bend = self.fall[NOW:], self.bend[NOW:]
        bend = np.where(bend > 0, bend * np.exp(-fall), bend)
        bent = np.clip(fall + trust * bend, _LEAST_BENT * fall, fall[-1])
        return np.vstack([self.fall[:NOW], np.maximum.accumulate(bent)])

    def _hastened(self, fall: Matrix, constants: Calibration) -> Matrix:
        """The fall, if the error above the floor keeps up its pace in the pilot, and betters it.

        A few rows find only a rough kernel. More find a smoother one, but the noise stays.
        """
        to_floor, evidence = fall[-1], self.evidence
        above = -np.expm1(np.minimum(fall - to_floor, -1e-12))
        pace = max(evidence.recent_fall, 0)
        excess_fall = np.maximum(fall - np.log(above / above[NOW]), self._kept_up)
        smoothing = math.sqrt(pace / evidence.n_columns) * _FEW_ROWS / evidence.n_rows
        excess_fall += constants.few_rows * smoothing * _surprise(constants)
        return np.asarray(-np.logaddexp(-to_floor, np.log(above[NOW]) - excess_fall))

    def _at_own_pace(self, gain: Matrix) -> Matrix:
        """Corrected by the fall within the pilot, where the theory is of another loss."""
        kind, pace = self.evidence.parts.kind, max(self.evidence.recent_fall, 0)
        if kind != "own loss":
            return gain
        expected = -float(np.median(self.fall[np.searchsorted(DOUBLINGS, -2)]))
        return np.asarray(
            gain * ((pace + _SLIGHT_FALL) / (expected + _SLIGHT_FALL)) ** _PULLING_AWAY
        )

    @property
    def _kept_up(self) -> Matrix:
        """The fall over the last two doublings, again over the next two, and then ever less."""
        return np.where(_AHEAD > 0, 2 * _REVEALED * max(self.evidence.recent_fall, 0), -np.inf)

    def _found(self, constants: Calibration) -> Matrix:
        """What passes for noise, and a kernel that is learned from more rows will resolve.

        There tends to be more of it where the fit has found structure already, and where few
        columns let new rows come close to old ones.
        """
        evidence = self.evidence
        hidden = evidence.explained * evidence.unevenness / math.sqrt(evidence.n_columns)
        seen = constants.fine * math.sqrt(evidence.explained) * self.fine_fall
        return np.asarray(seen + constants.unforeseen * hidden * _surprise(constants))

    def _above(self, noise: float, errors: Matrix) -> Matrix:
        """The same curves, from today's error down to a floor that is known."""
        relative = np.exp(errors - errors[NOW])
        excess = (relative - relative[-1]) / np.maximum(1 - relative[-1], 1e-12)
        # By chance the pilot's error may seem to lie under the floor.
        least = noise * np.minimum(np.expm1(self.fall[-1].clip(0, 1)), self.evidence.relative_error)
        today = np.maximum(np.exp(errors[NOW]) - noise, least)
        total = noise + today * np.maximum(excess, 0)
        return np.asarray(np.log(total, np.full(total.shape, -_ENDLESS), where=total > 0))


def _surprise(constants: Calibration) -> Matrix:
    return np.asarray(_REVEALED * np.exp(constants.surprise_doubt * _UNFORESEEN))


def draw_curves(evidence: Evidence, spectrum: SampledSpectrum) -> Draws:
    sizes = np.maximum(evidence.n_units * np.append(2**DOUBLINGS, evidence.parts.share), 1)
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
    bend = log_bend(evidence.variances, spectrum, sizes[:-1])
    return Draws(
        evidence,
        errors[NOW] - np.vstack([errors, floor]),
        np.append(bend[NOW] - bend, 0)[:, None],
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
    if evidence.pool is None:
        return np.zeros((len(DOUBLINGS) + 1, 1))
    sizes = evidence.n_units * 2 ** np.append(DOUBLINGS, np.inf)
    return log_pool_rise(evidence.variances, evidence.pool, spectrum, sizes)[:, None]


def _decays(spectrum: SampledSpectrum) -> Vector:
    """Draws of the limiting q, about the slope that the sample shows at its own size."""
    low, high = spectrum.q_range
    reach = np.log(
        np.where(_DECAY < 0, (spectrum.q - 1) / (low - 1), (high - 1) / (spectrum.q - 1))
    )
    return np.asarray(1 + (spectrum.q - 1) * np.exp(reach * _DECAY / ndtri(0.95)))
