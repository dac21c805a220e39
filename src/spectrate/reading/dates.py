"""The spellings of dates, times of day and durations."""

import re
from functools import partial

import polars as pl

from spectrate.errors import InputError
from spectrate.reading.readings import Reading

_N, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{4}", "[A-Za-z]{3,9}"
_DAY = f"{_N}(st|nd|rd|th)?"
# Each order of a date's parts, with the shapes that it is written in. Points mean day first.
_ORDERS = {
    "%Y-%m-%d": f"{_YEAR}[-/.]{_N}[-/.]{_N}",
    "%d-%m-%Y": f"{_N}[-/.]{_N}[-/.]{_YEAR}",
    "%m-%d-%Y": f"{_N}[-/]{_N}[-/]{_YEAR}",
    "%d-%m-%y": rf"{_N}[-/]{_N}[-/]\d\d|\d\d\.\d\d\.\d\d",
    "%m-%d-%y": rf"{_N}[-/]{_N}[-/]\d\d",
    "%y-%m-%d": r"\d\d-\d\d-\d\d",
    "%d-%B-%Y": f"{_DAY}[-/. ]+{_MONTH}[-/., ]+{_YEAR}",
    "%d-%B-%y": rf"{_DAY}[-/ ]{_MONTH}[-/ ]\d\d",
    "%B-%d-%Y": f"{_MONTH}[-/. ]+{_DAY}[-/, ]+{_YEAR}",
    "%Y-%B-%d": f"{_YEAR}[-/ ]{_MONTH}[-/ ]{_N}",
    "%Y-%m": rf"{_YEAR}[-/]\d\d",
    "%m-%Y": f"{_N}[-/]{_YEAR}",
    "%B-%Y": f"{_MONTH}[-/. ]+{_YEAR}",
}
_ISO = r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+]\d\d:?\d\d)?)?"
_CLOCK = (
    r"(?<hours>[0-9]+):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?<half>[AaPp])?(?:\.?[Mm]\.?)?"
)
_ZONE = r"\s?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<ahead>[0-9]{2}):?(?<further>[0-9]{2})?)?"
_AFTER_DATE = rf"(?:T|,?\s+){_CLOCK}{_ZONE}$"
_SERIAL_OF_1970 = 25_569
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datetime|datum|fecha|timestamp|when)(?![a-z]))|Date")
_WEEKDAY = r"^(?i)(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+"


def stated_date_readings(date_format: str) -> list[Reading]:
    """The user's format, for whole cells or for the part before a time of day."""

    def whole(cell: pl.Expr) -> pl.Expr:
        return cell.str.to_datetime(date_format, time_unit="us", strict=False)

    def with_clock(cell: pl.Expr) -> pl.Expr:
        return whole(cell.str.replace(_AFTER_DATE, "")) + _time_into_day(cell)

    try:
        if not re.search("%[YyFDsc+]", date_format):
            raise InputError(f"--date-format {date_format!r} has no year: try '%d/%m/%Y'")
        pl.select(whole(pl.lit("")))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--date-format {date_format!r}: {str(error).splitlines()[0]}") from error
    return [Reading(whole, sure=True), Reading(with_clock, sure=True)]


def date_readings(sample: pl.Series) -> list[Reading]:
    """The readings whose shape the cells have. Moments with a time zone are read in UTC."""
    zoned = bool(sample.str.contains(r":\d\d.*(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)$").any())
    dates = sample.str.replace(_AFTER_DATE, "").str.replace(_WEEKDAY, "")
    separator = (re.findall("[-/.]", dates[0]) or ["-"])[0]
    general = [
        Reading(
            partial(_parse, order=order, zoned=zoned),
            option=f"--date-format '{order.replace('-', separator)}'",
        )
        for order, shape in _ORDERS.items()
        if dates.str.contains(f"^({shape})$").any()
    ]
    return _iso_readings(sample[0]) + general


def digit_date_readings() -> list[Reading]:
    """Dates that look like numbers: 20240131, and spreadsheets' serial days from 1970 to 2064."""

    def compact(cell: pl.Expr) -> pl.Expr:
        day = cell.str.to_datetime("%Y%m%d", time_unit="us", strict=False)
        return pl.when(cell.str.contains("^(19|20)[0-9]{6}$")).then(day)

    def serial(cell: pl.Expr) -> pl.Expr:
        days = cell.str.replace(",", ".").cast(pl.Float64, strict=False) - _SERIAL_OF_1970
        elapsed = _as_duration((86_400 * days).round())
        return pl.when(days.is_between(0, 34_500)).then(pl.datetime(1970, 1, 1) + elapsed)

    return [Reading(compact, sure=True), Reading(serial, sure=True)]


def are_dates_in_digits(cells: pl.Series, date_format: str | None) -> bool:
    """Whether numbers are dates, which takes a stated format or a column named as one."""
    readings = stated_date_readings(date_format) if date_format else []
    readings += digit_date_readings() if _DATE_NAME.search(cells.name) else []
    filled = cells.rename("cell").drop_nulls().str.strip_chars().to_frame()
    return any(filled.select(r.parse(pl.col("cell")).is_not_null().all()).item() for r in readings)


def time_reading() -> Reading:
    def parse(cell: pl.Expr) -> pl.Expr:
        elapsed = _parse_duration(cell)
        within_a_day = pl.when(elapsed < pl.duration(days=1)).then(elapsed)
        return (pl.datetime(1970, 1, 1) + within_a_day).dt.time()

    return Reading(parse, sure=True)


def duration_reading() -> Reading:
    return Reading(_parse_duration, sure=True)


def _iso_readings(example: str) -> list[Reading]:
    """The form that programs write, which Polars parses far faster than the general patterns."""
    if not (match := re.fullmatch(_ISO, example)):
        return []
    form = "%Y-%m-%d" + (f"{match[1]}%H:%M:%S%.f" if match[1] else "") + "%#z" * bool(match[2])
    return [Reading(partial(_parse_iso, form=form), sure=True)]


def _parse_iso(cell: pl.Expr, form: str) -> pl.Expr:
    moment = cell.str.to_datetime(form, time_unit="us", strict=False)
    # %Y would also take the 01 of 01-02-03.
    return pl.when(cell.str.slice(4, 1) == "-").then(moment)


def _parse(cell: pl.Expr, order: str, zoned: bool) -> pl.Expr:
    date = cell.str.replace(_AFTER_DATE, "").str.replace(_WEEKDAY, "")
    parts = date.str.replace(r"(\d)(st|nd|rd|th)", "$1").str.replace_all("[-/., ]+", "-")
    parts = parts.str.replace(r"(?i)\bsept\b", "Sep")
    if "%d" not in order:
        parts, form = parts + "-1", order + "-%d"
    else:
        form = order
    day = parts.str.to_datetime(form, time_unit="us", strict=False)
    moment = pl.when(date.str.contains(f"^({_ORDERS[order]})$")).then(day + _time_into_day(cell))
    return moment.dt.replace_time_zone("UTC") if zoned else moment


def _parse_duration(cell: pl.Expr) -> pl.Expr:
    return _as_duration(_seconds(cell.str.extract_groups(f"^{_CLOCK}$")))


def _time_into_day(cell: pl.Expr) -> pl.Expr:
    clock = cell.str.extract_groups(_AFTER_DATE)
    ahead = 3600 * _field(clock, "ahead") + 60 * _field(clock, "further").fill_null(0)
    ahead = pl.when(clock.struct["sign"] == "-").then(-ahead).otherwise(ahead)
    return _as_duration(_seconds(clock).fill_null(0) - ahead.fill_null(0))


def _seconds(clock: pl.Expr) -> pl.Expr:
    hours, half = _field(clock, "hours"), clock.struct["half"].str.to_lowercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "p"))
    return 3600 * hours + 60 * _field(clock, "minutes") + _field(clock, "seconds").fill_null(0)


def _field(clock: pl.Expr, name: str) -> pl.Expr:
    return clock.struct[name].cast(pl.Float64)


def _as_duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
