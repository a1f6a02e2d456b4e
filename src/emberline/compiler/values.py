"""What an expression is while it is being translated. Only `Data`, and `Fields` of it, exist when the kernel runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from types import NoneType
from typing import Any

from emberline.compiler.ir import Const, Kind, Operand, word
from emberline.compiler.types import Type, layout
from emberline.records.types import StructType

UNKNOWN: Any = object()


class Refused(Exception):
    """The code cannot be compiled. The message names the construct in the way."""

    filename = ""
    line = 0
    step = -1
    """Which of a run's steps it is in."""

    def copy(self) -> Refused:
        """With no traceback, which would keep a task's objects alive."""
        copy = Refused(*self.args)
        vars(copy).update(vars(self))
        return copy

    def report(self) -> str:
        return f"{os.path.basename(self.filename)}:{self.line}: {self}" if self.line else str(self)


class NoPrimitive(Refused):
    """No primitive takes these types."""


class DeadEnd(Exception):
    """Control does not get past this point: it has returned, jumped, raised or handed the record back."""


class Value:
    __slots__ = ()


class Data(Value):
    """A scalar, union or container. `known` is what it is for this task; with no `source`, that is a literal."""

    __slots__ = ("known", "operands", "source", "type")

    def __init__(self, type_: Type, operands: Sequence[Operand], known: Any = UNKNOWN, source: int | None = None):
        self.type = type_
        self.operands = tuple(operands)
        self.known: Any = operands[0].value if type_ in (int, float, bool) and isinstance(operands[0], Const) else known
        self.source = source

    @property
    def operand(self) -> Operand:
        return self.operands[0]

    @property
    def is_literal(self) -> bool:
        return self.known is not UNKNOWN and self.source is None


class Fields(Value):
    """A struct, which exists only as its fields."""

    __slots__ = ("fields", "kind", "names")

    def __init__(self, fields: Sequence[Value], kind: type = tuple, names: tuple[str, ...] = ()) -> None:
        self.fields = tuple(fields)
        self.kind = kind
        self.names = names

    def note_copy(self) -> None:
        """From now on there is a copy, which would not see a change."""


class Static(Value):
    """An object of the running Python: a function, class or module, or a collection that is not yet needed as data."""

    __slots__ = ("source", "value")

    def __init__(self, value: Any, source: int | None = None) -> None:
        self.value = value
        self.source = source


class Bound(Value):
    """A method, or a partial application."""

    __slots__ = ("arguments", "function", "keywords")

    def __init__(self, function: Value, arguments: Sequence[Value], keywords: dict[str, Value] | None = None) -> None:
        self.function = function
        self.arguments = arguments
        self.keywords = keywords or {}


class Lazy(Value):
    """An iterator. It pushes its items: `each(body)` writes its loop, with `body` in it. It can be used once."""

    __slots__ = ("each", "made_by", "token")

    def __init__(self, each: Callable[[Callable[[Value], None]], None], token: tuple[int, str]) -> None:
        self.each = each
        self.token = token
        self.made_by: tuple[Any, ...] = ()
        """The callable that gave it, and the arguments. A generator expression that drops nothing counts as a `map`."""


NONE = Data(NoneType, (), None)
_SCALAR_TYPES = {Kind.WORD: int, Kind.FLOAT: float, Kind.FLAG: bool}


def scalar(operand: Operand) -> Data:
    return Data(_SCALAR_TYPES[operand.kind], (operand,))


def number(value: float) -> Data:
    if isinstance(value, bool):
        return scalar(Const(Kind.FLAG, value))
    return scalar(word(value) if isinstance(value, int) else Const(Kind.FLOAT, value))


def assemble(type_: Type, operands: Iterator[Operand]) -> Data | Fields:
    """The value that the next operands make."""
    if isinstance(type_, StructType):
        return Fields([assemble(field, operands) for field in type_.fields], type_.kind, type_.names)
    return NONE if type_ is NoneType else Data(type_, [next(operands) for _ in layout(type_)])


def blank(type_: Type) -> list[Operand]:
    """Operands for a value that nothing will read."""
    return [Const(kind, 0.0 if kind is Kind.FLOAT else 0) for kind in layout(type_)]
