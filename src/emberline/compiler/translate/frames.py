"""Functions and their frames, as the translator sees them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from emberline.compiler.translate.builder import Join, Variable
from emberline.compiler.types import Opaque
from emberline.compiler.values import Fields, Refused, Value
from emberline.frontend import Definition

_ENDS = (ast.FunctionDef, ast.Lambda, ast.Name, ast.Constant)


class Home(NamedTuple):
    """The Python function through which outer names are found."""

    function: FunctionType
    source: int | None
    """Its number among the outer objects. None for the runtime's own functions."""
    is_machine_code: bool = False


class Unset(Opaque):
    """The first value of a variable that some path reads before it has set it."""


class Frame:
    def __init__(self, number: int, names: frozenset[str], home: Home, parent: Frame | None = None) -> None:
        self.number = number
        self.names = names
        self.home = home
        self.parent = parent
        self.is_captured = False
        """Whether a closure or an iterator may read its variables after it has returned."""
        self.returns: Join | None = None
        self.on_yield: Callable[[Value], None] | None = None
        self.loops: list[tuple[Join, Join]] = []
        """Where `break` and `continue` go."""

    def variable(self, name: str) -> Variable | None:
        frame: Frame | None = self
        while frame is not None and name not in frame.names:
            frame = frame.parent
        return None if frame is None else (frame.number, name)


class Closure(Value):
    """A function whose body can be read."""

    __slots__ = ("default", "home", "node", "parent")

    def __init__(self, node: Definition, home: Home, parent: Frame | None, default: Callable[[str], Value | None]):
        self.node = node
        self.home = home
        self.parent = parent
        self.default = default

    def bind(self, arguments: Sequence[Value], keywords: dict[str, Value]) -> dict[str, Value]:
        declared = self.node.args
        positional = [each.arg for each in declared.posonlyargs + declared.args]
        bound, others = dict(zip(positional, arguments, strict=False)), dict(keywords)
        for name in [*positional[len(arguments) :], *(each.arg for each in declared.kwonlyargs)]:
            named = name in others and name not in positional[: len(declared.posonlyargs)]
            if (value := others.pop(name) if named else self.default(name)) is None:
                raise Refused(f"a call without the argument {name}")
            bound[name] = value
        if declared.vararg:
            bound[declared.vararg.arg] = Fields(arguments[len(positional) :])
        if declared.kwarg and others.keys().isdisjoint(bound):
            bound[declared.kwarg.arg] = Fields([*others.values()], dict, tuple(others))
        elif others or (len(arguments) > len(positional) and not declared.vararg):
            raise Refused("a call with arguments that its function does not take")
        return bound


@lru_cache(maxsize=4096)
def facts_of(node: Definition) -> tuple[frozenset[str], bool]:
    """The function's local names, and whether it is a generator."""
    own = list(_own_nodes(node.body if isinstance(node, ast.FunctionDef) else [node.body]))
    parameters = [each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
    outer = {name for each in own if isinstance(each, (ast.Nonlocal, ast.Global)) for name in each.names}
    is_generator = not {ast.Yield, ast.YieldFrom}.isdisjoint(map(type, own))
    return frozenset([*parameters, *_bound_by(own)]) - outer, is_generator


def assigned_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    return _bound_by(_own_nodes(nodes))


def _bound_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.ExceptHandler) and node.name:
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These and all below them, but for inner functions and the variables of comprehensions."""
    stack = list(nodes)
    while stack:
        yield (node := stack.pop())
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif not isinstance(node, _ENDS):
            stack += ast.iter_child_nodes(node)


@cache
def runtime_definition(function: FunctionType) -> Definition:
    """The runtime's own source needs no proof. Only the function's own lines are parsed."""
    code = function.__code__
    lines = _lines(code.co_filename)
    start = next(n for n in count(code.co_firstlineno - 1) if lines[n].startswith("def "))
    end = next((n for n in range(start + 1, len(lines)) if lines[n][:1] not in " )"), len(lines))
    [node] = ast.parse("\n".join(lines[start:end])).body
    assert isinstance(node, ast.FunctionDef)
    return node


@cache
def _lines(filename: str) -> list[str]:
    return Path(filename).read_text("utf-8").split("\n")
