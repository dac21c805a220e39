"""`spectrate predict`: a table's rows, in order, with a saved model's predictions added."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from spectrate.backends import Backend, backend_for
from spectrate.cli.advice import count_of, tell
from spectrate.cli.hardware import add_hardware_arguments, cluster_map, connected
from spectrate.cli.new_rows import read_new_rows
from spectrate.cli.outputs import refuse_overwriting
from spectrate.cli.tables import add_file_arguments
from spectrate.errors import InputError
from spectrate.estimators.fitted import NOT_VALIDATED, Fitted
from spectrate.model.feed import Feed, Tally
from spectrate.progress import progress
from spectrate.reading.damage import refusing_damage
from spectrate.reading.writing import check_output_name, write_table
from spectrate.storage.file import read_record

_BATCH_CELLS = 4_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model saved by `spectrate fit` or from Python")
    add_file_arguments(parser)
    add("-o", "--output", metavar="OUT", required=True, help=".csv, .tsv, .parquet, or - to print")
    add("--interval", metavar="LEVEL", type=float, help="add bounds that cover this share, as 0.9")
    add_hardware_arguments(parser, cluster=True)


@refusing_damage()
def run(arguments: argparse.Namespace) -> None:
    level = arguments.interval
    if level is not None and not 0 < level < 1:
        raise InputError(f"--interval must lie between 0 and 1, as 0.9 does, not {level:g}")
    check_output_name(arguments.output)
    refuse_overwriting(arguments.output, arguments.file, arguments.model)
    fitted, backend = read_record(arguments.model, Fitted), backend_for(arguments.device)
    fitted = fitted if level is None else fitted.calibrated(backend)
    if level is not None and fitted.classes is not None:
        raise InputError("--interval is for regression, and this model is a classifier")
    if level is not None and fitted.intervals is None:
        raise InputError(f"--interval needs left-out errors, and {NOT_VALIDATED}")
    rows = read_new_rows(arguments, fitted)
    with connected(arguments.scheduler):
        apply = map if arguments.scheduler is None else cluster_map
        predict = partial(_predict_batch, rows.fitted, backend, level)
        added = _predict(rows.features, partial(apply, predict), fitted.feed)
    write_table(
        arguments.output, rows.table, leave_out=rows.dropped, parsed=rows.parsed, added=added
    )
    if arguments.output != "-":
        print(f"Wrote {count_of(len(added), 'row')} to {arguments.output}.")


def _predict(
    features: pl.LazyFrame, on_batches: Callable[..., Iterator[Any]], feed: Feed | None
) -> pl.DataFrame:
    size = max(1, _BATCH_CELLS // len(features.collect_schema()))
    n_rows = features.select(pl.len()).collect().item()
    results: list[pl.DataFrame] = []
    tally: Tally = Counter()
    starts = progress(range(0, n_rows, size), "predicting")
    batches = (features.slice(start, size).collect() for start in starts)
    for columns, counts in on_batches(batches):
        results.append(columns)
        tally.update(counts)
    faults = feed.faults(tally, n_rows, every_unseen=True) if feed else []
    tell(*(f"note: {fault}" for fault in faults))
    return pl.concat(results)


def _predict_batch(
    fitted: Fitted, backend: Backend, level: float | None, batch: pl.DataFrame
) -> tuple[pl.DataFrame, Tally]:
    """The new columns, and what was odd about the rows."""
    kernel, feed = fitted.kernel, fitted.feed
    rows = kernel.encode(batch if kernel.encoding else batch.to_numpy(), "the model")
    if level is None:
        parts = [fitted.predict(backend, rows)]
    else:
        parts = list(fitted.bounded(level, backend, rows).swapaxes(0, 1))
    return pl.DataFrame(list(_named_columns(parts))), feed.tally(rows) if feed else Counter()


def _named_columns(parts: list[Any]) -> Iterator[pl.Series]:
    for suffix, values in zip(("", "_low", "_high"), parts, strict=False):
        targets = np.reshape(values, (len(values), -1)).T
        for number, target in enumerate(targets, start=1):
            name = f"prediction_{number}" if len(targets) > 1 else "prediction"
            yield pl.Series(name + suffix, target.tolist() if target.dtype == object else target)
