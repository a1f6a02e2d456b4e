"""Builds a loop with functions inlined.

The loop's own text is written as usual, with a placeholder wherever a body goes. The text is parsed, the bodies are
spliced in as trees, and the result becomes a function over the user's own globals dict and closure cells.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from emberline.frontend.proof import compile_quietly, inner_codes
from emberline.fusion.generate import Calls, LoopSource, Output, Shape
from emberline.fusion.inline.callees import Callee, Survey, files_of
from emberline.fusion.inline.expansion import NOWHERE, Expansion, Expressions
from emberline.fusion.inline.scope import Recipe, Scope
from emberline.fusion.loops import TOOL_DEFAULTS, Loop
from emberline.fusion.steps import Function
from emberline.fusion.tracebacks import LOOP_FILE, Origins
from emberline.fusion.writer import Value, Writer

_HAS_COLUMNS = any(column for *_, column in compile("name", "", "eval").co_positions())
"""False under `-X no_debug_ranges`, where tracebacks could not tell inlined functions apart."""
_MOST_LINES = 400
"""Each `yield` of an inlined generator gets a copy of the rest of the loop, so those are inlined only up to here."""


def inlined_loop(shape: Shape, functions: Sequence[Function], source_text: Callable[[str], str | None]) -> Loop | None:
    """The loop with whatever can be inlined, or None if nothing can."""
    if not _HAS_COLUMNS:
        return None
    survey = Survey(functions, _arities(shape, len(functions)), source_text)
    compiled = _compile(shape, survey.callees) if any(survey.callees) else None
    if compiled is None:
        return None
    closure = tuple([recipe(survey.objects) for recipe in compiled.cells])
    function = FunctionType(compiled.code, survey.globals, None, TOOL_DEFAULTS, closure)
    bound = tuple([recipe(survey.objects) for recipe in compiled.bound])
    return Loop(function, bound, compiled.output, lambda: ast.unparse(compiled.tree) + "\n")


def _arities(shape: Shape, slots: int) -> list[int]:
    """Every function takes one argument, but for the one with which a sink merges."""
    return [1] * (slots - 1) + [2 if shape.sink in ("reduce", "fold", "combine", "create") else 1]


class _Compiled(NamedTuple):
    code: CodeType
    tree: ast.AST
    bound: list[Recipe]
    cells: list[Recipe]
    output: Output


@lru_cache(maxsize=512)
def _compile(shape: Shape, callees: tuple[Callee | None, ...]) -> _Compiled | None:
    filename = _filename(callees)
    calls = _Inliner(callees)
    scope = calls.scope
    try:
        source = LoopSource(shape, calls)
        [tree] = ast.parse(source.text).body
        for node in ast.walk(tree):
            ast.copy_location(node, NOWHERE)
        module = ast.parse(f"def outer({', '.join(scope.cells)}): pass")
        assert isinstance(module.body[0], ast.FunctionDef)
        module.body[0].body = [_Splicer(calls.fragments).visit(tree)]
        [code] = inner_codes(inner_codes(compile_quietly(ast.fix_missing_locations(module), filename))[0])
    except (SyntaxError, RecursionError):  # Nested more deeply than Python compiles.
        return None
    if _hides_a_global(code, scope.global_names):
        return None
    code = _with_origins(code, Origins(scope.origins)).replace(co_name=LOOP_FILE)
    cells = [scope.cells[name] for name in code.co_freevars]
    return _Compiled(code, tree, list(scope.bound.values()), cells, source.output)


def _filename(callees: tuple[Callee | None, ...]) -> str:
    """A warning shows this name with the user's line, so it must not name one file for a line of another."""
    files = sorted({file for callee in callees if callee for file in files_of(callee)}) or [LOOP_FILE]
    return files[0] if len(files) == 1 else f"<{' or '.join(files)}>"


def _with_origins(code: CodeType, origins: Origins) -> CodeType:
    constants = [_with_origins(each, origins) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.replace(co_consts=(*constants, origins))


def _hides_a_global(code: CodeType, global_names: set[str]) -> bool:
    own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    return bool(own & global_names) or any(_hides_a_global(inner, global_names) for inner in inner_codes(code))


class _Inliner(Calls):
    def __init__(self, callees: tuple[Callee | None, ...]) -> None:
        super().__init__(Writer(), len(callees))
        self.scope = Scope(self.writer, len(callees))
        self.bound = self.scope.bound
        self.fragments: dict[str, ast.expr | list[ast.stmt]] = {}
        self._callees = callees

    def expression(self, slot: int, *arguments: Value) -> str:
        callee = self._callee(slot, len(arguments))
        if callee is None:
            return super().expression(slot, *arguments)
        if result := callee.template.only_expression:
            return self._hold(Expressions(self.scope, callee, arguments, NOWHERE).expression(result))
        return self.writer.name(self.value(slot, *arguments))

    def value(self, slot: int, *arguments: Value) -> Value:
        callee = self._callee(slot, len(arguments))
        if callee is None:
            return super().value(slot, *arguments)
        code, result = Expansion(self.scope, callee, arguments).statements()
        self.writer.line(self._hold(code))
        return result

    def each(self, slot: int, argument: Value, then: Callable[[Value], None]) -> bool:
        callee = self._callee(slot, 1, generator=True)
        if callee is None or len(self.writer.lines) > _MOST_LINES:
            return False
        expansion = Expansion(self.scope, callee, [argument])
        code, _ = expansion.statements()
        for placeholder, item in expansion.yielded:
            with self.writer.block(f"with {placeholder}:"):
                then(item)
        self.writer.line(self._hold(code))
        return True

    def _callee(self, slot: int, arguments: int, generator: bool = False) -> Callee | None:
        callee = self._callees[slot]
        fits = callee and len(callee.parameters) == arguments and bool(callee.template.yields) == generator
        return callee if fits else None

    def _hold(self, fragment: ast.expr | list[ast.stmt]) -> str:
        self.fragments[placeholder := self.writer.fresh("inline")] = fragment
        return placeholder


class _Splicer(ast.NodeTransformer):
    """Replaces placeholders. `with placeholder:` defines one: it is the code that follows a generator's `yield`."""

    def __init__(self, fragments: dict[str, ast.expr | list[ast.stmt]]) -> None:
        self._fragments = fragments

    def visit_With(self, node: ast.With) -> None:
        self._fragments[ast.unparse(node.items[0])] = node.body

    def visit_Expr(self, node: ast.Expr) -> Any:
        if isinstance(node.value, ast.Name) and isinstance(code := self._fragments.get(node.value.id), list):
            return vars(self.generic_visit(ast.Module(code, [])))["body"]
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        return self._fragments.get(node.id, node)
