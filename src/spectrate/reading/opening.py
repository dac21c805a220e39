"""From a path to a table: the format is told by the file's first bytes, whatever its name."""

import gzip
import sys
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from spectrate.errors import InputError
from spectrate.reading.damage import refusing_damage
from spectrate.reading.delimited import read_delimited
from spectrate.reading.excel import read_excel
from spectrate.reading.options import LARGEST_ARCHIVE, ReadOptions, check_expansion, check_width
from spectrate.reading.scratch import scratch_file
from spectrate.reading.table import FileTable
from spectrate.spelling import Spelling

_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(path: str | Path, options: ReadOptions | None = None) -> pl.LazyFrame:
    """Every column of a file, as numbers, dates or categories."""
    table = open_table(path, options)
    return table.typed(dict.fromkeys(table.features, Spelling()))


@refusing_damage()
def open_table(path: str | Path, options: ReadOptions | None = None) -> FileTable:
    """Find the table in a file, a folder of Parquet files or, for "-", standard input."""
    path, options = Path(path), options or ReadOptions()
    if path.is_dir():
        return _read_parquet(_parquet_parts(path), options)
    if str(path) != "-" and not path.exists():
        raise InputError(f"there is no file {path}")
    if str(path) == "-" or not path.is_file():  # A pipe can be read only once.
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as pipe:
            path = _copy(pipe)
    if _signature(path).startswith(_GZIP):
        with path.open("rb") as packed, gzip.open(packed) as unpacked:
            path = _copy(unpacked, packed)
    signature = _signature(path)
    if signature == _OLD_EXCEL or (signature == _ZIP and not _holds_arrays(path)):
        return read_excel(path, options)
    if options.sheet is not None:
        raise InputError("--sheet is for Excel workbooks, and this file is not one")
    if signature == _ZIP:
        return _read_arrays(path, options)
    if signature == _PARQUET:
        return _read_parquet([path], options)
    return read_delimited(path, options)


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _copy(source: BinaryIO | gzip.GzipFile, packed: BinaryIO | None = None) -> Path:
    copy = scratch_file()
    with copy.open("wb") as sink:
        while block := source.read(2**22):
            sink.write(block)
            if packed:
                check_expansion(packed.tell(), sink.tell())
    return copy


def _holds_arrays(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_expansion(path.stat().st_size, unpacked)
    if unpacked > LARGEST_ARCHIVE:
        raise InputError(f"the file unpacks to over {LARGEST_ARCHIVE >> 30} GiB: use Parquet")
    return all(member.filename.endswith(".npy") for member in members)


def _read_arrays(path: Path, options: ReadOptions) -> FileTable:
    """A vector is a column, and a matrix X gives the columns X_0, X_1 and so on."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: array for name, array in archive.items() if array.ndim}
    except (ValueError, MemoryError) as error:
        raise InputError(f"cannot read the arrays: {error}") from error
    if len({len(array) for array in arrays.values()}) != 1:
        shapes = ", ".join(f"{name} is {array.shape}" for name, array in arrays.items())
        raise InputError(f"the arrays must have one entry for each row, but {shapes or 'none do'}")
    columns: dict[str, pl.Series] = {}
    for name, array in arrays.items():
        if array.dtype.kind not in "biufUMm" or not array.size:
            raise InputError(f"array {name!r} is empty, or holds neither numbers, text nor dates")
        matrix = array.reshape(len(array), -1)
        check_width(len(columns) + matrix.shape[1])
        if array.dtype.kind in "Mm":
            matrix = matrix.astype(f"{array.dtype.kind}8[us]")
        for index, values in enumerate(matrix.T):
            columns[f"{name}_{index}" if matrix.shape[1] > 1 else name] = pl.Series(values)
    return FileTable.from_frame(pl.LazyFrame(columns), options, size=0)


def _parquet_parts(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if not _is_hidden(path.relative_to(folder)))
    parts = [path for path in files if path.is_file() and _signature(path) == _PARQUET]
    if not parts:
        raise InputError(f"the folder {folder} holds no Parquet files")
    # Shorter names first, so that part.2 comes before part.10.
    return sorted(parts, key=lambda path: (path.parent, len(path.name), path.name))


def _is_hidden(path: Path) -> bool:
    """Spark and Dask leave logs and unfinished work beside the parts. `_key=1` is a partition."""
    return any(name[0] == "." or (name[0] == "_" and "=" not in name) for name in path.parts)


def _read_parquet(parts: list[Path], options: ReadOptions) -> FileTable:
    partitioned = all("=" in part.parent.name for part in parts) and len(parts) > 1
    rows = pl.scan_parquet(parts, glob=False, hive_partitioning=partitioned)
    width = len(rows.collect_schema())
    check_width(width)
    # Compressed size says little, so count eight bytes a cell.
    return FileTable.from_frame(
        rows, options, size=8 * width * rows.select(pl.len()).collect().item()
    )
