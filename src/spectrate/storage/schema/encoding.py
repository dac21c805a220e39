"""How a frame's columns become numbers."""

from spectrate.encoding.columns import Category, Ignored, Measured
from spectrate.encoding.table import Encoding
from spectrate.encoding.text import Scorer, Text
from spectrate.spelling import Spelling
from spectrate.storage.kinds import BOOLEAN, FLOATS, INTEGER, INTEGERS, NUMBER, TEXT, Record, Tuple

SPELLING = Record(
    "spelling",
    Spelling,
    kind=TEXT | None,
    currency=TEXT,
    unit=TEXT,
    decimal=TEXT,
    thousands=TEXT,
    date_format=TEXT,
    zone=TEXT | None,
    missing=Tuple(TEXT, ...),
    learned=BOOLEAN,
    first_year=INTEGER,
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
SCORER = Record(
    "text_scorer",
    Scorer,
    with_pieces=BOOLEAN,
    buckets=INTEGERS,
    rarities=FLOATS,
    weights=FLOATS,
    intercepts=FLOATS,
    known=INTEGERS,
    known_scores=FLOATS,
)
FREE_TEXT = Record(
    "text",
    Text,
    name=TEXT,
    lengths=Tuple(NUMBER, NUMBER, NUMBER),
    flags_gaps=BOOLEAN,
    levels=INTEGERS,
    scorer=SCORER | None,
)
IGNORED = Record("ignored", Ignored, name=TEXT, reason=TEXT)
ENCODING = Record(
    "encoding",
    Encoding,
    columns=Tuple(MEASURED | CATEGORY | FREE_TEXT | IGNORED, ...),
    one_hot=BOOLEAN,
)
