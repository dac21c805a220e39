"""Reading and encoding a clean CSV, against Polars' bare parse of the same file."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import Row, timed
from spectrate.encoding import Encoding
from spectrate.reading import read_table

ROWS = 1_000_000


def run(data: Path) -> Iterator[Row]:
    tables = {
        "diamonds": pl.read_csv(data / "diamonds.csv.gz", infer_schema_length=None),
        "flights": pl.read_parquet(data / "nycflights13.parquet"),
        "ten random columns": pl.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 10))),
    }
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table in tables.items():
            rows = table.sample(ROWS, with_replacement=len(table) < ROWS, seed=0)
            rows.head(ROWS // 10).write_csv(path)
            tenth, _ = timed(lambda: read_and_encode(path), repeats=5)
            rows.write_csv(path)
            ours, _ = timed(lambda: read_and_encode(path), repeats=5)
            bare, _ = timed(lambda: pl.read_csv(path), repeats=5)
            yield Row(
                f"Read and encode a million rows over polars.read_csv, {name}",
                ours / bare,
                f"{ours:.2f} s against {bare:.2f} s",
                at_most=3,
            )
            yield Row(
                f"Time for ten times the rows, {name}",
                ours / tenth,
                f"{ours:.2f} s against {tenth:.3f} s",
                at_most=12,
            )


def read_and_encode(path: Path) -> np.ndarray:
    return Encoding.learn_and_transform(read_table(path).collect())[1]
