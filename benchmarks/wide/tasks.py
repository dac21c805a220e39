"""A folder of real tasks, and the rows of each that are trained and tested on.

The folder holds `NAME.parquet` for each task, with a column `target`, and `tasks.csv`, with the
columns name, kind, use, rows, time_column, text_columns and exposure_column. Designs are chosen
on the tasks whose use is "tune"; those marked "check" are run only afterwards.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

TEST_ROWS = 4000
USES = ("tune", "check")


class Trial(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @classmethod
    def of(cls, X, y, train, test):
        return cls(X.iloc[train], y[train], X.iloc[test], y[test])


@dataclass(frozen=True)
class Task:
    """`kind` is "regression", "classification" or "count". A column that it lacks is ""."""

    path: Path
    kind: str
    use: str
    rows: int
    time_column: str = ""
    text_columns: str = ""
    exposure_column: str = ""

    @property
    def name(self) -> str:
        return self.path.stem

    def load(self) -> tuple[pd.DataFrame, np.ndarray]:
        table = pd.read_parquet(self.path)
        return table.drop(columns="target"), table["target"].to_numpy()

    def shuffled(self, rows: int, seed: int = 0, test_rows: int = TEST_ROWS) -> Trial:
        """Random rows to train on, and up to `test_rows` others. Smaller draws nest in larger."""
        X, y = self.load()
        order = np.random.default_rng(seed).permutation(len(y))
        return Trial.of(X, y, order[:rows], order[rows:][-test_rows:])

    def forward(self, rows: int, seed: int = 0, test_rows: int = TEST_ROWS) -> Trial:
        """Random rows from the first four fifths in time to train on, and later ones to test."""
        X, y = self.load()
        order = np.random.default_rng(seed).permutation(len(y))
        is_past = X[self.time_column].rank(pct=True).to_numpy()[order] <= 0.8
        return Trial.of(X, y, order[is_past][:rows], order[~is_past][:test_rows])

    def loss(self, trial: Trial, predicted: np.ndarray) -> float:
        """Test MSE, Poisson deviance or log loss. Classes not trained on are passed over."""
        if self.kind == "regression":
            return mean_squared_error(trial.y_test, predicted)
        if self.kind == "count":
            return mean_poisson_deviance(trial.y_test, predicted)
        labels = np.unique(trial.y)
        known = np.isin(trial.y_test, labels)
        return log_loss(trial.y_test[known], predicted[known], labels=labels)


def read_tasks(
    folder: Path, kind: str | None = None, use: str | None = None, text: bool = False
) -> list[Task]:
    """The folder's tasks of one kind and use, or of all: those with free text, or the others."""
    with (folder / "tasks.csv").open(encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    return [
        Task(
            folder / f"{line['name']}.parquet",
            line["kind"],
            line["use"],
            int(line["rows"]),
            line["time_column"],
            line["text_columns"],
            line["exposure_column"],
        )
        for line in lines
        if kind in (None, line["kind"])
        and use in (None, line["use"])
        and bool(line["text_columns"]) == text
    ]
