"""How exact and quick `explain` is, and what `next_rows` gains over random rows."""

import warnings

from benchmarks.acting import choosing, explaining
from benchmarks.scores import print_table
from benchmarks.simulators.functions import SIMULATORS
from benchmarks.wide.options import parser_for
from benchmarks.wide.tasks import read_tasks

PARTS = ("exactness", "shap", "speed", "regression", "classification", "count", "simulators")


def main():
    parser = parser_for("acting", __doc__, "--tables", "--use")
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="shap needs that package")
    add("--seeds", type=int, default=5, help="the draws of rows for each task")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for use in arguments.use:
        for part in arguments.parts:
            if part == "simulators":
                chosen = [simulator for simulator in SIMULATORS if simulator.use == use]
                rows = choosing.on_simulators(chosen, arguments.seeds)
            elif part in ("regression", "classification", "count"):
                rows = choosing.on_tables(read_tasks(arguments.tables, part, use), arguments.seeds)
            else:
                rows = getattr(explaining, part)(read_tasks(arguments.tables, use=use))
            print_table(f"{part}, {use}", rows)


if __name__ == "__main__":
    main()
