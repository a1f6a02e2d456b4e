"""What an inlined loop takes from outside, recorded as recipes, so one compiled loop serves every task's functions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from operator import itemgetter
from types import CellType
from typing import Any

from emberline.fusion.inline.callees import Callee
from emberline.fusion.tracebacks import COLUMN_STRIDE, LOOP_FILE, Origin
from emberline.fusion.writer import Value, Writer

Recipe = Callable[[list[Any]], Any]
"""Gets a value from `Survey.functions`."""


class Scope:
    def __init__(self, writer: Writer, slots: int) -> None:
        self.writer = writer
        self.bound: dict[str, Recipe] = {f"_f{slot}": itemgetter(slot) for slot in range(slots)}
        self.cells: dict[str, Callable[[list[Any]], CellType]] = {}
        self.global_names: set[str] = set()
        self.origins = [Origin(LOOP_FILE, 0, 0)]

    def function(self, number: int) -> str:
        self.bound[name := f"_f{number}"] = itemgetter(number)
        return name

    def constant(self, value: Any) -> str:
        self.bound[name := self.writer.fresh("constant")] = lambda _: value
        return name

    def defaults(self, callee: Callee, given: int) -> dict[str, Value]:
        """Variables for the parameters that a call with `given` arguments leaves to their defaults."""
        positional, number = callee.template.positional, callee.number
        recipes: dict[str, Recipe] = {}
        for index in range(given - len(positional), 0):
            recipes[positional[index]] = _default(number, "__defaults__", index)
        for name in callee.template.keyword_only:
            recipes[name] = _default(number, "__kwdefaults__", name)
        variables = {name: self.writer.fresh(name) for name in recipes}
        self.bound |= {variables[name]: recipe for name, recipe in recipes.items()}
        return dict(variables)

    def outer_name(self, callee: Callee, name: str) -> str:
        """What the loop calls a function's free or global variable."""
        if name not in callee.template.free:
            self.global_names.add(name)
            return name
        index, variable = callee.template.free.index(name), f"_{name}_of_f{callee.number}"
        self.cells[variable] = lambda functions: functions[callee.number].__closure__[index]
        return variable

    def origin(self, name: str, site: ast.stmt | ast.expr) -> int:
        self.origins.append(Origin(name, (site.end_col_offset or 0) // COLUMN_STRIDE, site.lineno))
        return len(self.origins) - 1


def _default(number: int, attribute: str, key: int | str) -> Recipe:
    return lambda functions: getattr(functions[number], attribute)[key]
