"""The options that say where to compute: on which device, and on which cluster."""

import argparse
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from spectrate.backends import backend_for
from spectrate.cli.advice import tell
from spectrate.errors import InputError
from spectrate.extras import require_extra
from spectrate.fitting.streaming import batches

_CONNECT_SECONDS = 10


def add_hardware_arguments(parser: argparse.ArgumentParser, *, cluster: bool) -> None:
    add = parser.add_argument_group("where to compute").add_argument
    add("--device", metavar="NAME", type=_device, default="cpu", help="cpu, cuda or cuda:N")
    if cluster:
        add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Make the scheduler at `address`, if there is one, the current cluster."""
    if address is None:
        yield
        return
    require_extra("dask", "--scheduler", "distributed", "pandas")
    from distributed import Client

    # A lost scheduler gets one line from the command, and not Dask's tracebacks as well.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield


def with_uploaded(rows: pl.LazyFrame, job: Callable[[Any], Any]) -> Any:
    """`job` on the rows, sent to the workers. Only this process can read them again if lost."""
    from spectrate.cluster.table import Uploaded
    from spectrate.cluster.tasks import RowsLostError

    def attempt() -> Any:
        return job(Uploaded.of(batches(rows), rows.collect_schema().names()))

    for _ in range(2):
        try:
            return attempt()
        except RowsLostError:
            tell("A worker was lost with some of the rows. Starting again.")
    return attempt()


def cluster_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    from spectrate.cluster.tasks import Cluster

    return Cluster.current().map(function, items)


def _device(name: str) -> str:
    """Checked now, and not after a large file has been read."""
    try:
        backend_for(name)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name
