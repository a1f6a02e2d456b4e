"""Hashes, sorts and matches numeric keys, with no table and no object for a key."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from emberline.fusion.vector.vectors import Vector, as_array, summable, take, view
from emberline.records.batch import Batch
from emberline.records.tuples import columns_of, fields_of, tuples
from emberline.shuffle.hashing import TUPLE_FACTOR, TUPLE_SEED


def ordinals(keys: Batch) -> Vector | None:
    """One number for each key, which is equal and ordered as the keys are. None if they need more than 64 bits."""
    fields = fields_of(keys)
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


def sums_by_key(keys: Batch, values: Batch, most_keys: int) -> Batch | None:
    """Each key once, by first appearance, with the sum of its integers. None if that is not to be had cheaply."""
    numbers, vector = ordinals(keys), summable(values)
    if numbers is None or vector is None:
        return None
    order, starts, ends = equal_runs(numbers)
    if len(starts) > most_keys:
        return None
    running = np.concatenate([[0], vector[order].cumsum()])
    return tuples(take(keys, order[starts]), as_array(running[ends] - running[starts]))


def ids(numbers: Vector) -> tuple[Vector, Vector]:
    order, starts, ends = equal_runs(numbers)
    by_start = stable_order(starts)
    found = np.empty(len(order), np.int64)
    found[order] = by_start.repeat((ends - starts)[by_start])
    return found, order[starts]


def partition(parts: list[Vector], count: int) -> tuple[Vector, Vector]:
    numbers = np.concatenate(parts).astype(np.uint16 if count <= 1 << 16 else np.int64)
    return stable_order(numbers), np.concatenate([[0], np.bincount(numbers, minlength=count).cumsum()])


def match(ids: Vector, count: int, first_right: int, keep_left: bool, keep_right: bool) -> list[Vector] | None:
    """None if there are too many rows to list at once."""
    order, offsets = partition([ids], count)  # each id has its left positions first
    lefts = np.bincount(ids[:first_right], minlength=count)
    rights = np.diff(offsets) - lefts
    across = np.maximum(rights, int(keep_left))
    matches = np.maximum(lefts, int(keep_right)) * across
    if matches.sum() > 2 * len(ids):
        return None
    row_ids = np.arange(count).repeat(matches)
    down, along = np.divmod(np.arange(len(row_ids)) - (matches.cumsum() - matches)[row_ids], across[row_ids])
    first, lefts = offsets[row_ids], lefts[row_ids]
    right = order.take(first + lefts + along, mode="clip") - first_right
    return [row_ids, np.where(lefts, order[first + down], -1), np.where(rights[row_ids], right, -1)]


def hashes(keys: Batch) -> Vector | None:
    """`portable_hash` of each. None if there is a float among them, or an integer too large to be its own hash."""
    if columns := columns_of(keys):
        state: Vector = np.full(len(keys), TUPLE_SEED, np.int64)
        for column in columns:
            if (part := hashes(column)) is None:
                return None
            state = (state ^ part) * TUPLE_FACTOR & sys.maxsize
        return state ^ len(columns)
    vector = view(keys)
    if (
        vector is None
        or vector.dtype.kind == "f"
        or max(-int(vector.min()), int(vector.max())) >= sys.hash_info.modulus
    ):
        return None
    unsigned: Vector = vector - (vector == -1)  # hash(-1) is -2
    return unsigned
