"""Pooled connections to other processes' block and file servers.

A connection returns to the pool only after an exchange that ran to its end. One that was abandoned, for an error, a
kill or a reader that lost interest, is closed, so no request can ever receive the tail of another's answer.
"""

from __future__ import annotations

import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from emberline.config import storage as config
from emberline.config.scheduling import NETWORK_TIMEOUT
from emberline.errors import SettingError
from emberline.rpc import Address, Connection, Credentials, Tls, connect

if TYPE_CHECKING:
    from emberline.config.setting import Settings

_MAX_IDLE = 64


def tls_of(settings: Settings) -> Tls | None:
    if not settings[config.TLS]:
        return None
    certificate, private_key = settings[config.TLS_CERTIFICATE], settings[config.TLS_PRIVATE_KEY]
    if not certificate or not private_key:
        raise SettingError(
            f"{config.TLS.key} needs {config.TLS_CERTIFICATE.key} and {config.TLS_PRIVATE_KEY.key} to name PEM files."
        )
    from emberline.rpc.tls import context

    tls = Tls(certificate, private_key, settings[config.TLS_AUTHORITY] or certificate)
    try:
        context(tls, True)
    except OSError as error:
        raise SettingError(f"{config.TLS.key} is on, but {error}") from None
    return tls


class Client:
    """One per process, for any number of threads."""

    def __init__(self, credentials: Credentials, settings: Settings) -> None:
        self.patient_timeout_s: float = settings[config.SHUFFLE_TIMEOUT] or settings[NETWORK_TIMEOUT]
        """For data that is dear to replace."""
        self.brief_timeout_s = min(settings[config.BLOCK_TIMEOUT], self.patient_timeout_s)
        """For data that can be had elsewhere, or computed."""
        self._credentials = credentials
        self._idle: list[tuple[Address, Connection]] = []  # least recently used first
        self._lock = threading.Lock()

    @contextmanager
    def exchange(self, address: Address, request: object, timeout_s: float) -> Iterator[Connection]:
        """Sends `request`. The body has to read the whole answer, or raise."""
        connection = self._reuse(address) or connect(address, self._credentials, timeout_s)
        try:
            connection.set_timeout(timeout_s)
            connection.send(request)
            yield connection
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append((address, connection))
            if len(self._idle) > _MAX_IDLE:
                self._idle.pop(0)[1].close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _reuse(self, address: Address) -> Connection | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] == address:
                    _, connection = self._idle.pop(index)
                    if _is_quiet(connection):
                        return connection
                    connection.close()
        return None


def _is_quiet(connection: Connection) -> bool:
    """An idle connection has something to read only if the server has closed it."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return not poll.poll(0)
