"""The default model's test loss on tables with free text, beside skrub's pipeline."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import PEER_CACHE, ScoreCache, print_table, scored
from benchmarks.wide.rivals import Rivals
from benchmarks.wide.tasks import USES, Task, Trial, read_tasks

ROWS, TARGET = 3000, 0.85


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide.text", description=__doc__)
    add = parser.add_argument
    add("--tables", type=Path, required=True, help="the folder with tasks.csv")
    add("--peers", type=Path, help="a Python file that defines PEERS; needed to fill the cache")
    add("--cache", type=Path, default=PEER_CACHE, help="the folder of the peers' scores")
    add("--use", nargs="+", choices=USES, default=USES)
    arguments = parser.parse_args()
    rivals = Rivals(ScoreCache(arguments.cache), arguments.peers)
    for use in arguments.use:
        tasks = read_tasks(arguments.tables, use=use, text=True)
        predict(tasks[0], tasks[0].shuffled(700, test_rows=10))  # This loads the compiled loops.
        print_table(f"Loss over skrub's, {use} tables, {ROWS:,} rows", compare(tasks, rivals))


def predict(task: Task, trial: Trial):
    if task.kind == "classification":
        return sr.AutoKernelRidgeClassifier().fit(trial.X, trial.y).predict_proba(trial.X_test)
    return sr.AutoKernelRidge().fit(trial.X, trial.y).predict(trial.X_test)


def compare(tasks: list[Task], rivals: Rivals) -> Iterator[Row]:
    for task in tasks:
        if (skrub := rivals.score("skrub", task, ROWS)) is None:
            raise SystemExit(f"the cache has no score of skrub's on {task.name}: give --peers")
        trial = task.shuffled(ROWS)
        ours = scored(partial(predict, task, trial), partial(task.loss, trial))
        detail = (
            f"{ours.loss:.4f} against {skrub.loss:.4f}; "
            f"{ours.cpu_seconds:.1f} CPU s against {skrub.cpu_seconds:.1f}"
        )
        yield Row(task.name, ours.loss / skrub.loss, detail, at_most=TARGET)


if __name__ == "__main__":
    main()
