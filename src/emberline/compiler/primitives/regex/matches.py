"""`re.Match`: the text, and the address of the slots that the matcher has filled. Its pattern is part of its type."""

from __future__ import annotations

import operator
import re
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from emberline.compiler import ir
from emberline.compiler.primitives.machine import below, load_word, select
from emberline.compiler.primitives.regex.tree import Regex
from emberline.compiler.primitives.text import position_of, view
from emberline.compiler.table import intrinsic, machine, macro, primitive
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import NONE, Data, Fields, Refused, Value, number


class Match(Opaque):
    stands_for = re.Match
    regex: ClassVar[Regex]
    text: Any
    slots: int


Found = Annotated[Fields, Match]
Group = Annotated[Data, int | str]

_WHOLE = number(0)


@lru_cache(maxsize=256)
def _kind_for(regex: Regex) -> type:
    return type("Match", (Match,), {"regex": regex})


@intrinsic(lambda tx, regex, *fields: Fields(fields, _kind_for(regex.value), ("text", "slots")))
def new_match(regex: Regex, text: Any, slots: int) -> Match: ...


def regex_in(found: Fields) -> Regex:
    assert issubclass(found.kind, Match)
    return found.kind.regex


@machine
def offsets(found: Match, group: int) -> tuple[int, int]:
    return load_word(found.slots + 16 * group), load_word(found.slots + 16 * group + 8)


@machine
def text_of(found: Match, group: int) -> Any:
    """Empty for a group that took no part."""
    start, end = offsets(found, group)
    return view(found.text, select(end < 0, 0, start), select(end < 0, 0, end))


def _text_or(found: Match, group: int, default: Any) -> Any:
    start, end = offsets(found, group)
    return default if end < 0 else view(found.text, start, end)


def _sure_text(found: Match, group: int) -> Any:
    return view(found.text, *offsets(found, group))


def _number_of(tx: Translator, found: Fields, group: Data) -> Data:
    pattern = regex_in(found).pattern
    if tx.is_constant(group):
        key = tx.constant(group)
        index = pattern.groupindex.get(key, -1) if isinstance(key, str) else int(key)
        tx.raise_unless(ir.TRUE if 0 <= index <= pattern.groups else ir.FALSE, IndexError)
        return number(index)
    if group.type is str:
        raise Refused("a group whose name is not the same for every record")
    counted = tx.apply(int, group)
    assert isinstance(counted, Data)
    tx.raise_unless(tx.truth(tx.apply(below, counted, number(pattern.groups + 1))), IndexError)
    return counted


def _group(tx: Translator, found: Fields, index: Data, default: Value = NONE) -> Value:
    optional = regex_in(found).optional
    if index.known in optional or (optional and not index.is_literal):
        return tx.apply(_text_or, found, index, default)
    return tx.apply(_sure_text, found, index)


@macro(re.Match.group)
def group(tx: Translator, found: Found, /, *groups: Group) -> Value:
    texts = [_group(tx, found, _number_of(tx, found, each)) for each in groups or [_WHOLE]]
    return Fields(texts) if len(texts) > 1 else texts[0]


@macro(operator.getitem)
def group_by_index(tx: Translator, found: Found, chosen: Group, /) -> Value:
    return group(tx, found, chosen)


@macro(re.Match.groups)
def all_groups(tx: Translator, found: Found, /, default: Value = NONE) -> Value:
    return Fields([_group(tx, found, number(index + 1), default) for index in range(regex_in(found).pattern.groups)])


@macro(re.Match.groupdict)
def named_groups(tx: Translator, found: Found, /, default: Value = NONE) -> Value:
    names = regex_in(found).pattern.groupindex
    return Fields([_group(tx, found, number(index), default) for index in names.values()], dict, tuple(names))


def _position(found: Match, group: int, side: int) -> int:
    offset = offsets(found, group)[side]
    return -1 if offset < 0 else position_of(found.text, offset)


@macro(re.Match.start)
def start_of_group(tx: Translator, found: Found, chosen: Group = _WHOLE, /) -> Value:
    return tx.apply(_position, found, _number_of(tx, found, chosen), number(0))


@macro(re.Match.end)
def end_of_group(tx: Translator, found: Found, chosen: Group = _WHOLE, /) -> Value:
    return tx.apply(_position, found, _number_of(tx, found, chosen), number(1))


@macro(re.Match.span)
def span_of_group(tx: Translator, found: Found, chosen: Group = _WHOLE, /) -> Value:
    return Fields([start_of_group(tx, found, chosen), end_of_group(tx, found, chosen)])


@primitive(bool)
def match_is_true(found: Match, /) -> bool:
    return True
