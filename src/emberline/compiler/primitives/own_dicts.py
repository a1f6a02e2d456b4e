"""Dicts with constant keys that a function makes, and may go on to change: `row["total"] = ...`.

Such a dict is a struct. If it is changed, its fields are kept in a variable of its own, so that every name for it sees
the change. That works until it is copied into memory, or merged with another value. Where it does not, the dict is
made a table in the next pass.
"""

from __future__ import annotations

import operator
from typing import Annotated, Any

from emberline.compiler import ir
from emberline.compiler.primitives.syntax import StandIn, as_struct, dict_display, unrolled
from emberline.compiler.table import macro, python_class
from emberline.compiler.translate.classes import as_dict
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import NONE, Data, Fields, Lazy, Refused, Static, Value
from emberline.records.types import MOST_FIELDS

Struct = Annotated[Fields, dict]
Key = Annotated[Data, str]

_MOST_UNROLLED = 24


class Unchanged(Fields):
    __slots__ = ("site",)

    def __init__(self, site: int, entries: dict[str, Value]) -> None:
        super().__init__([*entries.values()], dict, tuple(entries))
        self.site = site


class Changing(Fields):
    __slots__ = ("_depth", "_is_changed_in_loop", "_is_copied", "_tx", "site")

    def __init__(self, tx: Translator, site: int, entries: dict[str, Value]) -> None:
        self.kind, self.site = dict, site
        self._tx, self._depth = tx, tx.loop_depth
        self._is_copied = self._is_changed_in_loop = False
        self.change_to(entries)

    @property
    def fields(self) -> tuple[Value, ...]:  # type: ignore[override]
        return self._now().fields

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._now().names

    def note_copy(self) -> None:
        self._is_copied = True
        if self._is_changed_in_loop and self._tx.loop_depth > self._depth:
            raise Refused("a dict that a loop both changes and hands on")

    def change_to(self, entries: dict[str, Value]) -> None:
        if self._is_copied:
            raise Refused("a change to a dict that has been handed on")
        self._is_changed_in_loop |= self._tx.loop_depth > self._depth
        self._tx.changes.append((self.site, "<dict>"))
        self._tx.variables[self.site, "<dict>"] = Fields([*entries.values()], dict, tuple(entries))

    def _now(self) -> Fields:
        if not isinstance(now := self._tx.variables.get((self.site, "<dict>")), Fields):
            raise _start_again(self._tx, self.site, False)
        self._tx.reads.append(((self.site, "<dict>"), now))
        return now


def entries_in(record: Fields) -> dict[str, Value]:
    return dict(zip(record.names, record.fields, strict=True))


def new_dict(tx: Translator, entries: dict[str, Value]) -> Value:
    site = tx.site(tx.frame.number, dict)
    if (is_struct := tx.hints.changed_dicts.get(site)) is True:
        return Changing(tx, site, entries)
    if entries and is_struct is None:
        return Unchanged(site, entries)
    table = tx.apply(dict, Fields([Fields([tx.lift(name), value]) for name, value in entries.items()]))
    if is_struct is None:
        tx.notes[dict, tx.type_of(table).sites] = site
    return table


def changeable(tx: Translator, made: Value) -> Value:
    """For a value that has no other name. A struct or `StandIn` becomes a dict like these, if the code changes it."""
    if type(made) is Fields and made.kind is dict and made.fields:
        return new_dict(tx, entries_in(made))
    site = tx.site(tx.frame.number, StandIn)
    if not (isinstance(made, Fields) and issubclass(made.kind, StandIn)):
        return made
    if (is_struct := tx.hints.changed_dicts.get(site)) is None:
        tx.notes[StandIn, made] = site
        return made
    record = tx.apply(as_struct if is_struct else dict, made)
    return Changing(tx, site, entries_in(record)) if isinstance(record, Fields) else record


@macro(operator.setitem, operator.delitem)
def _change_stand_in(tx: Translator, record: Annotated[Fields, StandIn], key: Value, /, *value: Value) -> Value:
    if (site := tx.notes.get((StandIn, record))) is None:
        raise Refused("a change to a dict that is part of another, or comes from more than one place")
    raise _start_again(tx, site, _is_name(tx, key))


@macro(dict_display)
def _display(tx: Translator, *entries: Fields) -> Value:
    if all(_is_name(tx, entry.fields[0]) for entry in entries):
        return new_dict(tx, {tx.constant(entry.fields[0]): entry.fields[1] for entry in entries})
    return tx.apply(dict, Fields(entries))


def _is_name(tx: Translator, key: Value) -> bool:
    return python_class(key) is str and tx.is_constant(key)


@macro(dict)
def dict_of_keywords(tx: Translator, /, **fields: Value) -> Value:
    return new_dict(tx, fields)


@macro(dict, dict.copy)
def copy_fields(tx: Translator, record: Struct, /, **more: Value) -> Value:
    return new_dict(tx, entries_in(record) | more)


@macro(dict)
def _dict_of_zip(tx: Translator, pairs: Lazy, /) -> Any:
    """`dict(zip(names, values))`."""
    if pairs.made_by[:1] != (zip,) or not isinstance(entries := _unrolled(tx, pairs, MOST_FIELDS), Fields):
        return NotImplemented
    return tx.apply(dict_display, *entries.fields)


@macro(unrolled)
def _unrolled(tx: Translator, items: Value, most: int = _MOST_UNROLLED) -> Value:
    """For `names`, `enumerate(names)` and `zip(names, values)`."""
    maker, *given = (
        items.made_by if isinstance(items, Lazy) and items.token in tx.variables and items.made_by else (None, items)
    )
    is_zip = maker is zip and len(given) == 2 and python_class(given[1]) in (list, tuple)
    if not (is_zip or (maker in (None, enumerate) and len(given) == 1)):
        return items
    if not 0 < len(names := list(map(tx.lift, _constant_names(tx, given[0])))) <= most:
        return items
    if not isinstance(items, Lazy):
        return Fields(names)
    del tx.variables[items.token]
    if not is_zip:
        return Fields([Fields([tx.lift(index), name]) for index, name in enumerate(names)])
    tx.guard(tx.truth(tx.apply(operator.ge, tx.apply(len, given[1]), tx.lift(len(names)))))
    return Fields([Fields([name, tx.apply(operator.getitem, given[1], tx.lift(i))]) for i, name in enumerate(names)])


def _constant_names(tx: Translator, names: Value) -> tuple[str, ...]:
    """The strings of a tuple or list that is the same for every record, or else none."""
    if isinstance(names, Static) and type(names.value) in (list, tuple):
        found: tuple[str, ...] = tx.derived(names, _few_strings)
        return found
    if isinstance(names, Fields) and names.kind is tuple:
        return tx.constant(names) if all(_is_name(tx, name) for name in names.fields) else ()
    if not isinstance(names, Data) or python_class(names) is not list:
        return ()
    if found := tx.notes.get((list, names.type.sites), ()):  # It was so when it was made.
        tx.guard(tx.truth(tx.apply(operator.eq, names, tx.apply(list, Fields(list(map(tx.lift, found)))))))
    return found


def _few_strings(names: Any, _: None) -> tuple[str, ...]:
    return tuple(names) if len(names) <= MOST_FIELDS and set(map(type, names)) == {str} else ()


@macro(operator.or_)
def merge_fields(tx: Translator, first: Struct, second: Struct, /) -> Value:
    return new_dict(tx, entries_in(first) | entries_in(second))


@macro(as_dict)
def _as_dict(tx: Translator, record: Fields, /) -> Value:
    return new_dict(tx, entries_in(record))


def _start_again(tx: Translator, site: int, as_struct: bool) -> Refused:
    tx.hints.change_dicts({site: as_struct})
    tx.stale = True
    return Refused("a dict whose layout has not settled")


def _changing(tx: Translator, record: Fields, key: Value) -> Changing:
    if not isinstance(record, Changing | Unchanged):
        raise Refused("a change to a dict that comes from outside, or from more than one place")
    if isinstance(record, Unchanged) or not _is_name(tx, key):
        raise _start_again(tx, record.site, _is_name(tx, key))
    return record


@macro(operator.setitem)
def set_field(tx: Translator, record: Struct, key: Value, value: Value, /) -> Value:
    """In a dict that the compiled code has made."""
    _changing(tx, record, key).change_to(entries_in(record) | {tx.constant(key): value})
    return NONE


@macro(operator.setitem)
def _set_first_field(tx: Translator, table: Annotated[Data, dict], key: Key, value: Value, /) -> Any:
    """A dict that starts empty is taken for a table until now."""
    if _is_name(tx, key) and (site := tx.notes.get((dict, table.type.sites))):
        raise _start_again(tx, site, True)
    return NotImplemented


@macro(operator.delitem)
def delete_field(tx: Translator, record: Struct, key: Value, /) -> Value:
    changing, entries = _changing(tx, record, key), entries_in(record)
    tx.raise_unless(ir.FALSE if entries.pop(tx.constant(key), None) is None else ir.TRUE, KeyError)
    changing.change_to(entries)
    return NONE
