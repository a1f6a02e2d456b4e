"""What every file system can do. Paths are qualified, and all trouble is reported as an OSError."""

from __future__ import annotations

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

from emberline.filesystems.paths import join, name_of

_READ_AHEAD_BYTES = 4 << 20


class Entry(NamedTuple):
    path: str
    size: int
    is_folder: bool
    modified: float = 0.0
    """Seconds since the epoch, or 0 if the store does not say."""
    block_size: int = 0
    """The largest split that suits the file, or 0 if the settings decide."""
    seekable: bool = True
    """False if the middle can be reached only by reading all that comes before it."""
    is_special: bool = False
    """A named pipe, a socket or a device. Opening one may wait for ever."""

    @property
    def name(self) -> str:
        return name_of(self.path)


class BlockHost(NamedTuple):
    name: str
    address: str
    rack: str | None


class Block(NamedTuple):
    """The bytes from `start` up to `end` of a file, and the hosts that hold a copy."""

    start: int
    end: int
    hosts: tuple[BlockHost, ...]


class FileSystem(ABC):
    renames_folders = False
    """Whether `rename` takes one atomic step, even for a folder."""

    has_blocks = False
    """Whether some hosts are nearer to a file's bytes than others."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """None if nothing is there."""

    @abstractmethod
    def list(self, folder: str) -> list[Entry]:
        """In order of name."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]:
        """For reading. A remote store may make a request for each read."""

    @abstractmethod
    def create(self, path: str) -> IO[bytes]:
        """For writing a file in an existing folder. One of the same name is replaced."""

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """With its parents. It may be there already. No bucket or container is ever made."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Moves one file. `target` is replaced, and is never seen half written."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there. No bucket or container is ever removed."""

    def is_folder(self, path: str) -> bool:
        entry = self.stat(path)
        return entry is not None and entry.is_folder

    def stream(self, path: str) -> IO[bytes]:
        """As `open`, for reading through in small steps."""
        return io.BufferedReader(self.open(path), _READ_AHEAD_BYTES)  # type: ignore[type-var]

    def walk(self, folder: str) -> Iterator[Entry]:
        """All that is below a folder. Each folder comes before its contents."""
        for entry in self.list(folder):
            yield entry
            if entry.is_folder:
                yield from self.walk(entry.path)

    def move_all(self, targets: Mapping[str, str]) -> None:
        """Moves each file to its target, in any order. After a failure, none is still on its way."""
        for source, target in targets.items():
            self.move(source, target)

    def rename(self, source: str, target: str) -> None:
        """Gives a file or a folder a free name in an existing folder. One that is taken raises FileExistsError."""
        if self.stat(target) is not None:
            raise os_error(errno.EEXIST, target)
        if (entry := self.stat(source)) is None:
            raise os_error(errno.ENOENT, source)
        if not entry.is_folder:
            self.move(source, target)
            return
        if target.startswith(join(source, "")):
            raise os_error(errno.EINVAL, target)
        targets = {each: target + each.path.removeprefix(source) for each in (entry, *self.walk(source))}
        for folder in (path for each, path in targets.items() if each.is_folder):
            self.make_folder(folder)
        self.move_all({each.path: path for each, path in targets.items() if not each.is_folder})
        self.remove(source)

    def blocks(self, file: Entry) -> Sequence[Block]:
        """Where a file's bytes lie, in order. Empty without `has_blocks`."""
        return ()


def os_error(number: int, path: str, message: str = "") -> OSError:
    """Of the subclass that the number has, such as FileNotFoundError."""
    return OSError(number, message or os.strerror(number), path)
