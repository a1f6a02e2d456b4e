"""All that is asked of llvmlite: to optimise and emit a module for this processor, and to link one in."""

from __future__ import annotations

from functools import cache
from itertools import count
from typing import Any

import llvmlite
from llvmlite import binding

_PASSES = "always_inliner simplify_cfg instruction_combine jump_threading new_gvn loop_rotate simplify_cfg"
"""The IR is already inlined and in SSA form. LLVM's -O1 takes several times as long, and its code is no quicker."""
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
    passes = binding.create_new_module_pass_manager()
    for name in _PASSES.split():
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    code: bytes = machine.emit_object(module)
    return code


def link(code: bytes, name: str) -> int:
    """The address of the function that the object file exports."""
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(name)
    _linked.append(library := builder.link(_linker(), f"kernel{next(_serials)}"))
    address: int = library[name]
    return address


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
