"""The encoding of a whole frame: learned once, then applied to any rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from spectrate.arrays import Matrix
from spectrate.encoding.cells import Cells, Measures, labels_of, read_cells
from spectrate.encoding.columns import (
    MOST_INDICATORS,
    UNSEEN,
    Category,
    Column,
    Ignored,
    Measured,
    Used,
    learn_column,
)
from spectrate.encoding.frames import Series, columns_of, numbers_of
from spectrate.encoding.labels import Labels
from spectrate.encoding.text import Text
from spectrate.errors import IgnoredColumnWarning, InputError, warn_user
from spectrate.spelling import Spelling, listed
from spectrate.threads import threaded_map

_FEW_ROWS = 1000
_CACHED_VALUES = 2**19
_THREADED_ROWS = 100_000

Item = TypeVar("Item")
Result = TypeVar("Result")
Values: TypeAlias = NDArray[Any]  # a column's numbers, or its codes


@dataclass(frozen=True)
class Encoding:
    """The map from a frame to a finite matrix: numbers first, unscaled, then `n_labels` codes.

    A code is a category's level, or -1 if never seen, and is meant to be compared for equality
    only. With `one_hot`, each level has a 0/1 column instead.
    """

    columns: tuple[Column, ...]
    one_hot: bool = False

    @classmethod
    def learn(cls, frame: Any, *, one_hot: bool = False, total_rows: int | None = None) -> Self:
        """Choose each column's treatment. `frame` may be a sample of `total_rows` rows."""
        share = len(frame) / total_rows if total_rows else 1
        return cls(tuple(column for column, _ in _study(frame, one_hot, share)), one_hot)

    @classmethod
    def learn_and_transform(cls, frame: Any, *, one_hot: bool = False) -> tuple[Self, Matrix]:
        """`learn` and `transform`, with one pass over the frame."""
        studied = _study(frame, one_hot, share=1)
        encoding = cls(tuple(column for column, _ in studied), one_hot)
        used = [(column, cells) for column, cells in studied if not isinstance(column, Ignored)]
        values = _map(lambda pair: _values(*pair), used, len(frame))
        return encoding, encoding._encode(values, len(frame))

    def transform(self, frame: Any) -> Matrix:
        """Encode the frame's rows. Columns are matched by name, and extra ones are ignored."""
        return self.filled(self.with_new_gaps(frame))

    def with_new_gaps(self, frame: Any) -> Matrix:
        """`transform`, but a gap in a column that had none in training stays NaN."""
        numbers = numbers_of(frame) if len(frame) <= _FEW_ROWS else {}
        values = {c.name: c.values(numbers[c.name]) for c in self._bare if c.name in numbers}
        if rest := {column.name: column for column in self._used if column.name not in values}:
            given = columns_of(frame, only=rest)
            if missing := [name for name in rest if name not in given]:
                raise InputError(f"missing columns that the model was fitted on: {listed(missing)}")
            read = _map(lambda name: _read_as(rest[name], given[name]), rest, len(frame))
            values.update(zip(rest, read, strict=True))
        return self._encode([values[column.name] for column in self._used], len(frame))

    def filled(self, matrix: Matrix) -> Matrix:
        """Encoded rows with their new gaps filled: `matrix` itself, if it has none."""
        gaps = np.isnan(matrix)
        return np.where(gaps, self._fills, matrix) if gaps.any() else matrix

    def respelt(self, spellings: Mapping[str, Spelling]) -> Self:
        """The same encoding of measures that are spelt so. Their codes for gaps all stay."""

        def respell(column: Column) -> Column:
            if not isinstance(column, Measured) or column.name not in spellings:
                return column
            old, new = column.spelling, spellings[column.name]
            spelling = replace(new, kind=old.kind) if new.kind else old
            return replace(column, spelling=spelling.with_missing(new.missing + old.missing))

        return replace(self, columns=tuple(map(respell, self.columns)))

    @property
    def spellings(self) -> dict[str, Spelling]:
        """How each required input was written in training."""
        return {column.name: column.spelling for column in self._used}

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs that `transform` needs: those not ignored."""
        return tuple(column.name for column in self._used)

    @property
    def kinds(self) -> dict[str, str]:
        """Each input's kind: number, boolean, date, time, duration, category, text or ignored."""
        return {column.name: column.kind for column in self.columns}

    @property
    def labels(self) -> set[str]:
        """Every category's levels."""
        categories = (column for column in self.columns if isinstance(column, Category))
        return {level for column in categories for level in column.levels}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._outputs)

    @property
    def sources(self) -> tuple[int, ...]:
        """For each output column, its input's index in `inputs`."""
        return tuple(source for _, source in self._outputs)

    @property
    def n_labels(self) -> int:
        return 0 if self.one_hot else sum(map(_has_levels, self.columns))

    @property
    def has_text(self) -> bool:
        return any(isinstance(column, Text) for column in self.columns)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the columns, in plain sentences."""
        notes, gappy = [], []
        for column in self.columns:
            match column:
                case Ignored(name, reason):
                    notes.append(f"Ignored {name!r}: {reason}.")
                case Category(name, levels) if self.one_hot and len(levels) == MOST_INDICATORS:
                    notes.append(f"Kept the {len(levels)} commonest values of {name!r}.")
                case Text(name):
                    notes.append(f"Read {name!r} as text, and learned from its words.")
                case Measured(name, spelling, _, flags_gaps, cycles):
                    gappy += [name] if flags_gaps else []
                    notes += [f"Read {name!r} as {spelling.note}."] if spelling.note else []
                    if spelling.kind == "date" and cycles:
                        notes.append(f"Read {name!r} as elapsed days, {', '.join(cycles)}.")
        if gappy:
            notes.append(f"Filled gaps with a middle value, and flagged them: {listed(gappy)}.")
        return tuple(notes)

    @cached_property
    def _used(self) -> list[Used]:
        return [column for column in self.columns if not isinstance(column, Ignored)]

    @cached_property
    def _bare(self) -> list[Measured]:
        """The columns of numbers that need no unit."""
        measured = (column for column in self._used if isinstance(column, Measured))
        return [c for c in measured if c.kind == "number" and not c.spelling.needs_unit]

    @cached_property
    def _outputs(self) -> list[tuple[str, int]]:
        numbers: list[tuple[str, int]] = []
        labels: list[tuple[str, int]] = []
        for source, column in enumerate(self.columns):
            if not isinstance(column, Ignored):
                numbers += [(name, source) for name in column.names]
            if isinstance(column, Category) and self.one_hot:
                labels += [(f"{column.name}={level}", source) for level in column.levels]
            elif _has_levels(column):
                labels.append((column.name, source))
        return numbers + labels

    @cached_property
    def _fills(self) -> Matrix:
        """The encoding of a row of gaps."""
        return self._encode([column.filler for column in self._used], 1)

    def _encode(self, values: list[Values], n_rows: int) -> Matrix:
        matrix = np.empty((n_rows, len(self._outputs)))
        step = max(512, _CACHED_VALUES // max(matrix.shape[1], 1))

        # Columns are written into a C-ordered matrix, so a block must stay in the cache meanwhile.
        def fill(start: int) -> None:
            rows = slice(start, start + step)
            outputs = self._encode_block([part[rows] for part in values])
            for index, output in enumerate(outputs):
                matrix[rows, index] = output

        _map(fill, range(0, n_rows, step), n_rows)
        return matrix

    def _encode_block(self, values: list[Values]) -> list[Values]:
        numbers: list[Values] = []
        labels: list[Values] = []
        for column, part in zip(self._used, values, strict=True):
            numbers += column.encode(part)
            if isinstance(column, Category) and self.one_hot:
                labels += [part == level for level in range(len(column.levels))]
            elif _has_levels(column):
                labels.append(part[:, -1] if isinstance(column, Text) else part)
        return numbers + labels


def _study(frame: Any, one_hot: bool, share: float) -> list[tuple[Column, Cells]]:
    def study(named: tuple[str, Series]) -> tuple[Column, Cells]:
        cells = read_cells(*named)
        return learn_column(named[0], cells, share=share, one_hot=one_hot), cells

    studied = _map(study, columns_of(frame).items(), len(frame))
    for column, _ in studied:
        if isinstance(column, Ignored):
            message = f"ignored the column {column.name!r}: {column.reason}"
            warn_user(message, IgnoredColumnWarning)
    return studied


def _map(job: Callable[[Item], Result], items: Iterable[Item], n_rows: int) -> list[Result]:
    """`map`, on threads if the frame is long: NumPy and Polars release the interpreter's lock."""
    return list(map(job, items) if n_rows < _THREADED_ROWS else threaded_map(job, list(items)))


def _has_levels(column: Column) -> bool:
    return isinstance(column, Category | Text) and len(column.levels) > 0


def _values(column: Used, cells: Cells) -> Values:
    if isinstance(column, Measured):
        assert isinstance(cells, Measures)
        return column.values(cells.values)
    assert isinstance(cells, Labels)
    return column.values(cells)


def _read_as(column: Used, series: Series) -> Values:
    if isinstance(column, Text):
        return column.values(labels_of(column.name, series))
    cells = read_cells(column.name, series, column.spelling)
    if cells.kind == column.kind or {cells.kind, column.kind} == {"number", "boolean"}:
        return _values(column, cells)
    if isinstance(column, Category) and not cells.empty:
        # Levels that look like numbers, truth values or dates may come as those.
        codes = column.values(Labels(column.name, series))
        if (codes != UNSEEN).any() or any(level[:1].isdigit() for level in column.levels):
            return codes
    if not cells.empty:
        raise InputError(
            f"column {column.name!r} held {column.kind} values when the model was fitted, "
            f"but now holds {cells.kind} values"
        )
    return column.gaps(len(series))  # Such a column has whatever type its library guessed.
