"""Gives a kernel the globals, closure variables and broadcasts that its functions read."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Sequence
from typing import Any

from emberline.compiler import ir
from emberline.compiler.effects import targets_of
from emberline.compiler.kernel import Call, Fixed, Kernel, Rows
from emberline.compiler.memory import Buffer, address_of_bytes
from emberline.compiler.primitives.columns import Column, store_record
from emberline.compiler.primitives.machine import address_of, store_word
from emberline.compiler.primitives.tables import table_of
from emberline.compiler.translate.unit import Input, as_record, is_table
from emberline.compiler.values import Refused
from emberline.records.convert import Misfit, typed
from emberline.records.types import SCALARS

_MOST_BYTES = 1 << 30
_MOST_WATCHED = 256


class Inputs:
    """The values that a call has been given. It must be kept for as long as the call is used."""

    def __init__(self, call: Call, given: Sequence[Any]) -> None:
        self._version, self._given = call.version, given
        self._kept: list[object] = []
        objects = self._version.assumptions.check(given)
        if objects is None:
            raise Refused("a name whose meaning changes while the task runs")
        for each in self._version.inputs:
            self._store(call, each, objects[each.source])
        self._state = self._state_of(objects)
        call.effects = list(zip(call.version.effects, targets_of(call.version.effects, objects), strict=True))

    def have_changed(self) -> bool:
        """For after Python has done a record, on a path that the compiler may not have read."""
        objects = self._version.assumptions.check(self._given)
        return objects is None or self._state_of(objects) != self._state

    def _state_of(self, objects: list[Any]) -> list[object]:
        values = [objects[each.source] for each in self._version.inputs]
        return [(id(value), _contents(value)) for value in values]

    def _store(self, call: Call, place: Input, value: Any) -> None:
        self._kept.append(value)
        try:
            if type(value) in SCALARS:
                words = self._words(value)
                call.words[place.slot : place.slot + len(words)] = array("q", words)
                return
            batch = typed([as_record(value)], place.sent_as)
        except (Misfit, UnicodeEncodeError):
            raise Refused(f"a {type(value).__name__} that is not plain data of one type") from None
        keeping = _keep.call(Rows(place.sent_as), Fixed(is_table(value)), int).bind(
            batch, call.address + 8 * place.slot
        )
        memory = Buffer(min(64 * batch.nbytes + (1 << 16), _MOST_BYTES))
        if keeping.run(memory=memory) != ir.OK:
            raise Refused(f"a {type(value).__name__} that is very large, or has NaN for a key")
        self._kept += keeping, memory

    def _words(self, value: Any) -> Sequence[int]:
        if isinstance(value, str | bytes):
            content = value.encode() if isinstance(value, str) else value
            return address_of_bytes(content, self._kept), len(content), len(content) == len(value)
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
