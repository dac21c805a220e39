"""What a user can state about a file, and the limits that every file must keep to."""

from dataclasses import dataclass

from spectrate.errors import InputError

MOST_COLUMNS = 20_000
LONGEST_CELL = 131_072  # also the limit of the csv module
LONGEST_LINE = 16 * 2**20
LARGEST_ARCHIVE = 4 * 2**30
LARGEST_SHEET = 100_000_000
# Real tables compress less than 50 to 1. Small files may expand by any factor.
GREATEST_EXPANSION = 200
ANY_EXPANSION_UP_TO = 2**27


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file may leave open. `header_row` counts from 1, and 0 means no header."""

    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(ANY_EXPANSION_UP_TO, GREATEST_EXPANSION * packed):
        raise InputError(
            f"the file unpacks to over {GREATEST_EXPANSION} times its size, which is the limit"
        )
