"""A kernel's side of its columns: `column[row]` reads a record, and `column[row] = value` writes one to a builder."""

from __future__ import annotations

import operator
from types import NoneType
from typing import Any

from emberline.compiler import ir
from emberline.compiler.columns import BYTES_PER_ROW, word_count
from emberline.compiler.ir import Operand, word
from emberline.compiler.primitives.containers import HEADER_BYTES, fill_header, hand_on
from emberline.compiler.primitives.machine import address_of, allocate, copy_over, require, size_of
from emberline.compiler.table import intrinsic, machine, macro, python_class
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import RECORD, Container, from_record_type, layout, shape, walk
from emberline.compiler.values import NONE, Data, DeadEnd, Fields, Value, number, scalar
from emberline.records.types import ListType, Never, Nullable, StructType, Type


class Column(Value):
    """Its words are in the context from `slot` on, and its length or capacity is at `size_slot`."""

    __slots__ = ("size_slot", "slot", "type")

    def __init__(self, type_: Type, size_slot: int, slot: int) -> None:
        self.type: Any = type_
        self.size_slot = size_slot
        self.slot = slot

    def __len__(self) -> int:
        raise NotImplementedError("Only compiled code can use a column.")

    def __getitem__(self, row: int) -> Any:
        """The caller has checked the row."""

    def __setitem__(self, row: int, value: Any) -> None:
        """Rows with strings or lists are written in order. A value of another type is handed back."""

    def __bool__(self) -> bool:
        return True

    def parts(self) -> list[Column]:
        if not isinstance(self.type, StructType):
            return [Column(self.type.item, self.size_slot, self.slot + (2 if isinstance(self.type, ListType) else 1))]
        columns, slot = [], self.slot
        for field in self.type.fields:
            columns.append(Column(field, self.size_slot, slot))
            slot += word_count(field)
        return columns


def _word(tx: Translator, slot: int) -> Operand:
    loaded: Operand = tx.remembered((Column, slot), lambda: tx.emit("load_word", tx.slot(slot)))
    return loaded


def _place(tx: Translator, column: Column, row: Operand, width: int = 8) -> Operand:
    return tx.emit("add", _word(tx, column.slot), tx.emit("mul", row, word(width)))


@macro(len)
def _length(tx: Translator, column: Column, /) -> Value:
    return scalar(_word(tx, column.size_slot))


@intrinsic(lambda tx, column: Fields(column.parts()))
def fields_of(column: Column) -> tuple[Column, ...]:
    """The columns of a column of structs."""


@macro(operator.getitem)
def _read(tx: Translator, column: Column, row: Data, /) -> Value:
    type_ = column.type
    if isinstance(type_, StructType):
        return Fields([_read(tx, part, row) for part in column.parts()], type_.kind, type_.names)
    if type_ is Never:
        raise DeadEnd
    if type_ is NoneType:
        return NONE
    if type_ is bool or isinstance(type_, Nullable):
        flag = tx.emit("ne", tx.emit("load_byte", _place(tx, column, row.operand, 1)), word(0))
        return (
            scalar(flag) if type_ is bool else tx.choose(flag, lambda: _read(tx, column.parts()[0], row), lambda: NONE)
        )
    place = _place(tx, column, row.operand)
    if type_ in (int, float):
        return tx.load(type_, place)
    start, end = tx.emit("load_word", place), tx.emit("load_word", tx.emit("add", place, word(8)))
    count, second = tx.emit("sub", end, start), _word(tx, column.slot + 1)
    if not isinstance(type_, ListType):
        return Data(type_, (tx.emit("add", second, start), count, tx.emit("ne", _word(tx, column.slot + 2), word(0))))
    [items], first = column.parts(), tx.emit("sub", start, second)
    if type_.item in (int, float):  # Their layout is a list's already.
        entries: Value = scalar(_place(tx, items, first))
    else:
        entries = tx.apply(_as_entries, items, scalar(first), scalar(count))
    header = tx.apply(fill_header, tx.apply(allocate, number(HEADER_BYTES)), entries, scalar(count))
    return Data(from_record_type(type_, RECORD), tx.operands(header, int))


def _store_record(tx: Translator, address: Data, column: Column, row: Data) -> Value:
    tx.store(from_record_type(column.type, RECORD), address.operand, _read(tx, column, row))
    return NONE


@intrinsic(_store_record)
def store_record(address: int, column: Column, row: int) -> None: ...


@intrinsic(lambda tx, column: number(8 * len(layout(from_record_type(column.type, RECORD)))))
def record_bytes(column: Column) -> int: ...


@machine
def _as_entries(items: Column, first: int, count: int) -> int:
    entries, index = allocate(count * record_bytes(items)), 0
    while index < count:
        store_record(entries + index * record_bytes(items), items, first + index)
        index += 1
    return entries


@macro(operator.setitem)
def _write_row(tx: Translator, column: Column, row: Data, value: Value, /) -> Value:
    tx.guard(tx.emit("lt", row.operand, _word(tx, column.size_slot)), ir.FULL)
    return _write(tx, column, row.operand, tx.data(value))


def _write(tx: Translator, column: Column, row: Operand, value: Value | None) -> Value:
    """With None, a filler."""
    if value is not None and python_class(value) is None:
        return tx.split(value, lambda member: _write(tx, column, row, member))
    type_ = column.type
    if isinstance(type_, Nullable):
        is_valid = value is not None and python_class(value) is not NoneType
        tx.emit("store_byte", _place(tx, column, row, 1), word(is_valid))
        return _write(tx, column.parts()[0], row, value if is_valid else None)
    if value is not None and not _is_like(tx, value, type_):
        tx.guard(ir.FALSE)
    if isinstance(type_, StructType):
        for index, part in enumerate(column.parts()):
            _write(tx, part, row, value.fields[index] if isinstance(value, Fields) else None)
    elif type_ is bool:
        flag = tx.emit("flag_to_word", tx.truth(value)) if value else word(0)
        tx.emit("store_byte", _place(tx, column, row, 1), flag)
    elif type_ in (int, float):
        tx.store(type_, _place(tx, column, row), value or number(type_(1)))
    elif type_ is not NoneType:
        place = _place(tx, column, row)
        end: Value = scalar(tx.emit("load_word", place))
        if value is not None and isinstance(type_, ListType):
            if isinstance(value, Data) and max(value.type.sites) >= 0:
                tx.apply(hand_on, value)
            end = tx.apply(_write_items, column.parts()[0], end, value)
        elif value is not None:
            end = tx.apply(_write_text, scalar(_word(tx, column.slot + 1)), end, value, _length(tx, column))
        tx.store(int, tx.emit("add", place, word(8)), end)
    return NONE


def _is_like(tx: Translator, value: Value, type_: Type) -> bool:
    if isinstance(type_, ListType):
        return python_class(value) is type_.kind
    return shape(tx.type_of(value)) == shape(type_)


@machine
def _write_items(items: Column, row: int, values: Any) -> int:
    for value in values:
        items[row] = value
        row += 1
    return row


@machine
def _write_text(data: int, start: int, text: Any, capacity: int) -> int:
    require(start + size_of(text) <= capacity * BYTES_PER_ROW, ir.FULL)
    copy_over(data + start, address_of(text), size_of(text))
    return start + size_of(text)


def _fitted(tx: Translator, column: Column, value: Value) -> Value:
    def check(member: Value, type_: Any) -> Value:
        if isinstance(type_, Nullable):
            return member if python_class(member) is NoneType else check(member, type_.item)
        tx.guard(ir.TRUE if _is_like(tx, member, type_) else ir.FALSE)
        if isinstance(member, Fields) and isinstance(type_, StructType):
            return Fields(list(map(narrowed, member.fields, type_.fields)), member.kind, member.names)
        return member

    def narrowed(part: Value, type_: Type) -> Value:
        return tx.split(part, lambda member: check(member, type_))

    return narrowed(tx.data(value), column.type)


@intrinsic(_fitted)
def fitted(column: Column, value: Any) -> Any:
    """The value, if it is of the column's type, so that a row can be replaced all or not at all."""


def _note_output(tx: Translator, value: Value) -> Value:
    type_ = tx.type_of(value)
    tx.output = tx.join(tx.output, type_)
    tx.emitted.update(*[part.sites for part in _containers(type_)])
    return NONE


def _containers(type_: Any) -> list[Container]:
    return [part for part in walk(type_) if isinstance(part, Container)]


@intrinsic(_note_output)
def note_output(value: object) -> None:
    """The kernel's output gets the type of such values. A container in one cannot be changed from now on."""
