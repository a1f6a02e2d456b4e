"""Looks at one task's functions, and says which can be inlined together.

All that belongs to a callable (globals, cells, bound arguments, the helpers that its names lead to) is looked at for
every task, since each unpickles its functions afresh.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from emberline.frontend import Resolved, SourceText, look_up, resolve_body
from emberline.frontend.callables import unwrapped
from emberline.fusion.inline.bodies import LARGEST_BYTECODE, template_of
from emberline.fusion.inline.templates import FRAME_ACCESS, Template

_FRAME_READERS = (locals, vars, dir, eval, exec, sys._getframe)
_HELPER_LEVELS = 2
_LARGEST_HELPER_BYTECODE = 600
_MOST_FOREIGN_READS = 3
"""A global of another module is read from that module's dict. More such reads than this cost more than a call does."""


class Callee(NamedTuple):
    """All that the generated code assumes about a call. It is part of the key that loops are kept under.

    Objects are given by their places in `Survey.objects`.
    """

    template: Template
    target: int
    """The callable, as the program has it."""
    function: int
    """The plain function that it comes to."""
    parameters: tuple[str, ...]
    """Those that take the call's arguments."""
    bound: tuple[tuple[str, int], ...]
    """The other parameters, with their values."""
    is_foreign: bool
    """Whether it reads globals that are not the loop's."""
    helpers: tuple[tuple[str, Callee], ...]


class Survey:
    """A loop runs in one globals dict: the one that its functions read most."""

    def __init__(self, functions: Sequence[Any], arities: Sequence[int], source_text: SourceText) -> None:
        self._source_text = source_text
        self.objects: list[Any] = list(functions)
        """The pipeline's callables by slot, then all else that the loop takes from them."""
        bodies = [self._body(*call, LARGEST_BYTECODE) for call in zip(functions, arities, strict=True)]
        reads = [(resolved.function.__globals__, body.global_reads) for resolved, body in filter(None, bodies)]
        self.globals: dict[str, Any] = max(
            (scope for scope, count in reads if count and type(scope) is dict),
            key=lambda scope: sum(count for other, count in reads if other is scope),
            default={"__builtins__": builtins},
        )
        self.callees = tuple(
            self._callee(slot, *body, _HELPER_LEVELS) if body else None for slot, body in enumerate(bodies)
        )

    def _body(self, target: Any, arity: int, largest: int) -> tuple[Resolved, Template] | None:
        resolved = resolve_body(target, arity)
        template = template_of(resolved.function, self._source_text, largest) if resolved else None
        return (resolved, template) if resolved and template else None

    def _callee(self, target: int, resolved: Resolved, template: Template, levels: int) -> Callee | None:
        function = resolved.function
        is_foreign = template.global_reads > 0 and function.__globals__ is not self.globals
        if is_foreign and (template.global_reads > _MOST_FOREIGN_READS or type(function.__globals__) is not dict):
            return None
        if template.has_comprehension and not template.filename:
            return None  # Its frame could not be left out of a traceback.
        if any(look_up(function, name) is NotImplemented for name in template.free):
            return None  # An empty cell: the error that reading it raises would show the loop's name for it.
        called = [(name, look_up(function, name), arity) for name, arity in template.calls]
        _, args, keywords = unwrapped(self.objects[target])
        if any(map(_reads_caller_frame, [*(value for _, value, _ in called), *args, *keywords.values()])):
            return None
        bound = tuple([(name, self._add(value)) for name, value in resolved.bound.items()])
        helpers = tuple(self._helpers(called, levels - 1)) if levels else ()
        return Callee(template, target, self._add(function), resolved.parameters, bound, is_foreign, helpers)

    def _helpers(self, called: list[tuple[str, Any, int]], levels: int) -> Iterator[tuple[str, Callee]]:
        for name, value, arity in called:
            body = self._body(value, arity, _LARGEST_HELPER_BYTECODE)
            if body and not body[1].yields and (helper := self._callee(self._add(value), *body, levels)):
                yield name, helper

    def _add(self, value: Any) -> int:
        self.objects.append(value)
        return len(self.objects) - 1


def files_of(callee: Callee) -> set[str]:
    own = {callee.template.filename} if callee.template.filename else set()
    return own.union(*(files_of(helper) for _, helper in callee.helpers))


def _reads_caller_frame(value: Any) -> bool:
    value = unwrapped(value)[0]
    if type(value) is FunctionType:
        return not FRAME_ACCESS.isdisjoint(value.__code__.co_names)
    return any(value is reader for reader in _FRAME_READERS)
