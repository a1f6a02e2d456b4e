"""Finds the body of a function, as a template. Like the proof of its source, it is kept by code object."""

from __future__ import annotations

from functools import lru_cache
from types import FunctionType
from typing import Any

from emberline.frontend import Definition, SourceText, definition_of, dotted_name, equivalent_text, look_up
from emberline.frontend.equivalents import equivalent_of
from emberline.fusion.inline.templates import NotInlinable, Template
from emberline.fusion.tracebacks import is_engine_file

__all__ = ["SourceText", "dotted_name", "look_up", "template_of"]

LARGEST_BYTECODE = 4000


def template_of(function: Any, source_text: SourceText, largest: int = LARGEST_BYTECODE) -> Template | None:
    """None if the function has to be called, or has more than `largest` bytes of code."""
    if type(function) is not FunctionType:
        equivalent = equivalent_of(function)
        return template_of(equivalent[0], source_text) if equivalent and not equivalent[1] else None
    code = function.__code__
    node = definition_of(code, source_text) if len(code.co_code) <= largest else None
    is_ours = is_engine_file(code.co_filename) or equivalent_text(code)
    return _template(node, None if is_ours else code.co_filename, code.co_freevars) if node else None


@lru_cache(maxsize=4096)
def _template(node: Definition, filename: str | None, free: tuple[str, ...]) -> Template | None:
    try:
        return Template(node, filename, free)
    except (NotInlinable, RecursionError):
        return None
