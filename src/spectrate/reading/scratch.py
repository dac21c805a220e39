"""Temporary files, which last as long as the process because lazy frames refer to them."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import polars as pl

LARGEST_IN_MEMORY = 2**28


def scratch_file() -> Path:
    return Path(_folder().name) / uuid4().hex


def hold(rows: pl.LazyFrame, size: int) -> pl.LazyFrame:
    """Compute `rows` once: into memory or, if their source's `size` in bytes is large, to disk."""
    if size <= LARGEST_IN_MEMORY:
        return rows.collect().lazy()
    path = scratch_file()
    rows.sink_parquet(path, compression="lz4")
    return pl.scan_parquet(path, glob=False)


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="spectrate-", ignore_cleanup_errors=True)
