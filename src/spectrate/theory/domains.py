"""Reading the numbers that users state, and refusing those outside a formula's domain."""

import math
import re
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spectrate.arrays import Vector
from spectrate.errors import InputError

Exact: TypeAlias = int | float | str | Fraction
# A float where the input was a number, and otherwise an array of the input's shape.
Values: TypeAlias = Any

LOG_RANGE = 690.0  # e^±690 is nearly all of float64.


def exact(name: str, value: Exact) -> Fraction:
    """`value` as a fraction. A float is read as it was meant: 0.1 is 1/10, and 1 / 3 a third."""
    text = str(value).replace("−", "-")
    try:
        # Floats go first, because Fraction would spend minutes writing out 1e999999999.
        size = abs(float(Fraction(text) if "/" in text else text))
        if 1e-100 <= size <= 1e100:
            return _as_meant(Fraction(text), value)
    except ZeroDivisionError:
        raise InputError(f"{name} = {value} divides by zero") from None
    except (ValueError, OverflowError):
        raise InputError(f"{name} must be a number such as 2, 0.5 or 3/2, not {value!r}") from None
    if size == 0:
        return Fraction(0)
    raise InputError(f"{name} must be a finite number of size 1e-100 to 1e100, not {value}")


def _as_meant(spelt: Fraction, value: Exact) -> Fraction:
    """The simple fraction within a float's rounding error, or else its decimal spelling."""
    if not isinstance(value, float | np.floating):
        return spelt
    precision = float(np.finfo(type(value)).eps)
    # Fractions this simple are so far apart that hardly any float comes near one by chance.
    simple = spelt.limit_denominator(int(precision**-0.25))
    return simple if abs(simple - spelt) <= 2 * precision * abs(spelt) else spelt


def ungrouped(text: str) -> str:
    """A count without the commas that reports print in it, as in 16,000."""
    return text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text


def decay(q: Exact) -> Fraction:
    """The exponent of μ_j ≍ j^-q."""
    if float(value := exact("q", q)) <= 1:
        raise InputError(f"q must be above 1, or the eigenvalues have an infinite sum; got {q}")
    if value > 10**6:
        raise InputError(f"q must be at most a million; got {q}")
    return value


def smoothness(r: Exact) -> Fraction:
    """The order of the source condition f = T^r g."""
    if (value := exact("r", r)) <= 0:
        raise InputError(f"r must be above 0, or the bias does not fall with λ; got {r}")
    return value


def finite(name: str, values: ArrayLike) -> Vector:
    """`values` as an array of finite floats."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number or numbers, not {values!r}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite; got {array[~np.isfinite(array)][0]}")
    return array


def positive(name: str, values: ArrayLike, *, or_zero: bool = False) -> Values:
    """`values` as finite floats above zero."""
    array = finite(name, values)
    least = array.min(initial=math.inf)
    if least < 0 or (least == 0 and not or_zero):
        raise InputError(f"{name} must be {'at least' if or_zero else 'above'} 0; got {least:g}")
    return plain(array)


def noise(sigma: float, *, or_zero: bool = False) -> float:
    """The noise's standard deviation, of a size that can be squared."""
    return float(exact("σ", positive("σ", sigma, or_zero=or_zero)))


def count(name: str, value: Exact, least: int = 1) -> int:
    """`value` as a whole number."""
    number = exact(name, value)
    if number.denominator != 1 or number < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value}")
    return int(number)


def exp(name: str, logarithm: float) -> float:
    """e^logarithm, where a float can hold it."""
    if abs(logarithm) >= LOG_RANGE:
        raise InputError(f"{name} lies outside 1e-300 to 1e300, the range that can be computed")
    return math.exp(logarithm)


def plain(values: ArrayLike) -> Values:
    """A Python float for a single number, and otherwise the array."""
    array = np.asarray(values)
    return array if array.ndim else float(array)
