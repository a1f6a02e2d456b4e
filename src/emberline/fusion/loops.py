"""Compiles loops, keeps them by shape, and binds them to a task's functions."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from emberline.fusion.generate import TOOLS, Calls, LoopSource, Output, Shape
from emberline.fusion.steps import Function
from emberline.fusion.tracebacks import LOOP_FILE
from emberline.fusion.writer import Writer

TOOL_DEFAULTS = tuple(TOOLS.values())


class Loop(NamedTuple):
    """Run it as `function(batch, pace, sink, bound)`."""

    function: Callable[..., Iterator[Any]]
    bound: tuple[Any, ...]
    output: Output
    source: Callable[[], str]


def calling_loop(shape: Shape, functions: tuple[Function, ...]) -> Loop:
    function, output, source = _compile(shape, len(functions))
    return Loop(function, functions, output, source)


@lru_cache(maxsize=512)
def _compile(shape: Shape, functions: int) -> tuple[FunctionType, Output, Callable[[], str]]:
    source = LoopSource(shape, Calls(Writer(), functions))
    text = source.text
    [code] = [inner for inner in compile(text, LOOP_FILE, "exec").co_consts if isinstance(inner, CodeType)]
    return FunctionType(code, {"__builtins__": builtins}, argdefs=TOOL_DEFAULTS), source.output, lambda: text
