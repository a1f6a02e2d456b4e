"""Where a path lives, and the few things that formats need done there.

A path in this package is absolute: `/a/b` on the local machine, and `scheme://host/a/b` anywhere else. Local paths
never import fsspec, which is slow to load. Every operation reports trouble as an OSError.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple, Protocol

_REMOTE = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))(.*)", re.DOTALL)


class Entry(NamedTuple):
    path: str
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Readable(Protocol):
    def read(self, size: int = -1, /) -> bytes: ...
    def seek(self, offset: int, /) -> int: ...
    def tell(self) -> int: ...
    def close(self) -> None: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...
    def close(self) -> None: ...


class FileSystem(Protocol):
    def stat(self, path: str) -> Entry | None:
        """None if nothing is there."""

    def list(self, folder: str) -> list[Entry]:
        """In order of name."""

    def open(self, path: str) -> Readable: ...

    def create(self, path: str) -> Writable:
        """A new file in an existing folder."""

    def make_folder(self, path: str) -> None:
        """With its parents. It may be there already."""

    def move(self, source: str, target: str) -> None:
        """Moves one file. `target` is replaced, and is never seen half written."""

    def remove(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there."""


def is_local(path: str) -> bool:
    return path.startswith("/")


def path_text(path: object) -> str:
    """What the user passed as a path, as a string."""
    if not isinstance(path, str | bytes | os.PathLike):
        hint = " Join several paths with commas: ','.join(paths)." if isinstance(path, list | tuple) else ""
        raise TypeError(f"A path must be a string or a pathlib.Path, not {type(path).__name__}.{hint}")
    text = os.fsdecode(path)
    if not text:
        raise ValueError("A path cannot be empty.")
    return text


def absolute(path: object, folder: str = "") -> str:
    """The user's path in this package's form. A relative one starts from `folder`, or else the working folder."""
    text = path_text(path)
    if text[:6].lower() == "file:/":
        return os.path.normpath("/" + text[5:].removeprefix("//localhost/").lstrip("/"))
    if remote := _REMOTE.fullmatch(text):
        scheme, host, rest = remote.groups("")
        return "/".join([f"{scheme}://{host}", *filter(None, rest.split("/"))])
    return "/" + os.path.abspath(os.path.join(folder, text)).lstrip("/")


def working_folder() -> str:
    """Empty if it has been deleted, which matters only to relative paths."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def join(folder: str, name: str) -> str:
    return "/" + name if folder == "/" else f"{folder}/{name}"


def uri(path: str) -> str:
    """The path as Spark spells it in the keys of `wholeTextFiles` and `binaryFiles`."""
    return "file:" + path if is_local(path) else path
