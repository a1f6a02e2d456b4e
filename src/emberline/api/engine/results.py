"""Waits for a job, and turns its tasks' frames back into records."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING, Any

from emberline.errors import JobFailedError
from emberline.records import codec

if TYPE_CHECKING:
    from emberline.cluster.jobs import JobHandle

_WORTH_PAUSING_GC = 1 << 16
_FOREVER_S = 1e9  # a longer wait overflows the clock


def all_records(job: JobHandle) -> list[Any]:
    """Decodes each result as it arrives, while other tasks are still running."""
    records: list[Any] = []
    waiting: dict[int, list[bytes]] = {}
    due = 0
    try:
        for index, frames in job.results():
            waiting[index] = frames
            while due in waiting:
                _decode_into(records, waiting.pop(due))
                due += 1
    except JobFailedError as error:
        raise error.with_traceback(None) from error.__cause__  # the frames in which we waited explain nothing
    except BaseException:
        job.cancel("the driver stopped waiting for it")
        raise
    return records


def records_within(job: JobHandle, timeout_s: float) -> tuple[list[Any], bool]:
    """The records that arrive in time, and whether those are all. If not, the job is cancelled."""
    arrived: dict[int, list[bytes]] = {}
    complete = True
    try:
        arrived.update(job.results(min(timeout_s, _FOREVER_S)))
    except TimeoutError:
        job.cancel("because its time was up")
        complete = False
    records: list[Any] = []
    for index in sorted(arrived):
        _decode_into(records, arrived[index])
    return records, complete


def _decode_into(records: list[Any], frames: list[bytes]) -> None:
    # Millions of new tuples would set off a collection every few hundred, each finding nothing.
    pause = sum(map(len, frames)) >= _WORTH_PAUSING_GC and gc.isenabled()
    if pause:
        gc.disable()
    try:
        frames.reverse()
        while frames:
            records += codec.loads(frames.pop())
    finally:
        if pause:
            gc.enable()
