"""Sail's process. It serves the Unix socket that the driver hands it, until its standard input ends.

Sail listens only on a TCP port, has no authentication, and runs any Python that it is sent. So the port is sealed with
TCP's signature option (RFC 2385): the kernel drops every segment that is not signed with a key that only this process
knows. The Unix socket, which is in a private folder, is relayed to the port. Unlike a network namespace, this needs no
privilege, and leaves Sail and UDFs free to reach buckets and services.
"""

from __future__ import annotations

import os
import socket
import struct
import sys
from contextlib import suppress
from importlib import import_module
from threading import Thread
from typing import Any

import psutil

_TCP_MD5SIG_EXT, _BY_PREFIX = 32, 1
_CORE_MODULES = ("broadcast", "context", "files", "rdd", "status")


def main(descriptor: int) -> None:
    from pysail.spark import SparkConnectServer

    _complete_pyspark()
    server, key = SparkConnectServer("127.0.0.1", 0), os.urandom(32)
    server.start(background=True)
    try:
        _seal(server.listening_address, key)
    except OSError as error:
        key = b""
        print(
            f"Warning: Sail's port, {server.listening_address[1]} on loopback, cannot be closed to the other users of "
            f"this machine ({error}). They could run code as you. On a shared machine, set spark.remote to a server "
            "that has authentication.",
            file=sys.stderr,
        )
    Thread(target=_relay, args=(socket.socket(fileno=descriptor), server.listening_address, key), daemon=True).start()
    sys.stdin.buffer.read()
    sys.stdout.flush()
    os._exit(0)


def _complete_pyspark() -> None:
    """Sail needs the client as it is. The module that defines a UDF may import the core as well."""
    pyspark = import_module("pyspark")

    def core_name(name: str) -> Any:
        if name == "core" or name.startswith("__"):  # the client looks for `core` to learn whether it has a JVM
            raise AttributeError(name)
        return getattr(import_module("emberline"), name)

    for name in _CORE_MODULES:
        sys.modules.setdefault(f"pyspark.{name}", import_module(f"emberline.{name}"))
    vars(pyspark)["__getattr__"] = core_name


def _seal(address: tuple[str, int], key: bytes) -> None:
    if sys.platform != "linux":
        raise OSError("only Linux can")
    (listener,) = [each for each in _sockets_at(address) if each.status == psutil.CONN_LISTEN]
    with socket.socket(fileno=os.dup(listener.fd)) as port:
        _sign(port, key)
        waiting = struct.unpack_from("=I", port.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 32), 24)[0]
    if waiting or len(_sockets_at(address)) > 1:
        print("Something connected to Sail's port before it was sealed, so Sail has stopped.", file=sys.stderr)
        os._exit(1)


def _sockets_at(address: tuple[str, int]) -> list[Any]:
    process = psutil.Process()
    connections = getattr(process, "net_connections", None) or process.connections
    return [each for each in connections("tcp4") if tuple(each.laddr) == tuple(address)]


def _sign(endpoint: socket.socket, key: bytes) -> None:
    """For every peer: the prefix has length 0."""
    option = struct.pack("=H126xBBHi80s", socket.AF_INET, _BY_PREFIX, 0, len(key), 0, key)
    endpoint.setsockopt(socket.IPPROTO_TCP, _TCP_MD5SIG_EXT, option)


def _relay(listener: socket.socket, address: tuple[str, int], key: bytes) -> None:
    while True:
        Thread(target=_serve, args=(listener.accept()[0], address, key), daemon=True).start()


def _serve(outer: socket.socket, address: tuple[str, int], key: bytes) -> None:
    with outer, socket.socket() as inner:
        if key:
            _sign(inner, key)
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        inner.connect(address)
        answers = Thread(target=_copy, args=(inner, outer), daemon=True)
        answers.start()
        _copy(outer, inner)
        answers.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    buffer = memoryview(bytearray(1 << 20))
    with suppress(OSError):
        while count := source.recv_into(buffer):
            target.sendall(buffer[:count])
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    main(int(sys.argv[1]))
