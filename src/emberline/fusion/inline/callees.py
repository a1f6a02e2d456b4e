"""Looks at one task's functions, and says which can be inlined together.

All that belongs to a function object (globals, cells, defaults, the helpers that its names lead to) is looked at for
every task, since each unpickles its functions afresh.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from emberline.fusion.inline.bodies import SourceText, look_up, template_of
from emberline.fusion.inline.floats import with_float_literals
from emberline.fusion.inline.repeats import without_repeats
from emberline.fusion.inline.templates import FRAME_ACCESS, Template
from emberline.fusion.steps import Function

_FRAME_READERS = (locals, vars, dir, eval, exec, sys._getframe)
_HELPER_LEVELS = 2
_LARGEST_HELPER_BYTECODE = 600


class Callee(NamedTuple):
    """All that the generated code assumes about a function. It is part of the key that loops are kept under."""

    template: Template
    number: int
    """The function's place in `Survey.functions`."""
    defaults: int
    helpers: tuple[tuple[str, Callee], ...]
    aliases: tuple[tuple[str, int], ...] = ()
    """Names that the template has for some of `Survey.functions`, with their places."""

    def accepts(self, arguments: int) -> bool:
        return 0 <= len(self.template.positional) - arguments <= self.defaults


class Survey:
    """A loop has one file name and one globals dict. Functions that need another are left as calls."""

    def __init__(self, functions: Sequence[Function], source_text: SourceText) -> None:
        self._source_text = source_text
        self.functions: list[Any] = list(functions)
        """The pipeline's functions by slot, then the helpers that they call."""
        templates = [template_of(function, source_text) for function in functions]
        own = [(f, t) for f, t in zip(self.functions, templates, strict=True) if t and t.filename]
        files = [template.filename for _, template in own]
        self.filename = max(files, key=files.count, default=None)
        scopes = [f.__globals__ for f, t in own if t.filename == self.filename and t.global_names]
        self.globals: dict[str, Any] = max(scopes, key=lambda s: sum(s is other for other in scopes), default={})
        self.callees = tuple(self._callee(slot, template, _HELPER_LEVELS) for slot, template in enumerate(templates))

    def _callee(self, number: int, template: Template | None, levels: int) -> Callee | None:
        function = self.functions[number]
        if template is None or type(function) is not FunctionType:
            return Callee(template, number, 0, ()) if template else None
        if not self._fits(function, template):
            return None
        if any(look_up(function, name) is NotImplemented for name in template.free):
            return None  # An empty cell: the error that reading it raises would show the loop's name for it.
        defaults = len(function.__defaults__ or ())
        if levels == _HELPER_LEVELS and (quicker := with_float_literals(template, partial(look_up, function))):
            return Callee(quicker[0], number, defaults, (), self._aliases(quicker[1]))
        helpers = []
        for name in template.called:
            value = look_up(function, name)
            if _reads_caller_frame(value):
                return None
            body = template_of(value, self._source_text, _LARGEST_HELPER_BYTECODE) if levels else None
            if body and not body.yields:
                self.functions.append(value)
                if helper := self._callee(len(self.functions) - 1, body, levels - 1):
                    helpers.append((name, helper))
        known = {name: (helper.template, self.functions[helper.number]) for name, helper in helpers}
        if levels == _HELPER_LEVELS and (quicker := without_repeats(template, known)):
            return Callee(quicker[0], number, defaults, tuple(helpers), self._aliases(quicker[1]))
        return Callee(template, number, defaults, tuple(helpers))

    def _aliases(self, objects: dict[str, Any]) -> tuple[tuple[str, int], ...]:
        first = len(self.functions)
        self.functions += objects.values()
        return tuple([(alias, place) for place, alias in enumerate(objects, first)])

    def _fits(self, function: FunctionType, template: Template) -> bool:
        return (
            (template.filename == self.filename if template.filename else not template.has_comprehension)
            and (not template.global_names or function.__globals__ is self.globals)
            and all(name in (function.__kwdefaults__ or ()) for name in template.keyword_only)
        )


def _reads_caller_frame(value: Any) -> bool:
    if type(value) is FunctionType:
        return not FRAME_ACCESS.isdisjoint(value.__code__.co_names)
    return any(value is reader for reader in _FRAME_READERS)
