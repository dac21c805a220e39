"""Turning the libraries' complaints about a file into short messages."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from spectrate.errors import InputError

_DAMAGE = (
    EOFError,
    fastexcel.FastExcelError,
    gzip.BadGzipFile,
    pl.exceptions.PanicException,
    pl.exceptions.PolarsError,
    ParseError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def refusing_damage(failure: str = "cannot read the file") -> Iterator[None]:
    """Files are read lazily, so damage may show at any step that computes rows."""
    try:
        yield
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{failure}: {reason}") from error
