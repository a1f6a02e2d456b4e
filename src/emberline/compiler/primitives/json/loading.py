"""`json.loads`. A value is decoded when it is read, as one of the kinds that the first records had in its place.

An object stays a node of the tape, and its place is part of its type. Only the outermost can be changed.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from types import NoneType
from typing import Annotated, Any, ClassVar

from xxhash import xxh3_64_intdigest

from emberline.compiler import ir
from emberline.compiler.ir import word
from emberline.compiler.primitives.containers import HEADER_BYTES, entry_bytes, fill_header, store_part
from emberline.compiler.primitives.json import tape
from emberline.compiler.primitives.json.guesses import Each, Path, keys_at, kinds_at
from emberline.compiler.primitives.json.tape import (
    KEY,
    KEY_SIZE,
    KIND,
    NEXT,
    NODE_BYTES,
    START,
    STRING,
    count_children,
    member,
    text_of,
    unescaped,
)
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    is_narrow,
    load_word,
    require,
    size_of,
    store_word,
    text_like,
)
from emberline.compiler.primitives.own_dicts import changeable
from emberline.compiler.primitives.structs import FieldsView
from emberline.compiler.primitives.syntax import StandIn, as_struct, require_hashable
from emberline.compiler.table import intrinsic, machine, macro, primitive
from emberline.compiler.translate.builder import Join
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import RECORD, Container, Type, union_of
from emberline.compiler.values import NONE, Bound, Data, DeadEnd, Fields, Refused, Static, Value, number, scalar
from emberline.records.types import MOST_FIELDS, StructType

_CODES: dict[type, tuple[int, ...]] = {
    str: (tape.STRING, tape.ESCAPED),
    int: (tape.INTEGER,),
    float: (tape.FLOAT,),
    bool: (tape.TRUE, tape.FALSE),
    NoneType: (tape.NULL,),
    list: (tape.ARRAY,),
    dict: (tape.OBJECT,),
}
_FIELDS = ("node", "narrow")


class JsonObject(StandIn):
    path: ClassVar[Path]
    node: int
    narrow: bool


Object = Annotated[Fields, JsonObject]


@cache
def _object_at(path: Path) -> type:
    return type("dict", (JsonObject,), {"path": path})


def _path_of(record: Fields) -> Path:
    assert issubclass(record.kind, JsonObject)
    return record.kind.path


@macro(json.loads)
def loads(tx: Translator, s: Annotated[Data, str]) -> Value:
    """With no options. A value of a kind that the first records did not have in its place is handed back."""
    root = tx.apply(_parsed, s)
    tx.raise_unless(tx.truth(root), json.JSONDecodeError)
    return changeable(tx, _decoded(tx, (), tx.apply(is_narrow, s), root))


@machine
def _parsed(text: str) -> int:
    return tape.parse(address_of(text), address_of(text) + size_of(text))


def _decoded(tx: Translator, path: Path, narrow: Value, node: Value, may_be_null: bool = False) -> Value:
    decoded, code = Join(tx), tx.emit("load_word", tx.emit("add", tx.operands(node, int)[0], word(KIND)))
    for kind in dict.fromkeys(kinds_at(tx, path) + (NoneType,) * may_be_null):
        tests, other = [tx.emit("eq", code, word(each)) for each in _CODES[kind]], Join(tx)
        with suppress(DeadEnd):
            tx.leave_unless(tx.emit("or", *tests) if len(tests) > 1 else tests[0], other)
            if kind is dict:
                decoded.arrive(Fields([node, narrow], _object_at(path), _FIELDS))
            elif kind is list:
                decoded.arrive(_decoded_array(tx, (*path, Each.ITEM), narrow, node))
            else:
                decoded.arrive(scalar(tests[0]) if kind is bool else tx.apply(_scalar, Static(kind), node, narrow))
        other.enter()
    return decoded.enter()


@machine
def _scalar(kind: Any, node: int, narrow: bool) -> Any:
    if kind is str:
        return text_of(node, narrow) if load_word(node + KIND) == STRING else unescaped(node)
    return None if kind is NoneType else kind(text_of(node, True))


def _type_at(tx: Translator, path: Path) -> Type:
    def type_for(kind: type) -> Type:
        if kind is list:
            return Container(list, (_type_at(tx, (*path, Each.ITEM)),), frozenset({RECORD}))
        return StructType((int, bool), _object_at(path), _FIELDS) if kind is dict else kind

    return union_of(list(map(type_for, kinds_at(tx, path))))


def _decoded_array(tx: Translator, items: Path, narrow: Value, node: Value) -> Value:
    model = Data(Container(list, (_type_at(tx, items),), frozenset({RECORD})), [word(0)])
    decode = Bound(Static(_value_at), [Static(items), narrow])
    header = tx.apply(_listed, model, number(xxh3_64_intdigest(repr(items).encode()) >> 1), node, decode)
    return Data(model.type, tx.operands(header, int))


@intrinsic(lambda tx, path, narrow, node: _decoded(tx, path.value, narrow, node))
def _value_at(path: Path, narrow: bool, node: int) -> Any: ...


@machine
def _listed(model: list[Any], tag: int, node: int, decode: Any) -> int:
    """The header of a list like the model. The node keeps it, with a tag for the place whose guesses it follows."""
    header = load_word(node + START)
    if header == 0 or load_word(header + HEADER_BYTES) != tag:
        count, header = count_children(node), allocate(HEADER_BYTES + 8)
        entry = allocate(count * entry_bytes(model))
        store_word(fill_header(header, entry, count) + HEADER_BYTES, tag)
        for child in _children(node):
            store_part(model, entry, 0, decode(child))
            entry += entry_bytes(model)
        store_word(node + START, header)
    return header


@machine
def _children(node: int) -> Iterator[int]:
    child = node + NODE_BYTES
    while child < load_word(node + NEXT):
        yield child
        child = load_word(child + NEXT)


def _find(record: JsonObject, key: Any) -> int:
    require_hashable(key)
    return member(record.node, address_of(key), size_of(key)) if isinstance(key, str) else 0


def _field(tx: Translator, record: Fields, key: Value, node: Value, may_be_null: bool = False) -> Value:
    step = tx.constant(key) if tx.is_constant(key) and tx.type_of(key) is str else Each.VALUE
    return _decoded(tx, (*_path_of(record), step), record.fields[1], node, may_be_null)


@macro(operator.getitem)
def loaded_field(tx: Translator, record: Object, key: Data, /) -> Value:
    node = tx.apply(_find, record, key)
    tx.raise_unless(tx.truth(node), KeyError)
    return _field(tx, record, key, node)


@macro(dict.get)
def loaded_field_or_default(tx: Translator, record: Object, key: Data, default: Value = NONE, /) -> Value:
    node = tx.apply(_find, record, key)
    return tx.choose(tx.truth(node), partial(_field, tx, record, key, node, default is NONE), lambda: default)


@primitive(operator.contains)
def has_loaded_field(record: JsonObject, key: Any, /) -> bool:
    return _find(record, key) != 0


@primitive(bool)
def has_loaded_fields(record: JsonObject, /) -> bool:
    return load_word(record.node + NEXT) != record.node + NODE_BYTES


@primitive(len)
def count_loaded_fields(record: JsonObject, /) -> int:
    return count_children(record.node)


def _members(record: JsonObject) -> Iterator[int]:
    count_children(record.node)
    return _children(record.node)


@machine
def _key_of(node: int) -> str:
    return text_like("", load_word(node + KEY), load_word(node + KEY_SIZE), False)


@intrinsic(lambda tx, record, node: _decoded(tx, (*_path_of(record), Each.VALUE), record.fields[1], node))
def _value_of(record: JsonObject, node: int) -> Any: ...


@primitive(iter)
def iterate_loaded_keys(record: JsonObject, /) -> Iterator[str]:
    return (_key_of(node) for node in _members(record))


@primitive(dict.keys)
def loaded_keys(record: JsonObject, /) -> Any:
    return FieldsView([_key_of(node) for node in _members(record)])


@primitive(dict.values)
def loaded_values(record: JsonObject, /) -> Any:
    return FieldsView([_value_of(record, node) for node in _members(record)])


@primitive(dict.items)
def loaded_items(record: JsonObject, /) -> Any:
    return FieldsView([(_key_of(node), _value_of(record, node)) for node in _members(record)])


@macro(dict.copy)
def copy_loaded(tx: Translator, record: Object, /) -> Value:
    """Where the first records have the same keys in the same order."""
    return tx.apply(dict, _as_struct(tx, record))


@macro(operator.or_)
def _merge(tx: Translator, first: Object, second: Value, /) -> Value:
    return tx.apply(operator.or_, _as_struct(tx, first), second)


@macro(as_struct)
def _as_struct(tx: Translator, record: Object) -> Value:
    path, (parent, narrow) = _path_of(record), record.fields
    if (keys := keys_at(tx, path)) is None or len(keys) > MOST_FIELDS:
        raise Refused("a whole JSON object, where the first records do not have one short list of keys")
    fields, node, end = [], tx.apply(_first_child, parent), tx.apply(_after, parent)
    for key in keys:
        tx.apply(_require_key, node, end, tx.lift(key))
        fields.append(_decoded(tx, (*path, key), narrow, node))
        node = tx.apply(_after, node)
    tx.guard(tx.truth(tx.apply(operator.eq, node, end)), ir.HAND_BACK)
    return Fields(fields, dict, keys)


@machine
def _first_child(node: int) -> int:
    return node + NODE_BYTES


@machine
def _after(node: int) -> int:
    return load_word(node + NEXT)


def _require_key(node: int, end: int, key: str) -> None:
    require(node < end and _key_of(node) == key)
