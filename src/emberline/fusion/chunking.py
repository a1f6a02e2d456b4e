"""Runs a "columns" loop, and makes chunks of the lists that it fills."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, cast

from emberline.fusion.generate import Output
from emberline.fusion.pacing import MOST_RECORDS, Pace
from emberline.fusion.segment import Segment
from emberline.records.chunks import Chunk, put_together, take_apart
from emberline.records.sizes import MOST_BYTES, weigh

_WORTH_A_CHUNK = MOST_RECORDS // 4


def gather_chunks(segment: Segment, records: Iterable[Any]) -> Iterator[Chunk]:
    pace, output = Pace(), Output()
    lists: list[list[Any]] = []
    held = held_bytes = 0
    for piece in pace.pieces(records):
        loop = segment.loop_for(piece, pace)
        if loop.output != output:
            if held:
                yield put_together(output.layout, iter(lists))
            output, lists, held, held_bytes = loop.output, [[] for _ in loop.output.origins], 0, 0
            pace.emptied()
        passed, start = _passed_on(cast("Chunk", piece), output), 0
        filled = next((own for index, own in enumerate(lists) if index not in passed), None)
        for _ in chain(loop.function(piece, pace, lists, loop.bound), (None,)):
            added = len(cast("Chunk", piece)) if filled is None else len(filled) - held
            whole = bool(passed) and not held and added >= _WORTH_A_CHUNK
            fields: list[Chunk] = [*lists]
            for index, field in passed.items():
                part = field if added == len(field) else field[start : start + added]
                if whole:
                    fields[index] = part
                else:
                    lists[index] += part
            record_bytes = sum([weigh(field[-1]) for field in fields]) if added else 0
            start, held, held_bytes = start + added, held + added, held_bytes + added * record_bytes
            pace.adapt(record_bytes)
            if whole or held >= MOST_RECORDS or held_bytes >= MOST_BYTES or (held and pace.is_due()):
                # Copies, because a loop that has paused midway still has the lists.
                fields = [_emptied(own) if own is field else field for own, field in zip(lists, fields, strict=True)]
                held = held_bytes = 0
                yield put_together(output.layout, iter(fields))
            if held:
                pace.resume()
            else:
                pace.emptied()
    if held:
        yield put_together(output.layout, iter(lists))


def _passed_on(piece: Chunk, output: Output) -> dict[int, Chunk]:
    """The output's fields that are the piece's own, by number."""
    if output.origins.count(None) == len(output.origins):
        return {}
    fields: list[Chunk] = []
    take_apart(piece, fields)
    return {index: fields[origin] for index, origin in enumerate(output.origins) if origin is not None}


def _emptied(items: list[Any]) -> list[Any]:
    contents = items.copy()
    items.clear()
    return contents
