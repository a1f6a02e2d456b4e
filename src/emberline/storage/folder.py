"""The layout of a host's scratch folder, which its agent and its executors share.

    blocks-<executor id>/<block>
    blocks-shared/<broadcast>
    maps-<shuffle id>/shuffle_<shuffle id>_<map index>_<task id>

Whatever is removed together lies together, so a removal never has to search.
"""

from __future__ import annotations

import contextlib
import os

FileId = tuple[str, str]
"""A subfolder, and a name in it."""


def block_file(executor_id: str, block: str) -> FileId:
    return f"blocks-{executor_id}", block


def shared_file(owner: str) -> FileId:
    return "blocks-shared", owner


def map_file(shuffle_id: int, map_index: int, task_id: int) -> FileId:
    return f"maps-{shuffle_id}", f"shuffle_{shuffle_id}_{map_index}_{task_id}"


class HostFolder:
    def __init__(self, path: str) -> None:
        self.path = path

    def path_of(self, file: FileId) -> str:
        """Every path is made here, and names arrive over the network: one that could lead elsewhere is refused."""
        subfolder, name = file
        relative = f"{subfolder}/{name}"
        if (
            relative.count("/") != 1
            or "\0" in relative
            or not subfolder.startswith(("blocks-", "maps-"))
            or name in ("", ".", "..")
        ):
            raise PermissionError(f"{relative!r} is not the name of a block or map output")
        return f"{self.path}/{relative}"

    def create(self, file: FileId, flags: int = os.O_WRONLY | os.O_TRUNC) -> int:
        """A descriptor, by default for writing the file from its start."""
        path = self.path_of(file)
        flags |= os.O_CREAT | os.O_NOFOLLOW
        try:
            return os.open(path, flags, 0o600)
        except FileNotFoundError:
            if not os.path.isdir(self.path):
                os.makedirs(self.path, 0o700, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.mkdir(f"{self.path}/{file[0]}", 0o700)
            return os.open(path, flags, 0o600)

    def remove(self, file: FileId) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path_of(file))

    def remove_shuffle(self, shuffle_id: int) -> None:
        self._remove_beside(map_file(shuffle_id, 0, 0))

    def remove_executor(self, executor_id: str) -> None:
        """Removes a dead executor's blocks. Its map outputs stay."""
        self._remove_beside(block_file(executor_id, "any"))

    def _remove_beside(self, file: FileId) -> None:
        with contextlib.suppress(OSError):
            subfolder = os.path.dirname(self.path_of(file))
            for name in os.listdir(subfolder):
                self.remove((file[0], name))
            os.rmdir(subfolder)
