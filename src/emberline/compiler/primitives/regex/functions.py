"""The functions of `re`, and the methods of its patterns. A pattern has to be the same for every record."""

from __future__ import annotations

import operator
import re
import warnings
from collections.abc import Callable, Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Annotated, Any, AnyStr

from emberline.compiler.primitives.machine import (
    allocate,
    is_narrow,
    move,
    require,
    select,
    size_of,
    text_like,
)
from emberline.compiler.primitives.regex.matcher import match_all, match_at, search_from
from emberline.compiler.primitives.regex.matches import Match, new_match, offsets, regex_in, text_of
from emberline.compiler.primitives.regex.tree import Regex, regex_of
from emberline.compiler.primitives.strings import append_text
from emberline.compiler.primitives.syntax import constant_text
from emberline.compiler.primitives.text import offset_of, view
from emberline.compiler.table import intrinsic, machine, macro, primitive, python_class, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Bound, Data, Fields, NoPrimitive, Refused, Static, Value, number

Flags = Annotated[Data | Static, int | re.RegexFlag]
Pattern = re.Pattern[Any]

_UNSET: Any = None
"""The default of an argument that may not be None."""


@macro(re.compile)
def compile_pattern(
    tx: Translator,
    pattern: Annotated[Data | Static, str | bytes | re.Pattern],
    flags: Flags = number(0),  # noqa: B008
) -> Value:
    """Of constants. Not with `LOCALE`, conditions, possessive groups, or optional groups in assertions."""
    try:
        return Static(re.compile(constant_text(tx, pattern), tx.constant(flags)))
    except (re.error, ValueError, OverflowError, Warning) as error:
        raise Refused(f"a pattern that Python rejects ({error})") from None


@macro(re.escape)
def escape(tx: Translator, pattern: Annotated[Data, str | bytes]) -> Value:
    """Only of a constant."""
    return tx.lift(re.escape(constant_text(tx, pattern)))


@macro(operator.or_)
def combine_flags(tx: Translator, first: Flags, second: Flags, /) -> Value:
    return Static(tx.constant(first) | tx.constant(second))


def _regex(tx: Translator, pattern: Static, text: Data) -> Value:
    regex = regex_of(tx.constant(pattern))
    if (text.type is str) != regex.is_text:
        raise NoPrimitive(f"a pattern that is not for {tx.describe(text)}")
    return Static(regex)


@intrinsic(_regex)
def _regex_for(pattern: Pattern, text: AnyStr) -> Regex: ...


@intrinsic(lambda tx, regex: tx.apply(allocate, number(8 * regex.value.slots)))
def _new_slots(regex: Regex) -> int: ...


def _window(text: AnyStr, start: Any, end: Any) -> tuple[AnyStr, int]:
    """The text up to `end`, and the offset of `start` in it."""
    if end is not None:
        text = text[: max(end, 0)]
    if start is None:
        return text, 0
    require(end is None or start <= len(text))
    return text, offset_of(text, min(max(int(start), 0), len(text)))


def _first(matcher: Callable[..., bool], pattern: Pattern, string: AnyStr, start: Any, end: Any, *more: int) -> Any:
    regex, (text, offset) = _regex_for(pattern, string), _window(string, start, end)
    slots = _new_slots(regex)
    return new_match(regex, text, slots) if matcher(regex, text, offset, slots, *more) else None


def _matches(regex: Regex, text: AnyStr, offset: int, are_kept: bool) -> Iterator[Match]:
    slots, barred = _new_slots(regex), -1
    while search_from(regex, text, offset, slots, barred):
        found = new_match(regex, text, slots)
        start, offset = offsets(found, 0)
        barred = select(start == offset, offset, -1)
        yield found
        if are_kept:
            slots = _new_slots(regex)


@primitive(re.Pattern.match)
def pattern_match(pattern: Pattern, /, string: AnyStr, pos: int = _UNSET, endpos: int = _UNSET) -> Any:
    return _first(match_at, pattern, string, pos, endpos)


@primitive(re.Pattern.fullmatch)
def pattern_fullmatch(pattern: Pattern, /, string: AnyStr, pos: int = _UNSET, endpos: int = _UNSET) -> Any:
    return _first(match_all, pattern, string, pos, endpos)


@primitive(re.Pattern.search)
def pattern_search(pattern: Pattern, /, string: AnyStr, pos: int = _UNSET, endpos: int = _UNSET) -> Any:
    return _first(search_from, pattern, string, pos, endpos, -1)


@primitive(re.Pattern.finditer)
def pattern_finditer(pattern: Pattern, /, string: AnyStr, pos: int = _UNSET, endpos: int = _UNSET) -> Iterator[Any]:
    return _matches(_regex_for(pattern, string), *_window(string, pos, endpos), True)


def _found_item(tx: Translator, found: Fields) -> Value:
    groups = range(1, regex_in(found).pattern.groups + 1) or [0]
    texts = [tx.apply(text_of, found, number(group)) for group in groups]
    return Fields(texts) if len(texts) > 1 else texts[0]


@intrinsic(_found_item)
def _item_of(found: Match) -> Any: ...


@primitive(re.Pattern.findall)
def pattern_findall(pattern: Pattern, /, string: AnyStr, pos: int = _UNSET, endpos: int = _UNSET) -> list[Any]:
    return [_item_of(found) for found in _matches(_regex_for(pattern, string), *_window(string, pos, endpos), False)]


@primitive(re.Pattern.split)
@machine
def pattern_split(pattern: Pattern, /, string: AnyStr, maxsplit: int = 0) -> list[Any]:
    require(maxsplit >= 0)
    pieces, at, left = [], 0, int(maxsplit)
    for found in _matches(_regex_for(pattern, string), string, 0, False):
        start, end = offsets(found, 0)
        pieces.append(view(string, at, start))
        for group in found.groups():  # type: ignore[attr-defined]
            pieces.append(group)
        at, left = end, left - 1
        if left == 0:
            break
    pieces.append(view(string, at, size_of(string)))
    return pieces


def _replacer(tx: Translator, pattern: Static, replacement: Value) -> Value:
    kind = type(pattern.value.pattern)
    if python_class(replacement) not in (str, bytes):
        return Bound(Static(_called), [replacement])
    if python_class(replacement) is not kind:
        raise NoPrimitive(f"a replacement that is no {kind.__name__}")
    assert isinstance(replacement, Data)
    backslash = "\\" if kind is str else b"\\"
    if replacement.is_literal or (tx.is_constant(replacement) and backslash in replacement.known):
        parts = _template(tx.constant(replacement), pattern.value)
        return Bound(Static(_expanded), [Fields(list(map(tx.lift, parts)))])
    tx.guard(tx.negate(tx.truth(tx.apply(operator.contains, replacement, tx.lift(backslash)))))
    return Bound(Static(_expanded), [Fields([replacement])])


@intrinsic(_replacer)
def _replacer_for(pattern: Pattern, replacement: Any) -> Callable[[Match], Iterator[Any]]:
    """A generator of the pieces that stand in for a match."""


def _template(replacement: AnyStr, pattern: Pattern) -> list[AnyStr | int]:
    """Its texts, and the numbers of its groups."""
    try:
        with warnings.catch_warnings(action="error"):
            parsed = _parser.parse_template(replacement, pattern)
    except (re.error, IndexError, Warning) as error:
        raise Refused(f"a replacement that Python rejects ({error})") from None
    if isinstance(parsed, tuple):  # Python 3.11
        parsed = [dict(parsed[0]).get(index, text) for index, text in enumerate(parsed[1])]
    return [part for part in parsed if part or part == 0]


def _called(function: Callable[[Match], Any], found: Match) -> Iterator[Any]:
    made = function(found)
    require(isinstance(made, type(found.text)))
    yield made


def _expanded(parts: tuple[Any, ...], found: Match) -> Iterator[Any]:
    for part in parts:
        yield text_of(found, part) if isinstance(part, int) else part


def _append(written: tuple[int, int, int, bool], piece: Any) -> tuple[int, int, int, bool]:
    """A growing string is its start, its end, the end of its room, and whether it is narrow."""


@primitive(_append)
@routine
def _append_text(written: tuple[int, int, int, bool], piece: AnyStr) -> tuple[int, int, int, bool]:
    start, end, limit, narrow = written
    if end + size_of(piece) + 32 > limit:
        size, room = end - start, 2 * (end - start + size_of(piece)) + 256
        larger = allocate(room)
        move(larger, start, size)
        start, end, limit = larger, larger + size, larger + room
    return start, append_text(end, piece), limit, narrow & is_narrow(piece)


@primitive(re.Pattern.subn)
@machine
def pattern_subn(pattern: Pattern, /, repl: Any, string: AnyStr, count: int = 0) -> tuple[AnyStr, int]:
    require(count >= 0)
    regex, pieces_for = _regex_for(pattern, string), _replacer_for(pattern, repl)
    written, at, done = (0, 0, 0, True), 0, 0
    for found in _matches(regex, string, 0, True):
        start, end = offsets(found, 0)
        written = _append(written, view(string, at, start))
        for piece in pieces_for(found):
            written = _append(written, piece)
        at, done = end, done + 1
        if done == count:
            break
    if done == 0:
        return string, 0
    start, end, _, narrow = _append(written, view(string, at, size_of(string)))
    return text_like(string, start, end - start, narrow), done


@primitive(re.Pattern.sub)
def pattern_sub(pattern: Pattern, /, repl: Any, string: AnyStr, count: int = 0) -> AnyStr:
    """A replacement that refers to groups must be a constant."""
    return pattern_subn(pattern, repl, string, count)[0]


@primitive(re.match)
def match(pattern: Any, string: AnyStr, flags: Any = 0) -> Any:
    return re.compile(pattern, flags).match(string)


@primitive(re.fullmatch)
def fullmatch(pattern: Any, string: AnyStr, flags: Any = 0) -> Any:
    return re.compile(pattern, flags).fullmatch(string)


@primitive(re.search)
def search(pattern: Any, string: AnyStr, flags: Any = 0) -> Any:
    return re.compile(pattern, flags).search(string)


@primitive(re.finditer)
def finditer(pattern: Any, string: AnyStr, flags: Any = 0) -> Iterator[Any]:
    return re.compile(pattern, flags).finditer(string)


@primitive(re.findall)
def findall(pattern: Any, string: AnyStr, flags: Any = 0) -> list[Any]:
    return re.compile(pattern, flags).findall(string)


@primitive(re.split)
def split(pattern: Any, string: AnyStr, maxsplit: int = 0, flags: Any = 0) -> list[Any]:
    return re.compile(pattern, flags).split(string, maxsplit)


@primitive(re.sub)
def sub(pattern: Any, repl: Any, string: AnyStr, count: int = 0, flags: Any = 0) -> Any:
    return re.compile(pattern, flags).sub(repl, string, count)


@primitive(re.subn)
def subn(pattern: Any, repl: Any, string: AnyStr, count: int = 0, flags: Any = 0) -> Any:
    return re.compile(pattern, flags).subn(repl, string, count)
