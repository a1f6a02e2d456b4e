"""Opens the UI's listening socket, and refuses to expose it without a token."""

from __future__ import annotations

import errno
import socket

from emberline.errors import SettingError

MIN_TOKEN_LENGTH = 16
_PORTS_TO_TRY = 17


def is_loopback(address: str) -> bool:
    """Whether a numeric address, as `getsockname` gives it, is reachable from this machine only."""
    return address.startswith("127.") or address == "::1"


def listen(host: str, port: int, token: str | None, *, token_option: str) -> socket.socket:
    """Listens on `port`, or on the next free one. `token_option` is how the user would set a token."""
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise SettingError(f"{token_option} is too easy to guess: use {MIN_TOKEN_LENGTH} or more random characters.")
    try:
        # Bytes, because resolving a str imports the IDNA codec, which start-up has no time for.
        family, _, _, _, resolved = socket.getaddrinfo(host.strip("[]").encode(), None, type=socket.SOCK_STREAM)[0]
        address = str(resolved[0])
        if token is None and not is_loopback(address):
            raise SettingError(
                f"A UI on {host!r} could be reached from other machines, so it needs a token. "
                f"Set {token_option} to a secret, or listen on 127.0.0.1."
            )
        listener = _first_free(family, address, port)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for an ACK
        return listener
    except OSError as error:
        raise SettingError(
            f"The UI cannot listen on {host!r}, port {port}: {error.strerror}. "
            "Use an address of this machine and a port above 1023."
        ) from None


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    if address in ("0.0.0.0", "::"):
        address = socket.gethostname()
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _first_free(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    for candidate in range(port, min(port + _PORTS_TO_TRY, 65536)):
        try:
            return socket.create_server((address, candidate), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    # A crowded range is no reason to fail an application.
    return socket.create_server((address, 0), family=family)
