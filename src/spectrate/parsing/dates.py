"""The spellings of dates, times of day and durations."""

import datetime as dt
import re
from dataclasses import replace
from itertools import pairwise

import polars as pl

from spectrate.errors import InputError
from spectrate.spelling import VARIOUS_OFFSETS, Spelling, offset_of, zone_of

_N, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{4}", "[A-Za-z]{3,9}"
_DAY, _PERIOD = f"{_N}(st|nd|rd|th)?", f"({_MONTH}|Q[1-4])"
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
    "%Y-%m": rf"{_YEAR}[-/M]\d\d",
    "%m-%Y": f"{_N}[-/]{_YEAR}",
    "%B-%Y": f"{_PERIOD}[-/., ]+{_YEAR}",
    "%B-%y": rf"{_PERIOD}[-/ ]\d\d",
    "%Y-%B": f"{_YEAR}([-/ ]{_PERIOD}|Q[1-4])",
}
_MONTH_NAMES = {"Q1": "-Jan", "Q2": "-Apr", "Q3": "-Jul", "Q4": "-Oct"}
# Dates that look like numbers take a column's name or a model to tell them from those.
_COMPACT, _SERIAL, _SERIAL_OF_1970 = "%Y%m%d", "serial days", 25_569
_EARLIEST_TURN = 1890  # So the middle of a column of two-digit years is from 1940 to 2039.
_STAMPS = {"%Y%m%d:%H%M": r"\d{8}:\d{4}", "%Y%m%dT%H%M%S": r"\d{8}T\d{6}"}
_DATE_NAME = r"(?i:(?<![a-z])(date|datetime|datum|fecha|timestamp|when|day|month)(?![a-z]))|Date"
_CLOCK = (
    r"(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?[AaPp]?(?:\.?[Mm]\.?)?"
)
_STOPWATCH = r"(?:(?P<hours>[0-9]+):)?(?P<minutes>[0-9]+):(?P<seconds>[0-5][0-9](?:\.[0-9]+)?)"
_AFTER_DATE = rf"(?:T|,?\s+){_CLOCK}$"
# CST is taken to be American and BST British. IST has three meanings in common use, so it has none.
_ZONE_NAMES = {
    **{"EST": "-05", "EDT": "-04", "CST": "-06", "CDT": "-05", "MST": "-07", "MDT": "-06"},
    **{"PST": "-08", "PDT": "-07", "AKST": "-09", "AKDT": "-08", "HST": "-10", "BST": "+01"},
    **{"WET": "+00", "WEST": "+01", "CET": "+01", "CEST": "+02", "EET": "+02", "EEST": "+03"},
    **{"JST": "+09", "KST": "+09", "AEST": "+10", "AEDT": "+11", "NZST": "+12", "NZDT": "+13"},
}
_NAMED_ZONE = "|".join(["UTC", "GMT", *_ZONE_NAMES])
_ZONE = rf"\s?(Z|{_NAMED_ZONE}|(?:UTC|GMT)?[-+][01][0-9](?::?[0-5][0-9])?)$"
_HAS_ZONE = rf":\d\d(?:\.\d+)?(?:\s?[AaPp][Mm])?{_ZONE}|\d (?:{_NAMED_ZONE})$"
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+"


def check_format(date_format: str) -> None:
    if not re.search("%[YyFDsc+]", date_format):
        raise InputError(f"--date-format {date_format!r} has no year: try '%d/%m/%Y'")
    try:
        pl.select(_strictly(pl.lit(""), date_format))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--date-format {date_format!r}: {str(error).splitlines()[0]}") from error


def spellings_of(name: str, sample: list[str], known: Spelling, stated: str) -> list[Spelling]:
    """The stated format, that of training, and then those whose shape some cells have."""
    zones = {found[1] for c in sample if re.search(_HAS_ZONE, c) and (found := re.search(_ZONE, c))}
    zone = zone_of("", {offset_of(_ZONE_NAMES.get(z, z)) for z in zones}) if zones else None
    zone = VARIOUS_OFFSETS if re.search("%[:#]*z|%[+]", stated) else zone
    if known.kind:  # A model of format 1 has no learned spelling, and reads offsets in UTC.
        zone = known.zone if known.learned or known.zone else zone and "UTC"
    around = re.compile(rf"{_WEEKDAY}|(T|,?\s+)\d+:\d\d.*| ({_NAMED_ZONE})$")
    dates = "\n".join(around.sub("", cell[:64]) for cell in sample)
    shapes = (_ORDERS | _STAMPS).items()
    formats = [form for form, shape in shapes if re.search(f"(?m)^({shape})$", dates)]
    formats += [_COMPACT, _SERIAL] if known.kind or re.search(_DATE_NAME, name) else []
    swapped = {"%d%m": "%m-%d", "%m%d": "%d-%m"}.get(re.sub("[-/.]", "", known.date_format)[:4])
    formats = [form for form in formats if not form.startswith(swapped or "\0")]
    firsts = dict.fromkeys(filter(None, [stated, known.date_format, *formats]))
    return [Spelling("date", date_format=form, zone=zone) for form in firsts]


def clock_spellings(cells: pl.Series, known: Spelling) -> list[list[Spelling]]:
    """Lists of rivals. 53:20 is hours and minutes on a clock, but a stopwatch leaves out hours."""
    if known.kind:
        form = "h:mm:ss" if known.learned and known.kind == "duration" else ""
        return [[Spelling(known.kind, date_format=known.date_format or form)]]
    leads = (cells.str.extract(shape) for shape in (r"^(\d{1,9}):\d\d$", r"^(\d{1,9}):\d\d:"))
    short, long = (max(lead.drop_nulls().unique().cast(int), default=-1) for lead in leads)
    stopwatch = Spelling("duration", date_format="m:ss")
    if 0 <= long < 24 < short or cells.str.contains(r"^\d+:\d\d\.\d+$").any():
        return [[stopwatch]]
    if (10 <= long < 24 and short < 24) or cells.str.contains(r":\d\d\s?[AaPp]").any():
        return [[Spelling("time")]]
    if long < 0:
        return [[Spelling("time")], [Spelling("duration", date_format="h:mm")]]
    if short < 0:
        return [[Spelling(kind, date_format="h:mm:ss")] for kind in ("time", "duration")]
    return [[stopwatch, Spelling("duration")]]


def in_one_century(
    dates: pl.Series, found: Spelling, known: Spelling
) -> tuple[pl.Series, Spelling]:
    """Two-digit years go in the century around the column's dates, or around those of training."""
    years, first = dates.dt.year(), known.first_year
    is_short = re.search("%[yD]", found.date_format)
    if not known.kind and (seen := years.drop_nulls().unique().sort().to_list()):
        first = (seen[0] + seen[-1] + 1) // 2 - 50
        if is_short:  # The century turns in the longest run of years that do not occur.
            last, after = max(pairwise([*seen, seen[0] + 100]), key=lambda two: two[1] - two[0])
            first = _EARLIEST_TURN + ((last + after + 1) // 2 - _EARLIEST_TURN) % 100
    if is_short:
        dates = dates.dt.offset_by((first + (years - first) % 100 - years).cast(pl.String) + "y")
    return dates, replace(found, first_year=first)


def might_be_in_digits(numbers: pl.Series) -> bool:
    return bool(re.search(_DATE_NAME, numbers.name)) and (numbers >= _SERIAL_OF_1970).all()


def parse_plain(cells: pl.Series, spelling: Spelling) -> pl.Series | None:
    """The cells that are written as programs write dates, which is far quicker."""
    example = cells.drop_nulls().first()
    iso = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:[\d.]+(Z|[-+][\d:]+)?)?", str(example))
    if not iso or spelling.date_format not in _ORDERS or bool(iso[2]) != bool(spelling.zone):
        return None
    form = "%Y-%m-%d" + (f"{iso[1]}%H:%M:%S%.f" if iso[1] else "") + ("%#z" if iso[2] else "")
    # %Y would also take the 01 of 01-02-03.
    moment = pl.when(pl.first().str.slice(4, 1) == "-").then(_strictly(pl.first(), form))
    clock = on_clock(moment, spelling.zone) if spelling.zone else moment
    return cells.to_frame().select(clock).to_series()


def parse(cell: pl.Expr, spelling: Spelling) -> pl.Expr:
    form, zone = spelling.date_format, spelling.zone
    if re.search("%[:#]*z|%[+]", form):
        return on_clock(_strictly(cell, form), zone or "UTC")
    if zone is None:
        return _naive(cell, form)
    has_offset = cell.str.contains(_HAS_ZONE)
    moment = _naive(pl.when(has_offset).then(cell.str.replace(_ZONE, "")).otherwise(cell), form)
    offset = cell.str.extract(_ZONE).replace(_ZONE_NAMES).str.replace_all("[^-+0-9]", "")
    hhmm = offset.str.pad_end(5, "0").cast(pl.Int64, strict=False)
    ahead = pl.duration(minutes=hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100))
    converted = pl.when(has_offset).then(on_clock(moment - ahead, zone))
    return converted if zone == VARIOUS_OFFSETS else converted.otherwise(moment - offset_of(zone))


def parse_clock(cell: pl.Expr, spelling: Spelling) -> pl.Expr:
    form = spelling.date_format
    elapsed = _elapsed(cell, f"^{_STOPWATCH if form == 'm:ss' else _CLOCK}$")
    if form.startswith("h"):
        elapsed = pl.when(cell.str.count_matches(":") == form.count(":")).then(elapsed)
    time = pl.when(elapsed < pl.duration(days=1)).then(pl.datetime(1970, 1, 1) + elapsed).dt.time()
    return time if spelling.kind == "time" else elapsed


def on_clock(utc: pl.Expr, zone: str) -> pl.Expr:
    """Moments in UTC, as the zone's clock shows them if it has a name."""
    name = zone if "/" in zone else "UTC"
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(name).dt.replace_time_zone(None)


def _naive(cell: pl.Expr, form: str) -> pl.Expr:
    if form == _SERIAL:  # As spreadsheets count them, from 1970 to 2064.
        days = cell.str.replace(",", ".").cast(pl.Float64, strict=False) - _SERIAL_OF_1970
        moment = pl.datetime(1970, 1, 1) + _as_duration((86_400 * days).round())
        return pl.when(days.is_between(0, 34_500)).then(moment)
    date = cell.str.replace(_AFTER_DATE, "")
    time = _elapsed(cell, _AFTER_DATE).fill_null(dt.timedelta())
    if form not in _ORDERS:
        moment = pl.coalesce(_strictly(cell, form), _strictly(date, form) + time)
        shape = r"^(19|20)\d{6}$" if form == _COMPACT else ""
        return pl.when(date.str.contains(shape)).then(moment)
    date = date.str.replace(_WEEKDAY, "")
    parts = date.str.replace(r"(\d)(st|nd|rd|th|M)", "$1-").str.replace(r"(?i)\bsept\b", "Sep")
    parts = parts.str.replace_many(_MONTH_NAMES).str.replace_all("[-/., ]+", "-")
    parts = parts.str.strip_prefix("-")
    day = _strictly(parts, form) if "%d" in form else _strictly(parts + "-1", form + "-%d")
    return pl.when(date.str.contains(f"^({_ORDERS[form]})$")).then(day + time)


def _strictly(cell: pl.Expr, form: str) -> pl.Expr:
    return cell.str.to_datetime(form, time_unit="us", strict=False)


def _elapsed(cell: pl.Expr, pattern: str) -> pl.Expr:
    clock = cell.str.extract_groups(pattern).struct
    hours, minutes, seconds = (clock[part].cast(float) for part in ("hours", "minutes", "seconds"))
    half = cell.str.extract(r":\d\d[\d.]*\s?([AaPp])").str.to_lowercase()
    hours = pl.coalesce(hours % 12 + half.replace_strict({"a": 0, "p": 12}, default=None), hours)
    return _as_duration(3600 * hours.fill_null(0) + 60 * minutes + seconds.fill_null(0))


def _as_duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))
