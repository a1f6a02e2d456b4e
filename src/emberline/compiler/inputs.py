"""Gives a kernel the globals, closure variables and broadcasts that its functions read."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from emberline.compiler import ir
from emberline.compiler.effects import targets_of
from emberline.compiler.kernel import Call, Fixed, Kernel, Rows
from emberline.compiler.memory import Buffer, address_of_bytes
from emberline.compiler.primitives.columns import Column, store_record
from emberline.compiler.primitives.machine import address_of, store_word
from emberline.compiler.primitives.tables import table_of
from emberline.compiler.translate.unit import Input, as_record, is_table
from emberline.compiler.types import layout
from emberline.compiler.values import Refused
from emberline.records.convert import Misfit, typed
from emberline.records.types import SCALARS

_MOST_BYTES = 1 << 30
_MOST_WATCHED = 256


class _Copy(NamedTuple):
    """An outer value, as a kernel reads it."""

    words: array[int]
    kept: list[object]


_broadcasts: dict[object, _Copy] = {}
"""Those of the latest kernel, which the stage's next task will want too."""


class Inputs:
    """The values that a call has been given. It must be kept for as long as the call is used."""

    def __init__(self, call: Call, given: Sequence[Any]) -> None:
        global _broadcasts
        self._version, self._given = (version := call.version), given
        self._copies: list[_Copy] = []
        objects = version.assumptions.check(given)
        if objects is None:
            raise Refused("a name whose meaning changes while the task runs")
        shared: dict[object, _Copy] = {}
        for place in version.inputs:
            value = objects[place.source]
            key = id(value), place.sent_as, _contents(value)
            self._copies.append(copy := _broadcasts.get(key) or _copy_of(value, place))
            call.words[place.slot : place.slot + len(copy.words)] = copy.words
            if version.assumptions.is_broadcast(place.source):
                shared[key] = copy
        _broadcasts = shared or _broadcasts
        self._state = self._state_of(objects)
        call.effects = list(zip(version.effects, targets_of(version.effects, objects), strict=True))

    def have_changed(self) -> bool:
        """For after Python has done a record, on a path that the compiler may not have read."""
        objects = self._version.assumptions.check(self._given)
        return objects is None or self._state_of(objects) != self._state

    def _state_of(self, objects: list[Any]) -> list[object]:
        values = [objects[each.source] for each in self._version.inputs]
        return [(id(value), _contents(value)) for value in values]


def _copy_of(value: Any, place: Input) -> _Copy:
    kept: list[object] = [value]
    try:
        if type(value) in SCALARS:
            return _Copy(array("q", _words(value, kept)), kept)
        batch = typed([as_record(value)], place.sent_as)
    except (Misfit, UnicodeEncodeError):
        raise Refused(f"a {type(value).__name__} that is not plain data of one type") from None
    words = array("q", [0]) * len(layout(place.type))
    keeping = _keep.call(Rows(place.sent_as), Fixed(is_table(value)), int).bind(batch, words)
    memory = Buffer(min(64 * batch.nbytes + (1 << 16), _MOST_BYTES))
    if keeping.run(memory=memory) != ir.OK:
        raise Refused(f"a {type(value).__name__} that is very large, or has NaN for a key")
    return _Copy(words, [*kept, keeping, memory])


def _words(value: Any, kept: list[object]) -> Sequence[int]:
    if isinstance(value, str | bytes):
        content = value.encode() if isinstance(value, str) else value
        return address_of_bytes(content, kept), len(content), len(content) == len(value)
    return struct.unpack("q", struct.pack("d", value)) if isinstance(value, float) else (value,)


def _contents(value: Any) -> object:
    if type(value) in SCALARS:
        return None
    return len(value) if hasattr(value, "__len__") and len(value) > _MOST_WATCHED else repr(value)


@Kernel
def _keep(column: Column, as_table: bool, address: int) -> None:
    if as_table:
        store_word(address, address_of(table_of(dict, column[0])))
    else:
        store_record(address, column, 0)
