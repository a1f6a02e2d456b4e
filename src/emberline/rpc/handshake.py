"""Mutual proof of the application's secret.

Each side sends a random challenge and answers the other's with an HMAC, so the secret never travels and a recorded
answer is useless. The answers name their role, so neither can be reflected. Every step has a fixed size and the whole
has one deadline: nothing that a stranger sends is parsed, let alone unpickled.
"""

from __future__ import annotations

import hmac
import os
import socket
import time

from emberline.rpc.credentials import Credentials
from emberline.rpc.frames import ConnectionClosedError

_GREETING = b"emberline/1\n"
_CHALLENGE_BYTES = 32
_PROOF_BYTES = 32


class AuthenticationError(ConnectionError):
    """The other end did not prove that it belongs to this application."""


def secure(sock: socket.socket, credentials: Credentials, timeout_s: float, *, server: bool) -> socket.socket:
    """Takes over `sock`, and returns a socket whose other end has proved the secret."""
    deadline = time.monotonic() + timeout_s
    try:
        sock.settimeout(timeout_s)
        if credentials.tls and sock.family != socket.AF_UNIX:
            from emberline.rpc.tls import tunnel

            sock = tunnel(sock, credentials.tls, server=server)
        (_challenge if server else _answer)(sock, credentials.secret, deadline)
    except BaseException:
        sock.close()
        raise
    return sock


def _challenge(sock: socket.socket, secret: bytes, deadline: float) -> None:
    ours = os.urandom(_CHALLENGE_BYTES)
    sock.sendall(_GREETING + ours)
    reply = _read(sock, _CHALLENGE_BYTES + _PROOF_BYTES, deadline)
    challenges = ours + reply[:_CHALLENGE_BYTES]
    if not hmac.compare_digest(reply[_CHALLENGE_BYTES:], _proof(secret, b"client", challenges)):
        raise AuthenticationError("the client does not know this application's secret")
    sock.sendall(_proof(secret, b"server", challenges))


def _answer(sock: socket.socket, secret: bytes, deadline: float) -> None:
    greeting = _read(sock, len(_GREETING) + _CHALLENGE_BYTES, deadline)
    if not greeting.startswith(_GREETING):
        raise AuthenticationError("what listens there is not Emberline, or is another version of it")
    ours = os.urandom(_CHALLENGE_BYTES)
    challenges = greeting[len(_GREETING) :] + ours
    sock.sendall(ours + _proof(secret, b"client", challenges))
    try:
        proof = _read(sock, _PROOF_BYTES, deadline)
    except ConnectionClosedError:
        raise AuthenticationError("the server refused this application's secret") from None
    if not hmac.compare_digest(proof, _proof(secret, b"server", challenges)):
        raise AuthenticationError("the server does not know this application's secret")


def _proof(secret: bytes, role: bytes, challenges: bytes) -> bytes:
    return hmac.digest(secret, role + challenges, "sha256")


def _read(sock: socket.socket, length: int, deadline: float) -> bytes:
    """Unlike a socket's timeout, the deadline is not renewed by each byte that trickles in."""
    data = b""
    while len(data) < length:
        sock.settimeout(max(deadline - time.monotonic(), 1e-6))
        part = sock.recv(length - len(data))
        if not part:
            raise ConnectionClosedError("the other end closed the connection during the handshake")
        data += part
    return data
