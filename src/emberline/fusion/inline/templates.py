"""Decides whether a function's body means the same when it runs in another function's frame.

It does if it has no need of a frame of its own: it never reads a local that may be unset (which would hold the last
record's value), shares no local that may change with a closure, and does not look at its frame. Only listed syntax is
accepted, so whatever a later Python adds is called, not inlined.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from emberline.frontend.proof import Definition
from emberline.fusion.tracebacks import COLUMN_STRIDE

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_PLAIN_EXPRESSIONS = (
    *(ast.Attribute, ast.BinOp, ast.BoolOp, ast.Call, ast.Compare, ast.Constant, ast.Dict, ast.FormattedValue),
    *(ast.IfExp, ast.JoinedStr, ast.List, ast.Name, ast.Set, ast.Slice, ast.Starred, ast.Subscript, ast.Tuple),
    *(ast.UnaryOp, ast.keyword, ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
)
_FRAME_BUILTINS = {"locals", "vars", "dir", "eval", "exec", "super", "breakpoint", "__import__"}
FRAME_ACCESS = {"_getframe", "_getframemodulename", "currentframe", "f_back", "stack", "extract_stack", "print_stack"}
_FRAME_SENSITIVE = {
    *FRAME_ACCESS,
    *("format_stack", "set_trace", "exc_info", "format_exc", "print_exc", "__traceback__", "locals", "eval"),
    *("query", "evaluate"),  # pandas and numexpr read their caller's variables
    *("warn", "debug", "info", "warning", "error", "exception", "critical"),  # these report their caller
    "open",  # a file left to the frame to close would stay open until the next record
}
_MOST_YIELDS = 3
_USUAL_ROUNDS = 10
"""A guess at how often a loop's body runs, to weigh what it reads."""


class NotInlinable(Exception):
    pass


class Template:
    """A function body that may be inlined. `filename` is None for engine code, which tracebacks leave out."""

    def __init__(self, node: Definition, filename: str | None, free: tuple[str, ...] = ()) -> None:
        if node.args.vararg or node.args.kwarg:
            raise NotInlinable("*args or **kwargs")
        self.filename = filename
        self.name = node.name if isinstance(node, ast.FunctionDef) else "<lambda>"
        self.free = free
        self.positional = [argument.arg for argument in node.args.posonlyargs + node.args.args]
        self.keyword_only = [argument.arg for argument in node.args.kwonlyargs]
        parameters = {*self.positional, *self.keyword_only}
        self.body = _statements(node)
        self.lazy_loop: ast.stmt | None = None
        """The loop that stands for a generator expression, if the function only returns one."""
        match self.body:
            case [ast.Return(ast.GeneratorExp() as lazy)]:
                self.lazy_loop = _as_loops(lazy, parameters)
                self.body = [self.lazy_loop]
        nodes = [inner for statement in self.body for inner in ast.walk(statement)]
        _check_nodes(nodes)
        self.stores = Counter(_stored(self.body))
        self.yields = sum(isinstance(inner, ast.Yield) for inner in nodes)
        self.has_comprehension = any(isinstance(inner, Comprehension) for inner in nodes)
        handled = {inner.name for inner in nodes if isinstance(inner, ast.ExceptHandler) and inner.name}
        if self.yields > _MOST_YIELDS or handled & {*parameters, *self.stores}:
            raise NotInlinable("too many yields, or a variable that `except ... as` would unset")
        self.stores.update([*handled, *handled])
        flow = _Flow({*parameters, *self.stores}, is_generator=self.yields > 0)
        if flow.block(self.body, frozenset(parameters)) is not None and not self.yields:
            self.body.append(ast.fix_missing_locations(ast.copy_location(ast.Return(None), self.body[-1])))
        self.captures = {lazy: sorted(names) for lazy, names in flow.captures.items()}
        """For each generator expression, the function's locals that it reads after it has been made."""
        changing = flow.set_in_loops | {name for name in self.stores if self.stores[name] + (name in parameters) > 1}
        if any(changing.intersection(names) for names in self.captures.values()):
            raise NotInlinable("a generator expression over a variable that may change")
        self.global_names = flow.outer_reads.keys() - set(free)
        self.global_reads = sum(flow.outer_reads[name] for name in self.global_names)
        """About how many times a call reads a global or a builtin."""
        if self.global_names & _FRAME_BUILTINS:
            raise NotInlinable("a builtin that looks at the frame")
        calls = {(c.func.id, len(c.args)) for c in nodes if isinstance(c, ast.Call) and isinstance(c.func, ast.Name)}
        self.calls = sorted(call for call in calls if call[0] in flow.outer_reads)
        """The global and free names that the body calls, each with a number of positional arguments."""

    @property
    def only_expression(self) -> ast.expr | None:
        """The result, if the body is nothing else."""
        return self.body[0].value if isinstance(self.body[0], ast.Return) else None


def _statements(node: Definition) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return node.body[1:] if ast.get_docstring(node) is not None and len(node.body) > 1 else list(node.body)


def _as_loops(lazy: ast.GeneratorExp, parameters: set[str]) -> ast.stmt:
    """A returned generator expression, as the body of a generator function."""
    body: ast.stmt = ast.copy_location(ast.Expr(ast.copy_location(ast.Yield(lazy.elt), lazy.elt)), lazy.elt)
    for clause in reversed(lazy.generators):
        if clause.is_async or parameters.intersection(_stored([clause.target])):
            raise NotInlinable("a generator expression that hides a parameter")
        for condition in reversed(clause.ifs):
            body = ast.copy_location(ast.If(condition, [body], []), condition)
        body = ast.copy_location(ast.For(clause.target, clause.iter, [body], []), lazy)
    return body


def _check_nodes(nodes: list[ast.AST]) -> None:
    for node in nodes:
        name = node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None
        is_variable = isinstance(node, ast.Name) and name not in ("open", *FRAME_ACCESS)
        if name in _FRAME_SENSITIVE and not is_variable:
            raise NotInlinable(f"{name} may depend on the frame")
        if getattr(node, "end_col_offset", 0) >= COLUMN_STRIDE:
            raise NotInlinable("a very long line")


def _stored(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that these nodes assign in their own scope, once for each assignment."""
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, Comprehension):
            yield from _stored(ast.iter_child_nodes(node))


def comprehension_variables(node: Comprehension) -> set[str]:
    return set(_stored(clause.target for clause in node.generators))


Assigned = frozenset[str]


class _Flow:
    """Follows which locals are certainly set. None stands for a point that control never reaches."""

    def __init__(self, local_names: set[str], is_generator: bool) -> None:
        self.outer_reads: Counter[str] = Counter()
        self.set_in_loops: set[str] = set()
        self.captures: dict[ast.GeneratorExp, set[str]] = {}
        self._locals = local_names
        self._comprehension_variables: set[str] = set()
        self._generators: list[ast.GeneratorExp] = []
        self._loops = 0
        self._is_generator = is_generator
        self._tries = 0

    def block(self, statements: list[ast.stmt], assigned: Assigned | None) -> Assigned | None:
        for statement in statements:
            if assigned is None:
                raise NotInlinable("unreachable code")
            assigned = self._statement(statement, assigned)
        return assigned

    def _statement(self, node: ast.stmt, assigned: Assigned) -> Assigned | None:
        match node:
            case ast.Assign(targets, value):
                self._read(assigned, value)
                for target in targets:
                    assigned = self._write(assigned, target)
            case ast.AnnAssign(ast.Name() as target, _, ast.expr() as value, simple=1):
                self._read(assigned, value)
                return self._write(assigned, target)
            case ast.AugAssign(target, _, value):
                self._read(assigned, target, value)
            case ast.Expr(ast.Yield(value)) if not self._tries:
                self._read(assigned, value)
            case ast.Expr() | ast.Assert() | ast.Pass():
                self._read(assigned, *ast.iter_child_nodes(node))
            case ast.Return(ast.expr()) if self._is_generator:
                raise NotInlinable("a generator that returns a value")
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                self._read(assigned, *ast.iter_child_nodes(node))
                return None
            case ast.If(test, body, orelse):
                self._read(assigned, test)
                return _meet(self.block(body, assigned), self.block(orelse, assigned))
            case ast.For(target, head, body, orelse):
                self._read(assigned, head)
                with self._loop(node):
                    self.block(body, self._write(assigned, target))
                self.block(orelse, assigned)
            case ast.While(head, body, orelse):
                with self._loop(node):
                    self._read(assigned, head)
                    self.block(body, assigned)
                self.block(orelse, assigned)
            case ast.Try(finalbody=[]):
                return self._try(node, assigned)
            case _:
                raise NotInlinable(type(node).__name__)
        return assigned

    @contextmanager
    def _loop(self, node: ast.AST) -> Iterator[None]:
        self.set_in_loops.update(_stored([node]))
        self._loops += 1
        yield
        self._loops -= 1

    def _try(self, node: ast.Try, assigned: Assigned) -> Assigned | None:
        self._tries += 1
        ends = [self.block(node.orelse, self.block(node.body, assigned))]
        for handler in node.handlers:
            self._read(assigned, handler.type)
            caught = {handler.name} if handler.name else set()
            if caught & assigned:
                raise NotInlinable("nested handlers that share a variable")
            end = self.block(handler.body, assigned | caught)
            ends.append(None if end is None else end - caught)
        self._tries -= 1
        return _meet(*ends)

    def _write(self, assigned: Assigned, target: ast.expr) -> Assigned:
        match target:
            case ast.Name(name):
                return assigned | {name}
            case ast.Starred(inner):
                return self._write(assigned, inner)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    assigned = self._write(assigned, part)
            case _:
                self._read(assigned, target)
        return assigned

    def _read(self, assigned: Assigned, *nodes: ast.AST | None) -> None:
        for node in filter(None, nodes):
            if isinstance(node, Comprehension):
                self._comprehension(assigned, node)
            elif not isinstance(node, _PLAIN_EXPRESSIONS):
                raise NotInlinable(type(node).__name__)
            elif not isinstance(node, ast.Name):
                self._read(assigned, *ast.iter_child_nodes(node))
            elif node.id not in self._locals and node.id not in self._comprehension_variables:
                self.outer_reads[node.id] += _USUAL_ROUNDS if self._loops else 1
            elif node.id not in assigned:
                raise NotInlinable(f"{node.id} may be unset")
            elif node.id not in self._comprehension_variables:
                for lazy in self._generators:
                    self.captures[lazy].add(node.id)

    def _comprehension(self, assigned: Assigned, node: Comprehension) -> None:
        self._read(assigned, node.generators[0].iter)
        own, outer = comprehension_variables(node), (self._comprehension_variables, self._generators)
        self._comprehension_variables, assigned = outer[0] | own, assigned - own
        if isinstance(node, ast.GeneratorExp):
            self.captures[node], self._generators = set(), [*self._generators, node]
        with self._loop(node):
            for position, clause in enumerate(node.generators):
                if clause.is_async:
                    raise NotInlinable("async for")
                self._read(assigned, clause.iter if position else None)
                assigned = self._write(assigned, clause.target)
                self._read(assigned, *clause.ifs)
            self._read(assigned, *((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)))
        self._comprehension_variables, self._generators = outer


def _meet(*ends: Assigned | None) -> Assigned | None:
    reached = [end for end in ends if end is not None]
    return frozenset.intersection(*reached) if reached else None
