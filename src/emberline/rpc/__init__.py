"""Authenticated, framed connections between Emberline's processes. Every failure here is an `OSError`."""

from emberline.rpc.addresses import Address, describe
from emberline.rpc.connection import Connection, connect
from emberline.rpc.credentials import Credentials, Tls
from emberline.rpc.encoding import compact
from emberline.rpc.frames import MAX_FRAME_BYTES, ConnectionClosedError, Decoder, ProtocolError, encode
from emberline.rpc.handshake import AuthenticationError
from emberline.rpc.listener import Listener

__all__ = [
    "MAX_FRAME_BYTES",
    "Address",
    "AuthenticationError",
    "Connection",
    "ConnectionClosedError",
    "Credentials",
    "Decoder",
    "Listener",
    "ProtocolError",
    "Tls",
    "compact",
    "connect",
    "describe",
    "encode",
]
