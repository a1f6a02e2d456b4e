"""Sends each chunk of a source to the evaluator or to the loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from emberline.fusion.inline.bodies import SourceText
from emberline.fusion.sinks import Sink, functions_of
from emberline.fusion.steps import RECORDWISE, CrossValues, Step
from emberline.fusion.vector.combining import adds
from emberline.fusion.vector.screening import Refused, summarise
from emberline.records.arrays import numpy_pays
from emberline.records.chunks import SMALL_RECORDS, Chunk, Chunked, take_apart
from emberline.records.shapes import packed_fields

if TYPE_CHECKING:
    from emberline.fusion.vector.evaluate import Evaluator

_WORTH_PACKING_LISTS = 3  # operations


class Router:
    """Making one raises `Refused` if no chunk could go to the evaluator."""

    def __init__(self, steps: Sequence[Step], sink: Sink | None, source_text: SourceText) -> None:
        if not all(isinstance(step, (*RECORDWISE, CrossValues)) for step in steps):
            raise Refused
        summaries = [summarise(step.function, source_text) for step in steps if hasattr(step, "function")]
        operations = sum(summary.operations for summary in summaries)
        sink_functions = functions_of(sink)
        # A sink's loop has to make an object of each number after all, unless they are added up first.
        if operations < (2 if sink and sink_functions and not adds(sink, source_text) else 1):
            raise Refused
        if any(summary.reads_outer_names for summary in summaries):
            for function in sink_functions:  # It must not rebind one of those names between two records.
                summarise(function, source_text)
        self._steps = steps
        self._source_text = source_text
        self._convert_lists = operations >= _WORTH_PACKING_LISTS
        self._evaluator: Evaluator | None = None
        self._refused = False

    def route(self, chunks: Iterable[Chunk], only_count: bool) -> Iterator[tuple[bool, Chunked]]:
        """Stretches of chunks, each with whether the steps have been applied to it."""
        for done, results in groupby((self._try(chunk, only_count) for chunk in chunks), itemgetter(0)):
            stretch = map(itemgetter(1), results)
            yield done, Chunked(_merged(stretch) if done and not only_count else stretch)

    def _try(self, chunk: Chunk, only_count: bool) -> tuple[bool, Chunk]:
        if self._refused or not (self._has_numbers(chunk) and numpy_pays(len(chunk))):
            return False, chunk
        if self._evaluator is None:
            from emberline.fusion.vector.evaluate import Evaluator

            self._evaluator = Evaluator(self._steps, self._source_text, self._convert_lists)
        try:
            return True, self._evaluator.run(chunk, only_count)
        except Refused:
            self._refused = True  # the next chunk is likely to be no different
            return False, chunk

    def _has_numbers(self, chunk: Chunk) -> bool:
        if not self._convert_lists:
            return any(packed_fields(chunk))
        fields: list[Chunk] = []
        take_apart(chunk, fields)
        return any(type(field[0]) in (int, float) for field in fields if field)


def _merged(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """A filter may leave only a few records of each chunk, and every later reader would pay for each."""
    from emberline.records.packed import concatenate

    held: list[Chunk] = []
    count = 0
    for chunk in filter(len, chunks):
        held.append(chunk)
        count += len(chunk)
        if count >= SMALL_RECORDS:
            yield concatenate(held)
            held, count = [], 0
    if held:
        yield concatenate(held)
