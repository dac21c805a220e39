"""`spectrate next`: the rows of an unlabelled pool that are most worth labelling, best first."""

import argparse

import numpy as np
import polars as pl

from spectrate.acting.selection import next_rows
from spectrate.backends import backend_for
from spectrate.cli.hardware import add_hardware_arguments
from spectrate.cli.new_rows import add_model_and_file, read_new_rows
from spectrate.cli.outputs import add_table_output, check_table_output
from spectrate.errors import InputError
from spectrate.estimators.fitted import Fitted
from spectrate.reading.damage import refusing_damage
from spectrate.spelling import counted
from spectrate.storage.file import read_record
from spectrate.writing.table import check_room, write_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_file(parser, "POOL")
    parser.add_argument("--rows", metavar="N", type=int, required=True, help="how many to choose")
    add_table_output(parser)
    add_hardware_arguments(parser, cluster=False)


@refusing_damage()
def run(arguments: argparse.Namespace) -> None:
    count, output = arguments.rows, arguments.output
    if count < 1:
        raise InputError(f"--rows must be 1 or more, not {count}")
    check_table_output(arguments)
    check_room(output, count, 1)
    fitted, backend = read_record(arguments.model, Fitted), backend_for(arguments.device)
    pool = read_new_rows(arguments, fitted.calibrated(backend))
    positions = next_rows(pool.fitted, pool.encoded_batches("reading the pool"), count, backend)
    added = pl.LazyFrame({"pick": np.arange(1, count + 1), "pool_row": positions + 1})
    write_table(
        output,
        pool.table,
        leave_out=pool.dropped,
        parsed=pool.parsed,
        added=added,
        positions=positions,
    )
    if output != "-":
        print(f"Wrote {counted(count, 'row')} of {pool.count:,} to {output}, best first.")
