"""Writing a file so that it is never seen half written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once complete. Until then the old one stays whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device has no old contents
        with Path(path).open("wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{uuid4().hex}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
