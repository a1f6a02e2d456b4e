"""How the frames of several files cross one connection.

Each message is a batch of items: a frame, `None` for the end of a file, or a text that says why a file ends early.
Small files share a message, and a large one is never in memory whole. A file that stops without its end is an error.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from emberline.errors import DamagedDataError
from emberline.storage.frames import Sealed

if TYPE_CHECKING:
    from emberline.rpc import Connection

_Item = Sealed | str | None
_BATCH_BYTES = 256 * 1024


def send_files(connection: Connection, files: Iterable[Iterable[Sealed]]) -> None:
    batch: list[_Item] = []
    size = 0
    for frames in files:
        try:
            for frame in frames:
                batch.append(frame)
                size += len(frame[0])
                if size >= _BATCH_BYTES:
                    connection.send(batch)
                    batch, size = [], 0
            batch.append(None)
        except DamagedDataError as error:
            batch.append(str(error))
    connection.send(batch)


class Incoming:
    """The receiving end of `send_files`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._items: list[_Item] = []  # last first

    def next_file(self) -> Iterator[Sealed]:
        while True:
            while not self._items:
                self._items = self._connection.receive()[::-1]
            item = self._items.pop()
            if item is None:
                return
            if isinstance(item, str):
                raise DamagedDataError(item)
            yield item
