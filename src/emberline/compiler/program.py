"""Takes a function through the compiler: to IR until its types settle, and then to code that can be called."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from xxhash import xxh3_128

from emberline.compiler import ir, libraries
from emberline.compiler.backend.cache import cached
from emberline.compiler.backend.lower import lower
from emberline.compiler.operations import remove_dead_code
from emberline.compiler.translate.builder import Hints
from emberline.compiler.translate.statements import run_body
from emberline.compiler.translate.translator import Translator
from emberline.compiler.translate.unit import Signature, Unit
from emberline.compiler.types import layout, without_sites
from emberline.compiler.values import DeadEnd, Refused, assemble
from emberline.shuffle.spill import not_counted

ENTRY = "kernel"
_MOST_PASSES = 12

_routines: dict[str, tuple[ir.Function, dict[str, Signature]]] = {}
_entries: dict[str, Callable[[int], int]] = {}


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


@not_counted()
def link(function: ir.Function, routines: dict[str, Signature]) -> Callable[[int], int]:
    """The function's machine code. The routines are not even translated if it is in the cache."""
    from emberline.compiler.backend import llvm

    key = "\n".join([_runtime_version(), llvm.target(), str(function)])
    digest = xxh3_128(key.encode()).hexdigest()
    if digest not in _entries:
        code = cached(key, lambda: llvm.emit(lower([function], _reachable(function, routines))))
        _entries[digest] = llvm.link(code, [ENTRY])[ENTRY]
    return _entries[digest]


def _reachable(function: ir.Function, signatures: dict[str, Signature]) -> list[ir.Function]:
    found: dict[str, ir.Function] = {}
    callers = [(function, signatures)]
    for caller, known in callers:
        for _, operation, _, name in caller.instructions():
            if operation == "call" and isinstance(name, str) and name not in found:
                if name not in _routines:
                    _routines[name] = _translate_routine(known[name])
                found[name] = _routines[name][0]
                callers.append(_routines[name])
    return list(found.values())


def _translate_routine(signature: Signature) -> tuple[ir.Function, dict[str, Signature]]:
    def write(tx: Translator) -> None:
        function, types, result = tx.function, map(without_sites, signature.parameters), without_sites(signature.result)
        function.results = layout(result)
        function.entry.parameters += [ir.Var(kind) for type_ in signature.parameters for kind in layout(type_)]
        parameters = iter(function.entry.parameters[1:])
        closure = tx.closure_of(signature.function, None)
        declared = closure.node.args
        values = {each.arg: assemble(next(types), parameters) for each in declared.posonlyargs + declared.args}
        value = tx.inline(closure, list(values.values()), {})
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
