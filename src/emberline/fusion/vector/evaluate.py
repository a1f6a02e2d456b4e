"""Walks a function's syntax tree once for a whole batch.

Nothing here has an effect or runs the user's code. So whatever would fail, or cannot be proven exact, only has to raise
`Refused`: the loop then starts the batch afresh. Each arm of a condition is computed for just the records that take it.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from emberline.fusion.inline.bodies import SourceText, look_up, template_of
from emberline.fusion.steps import Filter, FirstTwo, Item, KeyBy, Map, MapValues, Pair, Step
from emberline.fusion.vector import numbers
from emberline.fusion.vector.numbers import Numbers
from emberline.fusion.vector.objects import Builder, holes
from emberline.fusion.vector.screening import Refused, fields_of, is_builtin
from emberline.fusion.vector.values import Column, Constant, Parts, Value, as_batch, of_batch, select
from emberline.fusion.vector.vectors import Vector
from emberline.records.batch import Batch, Nulls, batch_of
from emberline.records.shapes import ATOMS

_MOST_STATEMENTS = 512  # for one batch. Each `if` doubles those that follow it.
_TESTED = "<tested>"  # the left side of an `and` or an `or`


class Evaluator:
    """Serves one task."""

    def __init__(self, steps: Sequence[Step], source_text: SourceText, convert_lists: bool) -> None:
        self._steps = steps
        self._source_text = source_text
        self._convert_lists = convert_lists
        self.builder = Builder()
        self.length = 0
        """How many of the batch's records are left."""
        self.statements = 0

    def run(self, batch: Batch, only_count: bool) -> Batch:
        """The steps' records or, if `only_count`, just as many of anything."""
        self.length, self.statements, record = len(batch), 0, of_batch(batch)
        try:
            with np.errstate(all="ignore"):
                for step in self._steps:
                    record = self._step(step, record)
                    if not self.length:
                        return Nulls(0)
                return batch_of(range(self.length)) if only_count else as_batch(record, self.length)
        except (ArithmeticError, RecursionError, TypeError, ValueError) as error:  # a bad format, say
            raise Refused from error

    def call(self, function: Any, *arguments: Value) -> Value:
        if is_builtin(function) and len(arguments) == 1:
            return numbers.builtin(function, self.numbers(arguments[0]))
        if arguments and len(fields_of(function)) == len(arguments):
            return Parts(arguments, function)
        template = template_of(function, self._source_text)
        if template is None or template.yields:
            raise Refused
        defaults = getattr(function, "__defaults__", None) or ()
        missing = len(template.positional) - len(arguments)
        if not 0 <= missing <= len(defaults) or template.keyword_only:
            raise Refused
        given = [*arguments, *map(_constant, defaults[len(defaults) - missing :])]
        return _Frame(self, function, dict(zip(template.positional, given, strict=True))).block(template.body)

    def numbers(self, value: Value) -> Numbers:
        match value:
            case Numbers():
                return value
            case Constant(only):
                return numbers.constant(only)
            case Column():
                return value.numbers(self._convert_lists)
        raise Refused

    def truth(self, value: Value) -> Any:
        """A vector of bools, or one bool for all."""
        if isinstance(value, Constant) and type(value.value) in ATOMS:
            return np.bool_(bool(value.value))
        return numbers.truth(self.numbers(value))

    def merge(self, condition: Vector, yes: Value, no: Value) -> Value:
        """`yes` has only the records for which the condition holds, and `no` only the others."""
        if isinstance(yes, Parts) and isinstance(no, Parts) and (yes.kind, len(yes.parts)) == (no.kind, len(no.parts)):
            pairs = zip(yes.parts, no.parts, strict=True)
            return Parts(tuple([self.merge(condition, *pair) for pair in pairs]), yes.kind)
        with suppress(Refused):
            return numbers.merge(condition, self.numbers(yes), self.numbers(no))
        count = int(np.count_nonzero(condition))
        objects = np.empty(len(condition), object)
        for where, value, length in ((condition, yes, count), (~condition, no, len(condition) - count)):
            objects[where] = np.fromiter(as_batch(value, length), object, length)
        return Column(objects.tolist())

    def _step(self, step: Step, record: Value) -> Value:
        match step:
            case Map(function):
                return self.call(function, record)
            case MapValues(function):
                return Parts((_item(record, 0), self.call(function, _item(record, 1))))
            case KeyBy(function):
                return Parts((self.call(function, record), record))
            case Item(index):
                return _item(record, index)
            case Pair() | FirstTwo() if isinstance(record, Parts) and len(record.parts) == 2:
                return Parts(record.parts)
            case Filter(function):
                passed = self.truth(self.call(function, record))
                if not passed.ndim:
                    self.length *= bool(passed)
                    return record
                [positions] = passed.nonzero()
                self.length = len(positions)
                return select(record, positions)
        raise Refused


class _Frame:
    """One call of a function."""

    def __init__(self, evaluator: Evaluator, function: Any, variables: dict[str, Value]) -> None:
        self._evaluator = evaluator
        self._function = function
        self._variables = variables

    def block(self, statements: list[ast.stmt]) -> Value:
        """The result of the rest of the function. A template ends in a `return` on every path."""
        evaluator = self._evaluator
        for position, statement in enumerate(statements, 1):
            evaluator.statements += 1
            if evaluator.statements > _MOST_STATEMENTS:
                break
            match statement:
                case ast.Return(result):
                    return self._value(result) if result else Constant(None)
                case ast.Assign([target], value):
                    self._assign(target, self._value(value))
                case ast.AugAssign(ast.Name(name) as target, operation, value):
                    self._variables[name] = self._value(ast.BinOp(target, operation, value))
                case ast.If(test, body, orelse):
                    rest = statements[position:]
                    return self._branch(self._value(test), body + rest, orelse + rest)
                case ast.Pass():
                    pass
                case _:
                    break
        raise Refused

    def _branch(self, test: Value, yes: list[ast.stmt], no: list[ast.stmt]) -> Value:
        evaluator, length = self._evaluator, self._evaluator.length
        condition = evaluator.truth(test)
        if (always := condition.all()) or not condition.any():
            return self.block(yes if always else no)
        results = []
        for [positions], arm in ((condition.nonzero(), yes), ((~condition).nonzero(), no)):
            evaluator.length = len(positions)
            variables = {name: select(value, positions) for name, value in self._variables.items()}
            results.append(_Frame(evaluator, self._function, variables).block(arm))
        evaluator.length = length
        return evaluator.merge(condition, *results)

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target, value:
            case ast.Name(name), _:
                self._variables[name] = value
            case ast.Tuple(targets), Parts(parts) if len(targets) == len(parts):
                for pair in zip(targets, parts, strict=True):
                    self._assign(*pair)
            case _:
                raise Refused

    def _value(self, node: ast.expr) -> Value:
        evaluator = self._evaluator
        match node:
            case ast.Name(name):
                return self._variables[name] if name in self._variables else _constant(look_up(self._function, name))
            case ast.Constant(only):
                return Constant(only)
            case ast.BinOp(left, operation, right):
                return numbers.binary(type(operation), self._numbers(left), self._numbers(right))
            case ast.Subscript(whole, index):
                position = self._numbers(index)
                if position.kind is int and position.low == position.high:
                    return _item(self._value(whole), position.low)
            case ast.Compare():
                return self._compare(node)
            case ast.Tuple(items):
                return Parts(tuple(map(self._value, items)))
            case ast.Call(callee, arguments, []) if isinstance(function := self._value(callee), Constant):
                return evaluator.call(function.value, *map(self._value, arguments))
            case ast.BoolOp():
                return self._connect(node)
            case ast.IfExp(test, yes, no):
                return self._branch(self._value(test), [ast.Return(yes)], [ast.Return(no)])
            case ast.UnaryOp(ast.Not(), operand):
                return Numbers(~evaluator.truth(self._value(operand)), bool)
            case ast.UnaryOp(operation, operand):
                return numbers.unary(type(operation), self._numbers(operand))
            case ast.Attribute(owner, name):
                return _attribute(self._value(owner), name)
            case ast.JoinedStr() | ast.Dict() | ast.List():
                return evaluator.builder.build(node, list(map(self._value, holes(node))), evaluator.length)
        raise Refused

    def _numbers(self, node: ast.expr) -> Numbers:
        return self._evaluator.numbers(self._value(node))

    def _connect(self, node: ast.BoolOp) -> Value:
        is_and, length = isinstance(node.op, ast.And), self._evaluator.length
        if all(isinstance(operand, ast.Compare) for operand in node.values):
            with suppress(Refused):  # It is quicker to compare all the records than to pick some out.
                holds = [self._numbers(operand).values for operand in node.values]
                return Numbers(reduce(np.logical_and if is_and else np.logical_or, holds), bool)
            self._evaluator.length = length
        first, *others = node.values
        test = self._variables[_TESTED] = self._value(first)
        go_on: list[ast.stmt] = [ast.Return(ast.BoolOp(node.op, others) if len(others) > 1 else others[0])]
        stop: list[ast.stmt] = [ast.Return(ast.Name(_TESTED, ast.Load()))]
        return self._branch(test, go_on, stop) if is_and else self._branch(test, stop, go_on)

    def _compare(self, node: ast.Compare) -> Numbers:
        left, holds = self._numbers(node.left), []
        for operation, operand in zip(node.ops, node.comparators, strict=True):
            right = self._value(operand)
            if isinstance(operation, ast.In | ast.NotIn) and isinstance(right, Parts) and len(node.ops) == 1:
                equal = [numbers.compare(ast.Eq, left, self._evaluator.numbers(part)).values for part in right.parts]
                found = reduce(np.logical_or, equal, np.False_)
                return Numbers(found if isinstance(operation, ast.In) else ~found, bool)
            holds.append(numbers.compare(type(operation), left, left := self._evaluator.numbers(right)).values)
        return Numbers(reduce(np.logical_and, holds), bool)


def _constant(value: Any) -> Value:
    if value is NotImplemented:  # an unset name
        raise Refused
    return Parts(tuple(map(_constant, value))) if type(value) is tuple and len(value) <= 32 else Constant(value)


def _item(whole: Value, index: int) -> Value:
    if isinstance(whole, Parts) and -len(whole.parts) <= index < len(whole.parts):
        return whole.parts[index]
    raise Refused


def _attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, Parts) and name in (fields := fields_of(owner.kind)):
        return owner.parts[fields.index(name)]
    if isinstance(owner, Constant) and type(owner.value) is ModuleType:
        return _constant(vars(owner.value).get(name, NotImplemented))
    raise Refused
