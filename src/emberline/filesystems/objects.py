"""What object stores share. A folder is only the start of some names, and a move is a copy on the server."""

from __future__ import annotations

import errno
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress

from emberline.config import stores
from emberline.config.files import HADOOP, REMOTE_BLOCK_SIZE
from emberline.config.setting import Setting, Settings
from emberline.errors import SettingError
from emberline.filesystems.base import Entry, os_error
from emberline.filesystems.generic import FsspecFileSystem
from emberline.filesystems.parallel import in_parallel
from emberline.filesystems.paths import parent, parts
from emberline.filesystems.streams import as_os_error


class ObjectStore(FsspecFileSystem):
    """The libraries' own `makedirs` and `rmdir` are never called, because they make and delete buckets."""

    def make_folder(self, path: str) -> None:
        pass

    def move(self, source: str, target: str) -> None:
        self._move_files([self._file(source, self.stat(source))], {source: target})

    def move_all(self, targets: Mapping[str, str]) -> None:
        listed = {entry.path: entry for folder in set(map(parent, targets)) for entry in self.list(folder)}
        self._move_files([self._file(source, listed.get(source)) for source in targets], targets)

    def remove(self, path: str) -> None:
        if (entry := self.stat(path)) is None:
            return
        entries = [entry, *self.walk(path)] if entry.is_folder else [entry]
        with as_os_error():
            self._delete([self._native(each.path) for each in entries if not each.is_folder])
            for folder in reversed(entries):
                if folder.is_folder and parts(folder.path)[2] != "/":
                    self._delete_marker(self._native(folder.path))

    @abstractmethod
    def _copy(self, source: str, target: str, size: int) -> None:
        """Returns when the copy is complete."""

    @abstractmethod
    def _delete_marker(self, folder: str) -> None:
        """Deletes the empty object, if any, that stands for a folder."""

    def _delete(self, objects: Sequence[str]) -> None:
        def delete(name: str) -> None:
            with suppress(FileNotFoundError):
                self._fs.rm_file(name)

        in_parallel(delete, objects)

    def _move_files(self, files: Sequence[Entry], targets: Mapping[str, str]) -> None:
        def copy(file: Entry) -> None:
            self._copy(self._native(file.path), self._native(targets[file.path]), file.size)

        with as_os_error():
            in_parallel(copy, files)
            self._delete([self._native(file.path) for file in files])

    def _file(self, path: str, entry: Entry | None) -> Entry:
        if entry is None:
            raise os_error(errno.ENOENT, path)
        return entry

    def _native(self, path: str) -> str:
        return path.partition("://")[2]


def block_size(own: Setting[int], settings: Settings) -> int:
    """The setting for all remote files comes before a store's own default."""
    return settings[own if own in settings or REMOTE_BLOCK_SIZE not in settings else REMOTE_BLOCK_SIZE]


def refuse_settings(settings: Settings, starts: tuple[str, ...], store: str) -> None:
    """A setting that bears on security is honoured or refused, and never passed over."""
    for key, value in settings.raw.items():
        if key.removeprefix(HADOOP).startswith(starts) and value.strip().lower() not in ("", "false"):
            raise SettingError(
                f"Emberline cannot honour {key}, and will not use {store} without the protection that it asks for. "
                "To do without it, set it to an empty string."
            )


def refuse_key_stores(settings: Settings, store: str) -> None:
    """For when no key is given: it may be in a Java key store, and the host's own identity must not take its place."""
    refuse_settings(settings, (stores.KEY_STORES.key.removeprefix(HADOOP),), store)
