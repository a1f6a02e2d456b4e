"""What one process may ask of another's servers. Frames travel as `streams` describes."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from emberline.events.values import Level
from emberline.storage.folder import FileId


class ReadFiles(Struct, frozen=True):
    """To an agent. The answer is this bucket of each file."""

    files: Sequence[FileId]
    bucket: int = 0


class CopyFile(Struct, frozen=True):
    """To an agent. The answer is the file's bytes, index and all, cut into frames."""

    file: FileId


class GetBlock(Struct, frozen=True):
    """To an executor or the driver. The answer is the block, as one file."""

    block: str


class PutReplica(Struct, frozen=True):
    """To an executor, followed by the block as one file. The answer is whether it is now held there."""

    block: str
    level: Level
