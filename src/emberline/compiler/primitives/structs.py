"""Values that are a fixed set of fields: tuples, namedtuples, `Row`s, and dicts with constant keys."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any

from emberline.compiler import ir
from emberline.compiler.primitives.syntax import UNROLLING, Slice, require_hashable, same_item
from emberline.compiler.table import macro, primitive, python_class
from emberline.compiler.translate import outer
from emberline.compiler.translate.builder import Join, Variable
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import NONE, Data, DeadEnd, Fields, Lazy, Refused, Static, Value, number
from emberline.records.types import is_dataclass, is_row

Tuple = Annotated[Fields, tuple]
Dict = Annotated[Fields, dict]

_MOST_UNROLLED = 16
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


def _over(tx: Translator, values: Sequence[Value]) -> Value:
    """The loop is unrolled, so that each field keeps its type."""

    def each(body: Callable[[Value], None]) -> None:
        for value in values:
            body(value)

    return tx.lazy(each)


def _keys(tx: Translator, record: Fields) -> list[Value]:
    return list(map(tx.lift, record.names))


@macro(len)
def count_fields(tx: Translator, record: Tuple | Dict, /) -> Value:
    return number(len(record.fields))


@macro(bool)
def has_fields(tx: Translator, record: Fields, /) -> Any:
    is_plain = not issubclass(record.kind, Opaque) and not hasattr(record.kind, "__bool__")
    return number(bool(record.fields) or not hasattr(record.kind, "__len__")) if is_plain else NotImplemented


@macro(iter)
def iterate_fields(tx: Translator, record: Tuple | Dict, /) -> Value:
    record.note_copy()
    return _over(tx, _keys(tx, record) if record.kind is dict else record.fields)


@macro(reversed)
def reverse_fields(tx: Translator, record: Tuple, /) -> Value:
    return _over(tx, record.fields[::-1])


@macro(zip)
def _zip_structs(tx: Translator, first: Tuple, /, *others: Tuple) -> Value:
    return _over(tx, list(map(Fields, zip(first.fields, *[other.fields for other in others], strict=False))))


@macro(tuple)
def plain_tuple(tx: Translator, record: Tuple, /) -> Value:
    return Fields(record.fields)


@macro(tuple)
def _tuple_by_fields(tx: Translator, items: Lazy, /) -> Any:
    """Such as `tuple(x + y for x, y in zip(a, b))`, which is a struct if `a` and `b` are."""
    if not _follows_fields(items):
        return NotImplemented
    site, held = tx.site(tx.frame.number, _tuple_by_fields), list[Variable]()

    def hold(item: Value) -> None:
        held.append((site, str(len(held))))
        tx.variables[held[-1]] = item

    tx.each(items, hold)
    if not all(variable in tx.variables for variable in held):
        raise Refused("a tuple whose length depends on the path taken")
    return Fields([tx.variables.pop(variable) for variable in held])


def _follows_fields(items: Value) -> bool:
    """Whether it gives one item for each field of some structs."""
    if not (isinstance(items, Lazy) and items.made_by):
        return isinstance(items, Fields) and issubclass(items.kind, tuple)
    maker, *given = items.made_by
    sources = given[1:] if maker is map else given[:1] if maker is enumerate else given
    if len(sources) > 1 and not all(isinstance(source, Fields) for source in sources):
        return False
    return maker in (map, zip, enumerate, reversed, iter) and all(map(_follows_fields, sources))


@macro(operator.getitem)
def field_by_position(tx: Translator, record: Tuple, index: Annotated[Data, int], /) -> Value:
    if not tx.is_constant(index):
        return tx.apply(_field_at, record, index)
    position: int = tx.constant(index)
    tx.raise_unless(number(-len(record.fields) <= position < len(record.fields)).operand, IndexError)
    return record.fields[position]


def _field_at(record: tuple[Any, ...], index: int) -> Any:
    position = 0
    for field in record:
        if index == position or index == position - len(record):
            return field
        position += 1  # noqa: SIM113
    raise IndexError


@macro(operator.getitem)
def slice_fields(tx: Translator, record: Tuple, chosen: Annotated[Fields, Slice], /) -> Any:
    bounds = Fields(chosen.fields)
    if not (tx.is_constant(bounds) and all(python_class(each) is int or each is NONE for each in bounds.fields)):
        return NotImplemented
    start, stop, step = tx.constant(bounds)
    tx.raise_unless(number(step != 0).operand, ValueError)
    return Fields(record.fields[start:stop:step])


@macro(operator.getitem)
def field_by_name(tx: Translator, record: Dict | Tuple, key: Annotated[Data, str], /) -> Any:
    if record.kind is not dict and not is_row(record.kind):
        return NotImplemented
    found = Join(tx)
    with suppress(DeadEnd):
        _find(tx, record, key, found)
        tx.guard(ir.TRUE if record.kind is dict else ir.FALSE)  # A `Row` raises an error of its own.
        tx.raise_unless(ir.FALSE, KeyError)
    return found.enter()


def _find(tx: Translator, record: Fields, key: Value, found: Join) -> None:
    """Leaves for `found` with the key's field, or goes on."""
    tx.apply(require_hashable, key)
    key = tx.lift(tx.constant(key)) if tx.is_constant(key) else key
    for name, field in zip(_keys(tx, record), record.fields, strict=True):
        tx.leave_unless(tx.truth(tx.apply(operator.ne, key, name)), found, field)


@macro(dict.get)
def field_or_default(tx: Translator, record: Dict, key: Value, default: Value = NONE, /) -> Value:
    found = Join(tx)
    with suppress(DeadEnd):
        _find(tx, record, key, found)
        found.arrive(default)
    return found.enter()


@macro(operator.getitem)
def _outer_item(tx: Translator, owner: Annotated[Static, dict | list | tuple], key: Data, /) -> Any:
    """An item of a collection of settings is an input by itself, so the others can be anything."""
    if not key.is_literal or (type(owner.value) is not dict and not (key.type is int and key.known >= 0)):
        return NotImplemented
    if outer.item(owner.value, key.known) is outer.MISSING:
        return NotImplemented
    return tx.follow(owner.value, owner.source, outer.item, key.known)


def outer_entries(tx: Translator, owner: Static) -> list[Fields] | None:
    """Each key or position with its item, if the collection is short and is to be unrolled."""
    is_needed = UNROLLING in tx.hints.needs
    if _keys_if_short(owner.value, None) is None or not (is_needed or _has_objects(owner.value)):
        return None
    keys = tx.derived(owner, _keys_if_short)
    return [Fields([tx.lift(key), tx.follow(owner.value, owner.source, outer.item, key)]) for key in keys]


def _keys_if_short(items: Any, _: None) -> tuple[Any, ...] | None:
    if len(items) > _MOST_UNROLLED or (type(items) is dict and any(type(key) is not str for key in items)):
        return None
    return tuple(items if type(items) is dict else range(len(items)))


def _has_objects(items: Any) -> bool:
    """Such as functions or patterns, by themselves or in tuples."""
    values = items.values() if type(items) is dict else items
    return any(
        callable(part) or type(part).__module__ == "re" for v in values for part in (v if type(v) is tuple else [v])
    )


@macro(iter)
def _iterate_outer(tx: Translator, owner: Annotated[Static, list | dict], /) -> Any:
    entries = outer_entries(tx, owner)
    return _over(tx, [entry.fields[type(owner.value) is list] for entry in entries]) if entries else NotImplemented


@macro(operator.contains)
def has_field(tx: Translator, record: Tuple | Dict, value: Value, /) -> Value:
    by_name = record.kind is dict or is_row(record.kind)
    if record.kind is dict:
        tx.apply(require_hashable, value)
    return tx.apply(is_among, Fields(_keys(tx, record)) if by_name else record, value)


def is_among(items: Any, value: Any) -> bool:
    for item in items:  # noqa: SIM110
        if same_item(item, value):
            return True
    return False


@macro(dict.keys)
def field_names(tx: Translator, record: Dict, /) -> Value:
    return _view(record, _keys(tx, record))


@macro(dict.values)
def field_values(tx: Translator, record: Dict, /) -> Value:
    return _view(record, record.fields)


@macro(dict.items)
def field_items(tx: Translator, record: Dict, /) -> Value:
    return _view(record, list(map(Fields, zip(_keys(tx, record), record.fields, strict=True))))


class FieldsView(Opaque):
    items: tuple[Any, ...]


def _view(record: Fields, items: Sequence[Value]) -> Fields:
    record.note_copy()
    return Fields([Fields(items)], FieldsView, ("items",))


@primitive(iter)
def _iterate_view(view: FieldsView, /) -> Iterator[Any]:
    return iter(view.items)


@primitive(len)
def _view_length(view: FieldsView, /) -> int:
    return len(view.items)


@primitive(bool)
def _view_has_items(view: FieldsView, /) -> bool:
    return len(view.items) != 0


@primitive(operator.contains)
def _view_contains(view: FieldsView, value: Any, /) -> bool:
    require_hashable(value)
    return is_among(view.items, value)


@macro(operator.add)
def join_tuples(tx: Translator, first: Tuple, second: Tuple, /) -> Value:
    return Fields(first.fields + second.fields)


def _compare_fields(tx: Translator, first: Fields, second: Fields, compare: Any) -> Value:
    """The first fields that differ decide, and otherwise the lengths."""
    decided = Join(tx)
    with suppress(DeadEnd):
        for mine, theirs in zip(first.fields, second.fields, strict=False):
            differ = Join(tx)
            same = tx.truth(tx.apply(same_item, mine, theirs))
            with suppress(DeadEnd):
                tx.leave_unless(tx.negate(same), differ)
                decided.arrive(number(False) if compare is operator.eq else tx.apply(compare, mine, theirs))
            differ.enter()
        decided.arrive(number(compare(len(first.fields), len(second.fields))))
    return decided.enter()


def _has_plain_eq(kind: Any) -> bool:
    return is_dataclass(kind) and "__eq__" in vars(kind) and all(f.compare for f in kind.__dataclass_fields__.values())


def _comparison(compare: Any) -> None:
    @macro(compare)
    def expand(tx: Translator, first: Fields, second: Fields, /) -> Any:
        kinds = {tuple if issubclass(each.kind, tuple) else each.kind for each in (first, second)}
        is_by_fields = first.kind.__module__ == "datetime" or (compare is operator.eq and _has_plain_eq(first.kind))
        if len(kinds) > 1 or not (tuple in kinds or is_by_fields):
            return NotImplemented
        return _compare_fields(tx, first, second, compare)


for _compare in (operator.eq, *ORDERINGS):
    _comparison(_compare)
