"""Writing a file so that it is never seen half written, nor left so by a stopped process."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Turn a signal to stop into SystemExit, so that drafts and temporary files are removed.

    A signal that the program handles or ignores is left alone. Only the main thread hears any.
    """
    heard: list[int] = []

    def stop(number: int, _frame: Any) -> None:
        heard.append(number)
        raise SystemExit

    on_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _STOP_SIGNALS if on_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        if heard:  # Native code on the way here may have made another error of it.
            raise SystemExit(128 + heard[0])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once complete. Until then the old one stays whole."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device has no old contents
        with Path(path).open("wb") as stream:
            yield stream
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{uuid4().hex}.part")
    with exiting_cleanly():
        try:
            with _created(draft, path) as file:
                if final.exists():
                    shutil.copymode(final, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(final)
        finally:
            with suppress(OSError):  # It has been renamed, or was never made.
                draft.unlink()


def _created(draft: Path, path: str | os.PathLike[str]) -> BinaryIO:
    try:
        return draft.open("xb")
    except OSError as error:  # The user knows the file by `path`.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
