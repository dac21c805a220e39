"""The default model's test loss on tables with free text, beside skrub's pipeline."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.scores import print_table
from benchmarks.wide.comparison import ours
from benchmarks.wide.options import parser_for
from benchmarks.wide.rivals import Rivals
from benchmarks.wide.tasks import Task, read_tasks

ROWS, TARGET = 3000, 0.85


def main():
    parser = parser_for("wide.text", __doc__, "--tables", "--peers", "--cache", "--use")
    arguments = parser.parse_args()
    rivals = Rivals(arguments.cache, arguments.peers)
    for use in arguments.use:
        tasks = read_tasks(arguments.tables, use=use, text=True)
        ours(tasks[0], tasks[0].shuffled(700, test_rows=10))  # This loads the compiled loops.
        print_table(f"Loss over skrub's, {use} tables, {ROWS:,} rows", compare(tasks, rivals))


def compare(tasks: list[Task], rivals: Rivals) -> Iterator[Row]:
    for task in tasks:
        if (skrub := rivals.score("skrub", task, ROWS)) is None:
            raise SystemExit(f"the cache has no score of skrub's on {task.name}: give --peers")
        score = ours(task, task.shuffled(ROWS))
        detail = (
            f"{score.loss:.4f} against {skrub.loss:.4f}; "
            f"{score.cpu_seconds:.1f} CPU s against {skrub.cpu_seconds:.1f}"
        )
        yield Row(task.name, score.loss / skrub.loss, detail, at_most=TARGET)


if __name__ == "__main__":
    main()
