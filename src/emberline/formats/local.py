"""The local file system, and the choice between it and a remote one."""

from __future__ import annotations

import os
import stat

from emberline.config.setting import Settings
from emberline.formats.filesystem import Entry, FileSystem, Readable, Writable, is_local, join


class LocalFileSystem:
    def stat(self, path: str) -> Entry | None:
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(path, found.st_size, stat.S_ISDIR(found.st_mode))

    def list(self, folder: str) -> list[Entry]:
        entries = (self.stat(join(folder, name)) for name in sorted(os.listdir(folder)))
        return [entry for entry in entries if entry]

    def open(self, path: str) -> Readable:
        return open(path, "rb")

    def create(self, path: str) -> Writable:
        return open(path, "wb")

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        import shutil

        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.unlink(path)


def filesystem_of(path: str, settings: Settings) -> FileSystem:
    if is_local(path):
        return LocalFileSystem()
    from emberline.formats.remote import RemoteFileSystem

    return RemoteFileSystem(path, settings)
