"""Writes the typed IR as LLVM's. Nothing of a user's becomes text here: names are numbers, and strings are data."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from xxhash import xxh3_64_intdigest

from emberline.compiler.context import Context
from emberline.compiler.ir import (
    HAND_BACK,
    OK,
    UNLINKED,
    Block,
    Branch,
    Const,
    Function,
    Instruction,
    Jump,
    Kind,
    Operand,
    Return,
    Var,
)
from emberline.compiler.operations import OPERATIONS, VECTOR_BYTES

_MOST_INLINED = 32
"""The instructions of a routine that costs less to copy than to call."""
_TYPES = {Kind.WORD: "i64", Kind.FLOAT: "double", Kind.FLAG: "i1"}
_INTRINSICS = (
    *(f"{{i64, i1}} @llvm.s{name}.with.overflow.i64(i64, i64)" for name in ("add", "sub", "mul")),
    *(f"double @llvm.{name}.f64(double)" for name in ("sqrt", "fabs", "floor", "ceil", "rint")),
    *(f"i64 @llvm.{name}.i64(i64, i1)" for name in ("cttz", "ctlz")),
    *(f"i64 @llvm.{name}.i64(i64)" for name in ("ctpop", "bswap")),
    "i64 @llvm.fshl.i64(i64, i64, i64)",
    "void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)",
    "void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
    "void @llvm.prefetch.p0(ptr, i32, i32, i32)",
)


def lower(exported: Function, name: str, routines: Sequence[Function], *, is_routine: bool = False) -> str:
    """A module that exports one function. Any routine that is called and not given is linked when it is needed."""
    module = _Module({function.name for function in routines})
    head = f"{'fastcc ' * is_routine}{_returned(exported.results)} @{name}"
    bodies = [_Body(module, exported, head).text()]
    for function in routines:
        head = f"internal fastcc {_returned(function.results)} {module.routine(function.name)}"
        is_short = sum(1 for _ in function.instructions()) <= _MOST_INLINED
        bodies.append(_Body(module, function, head, "alwaysinline " * is_short).text())
    return "\n".join([*module.globals(), *bodies, '!0 = !{!"branch_weights", i32 2000, i32 1}\n'])


def digest_of(name: str) -> int:
    return xxh3_64_intdigest(name.encode()) >> 1


class _Module:
    def __init__(self, defined: set[str]) -> None:
        self._defined = defined
        self._stubs: list[str] = []
        self.declared = dict.fromkeys(_INTRINSICS)
        self._routines: dict[str, int] = {}
        self._data: dict[bytes, int] = {}

    def routine(self, name: str) -> str:
        return f"@routine{self._routines.setdefault(name, len(self._routines))}"

    def callee(self, name: str, parameters: Sequence[Kind], returned: str) -> str:
        """For a routine that is not in the module, a stub: it calls through a pointer, or else asks for that."""
        routine = self.routine(name)
        if name not in self._defined:
            self._defined.add(name)
            passed = ", ".join(f"{_TYPES[kind]} %p{number}" for number, kind in enumerate(parameters))
            unlinked = UNLINKED if returned == "i64" else f"{{i64 {UNLINKED}, {_zeros(returned)}}}"
            self._stubs.append(
                f"{routine}.place = internal global [2 x i64] [i64 0, i64 {digest_of(name)}]\n"
                f"define internal fastcc {returned} {routine}({passed}) nounwind noinline {{\n"
                f"%code = load ptr, ptr {routine}.place\n%absent = icmp eq ptr %code, null\n"
                f"br i1 %absent, label %ask, label %call\ncall:\n%made = tail call fastcc {returned} %code({passed})\n"
                f"ret {returned} %made\nask:\n%word = add i64 %p0, {8 * Context.WANTED}\n"
                f"%at = inttoptr i64 %word to ptr\nstore ptr {routine}.place, ptr %at\nret {returned} {unlinked}\n}}"
            )
        return routine

    def data(self, content: bytes) -> str:
        return f"@data{self._data.setdefault(content, len(self._data))}"

    def globals(self) -> list[str]:
        lines = [*(f"declare {each}" for each in self.declared), *self._stubs]
        for content, number in self._data.items():
            padded = content + bytes(VECTOR_BYTES)
            escaped = "\\" + padded.hex("\\")
            lines.append(f'@data{number} = private constant [{len(padded)} x i8] c"{escaped}", align 8')
        return lines


class _Body:
    def __init__(self, module: _Module, function: Function, head: str, attributes: str = "") -> None:
        self._module = module
        self._function = function
        self._head, self._attributes = head, attributes
        self._returned = _returned(function.results)
        self._labels = {block: f"b{number}" for number, block in enumerate(function.blocks())}
        self._names: dict[Var, str] = {}
        self._arrivals: dict[Block, list[tuple[str, Sequence[Operand]]]] = {block: [] for block in self._labels}
        self._failures: list[str] = []
        self._label = ""  # a guard ends LLVM's block, so one of ours may have several

    def text(self) -> str:
        entry = self._function.entry
        bodies = {block: self._block(block) for block in self._labels}
        lines = [f"define {self._head}({self._typed(entry.parameters)}) {self._attributes}nounwind {{"]
        for block, label in self._labels.items():
            lines.append(f"{label}:")
            for position, parameter in enumerate(block.parameters if block is not entry else ()):
                sources = [f"[{self._name(passed[position])}, %{source}]" for source, passed in self._arrivals[block]]
                lines.append(f"{self._name(parameter)} = phi {_TYPES[parameter.kind]} {', '.join(sources)}")
            lines += bodies[block]
        if self._failures:
            lines += ["failed:", f"%status = phi i64 {', '.join(self._failures)}", *self._return("%status", ())]
        return "\n".join([*lines, "}"])

    def _block(self, block: Block) -> list[str]:
        self._label = self._labels[block]
        lines = [self._instruction(instruction) for instruction in block.instructions]
        match block.exit:
            case Jump(target, operands):
                self._arrivals[target].append((self._label, operands))
                return [*lines, f"br label %{self._labels[target]}"]
            case Branch(operands, yes, no):
                return [*lines, f"br {self._typed(operands)}, label %{self._labels[yes]}, label %{self._labels[no]}"]
            case Return(operands):
                return lines + self._return(str(OK), operands)
        self._failures.append(f"[{HAND_BACK}, %{self._label}]")
        return [*lines, "br label %failed"]

    def _instruction(self, instruction: Instruction) -> str:
        results, operation, operands, detail = instruction
        names = list(map(self._name, operands))
        first, *others = map(self._name, results or [Var(Kind.WORD)])
        if operation == "guard":
            self._failures.append(f"[{names[1]}, %{self._label}]")
            self._label = f"after.{first[1:]}"
            return f"br i1 {names[0]}, label %{self._label}, label %failed, !prof !0\n{self._label}:"
        if isinstance(detail, bytes):
            return f"{first} = ptrtoint ptr {self._module.data(detail)} to i64"
        if operation == "call_c":
            callee = f"{_TYPES[results[0].kind]} @{detail}"
            self._module.declared[f"{callee}({', '.join(_TYPES[each.kind] for each in operands)})"] = None
            return f"{first} = call {callee}({self._typed(operands)}) nobuiltin"  # or LLVM would use its own maths
        if detail is not None:
            returned = _returned([each.kind for each in results[1:]])
            callee = self._module.callee(detail, [each.kind for each in operands], returned)
            call = f"call fastcc {returned} {callee}({self._typed(operands)})"
            parts = (f"\n{name} = extractvalue {returned} {first}.all, {i}" for i, name in enumerate([first, *others]))
            return f"{first}.all = {call}{''.join(parts)}" if others else f"{first} = {call}"
        template = OPERATIONS[operation].llvm
        return template.format(*names, r=first, s=others[0] if others else "", t=_TYPES[operands[-1].kind])

    def _return(self, status: str, operands: Sequence[Operand]) -> list[str]:
        if not self._function.results:
            return [f"ret i64 {status}"]
        lines, whole = [], "zeroinitializer"
        for index, part in enumerate([f"i64 {status}", *[self._typed([each]) for each in operands]]):
            name = self._name(Var(Kind.WORD))
            lines.append(f"{name} = insertvalue {self._returned} {whole}, {part}, {index}")
            whole = name
        return [*lines, f"ret {self._returned} {whole}"]

    def _typed(self, operands: Sequence[Operand]) -> str:
        return ", ".join([f"{_TYPES[each.kind]} {self._name(each)}" for each in operands])

    def _name(self, operand: Operand) -> str:
        if not isinstance(operand, Const):
            return self._names.get(operand) or self._names.setdefault(operand, f"%v{len(self._names)}")
        if operand.kind is Kind.FLOAT:
            return "0x" + struct.pack(">d", operand.value).hex()
        return str(int(operand.value))


def _zeros(returned: str) -> str:
    """The fields after the status."""
    return ", ".join(f"{kind} zeroinitializer" for kind in returned.strip("{}").split(", ")[1:])


def _returned(results: Sequence[Kind]) -> str:
    return f"{{i64, {', '.join(_TYPES[kind] for kind in results)}}}" if results else "i64"
