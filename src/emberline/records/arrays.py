"""Columns of NumPy's arrays and scalars, which are slow to pickle.

NumPy is never imported just to look: if a record is one of its objects, it has been imported already.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from operator import attrgetter, methodcaller
from typing import Any

copy_array = methodcaller("copy", "K")

_LARGEST_STACKED_BYTES = 16 << 10
_NUMERIC_KINDS = "biufc"


def is_array(kind: type | None) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and kind is numpy.ndarray


def is_scalar(kind: type) -> bool:
    return kind.__module__ == "numpy" and kind.__name__.startswith(("int", "uint", "float", "complex", "bool"))


def size_of_arrays(arrays: Sequence[Any]) -> int | None:
    """The bytes in their buffers, or None if they hold references, which a copy would share."""
    if any(dtype.hasobject for dtype in set(map(attrgetter("dtype"), arrays))):
        return None
    return sum(map(attrgetter("nbytes"), arrays))


def stack(column: Sequence[Any]) -> Any:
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
