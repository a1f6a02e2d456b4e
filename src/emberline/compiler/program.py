"""Takes a function through the compiler: to IR until its types settle, and then to code that can be called."""

from __future__ import annotations

import ctypes
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from xxhash import xxh3_128

from emberline.compiler import ir, libraries
from emberline.compiler.backend.cache import cached, is_cached
from emberline.compiler.backend.lower import digest_of, lower
from emberline.compiler.operations import remove_dead_code
from emberline.compiler.table import RARE
from emberline.compiler.translate.builder import Hints
from emberline.compiler.translate.statements import run_body
from emberline.compiler.translate.translator import Translator
from emberline.compiler.translate.unit import Signature, Unit
from emberline.compiler.types import layout, without_sites
from emberline.compiler.values import DeadEnd, Refused, Static, assemble
from emberline.shuffle.spill import not_counted

Entry = Callable[[int], int]
"""Takes the address of a context, and gives a status. It runs without the GIL."""

ENTRY = "kernel"
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_MOST_PASSES = 16

_routines: dict[str, tuple[ir.Function, dict[str, Signature]]] = {}
_addresses: dict[bytes, int] = {}


@not_counted()
def translate(name: str, new_unit: Callable[[], Unit], write: Callable[[Translator], None]) -> Translator:
    """Runs `write`, which ends its last block, until no guess at a type has been too narrow. Gives that pass."""
    libraries.load_builtins()
    hints = Hints()
    for _ in range(_MOST_PASSES):
        tx = Translator(ir.Function(name), hints, new_unit(), run_body)
        try:
            with suppress(DeadEnd):
                write(tx)
        except Refused:
            if not tx.stale and any(hints.changed_dicts.values()):  # Tables can do more than structs.
                hints.change_dicts(dict.fromkeys(hints.changed_dicts, False))
                continue
            if not tx.stale:
                raise
        except RecursionError:
            raise Refused("code that is nested too deeply") from None
        except Exception as fault:  # The job need not suffer for it.
            raise Refused(f"a fault in Emberline's compiler ({fault!r}); please report it") from fault
        if not tx.stale:
            remove_dead_code(tx.function)
            return tx
    raise Refused("a value whose type keeps growing")


def link(function: ir.Function, routines: dict[str, Signature]) -> Entry:
    """The kernel's machine code. The routines are not even translated if it is in the cache."""
    return _ENTRY(_linked(str(function), lambda: lower(function, ENTRY, _common_callees(function, routines))))


def link_own(name: str, write: Callable[[Translator], None]) -> Entry:
    """For a kernel that depends on nothing outside this package. If it is in the cache, it is not even translated."""

    def text() -> str:
        tx = translate(ENTRY, lambda: Unit((), lambda _: None), write)
        return lower(tx.function, ENTRY, _common_callees(tx.function, tx.unit.routines))

    return _ENTRY(_linked(name, text))


def link_rare(wanted: int, function: ir.Function, routines: dict[str, Signature]) -> None:
    """Supplies the routine that this kernel has asked for in `Context.WANTED`."""
    place = (ctypes.c_int64 * 2).from_address(wanted)

    def text() -> str:
        signature = next(each for each in _callees(function, routines, bool) if digest_of(each.name) == place[1])
        routine, called = _routine(signature)
        return lower(routine, ENTRY, _common_callees(routine, called), is_routine=True)

    place[0] = _linked(f"routine {place[1]}", text)


def has_compiled(name: str) -> bool:
    """Whether `link_own` would find it in the cache."""
    return is_cached(_key(name))


def _key(source: str) -> str:
    from emberline.compiler.backend import llvm

    return "\n".join([_runtime_version(), llvm.target(), source])


@not_counted()
def _linked(source: str, text: Callable[[], str]) -> int:
    from emberline.compiler.backend import llvm

    key = _key(source)
    digest = xxh3_128(key.encode()).digest()
    if digest not in _addresses:
        _addresses[digest] = llvm.link(cached(key, lambda: llvm.emit(text())), ENTRY)
    return _addresses[digest]


def _common_callees(function: ir.Function, signatures: dict[str, Signature]) -> list[ir.Function]:
    return [_routine(each)[0] for each in _callees(function, signatures, lambda each: each.function not in RARE)]


def _callees(
    function: ir.Function, signatures: dict[str, Signature], is_wanted: Callable[[Signature], bool]
) -> Iterator[Signature]:
    """The nearest first. Each is translated only once those before it have been taken."""
    waiting, seen = deque([lambda: (function, signatures)]), set[str]()
    while waiting:
        caller, known = waiting.popleft()()
        for _, operation, _, name in caller.instructions():
            if operation == "call" and isinstance(name, str) and name not in seen and is_wanted(known[name]):
                seen.add(name)
                waiting.append(partial(_routine, known[name]))
                yield known[name]


def _routine(signature: Signature) -> tuple[ir.Function, dict[str, Signature]]:
    if signature.name not in _routines:
        _routines[signature.name] = _translate_routine(signature)
    return _routines[signature.name]


def _translate_routine(signature: Signature) -> tuple[ir.Function, dict[str, Signature]]:
    def write(tx: Translator) -> None:
        function, types, result = tx.function, map(without_sites, signature.parameters), without_sites(signature.result)
        function.results = layout(result)
        function.entry.parameters += [ir.Var(kind) for type_ in signature.parameters for kind in layout(type_)]
        parameters = iter(function.entry.parameters[1:])
        closure = tx.closure_of(signature.function, None)
        declared, constants = closure.node.args, dict(signature.constants)
        values = [
            Static(constants[each.arg]) if each.arg in constants else assemble(next(types), parameters)
            for each in declared.posonlyargs + declared.args
        ]
        value = tx.inline(closure, values, {})
        tx.join(tx.type_of(value), result)
        tx.block.exit = ir.Return(tuple(tx.operands(value, result)))

    tx = translate(signature.name, lambda: Unit((), lambda _: None), write)
    return tx.function, tx.unit.routines


@cache
def _runtime_version() -> str:
    """The routines depend on the compiler's own source, and on the Python that they agree with."""
    digest = xxh3_128(sys.version.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
