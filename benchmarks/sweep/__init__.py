"""Every feature through every interface, one thing varied at a time, each beside a yardstick.

The rows are generated, and took no part in choosing the kernel or the penalty that a default fit
learns. To run one part, name it: `python -m benchmarks sweep.tenfold`.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.sweep import automatic, commands, frames, stated, tenfold, workers


def run(data: Path) -> Iterator[Row]:
    for part in (stated, automatic, tenfold, frames, commands, workers):
        yield from part.run(data)
