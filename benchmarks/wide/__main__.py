"""The default model's test MSE and time on real regressions, beside gradient boosting."""

import warnings
from collections.abc import Iterator

import spectrate as sr
from benchmarks.harness import Row
from benchmarks.scores import print_table
from benchmarks.wide.comparison import Targets, compare, ours
from benchmarks.wide.options import parser_for
from benchmarks.wide.rivals import Rivals
from benchmarks.wide.tasks import Task, read_tasks

SEEDS = {3000: range(1), 300: range(3)}
TARGETS = {3000: Targets(mean=0.79, worst=1.03, time=0.5), 300: Targets(mean=None, worst=1.1)}


def main():
    parser = parser_for("wide", __doc__, "--tables", "--peers", "--cache", "--use")
    parser.add_argument("--rows", nargs="+", type=int, choices=list(SEEDS), default=list(SEEDS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sr.FeedWarning)  # Test rows may well lie beyond the others.
    rivals = Rivals(arguments.cache, arguments.peers)
    for use in arguments.use:
        tasks = read_tasks(arguments.tables, "regression", use)
        ours(tasks[0], tasks[0].shuffled(700))  # The first fit loads the compiled loops.
        for rows in arguments.rows:
            ratios = compare(tasks, rivals, rows, TARGETS[rows], SEEDS[rows])
            print_table(f"{use} tables, {rows:,} rows", ratios)
        print_table(f"{use} tables, from the past to the future", forward(tasks, rivals))


def forward(tasks: list[Task], rivals: Rivals, rows: int = 3000) -> Iterator[Row]:
    for task in tasks:
        if task.time_column and (peer := rivals.score("lightgbm", task, rows, split="forward")):
            loss = ours(task, task.forward(rows)).loss
            yield Row(f"{task.name}: MSE / LightGBM's", loss / peer.loss)


if __name__ == "__main__":
    main()
