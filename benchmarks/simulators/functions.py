"""Deterministic test functions from the literature on computer experiments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt


@dataclass(frozen=True)
class Simulator:
    """`use` is "tune" if designs were chosen with this function in view, or else "check"."""

    function: Callable
    use: str
    ranges: list[tuple[float, float]]

    @property
    def name(self) -> str:
        return self.function.__name__

    def runs(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Random points of the unit cube, and the output at each."""
        low, high = np.transpose(self.ranges)
        unit = np.random.default_rng(seed).random((count, len(low)))
        return unit, self.function(*(low + unit * (high - low)).T)


SIMULATORS: list[Simulator] = []


def simulator(use: str, *ranges: tuple[float, float]) -> Callable:
    return lambda function: SIMULATORS.append(Simulator(function, use, list(ranges)))


@simulator(
    "tune",
    *[(0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110)],
    *[(63.1, 116), (700, 820), (1120, 1680), (9855, 12_045)],
)
def borehole(radius, reach, upper, upper_head, lower, lower_head, length, conductivity):
    """Water flow between two aquifers (Morris, Mitchell and Ylvisaker, 1993)."""
    spread = log(reach / radius)
    resistance = spread * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return 2 * pi * upper * (upper_head - lower_head) / resistance


@simulator("tune", (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))
def circuit(base1, base2, feedback, collector1, collector2, gain):
    """The midpoint voltage of a push-pull circuit (Ben-Ari and Steinberg, 2007)."""
    load = gain * (collector2 + 9)
    share = load / (load + feedback)
    bias = 12 * base2 / (base1 + base2) + 0.74 + 0.74 * feedback / collector1
    return share * bias + (1 - share) * 11.35


@simulator(
    "tune",
    *[(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45)],
    *[(0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)],
)
def wing(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    """The weight of a light aircraft's wing (Forrester, Sóbester and Keane, 2008)."""
    powers = 0.758 * log(area) + 0.0035 * log(fuel) + 0.6 * log(aspect) + 0.006 * log(pressure)
    powers += 0.04 * log(taper) - 0.3 * log(100 * thickness) + 0.49 * log(load * gross)
    return 0.036 * exp(powers) * cos(np.radians(sweep)) ** -0.9 + area * paint


@simulator(
    "tune",
    *[(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000)],
    *[(90_000, 110_000), (290, 296), (340, 360)],
)
def piston(mass, area, volume, spring, pressure, ambient, gas):
    """The time of a piston's cycle (Kenett and Zacks, 1998)."""
    force = pressure * area + 19.62 * mass - spring * volume / area
    energy = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * energy / swept**2))


@simulator("tune", (-5, 10), (0, 15))
def branin(a, b):
    valley = b - 5.1 * (a / (2 * pi)) ** 2 + 5 * a / pi - 6
    return valley**2 + (10 - 10 / (8 * pi)) * cos(a) + 10


@simulator("tune", *[(-pi, pi)] * 3)
def ishigami(a, b, c):
    """Ishigami and Homma (1990)."""
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


@simulator("tune", *[(0, 1)] * 4, *[(0, 2 * pi)] * 4)
def robot_arm(*lengths_and_angles):
    """The reach of an arm of four segments (An and Owen, 2001)."""
    lengths, angles = np.split(np.array(lengths_and_angles), 2)
    return np.abs(np.sum(lengths * exp(1j * angles.cumsum(axis=0)), axis=0))


@simulator("tune", *[(0, 1)] * 3)
def hartmann3(*x):
    rates = np.array([[3, 10, 30], [0.1, 10, 35]] * 2)
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    offsets = np.transpose(x)[:, None] - 1e-4 * np.array(centres)
    return -exp(-np.sum(rates * offsets**2, axis=2)) @ [1, 1.2, 3, 3.2]


@simulator("check", *[(0, 1)] * 5)
def friedman(a, b, c, d, e):
    """Friedman (1991)."""
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


@simulator("check", *[(0, 1)] * 2)
def franke(a, b):
    """Two peaks and a dip on a slope (Franke, 1979)."""
    a, b = 9 * a, 9 * b
    peaks = 0.75 * exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
    peaks += 0.5 * exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
    slope = 0.75 * exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
    return peaks + slope - 0.2 * exp(-((a - 4) ** 2) - (b - 7) ** 2)


@simulator("check", *[(0, 1)] * 8)
def dette_pepelyshev(*x):
    """Dette and Pepelyshev (2010)."""
    a, b, c = x[:3]
    curved = 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2
    sums = np.cumsum(x[2:], axis=0)[1:]
    return curved + 16 * sqrt(c + 1) * (2 * c - 1) ** 2 + np.arange(4, 9) @ log(1 + sums)


@simulator("check", *[(0, 1)] * 2)
def currin(a, b):
    """Currin, Mitchell, Morris and Ylvisaker (1988)."""
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return (1 - exp(-1 / (2 * b))) * ratio
