"""Writes integer literals as floats, where they meet a value that is known to be a float.

Python has quick instructions for two floats, but `x * 2` takes the general route and converts the 2 each time. The
result is the same either way. Values are known to be floats when they come from `math`, `random` or `float`, so such a
body gets a second version, which runs if those names still mean what they did.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import lru_cache
from types import BuiltinFunctionType
from typing import Any

from emberline.fusion.inline.bodies import dotted_name
from emberline.fusion.inline.templates import Template

_MATH = {
    *("acos", "asin", "atan", "atan2", "cos", "cosh", "sin", "sinh", "tan", "tanh", "degrees", "radians", "hypot"),
    *("erf", "exp", "expm1", "fabs", "log", "log10", "log1p", "log2", "pow", "sqrt"),
}
_HARMLESS = (abs, int, len, range, round)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Eq, ast.NotEq, ast.GtE, ast.Gt)
_EXACT_UP_TO = 2**53


def with_float_literals(template: Template, look_up: Callable[..., Any]) -> tuple[Template, dict[str, Any]] | None:
    """A quicker template, and the functions that it needs as variables of the given names. None if there is no gain."""
    sources = {}
    for path in _called_paths(template):
        function = look_up(*path) if path else None
        if _gives_floats(function):
            sources[_alias(path)] = function
        elif not any(function is harmless for harmless in _HARMLESS):
            return None  # it might rebind one of the names
    quicker = _rewritten(template, frozenset(sources)) if sources else None
    return None if quicker is None else (quicker, sources)


def _gives_floats(function: Any) -> bool:
    if type(function) is not BuiltinFunctionType:
        return function is float
    if function.__module__ == "math":
        return function.__name__ in _MATH
    owner = type(function.__self__)
    return function.__name__ == "random" and (owner.__module__, owner.__name__) == ("random", "Random")


@lru_cache(maxsize=512)
def _called_paths(template: Template) -> list[tuple[str, ...]]:
    """Each callee as a dotted name that starts outside the function, or `()` if it is anything else."""
    if template.yields or template.has_comprehension:
        return []
    outer = {*template.global_names, *template.free}
    paths = [dotted_name(node.func) for node in _nodes(template.body) if isinstance(node, ast.Call)]
    sets_attributes = any(isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store) for n in _nodes(template.body))
    return [] if sets_attributes else [path if path and path[0] in outer else () for path in paths]


@lru_cache(maxsize=512)
def _rewritten(template: Template, aliases: frozenset[str]) -> Template | None:
    body, callees = deepcopy(template.body), dict[str, ast.expr]()
    for node in _nodes(body):
        if isinstance(node, ast.Call) and (alias := _alias(dotted_name(node.func))) in aliases:
            callees.setdefault(alias, node.func)
            node.func = ast.copy_location(ast.Name(alias, ast.Load()), node.func)
    literals = _Floats(template, body, aliases).literals_beside_floats()
    if len(literals) < len(callees):  # a check costs about what a literal saves
        return None
    for literal in literals:
        assert isinstance(literal.value, int)
        literal.value = float(literal.value)
    checks: list[ast.expr] = [ast.Compare(f, [ast.Is()], [ast.Name(alias, ast.Load())]) for alias, f in callees.items()]
    return template.with_shortcut(checks, body)


class _Floats:
    """Knows which expressions of a body are floats. A local is one if every assignment to it makes it so."""

    def __init__(self, template: Template, body: list[ast.stmt], sources: frozenset[str]) -> None:
        self._body = body
        self._sources = sources
        assigned = list(_assignments(body))
        self._names = {name for name, count in template.stores.items() if sum(n == name for n, _ in assigned) == count}
        self._names -= {*template.positional, *template.keyword_only}
        while others := {name for name, value in assigned if name in self._names and not self._is_float(value)}:
            self._names -= others

    def literals_beside_floats(self) -> list[ast.Constant]:
        found = []
        for node in _nodes(self._body):
            match node:
                case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                    if isinstance(operator, (*_ARITHMETIC, ast.Pow, *_COMPARISONS)):
                        found += [_integer(a) for a, b in ((left, right), (right, left)) if self._is_float(b)]
        return [literal for literal in found if literal is not None]

    def _is_float(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) is float
            case ast.Name(name):
                return name in self._names
            case ast.Call(ast.Name(name)):
                return name in self._sources
            case ast.UnaryOp(ast.USub(), operand):
                return self._is_float(operand)
            case ast.BinOp(left, ast.Pow(), right):  # any other power might be complex
                return _integer(right) is not None and self._is_float(left)
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
                others = [side for side in (left, right) if _integer(side) is None]
                return bool(others) and all(map(self._is_float, others))
        return False


def _assignments(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for node in _nodes(body):
        match node:
            case ast.Assign([ast.Name(name)], value):
                yield name, value
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                yield name, ast.BinOp(target, operator, value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                if not any(isinstance(part, ast.Starred) for part in (*targets, *values)):
                    yield from ((t.id, v) for t, v in zip(targets, values, strict=True) if isinstance(t, ast.Name))


def _integer(node: ast.expr) -> ast.Constant | None:
    """The literal in `2` or `-2`, if a float can stand for it exactly. `-0` cannot become `-0.0`."""
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(value) as literal) if value:
            return _integer(literal)
        case ast.Constant(value) if type(value) is int and value <= _EXACT_UP_TO:
            return node
    return None


def _alias(path: tuple[str, ...]) -> str:
    """A name that no variable can have."""
    return f"<{'.'.join(path)}>"


def _nodes(body: list[ast.stmt]) -> list[ast.AST]:
    return [node for statement in body for node in ast.walk(statement)]
