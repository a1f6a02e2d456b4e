"""Sorts the positions of packed numeric keys, and finds those that are equal. Import this only if NumPy is loaded."""

from __future__ import annotations

from typing import Any

import numpy as np

from emberline.records.chunks import Chunk, Rows, take_apart
from emberline.records.packed import Vector, as_column, summable, take, view


def ordinals(keys: Chunk) -> Vector | None:
    """One number for each key, which is equal and ordered as the keys are. None if they need more than 64 bits."""
    fields: list[Chunk] = []
    take_apart(keys, fields)
    vectors = [vector for field in fields if (vector := view(field)) is not None]
    if len(vectors) < len(fields):
        return None
    if len(vectors) == 1:
        return vectors[0]
    combined, combinations = np.zeros(len(keys), np.int64), 1
    for vector in vectors:
        if vector.dtype.kind == "f":
            return None
        low = int(vector.min())
        span = int(vector.max()) - low + 1
        combinations *= span
        if combinations >> 63:
            return None
        combined = combined * span + (vector.astype(np.int64) - low)
    return combined


def stable_order(numbers: Vector) -> Vector:
    """The positions in order of their numbers, and in their own order where those are equal."""
    if numbers.dtype.kind != "f" and numbers.itemsize > 2:  # NumPy sorts shorter integers by radix
        low, bits = int(numbers.min()), len(numbers).bit_length()
        if (int(numbers.max()) - low).bit_length() + bits < 64:
            # With its position in its low bits no number is there twice, so the quick unstable sort will do.
            marked: Vector = numbers.astype(np.int64) - low << bits | np.arange(len(numbers))
            marked.sort()
            return marked & (1 << bits) - 1
    return np.argsort(numbers, kind="stable")


def equal_runs(numbers: Vector) -> tuple[Vector, Vector, Vector]:
    """A stable order, and the start and end in it of each run of equal numbers. Runs go by first appearance."""
    order = stable_order(numbers)
    ordered = numbers[order]
    [changes] = (ordered[1:] != ordered[:-1]).nonzero()
    edges: Any = np.concatenate([[0], changes + 1, [len(order)]])
    by_appearance = stable_order(order[edges[:-1]])
    return order, edges[by_appearance], edges[by_appearance + 1]


def sums_by_key(keys: Chunk, values: Chunk, most_keys: int) -> Rows | None:
    """Each key once, by first appearance, with the sum of its integers. None if that is not to be had cheaply."""
    numbers, vector = ordinals(keys), summable(values)
    if numbers is None or vector is None:
        return None
    order, starts, ends = equal_runs(numbers)
    if len(starts) > most_keys:
        return None
    running = np.concatenate([[0], vector[order].cumsum()])
    return Rows(take(keys, order[starts]), as_column(running[ends] - running[starts]))
