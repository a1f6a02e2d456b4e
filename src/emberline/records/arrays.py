"""NumPy, which is optional: whether to use it, and columns of its arrays and scalars, which are slow to pickle.

It is never imported just to look: if a record is one of its objects, it has been imported already.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter, methodcaller
from typing import Any

from emberline.records.chunks import Chunk

copy_array = methodcaller("copy", "K")

_LARGEST_STACKED_BYTES = 16 << 10
_NUMERIC_KINDS = "biufc"
_WORTH_A_CALL = 256
_WORTH_IMPORTING = 1 << 19

_done_without = 0


def is_array(kind: type | None) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and kind is numpy.ndarray


def is_scalar(kind: type) -> bool:
    return kind.__module__ == "numpy" and kind.__name__.startswith(("int", "uint", "float", "complex", "bool"))


def size_of_arrays(arrays: Chunk) -> int | None:
    """The bytes in their buffers, or None if they hold references, which a copy would share."""
    if any(dtype.hasobject for dtype in set(map(attrgetter("dtype"), arrays))):
        return None
    return sum(map(attrgetter("nbytes"), arrays))


def stack(column: Chunk) -> Any:
    """One array with an item for each record, or None if `unstack` could not give the same records back."""
    first, numpy = column[0], sys.modules["numpy"]
    if is_scalar(type(first)):
        return numpy.array(column, type(first))
    if not first.ndim or first.nbytes > _LARGEST_STACKED_BYTES or first.dtype.kind not in _NUMERIC_KINDS:
        return None
    if len(set(map(attrgetter("shape", "strides", "dtype"), column))) > 1 or not first.flags.c_contiguous:
        return None
    if 2 * len(set(map(id, column))) <= len(column):  # few arrays, often repeated: pickle sends each once
        return None
    return numpy.array(column, first.dtype)


def unstack(stacked: Any) -> list[Any]:
    # Copies, so that a record that is kept does not keep all the others.
    return list(stacked) if stacked.ndim == 1 else list(map(copy_array, stacked))


def numpy_pays(records: int) -> bool:
    """Whether to give NumPy the work on this many packed numbers.

    It is imported only once the process has spent about as long on such work as the import takes.
    """
    global _done_without
    if records < _WORTH_A_CALL:
        return False
    if not is_loaded() and _done_without >= 0:
        _done_without += records
        if _done_without > _WORTH_IMPORTING:
            _done_without = -1  # one attempt
            with suppress(Exception):  # missing or broken: everything works without it
                import_module("numpy")
    return is_loaded()


def is_loaded() -> bool:
    return hasattr(sys.modules.get("numpy"), "ndarray")


@cache
def is_installed() -> bool:
    return is_loaded() or ("numpy" not in sys.modules and find_spec("numpy") is not None)
