"""One file being written, with errors that name it."""

from __future__ import annotations

import errno
from collections.abc import Iterable
from contextlib import suppress

from emberline.errors import Py4JJavaError
from emberline.filesystems import FileSystem


class OutputError(Py4JJavaError):
    """An output could not be written."""


class writing:
    """Turns the file system's errors into ones that name what the user asked for, not a temporary file."""

    def __init__(self, destination: str) -> None:
        self._destination = destination

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, OSError):
            return
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = f"the disk is full ({error.strerror}). Free some space, or write to another disk"
        else:
            cause = error.strerror or str(error)
        raise OutputError(f"Cannot write {self._destination}: {cause}.") from error


def write_file(fs: FileSystem, path: str, chunks: Iterable[bytes], destination: str) -> int:
    """Writes `chunks` to `path` and returns their size. On any failure the file is removed.

    Making the chunks runs the user's code, whose own OSErrors must not be blamed on the output.
    """
    with writing(destination):
        file = fs.create(path)
    size = 0
    try:
        for chunk in chunks:
            with writing(destination):
                file.write(chunk)
            size += len(chunk)
        with writing(destination):
            file.close()
    except BaseException:
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            fs.remove(path)
        raise
    return size
