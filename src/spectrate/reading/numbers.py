"""The spellings of numbers: either decimal mark, thousands, a currency, a unit, a percentage."""

from functools import partial

import polars as pl

from spectrate.reading.readings import Reading

_OTHER_MARK = {".": ",", ",": "."}
_MANY_VALUES = 12


def _plain(cell: pl.Expr) -> pl.Expr:
    value = cell.cast(pl.Float64, strict=False)
    return pl.when(value.is_finite()).then(value)


PLAIN_NUMBERS = Reading(_plain, sure=True)


def number_readings(sample: pl.Series, decimal: str | None, point_is_usual: bool) -> list[Reading]:
    """One reading for each decimal mark. `decimal` is the mark that the rest of the file shows."""
    currency, unit = _commonest(sample, r"^[-+−(]?\s?([$€£¥₹])"), _unit(sample)
    if decimal is None and point_is_usual and not sample.str.contains(",", literal=True).any():
        decimal = "."
    return [
        Reading(
            partial(_parse, mark=mark, currency=currency, unit=unit),
            sure=mark == decimal,
            option=f"--decimal '{mark}'",
            note=f"numbers in {unit!r}" if unit else "",
        )
        for mark in (",." if decimal == "," else ".,")
    ]


def truth_reading() -> Reading:
    truths = {"true": True, "false": False}
    return Reading(
        lambda cell: cell.str.to_lowercase().replace_strict(truths, default=None), sure=True
    )


def proven_decimal(cells: pl.Series) -> str | None:
    """The decimal mark, if some cells make sense with it alone and none with the other alone."""
    cells = cells.str.strip_chars()
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    marks = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return marks[0] if len(marks) == 1 else None


def _pattern(mark: str) -> str:
    gap = rf"[{_OTHER_MARK[mark]}'’\s]"
    thousands = rf"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+"
    lakhs = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}|" if mark == "." else ""
    digits = rf"({thousands}|{lakhs}[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[-+]?({digits})([eE][-+]?[0-9]+)?$"


def _parse(cell: pl.Expr, mark: str, currency: str, unit: str) -> pl.Expr:
    # Accountants put a loss in brackets.
    text = cell.str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-", literal=True)
    if currency:
        text = text.str.replace(rf"\s?[{currency}]\s?", "")
    if unit:
        text = text.str.strip_suffix(unit).str.strip_chars_end()
    plain = text.str.replace_all(rf"[{_OTHER_MARK[mark]}'’\s]", "").str.replace(",", ".")
    value = _plain(plain)
    if unit == "%":
        value = pl.when(cell.str.ends_with("%") | (value == 0)).then(value / 100)
    return pl.when(text.str.contains(_pattern(mark))).then(value)


def _unit(sample: pl.Series) -> str:
    """The text after most of the numbers. A few labels such as 2WD and 4WD are not amounts."""
    number, word = r"^[-+−]?[0-9][0-9.,'’\s]*", r"([%€°µ\p{L}][\p{L}/²³]{0,7})$"
    unit = _commonest(sample, number + word)
    set_apart = sample.str.contains(r"[\s.,%€°]").any() or len(sample) > _MANY_VALUES
    return unit if set_apart else ""


def _commonest(sample: pl.Series, pattern: str) -> str:
    """What `pattern` captures in half the cells or more, if anything."""
    found = sample.str.extract(pattern).drop_nulls()
    if found.is_empty():
        return ""
    text = str(found.mode().min())
    return text if 2 * (found == text).sum() >= len(sample) else ""
