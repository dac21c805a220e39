"""A column of prose or names as a few numbers: what its words say of the target, and its length.

A linear model reads the words, as its signal is spread too thinly over them for a few components
to hold. The kernel then weighs that model's scores against the other columns.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from spectrate.arrays import Indices, Matrix, Vector
from spectrate.encoding.labels import Labels
from spectrate.errors import InputError
from spectrate.spelling import Spelling

if TYPE_CHECKING:
    import polars as pl

_CHARACTERS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i holds `distinct[codes[i]]`, which is known by `keys[codes[i]]`. A gap's key is 0."""

    distinct: "pl.Series"
    keys: Indices
    codes: Indices

    @classmethod
    def of(cls, cells: Labels) -> Self:
        from spectrate.encoding import terms

        texts = terms.plain_texts(cells.labels)
        return cls(texts, terms.keys_of(texts), cells.codes)

    @property
    def lengths(self) -> Indices:
        return self.distinct.str.len_chars().to_numpy().astype(np.int64)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Linear models of a text's terms. `weights` is models by terms by scores.

    The texts that they learned from, whose rising keys are `known`, keep the scores that they got
    from models that had not seen them. So no row's features ever hold its own target.
    """

    with_pieces: bool
    buckets: Indices
    rarities: Vector
    weights: Matrix
    intercepts: Matrix
    known: Indices
    known_scores: Matrix

    def __post_init__(self) -> None:
        n_models, n_scores = self.intercepts.shape
        shapes = self.weights.shape, self.rarities.shape, self.known_scores.shape
        n_terms, n_known = len(self.buckets), len(self.known)
        if shapes != ((n_models, n_terms, n_scores), (n_terms,), (n_known, n_scores)):
            raise ValueError("a text's weights do not fit its terms")

    def __call__(self, texts: Texts, models: Indices | int = 0) -> Matrix:
        """Each row's scores, which are 0 for a gap. `models` says which model scores which row."""
        places = _places(self.known, texts.keys)
        is_known = places < len(self.known)
        scores = np.zeros((len(self.weights), len(places), self.intercepts.shape[1]))
        scores[:, is_known] = self.known_scores[places[is_known]]
        new = np.flatnonzero(~is_known & (texts.keys != 0))
        blocks = np.cumsum(texts.lengths[new]) // _CHARACTERS_AT_ONCE
        for rows in (new[blocks == block] for block in np.unique(blocks)):
            scores[:, rows] = self._read(texts.distinct.gather(rows))
        return np.asarray(scores[models, texts.codes])

    def _read(self, texts: "pl.Series") -> Matrix:
        from spectrate.encoding import terms

        counts = terms.term_counts(texts, self.with_pieces)
        rows = terms.tf_idf(counts, self.buckets, self.rarities)
        scores = np.array([rows @ weights for weights in self.weights]) + self.intercepts[:, None]
        # A text that says more than any in training is no sign of a broken feed.
        return np.asarray(scores.clip(self.known_scores.min(axis=0), self.known_scores.max(axis=0)))


@dataclass(frozen=True, eq=False)
class Text:
    """Its outputs are the scores, once a fit has added a `scorer`, the log length, and its gaps.

    If texts repeat, they are also compared as labels, by their keys' places in `levels`,
    which is otherwise empty.
    """

    name: str
    lengths: tuple[float, float, float]  # The least, the median and the greatest logarithm.
    flags_gaps: bool
    levels: Indices
    scorer: Scorer | None = None
    kind = "text"
    spelling = Spelling("category", learned=True)

    def __post_init__(self) -> None:
        if not np.isfinite(self.lengths).all():
            raise InputError(f"column {self.name!r} has an invalid encoding")

    @classmethod
    def learn(cls, name: str, cells: Labels, as_labels_too: bool) -> Self:
        texts = Texts.of(cells)
        lengths = texts.lengths[texts.codes]
        least, median, most = np.quantile(np.log(lengths[lengths > 0]), [0, 0.5, 1]).tolist()
        levels = np.union1d(texts.keys, [0]) if as_labels_too else np.empty(0, np.int64)
        return cls(name, (least, median, most), not lengths.all(), levels)

    @property
    def n_scores(self) -> int:
        return self.scorer.intercepts.shape[1] if self.scorer else 0

    @property
    def names(self) -> list[str]:
        scores = [f"score {index + 1}" for index in range(self.n_scores)]
        parts = [*scores, "length", *(["missing"] if self.flags_gaps else [])]
        return [f"{self.name} ({part})" for part in parts]

    @property
    def filler(self) -> Matrix:
        return self.gaps(1) if self.flags_gaps else np.nan_to_num(self.gaps(1), nan=self.lengths[1])

    def values(self, cells: Labels) -> Matrix:
        """Each row's scores, its length or NaN, and its level. New texts share one more level."""
        texts = Texts.of(cells)
        lengths = np.log(np.where(texts.keys == 0, np.nan, texts.lengths))
        lengths = lengths.clip(self.lengths[0], self.lengths[-1])
        levels = _places(self.levels, texts.keys) if len(self.levels) else np.zeros(len(lengths))
        scores = [self.scorer(texts)] if self.scorer else []
        return np.column_stack([*scores, lengths[texts.codes], levels[texts.codes]])

    def gaps(self, n_rows: int) -> Matrix:
        level = np.searchsorted(self.levels, 0)
        return np.tile([*np.zeros(self.n_scores), np.nan, level], (n_rows, 1))

    def encode(self, values: Matrix) -> list[Vector]:
        *scores, lengths, _ = values.T
        gaps = np.isnan(lengths)
        if not self.flags_gaps:
            return [np.where(gaps, np.nan, output) for output in (*scores, lengths)]
        return [*scores, np.where(gaps, self.lengths[1], lengths), gaps.astype(np.float64)]


def _places(rising: Indices, keys: Indices) -> Indices:
    """Each key's place in `rising`, or one past the end if it is not there."""
    places = np.searchsorted(rising[:-1], keys)
    return np.where(rising[places] == keys, places, len(rising))
