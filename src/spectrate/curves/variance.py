"""How the process's variance falls with its rows, which can be measured without any target.

A spectrum's fitted tail is a power law. The variance also shows a curve that bends: one that ends
once each level of a category is known, or that steepens as rows come within a short length scale.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from spectrate.arrays import Vector
from spectrate.theory.risk import effective_ridge
from spectrate.theory.sampled import SampledSpectrum


@dataclass(frozen=True)
class Bending:
    """How far a measured bend is trusted."""

    reach: float = 16.0  # Times the measured rows. From there on, the spectrum sets the slope.
    fastest: float = 0.7  # The slope grows or fades by no higher power of the rows,
    steepest: float = 1.0  # and grows no further than this, a parametric fit's.
    least_share: float = 1e-3  # Of α. Any less variance above the noise is lost in rounding.


BENDING = Bending()


@dataclass(frozen=True)
class Variances:
    """A new row's mean variance, noise included, given each number of rows."""

    sizes: Vector
    values: Vector
    alpha: float  # The noise's part.

    @property
    def log_excess(self) -> Vector:
        excess: Vector = np.maximum(self.values - self.alpha, BENDING.least_share * self.alpha)
        return np.asarray(np.log(excess))


def log_bend(own: Variances, spectrum: SampledSpectrum, sizes: Vector) -> Vector:
    """At each size, ln(the variance that the pilot's own bend foretells / the spectrum's)."""
    if spectrum.tail is None:  # Nothing is extrapolated in a spectrum that ends.
        return np.zeros(len(sizes))
    steps = np.linspace(0, math.log(BENDING.reach), 17)
    rows = own.sizes[-1] * np.exp(steps)
    gaps = _extrapolated(own, steps) - _of_spectrum(spectrum, rows, own.alpha).log_excess
    factors = np.exp(np.interp(np.log(sizes), np.log(rows), gaps - gaps[0]))
    expected = _of_spectrum(spectrum, sizes, own.alpha).values
    bent = own.alpha + np.maximum(expected - own.alpha, 0) * factors
    return np.asarray(np.log(bent / expected))


def log_pool_rise(
    own: Variances, pool: Variances, spectrum: SampledSpectrum, sizes: Vector
) -> Vector:
    """At each size, ln(the variance on unlabelled rows / what the pilot's own foretell).

    Today's difference can only fade. The rest of the measured curve is no better a guide to real
    errors than the pilot's own bend, as the kernel will be learned again.
    """
    expected = _of_spectrum(spectrum, pool.sizes, own.alpha).values
    expected = expected * np.exp(log_bend(own, spectrum, pool.sizes))
    rises = np.log(pool.values / own.values[-1] * expected[0] / expected)
    rises = rises.clip(min(rises[0], 0), max(rises[0], 0))
    return np.asarray(np.interp(np.log(sizes), np.log(pool.sizes), rises))


def _of_spectrum(spectrum: SampledSpectrum, sizes: Vector, alpha: float) -> Variances:
    """The variance is nκ."""
    return Variances(sizes, sizes * effective_ridge(spectrum, sizes, alpha / sizes), alpha)


def _extrapolated(own: Variances, steps: Vector) -> Vector:
    """The change in `log_excess` over steps in ln n, if its slope goes on changing as it has."""
    bend, rise, _ = np.polyfit(np.log(own.sizes / own.sizes[-1]), own.log_excess, 2)
    slope = max(-rise, 1e-3)
    growth = np.clip(-2 * bend / slope, -BENDING.fastest, BENDING.fastest)
    slopes = np.minimum(slope * np.exp(growth * steps), max(slope, BENDING.steepest))
    return np.asarray(-cumulative_trapezoid(slopes, steps, initial=0))
