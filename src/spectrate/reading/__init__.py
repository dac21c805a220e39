"""Tables in files, as people really save them."""

from spectrate.reading.opening import open_table, read_table
from spectrate.reading.options import ReadOptions
from spectrate.reading.table import FileTable

__all__ = ["FileTable", "ReadOptions", "open_table", "read_table"]
