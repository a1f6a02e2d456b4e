"""The text of a loop while it is being written, and the symbolic values that flow through it.

A value is the name of a local variable, or a `VirtualTuple`: a tuple that exists only as its parts. It is built when
something needs the object, and at most once on any path, so user code cannot tell it from a tuple made up front.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class VirtualTuple:
    __slots__ = ("parts",)

    def __init__(self, *parts: Value) -> None:
        self.parts = parts


Value = str | VirtualTuple


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.reads: Counter[str] = Counter()
        """How often each variable has been used. A source column that nothing uses is never touched."""
        self._built: dict[VirtualTuple, str] = {}
        self._depth = 0
        self._names = 0

    def fresh(self, hint: str = "v") -> str:
        self._names += 1
        return f"_{hint}_{self._names}"

    def line(self, *lines: str) -> None:
        self.lines += ["    " * self._depth + line for line in lines]

    def open(self, header: str) -> None:
        """Starts a block that lasts as long as the enclosing `block`."""
        self.line(header)
        self._depth += 1

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        depth, built = self._depth, dict(self._built)
        self.open(header)
        yield
        self._depth, self._built = depth, built

    def assign(self, expression: str, hint: str = "v") -> str:
        name = self.fresh(hint)
        self.line(f"{name} = {expression}")
        return name

    def name(self, value: Value) -> str:
        """The variable that holds `value`, after building it if need be."""
        if isinstance(value, str):
            self.reads[value] += 1
            return value
        if value not in self._built:
            self._built[value] = self.assign(f"({', '.join(map(self.name, value.parts))},)", "tuple")
        return self._built[value]

    def shared(self, value: Value) -> str:
        """A variable for a value that an inner loop hands on many times, and that must be one object throughout."""
        return value if isinstance(value, str) else self.name(value)

    def last_use(self, value: Value) -> str:
        """An expression for a value that nothing will ask for again."""
        if isinstance(value, str) or value in self._built:
            return self.name(value)
        return f"({', '.join(map(self.name, value.parts))},)"

    def display(self, value: Value) -> str:
        """An expression for a copy of the value, for an error message. It adds no code to the good path."""
        return self.name(value) if isinstance(value, str) else f"({', '.join(map(self.display, value.parts))},)"

    def item(self, value: Value, index: int) -> Value:
        if isinstance(value, VirtualTuple) and -len(value.parts) <= index < len(value.parts):
            return value.parts[index]
        return self.assign(f"{self.name(value)}[{index}]")
