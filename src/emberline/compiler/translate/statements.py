"""Translates statements."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from emberline.compiler import ir
from emberline.compiler.table import primitives_for
from emberline.compiler.translate import outer
from emberline.compiler.translate.builder import Join, Variable
from emberline.compiler.translate.expressions import (
    assign,
    branch,
    close_over,
    evaluate,
    iterable_of,
    locate,
    operator_for,
    test,
)
from emberline.compiler.translate.frames import assigned_names
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import NONE, DeadEnd, Fields, NoPrimitive, Refused, Static, Value
from emberline.frontend import Definition

_REPORTING_METHODS = ("debug", "info", "warn", "warning", "error", "exception", "critical", "print_exc")


def run_body(tx: Translator, node: Definition) -> None:
    _return(tx, evaluate(tx, node.body) if isinstance(node, ast.Lambda) else _run(tx, node.body))


def _run(tx: Translator, statements: Sequence[ast.stmt]) -> Value:
    for statement in statements:
        try:
            _statement(tx, statement)
        except Refused as refusal:
            locate(tx, statement, refusal)
            raise
    return NONE


def _run_branch(tx: Translator, statements: Sequence[ast.stmt]) -> Value:
    """One that prints or logs is taken to be rare, such as that for a bad line, and is left to Python."""
    tx.guard(ir.FALSE if any(map(_is_report, statements)) else ir.TRUE)
    return _run(tx, statements)


def _is_report(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print") | ast.Attribute(ast.Attribute(_, "stderr" | "stdout"), "write"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(_, name))):
            return name in _REPORTING_METHODS
    return False


def _statement(tx: Translator, node: ast.stmt) -> None:
    match node:
        case ast.Assign(targets, value):
            result = evaluate(tx, value)
            for target in targets:
                assign(tx, target, result)
        case ast.Return(value):
            _return(tx, evaluate(tx, value) if value else NONE)
        case ast.If(condition, yes, no):
            branch(tx, condition, lambda: _run_branch(tx, yes), lambda: _run_branch(tx, no))
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(ast.Name(), value=None):
            pass
        case ast.Nonlocal() | ast.Global():
            pass
        case ast.Expr(ast.YieldFrom(items)):
            assert tx.frame.on_yield is not None
            tx.each(evaluate(tx, items), tx.frame.on_yield)
        case ast.Expr(value):
            evaluate(tx, value)
        case ast.AnnAssign(target, _, ast.expr() as value):
            assign(tx, target, evaluate(tx, value))
        case ast.AugAssign():
            _update(tx, node)
        case ast.Delete([ast.Subscript(owner, index), *others]):
            tx.apply(operator.delitem, evaluate(tx, owner), evaluate(tx, index))
            _statement(tx, ast.Delete(others) if others else ast.Pass())
        case ast.For() | ast.While():
            _loop(tx, node)
        case ast.Break() | ast.Continue():
            tx.frame.loops[-1][isinstance(node, ast.Continue)].leave()
        case ast.Try(finalbody=[]):
            _try(tx, node)
        case ast.Raise(error):
            _raise(tx, error)
        case ast.Assert(condition, message):
            if __debug__:
                branch(tx, condition, lambda: NONE, lambda: _fail_assertion(tx, message))
        case ast.FunctionDef(name, decorator_list=[]):
            assign(tx, ast.Name(name), close_over(tx, node))
        case ast.Import() | ast.ImportFrom(level=0):
            _import(tx, node)
        case _:
            raise Refused("a statement that is not compiled")


def _return(tx: Translator, value: Value) -> None:
    frame = tx.frame
    assert frame.returns is not None
    if not frame.is_captured or not _may_read_frames(value):
        for name in frame.names:
            tx.variables.pop((frame.number, name), None)
    frame.returns.leave(NONE if frame.on_yield else value)


def _may_read_frames(value: Value) -> bool:
    return any(map(_may_read_frames, value.fields)) if isinstance(value, Fields) else not hasattr(value, "source")


def _update(tx: Translator, node: ast.AugAssign) -> None:
    def updated(old: Value) -> Value:
        operand = evaluate(tx, node.value)

        def apply(member: Value) -> Value:
            in_place = operator_for(node.op, "i")
            if tx.is_changeable(member) and primitives_for(in_place):
                return tx.apply(in_place, member, operand)
            if tx.is_changeable(member):
                raise NoPrimitive(f"{in_place.__name__}({tx.describe(member)}, {tx.describe(operand)})")
            return tx.apply(operator_for(node.op), member, operand)

        return tx.split(old, apply)

    if isinstance(node.target, ast.Subscript):
        owner, index = evaluate(tx, node.target.value), evaluate(tx, node.target.slice)
        tx.apply(operator.setitem, owner, index, updated(tx.apply(operator.getitem, owner, index)))
    else:
        assign(tx, node.target, updated(evaluate(tx, node.target)))


def _loop(tx: Translator, node: ast.For | ast.While) -> None:
    frame, after, ended = tx.frame, Join(tx), Join(tx)
    awaited, assigned = tx.awaited, list(filter(None, map(frame.variable, _assigned_in(node))))

    def run_once() -> None:
        frame.loops.append((after, again := Join(tx)))
        try:
            with suppress(DeadEnd):
                again.arrive(_run(tx, node.body))
        finally:
            frame.loops.pop()
        again.enter()

    def for_item(item: Value) -> None:
        assert isinstance(node, ast.For)
        with _awaiting(tx, awaited):
            assign(tx, node.target, item)
            run_once()

    def while_true() -> None:
        assert isinstance(node, ast.While)
        test(tx, node.test, ended)
        tx.poll()
        run_once()

    with suppress(DeadEnd):
        if isinstance(node, ast.For):
            items = iterable_of(tx, node.iter)
            with _awaiting(tx, (*awaited, *assigned)):
                tx.each(items, for_item)
        else:
            tx.repeat(tx.site(frame.number, node), while_true, assigned)
            ended.enter()
        after.arrive(_run(tx, node.orelse))
    after.enter()


@contextmanager
def _awaiting(tx: Translator, variables: tuple[Variable, ...]) -> Iterator[None]:
    before, tx.awaited = tx.awaited, variables
    try:
        yield
    finally:
        tx.awaited = before


@lru_cache(maxsize=1024)
def _assigned_in(node: ast.For | ast.While) -> list[str]:
    return sorted(set(assigned_names([node.test, *node.body] if isinstance(node, ast.While) else node.body)))


def _try(tx: Translator, node: ast.Try) -> None:
    """A clause is written only if something that the kernel does can raise what it catches."""
    after, handlers = Join(tx), tuple([(_caught(tx, clause.type), Join(tx)) for clause in node.handlers])
    with suppress(DeadEnd):
        with tx.within(tx.frame, handlers + tx.handlers):
            _run(tx, node.body)
        after.arrive(_run(tx, node.orelse))
    for clause, (_, handler) in zip(node.handlers, handlers, strict=True):
        with suppress(DeadEnd):
            handler.enter()
            if clause.name:
                reads = (each for each in ast.walk(clause) if isinstance(each, ast.Name) and each.id == clause.name)
                tx.guard(ir.FALSE if any(reads) else ir.TRUE)  # Only Python has the exception's text.
                tx.variables.pop((tx.frame.number, clause.name), None)
            after.arrive(_run_branch(tx, clause.body))
    after.enter()


def _caught(tx: Translator, node: ast.expr | None) -> tuple[type, ...]:
    classes = BaseException if node is None else tx.constant(evaluate(tx, node))
    classes = classes if type(classes) is tuple else (classes,)
    if not all(type(each) is type and issubclass(each, BaseException) for each in classes):
        raise Refused("an `except` for what is not a class of errors")
    return classes


def _fail_assertion(tx: Translator, message: ast.expr | None) -> Value:
    if isinstance(message, ast.Constant | None):
        tx.raise_unless(ir.FALSE, AssertionError)
    return _raise(tx, None)


def _raise(tx: Translator, node: ast.expr | None) -> Value:
    """Only a builtin error with constant arguments can go to an `except` clause. Python raises the others."""
    arguments = [*node.args, *node.keywords] if isinstance(node, ast.Call) else []
    name = node.func if isinstance(node, ast.Call) else node
    if isinstance(name, ast.Name) and all(isinstance(each, ast.Constant) for each in arguments):
        with suppress(Refused):
            if isinstance(error := evaluate(tx, name), Static) and any(error.value is each for each in ir.RAISED):
                tx.raise_unless(ir.FALSE, error.value)
    tx.guard(ir.FALSE)
    return NONE


def _import(tx: Translator, node: ast.Import | ast.ImportFrom) -> None:
    """Only of modules that the Python loop has imported by now."""
    for alias in node.names:
        module = tx.follow(None, 0, outer.imported, node.module if isinstance(node, ast.ImportFrom) else alias.name)
        name = alias.asname or alias.name.partition(".")[0]
        if isinstance(node, ast.ImportFrom):
            module = tx.attribute(module, alias.name)
        elif not alias.asname:
            module = tx.follow(None, 0, outer.imported, name)
        assign(tx, ast.Name(name), module)
