"""The methods of dicts that build on setting and deleting one key, and so serve both structs and tables."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from emberline.compiler.primitives.containers import changing, entry_at, length_of, load_part
from emberline.compiler.primitives.machine import require
from emberline.compiler.primitives.syntax import StandIn
from emberline.compiler.primitives.tables import AnyDict, Dict, empty, entry_for, find, table_of
from emberline.compiler.table import machine, primitive
from emberline.compiler.values import Data, Fields, Static

if TYPE_CHECKING:
    Changeable = AnyDict
else:
    Changeable = AnyDict | StandIn
PlainTable = Annotated[dict[Any, Any], Data | Static]

_MOST_REBUILT = 256


@machine
def remove(table: Any, key: Any) -> bool:
    """Whether it had the key. The table is built again, so a large one is left to Python."""
    changing(table)
    if not (removed := find(table, key)):
        return False
    require(length_of(table) <= _MOST_REBUILT)
    entry, end, size = entry_at(table, 0), entry_at(table, length_of(table)), entry_at(table, 1) - entry_at(table, 0)
    empty(table)
    while entry < end:
        if entry != removed:
            entry_for(table, load_part(table, entry, 0), load_part(table, entry, 1))
        entry += size
    return True


@primitive(operator.delitem)
def delete_key(table: Dict, key: Any, /) -> None:
    """From a dict of up to 256 keys."""
    if not remove(table, key) and not isinstance(table, Counter):
        raise KeyError


@primitive(dict.pop)
def pop_key(entries: Changeable, key: Any, /, *default: Any) -> Any:
    require(len(default) <= 1)
    if key in entries:
        value = entries[key]
        del entries[key]
        return value
    if not default:
        raise KeyError
    return default[0]


@primitive(dict.clear)
def clear_dict(table: Dict, /) -> None:
    changing(table)
    empty(table)


@primitive(dict.setdefault)
def _set_default_field(record: Annotated[Changeable, Fields], key: Any, default: Any = None, /) -> Any:
    if key not in record:
        record[key] = default
    return record[key]


def _pairs(source: Any) -> Any: ...


@primitive(_pairs)
def _items(source: AnyDict | StandIn) -> Any:
    return source.items()  # type: ignore[union-attr]


@primitive(_pairs)
def _given_pairs(source: Iterable[Any]) -> Any:
    return source


@primitive(dict.update)
def update_dict(entries: Changeable, source: Any = (), /, **more: Any) -> None:
    for key, value in _pairs(source):
        entries[key] = value
    for name, field in more.items():
        entries[name] = field


@primitive(dict.copy)
def copy_table(table: PlainTable, /) -> Any:
    return table_of(dict, table.items())


@primitive(operator.or_)
def merge_dicts(first: dict[Any, Any], second: dict[Any, Any], /) -> Any:
    merged = table_of(dict, first.items())
    merged.update(second)
    return merged


@primitive(dict.fromkeys)
def from_keys(keys: Iterable[Any], value: Any = None, /) -> Any:
    return table_of(dict, ((key, value) for key in keys))
