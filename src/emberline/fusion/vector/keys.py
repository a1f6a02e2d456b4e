"""`Columns` for keys that are numbers, or tuples of them. NumPy is imported when the first such key turns up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from emberline.fusion.engines import Positions
from emberline.records.batch import Batch, Nullables, Numbers, Strings, concatenate
from emberline.records.tuples import fields_of

if TYPE_CHECKING:
    from emberline.fusion.vector import ordering, vectors


def load() -> bool:
    """Imports the modules that need NumPy. If it is broken, everything works without it."""
    global ordering, vectors
    try:
        from emberline.fusion.vector import ordering, vectors
    except Exception:
        return False
    return True


class NumpyColumns:
    name = "numpy"

    def admit(self, keys: Batch) -> Batch | None:
        return vectors.as_keys(keys) if keys and _is_numeric(keys[0]) and load() else None

    def moves(self, batch: Batch) -> bool:
        return Numbers in map(type, fields_of(batch)) and load()

    def place(self, keys: Batch, count: int) -> Sequence[int] | None:
        hashes = ordering.hashes(keys)
        return None if hashes is None else vectors.as_array(hashes - hashes // count * count)

    def place_in_ranges(self, keys: Batch, bounds: Batch, ascending: bool) -> Sequence[int] | None:
        numbers = ordering.ordinals(concatenate([bounds, keys]))
        if numbers is None:
            return None
        ranks = numbers[: len(bounds)].searchsorted(numbers[len(bounds) :])
        return vectors.as_array(ranks if ascending else len(bounds) - ranks)

    def ids(self, keys: Batch) -> tuple[Positions, Positions] | None:
        if (numbers := ordering.ordinals(keys)) is None:
            return None
        ids, firsts = ordering.ids(numbers)
        return vectors.as_array(ids), vectors.as_array(firsts)

    def order(self, keys: Batch, ascending: bool) -> Positions | None:
        if (numbers := ordering.ordinals(keys)) is None:
            return None
        order = ordering.stable_order(numbers if ascending else numbers[::-1])
        return vectors.as_array(order if ascending else len(numbers) - 1 - order[::-1])

    def partition(self, numbers: Sequence[Sequence[int]], count: int) -> tuple[Positions, Positions]:
        positions, offsets = ordering.partition(list(map(vectors.as_vector, numbers)), count)
        return vectors.as_array(positions), vectors.as_array(offsets)

    def match(
        self, ids: Positions, count: int, lefts: int, keep_left: bool, keep_right: bool, length: int
    ) -> Iterator[tuple[Positions, Positions, Positions]] | None:
        rows = ordering.match(vectors.as_vector(ids), count, lefts, keep_left, keep_right)
        if rows is None:
            return None
        found, left, right = map(vectors.as_array, rows)
        cuts = (slice(start, start + length) for start in range(0, len(found), length))
        return ((found[cut], left[cut], right[cut]) for cut in cuts)

    def take(self, batch: Batch, positions: Positions) -> Batch:
        vector = vectors.as_vector(positions)
        taken = vectors.take(batch, vector)
        return Nullables(vectors.as_array(vector >= 0), taken) if positions and vector.min() < 0 else taken

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        return concatenate(batches)

    def join_lines(self, lines: Strings) -> bytes:
        return b"\n".join([*Strings(lines.offsets, lines.data, bytes), b""])


def _is_numeric(record: Any, depth: int = 2) -> bool:
    if type(record) is tuple:
        return bool(depth and record) and all(_is_numeric(part, depth - 1) for part in record)
    return type(record) in (int, float)
