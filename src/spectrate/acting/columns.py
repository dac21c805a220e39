"""The user's own columns within encoded rows: finding one, and reading or setting its values."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Indices, Matrix
from spectrate.encoding.columns import Category, Ignored, Measured
from spectrate.errors import InputError
from spectrate.model.fitted_kernel import FittedKernel
from spectrate.spelling import fold, listed, quoted

NEW_LEVEL, GAP = "(new)", "(empty)"
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Column:
    """The input at `position`. Its *parts* are its encoded columns, as a matrix of their own."""

    kernel: FittedKernel
    position: int

    @classmethod
    def each(cls, kernel: FittedKernel) -> list[Self]:
        return [cls(kernel, position) for position in range(len(kernel.names))]

    @classmethod
    def find(cls, kernel: FittedKernel, wanted: str | int) -> Self:
        """By its name, in any letter case if that is enough, or by its position from 0."""
        names = list(kernel.names)
        if isinstance(wanted, Integral) and 0 <= wanted < len(names):
            return cls(kernel, int(wanted))
        if wanted in names:
            return cls(kernel, names.index(wanted))
        alike = [place for place, name in enumerate(names) if fold(name) == fold(str(wanted))]
        if len(alike) == 1:
            return cls(kernel, alike[0])
        shown = quoted(wanted) if isinstance(wanted, str) else repr(wanted)
        raise InputError(f"the model has no column {shown}. Its columns are {listed(names, 40)}")

    @property
    def name(self) -> str:
        return self.kernel.names[self.position]

    @property
    def treatment(self) -> Any:
        """How the column was encoded, or None after a fit to an array."""
        return self.kernel.encoding.columns[self.position] if self.kernel.encoding else None

    @property
    def kind(self) -> str:
        return str(self.treatment.kind) if self.treatment else "number"

    @property
    def has_values(self) -> bool:
        """Whether encoded rows still say what the column held."""
        return isinstance(self.treatment, Measured | Category | None)

    @property
    def places(self) -> Indices:
        return np.flatnonzero(self.kernel.sources == self.position)

    def require_values(self) -> None:
        if isinstance(self.treatment, Ignored):
            raise InputError(f"the model ignores {quoted(self.name)}: {self.treatment.reason}")
        if not self.has_values:
            raise InputError(f"{quoted(self.name)} holds {self.kind}, which has no values to vary")

    def numbers(self, parts: Matrix) -> Matrix:
        """A number for each row: the value, in days if it is a time, or the level's code.

        A gap in a measure is NaN, and a level never seen is -1.
        """
        treatment, encoding = self.treatment, self.kernel.encoding
        if isinstance(treatment, Category) and encoding and encoding.one_hot:
            marks = parts[:, -len(treatment.levels) :]
            return np.where(marks.any(axis=1), marks.argmax(axis=1), -1.0)
        if isinstance(treatment, Category):
            return parts[:, -1]
        is_gap = (parts[:, -1] == 1) & bool(treatment and treatment.flags_gaps)
        return np.where(is_gap, np.nan, parts[:, 0])

    def values(self, parts: Matrix) -> NDArray[Any]:
        """As the user would know them: numbers, labels, dates or lengths of time."""
        numbers = self.numbers(parts)
        if self.kind == "category":
            levels = [level or GAP for level in self.treatment.levels]
            return np.array([*levels, NEW_LEVEL], object).take(numbers.astype(int))
        if self.kind == "boolean":
            return np.where(np.isnan(numbers), GAP, np.where(numbers > 0, "true", "false"))
        if self.kind == "number":
            return numbers
        seconds = np.round(numbers * _SECONDS_A_DAY).astype("timedelta64[s]")
        return np.datetime64(0, "s") + seconds if self.kind == "date" else seconds

    def texts(self, parts: Matrix) -> list[str]:
        """Short, for a label or a cell."""
        if not self.has_values:
            return [""] * len(parts)
        return [_text(value, self.kind) for value in self.values(parts)]

    def encode(self, values: Any) -> Matrix:
        """The parts for values that are spelt as in the user's tables."""
        if np.ndim(values) != 1 or not len(values):
            raise InputError(f"values must be a list of what {quoted(self.name)} may hold")
        if (encoding := self.kernel.encoding) is None:
            alone = FittedKernel(self.kernel.kernel, 1)
            return np.asarray(alone.encode(np.reshape(values, (-1, 1))))
        import polars as pl

        cells = np.asarray(values)
        cells = cells.astype(f"{cells.dtype.char}8[us]") if cells.dtype.kind in "mM" else cells
        column = pl.Series(self.name, cells.tolist(), strict=False)
        return replace(encoding, columns=(self.treatment,)).transform(column.to_frame())


def _text(value: Any, kind: str) -> str:
    if kind in ("category", "boolean"):
        return str(value)
    if value != value:
        return GAP
    if kind == "number":
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 and not value % 1 else f"{value:.6g}"
    if kind == "date":
        return str(value).removesuffix("T00:00:00").replace("T", " ")
    return str(value.item())
