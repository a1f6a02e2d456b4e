"""The two servers, as handlers for a `Listener`.

Files are served by the agent, which runs no user code: a task that holds the GIL cannot hold up a fetch, and a map
output outlives its executor. Only an executor can serve its memory.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from emberline.errors import DamagedDataError
from emberline.rpc import Connection, ProtocolError
from emberline.storage.files import read_bucket, read_whole
from emberline.storage.requests import CopyFile, GetBlock, PutReplica, ReadFiles
from emberline.storage.streams import Incoming, send_files

if TYPE_CHECKING:
    from emberline.storage.folder import HostFolder
    from emberline.storage.manager import BlockManager


def serve_files(folder: HostFolder, connection: Connection) -> None:
    while True:
        match connection.receive():
            case ReadFiles(files, bucket):
                send_files(connection, (read_bucket(folder, file, bucket) for file in files))
            case CopyFile(file):
                send_files(connection, [read_whole(folder, file)])
            case other:
                raise ProtocolError(f"a file server cannot answer {type(other).__name__}")


def serve_blocks(blocks: BlockManager, connection: Connection) -> None:
    while True:
        match connection.receive():
            case GetBlock(block):
                send_files(connection, [blocks.export(block)])
            case PutReplica(block, level):
                frames = Incoming(connection).next_file()
                held = blocks.accept_replica(block, level, frames)
                with suppress(DamagedDataError):
                    deque(frames, maxlen=0)  # what a refusal left unread
                connection.send(held)
            case other:
                raise ProtocolError(f"a block server cannot answer {type(other).__name__}")
