"""A message as bytes.

Any object can be sent, as a pickle. Pickle looks up each class by name, which for a small message costs more than the
system call that sends it. So the few kinds that travel with every task are declared `compact`, and go as MessagePack.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import EncodeError, Struct, msgpack

Kind = TypeVar("Kind", bound=type[Struct])

_PICKLE_MARK = pickle.PROTO[0]
_marks: dict[type, bytes] = {}
_kinds: dict[int, type] = {}
_encode = msgpack.Encoder().encode


def compact(mark: str) -> Callable[[Kind], Kind]:
    """Declares a struct whose annotations describe it wholly. `mark` is a letter that no other such struct has."""

    def declare(kind: Kind) -> Kind:
        _marks[kind], _kinds[ord(mark)] = mark.encode("ascii"), kind
        return kind

    return declare


def dumps(message: object) -> bytes:
    if (mark := _marks.get(type(message))) is not None:
        try:
            return mark + _encode(message)
        except (UnicodeEncodeError, TypeError, EncodeError):  # such as a lone surrogate, or a field over 4 GiB
            pass
    return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)


def loads(data: bytes) -> Any:
    return pickle.loads(data) if data[0] == _PICKLE_MARK else _decoder(data[0])(memoryview(data)[1:])


@cache
def _decoder(mark: int) -> Callable[[memoryview], Any]:
    return msgpack.Decoder(_kinds[mark]).decode
