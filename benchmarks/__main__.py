"""Run benchmarks and print Markdown tables: `python -m benchmarks [NAME ...] --data DIR`."""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

from benchmarks.scores import print_table

SUPPORT = {"__main__", "gpu_peers", "harness", "local_cluster", "scores", "tables"}
SUPPORT |= {"acting", "backtest", "boosters", "simulators", "wide"}  # Each has its own options.
NAMES = [m.name for m in pkgutil.iter_modules([Path(__file__).parent]) if m.name not in SUPPORT]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--data", type=Path, default=".", help="the folder of tables")
    arguments = parser.parse_args()
    for name in arguments.names or NAMES:
        print_table(name, import_module(f"benchmarks.{name}").run(arguments.data))


if __name__ == "__main__":
    main()
