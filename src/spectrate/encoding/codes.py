"""Numbers that stand for a gap, such as -9999."""

import re

import numpy as np

from spectrate.arrays import Vector

# Nobody measures these. A positive one may be a price, and a round one a stake, so both need more.
_NINES = re.compile(r"-\d*9\.?9[\d.]*|-3276[78]|-[\d.]+e\+[2-9]\d")
_OTHERS = re.compile(r"-([1-9])(\1{2,}|0{2,})|9{3,}(\.9+)?|32767|65535|[\d.]+e\+[2-9]\d")
_FEWEST_OTHER_VALUES = 10


def missing_codes(values: Vector, *, cautious: bool = False) -> list[str]:
    """The codes among numbers with no NaN: those that look like one and lie far outside the rest.

    Below positive values a code need not be as far, unless it is round and one is `cautious`.
    """
    if not len(values) or not (_is_code(float(values.min())) or _is_code(float(values.max()))):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    lows = [n for n in (2, 1, 0) if all(x < 0 and _is_code(x) for x in distinct[:n])]
    highs = [n for n in (1, 0) if n == 0 or (distinct[-1] > 0 and _is_code(distinct[-1]))]
    for low, high in ((low, high) for low in lows for high in highs):
        rest, ends = distinct[low : len(distinct) - high], [*range(low), *range(-high, 0)]
        if len(rest) > 1 and all(_stands_out(distinct[i], counts[i], rest, cautious) for i in ends):
            return [_spelt(distinct[i]) for i in ends]
    return []


def with_gaps(values: Vector, codes: list[float]) -> Vector:
    """`values` with NaN for the codes, which may have passed through single precision."""
    if not codes:
        return values
    with np.errstate(over="ignore"):
        return np.where(np.isin(values, [*codes, *np.array(codes, np.float32)]), np.nan, values)


def is_unmistakable(code: str) -> bool:
    """Whether this is a code even where it occurs once, or in a model's new rows alone."""
    return bool(_NINES.fullmatch(code)) and code.count("9") >= 3 and float(code) < -99


def _stands_out(code: float, count: int, rest: Vector, cautious: bool) -> bool:
    nines, span = _NINES.fullmatch(_spelt(code)), rest[-1] - rest[0]
    if count < 2 and not is_unmistakable(_spelt(code)):
        return False
    if len(rest) < _FEWEST_OTHER_VALUES and not is_unmistakable(_spelt(code)):
        return False
    if code > 0:
        return bool(code - rest[-1] > 3 * span)
    if rest[0] >= 0 and (nines or not cautious):
        span = rest[len(rest) // 10] - rest[0]
    return bool(rest[0] - code > span)


def _is_code(value: float) -> bool:
    return bool(_NINES.fullmatch(text := _spelt(value)) or _OTHERS.fullmatch(text))


def _spelt(value: float) -> str:
    is_single = abs(value) < 3e38 and float(np.float32(value)) == value and value % 1
    return str(np.float32(value) if is_single else float(value)).removesuffix(".0")
