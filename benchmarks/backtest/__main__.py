"""The backtest: `fill` the cache, `score` what it holds, or `calibrate` the constants on it.

Filling can be stopped and resumed, and shared among processes. Empty the cache whenever the
estimator or the evidence changes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.backtest import scores
from benchmarks.backtest.cache import Cache, jobs
from benchmarks.backtest.calibrate import calibrate
from benchmarks.backtest.cases import Case, read_cases
from benchmarks.backtest.tasks import KNOWN, RUNS, real_tables
from benchmarks.wide.tasks import USES

_CACHE = Path(__file__).parents[2] / ".backtest_cache"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backtest", description=__doc__)
    add = parser.add_argument
    add("step", choices=["fill", "score", "calibrate"])
    add("--tables", type=Path, required=True, help="the folder of real tasks, with tasks.csv")
    add("--data", type=Path, required=True, help="the folder of the other benchmarks' tables")
    add("--use", choices=USES, help="only these tasks")
    add("--unlabelled", action="store_true", help="score forecasts that are given unlabelled rows")
    add("--cache", type=Path, default=_CACHE, help="the folder of results")
    add("--share", type=int, nargs=2, default=(1, 1), metavar=("I", "N"), help="be worker I of N")
    arguments = parser.parse_args()
    cache, (worker, workers) = Cache(arguments.cache), arguments.share
    every = [*real_tables(arguments.tables, arguments.data), *RUNS]
    tasks = [task for task in every if arguments.use in (None, task.use)]
    if arguments.step == "fill":
        cache.fill(list(jobs([*tasks, *KNOWN][worker - 1 :: workers])))
        return
    cases = list(read_cases(cache, tasks, arguments.unlabelled))
    if arguments.step == "calibrate":
        print(f"CALIBRATION = {calibrate(cases)}")
    else:
        score(cache, cases)


def score(cache: Cache, cases: list[Case]):
    table = scores.results(cases)
    exact = [
        replace(case, answers=case.told(noise_variance=0.0))
        for case in cases
        if case.task.group == "simulator"
    ]
    rows = [*scores.on_tables(table), *scores.on_simulators(table)]
    rows += scores.on_simulators(scores.results(exact), ", stated exact") if exact else []
    rows += scores.on_known_kernels(cache)
    print("| Measure | Result | Target | Detail |", "|---|---|---|---|", *rows, "", sep="\n")
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200):
        print(scores.by_table(table).with_columns(pl.col(pl.Float64).round(2)))


if __name__ == "__main__":
    main()
