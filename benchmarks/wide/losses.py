"""The defaults' log loss on real classes and deviance on real counts, beside gradient boosting."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import print_table, scored
from benchmarks.wide.comparison import Targets, compare
from benchmarks.wide.options import parser_for
from benchmarks.wide.rivals import Rivals
from benchmarks.wide.tasks import read_tasks

ROWS = 3000
TARGETS = {
    "classification": Targets(mean=0.97, worst=1.05, time=1),
    "count": Targets(mean=0.92, worst=1.03, time=1),
}


def main():
    parser = parser_for("wide.losses", __doc__, "--peers", "--cache", "--use")
    add = parser.add_argument
    add("--tables", type=Path, help="the folder with tasks.csv; may be left out with --classes")
    add("--classes", nargs="+", type=int, default=(), help="also fit so many synthetic classes")
    arguments = parser.parse_args()
    rivals = Rivals(arguments.cache, arguments.peers)
    sr.AutoKernelRidgeClassifier().fit(*clusters(2, 350, 0))  # This loads the compiled loops.
    for use in arguments.use if arguments.tables else ():
        for kind, targets in TARGETS.items():
            ratios = compare(read_tasks(arguments.tables, kind, use), rivals, ROWS, targets)
            print_table(f"{use} tables, {kind}, {ROWS:,} rows", ratios)
    if arguments.classes:
        print_table("many classes", (row for n in arguments.classes for row in many_classes(n)))


def clusters(n_classes: int, each: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes that are unit normal about centres in four dimensions, and overlap a little."""
    centres = 9 * np.random.default_rng(5).normal(size=(n_classes, 4))
    y = np.repeat(np.arange(n_classes), each)
    return centres[y] + np.random.default_rng(seed).normal(size=(len(y), 4)), y


def many_classes(n_classes: int) -> Iterator[Row]:
    train, test = clusters(n_classes, 5, 1), clusters(n_classes, 2, 2)
    fit, name = partial(sr.AutoKernelRidgeClassifier().fit, *train), f"{n_classes:,} classes of 5"
    score = scored(fit, lambda model: model.score(*test))
    nearest = KNeighborsClassifier(1).fit(*train).score(*test)
    yield Row(f"{name}: accuracy", score.loss, f"the nearest neighbour has {nearest:.3f}")
    yield Row(f"{name}: seconds to fit", score.seconds, f"{score.cpu_seconds:.1f} CPU s")
    tracemalloc.start()
    fit()
    yield Row(f"{name}: peak MB of arrays", tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()


if __name__ == "__main__":
    main()
