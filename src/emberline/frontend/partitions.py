"""Proves that a function of a whole partition treats each record by itself, so that it can be applied piece by piece.

Such a function is lazy, reads its input once, in one loop, and carries no local variable from record to record.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from emberline.frontend.callables import resolve_body
from emberline.frontend.names import dotted_name, look_up
from emberline.frontend.proof import SourceText, definition_of


class Recordwise(NamedTuple):
    can_cut_after: Callable[[Any], bool] | None
    """Only for CSV, where a line that leaves a quote open goes with the next."""
    skips_header: bool = False
    """Whether it drops the first record of partition 0, and makes no other use of the partition's number."""
    is_identity: bool = False
    """Whether it otherwise gives back its input."""


class _Unproven(Exception):
    pass


def recordwise(function: Any, indexed: bool, source_text: SourceText) -> Recordwise | None:
    """`function` takes the iterator, after the partition's number if it is `indexed`."""
    if function is _csv_reader():
        return Recordwise(partial(_ends_a_row, {}))
    resolved = resolve_body(function, 1 + indexed)
    node = resolved and definition_of(resolved.function.__code__, source_text)
    if resolved is None or node is None:
        return None
    body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
    proof = _Proof(resolved.function, resolved.parameters[-1])
    past_header = proof.past_header(body, resolved.parameters[0]) if indexed else None
    try:
        proof.body(past_header or body)
    except _Unproven:
        return None
    can_cut_after = None if proof.dialect is None else partial(_ends_a_row, proof.dialect)
    is_identity = list(map(ast.unparse, past_header or body)) == [f"return {resolved.parameters[-1]}"]
    return Recordwise(can_cut_after, bool(past_header), is_identity)


class _Proof:
    def __init__(self, function: Any, parameter: str) -> None:
        code = function.__code__
        self.dialect: dict[str, Any] | None = None
        self._function = function
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._fixed = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        """The local names that are set before the loop."""
        self._imported: dict[str, Any] = {}
        self._parameter = self._unread = parameter
        self._streams = {parameter}

    def past_header(self, statements: Sequence[ast.stmt], index: str) -> list[ast.stmt] | None:
        """What the function does after the usual ways of skipping a header line, if it starts with one."""
        first, *others = statements
        match first:
            case ast.Expr(ast.Constant()) if others:
                return self.past_header(others, index)
            case ast.Return(ast.IfExp(test, skipping, ast.Name(self._parameter) as whole)) if self._is_tail(skipping):
                others = [ast.Return(whole)]
            case ast.If(test, [ast.Expr(ast.Call(callee, [ast.Name(self._parameter), *default], []))], []) if (
                self._meaning(callee) is next and all(isinstance(each, ast.Constant) for each in default)
            ):
                pass
            case _:
                return None
        return others if ast.unparse(test) == f"{index} == 0" and index not in _loaded(others) else None

    def _is_tail(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Call) or node.keywords:
            return False
        arguments = ", ".join(map(ast.unparse, node.args))
        return self._meaning(node.func) is islice and arguments == f"{self._parameter}, 1, None"

    def body(self, statements: Sequence[ast.stmt]) -> None:
        *before, last = statements
        for statement in before:
            self._prelude(statement)
        match last:
            case ast.Return(ast.expr() as stream) | ast.Expr(ast.YieldFrom(stream)):
                self._stream(stream)
            case ast.For(target, stream, loop, []) if any(isinstance(n, ast.Yield | ast.YieldFrom) for n in _own(loop)):
                self._stream(stream)
                self._independent([target, *loop])
                self._assigned_before_use(loop, self._fixed | _stored([target]), may_break=False)
            case _:
                raise _Unproven

    def _prelude(self, statement: ast.stmt) -> None:
        """It runs again for each piece, so it may only give names to what is there already."""
        match statement:
            case ast.Expr(ast.Constant()) | ast.Global() | ast.Nonlocal():
                pass
            case ast.Import(aliases) if all(each.name in sys.modules and "." not in each.name for each in aliases):
                self._imported |= {each.asname or each.name: sys.modules[each.name] for each in aliases}
            case ast.ImportFrom(str() as module, aliases, 0) if module in sys.modules:
                self._imported |= {
                    each.asname or each.name: vars(sys.modules[module]).get(each.name) for each in aliases
                }
            case ast.Assign([ast.Name(name)], value) if name in self._locals and self._is_fixed(value):
                self._fixed.add(name)
            case ast.Assign([ast.Name(name)], value) if name in self._locals:
                self._stream(value)
                self._streams.add(name)
                self._unread = name
            case _:
                raise _Unproven
        self._fixed |= self._imported.keys()

    def _is_fixed(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name not in self._streams
            case ast.Attribute(owner, "value"):
                return self._is_fixed(owner)
            case ast.Tuple(parts):
                return all(map(self._is_fixed, parts))
            case ast.Call(function, arguments, []) if self._meaning(function) is re.compile:
                return all(self._is_fixed(each) or isinstance(self._meaning(each), re.RegexFlag) for each in arguments)
        return isinstance(node, ast.Constant)

    def _stream(self, node: ast.expr) -> None:
        """A lazy iterator over the input."""
        match node:
            case ast.Name(name) if name == self._unread:
                self._unread = ""
            case ast.GeneratorExp(item, [first, *others]):
                self._stream(first.iter)
                self._independent([item, *first.ifs, *others], names_are_its_own=True)
            case ast.Call(callee, [function, source], []) if any(self._meaning(callee) is f for f in (map, filter)):
                if not (dotted_name(function) or isinstance(function, ast.Lambda | ast.Constant)):
                    raise _Unproven
                self._stream(source)
                self._independent([function], names_are_its_own=True)
            case ast.Call(callee, [ast.Name(self._parameter) as source], keywords) if (
                self._meaning(callee) is _csv_reader() and len(self._streams) == 1
            ):
                self._stream(source)
                self.dialect = {each.arg or "": self._option(each.value) for each in keywords}
            case _:
                raise _Unproven

    def _option(self, node: ast.expr) -> Any:
        value = node.value if isinstance(node, ast.Constant) else self._meaning(node)
        if type(value) not in (str, int, bool, type(None)):
            raise _Unproven
        return value

    def _independent(self, nodes: Sequence[ast.AST], names_are_its_own: bool = False) -> None:
        """The code for one record does not touch the input, or rebind what was set before the loop."""
        inside = [each for node in nodes for each in ast.walk(node)]
        if any(isinstance(each, ast.Name) and each.id in self._streams for each in inside):
            raise _Unproven
        if any(isinstance(each, ast.NamedExpr) for each in inside):
            raise _Unproven
        if not names_are_its_own and _stored(nodes) & self._fixed:
            raise _Unproven

    def _assigned_before_use(self, statements: Sequence[ast.stmt], known: set[str], may_break: bool) -> set[str]:
        """Gives the names that are set afterwards: all of them, if control never gets there."""

        def follow(block: Sequence[ast.stmt], *more: ast.AST, in_loop: bool = may_break) -> set[str]:
            return self._assigned_before_use(block, known | _stored(more), in_loop)

        def read(*nodes: ast.AST) -> None:
            if (_loaded(nodes) & self._locals) - known:
                raise _Unproven

        for statement in statements:
            match statement:
                case ast.If(test, yes, no):
                    read(test)
                    known = follow(yes) & follow(no)
                case ast.For(target, items, loop, []):
                    read(items)
                    follow(loop, target, in_loop=True)
                case ast.While(test, loop, []):
                    read(test)
                    follow(loop, in_loop=True)
                case ast.Try(attempt, handlers, otherwise, []):
                    caught = [follow(each.body, each) for each in handlers]
                    known = follow([*attempt, *otherwise]).intersection(*caught)
                case ast.Continue() | ast.Raise() | ast.Break() if may_break or not isinstance(statement, ast.Break):
                    read(statement)
                    return set(self._locals)
                case ast.AugAssign(ast.Name(name), _, value):
                    read(ast.Name(name, ast.Load()), value)
                case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Expr() | ast.Assert() | ast.Pass():
                    read(statement)
                    known = known | _stored([statement])
                case _:
                    raise _Unproven
        return known

    def _meaning(self, node: ast.expr) -> Any:
        name, *attributes = dotted_name(node) or ("",)
        if name not in self._locals:
            return look_up(self._function, name, *attributes)
        value = self._imported.get(name, NotImplemented)
        for attribute in attributes:
            value = getattr(value, "__dict__", {}).get(attribute, NotImplemented)
        return value


def _own(nodes: Iterable[ast.AST]) -> Iterable[ast.AST]:
    """These and all below them, but for the insides of lambdas and the variables of comprehensions."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.Lambda | ast.comprehension):
            yield from _own(ast.iter_child_nodes(node))


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for root in nodes:
        if isinstance(root, ast.ExceptHandler):
            names.add(root.name or "")
        else:
            names |= {each.id for each in _own([root]) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store}
    return names


def _loaded(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and type(node.ctx) is ast.Load:
            names.add(node.id)
        elif clauses := getattr(node, "generators", None):
            inside = _loaded(ast.iter_child_nodes(node)) - _stored(each.target for each in clauses)
            names |= inside | _loaded([clauses[0].iter])
        else:
            names |= _loaded(ast.iter_child_nodes(node))
    return names


def _csv_reader() -> Any:
    return getattr(sys.modules.get("csv"), "reader", _Unproven)


def _ends_a_row(dialect: dict[str, Any], line: Any) -> bool:
    try:
        reader = _csv_reader()([line, ""], **dialect)
        next(reader)
    except Exception:
        return False
    return bool(reader.line_num == 1)
