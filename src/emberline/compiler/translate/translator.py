"""What it means to call, iterate over or look into a value. Primitives and the syntax are both written over this."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, TypeVar, get_args

from emberline.compiler import ir, libraries
from emberline.compiler.context import Context
from emberline.compiler.ir import Const, Kind, Operand, word
from emberline.compiler.table import (
    MACHINE_CODE,
    ROUTINES,
    CompiledIn,
    Fit,
    annotations_of,
    declared_type,
    fitting,
    is_union,
    primitives_for,
    python_class,
)
from emberline.compiler.translate import outer
from emberline.compiler.translate.builder import Builder, Hints, Join, Variable
from emberline.compiler.translate.classes import as_dict, construct, is_plain_class
from emberline.compiler.translate.frames import Closure, Frame, Home, Unset, facts_of, runtime_definition
from emberline.compiler.translate.unit import Signature, Unit
from emberline.compiler.types import Container, Opaque, Type, describe, layout, walk
from emberline.compiler.values import (
    NONE,
    UNKNOWN,
    Bound,
    Data,
    DeadEnd,
    Fields,
    Lazy,
    NoPrimitive,
    Refused,
    Static,
    Value,
    assemble,
    number,
)
from emberline.frontend import Definition, definition_of, look_up, resolve, resolve_body
from emberline.records.types import SCALARS, Never, StructType, field_names, field_values, is_row, type_of

_DEEPEST_CALLS = 48
_MOST_UNROLLED = 16
_PURE_MODULES = ("builtins", "_operator", "math")
_UNSET = Fields((), Unset)
_NO_INSTANCE = ModuleType | type | None
_EXPLOSIVE = (operator.pow, pow, operator.lshift, operator.mul)


class Translator(Builder):
    def __init__(
        self, function: ir.Function, hints: Hints, unit: Unit, run_body: Callable[[Translator, Definition], None]
    ) -> None:
        super().__init__(function, hints)
        self.unit = unit
        self.frame = Frame(0, frozenset(), _NOWHERE)
        self.output: Type = Never
        """The type of what has gone into the kernel's output so far."""
        self.emitted: set[int] = set()
        """The sites of the containers that have gone into the output so far."""
        self.notes: dict[Hashable, Any] = {}
        """What primitives want to tell each other in this pass, such as the factory of a `defaultdict`."""
        self.reads: list[tuple[Variable, Value]] = []
        self.changes: list[Variable | int] = []
        """Each reading of a variable so far, each variable assigned to, and the sites of each container changed."""
        self._run_body = run_body
        self._depth = 0
        self._constants: dict[object, Any] = {}

    # Values from the running Python.

    def lift(self, value: Any, source: int | None = None) -> Value:
        """A literal, or with `source` an outer object, of which a scalar becomes an input of the kernel."""
        kind = type(value)
        if value is None:
            return NONE
        if kind is FunctionType or kind is BuiltinFunctionType or kind is type:
            return Static(value, source)
        if value is outer.MISSING:
            raise Refused("a name that is unset, or that only running code could look up")
        if kind in SCALARS:
            if type_of(value) is object:
                raise Refused("an integer beyond 64 bits")
            if source is not None:
                return Data(kind, self.operands(self._input(source), kind), value, source)
            return self._text(value) if kind in (str, bytes) else number(value)
        names = field_names(value) if kind is not dict else None
        if (
            names is None
            or not is_plain_class(kind)
            or len(values := field_values(value, names)) > _MOST_UNROLLED + len(names)
        ):
            return Static(value, source)
        if isinstance(value, tuple):
            return Fields([self.follow(value, source, outer.item, i) for i in range(len(values))], kind, names)
        return Fields([self.follow(value, source, outer.field, name) for name in names], kind, names)

    def follow(self, value: Any, source: int | None, step: outer.Step, key: Any = None) -> Value:
        if source is None:
            return self.lift(step(value, key))
        found = self.unit.outer.follow(source, step, key)
        return self.lift(self.unit.outer.objects[found], found)

    def constant(self, value: Value) -> Any:
        """The Python value, for code that depends on it, such as a pattern's. The kernel then serves only for that."""
        if isinstance(value, Fields) and value.kind is tuple:
            return tuple(map(self.constant, value.fields))
        if not self.is_constant(value) or not isinstance(value, Data | Static):
            raise Refused("a value that has to be the same for every record")
        if value.source is not None:
            self.unit.outer.pinned.add(value.source)
        return value.known if isinstance(value, Data) else value.value

    def derived(self, value: Static | None, step: outer.Step) -> Any:
        """What `step` says of an object that may change, or of the process. The kernel serves only while it says so."""
        if value is not None and value.source is None:
            return step(value.value, None)
        found = self.unit.outer.follow((value and value.source) or 0, step)
        self.unit.outer.pinned.add(found)
        return self.unit.outer.objects[found]

    def is_constant(self, value: Value) -> bool:
        if isinstance(value, Fields):
            return value.kind is tuple and all(map(self.is_constant, value.fields))
        return isinstance(value, Static) or (isinstance(value, Data) and value.known is not UNKNOWN)

    def data(self, value: Value) -> Data | Fields:
        if isinstance(value, Static) and value.source is not None and not callable(value.value):
            return self._input(value.source)
        return super().data(value)

    def slot(self, index: int) -> Operand:
        """The address of a word of the context."""
        return self.emit("add", self.function.context, word(8 * index))

    def load(self, type_: Type, address: Operand) -> Data | Fields:
        """A value takes a word for each operand."""
        operands = []
        for index, kind in enumerate(layout(type_)):
            loaded = self.emit(
                f"load_{'float' if kind is Kind.FLOAT else 'word'}", self.emit("add", address, word(8 * index))
            )
            operands.append(self.emit("ne", loaded, word(0)) if kind is Kind.FLAG else loaded)
        return assemble(type_, iter(operands))

    def store(self, type_: Type, address: Operand, value: Value) -> None:
        for index, operand in enumerate(self.operands(value, type_)):
            stored = self.emit("flag_to_word", operand) if operand.kind is Kind.FLAG else operand
            self.emit("store", self.emit("add", address, word(8 * index)), stored)

    def poll(self) -> None:
        """Lets a task be cancelled in a loop that may be long."""
        if not self.frame.home.is_machine_code:
            flag = self.remembered(Context.CANCEL, lambda: self.emit("load_word", self.slot(Context.CANCEL)))
            self.guard(self.emit("eq", self.emit("load_volatile", flag), word(0)))

    def remembered(self, key: object, write: Callable[[], Any]) -> Any:
        """The result of `once(write)`, which is written only the first time."""
        if key not in self._constants:
            self._constants[key] = self.once(write)
        return self._constants[key]

    def _text(self, value: str | bytes) -> Data:
        try:
            content = value.encode() if isinstance(value, str) else value
        except UnicodeEncodeError:
            raise Refused("a string with half a surrogate pair") from None
        [address] = self.remembered(content, lambda: self.append("data", (), [Kind.WORD], content))
        return Data(type(value), (address, word(len(content)), Const(Kind.FLAG, len(content) == len(value))), value)

    def _input(self, source: int) -> Data | Fields:
        found = self.unit.input(source)
        value: Data | Fields = self.remembered((source,), lambda: self.load(found.type, self.slot(found.slot)))
        return value

    # Operations.

    def apply(self, function: Any, *arguments: Value) -> Value:
        """Calls a Python function that has primitives, or one of the runtime's."""
        return self.call(Static(function), arguments, {})

    def truth(self, value: Value) -> Operand:
        if not (isinstance(value, Data) and value.type is bool):
            value = self.apply(bool, value)
        assert isinstance(value, Data)
        return value.operand

    def is_changeable(self, value: Value) -> bool:
        """Whether `+=` and its kin would work in place."""
        kind = python_class(value)
        return (
            kind is not None
            and kind not in SCALARS
            and not issubclass(kind, tuple | frozenset)
            and kind.__module__ != "datetime"
        )

    def split(self, union: Value, then: Callable[[Value], Value]) -> Value:
        """Writes `then` for each type that the value may have. One that no primitive takes is handed back."""
        if not (isinstance(union, Data) and is_union(union)):
            return then(union)
        merged, members, failures = Join(self), self.members(union), []
        for position, (holds, member) in enumerate(members, 1):
            otherwise = Join(self)
            with suppress(DeadEnd):
                self.leave_unless(holds if position < len(members) else ir.TRUE, otherwise)
                try:
                    merged.arrive(then(member))
                except NoPrimitive as failure:
                    if any(isinstance(part, Container) and not part.is_local for part in walk(self.type_of(member))):
                        raise  # Python might change it.
                    failures.append(failure)
            try:
                otherwise.enter()
            except DeadEnd:
                break
        if len(failures) == len(members):
            raise failures[-1]
        return merged.enter()

    def lazy(self, each: Callable[[Callable[[Value], None]], None]) -> Lazy:
        token = self.site(self.frame.number, Lazy), "<unread>"
        self.variables[token] = NONE
        return Lazy(each, token)

    def each(self, iterable: Value, body: Callable[[Value], None]) -> None:
        """Writes a loop over the items, and goes on after its end."""
        if isinstance(iterable, Lazy):
            if self.variables.pop(iterable.token, None) is None:
                raise Refused("an iterator that is read twice")
            iterable.each(body)
        elif is_union(iterable):
            self.split(iterable, lambda member: self.each(member, body) or NONE)  # type: ignore[func-returns-value]
        else:
            self.each(self.apply(iter, iterable), body)

    def attribute(self, owner: Value, name: str) -> Value:
        if is_union(owner):
            return self.split(owner, lambda member: self.attribute(member, name))
        if isinstance(owner, Static) and not primitives_for(getattr_static(type(owner.value), name, None)):
            return self._outer_attribute(owner, name)
        kind = python_class(owner)
        found = getattr_static(kind, name, None) if kind else None
        if isinstance(owner, Fields) and name in owner.names and owner.kind is not dict:
            hidden = (
                self.frame.home.source is not None if issubclass(owner.kind, Opaque) else is_row(owner.kind) and found
            )
            if not hidden:
                return owner.fields[owner.names.index(name)]
        if name == "asDict" and isinstance(owner, Fields) and is_row(owner.kind):
            return Bound(Static(as_dict), [owner])
        if primitives_for(found):
            is_property = isinstance(found, GetSetDescriptorType | MemberDescriptorType | property)
            return self.apply(found, owner) if is_property else Bound(Static(found), [owner])
        if isinstance(owner, Fields) and type(found) in (FunctionType, property) and not is_row(owner.kind):
            return self._bound(
                owner, self.follow(kind, self.unit.outer.follow(0, outer.given, kind), outer.attribute, name)
            )
        if owner is NONE and not hasattr(None, name) and self.handler_for(AttributeError):
            self.raise_unless(ir.FALSE, AttributeError)
        raise NoPrimitive(f"{self.describe(owner)}.{name}")

    def _outer_attribute(self, owner: Static, name: str) -> Value:
        value, source, kind = owner.value, owner.source, type(owner.value)
        if (kind.__name__, name) == ("Broadcast", "value") and kind.__module__.startswith("emberline."):
            return self.follow(value, source, outer.field, name)
        if isinstance(value, type) and type(getattr_static(value, name, None)).__module__ == "builtins":
            with suppress(AttributeError):  # such as `str.lower` or `datetime.strptime`
                if primitives_for(method := getattr(value, name)):
                    return Static(method)
        found = self.follow(value, source, outer.attribute, name)
        if kind is ModuleType and value.__name__ == "string" and isinstance(found, Data):  # Its alphabets are literals.
            return self.lift(self.constant(found))
        if kind is ModuleType or not isinstance(found, Static):
            return found
        if type(found.value) in (staticmethod, classmethod):
            function = self.follow(found.value, found.source, outer.field, "__func__")
            owner = owner if isinstance(value, type) else Static(kind, self.unit.outer.follow(0, outer.given, kind))
            return function if type(found.value) is staticmethod else Bound(function, [owner])
        if isinstance(value, type) or self.constant(self.follow(value, source, outer.is_own_attribute, name)):
            return found
        return self._bound(owner, found)

    def _bound(self, owner: Value, member: Value) -> Value:
        """What reading a class's member through an instance gives."""
        assert isinstance(member, Static)
        if type(member.value) is property:
            return self.call(self.follow(member.value, member.source, outer.field, "fget"), [owner], {})
        if type(member.value) is not FunctionType and hasattr(type(member.value), "__get__"):
            raise Refused(self.describe(member))
        return Bound(member, [owner]) if type(member.value) is FunctionType else member

    def describe(self, value: Value) -> str:
        if isinstance(value, Static):
            is_named = callable(value.value) and type(value.value).__module__ == "builtins"
            return str((value.value if is_named else type(value.value)).__qualname__)
        with suppress(Refused):
            return describe(self.type_of(value))
        return "iterator" if isinstance(value, Lazy) else "function"

    # Calls.

    def call(self, function: Value, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(function, Bound):
            return self.call(function.function, [*function.arguments, *arguments], function.keywords | keywords)
        if isinstance(function, Closure):
            return self.inline(function, arguments, keywords)
        if isinstance(function, Static) and primitives_for(function.value):
            if function.source is not None and self.frame.home.is_machine_code:  # A user's `add` must not wrap around.
                with self.within(Frame(self.frame.number, frozenset(), _NOWHERE)):
                    return self._call_primitive(function.value, arguments, keywords)
            result = self._call_primitive(function.value, arguments, keywords)
            if isinstance(result, Lazy) and result not in arguments:
                result.made_by = () if keywords else (function.value, *arguments)
            return result
        if isinstance(function, Static) and type(function.value) is FunctionType:
            if _adds_to_accumulator(function.value):
                return self.call(Static(accumulate), arguments, keywords)
            closure = self.closure_of(function.value, function.source)
            if function.value in ROUTINES:
                return self._call_routine(function.value, closure.bind(arguments, keywords))
            return self.inline(closure, arguments, keywords)
        if isinstance(function, Static):
            return self._call_object(function, arguments, keywords)
        raise NoPrimitive(f"a call of {self.describe(function)}")

    def closure_of(self, function: FunctionType, source: int | None) -> Closure:
        node: Definition | None
        if function.__module__ and function.__module__.startswith("emberline.compiler."):
            node, source = runtime_definition(function), None
        else:
            source = self.unit.outer.follow(0, outer.given, function) if source is None else source
            if (node := definition_of(function.__code__, self.unit.source_text)) is None:
                raise Refused(f"{function.__qualname__}, whose source is missing or has changed")

        def default(name: str) -> Value | None:
            return None if _default(function, name) is outer.MISSING else self.follow(function, source, _default, name)

        return Closure(node, Home(function, source, function in MACHINE_CODE), None, default)

    def read(self, variable: Variable) -> Value:
        """Where it has not been set, the record is handed back, for Python to raise the error."""
        if variable not in self.variables:
            self.stale |= variable not in self.hints.maybe_unset
            self.hints.maybe_unset.add(variable)
            raise Refused("a variable that may be unset")
        value = self.as_hinted(self.variables[variable]) if self.stale else self.variables[variable]
        return self.split(value, self._if_set) if variable in self.hints.maybe_unset else value

    def _if_set(self, value: Value) -> Value:
        self.guard(ir.FALSE if isinstance(value, Fields) and value.kind is Unset else ir.TRUE)
        return value

    def outer_name(self, name: str) -> Value:
        function, source, _ = self.frame.home
        if source is not None:
            return self.follow(function, source, look_up, name)
        return self.lift(function.__globals__.get(name, vars(builtins).get(name, outer.MISSING)))

    def inline(self, closure: Closure, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
        bound = closure.bind(arguments, keywords)
        names, is_generator = facts_of(closure.node)

        def run(on_yield: Callable[[Value], None] | None = None) -> Value:
            frame = Frame(self.site(self.frame.number, closure.node), names, closure.home, closure.parent)
            frame.returns, frame.on_yield = Join(self), on_yield and self.from_here(on_yield)
            self.variables.update({each: _UNSET for each in sorted(self.hints.maybe_unset) if each[0] == frame.number})
            self.variables.update({(frame.number, name): value for name, value in bound.items()})
            with self.within(frame), suppress(DeadEnd):
                self._run_body(self, closure.node)
            return frame.returns.enter()

        return self.lazy(lambda body: run(body) and None) if is_generator else run()  # type: ignore[arg-type]

    @contextmanager
    def within(self, frame: Frame, handlers: Any = None) -> Iterator[None]:
        if self._depth == _DEEPEST_CALLS:
            raise Refused("recursion")
        saved = self.frame, self.handlers, self._depth
        self.frame, self.handlers, self._depth = frame, self.handlers if handlers is None else handlers, saved[2] + 1
        try:
            yield
        finally:
            self.frame, self.handlers, self._depth = saved

    def from_here(self, body: Callable[[Value], None]) -> Callable[[Value], None]:
        """`body`, to run in this frame and under these handlers, though it is called from inside a generator."""
        frame, handlers, depth = self.frame, self.handlers, self._depth

        def resumed(item: Value) -> None:
            deeper, self._depth = self._depth, depth
            try:
                with self.within(frame, handlers):
                    body(item)
            finally:
                self._depth = deeper

        return resumed

    def _call_primitive(self, target: Any, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
        if not keywords and (folded := self._folded(target, arguments)):
            return folded
        for candidate, fit in fitting(target, arguments, keywords):
            match fit:
                case Fit.AFTER_SPLIT:
                    return self._call_for_each_member(target, [*arguments, *keywords.values()], list(keywords))
                case Fit.YES if not candidate.is_macro:
                    return self.call(Static(candidate.function), arguments, keywords)
                case Fit.YES:
                    result: Value = candidate.function(self, *arguments, **keywords)
                    if result is not NotImplemented:
                        return result
        if libraries.load_for(target, *map(python_class, [*arguments, *keywords.values()])):
            return self._call_primitive(target, arguments, keywords)
        given = [*map(self.describe, arguments), *(f"{name}={self.describe(each)}" for name, each in keywords.items())]
        raise NoPrimitive(f"{getattr(target, '__qualname__', target)}({', '.join(given)})")

    def _call_for_each_member(self, target: Any, values: list[Value], names: list[str]) -> Value:
        position, count = list(map(is_union, values)).index(True), len(values) - len(names)

        def call(member: Value) -> Value:
            given = [*values[:position], member, *values[position + 1 :]]
            return self._call_primitive(target, given[:count], dict(zip(names, given[count:], strict=True)))

        return self.split(values[position], call)

    def _folded(self, target: Any, arguments: Sequence[Value]) -> Value | None:
        literals = []
        for each in arguments:
            if not (isinstance(each, Data) and each.is_literal):
                return None
            literals.append(each.known)
        if not literals:
            return None
        if getattr(getattr(target, "__objclass__", target), "__module__", None) not in _PURE_MODULES:
            return None
        if target in _EXPLOSIVE and not all(
            type(each) is float or (type(each) is int and each < 64) for each in literals[1:]
        ):
            return None
        with suppress(Exception):  # The primitive raises it, if the kernel gets there.
            if type_of(result := target(*literals)) in SCALARS:
                return self.lift(result)
        return None

    def _call_routine(self, function: FunctionType, bound: dict[str, Value]) -> Value:
        hints, variables, types, operands = annotations_of(function), dict[Any, Type](), [], []
        constants = []
        for name, value in bound.items():
            if isinstance(value, Static) and issubclass(type(value.value), CompiledIn):
                constants.append((name, value.value))
                continue
            value = self.apply(int, value) if hints[name] is int else value
            types.append(type_ := self.type_of(value))
            operands += self.operands(value, type_)
            variables.update(_type_variables(hints[name], type_))
        site = self.site(self.frame.number, function)
        signature = Signature(function, tuple(types), declared_type(hints["return"], variables, site), tuple(constants))
        self.unit.routines[signature.name] = signature
        kinds = (Kind.WORD, *layout(signature.result))
        status, *results = self.append("call", (self.function.context, *operands), kinds, signature.name)
        for error, code in ir.RAISED.items():
            if handler := self.handler_for(error):
                self.leave_unless(self.emit("ne", status, word(code)), handler)
        self.guard(self.emit("eq", status, word(ir.OK)), status)
        return self._with_room(assemble(signature.result, iter(results)), site)

    def _with_room(self, made: Value, site: int) -> Value:
        """A routine's list, or a copy if other types are to be put into it."""
        if (parts := self.hints.containers.get(site)) is None:
            return made
        if not (isinstance(made, Data) and isinstance(made.type, Container)) or made.type.kind is not list:
            raise Refused(f"another type put into {self.describe(made)}")
        copy = self.apply(list, made)
        assert isinstance(copy, Data)
        self.widen(copy.type, parts)
        return copy

    def _call_object(self, callee: Static, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
        target, source = callee.value, callee.source
        if isinstance(target, type):
            return construct(target, arguments, keywords, partial(self.follow, target, source))
        if is_row(type(target)) and not keywords and all(type(name) is str for name in self.constant(callee)):
            if len(target) == len(arguments) and not vars(target):
                return Fields(arguments, type(target), tuple(target))
        elif issubclass(type(target), BuiltinFunctionType) and not isinstance(target.__self__, _NO_INSTANCE):
            method = self.attribute(self.follow(target, source, outer.field, "__self__"), target.__name__)
            return self.call(method, arguments, keywords)
        elif source is not None and not keywords and (type(target) is partial or resolve_body(target, len(arguments))):
            follow = self.unit.outer.follow
            found = follow(source, resolve, len(arguments))
            _, parameters, bound = self.unit.outer.objects[found]
            self.unit.outer.pinned.add(follow(found, outer.item, 1))
            function = self.follow(None, found, outer.item, 0)
            values = {name: self.follow(None, follow(found, outer.item, 2), outer.item, name) for name in bound}
            values |= dict(zip(parameters, arguments, strict=True))
            assert isinstance(function, Static)
            code = function.value.__code__
            return self.call(function, [values.pop(name) for name in code.co_varnames[: code.co_argcount]], values)
        raise Refused(f"a call of {self.describe(callee)}")


def accumulate(accumulator: Any, term: Any) -> None:
    """Stands for `Accumulator.add`, which is of a layer above this one."""


def _adds_to_accumulator(function: FunctionType) -> bool:
    return function.__qualname__.endswith("Accumulator.add") and str(function.__module__).startswith("emberline.")


def _nowhere() -> None:
    """The home of code that is written with no source."""


_NOWHERE = Home(_nowhere, None)  # type: ignore[arg-type]


def _default(function: FunctionType, name: str) -> Any:
    code = function.__code__
    positional = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return (dict(positional) | (function.__kwdefaults__ or {})).get(name, outer.MISSING)


def _type_variables(annotation: Any, type_: Type) -> Iterator[tuple[TypeVar, Type]]:
    if isinstance(annotation, TypeVar):
        yield annotation, type_
    elif isinstance(type_, Container | StructType):
        parts = type_.parts if isinstance(type_, Container) else type_.fields
        for inner, part in zip(get_args(annotation), parts, strict=False):
            yield from _type_variables(inner, part)
