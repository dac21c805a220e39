"""Moments with a time zone, as one zone's clock shows them.

A zone is a name such as "Asia/Tokyo", or an offset such as "+05:30".
"""

import datetime as dt
import re
from collections.abc import Collection
from typing import Any


def zone_of(described: str, offsets: Collection[dt.timedelta]) -> str:
    """The zone that a library describes so, and in which moments had these distinct `offsets`."""
    # Only pytz and zoneinfo give a bare name. dateutil shows the path of the zone's file.
    name = re.search(r"\b(A[a-z]+|Europe|Indian|Pacific|Etc|US|Canada)(/[A-Z][\w+-]*)+", described)
    if name:
        return name[0]
    if len(offsets) != 1:
        return "UTC"
    return dt.timezone(min(offsets)).tzname(None).removeprefix("UTC") or "UTC"


def on_clock(utc: Any, zone: str) -> Any:
    """NumPy's moments in UTC, as the zone's clock shows them."""
    import polars as pl  # Slow to import, and most frames have no zones.

    moments = pl.Series(utc).dt.replace_time_zone("UTC")
    if zone[0] in "+-":
        moments += dt.datetime.strptime(zone, "%z").utcoffset()
    else:
        moments = moments.dt.convert_time_zone(zone)
    return moments.dt.replace_time_zone(None).to_numpy()
