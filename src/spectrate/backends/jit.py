"""Numba, set up for loops that vectorise: the compile options and an exponential."""

import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# The loops take helpers, constants and options from these files.
_INLINED_FILES = ("backends/jit.py", "backends/tiles.py", "kernels/profiles.py")


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache only saves time, so a full disk or an unreadable file must not end a fit."""

    def load_overload(self, *key: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*key)

    def save_overload(self, *entry: Any) -> None:
        try:
            super().save_overload(*entry)
        except OSError:
            with suppress(OSError):  # The index is written first, and may now name an old file.
                self.flush()


def compiled(function: Function) -> Function:
    """A loop to call from Python: it releases the GIL, and is cached on disk if possible."""
    loop = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # There is no writable folder, or no source to read.
        # Numba watches only the loop's own file, but it files the cache under the loop's name.
        function.__qualname__ += f"_{_inlined_checksum():08x}"
        loop._cache = _OptionalCache(function)  # As `enable_caching` does with Numba's own.
    return cast(Function, loop)


@cache
def _inlined_checksum() -> int:
    return zlib.crc32(b"".join((files("spectrate") / name).read_bytes() for name in _INLINED_FILES))


def inlined(function: Function) -> Function:
    """A helper of compiled loops, pasted into them so that it is optimised only once."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def exp(x: Any) -> Any:
    """eˣ for x ≤ 0. Compiled code gets a polynomial, because a call to libm stops vectorisation."""
    return math.exp(x)


def _shift_into_exponent(_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(getattr(numba, f"int{value.bitwidth}"))
        bits = builder.bitcast(arguments[0], integer)
        shifted = builder.shl(bits, integer(np.finfo(value.name).nmant))
        return builder.bitcast(shifted, arguments[0].type)

    return value(value), generate


_shifted = intrinsic(_shift_into_exponent)


def _polynomial_exp(x: Any) -> Any:
    real = np.dtype(x.name).type
    info = np.finfo(real)
    # 2ᶠ on [-1/2, 1/2], interpolated at Chebyshev points: good to a few units in the last place.
    degree = 11 if real is np.float64 else 5
    nodes = np.cos(np.pi * (np.arange(degree) + 0.5) / degree) / 2
    fitted = np.polyfit(nodes, np.expm1(nodes * math.log(2)) / nodes, degree - 1)
    coefficients = tuple(map(real, [*fitted, 1.0]))  # Ending in 1 makes e⁰ exact.
    # Added to an integer k, this leaves the biased exponent of 2ᵏ in the lowest bits.
    bias = real(2**info.nmant + info.maxexp - 1)
    # Smaller values become zero: they could multiply into subnormal numbers, which are slow.
    lowest = real(info.minexp // 3)
    log2_e = real(math.log2(math.e))

    def implementation(x: Any) -> Any:
        power = x * log2_e
        whole = np.rint(power)
        fraction = power - whole
        value = real(0)
        for coefficient in coefficients:
            value = value * fraction + coefficient
        return value * _shifted(whole + bias) if power > lowest else real(0)

    return implementation


overload(exp, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(_polynomial_exp)
