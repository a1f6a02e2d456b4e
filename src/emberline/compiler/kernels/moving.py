"""Moves records between batches of any layout, a column at a time. A column that is there twice is moved once."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from emberline.compiler.library import Library, address, at, blank, put, upwards, zeros
from emberline.compiler.memory import address_of_bytes
from emberline.compiler.primitives.machine import (
    load_byte,
    load_word,
    move,
    prefetch,
    select,
    size_of,
    store_byte,
    store_word,
)
from emberline.compiler.primitives.records import Lines, record_at
from emberline.records import batch as batches
from emberline.records.batch import Batch, Lists, Nullables, Nulls, Numbers, Strings, Structs
from emberline.records.conform import conformed
from emberline.records.lines import TextLines

_AHEAD = 16
_LINE_FEED = ord("\n")
library = Library()


class Partition(NamedTuple):
    """The positions of number `n` are between offsets `n` and `n + 1`, in their own order."""

    positions: array[int]
    offsets: array[int]
    longest: int


def partition(numbers: array[int], count: int) -> Partition:
    """Each number is below `count`."""
    positions, offsets = zeros(len(numbers)), zeros(count + 2)
    longest = _partition(numbers, len(numbers), count, positions, offsets)
    offsets.pop()
    return Partition(positions, offsets, longest)


def take(batch: Batch, positions: array[int]) -> Batch:
    """The records at these positions, each of which must be in the batch."""
    return _take(batch, positions, {})


def concatenate(parts: Sequence[Batch]) -> Batch:
    """One batch for several. It is typed wherever most of them are, and the others can be."""
    return _concatenate(parts, {})


def join_lines(lines: Strings) -> bytes:
    """Each string and a line feed."""
    text = blank(len(lines.data) + len(lines))
    _join_lines(lines.offsets, origin(lines), len(lines), text)
    return text


def split_lines(batch: Batch) -> Batch:
    """The lines of a text file as a column of strings. Any other batch stays as it is."""
    if not isinstance(batch, TextLines) or batch.delimiter is not None:
        return batch
    count, kept = len(batch), list[object]()
    text, offsets, starts = address_of_bytes(batch.data, kept), zeros(count + 1), blank(8 * count)
    data = blank(_find_lines(text, len(batch.data), count, offsets, starts))
    _copy_spans(text, text + len(batch.data), starts, offsets, count, data)
    return Strings(offsets, data)


def widest(batch: Batch) -> int:
    """No record takes more bytes in `take`'s result."""
    if isinstance(batch, Structs):
        return sum(map(widest, batch.columns))
    if isinstance(batch, Strings | Lists):
        return 8 + _longest_span(batch.offsets, len(batch)) * (widest(batch.items) if isinstance(batch, Lists) else 1)
    return 1 + widest(batch.items) if isinstance(batch, Nullables) else 8


def values_of(numbers: Numbers) -> array[Any]:
    if isinstance(values := numbers.values, range):
        _count(written := zeros(len(values)), len(values), values.start, values.step)
        return written
    return values


def shifted(words: array[int], distance: int) -> array[int]:
    _shift(words, len(words), distance, moved := zeros(len(words)))
    return moved


def origin(strings: Strings) -> int:
    """The address that offset 0 stands for."""
    return address(strings.data) - strings.offsets[0]


def _take(batch: Batch, positions: array[int], done: dict[int, Batch]) -> Batch:
    if id(batch) in done:
        return done[id(batch)]
    taken: Batch
    if isinstance(batch, Structs):
        taken = Structs([_take(column, positions, done) for column in batch.columns], batch.kind, batch.names)
    elif isinstance(batch, Numbers):
        taken = Numbers(_take_values(values_of(batch), positions))
    elif isinstance(batch, Nullables):
        taken = Nullables(_take_values(batch.valid, positions), _take(batch.items, positions, done))
    elif isinstance(batch, Strings | Lists):
        count = len(positions)
        offsets, starts = zeros(count + 1), blank(8 * count)
        size = _take_spans(batch.offsets, positions, count, offsets, starts)
        if isinstance(batch, Strings):
            taken = Strings(offsets, data := blank(size), batch.kind)
            _copy_spans(origin(batch), address(batch.data) + len(batch.data), starts, offsets, count, data)
        else:
            _list_spans(batch.offsets[0], starts, offsets, count, items := zeros(size))
            taken = Lists(offsets, take(batch.items, items), batch.kind)
    else:
        taken = batch.take(positions)
    done[id(batch)] = taken
    return taken


def _take_values(values: array[Any], positions: array[int]) -> array[Any]:
    taken = array(values.typecode, [0]) * len(positions)
    (_take_words if values.itemsize == 8 else _take_bytes)(values, positions, len(positions), taken)
    return taken


def _concatenate(given: Sequence[Batch], done: dict[tuple[int, ...], tuple[Batch, object]]) -> Batch:
    if (key := tuple(map(id, given))) in done:
        return done[key][0]
    parts = cast("Sequence[Any]", conformed([split_lines(part) for part in given if part] or given[:1]))
    whole = first = parts[0]
    if len(parts) == 1:
        pass
    elif isinstance(first, Structs):
        columns = zip(*[part.columns for part in parts], strict=True)
        whole = Structs([_concatenate(column, done) for column in columns], first.kind, first.names)
    elif isinstance(first, Numbers):
        whole = Numbers(_end_to_end(list(map(values_of, parts))))
    elif isinstance(first, Nullables):
        whole = Nullables(_end_to_end([part.valid for part in parts]), concatenate([part.items for part in parts]))
    elif isinstance(first, Strings):
        whole = Strings(_joined_offsets(parts), b"".join([part.data for part in parts]), first.kind)
    elif isinstance(first, Lists):
        whole = Lists(_joined_offsets(parts), concatenate([part.items for part in parts]), first.kind)
    else:
        whole = Nulls(sum(map(len, parts))) if isinstance(first, Nulls) else batches.concatenate(parts)
    done[key] = whole, given  # which keeps their ids from being used again
    return cast("Batch", whole)


def _end_to_end(parts: Sequence[array[Any]]) -> array[Any]:
    whole, start = array(parts[0].typecode, [0]) * sum(map(len, parts)), 0
    for part in parts:
        whole[start : start + len(part)] = part
        start += len(part)
    return whole


def _joined_offsets(parts: Sequence[Strings | Lists]) -> array[int]:
    offsets, row = zeros(sum(map(len, parts)) + 1), 0
    for part in parts:
        _shift(part.offsets, len(part) + 1, offsets[row] - part.offsets[0], address(offsets) + 8 * row)
        row += len(part)
    return offsets


@library
def _partition(numbers: int, length: int, count: int, positions: int, offsets: int) -> int:
    """Number `n` is counted in word `n + 2`. Word `n + 1` then runs from its start to its end."""
    for row in upwards(0, length):
        put(offsets, at(numbers, row) + 2, at(offsets, at(numbers, row) + 2) + 1)
    longest = total = 0
    for number in upwards(0, count):
        size = at(offsets, number + 2)
        longest, total = select(size > longest, size, longest), total + size
        put(offsets, number + 2, total)
    for row in upwards(0, length):
        cursor = offsets + 8 * at(numbers, row) + 8
        place = load_word(cursor)
        store_word(cursor, place + 1)
        put(positions, place, row)
    return longest


@library
def _take_words(values: int, positions: int, count: int, taken: int) -> int:
    for row in upwards(0, count):
        put(taken, row, at(values, at(positions, row)))
    return 0


@library
def _take_bytes(values: int, positions: int, count: int, taken: int) -> int:
    for row in upwards(0, count):
        store_byte(taken + row, load_byte(values + at(positions, row)))
    return 0


@library
def _take_spans(offsets: int, positions: int, count: int, new_offsets: int, starts: int) -> int:
    size = 0
    for row in upwards(0, count):
        start = at(offsets, at(positions, row))
        size += at(offsets, at(positions, row) + 1) - start
        put(starts, row, start)
        put(new_offsets, row + 1, size)
    return size


@library
def _copy_spans(data: int, data_end: int, starts: int, offsets: int, count: int, copied: int) -> int:
    copied_end = copied + at(offsets, count)
    for row in upwards(0, count):
        ahead = data + at(starts, select(row + _AHEAD < count, row + _AHEAD, row))
        prefetch(ahead)
        prefetch(ahead + 64)
        source, target, size = (
            data + at(starts, row),
            copied + at(offsets, row),
            at(offsets, row + 1) - at(offsets, row),
        )
        if (size <= 32) & (source + 32 <= data_end) & (target + 32 <= copied_end):
            move(target, source, 32)
        else:
            move(target, source, size)
    return 0


@library
def _list_spans(first: int, starts: int, offsets: int, count: int, positions: int) -> int:
    for row in upwards(0, count):
        distance = at(starts, row) - first - at(offsets, row)
        for item in upwards(at(offsets, row), at(offsets, row + 1)):
            put(positions, item, item + distance)
    return 0


@library
def _longest_span(offsets: int, count: int) -> int:
    longest = 0
    for row in upwards(0, count):
        size = at(offsets, row + 1) - at(offsets, row)
        longest = select(size > longest, size, longest)
    return longest


@library
def _find_lines(text: int, size: int, count: int, offsets: int, starts: int) -> int:
    position = 0
    for row in upwards(0, count):
        put(starts, row, position)
        line, position = record_at(Lines(size, text), position)
        put(offsets, row + 1, at(offsets, row) + size_of(line))
    return at(offsets, count)


@library
def _join_lines(offsets: int, data: int, count: int, text: int) -> int:
    for row in upwards(0, count):
        size = at(offsets, row + 1) - at(offsets, row)
        move(text, data + at(offsets, row), size)
        store_byte(text + size, _LINE_FEED)
        text += size + 1
    return 0


@library
def _shift(words: int, count: int, distance: int, moved: int) -> int:
    for row in upwards(0, count):
        put(moved, row, at(words, row) + distance)
    return 0


@library
def _count(words: int, count: int, start: int, step: int) -> int:
    for row in upwards(0, count):
        put(words, row, start + row * step)
    return 0
