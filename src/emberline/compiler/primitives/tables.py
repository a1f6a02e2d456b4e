"""Dicts and sets: entries in the order of insertion, and an open-addressed index of them.

The header has two more words than a list's: the address of the index, and its size less one. A word of the index has
the top half of a key's hash, and its entry's number plus one.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from emberline.compiler.primitives import own_dicts  # noqa: F401  Its overloads are to be tried before these.
from emberline.compiler.primitives.containers import (
    HEADER_BYTES,
    add_entry,
    changing,
    container_type,
    entry_at,
    fill_header,
    length_of,
    load_part,
    new_container,
    store_part,
    will_hold,
)
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    bits_of_float,
    fill,
    load_word,
    multiply_high,
    require,
    shift_right,
    size_of,
    store_word,
    truncate,
)
from emberline.compiler.primitives.structs import FieldsView, outer_entries
from emberline.compiler.primitives.syntax import StandIn, require_hashable
from emberline.compiler.primitives.text import short_words
from emberline.compiler.table import intrinsic, machine, macro, primitive, python_class, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import OUTER, Opaque
from emberline.compiler.values import Data, Fields, Static, Value
from emberline.records.types import Never

AnyDict = dict[Any, Any] | Counter[Any] | defaultdict[Any, Any]
Dict = Annotated[AnyDict, Data | Static]
"""One that is not a struct."""
Set = set[Any] | frozenset[Any]
Table = Dict | Set

_INDEX, _MASK = HEADER_BYTES, HEADER_BYTES + 8
LOW_HALF = (1 << 32) - 1
_GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)


@machine
def mix(state: int, value: int) -> int:
    state ^= value
    return multiply_high(state, _GOLDEN) ^ state * _GOLDEN


@routine
def hash_bytes(address: int, size: int) -> int:
    """Up to 16 bytes take no branch, since the lengths of keys cannot be predicted."""
    state, end = size + _GOLDEN, address + size
    while end - address > 16:
        state, address = mix(state, load_word(address)), address + 8
    low, high = short_words(address, end - address)
    return mix(mix(state, low), high)


@intrinsic(
    lambda tx, key: tx.split(
        key, lambda member: tx.apply(_hash_of, Fields(member.fields) if isinstance(member, Fields) else member)
    )
)
def key_hash(key: object) -> int:
    """The same for keys that are equal. It is the kernel's own, and no program sees it."""


@machine
def _hash_of(key: Any) -> int:
    if isinstance(key, (str, bytes)):
        return hash_bytes(address_of(key), size_of(key))  # type: ignore[type-var]
    if isinstance(key, float):
        require(key == key)  # A NaN is found by its identity.
        return mix(1, truncate(key) if key.is_integer() and abs(key) < 2.0**63 else bits_of_float(key))
    if key is None or isinstance(key, int):
        return mix(1, 0 if key is None else int(key))
    state = 2
    for part in key:
        state = mix(state, key_hash(part))
    return state


@machine
def new_table(kind: type) -> Any:
    table = new_container(kind, HEADER_BYTES + 16)
    empty(table)
    return table


@machine
def empty(table: Any) -> None:
    """Its old entries stay where they are."""
    fill_header(address_of(table), 0, 0)
    store_word(address_of(table) + _MASK, 0)
    store_word(address_of(table) + _INDEX, address_of(table) + _MASK)  # an index of one empty word


@machine
def _probe(table: Any, key: Any) -> tuple[int, int]:
    """The key's entry or else 0, and the half of its hash that the index keeps."""
    require_hashable(key)
    tag = shift_right(key_hash(key), 32)
    index, mask, at = load_word(address_of(table) + _INDEX), load_word(address_of(table) + _MASK), tag
    while slot := load_word(index + 8 * (at & mask)):
        if shift_right(slot, 32) == tag:
            entry = entry_at(table, (slot & LOW_HALF) - 1)
            if load_part(table, entry, 0) == key:
                return entry, tag
        at += 1
    return 0, tag


def find(table: Any, key: Any) -> int:
    """The address of the key's entry, or 0."""
    return _probe(table, key)[0]


@machine
def entry_for(table: Any, key: Any, first_value: Any) -> int:
    """The address of the key's entry, which is added if there is none."""
    changing(table)
    will_hold(table, 0, key)
    will_hold(table, 1, first_value)
    entry, tag = _probe(table, key)
    if entry == 0:
        entry = add_entry(table)
        store_part(table, entry, 0, key)
        store_part(table, entry, 1, first_value)
        _enter(address_of(table), tag << 32 | length_of(table))
    return entry


@routine
def _enter(header: int, slot: int) -> None:
    index, mask = load_word(header + _INDEX), load_word(header + _MASK)
    if 2 * (slot & LOW_HALF) > mask:
        old, end = index, index + 8 * mask
        mask = 4 * mask + 3 | 31
        index = allocate(8 * mask + 8)
        fill(index, 0, 8 * mask + 8)
        while old <= end:
            if moved := load_word(old):
                place_slot(index, mask, moved)
            old += 8
        store_word(header + _INDEX, index)
        store_word(header + _MASK, mask)
    place_slot(index, mask, slot)


@machine
def place_slot(index: int, mask: int, slot: int) -> None:
    at = shift_right(slot, 32)
    while load_word(index + 8 * (at & mask)):
        at += 1
    store_word(index + 8 * (at & mask), slot)


def table_of(kind: type, entries: Iterable[Any]) -> Any:
    table = new_table(kind)
    for key, value in entries:
        store_part(table, entry_for(table, key, value), 1, value)
    return table


@primitive(dict)
def copy_dict(other: AnyDict | StandIn, /) -> Any:
    return table_of(dict, other.items())  # type: ignore[union-attr]


@primitive(dict)
def make_dict(pairs: Iterable[Any] = (), /) -> Any:
    return table_of(dict, pairs)


@primitive(set)
def make_set(items: Iterable[Any] = (), /) -> Any:
    return table_of(set, ((item, None) for item in in_any_order(items)))


@primitive(len)
def table_length(table: Table, /) -> int:
    return length_of(table)


@primitive(bool)
def has_entries(table: Table, /) -> bool:
    return length_of(table) != 0


@primitive(operator.contains)
def has_key(table: Table, key: Any, /) -> bool:
    return find(table, key) != 0


@primitive(operator.getitem)
def value_of(table: Dict, key: Any, /) -> Any:
    if entry := find(table, key):
        return load_part(table, entry, 1)
    return missing(table, key)


def missing(table: Any, key: Any) -> Any:
    """What looking up a key that is not there gives."""


@primitive(missing)
def _key_error(table: dict[Any, Any], key: Any) -> Any:
    raise KeyError


@primitive(dict.get)
def value_or_default(table: Dict, key: Any, default: Any = None, /) -> Any:
    entry = find(table, key)
    return load_part(table, entry, 1) if entry else default


@primitive(operator.setitem)
def set_value(table: Dict, key: Any, value: Any, /) -> None:
    store_part(table, entry_for(table, key, value), 1, value)


@primitive(dict.setdefault)
def set_default(table: Dict, key: Any, default: Any = None, /) -> Any:
    return load_part(table, entry_for(table, key, default), 1)


@primitive(set.add)
def add(table: set[Any], key: Any, /) -> None:
    entry_for(table, key, None)


@primitive(set.update)
def add_all(table: set[Any], keys: Iterable[Any], /) -> None:
    for key in in_any_order(keys):
        table.add(key)


class View(Opaque):
    """A dict's items."""

    table: Any


class KeysView(View):
    pass


class ValuesView(View):
    pass


@macro(dict.items)
def _unrolled_items(tx: Translator, owner: Annotated[Static, dict], /) -> Any:
    return tx.apply(FieldsView, Fields(entries)) if (entries := outer_entries(tx, owner)) else NotImplemented


@macro(dict.values)
def _unrolled_values(tx: Translator, owner: Annotated[Static, dict], /) -> Any:
    entries = outer_entries(tx, owner)
    return tx.apply(FieldsView, Fields([entry.fields[1] for entry in entries])) if entries else NotImplemented


@primitive(dict.keys)
def keys_of(table: Dict, /) -> View:
    return KeysView(table)


@primitive(dict.values)
def values_of(table: Dict, /) -> View:
    return ValuesView(table)


@primitive(dict.items)
def items_of(table: Dict, /) -> View:
    return View(table)


def entries_of(table: Any) -> Iterator[int]:
    length, first = length_of(table), entry_at(table, 0)
    for index in range(length):
        yield entry_at(table, index)
        require((length_of(table) == length) & (entry_at(table, 0) == first))


@primitive(iter)
def iterate_keys(table: Dict, /) -> Iterator[Any]:
    return (load_part(table, entry, 0) for entry in entries_of(table))


@primitive(iter)
def _iterate_view(view: View, /) -> Iterator[Any]:
    for entry in entries_of(view.table):
        key, value = load_part(view.table, entry, 0), load_part(view.table, entry, 1)
        yield key if _is_of(view, KeysView) else value if _is_of(view, ValuesView) else (key, value)


@intrinsic(lambda tx, view, kind: tx.lift(view.kind is kind.value))
def _is_of(view: View, kind: type) -> bool: ...


@primitive(len)
def _view_length(view: View, /) -> int:
    return length_of(view.table)


@primitive(operator.contains)
def _view_has_key(view: KeysView, key: Any, /) -> bool:
    return key in view.table


@macro(iter)
def iterate_outer_set(tx: Translator, table: Annotated[Data | Static, set | frozenset], /) -> Any:
    """Of a set, only if it comes from outside, and so has Python's own order."""
    return tx.apply(iterate_keys, table) if container_type(tx, table).sites == {OUTER} else NotImplemented


def _in_any_order(tx: Translator, items: Value) -> Value:
    return tx.apply(iterate_keys, items) if python_class(items) in (set, frozenset) else items


@intrinsic(_in_any_order)
def in_any_order(items: Iterable[Any]) -> Iterable[Any]:
    """For a consumer whose result does not depend on the order."""


def _unordered(tx: Translator, items: Value, *classes: Static) -> Value:
    is_set = python_class(items) in (set, frozenset)
    fits = is_set and container_type(tx, items).parts[0] in (Never, *(each.value for each in classes))
    return tx.apply(iterate_keys, items) if fits else items


@intrinsic(_unordered)
def in_any_order_if_of(items: Iterable[Any], *classes: type) -> Iterable[Any]:
    """For a consumer whose result does not depend on the order, if the items are all of one of these classes."""
