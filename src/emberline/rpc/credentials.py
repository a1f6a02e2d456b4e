"""What a process needs in order to connect to others of its application."""

from __future__ import annotations

import os

from msgspec import Struct


class Tls(Struct, frozen=True):
    """Paths of PEM files. Both ends show `certificate`, and accept only certificates that `authority` signed."""

    certificate: str
    private_key: str
    authority: str


class Credentials(Struct, frozen=True):
    """What it takes to join one application. `tls` applies to TCP connections only."""

    secret: bytes
    tls: Tls | None = None

    @classmethod
    def generate(cls, tls: Tls | None = None) -> Credentials:
        return cls(os.urandom(32), tls)

    def __repr__(self) -> str:
        return f"Credentials(secret=<hidden>, tls={self.tls!r})"
