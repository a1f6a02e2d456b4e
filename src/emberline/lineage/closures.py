"""Serializes users' functions, with all that they refer to."""

from __future__ import annotations

import io
import pickle
import sys
from importlib import import_module
from typing import Any

import cloudpickle

from emberline.records.pins import pinning

# `from random import random` is a method of a hidden generator. Copied by value, it would start every task from the
# same state; so these travel by name, and mean the executor's own generator.
_GLOBAL_GENERATORS = {"Random": ("random", "_inst"), "RandomState": ("numpy.random.mtrand", "_rand")}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        name = type(obj).__name__
        if name in _GLOBAL_GENERATORS:
            module, attribute = _GLOBAL_GENERATORS[name]
            if obj is getattr(sys.modules.get(module), attribute, None):
                return _module_attribute, (module, attribute)
        elif name == "type" or name == "function":
            # The engine's own classes and functions are always importable, and cloudpickle is slow to find that out.
            module = obj.__module__ or ""
            if module.startswith("emberline.") and "<" not in obj.__qualname__:
                return NotImplemented
        return super().reducer_override(obj)


def capture(value: object) -> tuple[bytes, list[object]]:
    """The pickle, and the broadcasts in it, which have to live as long as it does."""
    file = io.BytesIO()
    try:
        with pinning() as pinned:
            _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception as error:
        from emberline.lineage.unpicklable import explain

        raise pickle.PicklingError(explain(value, error)) from error
    return file.getvalue(), pinned


def _module_attribute(module: str, attribute: str) -> Any:
    return getattr(import_module(module), attribute)
