"""Serializes users' functions, with all that they refer to."""

from __future__ import annotations

import io
import marshal
import pickle
import sys
from functools import lru_cache
from importlib import import_module
from types import CodeType
from typing import TYPE_CHECKING, Any

from emberline.errors import TaskAbortError
from emberline.records.pickling import BufferCallback, Pickler

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

# `from random import random` is a method of a hidden generator. Copied by value, it would start every task from the
# same state; so these travel by name, and mean the executor's own generator.
_GLOBAL_GENERATORS = {"Random": ("random", "_inst"), "RandomState": ("numpy.random.mtrand", "_rand")}
_SHARED_VARIABLES = ("Broadcast", "Accumulator")


class _Pickler(Pickler):
    def __init__(self, file: SupportsWrite[bytes], buffer_callback: BufferCallback | None) -> None:
        super().__init__(file, buffer_callback)
        self.shared_variables: list[object] = []

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:  # cloudpickle may drop the file's name, which tracebacks and inlining need
            return _code, (marshal.dumps(obj),)
        name = type(obj).__name__
        if name in _SHARED_VARIABLES:
            self.shared_variables.append(obj)
        elif name in _GLOBAL_GENERATORS:
            module, attribute = _GLOBAL_GENERATORS[name]
            if obj is getattr(sys.modules.get(module), attribute, None):
                return _module_attribute, (module, attribute)
        return super().reducer_override(obj)


def capture(value: object) -> tuple[bytes, list[object]]:
    """The pickle, and the broadcasts and accumulators in it, which have to live as long as it does."""
    file = io.BytesIO()
    shared_variables = capture_into(file, value)
    return file.getvalue(), shared_variables


def capture_into(
    file: SupportsWrite[bytes], value: object, buffer_callback: BufferCallback | None = None
) -> list[object]:
    pickler = _Pickler(file, buffer_callback)
    try:
        pickler.dump(value)
    except TaskAbortError:  # such as a destroyed broadcast, which says all there is to say
        raise
    except Exception as error:
        from emberline.lineage.unpicklable import explain

        raise pickle.PicklingError(explain(value, error)) from error
    return pickler.shared_variables


@lru_cache(maxsize=1024)
def _code(data: bytes) -> CodeType:
    """Code is immutable, so tasks can share it, and with it what the interpreter has learned by running it."""
    code: CodeType = marshal.loads(data)
    return code


def _module_attribute(module: str, attribute: str) -> Any:
    return getattr(import_module(module), attribute)
