"""The columns that `spectrate predict` adds to a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spectrate.arrays import Matrix, Vector
from spectrate.backends import Backend
from spectrate.cli import digits
from spectrate.cli.new_rows import encoded
from spectrate.estimators.fitted import Fitted
from spectrate.model.feed import Tally

if TYPE_CHECKING:
    from spectrate.acting.shapley import Explainer


@dataclass(frozen=True)
class AddedColumns:
    """From a batch of rows to its new columns, and what was odd about it."""

    fitted: Fitted
    backend: Backend
    level: float | None
    explainer: "Explainer | None"
    is_rounded: bool

    def __call__(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
        rows, tally = encoded(self.fitted, batch)
        columns = self._for_targets if self.fitted.classes is None else self._for_classes
        return pl.DataFrame(list(columns(rows))), tally

    @property
    def n_answers(self) -> int:
        """About how many numbers are worked out for each row."""
        n_parts = len(self.fitted.kernel.names) if self.explainer else 0
        return len(self.fitted.owners) * (n_parts + (1 if self.level is None else 3))

    def with_totals(self, columns: pl.DataFrame, exposures: Vector) -> pl.DataFrame:
        for target, number in enumerate(self._numbers):
            totals = columns[f"prediction{number}"].to_numpy() * exposures
            total = pl.Series(f"prediction{number}_total", self._short(totals, target))
            place = columns.get_column_index(f"prediction{number}") + 1
            columns = columns.insert_column(place, total.fill_nan(None))
        return columns

    def _for_targets(self, rows: Matrix) -> Iterator[pl.Series]:
        fitted, backend = self.fitted, self.backend
        if self.level is None:
            answers = fitted.predict(backend, rows).reshape(len(rows), 1, -1)
        else:
            answers = fitted.bounded(self.level, backend, rows).reshape(len(rows), 3, -1)
        for suffix, values in zip(("", "_low", "_high"), answers.swapaxes(0, 1), strict=False):
            for target, number in enumerate(self._numbers):
                own = values[:, target]
                yield pl.Series(f"prediction{number}{suffix}", self._short(own, target))
        if self.explainer:
            parts = self._parts(self.explainer, rows)
            for target, number in enumerate(self._numbers):
                if self.explainer.scale.is_link[target]:
                    steps = digits.link_steps(len(rows))
                else:
                    steps = digits.steps(fitted, target, answers[:, 0, target])
                yield from self._explained(parts[..., target], number, steps)

    def _for_classes(self, rows: Matrix) -> Iterator[pl.Series]:
        assert self.fitted.classes is not None
        labels, found = self.fitted.classes.labels, self.fitted.probabilities(self.backend, rows)
        chosen = labels[likeliest := found.argmax(axis=1)]
        yield pl.Series("prediction", chosen.tolist() if chosen.dtype == object else chosen)
        for label, values in zip(labels.tolist(), found.T, strict=True):
            name = str(label).lower() if isinstance(label, bool) else label
            yield pl.Series(f"probability_{name}", self._short(values, 0))
        if self.explainer:
            parts = self._parts(self.explainer, rows)
            own = parts[np.arange(len(rows)), :, likeliest if len(labels) > 2 else 0]
            yield from self._explained(own, "", digits.link_steps(len(rows)))

    @staticmethod
    def _parts(explainer: "Explainer", rows: Matrix) -> Matrix:
        """The baseline and then each column that is used: by row, part and output."""
        values = explainer(rows)[:, np.unique(explainer.fitted.kernel.sources)]
        return np.insert(values, 0, explainer.baseline, axis=1)

    def _explained(self, parts: Matrix, number: str, steps: Vector) -> Iterator[pl.Series]:
        kernel = self.fitted.kernel
        names = [f"contribution{number}_{kernel.names[each]}" for each in np.unique(kernel.sources)]
        parts = digits.rounded_parts(parts, steps) if self.is_rounded else parts
        return map(pl.Series, [f"baseline{number}", *names], parts.T)

    def _short(self, values: Vector, target: int) -> Vector:
        steps = digits.steps(self.fitted, target, values)
        return digits.rounded(values, steps) if self.is_rounded else values

    @property
    def _numbers(self) -> list[str]:
        """What follows the name of each target's columns."""
        count = len(self.fitted.owners)
        return [f"_{number}" for number in range(1, count + 1)] if count > 1 else [""]
