"""One executor's blocks on disk. A file appears under its block's name only when it is complete."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from emberline.events.values import Level
from emberline.storage.files import FileWriter, read_bucket
from emberline.storage.folder import FileId, HostFolder, block_file
from emberline.storage.frames import Sealed, check

_KEPT_WHILE_CHECKING_BYTES = 8 * 1024**2


class DiskBlock(NamedTuple):
    level: Level
    size: int


class DiskStore:
    def __init__(self, folder: HostFolder, executor_id: str) -> None:
        self.blocks: dict[str, DiskBlock] = {}
        self._folder = folder
        self._executor_id = executor_id
        self._serials = itertools.count()

    def put(self, block: str, level: Level, frames: Iterable[Sealed]) -> int:
        """The file's size. If `frames` or the disk raises, nothing is left behind."""
        path = self._folder.path_of(self._file(block))
        draft, size = self._draft(block, frames)
        try:
            os.rename(self._folder.path_of(draft), path)
            self.blocks[block] = DiskBlock(level, size)
        except BaseException:
            self._folder.remove(draft)
            self.remove(block)
            raise
        return size

    def read(self, block: str) -> Iterator[Sealed]:
        """The frames of a block, none of them before all have passed their checksums.

        Once a task has consumed a record it is too late to recompute the block instead.
        """
        kept: list[Sealed] = []
        size = 0
        for frame in read_bucket(self._folder, self._file(block)):
            size += len(check(frame)[0])
            if size <= _KEPT_WHILE_CHECKING_BYTES:
                kept.append(frame)
        return iter(kept) if size <= _KEPT_WHILE_CHECKING_BYTES else self.stream(block)

    def stream(self, block: str) -> Iterator[Sealed]:
        """The frames of a block, unchecked. The file is opened now, so it survives the block's removal."""
        return _started(read_bucket(self._folder, self._file(block)))

    def spool(self, block: str, frames: Iterable[Sealed]) -> Iterator[Sealed]:
        """Takes in all of `frames` and gives them back, by way of a file that has no name once this returns."""
        draft, _ = self._draft(block, frames, renamed=False)
        try:
            return _started(read_bucket(self._folder, draft))
        finally:
            self._folder.remove(draft)

    def remove(self, block: str) -> None:
        self.blocks.pop(block, None)
        self._folder.remove(self._file(block))

    def _draft(self, block: str, frames: Iterable[Sealed], renamed: bool = True) -> tuple[FileId, int]:
        draft = self._file(f"draft-{next(self._serials)}-{block}")
        writer = FileWriter(self._folder, draft, block if renamed else None)
        try:
            for frame in frames:
                writer.append(0, frame)
            writer.finish()
        except BaseException:
            writer.abort()
            raise
        return draft, writer.size

    def _file(self, block: str) -> FileId:
        return block_file(self._executor_id, block)


def _started(frames: Iterator[Sealed]) -> Iterator[Sealed]:
    return itertools.chain(list(itertools.islice(frames, 1)), frames)
