"""The spellings of numbers: either decimal mark, thousands, K and M, a currency and a unit."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from spectrate.spelling import SCALES, Spelling

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = (
    r"[A-Z]{0,2}[$¢-¥₠-₿]|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR"
    r"|RUB|KRW|SGD|HKD|Rs\.?|[Kk]r\.?|zł|[A-Z]{3}(?=\s[\d.,]+[.,]\d\d$)"
)
# Every number, date and time has a word that begins so, and a code such as VS1 has none.
DIGITS = re.compile(rf"(?<![^\W_])({_CURRENCY})?\d")
_EXPONENT = "([eE][-+]?|D[-+])[0-9]+"  # Fortran writes D.
_AMOUNT = re.compile(
    rf"[-+−(]?\s?(?P<before>{_CURRENCY})?\s?[-−]?(?=[.,]?\d)\d*(,\d\d)*([.,'’\s]\d{{3}})*([.,]\d*)?"
    rf"({_EXPONENT}|\s?[kKMB]\b)?-?\s?(?:(?P<after>{_CURRENCY})"
    r"|(?P<unit>(?:[%‰°/]|[^\W\d_])[^\s)]{0,9}(?:\s[^\d\s][^\s)]{0,7}){0,2}))?\)?"
)
# What may qualify a number: a bound, a flag, an error, a fraction, or a smaller unit's count.
_QUALIFIER = re.compile(
    r"^[<>≤≥~≈ ]+| ?([*#†‡]+|±.*|(?<=\d) (\(.*|\d+/\d+)|(?<=\d)[°'′] ?\d.*"
    r"|(?<=[a-z])(,? [\d.]+ ?[a-z]{1,7}\.?)+)$"
)
# A few new rows cannot show that what follows their numbers is a unit, as it is not in 3x4 or 12a.
_EVIDENT_UNIT = re.compile(r"\d(\s|(?=°|[A-Za-z]{2}))([^\d\s]|(?<=[mst])[23])+$")


def spelling_of(sample: list[str], known: Spelling, few: bool) -> Spelling:
    """The commonest currency and unit, unless training settled them."""
    if known.learned and (known.currency or known.unit):
        return Spelling("number", known.currency, known.unit)
    if few and not _set_apart(sample):  # A few labels such as 2WD and 4K are not amounts.
        return Spelling("number", unit=known.unit)
    currency, unit = next(iter(_affixes(sample).most_common()), (("", ""), 0))[0]
    # A letter after every number may as well be kelvins, so it is left as a unit.
    if not currency and not unit and len(ends := {cell[-1] for cell in sample}) == 1:
        unit = ends.pop() if ends <= SCALES.keys() else ""
    found = Spelling("number", currency, unit)
    is_doubtful = known.learned and (found.needs_unit or not any(map(_EVIDENT_UNIT.search, sample)))
    return replace(found, unit="") if is_doubtful else found


def are_amounts(sample: list[str]) -> bool:
    """Whether cells are plainly numbers, if perhaps in several units, or flagged as 12.5* is."""
    affixes = _affixes([_QUALIFIER.sub("", cell) for cell in sample if len(cell) < 64])
    return _set_apart(sample) and sum(n for _, n in affixes.most_common(4)) >= 0.8 * len(sample)


def proven_decimal(cells: pl.Series) -> str:
    """The decimal mark, if some cells make sense with it alone and none with the other alone."""
    cells = cells.str.strip_chars()
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    marks = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return marks[0] if len(marks) == 1 else ""


def parse_plain(cells: pl.Series, spelling: Spelling) -> pl.Series | None:
    """The cells that are written as programs write numbers, which is far quicker."""
    if spelling.decimal == "," or spelling.needs_unit:
        return None
    values = cells.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def parse(cell: pl.Expr, spelling: Spelling) -> pl.Expr:
    mark, unit = spelling.decimal or ".", pl.escape_regex(spelling.unit)
    # Accountants put a loss in brackets, and ledgers put its sign last.
    text = cell.str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-", literal=True)
    if spelling.currency:
        text = text.str.replace(rf"\s?{pl.escape_regex(spelling.currency)}\s?", "")
    if unit:
        plural = len(unit) > 3 or unit == "day"  # "ms" is no plural of "m".
        text = text.str.replace(rf"\s*{unit.removesuffix('s') + 's?' if plural else unit}$", "")
    text = text.str.replace(r"^(.*\d)-$", "-$1")
    changes = dict.fromkeys(_OTHER_MARK[mark] + "'’ \xa0\u2009\u202f", "") | {mark: ".", "D": "e"}
    # After a bare number, B is as likely to be part of an address.
    changes |= {} if unit else SCALES if spelling.currency else SCALES | {"B": "B"}
    value = text.str.replace_many(changes).cast(pl.Float64, strict=False)
    readable = text.str.contains(_pattern(mark)) & value.is_finite()
    if spelling.needs_unit:
        readable &= cell.str.contains(unit) | (value == 0)
    return pl.when(readable).then(value / 100 if spelling.unit == "%" else value)


def without_codes(values: pl.Series, spelling: Spelling) -> pl.Series:
    if not spelling.codes or not values.dtype.is_numeric():
        return values
    return values.set(values.cast(pl.Float64).is_in(spelling.codes).fill_null(False), None)


def _pattern(mark: str) -> str:
    gap = rf"[{_OTHER_MARK[mark]}'’\s]"
    thousands = rf"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+"
    lakhs = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}|" if mark == "." else ""
    digits = rf"({thousands}|{lakhs}[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[-+]?({digits})({_EXPONENT}|\s?[kKMB])?$"


def _affixes(sample: list[str]) -> Counter[tuple[str, str]]:
    amounts = filter(None, (_AMOUNT.fullmatch(cell) for cell in sample if len(cell) < 64))
    return Counter((each["before"] or each["after"] or "", each["unit"] or "") for each in amounts)


def _set_apart(sample: list[str]) -> bool:
    return any(not cell.isalnum() for cell in sample)
