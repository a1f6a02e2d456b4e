"""Where one map task's output is, and how much of it there is for each reducer.

Sizes are estimates, but zero is exact: a reader skips an empty bucket, and takes a missing one for damage.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

_LOG_BASE = math.log(1.1)
_DECODED = [0, *(int(1.1**code) for code in range(1, 256))]
_MOST_REDUCERS_IN_DETAIL = 2000
_SPARSE_SHARE = 1 / 16
_HUGE_BYTES = 100 * 1024**2


class SizeSummary(Struct, frozen=True):
    """Stands in for a byte per reducer, which for 10,000 maps and as many reducers would take 100 MB."""

    empty: bytes  # a bit per reducer, without the trailing zero bytes
    average: int  # of the buckets that are neither empty nor huge
    huge: tuple[tuple[int, int], ...]  # reducer and size

    def size(self, reducer: int) -> int:
        byte, bit = divmod(reducer, 8)
        if byte < len(self.empty) and self.empty[byte] >> bit & 1:
            return 0
        return dict(self.huge).get(reducer, self.average) if self.huge else self.average


class MapStatus(Struct, frozen=True):
    executor_id: str
    host: str
    task_id: int  # names the file
    sizes: bytes  # one byte per reducer, on a log scale; 0 means empty
    summary: SizeSummary | None = None  # instead of `sizes`, when there are many reducers
    sparse: dict[int, int] | None = None  # instead of either, when few of the reducers get anything

    def size(self, reducer: int) -> int:
        if self.sparse is not None:
            return self.sparse.get(reducer, 0)
        return _DECODED[self.sizes[reducer]] if self.summary is None else self.summary.size(reducer)


def map_status(executor_id: str, host: str, task_id: int, sizes: Sequence[int]) -> MapStatus:
    if len(sizes) > _MOST_REDUCERS_IN_DETAIL:
        return MapStatus(executor_id, host, task_id, b"", _summarize(sizes))
    codes = (size and min(255, max(1, math.ceil(math.log(size) / _LOG_BASE))) for size in sizes)
    return MapStatus(executor_id, host, task_id, bytes(codes))


def status_of_buckets(executor_id: str, host: str, task_id: int, sizes: Mapping[int, int], reducers: int) -> MapStatus:
    """`sizes` has only the buckets with data. The cost follows their number, however many reducers there are."""
    if len(sizes) < reducers * _SPARSE_SHARE:
        return MapStatus(executor_id, host, task_id, b"", sparse=dict(sizes))
    return map_status(executor_id, host, task_id, [sizes.get(reducer, 0) for reducer in range(reducers)])


class OutputIndex:
    """A complete shuffle's statuses, indexed so that a reducer never looks at the sparse ones with nothing for it."""

    def __init__(self, statuses: Sequence[MapStatus]) -> None:
        self._statuses = statuses
        self._dense: list[int] = []
        self._sparse: dict[int, list[int]] = {}
        for index, status in enumerate(statuses):
            if status.sparse is None:
                self._dense.append(index)
            for reducer in status.sparse or ():
                self._sparse.setdefault(reducer, []).append(index)

    def of(self, reducer: int) -> list[tuple[int, MapStatus, int]]:
        """The index, status and size of each output that has data for the reducer, in map order."""
        indexes = sorted(self._dense + self._sparse[reducer]) if reducer in self._sparse else self._dense
        statuses = self._statuses
        return [(index, statuses[index], size) for index in indexes if (size := statuses[index].size(reducer))]


def total_sizes(statuses: Sequence[MapStatus], reducers: int) -> list[int]:
    """The bytes for each reducer, summed over outputs that are not summarized."""
    decode, detailed = _DECODED.__getitem__, [status.sizes for status in statuses if status.sizes]
    totals = [sum(map(decode, codes)) for codes in zip(bytes(reducers), *detailed, strict=True)]
    for status in statuses:
        for reducer, size in (status.sparse or {}).items():
            totals[reducer] += size
    return totals


def _summarize(sizes: Sequence[int]) -> SizeSummary:
    bits = int("".join(["0" if size else "1" for size in reversed(sizes)]), 2)
    ordinary = [size for size in sizes if 0 < size < _HUGE_BYTES]
    huge = tuple((reducer, size) for reducer, size in enumerate(sizes) if size >= _HUGE_BYTES)
    average = sum(ordinary) // len(ordinary) if ordinary else 0
    return SizeSummary(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), average, huge)
