"""Progress bars that show only on long jobs, and only where someone is watching."""

import inspect
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

Step = TypeVar("Step")


def progress(steps: Iterable[Step], title: str, total: int | None = None) -> Iterable[Step]:
    """Iterate over `steps`, with a bar after two seconds at a terminal or in a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    stream: Any = sys.stderr  # The command line wraps it, to escape what moves the cursor.
    bar = partial(tqdm, desc=title, total=total, delay=2, leave=False, file=inspect.unwrap(stream))
    return bar(steps) if watched else steps
