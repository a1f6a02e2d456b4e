"""A blocking connection to a process that has proved the secret."""

from __future__ import annotations

import contextlib
import socket
import threading
from typing import Any, Self

from emberline.rpc import encoding
from emberline.rpc.addresses import Address, open_socket
from emberline.rpc.credentials import Credentials
from emberline.rpc.frames import HEADER, Buffer, parse_header, read_exactly, split
from emberline.rpc.handshake import secure

HANDSHAKE_TIMEOUT_S = 20.0
_COPY_BELOW_BYTES = 32 * 1024  # up to here, joining header and payload costs less than a second system call


class Connection:
    """Any number of threads may send, and one may receive.

    It never reads ahead, so `socket` can be handed to a selector and a `Decoder` between any two messages. After a
    send or receive that raised, for whatever reason, the stream may be mid-message: close it.
    """

    def __init__(self, sock: socket.socket, local_host: str | None = None) -> None:
        self.socket = sock
        self.local_host = local_host  # over TCP, the IP address by which the other end reaches this one
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        self.send_bytes(encoding.dumps(message))

    def receive(self) -> Any:
        return encoding.loads(self.receive_bytes())

    def send_bytes(self, payload: Buffer) -> None:
        with self._sending:
            if len(payload) < _COPY_BELOW_BYTES:
                self.socket.sendall(HEADER.pack(len(payload)) + payload)
            else:
                for part in split(payload):
                    self.socket.sendall(part)

    def receive_bytes(self) -> bytes:
        frames = []
        more = True
        while more:
            length, more = parse_header(read_exactly(self.socket, HEADER.size))
            frames.append(read_exactly(self.socket, length))
        return b"".join(frames)

    def set_timeout(self, seconds: float | None) -> None:
        """How long a send or receive may go without progress before it raises `TimeoutError`."""
        self.socket.settimeout(seconds)

    def fileno(self) -> int:
        return self.socket.fileno()

    def interrupt(self) -> None:
        """Ends the connection and wakes any thread that is blocked on it, which is left to close it."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.interrupt()
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(address: Address, credentials: Credentials, timeout_s: float = HANDSHAKE_TIMEOUT_S) -> Connection:
    """`timeout_s` bounds connecting and the handshake. The connection itself starts with no timeout."""
    return establish(open_socket(address, timeout_s), credentials, timeout_s, server=False)


def establish(sock: socket.socket, credentials: Credentials, timeout_s: float, *, server: bool) -> Connection:
    local_host = None if sock.family == socket.AF_UNIX else sock.getsockname()[0]
    sock = secure(sock, credentials, timeout_s, server=server)
    sock.settimeout(None)
    return Connection(sock, local_host)
