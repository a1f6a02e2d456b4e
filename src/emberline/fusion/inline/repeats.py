"""Computes once what an expression spells out twice.

A lambda has no locals, so people write `(line.split(",")[0], line.split(",")[2])`, or call a helper again. Such a call
can be made once and ahead of its turn if it cannot fail, has no effect, and gives nothing that its users could change.
That holds for arguments of one exact type, so the body gets a second version, which runs when the type is that.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from typing import Any

from emberline.fusion.inline.templates import Template

_NEVER_FAILING = (ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_BUILTINS = {"<type>": type, "<int>": int, "<str>": str}


def without_repeats(
    template: Template, helpers: Mapping[str, tuple[Template, Any]]
) -> tuple[Template, dict[str, Any]] | None:
    """A quicker template, and the objects that it needs as variables of the given names. None if nothing repeats.

    `helpers` has the template and function for names that the body calls.
    """
    arithmetic = {name: function for name, (body, function) in helpers.items() if _is_arithmetic(body)}
    quicker = _rewritten(template, frozenset(arithmetic))
    if quicker is None:
        return None
    return quicker, _BUILTINS | {f"<{name}()>": function for name, function in arithmetic.items()}


@lru_cache(maxsize=512)
def _rewritten(template: Template, arithmetic: frozenset[str]) -> Template | None:
    if template.only_expression is None or template.has_comprehension or len(template.positional) != 1:
        return None
    [parameter], result = template.positional, deepcopy(template.body[0])
    kind, calls = "<str>", _splits(result, parameter)
    if not calls:
        kind, calls = "<int>", _arithmetic_calls(result, parameter, arithmetic)
    counts = Counter(map(ast.dump, calls))
    repeated = {ast.dump(call): call for call in reversed(calls) if counts[ast.dump(call)] > 1}
    if not repeated:
        return None
    variables = {text: f"{index}_once" for index, text in enumerate(repeated)}  # no user's name starts with a digit
    _Replacer({id(call): variables[text] for call in calls if (text := ast.dump(call)) in variables}).visit(result)
    checks: list[ast.expr] = [_is(ast.Call(_name("<type>"), [_name(parameter)], []), kind)]
    checks += [_is(call.func, f"<{call.func.id}()>") for call in repeated.values() if isinstance(call.func, ast.Name)]
    once = [ast.Assign([ast.Name(variables[text], ast.Store())], call) for text, call in repeated.items()]
    return template.with_shortcut(checks, [*once, result])


def _splits(result: ast.stmt, parameter: str) -> list[ast.Call]:
    """Calls like `line.split(",")` that are only indexed, so that the list itself goes nowhere."""
    found = []
    for node in ast.walk(result):
        match node:
            case ast.Subscript(
                ast.Call(ast.Attribute(ast.Name(name), "split"), [] | [ast.Constant(str())], []) as call
            ):
                if name == parameter and all(ast.literal_eval(separator) for separator in call.args):
                    found.append(call)
    return found


def _arithmetic_calls(result: ast.stmt, parameter: str, arithmetic: frozenset[str]) -> list[ast.Call]:
    """Calls like `scale(n)`, unless there is any other call, which might rebind the name between two of them."""
    found = []
    for node in ast.walk(result):
        match node:
            case ast.Call(ast.Name(name), [ast.Name(argument)], []) if name in arithmetic and argument == parameter:
                found.append(node)
            case ast.Call():
                return []
    return found


@lru_cache(maxsize=512)
def _is_arithmetic(helper: Template) -> bool:
    """Whether for an integer it gives an integer, and does nothing else."""

    def is_integer(node: ast.expr | None) -> bool:
        match node:
            case ast.Name(name):
                return [name] == helper.positional
            case ast.Constant(value):
                return type(value) is int
            case ast.BinOp(left, ast.Mod() | ast.FloorDiv() | ast.RShift(), ast.Constant(value) as right):
                return bool(value) and is_integer(left) and is_integer(right)
            case ast.BinOp(left, operator, right):
                return isinstance(operator, _NEVER_FAILING) and is_integer(left) and is_integer(right)
        return False

    return len(helper.positional) == 1 and is_integer(helper.only_expression)


class _Replacer(ast.NodeTransformer):
    def __init__(self, variables: dict[int, str]) -> None:
        self._variables = variables

    def visit_Call(self, node: ast.Call) -> Any:
        variable = self._variables.get(id(node))
        return self.generic_visit(node) if variable is None else ast.copy_location(_name(variable), node)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _is(value: ast.expr, name: str) -> ast.expr:
    return ast.Compare(value, [ast.Is()], [_name(name)])
