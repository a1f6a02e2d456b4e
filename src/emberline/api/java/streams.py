"""What `FileSystem.open` and `FileSystem.create` give, and the form that their errors take."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from emberline.api.placeholders import Partial
from emberline.errors import Py4JJavaError
from emberline.events.redaction import redact_urls

_JAVA_CLASSES: dict[type, str] = {
    FileNotFoundError: "java.io.FileNotFoundException",
    FileExistsError: "org.apache.hadoop.fs.FileAlreadyExistsException",
    NotADirectoryError: "org.apache.hadoop.fs.ParentNotDirectoryException",
    PermissionError: "org.apache.hadoop.security.AccessControlException",
}


@contextmanager
def java_errors() -> Iterator[None]:
    """Programs catch Py4JJavaError, and look for the Java class in its text."""
    try:
        yield
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error)
        java_class = _JAVA_CLASSES.get(type(error), "java.io.IOException")
        raise Py4JJavaError(redact_urls(f"{java_class}: {problem}")) from error


class _Stream(Partial):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    @java_errors()
    def close(self) -> None:
        self._file.close()


class FSDataInputStream(_Stream):
    @java_errors()
    def read(self) -> int:
        """The next byte, or -1 at the end."""
        return next(iter(self._file.read(1)), -1)

    @java_errors()
    def readAllBytes(self) -> bytes:
        return self._file.read()

    @java_errors()
    def readLine(self) -> str | None:
        """As in Java, each byte is a character."""
        line = self._file.readline()
        return line.removesuffix(b"\n").removesuffix(b"\r").decode("latin-1") if line else None


class FSDataOutputStream(_Stream):
    @java_errors()
    def write(self, data: bytes | bytearray | int, offset: int = 0, length: int | None = None) -> None:
        self._file.write(bytes([data & 0xFF]) if isinstance(data, int) else bytes(data[offset:][:length]))

    def writeBytes(self, text: str) -> None:
        """As in Java, only the low byte of each character."""
        self.write(text.encode("utf-16-le")[::2])

    @java_errors()
    def flush(self) -> None:
        self._file.flush()

    hflush = flush
