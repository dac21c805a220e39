"""Texts as sparse rows of hashed terms, weighed by TF-IDF. Loaded only for a model with text.

A model's file holds these hashes, so a change to any of them is a change to its format.
"""

from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse

from spectrate.arrays import Indices, Vector
from spectrate.encoding.wording import UNSPACED
from spectrate.spelling import NO_LABEL

Sparse: TypeAlias = Any  # A row for each text.

BUCKETS = 2**21  # For words and their pairs, and as many again for pieces of words.
_TOKEN = rf"[{UNSPACED}]|[\w--[_{UNSPACED}]]+|\S"
_PIECE_LENGTHS = 3, 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


def plain_texts(labels: list[str]) -> pl.Series:
    """One spelling for each text, however it was read. The empty one is a gap."""
    texts = pl.Series(["" if label in NO_LABEL else label for label in labels], dtype=pl.String)
    folded = texts.str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace_all(r"[\s\x00]{2,}|[\s\x00--[ ]]", " ").str.strip_chars()


def keys_of(texts: pl.Series) -> Indices:
    """A number to know each text by, which is 0 for a gap."""
    digests = (blake2b(text.encode(), digest_size=8).digest() for text in texts.to_list())
    return np.where((texts == "").to_numpy(), 0, np.frombuffer(b"".join(digests), "<i8"))


def term_counts(texts: pl.Series, with_pieces: bool) -> Sparse:
    """How often each text has each word or mark, each pair of them, and each piece of a word."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.utils import murmurhash3_32

    # With its ends marked, how a text opens and closes is among its pairs.
    tokens = ("\x02" + texts + "\x03").str.extract_all(_TOKEN)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), tokens.list.len().to_numpy())
    tokens = tokens.explode()
    # Only the distinct words pass through Python, which makes this several times as fast.
    distinct = tokens.unique().sort()  # In a fixed order, so that sums round alike each time.
    codes = tokens.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
    words = distinct.to_list()
    hashes = np.array([murmurhash3_32(word, positive=True) for word in words], np.uint64)[codes]
    follows = rows[1:] == rows[:-1]
    pairs = ((hashes[:-1] << np.uint64(32) | hashes[1:]) * _MIXER >> np.uint64(32))[follows]
    buckets = (np.concatenate([hashes, pairs]) % np.uint64(BUCKETS)).astype(np.int32)
    counts = _tally(np.concatenate([rows, rows[1:][follows]]), buckets, (len(texts), BUCKETS))
    if not with_pieces:
        return counts
    pieces = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=_PIECE_LENGTHS,
        n_features=BUCKETS,
        norm=None,
        alternate_sign=False,
        dtype=np.float32,
    )
    by_word = _tally(rows, codes, (len(texts), len(words)))
    return scipy.sparse.hstack([counts, _product(by_word, pieces.transform(words))], format="csr")


def commonest_terms(counts: Sparse, most: int) -> tuple[Indices, Vector]:
    """The buckets of at most so many terms, and the inverse document frequency of each."""
    frequencies = np.bincount(counts.indices)
    found = frequencies[frequencies > 0]
    buckets = np.flatnonzero(frequencies > (np.sort(found)[-most - 1] if len(found) > most else 0))
    rarities = 1 + np.log(counts.shape[0] / frequencies[buckets])
    return buckets.astype(np.int32), rarities.astype(np.float32)


def tf_idf(counts: Sparse, buckets: Indices, rarities: Vector) -> Sparse:
    """A column for each of `buckets`. A row has length 1, shared equally by words and pieces.

    Other terms count towards that length as the rarest do, or a new text would seem to say more
    with its few known words than a training text does.
    """
    n_kinds, n_rows = counts.shape[1] // BUCKETS, counts.shape[0]
    places = np.full(counts.shape[1], len(buckets), np.int32)  # Other terms share a last column.
    places[buckets] = np.arange(len(buckets))
    columns = places[counts.indices]
    values = (1 + np.log(counts.data)) * np.append(rarities, rarities.max(initial=1))[columns]
    parts = np.repeat(n_kinds * np.arange(n_rows), np.diff(counts.indptr))
    parts += counts.indices // BUCKETS
    values /= np.sqrt(n_kinds * np.bincount(parts, values**2))[parts]
    return scipy.sparse.csr_array((values, columns, counts.indptr), (n_rows, len(buckets) + 1))[
        :, :-1
    ]


def _product(left: Sparse, right: Sparse) -> Sparse:
    """SciPy's takes time for every column, however empty, so it is given only those in use."""
    used, columns = np.unique_inverse(right.indices)
    narrow = left @ scipy.sparse.csr_array(
        (right.data, columns, right.indptr), (right.shape[0], len(used))
    )
    parts = narrow.data, used[narrow.indices], narrow.indptr.astype(used.dtype)
    return scipy.sparse.csr_array(parts, (left.shape[0], right.shape[1]))


def _tally(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Sparse:
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
