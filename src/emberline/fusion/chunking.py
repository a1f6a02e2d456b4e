"""Runs a "columns" loop, and makes chunks of the lists that it fills."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, cast

from emberline.fusion.generate import Output
from emberline.fusion.pacing import MOST_BYTES, MOST_RECORDS, Pace, weigh
from emberline.fusion.segment import Segment
from emberline.records.chunks import Chunk, put_together, take_apart

_WORTH_A_CHUNK = MOST_RECORDS // 4


def gather_chunks(segment: Segment, records: Iterable[Any]) -> Iterator[Chunk]:
    pace, output = Pace(), Output()
    lists: list[list[Any]] = []
    held = held_bytes = 0

    def hand_over(fields: list[Chunk]) -> Chunk:
        nonlocal held, held_bytes
        held = held_bytes = 0
        return put_together(output.layout, iter(fields))

    for piece in pace.pieces(records):
        loop = segment.loop_for(piece, pace)
        if loop.output != output:
            if held:
                yield hand_over([*lists])
            output, lists = loop.output, [[] for _ in loop.output.origins]
        passed = _passed_on(cast("Chunk", piece), output)
        for _ in chain(loop.function(piece, pace, lists, loop.bound), (None,)):
            whole = bool(passed) and not held and len(cast("Chunk", piece)) >= _WORTH_A_CHUNK
            if not whole:
                for index, field in passed.items():
                    lists[index] += field
            fields = [passed.get(index, own) for index, own in enumerate(lists)] if whole else lists
            added = len(fields[0]) - held
            record_bytes = sum([weigh(field[-1]) for field in fields]) if added else 0
            held += added
            held_bytes += added * record_bytes
            pace.adapt(record_bytes)
            if whole or held >= MOST_RECORDS or held_bytes >= MOST_BYTES:
                # Copies, because a loop that has paused midway still has the lists.
                yield hand_over([passed[i] if whole and i in passed else _emptied(own) for i, own in enumerate(lists)])
            pace.resume()
    if held:
        yield hand_over([*lists])


def _passed_on(piece: Chunk, output: Output) -> dict[int, Chunk]:
    """The output's fields that are the piece's own, by number. A loop that has some never pauses midway."""
    if output.origins.count(None) == len(output.origins):
        return {}
    fields: list[Chunk] = []
    take_apart(piece, fields)
    return {index: fields[origin] for index, origin in enumerate(output.origins) if origin is not None}


def _emptied(items: list[Any]) -> list[Any]:
    contents = items.copy()
    items.clear()
    return contents
