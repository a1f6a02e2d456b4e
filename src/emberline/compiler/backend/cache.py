"""Keeps machine code on disk, by a digest of all that it depends on. Any trouble here only means compiling again.

A file is a checksum of its name and its code, and then the code. The folder must be the user's alone to write, since
what is in it gets run. While one process of a host compiles a kernel, the others do `spare_work`, or wait.
"""

from __future__ import annotations

import fcntl
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128

from emberline.compiler.context import spare_work

MOST_BYTES = 64 << 20
_CHECKSUM_BYTES = 16


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "emberline", "kernels")


def is_cached(key: str) -> bool:
    """Only a hint, since the file may be damaged, or gone in a moment."""
    try:
        return _path(key).stat().st_size > 0
    except OSError:
        return False


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    path = _path(key)
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        file = open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b", buffering=0)  # noqa: SIM115
    except OSError:
        return make()
    with file:
        if not (_is_private(path.parent.stat()) and _is_private(os.fstat(file.fileno()))):
            return make()
        with suppress(OSError):
            while spare_work and not _try_lock(file.fileno()):
                spare_work.pop()()
            fcntl.flock(file, fcntl.LOCK_EX)
            content = file.read()
            if content[:_CHECKSUM_BYTES] == _checksum(path, code := content[_CHECKSUM_BYTES:]):
                os.utime(file.fileno())
                return code
        code = make()
        with suppress(OSError):
            file.truncate(0)
            os.pwrite(file.fileno(), _checksum(path, code) + code, 0)
            _trim(path.parent)
    return code


def _path(key: str) -> Path:
    return folder() / f"{xxh3_128(key.encode()).hexdigest()}.o"


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _checksum(path: Path, code: bytes) -> bytes:
    return xxh3_128(path.name.encode() + code).digest()


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _trim(kernels: Path) -> None:
    """Keeps the most recently used."""
    total = 0
    for entry in sorted(os.scandir(kernels), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            os.unlink(entry)
