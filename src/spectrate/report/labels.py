"""Users' names and values, and measured numbers, as a page or a figure shows them."""

import math
import re
import unicodedata

# Control characters, and those that turn the direction of the text around them.
_UNSHOWN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def shown(name: object, longest: int = 44) -> str:
    """On one line of at most that width. Long names often differ only at their ends, which stay."""
    text = _UNSHOWN.sub("\ufffd", " ".join(str(name).split()))
    if any(unicodedata.east_asian_width(letter) in "WF" for letter in text):
        longest = longest * 3 // 5
    if len(text) <= longest:
        return text
    end = longest // 3
    return f"{text[: longest - end - 1]}…{text[-end:]}"


def amount(value: float, signed: bool = False) -> str:
    """Three significant digits, with no exponent for everyday sizes."""
    rounded, sign = float(f"{value:.3g}"), "+" if signed else ""
    return f"{rounded:{sign},.0f}" if 100 <= abs(rounded) < 1e12 else f"{rounded:{sign}z.3g}"


def percent(share: float, signed: bool = False) -> str:
    """With a decimal where the distance from none, or from all, would be lost without it."""
    size = abs(share)
    decimals = 1 - math.floor(math.log10(100 * size)) if size > 1e-9 else 0
    if not signed and 0.905 < share < 1 - 1e-9:
        decimals = max(-math.floor(math.log10(100 * (1 - share))), 1)
    return f"{share:{'+' if signed else ''}z,.{min(max(decimals, 0), 4)}%}"
