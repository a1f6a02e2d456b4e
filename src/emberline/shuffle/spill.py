"""One task's room to work in: how much memory its sorts and tables may take, and a file for the rest.

Python objects have no cheap exact size, and sampling misses the one huge key that matters most. So a structure's size
is taken to be the growth of the process's resident memory while it is being filled. That errs on the safe side.
"""

from __future__ import annotations

import errno
import mmap
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from emberline.config.execution import SPILL_LIMIT
from emberline.errors import DamagedDataError, EmberlineError
from emberline.records import codec
from emberline.records.sizes import MOST_BYTES, cut_by_bytes

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.values import TaskMetrics
    from emberline.records.batch import Batch
    from emberline.storage.memory import MemoryPool

BYTES_PER_ENTRY = 64
"""The least that an entry of a table or a sort is taken to need."""
_WORTH_TRIMMING = 16 << 20
_MOST_KEPT_FREE = 256 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD = -1, -3, 32 << 20
_FRESH_S = 0.001  # too short to touch more than a few megabytes


class Extent(NamedTuple):
    """Where one spilled batch is."""

    offset: int
    length: int
    checksum: int


class SpillSpace:
    def __init__(self, folder: str, settings: Settings, memory: MemoryPool, metrics: TaskMetrics) -> None:
        self.has_groups = False
        """Whether a `SpilledGroup` lives here."""
        self._folder = folder
        self._settings = settings
        self._memory = memory
        self._metrics = metrics
        self._trackers: list[SizeTracker] = []
        self._file: int | None = None
        self._end = 0

    def tracker(self, most_bytes: int = sys.maxsize, share: float = 1) -> SizeTracker:
        half_pool = self._memory.capacity // 2
        limit = min(most_bytes, half_pool, self._settings[SPILL_LIMIT] or half_pool)
        tracker = SizeTracker(int(limit * share), self._memory, self._metrics)
        self._trackers.append(tracker)
        return tracker

    def reuse_free_memory(self) -> None:
        """For work on columns, whose large buffers come and go. A fresh page costs more than the work done in it."""
        _keep_free_memory(min(self._memory.capacity // 16, _MOST_KEPT_FREE))

    def write(self, batch: Batch, most_bytes: int = MOST_BYTES) -> list[Extent]:
        return [self.write_encoded(codec.dumps(part)) for part in cut_by_bytes(batch, most_bytes)]

    def write_encoded(self, data: bytes) -> Extent:
        extent = Extent(self._end, len(data), zlib.crc32(data))
        try:
            file, rest = self._open(), memoryview(data)
            while rest:
                written = os.pwrite(file, rest, self._end)
                self._end += written
                rest = rest[written:]
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise EmberlineError(
                f"The disk is full, so a task cannot spill to {self._folder}. "
                "Free some space, or set spark.local.dir to a folder on a larger disk."
            ) from error
        self._metrics.disk_spilled_bytes += len(data)
        return extent

    def read(self, extent: Extent) -> Batch:
        return codec.loads(self.read_encoded(extent))

    def read_encoded(self, extent: Extent) -> bytes:
        data = os.pread(self._open(), extent.length, extent.offset)
        if zlib.crc32(data) != extent.checksum:
            raise DamagedDataError(f"A spill in {self._folder} fails its checksum. Check that disk.")
        return data

    def close(self) -> None:
        for tracker in self._trackers:
            tracker.release()
        self._trackers.clear()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _open(self) -> int:
        if self._file is None:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            path = os.path.join(self._folder, f"spill_{os.getpid()}_{id(self)}")
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            os.unlink(path)  # so that the space comes back even if the process is killed
        return self._file


class SizeTracker:
    """Watches one growing structure, and takes execution memory from the pool for it."""

    def __init__(self, limit: int, memory: MemoryPool, metrics: TaskMetrics) -> None:
        self.used = 0
        self._limit = limit
        self._memory = memory
        self._metrics = metrics
        self._granted = 0
        self._baseline: int | None = None

    def is_full(self, entries: int, *, exact: bool = False) -> bool:
        """`exact` is for typed columns, whose size is known: it is that of so many entries."""
        # The baseline waits for the first record, by when whatever feeds this structure has built its own.
        if self._baseline is None:
            self._baseline = _settled_bytes(self._memory.capacity // 2)
        self.used = max(0 if exact else _recent_bytes() - self._baseline, entries * BYTES_PER_ENTRY)
        self._metrics.peak_execution_bytes = max(self._metrics.peak_execution_bytes, self.used)
        if self.used > self._limit:
            return True
        if self.used <= max(self._granted, self._limit // 1024):
            return False
        self._granted += self._memory.acquire_execution(min(self._limit, self.used * 5 // 4) - self._granted)
        return self.used > max(self._granted, self._limit // 4)  # a floor, or a full pool would mean endless spills

    def batch_share(self) -> float:
        """How much of the structure to copy or encode at a time."""
        return MOST_BYTES / (self.used + 1)

    def emptied(self, *, spilled: bool) -> None:
        """The structure's contents have been written out and dropped."""
        if spilled:
            self._metrics.memory_spilled_bytes += self.used
        if self._baseline is not None and self.used > self._limit // 1024:
            # Free memory that the allocator kept would be filled again unseen, and every round would end higher.
            if self.used >= _WORTH_TRIMMING and resident_bytes() - self._baseline > self._limit // 2:
                return_free_memory()
            # What is left is someone else's, or cannot be given back. Allow for both.
            self._baseline = max(self._baseline, resident_bytes() - self._limit // 2)
        self.release()

    def release(self) -> None:
        if self._granted:
            self._memory.release_execution(self._granted)
        self._granted = self.used = 0


_last_settled = _not_counted = 0
_last_reading = 0.0, 0  # time and bytes
_statm: dict[int, int] = {}  # by process id, because executors are forked


def resident_bytes() -> int:
    """On Linux without psutil, whose import would delay every executor's first shuffle."""
    global _last_reading
    if sys.platform == "linux":
        pid = os.getpid()
        if pid not in _statm:
            _statm[pid] = os.open("/proc/self/statm", os.O_RDONLY)
        resident = int(os.pread(_statm[pid], 128, 0).split()[1]) * mmap.PAGESIZE
    else:
        import psutil

        resident = psutil.Process().memory_info().rss
    _last_reading = time.monotonic(), resident - _not_counted
    return _last_reading[1]


@contextmanager
def not_counted() -> Iterator[None]:
    """What the process gains in this block is no task's. It is for the compiler, which loads in the middle of one."""
    global _not_counted
    before = resident_bytes()
    try:
        yield
    finally:
        grown = resident_bytes() - before
        _not_counted += grown
        resident_bytes()


def _recent_bytes() -> int:
    taken, resident = _last_reading
    return resident if time.monotonic() - taken < _FRESH_S else resident_bytes()


def _settled_bytes(tight: int) -> int:
    """Resident memory. Above `tight`, what earlier work freed is given back first, or it would be refilled unseen."""
    global _last_settled
    resident = _recent_bytes()
    if resident > max(tight, _last_settled + _WORTH_TRIMMING // 2):
        return_free_memory()
        _last_settled = resident = resident_bytes()
    _last_settled = min(_last_settled, resident)
    return resident


def return_free_memory() -> None:
    """glibc keeps freed memory until it is asked."""
    import ctypes

    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)


@cache
def _keep_free_memory(size: int) -> None:
    """glibc gives large blocks straight back to the system, unless it is told otherwise."""
    import ctypes

    if (set_option := getattr(ctypes.CDLL(None), "mallopt", None)) is not None:
        set_option(_M_MMAP_THRESHOLD, min(size // 2, _LARGEST_MMAP_THRESHOLD))
        set_option(_M_TRIM_THRESHOLD, size)
