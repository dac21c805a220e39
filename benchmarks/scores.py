"""Test losses with their cost, and a folder that keeps the peers' from one run to the next."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.harness import Row

PEER_CACHE = Path(__file__).parents[1] / ".peers_cache"


@dataclass(frozen=True)
class Score:
    loss: float
    cpu_seconds: float
    seconds: float


def scored(predict: Callable, loss: Callable) -> Score:
    """Run `predict` against the clock, and judge what it returns by `loss`."""
    cpu_start, start = time.process_time(), time.perf_counter()
    predicted = predict()
    cpu_seconds, seconds = time.process_time() - cpu_start, time.perf_counter() - start
    return Score(float(loss(predicted)), cpu_seconds, seconds)


@dataclass(frozen=True)
class ScoreCache:
    """One JSON file for each score, so that filling can be stopped and resumed."""

    folder: Path

    def get(self, key: str, measure: Callable[[], Score] | None = None) -> Score | None:
        """The stored score. One that is missing is measured and stored, given `measure`."""
        path = self.folder / f"{key}.json"
        if path.exists():
            return Score(**json.loads(path.read_bytes()))
        if measure is None:
            return None
        score = measure()
        self.folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(score)), encoding="utf-8")
        return score


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n## {title}\n\n| Measure | Result | Target | Detail |\n|---|---|---|---|")
    for row in rows:
        print(row, flush=True)
