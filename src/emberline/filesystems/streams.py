"""Remote files as Python's own kind of file."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from emberline.errors import EmberlineError


@contextmanager
def as_os_error() -> Iterator[None]:
    """Each store's library lets its own exceptions through."""
    try:
        yield
    except (OSError, MemoryError, EmberlineError):
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


def reader(fetch: Callable[[int, int], bytes], size: Callable[[], int], close: Callable[[], object]) -> IO[bytes]:
    """`fetch(start, count)` gives fewer bytes than were asked for only at the end of the file."""
    return cast("IO[bytes]", _Reader(fetch, size, close))


def writer(write: Callable[[bytes], object], flush: Callable[[], object], close: Callable[[], object]) -> IO[bytes]:
    return cast("IO[bytes]", _Writer(write, flush, close))


class _File(io.RawIOBase):
    _close: Callable[[], object]

    def close(self) -> None:
        if not self.closed:
            try:
                with as_os_error():
                    self._close()
            finally:
                super().close()


class _Reader(_File):
    def __init__(
        self, fetch: Callable[[int, int], bytes], size: Callable[[], int], close: Callable[[], object]
    ) -> None:
        self._fetch, self._size, self._close = fetch, size, close
        self._position = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        with as_os_error():
            base = self._size() if whence == os.SEEK_END else self._position if whence == os.SEEK_CUR else 0
        if base + offset < 0:
            raise OSError("a file has nothing before its start")
        self._position = base + offset
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        with as_os_error():
            count = self._size() - self._position if size < 0 else size
            data = bytes(self._fetch(self._position, count)) if count > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Writer(_File):
    def __init__(
        self, write: Callable[[bytes], object], flush: Callable[[], object], close: Callable[[], object]
    ) -> None:
        self._write, self._flush, self._close = write, flush, close

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        with as_os_error():
            self._write(data)
        return len(data)

    def flush(self) -> None:
        with as_os_error():
            self._flush()

    def close(self) -> None:
        self._flush = lambda: None  # closing has done that by the time that Python asks for it
        super().close()
