"""Printing that cannot drive a terminal, whatever is in users' cells, names and paths."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cached_property
from typing import Any, BinaryIO, TextIO, cast

# Every control character but a tab and a line's end.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f](?<!\r(?=\n))")


def escaped(text: str) -> str:
    r"""With each control character spelt out, as in \x1b."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


@contextmanager
def escaping_output() -> Iterator[None]:
    """Escape all that is printed meanwhile. A pipe too, since most end at a terminal."""
    out, err = (cast(TextIO, _Escaping(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


class _Escaping:
    """A stream of text. Progress bars, which must move the cursor, write to `__wrapped__`."""

    def __init__(self, stream: TextIO) -> None:
        self.__wrapped__ = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def write(self, text: str) -> int:
        self.__wrapped__.write(escaped(text))
        return len(text)

    @cached_property
    def buffer(self) -> io.RawIOBase:
        return _EscapingBytes(self.__wrapped__.buffer)


class _EscapingBytes(io.RawIOBase):
    """UTF-8 text. It has no file descriptor, by which a library could write around it."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._stream.write(escaped(self._decode(bytes(data))).encode())
        self._stream.flush()
        return len(data)
