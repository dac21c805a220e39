"""Users' text: when two spellings mean the same, what means a gap, and how to show it."""

import datetime as dt
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

# "None", "Na" and "-" are real categories, so fewer spellings count among labels.
NO_LABEL = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
NO_MEASURE = frozenset(map(str.casefold, NO_LABEL)) | {
    *("none", "nat", "missing", "n.a.", "\\n"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
SCALES = {"k": "e3", "K": "e3", "M": "e6", "B": "e9"}
VARIOUS_OFFSETS = "various offsets"


@dataclass(frozen=True)
class Spelling:
    """How a column is written. A `learned` one is that of training, and binds new rows.

    `zone` is that of times with no offset. If it is a name, dates are read on its clock. If it is
    an offset such as "+05:30", or `VARIOUS_OFFSETS`, where every time needs its own, then in UTC.
    `missing` holds marks and codes for a gap. Two-digit years lie in the hundred from `first_year`.
    """

    kind: str | None = None
    currency: str = ""
    unit: str = ""
    decimal: str = ""
    thousands: str = ""
    date_format: str = ""
    zone: str | None = None
    missing: tuple[str, ...] = ()
    learned: bool = False
    first_year: int = 1970

    @property
    def needs_unit(self) -> bool:
        """Whether a bare number could be meant on either of two scales."""
        return self.unit in ("%", "‰", *SCALES, "thousand", "million", "billion", "mn", "bn")

    @cached_property
    def codes(self) -> list[float]:
        numbers = (code for code in self.missing if re.fullmatch(r"-?\d+([.,]\d+)?(e.?\d+)?", code))
        return [float(code.replace(",", ".")) for code in numbers]

    @property
    def noun(self) -> str:
        form = f" of the form {quoted(self.date_format)}" if self.date_format else ""
        if self.kind == "date":
            zones = {None: " with no time zone", VARIOUS_OFFSETS: " with an offset"}
            return f"a date{form}{zones.get(self.zone, '')}"
        if units := f"{self.currency} {self.unit}".strip():
            return f"a number in {quoted(units)}"
        if self.kind == "number":
            return "a finite number with no unit" if self.learned else "a finite number"
        return "true or false" if self.kind == "boolean" else f"a {self.kind}{form}"

    @property
    def note(self) -> str:
        """What a user may not expect of the reading, if anything."""
        gaps = f", with {listed(self.missing)} for a gap" if self.missing else ""
        if "%y" in self.date_format:
            return f"a date with years from {self.first_year} to {self.first_year + 99}{gaps}"
        if self.currency or self.unit or (self.kind == "duration" and self.date_format):
            return self.noun + gaps
        return f"a {self.kind}{gaps}" if gaps else ""

    def with_missing(self, marks: Iterable[str]) -> Self:
        return replace(self, missing=tuple(dict.fromkeys(filter(None, (*self.missing, *marks)))))


def zone_of(described: str, offsets: Collection[dt.timedelta]) -> str:
    """The zone that a library describes so, and in which moments had these distinct `offsets`."""
    # Only pytz and zoneinfo give a bare name. dateutil shows the path of the zone's file.
    name = re.search(r"\b(A[a-z]+|Europe|Indian|Pacific|Etc|US|Canada)(/[A-Z][\w+-]*)+", described)
    if name or len(offsets) != 1:
        return name[0] if name else VARIOUS_OFFSETS
    return dt.timezone(min(offsets)).tzname(None).removeprefix("UTC") or "UTC"


def offset_of(zone: str | None) -> dt.timedelta:
    """How far a zone such as "-05", "+0530" or "UTC+05:30" is ahead. Zero for a name."""
    found = re.fullmatch(r"\s?(?:UTC|GMT)?([-+])(\d\d):?(\d\d)?", zone or "")
    sign, hours, minutes = found.groups("0") if found else "+00"
    return dt.timedelta(hours=int(sign + hours), minutes=int(sign + minutes))


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold(name: str) -> str:
    """What is left of a name when spacing and letter case are set aside."""
    return tidy(name).casefold()


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def quoted(text: str, longest: int = 80) -> str:
    """Users' text for a message: short, and with no control character left for a terminal."""
    return repr(text if len(text) <= longest else text[:longest] + "…")
