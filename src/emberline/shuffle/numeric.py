"""`portable_hash(key) % count` for packed integers and tuples of them. Import this only if NumPy is loaded."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from emberline.records.chunks import Chunk, Rows
from emberline.records.packed import Vector, as_column, view
from emberline.shuffle.hashing import TUPLE_FACTOR, TUPLE_SEED


def integer_reducers(keys: Chunk, count: int) -> Sequence[int] | None:
    """None if there is a float among them, or an integer too large to be its own hash."""
    hashes = _hashes(keys)
    return None if hashes is None else as_column(hashes - hashes // count * count, (0, count - 1))


def _hashes(keys: Chunk) -> Vector | None:
    if isinstance(keys, Rows):
        state: Vector = np.full(len(keys), TUPLE_SEED, np.int64)
        for column in keys.columns:
            if (hashes := _hashes(column)) is None:
                return None
            state = (state ^ hashes) * TUPLE_FACTOR & sys.maxsize
        return state ^ len(keys.columns)
    vector = view(keys)
    if vector is None or vector.dtype.kind == "f":
        return None
    low, high, vector = int(vector.min()), int(vector.max()), vector.astype(np.int64)
    if max(-low, high) >= sys.hash_info.modulus:
        return None
    return vector - (vector == -1) if low < 0 else vector  # hash(-1) is -2
