"""`str` and `bytes`: operators, positions and searching."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, AnyStr

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    below,
    copy_over,
    is_narrow,
    release_from,
    require,
    select,
    size_of,
    store_byte,
    text_like,
)
from emberline.compiler.primitives.structs import ORDERINGS
from emberline.compiler.primitives.syntax import Slice, as_sequence, bounds, clipped, concatenate, positions
from emberline.compiler.primitives.text import (
    byte_at,
    character_at,
    compare_bytes,
    find_in,
    is_ascii,
    is_ascii_at,
    offset_of,
    position_of,
    same_bytes,
    search,
    search_backwards,
    store_character,
    view,
    width_of,
)
from emberline.compiler.table import machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Value, number

_UTF8 = ("utf-8", "utf8", "UTF-8", "UTF8")


def methods(name: str) -> tuple[Any, Any]:
    return getattr(str, name), getattr(bytes, name)


@primitive(len)
def length(text: AnyStr, /) -> int:
    return position_of(text, size_of(text))


@primitive(bool)
def is_not_empty(text: AnyStr, /) -> bool:
    return size_of(text) != 0


@primitive(str)
def str_of_str(text: str, /) -> str:
    return text


@primitive(operator.eq)
def equal(first: AnyStr, second: AnyStr, /) -> bool:
    return size_of(first) == size_of(second) and same_bytes(address_of(first), address_of(second), size_of(second))


def _order(first: AnyStr, second: AnyStr) -> int:
    return compare_bytes(address_of(first), size_of(first), address_of(second), size_of(second))


def _comparison(compare: Any) -> None:
    @macro(compare)
    def expand(tx: Translator, first: Annotated[Data, AnyStr], second: Annotated[Data, AnyStr], /) -> Value:
        return tx.apply(compare, tx.apply(_order, first, second), number(0))


for _compare in ORDERINGS:
    _comparison(_compare)


@primitive(operator.add)
def join_two(first: AnyStr, second: AnyStr, /) -> AnyStr:
    return concatenate(first, second)  # type: ignore[no-any-return]


@primitive(operator.mul)
@routine
def repeated(text: AnyStr, times: int, /) -> AnyStr:
    require(times < 1 << 24)
    total = size_of(text) * select(times < 0, 0, times)
    start, at = allocate(total), 0
    while at < total:
        copy_over(start + at, address_of(text), size_of(text))
        at += size_of(text)
    return text_like(text, start, total, is_narrow(text))


@primitive(operator.mul)
def _times(times: int, text: AnyStr, /) -> AnyStr:
    return text * times


@primitive(operator.getitem)
@machine
def character(text: AnyStr, index: int, /) -> Any:
    count = len(text)
    position = select(index < 0, index + count, int(index))
    if not below(position, count):
        raise IndexError
    start = offset_of(text, position)
    if isinstance(text, bytes):
        return byte_at(text, start)
    return view(text, start, start + (1 if is_narrow(text) else width_of(byte_at(text, start))))


@primitive(operator.getitem)
def substring(text: AnyStr, chosen: Slice, /) -> AnyStr:
    if chosen.step is not None:
        return view(text, 0, 0).join([text[index : index + 1] for index in positions(chosen, len(text))])
    start, end = bounds(chosen, len(text))
    return view(text, offset_of(text, start), offset_of(text, end))


@primitive(iter)
@machine
def characters(text: AnyStr, /) -> Iterator[Any]:
    at = 0
    while at < size_of(text):
        width = 1 if is_narrow(text) else width_of(byte_at(text, at))
        yield byte_at(text, at) if isinstance(text, bytes) else view(text, at, at + width)
        at += width


@primitive(reversed)
def characters_backwards(text: AnyStr, /) -> Iterator[Any]:
    return iter(text[::-1])


@primitive(ord)
def code_point(text: str, /) -> int:
    require(len(text) == 1)
    return character_at(address_of(text))[0]


@primitive(chr)
@routine
def from_code_point(code: int, /) -> str:
    require(below(code, 0x110000) and not below(code - 0xD800, 0x800))
    start = allocate(4)
    return text_like("", start, store_character(start, code) - start, code < 0x80)


@primitive(operator.contains)
def contains(text: AnyStr, wanted: AnyStr, /) -> bool:
    return find_in(text, wanted, 0) >= 0


def _window(text: AnyStr, start: Any, end: Any) -> tuple[int, int]:
    """The offsets that a search is limited to. A start beyond the end of the text leaves no room even for ''."""
    if start is None and end is None:
        return 0, size_of(text)
    count = len(text)
    if start is not None and start > count:
        return 1, 0
    first = 0 if start is None else offset_of(text, clipped(start, count))
    return first, size_of(text) if end is None else offset_of(text, clipped(end, count))


@primitive(*methods("find"))
def find(text: AnyStr, wanted: AnyStr, start: int | None = None, end: int | None = None, /) -> int:
    offset = search(address_of(text), *_window(text, start, end), address_of(wanted), size_of(wanted))
    return -1 if offset < 0 else position_of(text, offset)


@primitive(*methods("rfind"))
def find_last(text: AnyStr, wanted: AnyStr, start: int | None = None, end: int | None = None, /) -> int:
    offset = search_backwards(address_of(text), *_window(text, start, end), address_of(wanted), size_of(wanted))
    return -1 if offset < 0 else position_of(text, offset)


def _found(position: int) -> int:
    if position < 0:
        raise ValueError
    return position


@primitive(*methods("index"))
def index_of(text: AnyStr, wanted: AnyStr, start: int | None = None, end: int | None = None, /) -> int:
    return _found(text.find(wanted, start, end))


@primitive(*methods("rindex"))
def index_of_last(text: AnyStr, wanted: AnyStr, start: int | None = None, end: int | None = None, /) -> int:
    return _found(text.rfind(wanted, start, end))


@primitive(*methods("count"))
@routine
def count(text: AnyStr, wanted: AnyStr, /) -> int:
    if size_of(wanted) == 0:
        return len(text) + 1
    total, at = 0, find_in(text, wanted, 0)
    while at >= 0:
        total, at = total + 1, find_in(text, wanted, at + size_of(wanted))
    return total


@primitive(*methods("startswith"))
def starts_with(text: AnyStr, prefix: AnyStr, /) -> bool:
    return size_of(text) >= size_of(prefix) and same_bytes(address_of(text), address_of(prefix), size_of(prefix))


@primitive(*methods("endswith"))
@machine
def ends_with(text: AnyStr, suffix: AnyStr, /) -> bool:
    start = size_of(text) - size_of(suffix)
    return start >= 0 and same_bytes(address_of(text) + start, address_of(suffix), size_of(suffix))


@primitive(*methods("count"))
def count_within(text: AnyStr, wanted: AnyStr, start: int | None, end: int | None = None, /) -> int:
    first, last = _window(text, start, end)
    return view(text, first, last).count(wanted) if first <= last else 0


@primitive(*methods("startswith"))
def starts_with_at(text: AnyStr, prefix: AnyStr, start: int | None, end: int | None = None, /) -> bool:
    first, last = _window(text, start, end)
    return first <= last and view(text, first, last).startswith(prefix)


@primitive(*methods("endswith"))
def ends_with_at(text: AnyStr, suffix: AnyStr, start: int | None, end: int | None = None, /) -> bool:
    first, last = _window(text, start, end)
    return first <= last and view(text, first, last).endswith(suffix)


@primitive(*methods("startswith"))
def starts_with_any(text: AnyStr, prefixes: tuple[Any, ...], /) -> bool:
    return any(text.startswith(prefix) for prefix in prefixes)


@primitive(*methods("endswith"))
def ends_with_any(text: AnyStr, suffixes: tuple[Any, ...], /) -> bool:
    return any(text.endswith(suffix) for suffix in suffixes)


@primitive(*methods("removeprefix"))
def without_prefix(text: AnyStr, prefix: AnyStr, /) -> AnyStr:
    return view(text, size_of(prefix) if text.startswith(prefix) else 0, size_of(text))


@primitive(*methods("removesuffix"))
def without_suffix(text: AnyStr, suffix: AnyStr, /) -> AnyStr:
    return view(text, 0, size_of(text) - size_of(suffix) if text.endswith(suffix) else size_of(text))


@primitive(*methods("replace"))
@routine
def replaced(text: AnyStr, old: AnyStr, new: AnyStr, most: int = -1, /) -> AnyStr:
    require(size_of(old) > 0)
    found = find_in(text, old, 0)
    if found < 0:
        return text
    room = size_of(text) + (text.count(old) * size_of(new) if size_of(new) > size_of(old) else 0)
    start = end = allocate(room)
    at = 0
    while found >= 0 and most:
        end = append_text(append_text(end, view(text, at, found)), new)
        at, most = found + size_of(old), most - 1
        found = find_in(text, old, at)
    end = append_text(end, view(text, at, size_of(text)))
    release_from(end)
    return text_like(text, start, end - start, is_narrow(text) & is_narrow(new))


@machine
def append_text(end: int, text: AnyStr) -> int:
    """Writes into the newest allocation, and gives the address after the text."""
    copy_over(end, address_of(text), size_of(text))
    return end + size_of(text)


@primitive(*methods("join"))
def join(separator: AnyStr, pieces: Iterable[Any], /) -> AnyStr:
    return _joined(separator, as_sequence(pieces))


@machine
def _joined(separator: AnyStr, pieces: Any) -> AnyStr:
    size, narrow = 0, is_narrow(separator)
    for piece in pieces:
        size += size_of(separator) + size_of(_like(separator, piece))
        narrow &= is_narrow(piece)
    start = end = allocate(size)
    for piece in pieces:
        end = append_text(append_text(end, _like(separator, piece)), separator)
    return text_like(separator, start, size - size_of(separator) if len(pieces) else 0, narrow)


def _like(model: AnyStr, piece: Any) -> AnyStr: ...


@primitive(_like)
def _of_one_class(model: AnyStr, piece: AnyStr) -> AnyStr:
    return piece


@primitive(str.isascii)
def all_ascii(text: str, /) -> bool:
    return is_ascii(text)


@primitive(str.encode)
def encode(text: str, /, encoding: str = "utf-8", errors: str = "strict") -> bytes:
    if encoding == "ascii" and errors == "ignore":
        return _only_ascii(text)
    require(encoding in _UTF8 or (encoding == "ascii" and is_ascii(text)))
    return text_like(b"", address_of(text), size_of(text), True)


@routine
def _only_ascii(text: str) -> bytes:
    if is_narrow(text):
        return text.encode()
    start = end = allocate(size_of(text))
    for offset in range(size_of(text)):
        store_byte(end, byte_at(text, offset))
        end += byte_at(text, offset) < 0x80
    return text_like(b"", start, end - start, True)


@primitive(bytes)
def bytes_of_text(text: str, /, encoding: str, errors: str = "strict") -> bytes:
    return text.encode(encoding, errors)


@primitive(bytes.decode)
def decode(data: bytes, /, encoding: str = "utf-8", errors: str = "strict") -> str:
    require((encoding in _UTF8 or encoding == "ascii") and is_ascii_at(address_of(data), size_of(data)))
    return text_like("", address_of(data), size_of(data), True)
