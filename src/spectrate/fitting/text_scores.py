"""Learning what a text's words say of the target, such that no row is scored by its own.

This is stacking (Wolpert, 1992). A ridge regression on TF-IDF rows is fitted without each fold in
turn, and scores that fold. The other columns are in it too, so that the words are left to explain
only what those do not.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse

from spectrate.arrays import Indices, Mask, Matrix, spread
from spectrate.encoding import Encoding, terms
from spectrate.encoding.cells import labels_of
from spectrate.encoding.frames import columns_of
from spectrate.encoding.terms import Sparse
from spectrate.encoding.text import Scorer, Text, Texts
from spectrate.errors import InputError
from spectrate.fitting.loss_choice import loss_names
from spectrate.fitting.settings import Settings
from spectrate.fitting.sparse_ridge import SparseRidge
from spectrate.losses import LOSSES
from spectrate.rows.sample import Sample
from spectrate.rows.split import Split


@dataclass(frozen=True)
class Stacking:
    folds: int = 5  # With many more, a score would betray its row by what it lacks.
    most_scores: int = 32  # More targets or classes are reduced to their principal components.
    most_terms: int = 2**19  # Rarer ones add little but size to the file,
    most_weights: int = 2**21  # as do more weights than this.
    short_text: int = 300  # Characters. Longer texts gain nothing from the pieces of their words.
    word_terms: float = 0.4  # Terms for each character: words and pairs,
    piece_terms: float = 2.0  # and pieces.
    most_entries: float = 2e7  # Terms in all the rows that are learned from,
    entry_bytes: int = 64  # each of which needs about this much memory.
    likeness: float = 0.75  # The cosine above which texts are near copies, and share a fold,
    most_copies: int = 6  # unless there are so many that they are a pattern to be learned.
    knots: int = 10  # Of the broken line by which another column enters.
    tail: float = 0.02  # The share of targets that may be slips.


STACKING = Stacking()


@dataclass(frozen=True)
class TextScores:
    """Adds their scores to training rows that were encoded without them.

    `encoding` is for new rows. `by_fold` has, for each text's place among its columns, the models
    that each left out a fold.
    """

    encoding: Encoding
    by_fold: dict[int, Scorer]

    @classmethod
    def learn(cls, settings: Settings, encoding: Encoding, frame: Any, sample: Sample) -> Self:
        columns, by_fold, memory = list(encoding.columns), {}, settings.memory
        sample = replace(sample, Y=_stand_ins(settings, sample))
        for source, column in enumerate(encoding.columns):
            if isinstance(column, Text):
                texts = _texts(frame, column.name)
                by_fold[source], whole = _scorers(column, texts, sample, encoding.n_labels, memory)
                columns[source] = replace(column, scorer=whole)
        return cls(replace(encoding, columns=tuple(columns)), by_fold)

    def __call__(self, frame: Any, rows: Sample) -> Sample:
        X = rows.X
        for source, scorer in self.by_fold.items():
            texts = _texts(frame, self.encoding.inputs[source])
            place = self.encoding.sources.index(source)
            units = texts.keys[texts.codes] if rows.groups is None else rows.groups
            X = np.hstack([X[:, :place], scorer(texts, units % STACKING.folds), X[:, place:]])
        return replace(rows, X=X)


def _stand_ins(settings: Settings, sample: Sample) -> Matrix:
    """Each target on a scale where effects add up, such as the logarithm of a count."""
    losses = loss_names(settings, sample.weighted())
    return np.hstack(
        [LOSSES[name].stand_in(sample.with_targets(np.array([t]))) for t, name in enumerate(losses)]
    )


def _texts(frame: Any, name: str) -> Texts:
    return Texts.of(labels_of(name, columns_of(frame)[name]))


def _scorers(
    column: Text, texts: Texts, sample: Sample, n_labels: int, memory: int
) -> tuple[Scorer, Scorer]:
    """The models that each left out a fold, and the one that learned from every row."""
    with_pieces = bool(np.median(texts.lengths) < STACKING.short_text)
    chosen = _affordable_rows(texts, sample, with_pieces, memory)
    if not len(chosen):
        raise InputError(f"sample_weight is zero for every row with text in {column.name!r}")
    rows, codes, is_earlier = sample[chosen], texts.codes[chosen], _is_earlier(sample)[chosen]
    known, first, owners, _ = np.unique_all(texts.keys[codes])
    Y = _targets(rows)
    counts = terms.term_counts(texts.distinct.gather(codes[first]), with_pieces)
    most = min(STACKING.most_terms, STACKING.most_weights // Y.shape[1])
    buckets, rarities = terms.commonest_terms(counts, most)
    words = terms.tf_idf(counts, buckets, rarities)
    units = known[_originals(words)]
    if rows.groups is not None:
        units = _by_group(units, first, owners, rows.groups)
    folds = units % STACKING.folds

    design = scipy.sparse.hstack([words[owners], _broken_lines(rows.X, n_labels)], format="csr")
    ridge = SparseRidge(design, Y, rows.weights * len(known) / rows.weights.sum())
    weights = ridge.cross_fitted(folds[owners], STACKING.folds, is_earlier)[:, : len(buckets)]
    scores = np.array([words @ each for each in weights])
    intercepts = -scores.mean(axis=1)
    known_scores = scores[folds, np.arange(len(known))] + intercepts[folds]
    scorer = partial(Scorer, with_pieces, buckets, rarities, known=known, known_scores=known_scores)
    return scorer(weights[:-1], intercepts[:-1]), scorer(weights[-1:].copy(), intercepts[-1:])


def _affordable_rows(texts: Texts, sample: Sample, with_pieces: bool, memory: int) -> Indices:
    """Rows with a text and a weight, in an order that is random, and owes nothing to theirs."""
    keys = texts.keys[texts.codes]
    order = np.lexsort([sample.Y[:, 0], keys])
    order = order[(keys[order] != 0) & (sample.weights[order] > 0)]
    density = STACKING.word_terms + (STACKING.piece_terms if with_pieces else 0)
    entries = density * texts.lengths[texts.codes[order]] + 2 * sample.X.shape[1]
    share = min(STACKING.most_entries, memory / STACKING.entry_bytes) / max(entries.sum(), 1)
    return spread(order, int(share * len(order)) + 1)


def _is_earlier(sample: Sample) -> Mask:
    """The rows that a fit which is judged on the latest ones may learn from."""
    is_earlier = sample.weights > 0
    if sample.time is not None:
        is_earlier[is_earlier] = Split(sample.weighted()).forward()[0]
    return is_earlier


def _originals(words: Sparse) -> Indices:
    """For each text, the first of its few near copies, which share its rarest shared term."""
    n_texts, n_terms = words.shape
    frequencies = np.bincount(words.indices, minlength=n_terms)
    telling = np.flatnonzero((frequencies > 1) & (frequencies <= STACKING.most_copies))
    holders = words[:, telling[np.argsort(frequencies[telling], kind="stable")]].tocoo()
    signatures = len(telling) + np.arange(n_texts)
    np.minimum.at(signatures, holders.row, holders.col)
    _, first, owners, _ = np.unique_all(signatures)
    cosines = words.multiply(words[first[owners]]).sum(axis=1)
    are_alike = cosines > STACKING.likeness * words.multiply(words).sum(axis=1)
    return np.where(are_alike, first[owners], np.arange(n_texts))


def _by_group(units: Indices, first: Indices, owners: Indices, groups: Indices) -> Indices:
    """Each text's group in place of its unit, unless several groups share the text.

    Were equal texts in different folds, each one's score would give away the other's target.
    """
    is_shared = np.bincount(owners, groups != groups[first][owners]) > 0
    return np.where(is_shared, units, groups[first])


def _targets(rows: Sample) -> Matrix:
    """Standardised, with slips pulled in: those are found only later, by the fit."""
    low = np.quantile(rows.Y, STACKING.tail, axis=0, method="higher")
    high = np.quantile(rows.Y, 1 - STACKING.tail, axis=0, method="lower")
    reach = np.where(high > low, high - low, np.inf)
    Y = rows.Y.clip(low - reach, high + reach)
    Y = np.where(np.ptp(Y, axis=0) > 0, Y - rows.mean(Y), 0)
    if Y.shape[1] > STACKING.most_scores:
        Y = Y @ np.linalg.eigh(Y.T @ Y)[1][:, -STACKING.most_scores :]
    deviations = np.sqrt(rows.mean(Y**2))
    return np.asarray(Y / np.where(deviations > 0, deviations, 1))


def _broken_lines(X: Matrix, n_labels: int) -> Sparse:
    """A basis for a broken line in each number and for each label's levels, in rows of length 1."""
    parts, rows = [], np.tile(np.arange(len(X), dtype=np.int32), 2)
    for index, values in enumerate(X.T):
        is_label = index >= X.shape[1] - n_labels
        knots = np.unique(
            values if is_label else np.quantile(values, np.linspace(0, 1, STACKING.knots))
        )
        below, share = np.divmod(np.interp(values, knots, np.arange(len(knots))), 1)
        heights = (np.concatenate([1 - share, share]) / np.sqrt(X.shape[1])).astype(np.float32)
        columns = np.concatenate([below, below + 1]).astype(np.int32)
        parts.append(scipy.sparse.csr_array((heights, (rows, columns))))
    return scipy.sparse.hstack(parts, format="csr")
