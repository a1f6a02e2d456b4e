"""Hadoop's `FileSystem`, over Emberline's own file systems."""

from __future__ import annotations

import errno
import posixpath
import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property

from emberline import filesystems
from emberline.api.java.configuration import Configuration
from emberline.api.java.paths import URI, PurePath
from emberline.api.java.streams import FSDataInputStream, FSDataOutputStream, java_errors
from emberline.api.placeholders import Partial
from emberline.config.files import file_settings
from emberline.errors import IllegalArgumentException
from emberline.filesystems import Entry, join, parent
from emberline.filesystems.base import os_error
from emberline.filesystems.paths import hadoop_user
from emberline.formats.paths import glob


class Path(PurePath):
    def getFileSystem(self, conf: Configuration) -> FileSystem:
        return FileSystem(self.toUri(), conf)


def default_uri(conf: Configuration) -> URI:
    return URI.parse(conf.getTrimmed("fs.defaultFS") or "file:///")


class FileSystem(Partial):
    """One scheme and authority. A path without them is taken to be here, and one with others is refused."""

    def __init__(self, address: URI, conf: Configuration) -> None:
        (scheme, authority, _), default = address.parts, default_uri(conf).parts
        if not scheme or (scheme == default[0] and not authority):
            scheme, authority, _ = default
        self._scheme = scheme.lower() or "file"
        self._authority = "" if self._scheme == "file" else authority
        self._root = "" if self._scheme == "file" else f"{self._scheme}://{authority}"
        self._conf = conf

    @classmethod
    def get(cls, first: URI | Configuration, conf: Configuration | None = None) -> FileSystem:
        """`get(conf)` or `get(uri, conf)`."""
        if isinstance(first, Configuration):
            return cls(default_uri(first), first)
        if not isinstance(first, URI) or not isinstance(conf, Configuration):
            raise TypeError("FileSystem.get takes a Configuration, or a java.net.URI and a Configuration.")
        return cls(first, conf)

    def getUri(self) -> URI:
        return URI.parse(self._root if self._authority else f"{self._scheme}:///")

    def getScheme(self) -> str:
        return self._scheme

    def getConf(self) -> Configuration:
        return self._conf

    def getWorkingDirectory(self) -> Path:
        return self.makeQualified(Path("."))

    def makeQualified(self, path: Path) -> Path:
        return _as_path(self._place(path))

    def close(self) -> None:
        """Nothing is held open."""

    # Looking

    def exists(self, path: Path) -> bool:
        return self._stat(path) is not None

    def isDirectory(self, path: Path) -> bool:
        return (entry := self._stat(path)) is not None and entry.is_folder

    def isFile(self, path: Path) -> bool:
        return (entry := self._stat(path)) is not None and not entry.is_folder

    @java_errors()
    def getFileStatus(self, path: Path) -> FileStatus:
        return FileStatus(self._existing(path))

    @java_errors()
    def listStatus(self, path: Path) -> list[FileStatus]:
        entry = self._existing(path)
        return [FileStatus(each) for each in (self._fs.list(entry.path) if entry.is_folder else [entry])]

    def listStatusIterator(self, path: Path) -> RemoteIterator:
        return RemoteIterator(self.listStatus(path))

    listLocatedStatus = listStatusIterator

    @java_errors()
    def listFiles(self, path: Path, recursive: bool) -> RemoteIterator:
        top = self._existing(path)
        entries = (self._fs.walk if recursive else self._fs.list)(top.path) if top.is_folder else [top]
        return RemoteIterator(FileStatus(entry) for entry in entries if not entry.is_folder)

    @java_errors()
    def globStatus(self, pattern: Path) -> list[FileStatus] | None:
        """As in Hadoop, a plain path that is missing gives None, and a pattern with no match an empty list."""
        found = [FileStatus(entry) for entry in glob(self._fs, self._place(pattern))]
        return found if found or set("*?[{").intersection(pattern.parts[2]) else None

    @java_errors()
    def getContentSummary(self, path: Path) -> ContentSummary:
        top = self._existing(path)
        return ContentSummary([top, *(self._fs.walk(top.path) if top.is_folder else ())])

    @java_errors()
    def open(self, path: Path) -> FSDataInputStream:
        return FSDataInputStream(self._fs.stream(self._place(path)))

    # Changing

    @java_errors()
    def create(self, path: Path, overwrite: bool = True) -> FSDataOutputStream:
        place = self._place(path)
        if (entry := self._fs.stat(place)) is not None and (entry.is_folder or not overwrite):
            raise os_error(errno.EEXIST, place)
        self._fs.make_folder(parent(place))
        return FSDataOutputStream(self._fs.create(place))

    def createNewFile(self, path: Path) -> bool:
        if self.exists(path):
            return False
        self.create(path).close()
        return True

    @java_errors()
    def mkdirs(self, path: Path) -> bool:
        if self.isFile(path):
            raise os_error(errno.EEXIST, self._place(path))
        self._fs.make_folder(self._place(path))
        return True

    @java_errors()
    def delete(self, path: Path, recursive: bool = True) -> bool:
        """False if nothing is there, or for the root."""
        if (entry := self._stat(path)) is None or parent(entry.path) == entry.path:
            return False
        if entry.is_folder and not recursive and self._fs.list(entry.path):
            raise os_error(errno.ENOTEMPTY, entry.path)
        self._fs.remove(entry.path)
        return True

    @java_errors()
    def rename(self, source: Path, target: Path) -> bool:
        """Into `target`, if that is a folder. False if the new name is taken: nothing is ever replaced."""
        if self._root and not self.exists(source):  # HDFS and the stores say no, where the local one raises
            return False
        old, new = self._existing(source), self._place(target)
        if old.path == new:
            return False
        if self._fs.is_folder(new):
            new = join(new, old.name)
        if new.startswith(join(old.path, "")):
            raise os_error(errno.EINVAL, new, f"{old.path} cannot be moved into itself")
        if self._fs.stat(new) is not None:
            return False
        self._fs.make_folder(parent(new))
        try:
            self._fs.rename(old.path, new)
        except OSError as error:
            if error.errno != errno.EXDEV or self._root:
                raise
            shutil.move(old.path, new)  # to another disk
        return True

    @cached_property
    def _fs(self) -> filesystems.FileSystem:
        return filesystems.filesystem_of(self._root or "/", file_settings(self._conf.settings()))

    @java_errors()
    def _stat(self, path: Path) -> Entry | None:
        return self._fs.stat(self._place(path))

    def _existing(self, path: Path) -> Entry:
        if (entry := self._stat(path)) is None:
            raise os_error(errno.ENOENT, self._place(path), "it does not exist")
        return entry

    def _place(self, path: Path) -> str:
        """In the form that Emberline's file systems take."""
        if not isinstance(path, Path):
            raise TypeError(f"FileSystem takes an org.apache.hadoop.fs.Path, not {type(path).__name__}.")
        scheme, authority, rest = path.parts
        is_here = authority in ("", self._authority or "localhost", self._authority.rpartition(":")[0])
        if scheme.lower() not in ("", self._scheme) or not is_here:
            raise IllegalArgumentException(
                f"Wrong FS: {path}, expected: {self.getUri()}. Use path.getFileSystem(conf) to get the path's own."
            )
        start = "/" if authority else f"/user/{hadoop_user()}" if self._root else filesystems.working_folder()
        return (self._root + posixpath.normpath(posixpath.join(start, rest))).removesuffix("/") or "/"


def _as_path(place: str) -> Path:
    return Path(URI(*filesystems.paths.parts(place)))


class FileStatus(Partial):
    def __init__(self, entry: Entry) -> None:
        self._entry = entry

    def getPath(self) -> Path:
        return _as_path(self._entry.path)

    def getLen(self) -> int:
        return self._entry.size

    def getModificationTime(self) -> int:
        return int(self._entry.modified * 1000)

    def isDirectory(self) -> bool:
        return self._entry.is_folder

    isDir = isDirectory

    def isFile(self) -> bool:
        return not self._entry.is_folder

    def __repr__(self) -> str:
        return f"FileStatus{{path={self.getPath()}; isDirectory={str(self.isDir()).lower()}; length={self.getLen()}}}"

    toString = __repr__


class ContentSummary(Partial):
    def __init__(self, entries: list[Entry]) -> None:
        self._sizes = [entry.size for entry in entries if not entry.is_folder]
        self._folders = len(entries) - len(self._sizes)

    def getLength(self) -> int:
        return sum(self._sizes)

    def getFileCount(self) -> int:
        return len(self._sizes)

    def getDirectoryCount(self) -> int:
        return self._folders


class RemoteIterator(Partial):
    def __init__(self, statuses: Iterable[FileStatus]) -> None:
        self._rest: Iterator[FileStatus] = iter(statuses)
        self._next = next(self._rest, None)

    def hasNext(self) -> bool:
        return self._next is not None

    @java_errors()
    def next(self) -> FileStatus:
        if (status := self._next) is None:
            raise os_error(errno.ENOENT, "", "the listing has no more entries")
        self._next = next(self._rest, None)
        return status
