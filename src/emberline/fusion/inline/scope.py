"""What an inlined loop takes from outside, recorded as recipes, so one compiled loop serves every task's functions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from operator import itemgetter
from types import CellType
from typing import Any, NoReturn

from emberline.fusion.inline.callees import Callee
from emberline.fusion.inline.templates import Template
from emberline.fusion.tracebacks import COLUMN_STRIDE, LOOP_FILE, Origin
from emberline.fusion.writer import Writer

Recipe = Callable[[list[Any]], Any]
"""Gets a value from `Survey.objects`."""


class Scope:
    def __init__(self, writer: Writer, slots: int) -> None:
        self.writer = writer
        self.bound: dict[str, Recipe] = {f"_f{slot}": itemgetter(slot) for slot in range(slots)}
        self.cells: dict[str, Callable[[list[Any]], CellType]] = {}
        self.global_names: set[str] = set()
        self.origins = [Origin(LOOP_FILE, LOOP_FILE, 0, 0)]

    def variable(self, place: int) -> str:
        self.bound[name := f"_f{place}"] = itemgetter(place)
        return name

    def constant(self, value: Any) -> str:
        self.bound[name := self.writer.fresh("constant")] = lambda _: value
        return name

    def outer_name(self, callee: Callee, name: str) -> ast.expr:
        """How the loop reads a function's free or global variable."""
        place = callee.function
        if name in callee.template.free:
            index, variable = callee.template.free.index(name), f"_{name}_of_f{place}"
            self.cells[variable] = lambda objects: objects[place].__closure__[index]
            return ast.Name(variable, ast.Load())
        if not callee.is_foreign:
            self.global_names.add(name)
            return ast.Name(name, ast.Load())
        self.bound[own := f"_globals_of_f{place}"] = lambda objects: objects[place].__globals__
        self.bound[builtins := f"_builtins_of_f{place}"] = lambda objects: objects[place].__builtins__
        self.bound["_undefined"] = lambda _: _undefined
        found = "".join(f"{scope}[{name!r}] if {name!r} in {scope} else " for scope in (own, builtins))
        return ast.parse(f"{found}_undefined({name!r})", mode="eval").body

    def origin(self, template: Template, name: str, site: ast.stmt | ast.expr) -> int | None:
        """What to add to the columns of a body that is inlined at `site`. None for engine code."""
        if template.filename is None:
            return None
        self.origins.append(Origin(template.filename, name, (site.end_col_offset or 0) // COLUMN_STRIDE, site.lineno))
        return (len(self.origins) - 1) * COLUMN_STRIDE


def _undefined(name: str) -> NoReturn:
    raise NameError(f"name {name!r} is not defined", name=name)
