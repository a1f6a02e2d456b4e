"""Checks a JSON text by Python's rules, and lists its values in order, with a node for each.

A node's words are its kind, the address and size of its text, the node after all that it holds, and its key's address
and size. So the first thing in an array or object is the very next node.
"""

from __future__ import annotations

from emberline.compiler.context import Context
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    below,
    bytes_between,
    context,
    load_byte,
    load_word,
    release_from,
    require,
    select,
    size_of,
    store_byte,
    store_word,
    text_like,
    trailing_zeros,
)
from emberline.compiler.primitives.text import is_ascii_at, is_digit, same_bytes, store_character
from emberline.compiler.table import machine, rare, routine

KIND, START, SIZE, NEXT, KEY, KEY_SIZE, NODE_BYTES = range(0, 56, 8)
OBJECT, ARRAY, STRING, ESCAPED, INTEGER, FLOAT, TRUE, FALSE, NULL = b'{["\\0.tfn'
"""Kinds. The bracket that closes an object or an array is its kind plus 2."""

_COMMA, _COLON, _MINUS, _PLUS, _E, _U = b",:-+eu"
_SPACES = sum(1 << byte for byte in b" \t\n\r")
_ESCAPES = bytes(dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(byte, 0) for byte in range(256))
_ARENA_END = 8 * Context.ARENA_END
_DEEPEST = 64
"""Python may run out of stack in what is nested more deeply."""
_LONGEST_NUMBER = 640
"""Python can be told to reject integers with more digits."""
_MOST_LISTED = 512


@routine
def parse(at: int, end: int) -> int:
    """The first node, or 0 if the text is not JSON. While a container is open, its `START` is its parent."""
    spare = allocate(end - at) - at  # A key with escapes is decoded so far from its text.
    root = node = allocate(0)
    limit = load_word(context() + _ARENA_END) - NODE_BYTES
    parent = inside = depth = 0
    while True:
        require(node < limit)
        at, byte = _next_token(at, end)
        if inside == OBJECT:
            if byte != STRING:
                return 0
            after, kind = _string_end(at + 1, end)
            if kind == 0:
                return 0
            key, key_end = (at + 1, after) if kind == STRING else (spare + at, _unescape(spare + at, at + 1, after))
            store_word(node + KEY, key)
            store_word(node + KEY_SIZE, key_end - key)
            at, byte = _next_token(after + 1, end)
            if byte != _COLON:
                return 0
            at, byte = _next_token(at + 1, end)
        if byte | 32 == OBJECT:
            require(depth < _DEEPEST)
            store_word(node + KIND, byte)
            store_word(node + START, parent)
            parent, inside, depth, node = node, byte, depth + 1, node + NODE_BYTES
            at, byte = _next_token(at + 1, end)
            if byte != inside + 2:
                continue
        else:
            start = at + (byte == STRING)
            after, kind = _string_end(start, end) if byte == STRING else _scalar_end(at, end)
            if kind == 0:
                return 0
            store_word(node + KIND, kind)
            store_word(node + START, start)
            store_word(node + SIZE, after - start)
            store_word(node + NEXT, node + NODE_BYTES)
            at, node = after + (byte == STRING), node + NODE_BYTES
        while True:
            at, byte = _next_token(at, end)
            if parent == 0:
                release_from(node)
                return select(at == end, root, 0)
            at += 1
            if byte == _COMMA:
                break
            if byte != inside + 2:
                return 0
            closed, parent, depth = parent, load_word(parent + START), depth - 1
            store_word(closed + START, 0)
            store_word(closed + NEXT, node)
            inside = load_word(parent + KIND) if parent else 0


@machine
def _next_token(at: int, end: int) -> tuple[int, int]:
    """Where it is, and its first byte, which at the end is 0."""
    while at < end:
        byte = load_byte(at)
        if byte > 32 or _SPACES >> byte & 1 == 0:
            return at, byte
        at += 1
    return at, 0


@machine
def _string_end(at: int, end: int) -> tuple[int, int]:
    """Its closing quote and its kind, which is 0 if it is malformed."""
    at = _special_byte(at, end)
    return (at, STRING) if (at < end) & (load_byte(at) == STRING) else _escaped_end(at, end)


@machine
def _special_byte(at: int, end: int) -> int:
    while True:
        found = bytes_between(at, STRING, STRING) | bytes_between(at, ESCAPED, ESCAPED) | bytes_between(at, 0, 31)
        at += trailing_zeros(found | 1 << 32)
        if at >= end:
            return end
        if found:
            return at


@rare
def _escaped_end(at: int, end: int) -> tuple[int, int]:
    while at + 1 < end and load_byte(at) == ESCAPED:
        if load_byte(at + 1) == _U and at + 6 <= end and _hexadecimal(at + 2) >= 0:
            at += 4
        elif load_byte(address_of(_ESCAPES) + load_byte(at + 1)) == 0:
            break
        at = _special_byte(at + 2, end)
    return at, select((at < end) & (load_byte(at) == STRING), ESCAPED, 0)


@routine
def _hexadecimal(at: int) -> int:
    """Of four digits. Negative if they are none."""
    value, end = 0, at + 4
    while at < end:
        byte = load_byte(at)
        letter = select(below((byte | 32) - 97, 6), (byte | 32) - 87, -1)
        value, at = value << 4 | select(is_digit(byte), byte - 48, letter), at + 1
    return value


@rare
def _unescape(target: int, at: int, end: int) -> int:
    """Gives the end of what it has written, which is never longer. Half a surrogate pair is handed back."""
    while at < end:
        byte, at = load_byte(at), at + 1
        if byte == ESCAPED and load_byte(at) == _U:
            code, at = _hexadecimal(at + 1), at + 5
            if below(code - 0xD800, 0x800):
                require(code < 0xDC00 and at < end and load_byte(at) == ESCAPED and load_byte(at + 1) == _U)
                low, at = _hexadecimal(at + 2) - 0xDC00, at + 6
                require(below(low, 0x400))
                code = 0x10000 + (code - 0xD800 << 10) + low
            target = store_character(target, code)
            continue
        if byte == ESCAPED:
            byte, at = load_byte(address_of(_ESCAPES) + load_byte(at)), at + 1
        store_byte(target, byte)
        target += 1
    return target


@machine
def _scalar_end(at: int, end: int) -> tuple[int, int]:
    start = at + ((at < end) & (load_byte(at) == _MINUS))
    after = _digits_end(start, end)
    if after == start:
        return _word_end(at, end)
    require(after - start <= _LONGEST_NUMBER)
    if (load_byte(start) == INTEGER) & (after > start + 1):
        return at, 0
    if (after < end) & ((load_byte(after) == FLOAT) | (load_byte(after) | 32 == _E)):
        return _float_end(after, end)
    return after, INTEGER


@machine
def _digits_end(at: int, end: int) -> int:
    while (at < end) & is_digit(load_byte(at)):
        at += 1
    return at


@rare
def _float_end(at: int, end: int) -> tuple[int, int]:
    if load_byte(at) == FLOAT:
        at = _digits_end(at + 1, end)
        if load_byte(at - 1) == FLOAT:
            return at, 0
    if at + 1 < end and load_byte(at) | 32 == _E:
        start = at + 1 + (load_byte(at + 1) in (_PLUS, _MINUS))
        at = _digits_end(start, end)
        if at == start:
            return at, 0
    return at, FLOAT


@rare
def _word_end(at: int, end: int) -> tuple[int, int]:
    rest = text_like("", at, end - at, True)
    for word, kind in (("null", NULL), ("true", TRUE), ("false", FALSE), ("NaN", FLOAT), ("Infinity", FLOAT)):
        if rest.startswith(word):
            return at + size_of(word), kind
    return at + 9, select(rest.startswith("-Infinity"), FLOAT, 0)


@machine
def text_of(node: int, narrow: bool) -> str:
    return text_like("", load_word(node + START), load_word(node + SIZE), narrow)


@rare
def unescaped(node: int) -> str:
    start, target = load_word(node + START), allocate(load_word(node + SIZE))
    size = _unescape(target, start, start + load_word(node + SIZE)) - target
    return text_like("", target, size, is_ascii_at(target, size))


@routine
def member(node: int, key: int, size: int) -> int:
    """The last of an object's nodes with this key, or 0."""
    found, child, end = 0, node + NODE_BYTES, load_word(node + NEXT)
    while child < end:
        if load_word(child + KEY_SIZE) == size and same_bytes(load_word(child + KEY), key, size):
            found = child
        child = load_word(child + NEXT)
    return found


@routine
def count_children(node: int) -> int:
    """An object that has a key twice is handed back, and so is one that is too large to be checked for that."""
    count, child = 0, node + NODE_BYTES
    while child < load_word(node + NEXT):
        if load_word(node + KIND) == OBJECT:
            require(count < _MOST_LISTED and member(node, load_word(child + KEY), load_word(child + KEY_SIZE)) == child)
        count, child = count + 1, load_word(child + NEXT)
    return count
