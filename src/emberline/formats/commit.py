"""Makes a job's output appear whole or not at all.

Each attempt writes a file of its own in a staging folder. The driver then publishes the files of exactly those
attempts whose results it accepted, so a retried, speculative or zombie attempt can add nothing.

On a disk or HDFS, the output is staged in a hidden folder beside it and published by one rename: even if the driver is
killed, the output's name is either complete or free. An object store has no such rename. There the staging folder is
`_temporary` inside the output, which readers pass over and a rerun ignores; the server copies the parts into place,
`_SUCCESS` comes last, and a failure on the way takes them back.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from emberline.config.files import MARK_SUCCESS, VALIDATE_OUTPUT
from emberline.config.setting import Settings
from emberline.errors import OutputExistsError
from emberline.filesystems import FileSystem, filesystem_of, join, parent, qualified, uri
from emberline.formats.output import OutputError, write_file, writing

_TEMPORARY = "_temporary"


class Output:
    """One save. It travels to the tasks, which call `write_attempt`; the rest runs on the driver."""

    def __init__(self, path: object, settings: Settings) -> None:
        self.path = qualified(path, settings)
        self._settings = settings
        token = os.urandom(8).hex()
        with writing(self.path):
            self._by_rename = self._fs.renames_folders
            if self._by_rename:
                self._staging = join(self._nearest_folder(), f".emberline{_TEMPORARY}-{token}")
            else:
                self._staging = join(self.path, f"{_TEMPORARY}/{token}")

    @contextmanager
    def staged(self) -> Iterator[None]:
        """Surrounds the job and its `publish`. However they end, nothing temporary is left."""
        with writing(self.path):
            keep_output = self._refuse_existing()
        try:
            with writing(self.path):
                self._fs.make_folder(join(self._staging, "attempts"))
            yield
            keep_output = True
        finally:
            with suppress(OSError):
                self._clean_up(keep_output)

    def write_attempt(self, attempt: str, chunks: Iterable[bytes], request_commit: Callable[[], None]) -> int:
        """Writes the file of one attempt, and returns its size. If `request_commit` raises, the file is dropped."""

        def all_then_ask() -> Iterator[bytes]:
            yield from chunks
            request_commit()

        with writing(self.path):
            if self._by_rename and self._fs.stat(self._staging) is None:
                raise OutputError(
                    f"Cannot write {self.path}: this task cannot see the folder that the driver made for it. On a "
                    "cluster, save to a shared file system or to S3."
                )
        return write_file(self._fs, self._attempt_path(attempt), all_then_ask(), self.path)

    def publish(self, attempts: Mapping[str, str]) -> None:
        """Makes the output from the attempt that wrote each of its files, by file name."""
        with writing(self.path):
            if not self._refuse_existing() and self._by_rename:
                ready = join(self._staging, "output")
                self._move_in(ready, attempts)
                self._rename_into_place(ready)
            else:
                self._move_in(self.path, attempts)

    @property
    def _fs(self) -> FileSystem:
        return filesystem_of(self.path, self._settings)

    def _attempt_path(self, attempt: str) -> str:
        return join(self._staging, f"attempts/{attempt}")

    def _nearest_folder(self) -> str:
        """Where to stage: on the output's file system, without creating parents that a failure would leave behind."""
        fs, folder = self._fs, parent(self.path) if self._settings[VALIDATE_OUTPUT] else self.path
        while folder != parent(folder) and fs.stat(folder) is None:
            folder = parent(folder)
        return folder

    def _refuse_existing(self) -> bool:
        """Says whether there is a folder that may be saved into."""
        if (entry := self._fs.stat(self.path)) is None:
            return False
        if entry.is_folder and not self._settings[VALIDATE_OUTPUT]:
            return True
        if self._by_rename or not entry.is_folder or any(each.name != _TEMPORARY for each in self._fs.list(self.path)):
            raise self._exists()
        return True

    def _exists(self) -> OutputExistsError:
        return OutputExistsError(
            f"Output directory {uri(self.path)} already exists (FileAlreadyExistsException). Remove it, or save to "
            "another path."
        )

    def _move_in(self, folder: str, attempts: Mapping[str, str]) -> None:
        fs = self._fs
        fs.make_folder(folder)
        overwriting = not self._settings[VALIDATE_OUTPUT]
        if overwriting:
            # Hadoop checks a part against the `.crc` beside it, which an earlier save by Spark has left.
            stale = {"_SUCCESS", *(f".{name}.crc" for name in attempts)}
            for entry in fs.list(folder):
                if entry.name in stale:
                    fs.remove(entry.path)
        targets = {self._attempt_path(attempt): join(folder, name) for name, attempt in attempts.items()}
        try:
            fs.move_all(targets)
            if self._settings[MARK_SUCCESS]:
                write_file(fs, join(folder, "_SUCCESS"), (), self.path)
        except BaseException:
            # A part that replaced an older one is better kept than lost; the missing `_SUCCESS` tells the story.
            with suppress(OSError):
                for entry in () if overwriting else fs.list(folder):
                    if entry.name in attempts:
                        fs.remove(entry.path)
            raise

    def _rename_into_place(self, ready: str) -> None:
        self._fs.make_folder(parent(self.path))
        try:
            self._fs.rename(ready, self.path)
        except FileExistsError:
            raise self._exists() from None

    def _clean_up(self, keep_output: bool) -> None:
        fs = self._fs
        if self._by_rename:
            # Once it is renamed, attempts that are still running can make no new file in it.
            fs.rename(self._staging, self._staging + "-done")
            fs.remove(self._staging + "-done")
            return
        fs.remove(self._staging)
        for folder in (parent(self._staging), *(() if keep_output else (self.path,))):
            if fs.stat(folder) and not fs.list(folder):
                fs.remove(folder)
