"""Whether a column's values are made of words, or are labels or codes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectrate.arrays import spread
from spectrate.encoding.labels import Labels

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_ASCII_RUN = re.compile("[!-~]+")
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class Wording:
    examples: int = 300  # So many values show what a column is made of,
    characters: int = 400  # and so much of each.
    vowels: float = 0.31  # Their share is 0.23 in random letters, and about 0.4 in languages.
    fewest_texts: int = 30  # Each of fewer can be learned as a level, whatever it says.
    rows_per_level: float = 5.0  # With fewer, a level has more to learn from others like it.
    phrase_words: float = 1.5  # Codes of letters seldom have a second word,
    prose_words: float = 6.0  # and labels seldom have so many.


WORDING = Wording()


def are_words(cells: Labels) -> bool:
    """Whether values that are nearly all distinct differ in their words, as codes do not."""
    filled = cells.series.drop_nulls()
    examples = filled.gather_every(len(filled) // WORDING.examples + 1).to_list()
    return _differ_in_words([_words(str(value)) for value in examples])


def are_phrases(cells: Labels) -> bool:
    """Whether values that repeat are still too many, or too long, to be only levels."""
    if len(cells.labels) < WORDING.fewest_texts or cells.order:
        return False
    examples = spread(np.array(sorted(cells.labels), object), WORDING.examples)
    words = list(map(_words, examples))
    n_filled = np.array(list(map(bool, cells.labels)))[cells.codes].sum()
    are_rare = n_filled < WORDING.rows_per_level * len(cells.labels)
    return (are_rare or _mean_length(words) >= WORDING.prose_words) and _differ_in_words(words)


def _differ_in_words(values: Sequence[tuple[str, ...]]) -> bool:
    if 2 * max(Counter(values).values()) >= len(values):  # As in "order 17", or "a3f9-77c1".
        return False
    return _mean_length(values) >= WORDING.phrase_words or not _are_random_letters(values)


def _words(value: str) -> tuple[str, ...]:
    """The words, without the codes and numbers among them."""
    start = value[: WORDING.characters].casefold()
    rest = _ASCII_RUN.sub(lambda run: " " if _DIGIT.search(run[0]) else run[0], start)
    return tuple(word for word in _WORD.findall(rest) if any(map(str.isalpha, word)))


def _mean_length(values: Sequence[tuple[str, ...]]) -> float:
    return sum(map(len, values)) / len(values)


def _are_random_letters(values: Sequence[tuple[str, ...]]) -> bool:
    """Whether the letters are Latin and cannot be spoken. A prefix that all share counts once."""
    text = " ".join(word for words in values for word in words)
    letters = "".join(set(re.findall("[a-z]+", text)))
    return text.isascii() and sum(map(letters.count, "aeiouy")) < WORDING.vowels * len(letters)
