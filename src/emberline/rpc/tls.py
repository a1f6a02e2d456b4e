"""Encryption between hosts.

A TLS socket can neither be shared by a reading and a writing thread nor be trusted to a selector, and the engine does
both. So one thread owns each TLS socket and relays to a local socket pair, whose other end behaves like any plain one.
"""

from __future__ import annotations

import contextlib
import functools
import select
import socket
import ssl
import threading

from emberline.rpc.credentials import Tls

_RELAY_BYTES = 256 * 1024
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def tunnel(sock: socket.socket, tls: Tls, *, server: bool) -> socket.socket:
    """Takes over `sock`, and returns a plain socket whose bytes cross it encrypted."""
    encrypted = context(tls, server).wrap_socket(sock, server_side=server)
    inner, outer = socket.socketpair()
    threading.Thread(target=_relay, args=(encrypted, inner), name="emberline-tls", daemon=True).start()
    return outer


@functools.cache
def context(tls: Tls, server: bool) -> ssl.SSLContext:
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    made.minimum_version = ssl.TLSVersion.TLSv1_3
    made.check_hostname = False  # nodes come and go under any address; the authority's signature admits them
    made.verify_mode = ssl.CERT_REQUIRED
    try:
        made.load_cert_chain(tls.certificate, tls.private_key, password=b"")
        made.load_verify_locations(tls.authority)
    except OSError as error:
        files = f"{tls.certificate}, {tls.private_key} and {tls.authority}"
        raise OSError(f"TLS needs {files} to be readable, unencrypted PEM files on every node: {error}") from None
    return made


class _Flow:
    """One direction of the relay. It reads only when it has passed on all that it read before."""

    def __init__(self, source: socket.socket, sink: socket.socket) -> None:
        self.source = source
        self.sink = sink
        self.held = memoryview(b"")

    def step(self) -> bool:
        """Whether any bytes moved."""
        try:
            if not self.held:
                self.held = memoryview(self.source.recv(_RELAY_BYTES))
                if not self.held:
                    raise EOFError
            self.held = self.held[self.sink.send(self.held) :]
        except _WOULD_BLOCK:
            return False
        return True


def _relay(encrypted: socket.socket, plain: socket.socket) -> None:
    flows = _Flow(encrypted, plain), _Flow(plain, encrypted)
    with encrypted, plain, contextlib.suppress(EOFError, OSError):
        encrypted.setblocking(False)
        plain.setblocking(False)
        while True:
            if not sum(flow.step() for flow in flows):
                _wait(flows)


def _wait(flows: tuple[_Flow, _Flow]) -> None:
    wanted: dict[socket.socket, int] = {}
    for flow in flows:
        sock, event = (flow.sink, select.POLLOUT) if flow.held else (flow.source, select.POLLIN)
        wanted[sock] = wanted.get(sock, 0) | event
    poll = select.poll()
    for sock, events in wanted.items():
        poll.register(sock, events)
    poll.poll()
