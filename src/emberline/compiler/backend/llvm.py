"""All that is asked of llvmlite: to optimise and emit a module for this processor, and to link one in."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count
from typing import Any

import llvmlite
from llvmlite import binding

Entry = Callable[[int], int]
"""Takes the address of a context, and gives a status. It runs without the GIL."""

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_serials = count()
_linked: list[object] = []  # code is unloaded when its library is collected


def target() -> str:
    """What machine code depends on, beside its source."""
    return f"llvmlite {llvmlite.__version__} {binding.get_process_triple()} {' '.join(_processor())}"


def emit(text: str) -> bytes:
    """An object file."""
    module, machine = binding.parse_assembly(text), _machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = tuning.loop_interleaving = tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    code: bytes = machine.emit_object(module)
    return code


def link(code: bytes, names: Iterable[str]) -> dict[str, Entry]:
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in (names := list(names)):
        builder.export_symbol(name)
    _linked.append(library := builder.link(_linker(), f"kernel{next(_serials)}"))
    return {name: _ENTRY(library[name]) for name in names}


@cache
def _processor() -> tuple[str, str]:
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    native = binding.Target.from_triple(binding.get_process_triple())
    return native.create_target_machine(*_processor(), opt=2, reloc="pic", codemodel="small")


@cache
def _linker() -> Any:
    return binding.create_lljit_compiler(_machine(), use_jit_link=True)
