"""One map task's output: a file with a bucket for each reducer, or no file if the task wrote nothing."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from emberline.shuffle.status import MapStatus, status_of_buckets
from emberline.storage.files import FileWriter
from emberline.storage.frames import Sealer

if TYPE_CHECKING:
    from emberline.events.values import TaskMetrics
    from emberline.storage.folder import FileId, HostFolder


class MapOutputWriter:
    """The file's name holds the task id, and nobody learns of it before `commit`, so attempts never collide."""

    def __init__(
        self,
        folder: HostFolder,
        file: FileId,
        origin: tuple[str, str, int],
        num_reducers: int,
        compress: bool,
        metrics: TaskMetrics,
    ) -> None:
        """`origin` is the executor id, host and task id that the status will name."""
        self._file = FileWriter(folder, file)
        self._origin = origin
        self._num_reducers = num_reducers
        self._sizes: dict[int, int] = {}
        self._sealer = Sealer(compress)
        self._metrics = metrics
        self._records = 0
        self._finished = False

    def write(self, reducer: int, frame: bytes, records: int) -> None:
        if not frame:
            return
        started = time.perf_counter()
        self._sizes[reducer] = self._sizes.get(reducer, 0) + len(frame)
        self._file.append(reducer, self._sealer.seal(frame, records))
        self._records += records
        self._metrics.shuffle_write_s += time.perf_counter() - started

    def commit(self) -> MapStatus:
        """The status gives sizes before compression: what a reducer will have to hold."""
        started = time.perf_counter()
        data_bytes = self._file.size
        if data_bytes:
            self._file.finish()
        self._finished = True
        self._metrics.shuffle_write_bytes += data_bytes
        self._metrics.shuffle_write_records += self._records
        self._metrics.shuffle_write_s += time.perf_counter() - started
        return status_of_buckets(*self._origin, self._sizes, self._num_reducers)

    def abort(self) -> None:
        """Leaves nothing behind. After `commit` it does nothing."""
        if not self._finished:
            self._file.abort()
            self._finished = True
