"""Tables in files, as people really save them."""

from spectrate.reading.opening import open_table, read_table
from spectrate.reading.options import ReadOptions
from spectrate.reading.table import Table

__all__ = ["ReadOptions", "Table", "open_table", "read_table"]
