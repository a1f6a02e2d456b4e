"""How files are cut into splits, or gathered into partitions, by Hadoop's arithmetic.

Partition counts and contents are visible to programs (`glom`, `zip`, seeded samples, output files), so these numbers
have to be Spark's exactly.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emberline.config import files
from emberline.config.setting import Settings
from emberline.filesystems import Entry, is_local
from emberline.formats.compression import is_splittable

_SLOP = 1.1  # the last split may be this much longer than the others


class Split(NamedTuple):
    """The bytes from `start` up to `end` of a file that had `size` bytes when it was listed."""

    path: str
    start: int
    end: int
    size: int


Partitions = list[tuple[Split, ...]]


def cut_files(
    entries: Sequence[Entry], wanted: int | None, settings: Settings, *, smallest: int = 1, unit: int = 1
) -> Partitions:
    """One partition for each split.

    `wanted` is a hint for their number. With None, as in Hadoop's newer API, only the settings count. The format may
    ask for splits of at least `smallest` bytes, and for a multiple of `unit`.
    """
    goal = settings[files.SPLIT_MAX_SIZE] if wanted is None else _total(entries) // max(wanted, 1)
    smallest = max(smallest, settings[files.SPLIT_MIN_SIZE])
    partitions: Partitions = []
    for entry in entries:
        if entry.size == 0 and settings[files.IGNORE_EMPTY_SPLITS]:
            continue
        block = (
            entry.block_size or settings[files.LOCAL_BLOCK_SIZE if is_local(entry.path) else files.REMOTE_BLOCK_SIZE]
        )
        step = max(smallest, block if goal is None else min(goal, block))
        splits = (
            _cut(entry, max(step - step % unit, unit))
            if entry.seekable and is_splittable(entry.path)
            else [_whole(entry)]
        )
        partitions += [(split,) for split in splits]
    return partitions


def gather_text_files(entries: Sequence[Entry], wanted: int) -> Partitions:
    return _gather(entries, -(-_total(entries) // max(wanted, 1)))


def gather_binary_files(entries: Sequence[Entry], wanted: int, settings: Settings) -> Partitions:
    open_cost = settings[files.OPEN_COST]
    share = (_total(entries) + open_cost * len(entries)) // max(wanted, 1)
    return _gather(entries, min(settings[files.MAX_PARTITION_BYTES], max(open_cost, share)))


def _cut(entry: Entry, step: int) -> Iterator[Split]:
    start = 0
    while (entry.size - start) / step > _SLOP:
        yield Split(entry.path, start, start + step, entry.size)
        start += step
    yield Split(entry.path, start, entry.size, entry.size)


def _gather(entries: Sequence[Entry], enough: int) -> Partitions:
    """Fills each partition until it has `enough` bytes. Empty files go with what is left over at the end."""
    groups: list[list[int]] = []
    filling: list[int] = []
    filled = 0
    for index, entry in enumerate(entries):
        if entry.size:
            filling.append(index)
            filled += entry.size
            if 0 < enough <= filled:
                groups.append(filling)
                filling, filled = [], 0
    groups.append(sorted(filling + [index for index, entry in enumerate(entries) if not entry.size]))
    return [tuple(_whole(entries[index]) for index in group) for group in groups if group]


def _whole(entry: Entry) -> Split:
    return Split(entry.path, 0, entry.size, entry.size)


def _total(entries: Sequence[Entry]) -> int:
    return sum(entry.size for entry in entries)
