"""How a frame's columns become numbers."""

from spectrate.encoding.columns import Category, Ignored, Measured
from spectrate.encoding.table import Encoding
from spectrate.storage.kinds import BOOLEAN, NUMBER, TEXT, Record, Tuple

MEASURED = Record(
    "measured",
    Measured,
    name=TEXT,
    kind=TEXT,
    fill=NUMBER,
    flags_gaps=BOOLEAN,
    cycles=Tuple(TEXT, ...),
    zone=TEXT | None,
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
