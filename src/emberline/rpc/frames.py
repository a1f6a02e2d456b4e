"""The wire format.

A message is one or more frames. A frame is a 4-byte big-endian header and at most `MAX_FRAME_BYTES` of payload. The
header's low 31 bits are the payload's length; its top bit says that the message goes on in the next frame. So a
receiver never sets aside more than one frame's worth of memory on the word of a header.
"""

from __future__ import annotations

import socket
from collections.abc import Iterator
from struct import Struct
from typing import Any

from emberline.rpc import encoding

MAX_FRAME_BYTES = 16 * 1024 * 1024
HEADER = Struct("!I")
_MORE = 1 << 31

Buffer = bytes | bytearray | memoryview


class ConnectionClosedError(ConnectionError):
    """The other end has gone."""


class ProtocolError(ConnectionError):
    """The other end sent something that is not a frame."""


def split(payload: Buffer) -> Iterator[Buffer]:
    """Headers and payloads in turn, without copying."""
    view = memoryview(payload)
    while len(view) > MAX_FRAME_BYTES:
        yield HEADER.pack(MAX_FRAME_BYTES | _MORE)
        yield view[:MAX_FRAME_BYTES]
        view = view[MAX_FRAME_BYTES:]
    yield HEADER.pack(len(view))
    yield view


def encode(message: object) -> bytes:
    """The bytes that `Connection.send` would write, for a caller that does its own writing."""
    payload = encoding.dumps(message)
    if len(payload) <= MAX_FRAME_BYTES:
        return HEADER.pack(len(payload)) + payload
    return b"".join(split(payload))


def parse_header(data: Buffer, offset: int = 0) -> tuple[int, bool]:
    """A frame's length, and whether another frame of the same message follows."""
    (word,) = HEADER.unpack_from(data, offset)
    length = word & ~_MORE
    if length > MAX_FRAME_BYTES:
        raise ProtocolError(f"a frame of {length} bytes was announced, and the limit is {MAX_FRAME_BYTES}")
    return length, word >= _MORE


def read_exactly(sock: socket.socket, length: int) -> bytes:
    parts = []
    while length:
        part = sock.recv(length, socket.MSG_WAITALL)
        if not part:
            raise ConnectionClosedError("the other end closed the connection")
        parts.append(part)
        length -= len(part)
    return b"".join(parts)  # a single part is returned as it is


class Decoder:
    """Turns bytes, however they were cut, back into messages. It unpickles: feed it only authenticated peers' bytes."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._frames: list[bytes] = []

    def feed(self, data: Buffer) -> list[Any]:
        """The messages that `data` completes."""
        if not self._pending and not self._frames and HEADER.size < len(data) <= MAX_FRAME_BYTES:
            (length,) = HEADER.unpack_from(data)
            if length == len(data) - HEADER.size:  # one whole message, as most reads are
                return [encoding.loads(bytes(data[HEADER.size :]))]
        self._pending += data
        messages = []
        start = 0
        with memoryview(self._pending) as view:
            while len(view) - start >= HEADER.size:
                length, more = parse_header(view, start)
                end = start + HEADER.size + length
                if end > len(view):
                    break
                self._frames.append(bytes(view[end - length : end]))
                start = end
                if not more:
                    frames, self._frames = self._frames, []
                    messages.append(encoding.loads(b"".join(frames)))
        del self._pending[:start]
        return messages
