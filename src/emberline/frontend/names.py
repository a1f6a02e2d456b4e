"""The names that a function takes from outside itself, and what they mean. No user code runs here."""

from __future__ import annotations

import ast
import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from emberline.frontend.proof import inner_codes


@lru_cache(maxsize=4096)
def outer_names(code: CodeType) -> tuple[str, ...]:
    """The closure variables, then the globals and builtins, that this code or any nested in it uses."""
    return tuple(dict.fromkeys([*code.co_freevars, *_global_names(code)]))


def look_up(function: FunctionType, name: str, *attributes: str) -> Any:
    """What a name that is not the function's own means just now, and then its attributes while they are of modules.

    `NotImplemented` stands for anything that is unset or out of reach.
    """
    free = function.__code__.co_freevars
    if name in free:
        try:
            value = (function.__closure__ or ())[free.index(name)].cell_contents
        except ValueError:  # an empty cell
            return NotImplemented
    elif type(function.__globals__) is dict and type(function.__builtins__) is dict:
        value = function.__globals__.get(name, function.__builtins__.get(name, NotImplemented))
    else:  # A subclass of dict answers with code of its own.
        return NotImplemented
    for attribute in attributes:
        value = vars(value).get(attribute, NotImplemented) if type(value) is ModuleType else NotImplemented
    return value


def dotted_name(node: ast.expr) -> tuple[str, ...]:
    """The parts of `a.b.c`, or `()` for any other expression."""
    if isinstance(node, ast.Attribute) and (start := dotted_name(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL"))
    for inner in inner_codes(code):
        yield from _global_names(inner)
