"""Refusing, before any work, an output that cannot be written or that would cost the user data."""

import argparse
from pathlib import Path
from typing import Literal

from spectrate.errors import InputError
from spectrate.writing.table import check_output_name

_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".xls", ".xlsx", ".parquet", ".pq", ".npz")
# What stands near the start of each kind of file that spectrate writes, in every release.
_MARKS = {
    "model": [b'"spectrate_format":"'],
    "report": [b"<title>What more data will buy", b"<title>How well the model predicts"],
}
_MARKED_WITHIN = 2**27  # A model's mark is in its header, which may take 100 MB.


def refuse_overwriting(output: str | Path, *inputs: str | Path) -> None:
    """Refuse an output that is an input, or that cannot be written."""
    path = Path(output)
    for source in (Path(each) for each in inputs if Path(each).exists()):
        if path.exists() and path.samefile(source):
            raise InputError(f"{output} is an input, which is never overwritten")
        if source.resolve() in path.resolve().parents:
            raise InputError(f"{output} lies inside the input folder {source}")
    if path.is_dir():
        raise InputError(f"{output} is a folder: name a file")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def check_output(kind: Literal["model", "report"], output: str, *inputs: str | Path) -> None:
    """A model or a report replaces only one of its kind, since a table can have any name."""
    refuse_overwriting(output, *inputs)
    path = Path(output)
    if output == "-" or path.suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"what this writes is not a table, so name it other than {output!r}")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(_MARKED_WITHIN)
        if start and not any(mark in start for mark in _MARKS[kind]):
            raise InputError(
                f"{output} exists and is not a spectrate {kind}: delete it, or choose another name"
            )


def add_table_output(parser: argparse.ArgumentParser) -> None:
    formats = ".csv, .tsv, .xlsx, .parquet, or - to print"
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=formats)


def check_table_output(arguments: argparse.Namespace) -> None:
    check_output_name(arguments.output)
    refuse_overwriting(arguments.output, arguments.file, arguments.model)
