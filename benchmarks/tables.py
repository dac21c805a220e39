"""The public tables that the benchmarks use, and how each is prepared."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Source:
    file: str
    target: str = "y"
    log: bool = False
    leaks: tuple[str, ...] = ()


NUMERIC = (
    "kin40k",
    "protein",
    "elevators",
    "pol",
    "keggdirected",
    "keggundirected",
    "tamielectric",
)
SOURCES = {
    **{name: Source(f"{name}.parquet") for name in NUMERIC},
    "qm7": Source("qm7_coulomb.parquet", "atomization_energy"),
    "fashion": Source("fashion_mnist_20k.parquet", "label"),
    "california": Source("california_housing.csv", "median_house_value"),
    "diamonds": Source("diamonds.csv.gz", "price", log=True),
    "flights": Source("nycflights13.parquet", "arr_delay", leaks=("arr_time", "air_time")),
    "wages": Source("wages_1988.csv.gz", "wage", log=True),
    "texas": Source("texas_housing.csv.gz", "sales", log=True, leaks=("volume",)),
}


def load(data: Path, name: str, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """A table's features and target, shuffled, without exact repeats or rows with no target."""
    source = SOURCES[name]
    if source.file.endswith(".parquet"):
        table = pl.read_parquet(data / source.file)
    else:
        table = pl.read_csv(data / source.file, null_values="NA", infer_schema_length=None)
    table = table.drop(source.leaks).drop_nulls(source.target).unique(maintain_order=True)
    table = table[np.random.default_rng(seed).permutation(len(table))]
    y = table[source.target].to_numpy().astype(float)
    if name == "fashion":
        y = np.eye(10)[y.astype(int)]
    return table.drop(source.target), np.log(y) if source.log else y


def split(X, y, train: int, test: int = 4000):
    """The first `train` rows, and up to `test` of the last ones: X, y, X_test, y_test."""
    first_test = max(train, len(y) - test)
    return X[:train], y[:train], X[first_test:], y[first_test:]


def standardised(X: pl.DataFrame, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A numeric table with every column, and the target, at mean 0 and variance 1."""
    X = X.to_numpy(order="c").astype(float)
    return (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()


def mse(predicted, truth) -> float:
    return float(np.mean((np.asarray(predicted).reshape(truth.shape) - truth) ** 2))
