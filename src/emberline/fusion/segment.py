"""Steps that fit one loop, bound to a task's functions."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from emberline.fusion.generate import Ending, Shape
from emberline.fusion.loops import Loop, calling_loop
from emberline.fusion.pacing import MOST_RECORDS, Pace
from emberline.fusion.steps import Function, Item, Step
from emberline.records.chunks import Chunked, Layout, Rows, take_apart

_REREADABLE = frozenset({Rows, tuple, range, array})


class Options(NamedTuple):
    partition: int
    inline: bool
    source_text: Callable[[str], str | None]
    """Gives the text of the file that a function's `co_filename` names."""


class Segment:
    """It has a version of its loop for each form of piece that turns up."""

    __slots__ = ("_ending", "_functions", "_loops", "_options", "_small", "_steps")

    def __init__(
        self,
        steps: Sequence[Step],
        options: Options,
        small: bool,
        ending: Ending = "yield",
        sink_functions: tuple[Function, ...] = (),
    ) -> None:
        self._steps = tuple([step.index if isinstance(step, Item) else type(step) for step in steps])
        self._functions = (*[s.function for s in steps if hasattr(s, "function")], *sink_functions)
        self._options = options
        self._small = small
        self._ending = ending
        self._loops: dict[tuple[Layout, bool], Loop] = {}

    def loop_for(self, piece: Iterable[Any], pace: Pace | None = None) -> Loop:
        if self._small and pace and pace.streamed > MOST_RECORDS:  # An earlier step made much of a small source.
            self._small, self._loops = False, {}
        layout = take_apart(piece, []) if type(piece) is Rows else ()
        form = layout, self._ending == "columns" and type(piece) in _REREADABLE
        if form not in self._loops:
            shape = Shape(self._steps, self._ending, *form)
            self._loops[form] = self._inlined(shape) or calling_loop(shape, self._functions)
        return self._loops[form]

    def _inlined(self, shape: Shape) -> Loop | None:
        if self._small or not self._functions or not may_skip_calls(self._options):
            return None
        from emberline.fusion.inline.assemble import inlined_loop

        return inlined_loop(shape, self._functions, self._options.source_text)

    def stream(self, records: Iterable[Any]) -> Iterator[Any]:
        """Like `map` and `filter`, it goes on with the next record after one has raised."""
        return chain.from_iterable(self._calls(records.chunks if isinstance(records, Chunked) else (records,)))

    def _calls(self, pieces: Iterable[Iterable[Any]]) -> Iterator[Iterator[Any]]:
        interrupted: list[Iterator[Any]] = []
        for piece in pieces:
            loop = self.loop_for(piece)
            yield loop.function(piece, None, interrupted, loop.bound)
            while interrupted:
                yield loop.function(piece, None, interrupted, loop.bound)


def may_skip_calls(options: Options) -> bool:
    """Not if a debugger, profiler or coverage tool is at work. Those expect to see each call."""
    if sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6))):
        return False
    return options.inline and sys.gettrace() is None and sys.getprofile() is None
