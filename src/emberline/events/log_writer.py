"""Writes events to the log on a thread of its own.

What must stay true: a publisher only ever queues, and the queue has no limit, so a slow disk neither holds up the
scheduler nor drops an event. If the storage fails, the log stays marked in progress, so that no reader takes it
for the whole run.
"""

from __future__ import annotations

import contextlib
import logging
import queue
import threading

from msgspec.structs import replace

from emberline.config import event_log as config
from emberline.config.setting import Settings
from emberline.events import schema
from emberline.events.bus import EventBus
from emberline.events.log_files import LogFiles
from emberline.events.spark_json import encode_line, to_spark
from emberline.events.types import ApplicationStart, BlockUpdated, Event, JobEnd

log = logging.getLogger("emberline.events")

_IDLE_FLUSH_S = 1.0


class EventLogWriter:
    """Logs what a bus publishes until `close`. `path` is where the finished log lies."""

    def __init__(self, settings: Settings, bus: EventBus, app_id: str) -> None:
        self._regex = settings[config.REDACTION_REGEX]
        self._logs_blocks = settings[config.BLOCK_UPDATES]
        self._buffer_bytes = min(settings[config.BUFFER_SIZE], settings[config.MAX_FILE_SIZE] // 4)
        self._files = LogFiles(settings, app_id)
        self.path = self._files.path
        self._buffer = bytearray()
        self._sizes = _BlockSizes()
        self._bus = bus
        self._queue: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="event-log", daemon=True)
        self._thread.start()
        bus.subscribe(self._queue.put)

    def close(self) -> None:
        """Write all that was published, and mark the log complete."""
        self._bus.unsubscribe(self._queue.put)
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            while (event := self._next_event()) is not None:
                self._append(event)
                if isinstance(event, JobEnd | ApplicationStart):
                    self._flush()
            self._flush()
            self._files.close(complete=True)
        except Exception as error:  # each file system has its own exceptions
            self._bus.unsubscribe(self._queue.put)
            log.error("The event log %s ends here, and the application goes on without it: %s", self.path, error)
            with contextlib.suppress(Exception):
                self._files.close(complete=False)

    def _next_event(self) -> Event | None:
        try:
            return self._queue.get(timeout=_IDLE_FLUSH_S)
        except queue.Empty:
            self._flush()
            return self._queue.get()

    def _append(self, event: Event) -> None:
        if isinstance(event, BlockUpdated) and not self._logs_blocks:
            return
        for line in to_spark(event, self._regex):
            self._buffer += encode_line(self._sizes.amended(line))
        if len(self._buffer) >= self._buffer_bytes:
            self._write()

    def _write(self) -> None:
        if self._buffer:
            self._files.write(bytes(self._buffer))
            self._buffer.clear()

    def _flush(self) -> None:
        self._write()
        self._files.flush()


class _BlockSizes:
    """Spark's readers subtract the size on a line that says a block has left memory or disk; events give it as 0."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], tuple[int, int]] = {}

    def amended(self, line: schema.Spark) -> schema.Spark:
        if isinstance(line, schema.UnpersistRDD):
            prefix = f"rdd_{line.rdd_id}_"
            self._held = {key: sizes for key, sizes in self._held.items() if not key[0].startswith(prefix)}
        elif isinstance(line, schema.BlockUpdated):
            info = line.block_updated_info
            key = info.block_id, info.block_manager_id.executor_id
            old_memory, old_disk = self._held.pop(key, (0, 0))
            if info.memory_size or info.disk_size:
                self._held[key] = info.memory_size, info.disk_size
            info = replace(info, memory_size=info.memory_size or old_memory, disk_size=info.disk_size or old_disk)
            return replace(line, block_updated_info=info)
        return line
