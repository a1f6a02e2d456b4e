"""Where a process listens, and the plain sockets that reach it."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable

Address = str | tuple[str, int]
"""The path of a Unix socket, or a TCP host and port."""

_MAX_UNIX_PATH_BYTES = 103


def describe(address: Address) -> str:
    if isinstance(address, str):
        return address
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def open_socket(address: Address, timeout_s: float) -> socket.socket:
    sock, target = _socket_for(address)
    try:
        sock.settimeout(timeout_s)
        _at(target, sock.connect)
        send_promptly(sock)
    except BaseException:
        sock.close()
        raise
    return sock


def listen(address: Address) -> tuple[socket.socket, Address]:
    """A listening socket and its address, with port 0 replaced by the port that was chosen."""
    sock, target = _socket_for(address)
    try:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        _at(target, sock.bind)
        if isinstance(address, str):
            os.chmod(address, 0o600)
        sock.listen(socket.SOMAXCONN)
    except BaseException:
        sock.close()
        raise
    return sock, address if isinstance(address, str) else (address[0], sock.getsockname()[1])


def send_promptly(sock: socket.socket) -> None:
    if sock.family != socket.AF_UNIX:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _socket_for(address: Address) -> tuple[socket.socket, Address]:
    if isinstance(address, str):
        return socket.socket(socket.AF_UNIX), address
    return socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET), address


def _at(address: Address, action: Callable[[Address], None]) -> None:
    """Binds or connects. A socket's path is limited to about 100 bytes; on Linux a longer one goes by its folder."""
    if not isinstance(address, str) or len(os.fsencode(address)) <= _MAX_UNIX_PATH_BYTES or sys.platform != "linux":
        action(address)
        return
    folder, name = os.path.split(address)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        action(f"/proc/self/fd/{descriptor}/{name}")
    finally:
        os.close(descriptor)
