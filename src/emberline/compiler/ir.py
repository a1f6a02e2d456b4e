"""The typed IR: functions of basic blocks in SSA form, with block parameters in place of phi nodes.

Every function takes the address of its kernel's context, and returns a status and then its results. A failed guard
returns at once with a status other than `OK`, and so does a block with no exit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

OK, HAND_BACK, FULL, UNLINKED = range(4)
"""`FULL`: an output has no room. `UNLINKED`: a `rare` routine is needed. Each of `RAISED` has a status too."""

RAISED: dict[type[BaseException], int] = {
    kind: status
    for status, kind in enumerate((ValueError, IndexError, KeyError, ZeroDivisionError, OverflowError), UNLINKED + 1)
}


class Kind(StrEnum):
    WORD = "word"
    FLOAT = "float"
    FLAG = "flag"


class Var:
    __slots__ = ("kind",)

    def __init__(self, kind: Kind) -> None:
        self.kind = kind


class Const(NamedTuple):
    kind: Kind
    value: int | float


Operand = Var | Const
TRUE, FALSE = Const(Kind.FLAG, True), Const(Kind.FLAG, False)


@lru_cache(maxsize=4096)
def word(value: int) -> Const:
    """Wraps around, as the processor does."""
    return Const(Kind.WORD, (value + (1 << 63)) % (1 << 64) - (1 << 63))


class Instruction(NamedTuple):
    results: tuple[Var, ...]
    operation: str
    operands: tuple[Operand, ...]
    detail: str | bytes | None = None
    """The name that `call` and `call_c` call, or the bytes whose address `data` gives."""


class Jump(NamedTuple):
    target: Block
    operands: tuple[Operand, ...]


class Branch(NamedTuple):
    operands: tuple[Operand]
    yes: Block
    no: Block


class Return(NamedTuple):
    operands: tuple[Operand, ...]


class Block:
    __slots__ = ("exit", "instructions", "parameters")

    def __init__(self) -> None:
        self.parameters: list[Var] = []
        self.instructions: list[Instruction] = []
        self.exit: Jump | Branch | Return | None = None

    def successors(self) -> tuple[Block, ...]:
        if isinstance(self.exit, Jump):
            return (self.exit.target,)
        return (self.exit.yes, self.exit.no) if isinstance(self.exit, Branch) else ()


class Function:
    def __init__(self, name: str, results: Sequence[Kind] = ()) -> None:
        self.name = name
        self.results = tuple(results)
        self.entry = Block()
        self.context = Var(Kind.WORD)
        self.entry.parameters.append(self.context)

    def blocks(self) -> list[Block]:
        """Those that can be reached, each after some predecessor."""
        order, seen, stack = [], {self.entry}, [self.entry]
        while stack:
            order.append(block := stack.pop())
            for successor in reversed(block.successors()):
                if successor not in seen:
                    seen.add(successor)
                    stack.append(successor)
        return order

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks() for instruction in block.instructions)

    def __str__(self) -> str:
        labels = {block: f"b{number}" for number, block in enumerate(self.blocks())}
        numbers: dict[Var, int] = {}

        def show(operands: Sequence[Operand], typed: bool = False) -> str:
            return ", ".join(
                repr(each.value)
                if isinstance(each, Const)
                else f"v{numbers.setdefault(each, len(numbers))}{f': {each.kind}' * typed}"
                for each in operands
            )

        lines = [f"function {self.name} -> ({', '.join(self.results)})"]
        for block, label in labels.items():
            lines.append(f"{label}({show(block.parameters, True)}):")
            for results, operation, operands, detail in block.instructions:
                assigned = f"{show(results, True)} = " * bool(results)
                lines.append(f"    {assigned}{operation} {f'{detail!r} ' * (detail is not None)}{show(operands)}")
            lines.append(f"    {_show_exit(block, labels, show)}")
        return "\n".join(map(str.rstrip, lines)) + "\n"


def _show_exit(block: Block, labels: dict[Block, str], show: Callable[[Sequence[Operand]], str]) -> str:
    match block.exit:
        case Jump(target, operands):
            return f"jump {labels[target]}({show(operands)})"
        case Branch(operands, yes, no):
            return f"branch {show(operands)}, {labels[yes]}, {labels[no]}"
        case Return(operands):
            return f"return {show(operands)}"
    return "hand back"
