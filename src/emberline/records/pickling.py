"""cloudpickle, less the work that it does for objects that have no need of it."""

from __future__ import annotations

import io
import marshal
import pickle
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

import cloudpickle

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

BufferCallback = Callable[[pickle.PickleBuffer], bool]

_REDUCERS = cloudpickle.Pickler.dispatch_table.maps  # its own, then `copyreg`'s


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: SupportsWrite[bytes], buffer_callback: BufferCallback | None = None) -> None:
        # cloudpickle's table is a ChainMap, which costs every instance of every class a search in Python.
        self.dispatch_table = _REDUCERS[1] | _REDUCERS[0]
        super().__init__(file, pickle.HIGHEST_PROTOCOL, buffer_callback)

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:
            # cloudpickle may drop the file's name. A record's class replaces the methods of the one that a task has.
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) is not FunctionType and not issubclass(type(obj), type):
            return NotImplemented
        # The engine's classes and functions are always importable, and cloudpickle is slow to find that out.
        if str(obj.__module__).startswith("emberline.") and "<" not in obj.__qualname__:
            return NotImplemented
        return super().reducer_override(obj)


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()
