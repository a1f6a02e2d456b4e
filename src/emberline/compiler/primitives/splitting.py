"""`split`, `partition` and `strip`. Every piece is a view of the text."""

from __future__ import annotations

from typing import Any, AnyStr

from emberline.compiler.primitives.containers import HEADER_BYTES, container_at, fill_header, store_part, value_bytes
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    bytes_between,
    is_narrow,
    load_byte,
    low_bits,
    release_from,
    require,
    size_of,
    trailing_zeros,
)
from emberline.compiler.primitives.strings import methods
from emberline.compiler.primitives.text import (
    byte_at,
    character_at,
    find_in,
    is_ascii_space,
    is_space,
    search_backwards,
    view,
)
from emberline.compiler.table import machine, primitive, rare, routine


@primitive(*methods("split"))
def split(text: AnyStr, /, sep: AnyStr | None = None, maxsplit: int = -1) -> list[AnyStr]:
    if sep is None:
        return _split_words(text) if maxsplit < 0 and is_narrow(text) else _split_words_slowly(text, maxsplit)
    if size_of(sep) == 1 and maxsplit < 0:
        return _split_at_byte(text, byte_at(sep, 0))
    return _split_at_text(text, sep, maxsplit)


@machine
def _room_for_pieces(text: AnyStr) -> tuple[Any, int]:
    """A list, and the address of as many entries as it could need. `_finished` gives back what was not used."""
    pieces = container_at(allocate(HEADER_BYTES), list, text)
    return pieces, allocate((size_of(text) + 1) * value_bytes(text))


@machine
def _add_piece(pieces: Any, entry: int, piece: AnyStr) -> int:
    store_part(pieces, entry, 0, piece)
    return entry + value_bytes(piece)


@machine
def _finished(pieces: Any, text: AnyStr, end: int) -> Any:
    first = address_of(pieces) + HEADER_BYTES
    fill_header(address_of(pieces), first, (end - first) // value_bytes(text))
    release_from(end)
    return pieces


@routine
def _split_at_byte(text: AnyStr, byte: int) -> list[AnyStr]:
    pieces, entry = _room_for_pieces(text)
    start = at = 0
    while at < size_of(text):
        found = bytes_between(address_of(text) + at, byte, byte) & low_bits(size_of(text) - at)
        while found:
            end = at + trailing_zeros(found)
            entry = _add_piece(pieces, entry, view(text, start, end))
            start, found = end + 1, found & found - 1
        at += 32
    return _finished(pieces, text, _add_piece(pieces, entry, view(text, start, size_of(text))))  # type: ignore[no-any-return]


@routine
def _split_at_text(text: AnyStr, separator: AnyStr, most: int) -> list[AnyStr]:
    if size_of(separator) == 0:
        raise ValueError
    pieces, entry = _room_for_pieces(text)
    start = 0
    while most and (end := find_in(text, separator, start)) >= 0:
        entry = _add_piece(pieces, entry, view(text, start, end))
        start, most = end + size_of(separator), most - 1
    return _finished(pieces, text, _add_piece(pieces, entry, view(text, start, size_of(text))))  # type: ignore[no-any-return]


@routine
def _split_words(text: AnyStr) -> list[AnyStr]:
    """A word starts or ends wherever a bit of the mask of non-spaces differs from the one before it."""
    pieces, entry = _room_for_pieces(text)
    start = at = carried = 0
    while at <= size_of(text):
        here = address_of(text) + at
        spaces = bytes_between(here, 9, 13) | bytes_between(here, 32 if isinstance(text, bytes) else 28, 32)
        letters = ~spaces & low_bits(size_of(text) - at)
        before = letters << 1 | carried
        starts, ends = letters & ~before, before & ~letters & low_bits(32)
        while ends:
            if not carried:
                start, starts = at + trailing_zeros(starts), starts & starts - 1
            entry = _add_piece(pieces, entry, view(text, start, at + trailing_zeros(ends)))
            ends, carried = ends & ends - 1, 0
        if starts:
            start = at + trailing_zeros(starts)
        at, carried = at + 32, letters >> 31
    return _finished(pieces, text, entry)  # type: ignore[no-any-return]


@rare
def _split_words_slowly(text: AnyStr, most: int) -> list[AnyStr]:
    pieces, entry = _room_for_pieces(text)
    start = _skip(text, 0, None, True)
    while start < size_of(text):
        end = _skip(text, start, None, False) if most else size_of(text)
        entry = _add_piece(pieces, entry, view(text, start, end))
        start, most = _skip(text, end, None, True), most - 1
    return _finished(pieces, text, entry)  # type: ignore[no-any-return]


@machine
def _is_one_of(text: AnyStr, offset: int, chosen: Any) -> tuple[bool, int]:
    """Whether the character there is one of those chosen, or with None a space; and its size."""
    byte = byte_at(text, offset)
    if isinstance(text, bytes) or byte < 0x80:
        return is_ascii_space(byte, isinstance(text, bytes)) if chosen is None else _has_byte(chosen, byte), 1
    code, width = character_at(address_of(text) + offset)
    return is_space(code) if chosen is None else view(text, offset, offset + width) in chosen, width


@machine
def _has_byte(text: AnyStr, byte: int) -> bool:
    require(size_of(text) <= 64)
    found = bytes_between(address_of(text), byte, byte) & low_bits(size_of(text))
    if size_of(text) > 32:
        found |= bytes_between(address_of(text) + 32, byte, byte) & low_bits(size_of(text) - 32)
    return found != 0


@machine
def _skip(text: AnyStr, offset: int, chosen: Any, wanted: bool) -> int:
    while offset < size_of(text):
        found, width = _is_one_of(text, offset, chosen)
        if found != wanted:
            break
        offset += width
    return offset


@primitive(*methods("lstrip"))
def strip_start(text: AnyStr, chosen: AnyStr | None = None, /) -> AnyStr:
    return _without_start(text, chosen)


@primitive(*methods("rstrip"))
def strip_end(text: AnyStr, chosen: AnyStr | None = None, /) -> AnyStr:
    return _without_end(text, chosen)


@primitive(*methods("strip"))
def strip(text: AnyStr, chosen: AnyStr | None = None, /) -> AnyStr:
    return _without_end(_without_start(text, chosen), chosen)


@routine
def _without_start(text: AnyStr, chosen: Any) -> AnyStr:
    return view(text, _skip(text, 0, chosen, True), size_of(text))


@routine
def _without_end(text: AnyStr, chosen: Any) -> AnyStr:
    end = size_of(text)
    while end:
        last = end - 1
        while isinstance(text, str) and load_byte(address_of(text) + last) & 0xC0 == 0x80:
            last -= 1
        if not _is_one_of(text, last, chosen)[0]:
            break
        end = last
    return view(text, 0, end)


@machine
def _parted(text: AnyStr, separator: AnyStr, offset: int, otherwise: int) -> tuple[AnyStr, AnyStr, AnyStr]:
    if size_of(separator) == 0:
        raise ValueError
    start, end = (otherwise, otherwise) if offset < 0 else (offset, offset + size_of(separator))
    return view(text, 0, start), view(text, start, end), view(text, end, size_of(text))


@primitive(*methods("partition"))
def partition(text: AnyStr, separator: AnyStr, /) -> tuple[AnyStr, AnyStr, AnyStr]:
    return _parted(text, separator, find_in(text, separator, 0), size_of(text))


@primitive(*methods("rpartition"))
def partition_at_last(text: AnyStr, separator: AnyStr, /) -> tuple[AnyStr, AnyStr, AnyStr]:
    offset = search_backwards(address_of(text), 0, size_of(text), address_of(separator), size_of(separator))
    return _parted(text, separator, offset, 0)


@primitive(*methods("rsplit"))
@routine
def split_from_end(text: AnyStr, /, sep: AnyStr, maxsplit: int = -1) -> list[AnyStr]:
    pieces = []
    while maxsplit:
        before, found, after = text.rpartition(sep)
        if not found:
            break
        pieces.append(after)
        text, maxsplit = before, maxsplit - 1
    require(size_of(sep) > 0)
    pieces.append(text)
    pieces.reverse()
    return pieces


@primitive(str.splitlines)
def split_lines(text: str, /) -> list[str]:
    """Only where every line ends in LF."""
    require(all(letter >= " " or letter in "\n\t" for letter in text) and text.isascii())
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines
