"""Users' text: when two spellings mean the same, what means a gap, and how to show it."""

import unicodedata
from collections.abc import Sequence

# "None", "Na" and "-" are real categories, so fewer spellings count among labels.
NO_LABEL = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
NO_MEASURE = frozenset(map(str.casefold, NO_LABEL)) | {
    *("none", "nat", "missing", "n.a.", "\\n", ".", "-", "--", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold(name: str) -> str:
    """What is left of a name when spacing and letter case are set aside."""
    return tidy(name).casefold()


def listed(names: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def quoted(text: str, longest: int = 80) -> str:
    """Users' text for a message: short, and with no control character left for a terminal."""
    return repr(text if len(text) <= longest else text[:longest] + "…")
