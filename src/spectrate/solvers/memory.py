"""How much memory a fit may use."""

import re
import time
from functools import lru_cache

import psutil

from spectrate.errors import InputError
from spectrate.solvers.cgroups import headroom

_MOST_ROWS = 400_000
_PREFIXES = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(size: str | float) -> int:
    """Bytes, from a number or from text such as "2GB" or "512 MiB"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]?)(i?)b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"max_memory must be 'auto', bytes or a size such as '2GB', not {size!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _PREFIXES[match[2]])


def available_memory() -> int:
    """Four fifths of what the machine has free, or of what its control groups still allow."""
    return _available_in(int(time.monotonic()))


@lru_cache(maxsize=1)
def _available_in(_second: int) -> int:
    """Read once a second, since reading takes as long as a small fit."""
    allowed = headroom(own_use=psutil.Process().memory_info().rss)
    return int(0.8 * min([psutil.virtual_memory().available, *allowed]))


def rows_in_memory(memory: int, n_columns: int, solver: str | None) -> int:
    """How many rows to hold for tuning. With their working copies they take a third of `memory`."""
    fitting = max(memory // (3 * 8 * (8 * n_columns + 24)), 1000)
    return fitting if solver in ("direct", "iterative") else min(fitting, _MOST_ROWS)


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 0.9995e9 else f"{size / 1e6:.3g} MB"
