"""What lists and tables have in common: a header in the arena, and entries that lie one after another.

The header's words are the number of entries, their address, and how many there is room for.
"""

from __future__ import annotations

from typing import Any, TypeVar

from emberline.compiler.ir import word
from emberline.compiler.primitives.machine import address_of, allocate, load_word, move, require, store_word
from emberline.compiler.table import intrinsic, machine, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import LIST_KINDS, Container, describe, layout
from emberline.compiler.values import NONE, Data, DeadEnd, Refused, Value, number
from emberline.records.types import Never

T = TypeVar("T")

LENGTH, ENTRIES, CAPACITY = 0, 8, 16
HEADER_BYTES = 24
_HANDED_ON = -1


def container_type(tx: Translator, value: Value) -> Container:
    type_: Container = tx.type_of(value)
    return type_


def _container_at(tx: Translator, header: Data, kind: Value, *like: Value) -> Value:
    site, made = tx.site(tx.frame.number, Container), tx.constant(kind)
    parts = tx.hints.containers.get(site) or tuple(map(tx.type_of, like)) or (Never,) * (1 if made in LIST_KINDS else 2)
    return Data(Container(made, parts, frozenset({site})), header.operands)


@intrinsic(_container_at)
def container_at(header: int, kind: type, *like: Any) -> Any:
    """A new container. Its entries will be of whatever types are put into it. Giving one's `like` saves a pass."""


def _size(parts: tuple[Any, ...]) -> int:
    return 8 * sum(len(layout(part)) for part in parts)


@intrinsic(lambda tx, container: number(_size(container_type(tx, container).parts)))
def entry_bytes(container: object) -> int: ...


@intrinsic(lambda tx, value: number(_size((tx.type_of(value),))))
def value_bytes(value: object) -> int: ...


def _load_part(tx: Translator, container: Value, entry: Data, part: Data) -> Value:
    parts = container_type(tx, container).parts
    if parts[part.known] is Never:  # It is always empty.
        raise DeadEnd
    return tx.load(parts[part.known], tx.emit("add", entry.operand, word(_size(parts[: part.known]))))


@intrinsic(_load_part)
def load_part(container: object, entry: int, part: int) -> Any:
    """A list's item or a table's key is part 0 of its entry, and a table's value is part 1."""


def _will_hold(tx: Translator, container: Value, part: Data, value: Value) -> Value:
    type_ = container_type(tx, container)
    tx.widen(type_, tuple([tx.type_of(value) if i == part.known else Never for i in range(len(type_.parts))]))
    return NONE


@intrinsic(_will_hold)
def will_hold(container: object, part: int, value: object) -> None: ...


def _store_part(tx: Translator, container: Value, entry: Data, part: Data, value: Value) -> Value:
    parts = container_type(tx, container).parts
    _will_hold(tx, container, part, value)
    tx.store(parts[part.known], tx.emit("add", entry.operand, word(_size(parts[: part.known]))), value)
    return NONE


@intrinsic(_store_part)
def store_part(container: object, entry: int, part: int, value: object) -> None: ...


def _changing(tx: Translator, container: Value) -> Value:
    type_ = container_type(tx, container)
    if not type_.is_local:
        raise Refused(f"a change to a {describe(type_)} that comes from outside")
    if not type_.sites.isdisjoint(tx.emitted):
        raise Refused(f"a change to a {describe(type_)} that has been handed on")
    tx.changes += type_.sites
    tx.apply(_require_kept, container)  # It may have been handed on in an earlier turn of a loop.
    return NONE


@intrinsic(_changing)
def changing(container: object) -> None:
    """Comes before any change. Only a container that the kernel made, and has not handed on, may be changed."""


@machine
def hand_on(container: object) -> None:
    """Python would give the sink this very object, so the sink would see any later change."""
    store_word(address_of(container) + CAPACITY, _HANDED_ON)


@machine
def _require_kept(container: object) -> None:
    require(load_word(address_of(container) + CAPACITY) != _HANDED_ON)


@machine
def new_container(kind: type, header_bytes: int = HEADER_BYTES) -> Any:
    return container_at(fill_header(allocate(header_bytes), 0, 0), kind)


@machine
def fill_header(header: int, entries: int, length: int) -> int:
    store_word(header + LENGTH, length)
    store_word(header + ENTRIES, entries)
    store_word(header + CAPACITY, length)
    return header


@machine
def length_of(container: object) -> int:
    return load_word(address_of(container) + LENGTH)


@machine
def entry_at(container: object, index: int) -> int:
    return load_word(address_of(container) + ENTRIES) + index * entry_bytes(container)


@machine
def item_at(container: object, index: int) -> Any:
    """The caller has checked the index."""
    return load_part(container, entry_at(container, index), 0)


@machine
def add_entry(container: object) -> int:
    """The address of one more entry, which the caller fills."""
    header = address_of(container)
    length = load_word(header + LENGTH)
    if length == load_word(header + CAPACITY):
        _grow(header, entry_bytes(container))
    store_word(header + LENGTH, length + 1)
    return entry_at(container, length)


@routine
def _grow(header: int, size: int) -> None:
    length = load_word(header + LENGTH)
    capacity = 2 * length + 8
    entries = allocate(capacity * size)
    if length:
        move(entries, load_word(header + ENTRIES), length * size)
    store_word(header + ENTRIES, entries)
    store_word(header + CAPACITY, capacity)
