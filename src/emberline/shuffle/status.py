"""Where one map task's output is, and how much of it there is for each reducer."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

_LOG_BASE = math.log(1.1)
_DECODED = [0, *(int(1.1**code) for code in range(1, 256))]


class MapStatus(Struct, frozen=True):
    executor_id: str
    host: str
    task_id: int  # names the file
    sizes: bytes  # one byte per reducer, on a log scale; 0 means empty

    def size(self, reducer: int) -> int:
        return _DECODED[self.sizes[reducer]]


def map_status(executor_id: str, host: str, task_id: int, sizes: Sequence[int]) -> MapStatus:
    codes = (size and min(255, max(1, math.ceil(math.log(size) / _LOG_BASE))) for size in sizes)
    return MapStatus(executor_id, host, task_id, bytes(codes))


def total_sizes(statuses: Sequence[MapStatus]) -> list[int]:
    """The bytes for each reducer, summed over these outputs."""
    decode = _DECODED.__getitem__
    return [sum(map(decode, codes)) for codes in zip(*[status.sizes for status in statuses], strict=True)]
