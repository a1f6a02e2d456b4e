"""Writes one function of the IR: its instructions, the joins and loops of its control flow, and their types.

A loop's variables, and the items of a list that starts empty, need a type before the code that decides it has been
read. So the builder guesses, notes in `Hints` where a guess was too narrow, and is run again until none is. Hints only
widen, and the last pass has checked every one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from emberline.compiler import ir
from emberline.compiler.ir import FALSE, TRUE, Block, Const, Instruction, Kind, Operand, Var, word
from emberline.compiler.operations import OPERATIONS
from emberline.compiler.types import Container, Type, Union, describe, layout, members_of, parts_of, shape, union_of
from emberline.compiler.values import NONE, Data, DeadEnd, Fields, Refused, Value, assemble, blank
from emberline.records.types import Never, StructType

Variable = tuple[int, str]
"""A frame's number, and a name in it."""

_MOST_INSTRUCTIONS = 40_000
_MOST_MEMBERS = 5


class Hints:
    """What earlier passes have learnt. A *site* numbers a place in the inlined code, the same in every pass."""

    def __init__(self) -> None:
        self.sites: dict[Hashable, int] = {}
        self.containers: dict[int, tuple[Type, ...]] = {}
        self.loops: dict[int, dict[Variable, Type]] = {}
        self.maybe_unset: set[Variable] = set()
        self.changed_dicts: dict[int, bool] = {}
        """Of each dict that is made with constant keys and then changed, whether it can stay a struct."""
        self.needs: set[str] = set()
        """The costlier ways of translating that the code has turned out to need, by name."""

    def change_dicts(self, choices: dict[int, bool]) -> None:
        self.changed_dicts |= choices
        self.containers, self.loops = {}, {}


class Builder:
    def __init__(self, function: ir.Function, hints: Hints) -> None:
        self.function = function
        self.hints = hints
        self.stale = False
        """Whether a guess has been too narrow, so that what this pass writes is of no use."""
        self.block = Block()
        self.variables: dict[Variable, Value] = {}
        self.handlers: tuple[tuple[tuple[type, ...], Join], ...] = ()
        """The `except` clauses in force, innermost first."""
        self.awaited: tuple[Variable, ...] = ()
        """Those that the `for` loops change whose items are being made. A loop in an iterator will carry them."""
        self.loop_depth = 0
        function.entry.exit = ir.Jump(self.block, ())
        self._visits: Counter[Hashable] = Counter()
        self._size = 0

    def start_again_with(self, need: str) -> None:
        """Gives up this pass, unless it was made with that need known."""
        if need not in self.hints.needs:
            self.hints.needs.add(need)
            self.hints.containers, self.hints.loops, self.stale = {}, {}, True
            raise Refused(need)

    def site(self, *place: Hashable) -> int:
        self._visits[place] += 1
        return self.hints.sites.setdefault((place, self._visits[place]), len(self.hints.sites) + 1)

    def append(
        self, operation: str, operands: Sequence[Operand], kinds: Iterable[Kind], detail: str | bytes | None = None
    ) -> tuple[Var, ...]:
        self._size += 1
        if self._size > _MOST_INSTRUCTIONS:
            raise Refused("more code than is worth compiling")
        results = tuple(map(Var, kinds))
        self.block.instructions.append(Instruction(results, operation, tuple(operands), detail))
        return results

    def emit(self, name: str, *operands: Operand) -> Operand:
        """The first result, if there is one."""
        operation = OPERATIONS[name]
        kinds = (operands[-1].kind,) if operation.results is None else operation.results
        constants = [each.value for each in operands if isinstance(each, Const)]
        if operation.fold and len(constants) == len(operands):
            folded = operation.fold(*constants)
            return word(folded) if kinds[0] is Kind.WORD else Const(kinds[0], folded)
        if name == "select" and isinstance(operands[0], Const):
            return operands[1 if operands[0].value else 2]
        if name == "add" and operands[1] == word(0):
            return operands[0]
        if name in ("and", "or") and kinds[0] is Kind.FLAG and constants:
            decides = bool(constants[0]) is (name == "or")
            return next(each for each in operands if isinstance(each, Const) is decides)
        return results[0] if (results := self.append(name, operands, kinds)) else TRUE

    def negate(self, flag: Operand) -> Operand:
        return self.emit("xor", flag, TRUE)

    def once(self, write: Callable[[], Any]) -> Any:
        """Runs `write`, which may not branch, at the function's start."""
        block, self.block = self.block, self.function.entry
        try:
            return write()
        finally:
            self.block = block

    def guard(self, condition: Operand, status: Operand | int = ir.HAND_BACK) -> None:
        if condition != TRUE:
            self.append("guard", (condition, word(status) if isinstance(status, int) else status), ())
        if condition == FALSE:
            raise DeadEnd

    def handler_for(self, error: type[BaseException]) -> Join | None:
        return next((handler for classes, handler in self.handlers if issubclass(error, classes)), None)

    def raise_unless(self, condition: Operand, error: type[BaseException]) -> None:
        """Goes to the `except` clause for the error. With none, Python gets the record, and raises the real thing."""
        if handler := self.handler_for(error):
            self.leave_unless(condition, handler)
        else:
            self.guard(condition, ir.RAISED.get(error, ir.HAND_BACK))

    def leave_unless(self, condition: Operand, join: Join, value: Value = NONE) -> None:
        if isinstance(condition, Const):
            if not condition.value:
                join.leave(value)
            return
        yes, no = Block(), Block()
        self.block.exit = ir.Branch((condition,), yes, no)
        self.block = no
        join.arrive(value)
        self.block = yes

    def choose(self, condition: Operand, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        otherwise, merged = Join(self), Join(self)
        with suppress(DeadEnd):
            self.leave_unless(condition, otherwise)
            merged.arrive(yes())
        with suppress(DeadEnd):
            otherwise.enter()
            merged.arrive(no())
        return merged.enter()

    def repeat(self, site: int, body: Callable[[], object], assigned: Iterable[Variable] = ()) -> None:
        """An endless loop, which `body` leaves for some `Join`. `assigned` is a first guess at what it changes."""
        types = self.hints.loops.setdefault(site, {})
        header, passed = Block(), list[Operand]()
        likely = [each for each in self.awaited if type(self.variables.get(each)) is Data]
        for variable in dict.fromkeys([*types, *assigned, *likely]):
            if variable in self.variables:
                value = self.data(self.variables[variable])
                types[variable] = type_ = self.join(types.get(variable, Never), self.type_of(value))
                passed += self.operands(value, type_)
                header.parameters += (parameters := list(map(Var, layout(type_))))
                self.variables[variable] = assemble(type_, iter(parameters))
        self.block.exit, self.block = ir.Jump(header, tuple(passed)), header
        at_start, carried = dict(self.variables), {each: types[each] for each in types if each in self.variables}
        self.loop_depth += 1
        with suppress(DeadEnd):
            body()
            self._check_guesses(at_start, carried, types)
            passed = [
                each for variable, type_ in carried.items() for each in self.operands(self.variables[variable], type_)
            ]
            self.block.exit = ir.Jump(header, tuple(passed))
        self.loop_depth -= 1

    def _check_guesses(
        self, at_start: dict[Variable, Value], carried: dict[Variable, Type], types: dict[Variable, Type]
    ) -> None:
        for variable, before in at_start.items():
            if (after := self.variables.get(variable)) is None:
                raise Refused("an iterator that a loop reads again, or a variable that is now data and now a function")
            if after is not before:
                wider = self.join(self.type_of(before), self.type_of(after))
                if wider != carried.get(variable):
                    types[variable], self.stale = wider, True

    def data(self, value: Value) -> Data | Fields:
        """The value as it exists when the kernel runs."""
        if isinstance(value, Fields):
            value.note_copy()
            return Fields([self.data(field) for field in value.fields], value.kind, value.names)
        if not isinstance(value, Data):
            raise Refused("a function or an iterator where only data can go")
        return value

    def type_of(self, value: Value) -> Type:
        if isinstance(value, Fields):
            return StructType(tuple(map(self.type_of, value.fields)), value.kind, value.names)
        return value.type if isinstance(value, Data) else self.type_of(self.data(value))

    def join(self, first: Type, second: Type) -> Type:
        """The narrowest type that holds both."""
        if first is second or first == second:
            return first
        by_shape = {shape(member): member for member in members_of(first)}
        for member in members_of(second):
            known = by_shape.get(key := shape(member))
            by_shape[key] = member if known is None else self._join_alike(known, member)
        if len(by_shape) > _MOST_MEMBERS:
            raise Refused(f"a value of too many types ({describe(union_of([*by_shape.values()]))})")
        return union_of([*by_shape.values()])

    def _join_alike(self, first: Type, second: Type) -> Type:
        if isinstance(first, StructType):
            return StructType(tuple(map(self.join, first.fields, second.fields)), first.kind, first.names)
        if isinstance(first, Container):
            parts = tuple(map(self.join, first.parts, second.parts))
            self.widen(first, parts)
            self.widen(second, parts)
            return Container(first.kind, parts, first.sites | second.sites)
        return first

    def widen(self, container: Container, parts: tuple[Type, ...]) -> None:
        """Has the container made with room for these parts. One that the kernel did not make must have it already."""
        wider = tuple(map(self.join, container.parts, parts))
        if wider == container.parts:
            return
        if not container.is_local and not all(map(same_layout, container.parts, wider)):
            raise Refused(f"a value that is now {describe(container)} and now of other items")
        for site in container.sites:
            hinted = self.hints.containers.get(site, wider)
            if site > 0 and (joined := tuple(map(self.join, hinted, wider))) != self.hints.containers.get(site):
                self.hints.containers[site], self.stale = joined, True

    def as_hinted(self, value: Value) -> Value:
        """A container as the next pass will make it. So one stale pass learns of those that are made from it too."""
        if not (isinstance(value, Data) and isinstance(made := value.type, Container)):
            return value
        parts = made.parts
        for site in made.sites:
            parts = tuple(map(self.join, parts, self.hints.containers.get(site, parts)))
        return value if parts == made.parts else Data(Container(made.kind, parts, made.sites), value.operands)

    def operands(self, value: Value, type_: Type) -> list[Operand]:
        """The operands of the value, as a `type_` that holds it."""
        value = self.data(value)
        if isinstance(value, Data) and value.type == type_:
            return list(value.operands)
        if isinstance(type_, Union):
            return self._as_union(value, type_)
        if isinstance(value, Fields) and shape(self.type_of(value)) == shape(type_):
            return [each for pair in zip(value.fields, type_.fields, strict=True) for each in self.operands(*pair)]
        if isinstance(value, Data) and same_layout(value.type, type_):
            return list(value.operands)
        return self._misfit(value, type_)

    def members(self, union: Data) -> list[tuple[Operand, Value]]:
        """For each type that a union may hold: whether it does, and that value."""
        tag, *rest = union.operands
        operands = iter(rest)
        return [
            (self.emit("eq", tag, word(number)), assemble(member, operands))
            for number, member in enumerate(union.type.members)
        ]

    def _as_union(self, value: Data | Fields, union: Union) -> list[Operand]:
        is_union = isinstance(value, Data) and isinstance(value.type, Union)
        members = self.members(value) if isinstance(value, Data) and is_union else [(TRUE, value)]
        held = {shape(self.type_of(member)): (flag, member) for flag, member in members}
        tag: Operand = word(0)
        operands = []
        for number, member in enumerate(union.members):
            if found := held.pop(shape(member), None):
                tag = self.emit("select", found[0], word(number), tag)
            operands += self.operands(found[1], member) if found else blank(member)
        return self._misfit(value, union) if held else [tag, *operands]

    def _misfit(self, value: Value, type_: Type) -> list[Operand]:
        if not (self.stale or (isinstance(value, Data) and value.type is Never)):
            raise Refused(f"{describe(self.type_of(value))} where {describe(type_)} is needed")
        return blank(type_)


class Join:
    """A point that control reaches by several paths. Each brings its variables, and a value."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._paths: list[tuple[Block, dict[Variable, Value], Value]] = []

    def arrive(self, value: Value = NONE) -> None:
        self._paths.append((self._builder.block, dict(self._builder.variables), value))

    def leave(self, value: Value = NONE) -> None:
        """Arrives, and ends the path that is being written."""
        self.arrive(value)
        raise DeadEnd

    def enter(self) -> Value:
        """Goes on writing from here, with the value that was brought."""
        builder, paths = self._builder, self._paths
        if not paths:
            raise DeadEnd
        if len(paths) == 1:
            builder.block, builder.variables, value = paths[0]
            return value
        block, passed = Block(), [list[Operand]() for _ in paths]
        value = self._merge([path[2] for path in paths], block, passed)
        variables = {}
        for variable, first in paths[0][1].items():
            values = [path[1].get(variable) for path in paths]
            if values.count(first) == len(paths):
                variables[variable] = first
            elif None not in values:
                with suppress(Refused):  # It is then unset, which matters only if it is read.
                    variables[variable] = self._merge(list(filter(None, values)), block, passed)
        for path, operands in zip(paths, passed, strict=True):
            path[0].exit = ir.Jump(block, tuple(operands))
        builder.block, builder.variables = block, variables
        return value

    def _merge(self, values: list[Value], block: Block, passed: list[list[Operand]]) -> Value:
        builder = self._builder
        if values.count(values[0]) == len(values):
            return values[0]
        type_: Type = Never
        for path, value in zip(self._paths, values, strict=True):
            builder.variables = path[1]
            type_ = builder.join(type_, builder.type_of(value))
        by_path = []
        for path, value in zip(self._paths, values, strict=True):
            builder.block, builder.variables, _ = path
            by_path.append(builder.operands(value, type_))
        merged: list[Operand] = []
        for first, *others in zip(*by_path, strict=True):
            if all(other is first or (other == first and first.kind is not Kind.FLOAT) for other in others):
                merged.append(first)
                continue
            block.parameters.append(parameter := Var(first.kind))
            merged.append(parameter)
            for operands, operand in zip(passed, [first, *others], strict=True):
                operands.append(operand)
        return assemble(type_, iter(merged))


def same_layout(first: Type, second: Type) -> bool:
    """Whether they differ at most in where their containers were made."""
    if isinstance(first, type) or isinstance(second, type):
        return first is second
    if type(first) is not type(second) or (not isinstance(first, Union) and shape(first) != shape(second)):
        return False
    return len(parts_of(first)) == len(parts_of(second)) and all(map(same_layout, parts_of(first), parts_of(second)))
