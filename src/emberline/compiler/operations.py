"""The IR's operations: what each gives, its LLVM text, and how constants fold.

No arithmetic here carries LLVM's `nsw` or fast-math flags, so integers wrap and floats are never reordered or fused.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from emberline.compiler.ir import Block, Function, Jump, Kind, Operand, Var

WORD, FLOAT, FLAG = (Kind.WORD,), (Kind.FLOAT,), (Kind.FLAG,)
VECTOR_BYTES = 32


class Operation(NamedTuple):
    results: tuple[Kind, ...] | None
    """None if it gives the kind of its last operand."""
    llvm: str
    """`{0}` is an operand, `{r}` and `{s}` are results, and `{t}` is the type of the last operand."""
    fold: Callable[..., Any] | None = None


def _binary(instruction: str, results: tuple[Kind, ...] | None, fold: Callable[..., Any] | None = None) -> Operation:
    return Operation(results, f"{{r}} = {instruction} {{t}} {{0}}, {{1}}", fold)


def _cast(instruction: str, results: tuple[Kind, ...], to: str, fold: Callable[..., Any] | None = None) -> Operation:
    return Operation(results, f"{{r}} = {instruction} {{t}} {{0}} to {to}", fold)


def _checked(name: str) -> Operation:
    """The result, and whether it overflowed."""
    return Operation(
        WORD + FLAG,
        f"{{r}}.both = call {{{{i64, i1}}}} @llvm.{name}.with.overflow.i64(i64 {{0}}, i64 {{1}})\n"
        "{r} = extractvalue {{i64, i1}} {r}.both, 0\n{s} = extractvalue {{i64, i1}} {r}.both, 1",
    )


_AT = "{r}.at = inttoptr i64 {0} to ptr\n"
_FROM = "{r}.from = inttoptr i64 {1} to ptr\n"
_VECTOR = f"<{VECTOR_BYTES} x i8>"


def _splat(name: str, byte: str) -> str:
    return (
        f"{{r}}.{name}1 = trunc i64 {byte} to i8\n"
        f"{{r}}.{name}2 = insertelement {_VECTOR} poison, i8 {{r}}.{name}1, i32 0\n"
        f"{{r}}.{name} = shufflevector {_VECTOR} {{r}}.{name}2, {_VECTOR} poison, "
        f"<{VECTOR_BYTES} x i32> zeroinitializer\n"
    )


_COMPARISONS = {"eq": "eq", "ne": "ne", "lt": "slt", "le": "sle", "gt": "sgt", "ge": "sge"}

OPERATIONS: dict[str, Operation] = {
    **{name: _binary(name, WORD, getattr(operator, name)) for name in ("add", "sub", "mul")},
    **{name: _binary(name, None, getattr(operator, f"__{name}__")) for name in ("and", "or", "xor")},
    **{name: _binary(name, WORD) for name in ("sdiv", "srem", "udiv", "urem", "shl", "ashr", "lshr")},
    **{name: _binary(f"icmp {code}", FLAG, getattr(operator, name)) for name, code in _COMPARISONS.items()},
    "below": _binary("icmp ult", FLAG),
    **{f"checked_{name}": _checked(f"s{name}") for name in ("add", "sub", "mul")},
    "multiply_high": Operation(
        WORD,
        "{r}.a = zext i64 {0} to i128\n{r}.b = zext i64 {1} to i128\n{r}.c = mul i128 {r}.a, {r}.b\n"
        "{r}.d = lshr i128 {r}.c, 64\n{r} = trunc i128 {r}.d to i64",
    ),
    "trailing_zeros": Operation(WORD, "{r} = call i64 @llvm.cttz.i64(i64 {0}, i1 false)"),
    "leading_zeros": Operation(WORD, "{r} = call i64 @llvm.ctlz.i64(i64 {0}, i1 false)"),
    "count_ones": Operation(WORD, "{r} = call i64 @llvm.ctpop.i64(i64 {0})"),
    "swap_bytes": Operation(WORD, "{r} = call i64 @llvm.bswap.i64(i64 {0})"),
    "rotate_left": Operation(WORD, "{r} = call i64 @llvm.fshl.i64(i64 {0}, i64 {0}, i64 {1})"),
    **{f"f{name}": _binary(f"f{name}", FLOAT) for name in ("add", "sub", "mul", "div")},
    **{f"f{name}": _binary(f"fcmp {'u' if name == 'ne' else 'o'}{name}", FLAG) for name in _COMPARISONS},
    "fneg": Operation(FLOAT, "{r} = fneg double {0}", operator.neg),
    **{
        name: Operation(FLOAT, f"{{r}} = call double @llvm.{name}.f64(double {{0}})")
        for name in ("sqrt", "fabs", "floor", "ceil", "rint")
    },
    "select": Operation(None, "{r} = select i1 {0}, {t} {1}, {t} {2}"),
    "flag_to_word": _cast("zext", WORD, "i64", int),
    "word_to_float": _cast("sitofp", FLOAT, "double", float),
    "float_to_word": _cast("fptosi", WORD, "i64"),
    "bits_of_float": _cast("bitcast", WORD, "i64"),
    "float_of_bits": _cast("bitcast", FLOAT, "double"),
    "load_word": Operation(WORD, _AT + "{r} = load i64, ptr {r}.at, align 1"),
    "load_float": Operation(FLOAT, _AT + "{r} = load double, ptr {r}.at, align 1"),
    "load_volatile": Operation(WORD, _AT + "{r} = load volatile i64, ptr {r}.at"),
    "load_byte": Operation(WORD, _AT + "{r}.byte = load i8, ptr {r}.at\n{r} = zext i8 {r}.byte to i64"),
    "bytes_between": Operation(
        WORD,
        f"{_AT}{{r}}.bytes = load {_VECTOR}, ptr {{r}}.at, align 1\n{{r}}.width = sub i64 {{2}}, {{1}}\n"
        f"{_splat('low', '{1}')}{_splat('span', '{r}.width')}{{r}}.above = sub {_VECTOR} {{r}}.bytes, {{r}}.low\n"
        f"{{r}}.flags = icmp ule {_VECTOR} {{r}}.above, {{r}}.span\n"
        f"{{r}}.bits = bitcast <{VECTOR_BYTES} x i1> {{r}}.flags to i{VECTOR_BYTES}\n"
        f"{{r}} = zext i{VECTOR_BYTES} {{r}}.bits to i64",
    ),
    "store": Operation((), _AT + "store {t} {1}, ptr {r}.at, align 1"),
    "store_byte": Operation((), _AT + "{r}.byte = trunc i64 {1} to i8\nstore i8 {r}.byte, ptr {r}.at"),
    "move": Operation((), _AT + _FROM + "call void @llvm.memmove.p0.p0.i64(ptr {r}.at, ptr {r}.from, i64 {2}, i1 0)"),
    "fill": Operation(
        (),
        _AT + "{r}.byte = trunc i64 {1} to i8\ncall void @llvm.memset.p0.i64(ptr {r}.at, i8 {r}.byte, i64 {2}, i1 0)",
    ),
    "call_address": Operation(WORD, _AT + "{r} = call i64 {r}.at(i64 {1}, i64 {2})"),
    "prefetch": Operation((), _AT + "call void @llvm.prefetch.p0(ptr {r}.at, i32 0, i32 3, i32 1)"),
}
"""There are four more, which lowering writes itself: `guard`, `data`, `call` and `call_c`."""


def remove_dead_code(function: Function) -> None:
    """Drops the instructions and block parameters on which no store, call, guard, branch or result depends."""
    blocks = function.blocks()
    inputs: dict[Var, list[Operand]] = {}
    needed: list[Operand] = [*function.entry.parameters]
    for block in blocks:
        for results, operation, operands, _ in block.instructions:
            if not results or operation in ("call", "call_c"):
                needed += results + operands
            else:
                inputs.update({result: list(operands) for result in results})
        if isinstance(block.exit, Jump):
            for parameter, operand in zip(block.exit.target.parameters, block.exit.operands, strict=True):
                inputs.setdefault(parameter, []).append(operand)
        elif block.exit is not None:
            needed += block.exit.operands
    live: set[Operand] = set()
    while needed:
        if isinstance(operand := needed.pop(), Var) and operand not in live:
            live.add(operand)
            needed += inputs.get(operand, ())
    _keep_only(live, blocks)


def _keep_only(live: set[Operand], blocks: list[Block]) -> None:
    for block in blocks:
        block.instructions = [
            each for each in block.instructions if not (each.results and live.isdisjoint(each.results))
        ]
        if isinstance(block.exit, Jump):
            passed = zip(block.exit.target.parameters, block.exit.operands, strict=True)
            block.exit = Jump(block.exit.target, tuple([operand for parameter, operand in passed if parameter in live]))
    for block in blocks:
        block.parameters = [parameter for parameter in block.parameters if parameter in live]
