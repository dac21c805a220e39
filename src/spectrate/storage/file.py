"""Saving and loading: the schema, the container and the migrations, joined."""

import json
import os
from pathlib import Path
from typing import TypeVar

from spectrate.errors import InputError
from spectrate.storage.container import read_contents, unpacked, write_tree
from spectrate.storage.migrations import from_format_1
from spectrate.storage.schema import ROOTS

Saved = TypeVar("Saved")


def write_record(path: str | os.PathLike[str], record: object) -> None:
    """Save a record. Any earlier file at `path` stays whole until the new one is."""
    write_tree(Path(path), ROOTS[type(record)].dump(record, "model"))


def read_record(path: str | os.PathLike[str], cls: type[Saved]) -> Saved:
    """Load a file of any released format, refusing one that is damaged or is not a `cls`."""
    version, text, tensors = read_contents(Path(path))
    tree_of = from_format_1 if version == 1 else unpacked
    try:
        record: Saved = ROOTS[cls].load(tree_of(json.loads(text), tensors), "model", version)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} does not hold a valid model: {error}") from error
    return record
