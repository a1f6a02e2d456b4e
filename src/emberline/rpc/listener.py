"""Accepts connections, and gives each one that proves the secret a thread.

The accepting thread never reads from a client, so garbage or silence holds up nobody else. Strangers cannot pile up
either: a handshake has a deadline, and when too many are under way the oldest is cut off.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Self

from emberline.rpc.addresses import Address, listen, send_promptly
from emberline.rpc.connection import HANDSHAKE_TIMEOUT_S, Connection, establish
from emberline.rpc.credentials import Credentials

MAX_HANDSHAKES = 128
_ACCEPT_RETRY_S = 0.05


class Listener:
    """Listens from construction, and accepts from `start`.

    `handler` runs on the connection's own thread. By default the connection is closed when it returns or when the
    listener closes, and an `OSError` from it just ends the connection. With `hand_over`, the handler keeps it.
    """

    def __init__(
        self,
        address: Address,
        credentials: Credentials,
        handler: Callable[[Connection], object],
        *,
        hand_over: bool = False,
        handshake_timeout_s: float = HANDSHAKE_TIMEOUT_S,
    ) -> None:
        self._socket, self.address = listen(address)
        self._socket.setblocking(False)
        self._credentials = credentials
        self._handler = handler
        self._hand_over = hand_over
        self._handshake_timeout_s = handshake_timeout_s
        self._lock = threading.Lock()
        self._strangers: list[socket.socket] = []  # oldest first
        self._served: set[Connection] = set()
        self._closed = threading.Event()
        self._wake, self._woken = socket.socketpair()
        self._thread: threading.Thread | None = None

    def start(self) -> Self:
        """May be called in a forked child, where Python 3.13 would refuse to start a thread that the parent made."""
        self._thread = threading.Thread(target=self._accept_all, name="emberline-listener", daemon=True)
        self._thread.start()
        return self

    def close(self) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._closed.set()
            for sock in self._strangers:
                _cut_off(sock)
            for connection in self._served:
                connection.interrupt()
        self._wake.send(b"\0")
        if self._thread and self._thread.is_alive():
            self._thread.join()
        for sock in (self._socket, self._wake, self._woken):
            sock.close()
        if isinstance(self.address, str):
            with contextlib.suppress(OSError):
                os.unlink(self.address)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accept_all(self) -> None:
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        while poll.poll() and not self._closed.is_set():
            try:
                self._accept()
            except BlockingIOError:
                continue
            except (OSError, RuntimeError):  # out of descriptors or threads, which may pass
                self._closed.wait(_ACCEPT_RETRY_S)

    def _accept(self) -> None:
        sock, _ = self._socket.accept()
        threading.Thread(target=self._serve, args=(sock,), name="emberline-connection", daemon=True).start()

    def _serve(self, sock: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection = self._admit(sock)
            if self._hand_over:
                self._handler(connection)
                return
            try:
                with self._lock:
                    self._served.add(connection)
                if not self._closed.is_set():
                    self._handler(connection)
            finally:
                with self._lock:
                    self._served.discard(connection)
                connection.close()

    def _admit(self, sock: socket.socket) -> Connection:
        with sock, self._as_stranger(sock):
            send_promptly(sock)
            # TLS detaches the socket that it is given, so it gets a duplicate and `sock` can still cut it off.
            return establish(sock.dup(), self._credentials, self._handshake_timeout_s, server=True)

    @contextlib.contextmanager
    def _as_stranger(self, sock: socket.socket) -> Iterator[None]:
        with self._lock:
            self._strangers.append(sock)
            if self._closed.is_set() or len(self._strangers) > MAX_HANDSHAKES:
                _cut_off(self._strangers.pop(0))
        try:
            yield
        finally:
            with self._lock:
                if sock in self._strangers:
                    self._strangers.remove(sock)


def _cut_off(sock: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
