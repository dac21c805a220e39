"""How a frame's columns become numbers."""

from spectrate.encoding.columns import Category, Ignored, Measured
from spectrate.encoding.table import Encoding
from spectrate.spelling import Spelling
from spectrate.storage.kinds import BOOLEAN, NUMBER, TEXT, Record, Tuple

SPELLING = Record(
    "spelling",
    Spelling,
    kind=TEXT,
    currency=TEXT,
    unit=TEXT,
    decimal=TEXT,
    thousands=TEXT,
    date_format=TEXT,
    zone=TEXT | None,
    missing=Tuple(TEXT, ...),
    learned=BOOLEAN,
)
MEASURED = Record(
    "measured",
    Measured,
    name=TEXT,
    spelling=SPELLING,
    fill=NUMBER,
    flags_gaps=BOOLEAN,
    cycles=Tuple(TEXT, ...),
)
CATEGORY = Record(
    "category",
    Category,
    name=TEXT,
    levels=Tuple(TEXT, ...),
    ranks=Tuple(NUMBER, ...),
)
IGNORED = Record("ignored", Ignored, name=TEXT, reason=TEXT)
ENCODING = Record(
    "encoding",
    Encoding,
    columns=Tuple(MEASURED | CATEGORY | IGNORED, ...),
    one_hot=BOOLEAN,
)
