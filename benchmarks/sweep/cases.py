"""Tables of each kind and size, and the jobs that can be asked of a model of one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import polars as pl

import spectrate as sr
from benchmarks.sweep.cells import FEATURES, generated

NEW_ROWS, EXPLAINED_ROWS, PICKS = 2000, 10, 50
VOCABULARY = 5000


@dataclass(frozen=True)
class Case:
    """Columns of numbers, with a category if it has `levels` and a text if it has `words`."""

    rows: int = 1500
    columns: int = FEATURES
    levels: int = 0
    words: int = 0
    targets: int = 1
    classes: int = 0
    counts: bool = False

    def table(self, rows: int) -> tuple[pl.DataFrame, np.ndarray]:
        rng, (X, y) = np.random.default_rng(1), generated(rows, self.columns, self.targets)
        X = pl.DataFrame(X)
        if self.levels:
            codes = rng.integers(self.levels, size=rows)
            X, y = X.with_columns(town=np.char.add("t", codes.astype(str))), y + np.sin(codes)
        if self.words:
            words = rng.zipf(1.2, (rows, self.words)) % VOCABULARY
            spelt = rng.choice(list(ascii_lowercase), (VOCABULARY, 6)).view("U6").ravel()
            texts = [" ".join(row) for row in spelt[words]]
            X, y = X.with_columns(note=pl.Series(texts)), y + 3 * np.sin(words).mean(axis=1)
        if self.classes:
            y = np.digitize(y, np.quantile(y, np.arange(1, self.classes) / self.classes))
        return X, rng.poisson(np.exp(y)) if self.counts else y

    def estimator(self):
        if self.classes:
            return sr.AutoKernelRidgeClassifier()
        return sr.AutoKernelRidge(loss="poisson" if self.counts else "auto")


@cache
def warm_up() -> None:
    """Compile or load the loops, in both precisions, so that no job is timed with that."""
    for case in Case(100), Case(100, classes=3), Case(11_000, columns=3):
        (X, y), model = case.table(case.rows), case.estimator()
        model.fit(X, y).explain(X[:1], tolerance=0.5)
        for answer in answers(model).values():
            answer(X[:10])


def answers(model) -> dict[str, Callable]:
    """The methods that give an answer for each row."""
    if hasattr(model, "predict_set"):
        return {"predict_proba": model.predict_proba, "predict_set": model.predict_set}
    return {
        "predict": model.predict,
        "deviations": lambda X: model.predict(X, return_std=True)[1],
        "predict_interval": lambda X: model.predict_interval(X)[1],
        "nine quantiles": lambda X: model.predict_quantiles(X, np.arange(1, 10) / 10),
    }


def actions(model, folder: Path) -> dict[str, Callable]:
    return {
        "explain": lambda X: model.explain(X[:EXPLAINED_ROWS]),
        "effect": lambda _: model.effect(0),
        "next_rows": lambda X: model.next_rows(X, PICKS),
        "save and load": lambda _: (model.save(folder / "model"), sr.load(folder / "model")),
    }
