"""Runs a dataset as a job, and turns the tasks' frames back into records."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from emberline.api.call_site import call_site
from emberline.errors import JobFailedError
from emberline.events.values import CallSite
from emberline.lineage.dataset import Dataset
from emberline.lineage.plan import dump_plan
from emberline.lineage.shuffled import Shuffle
from emberline.records import codec
from emberline.records.chunks import Chunk

if TYPE_CHECKING:
    from emberline.api.context_base import ContextBase
    from emberline.cluster.jobs import JobHandle

_WORTH_PAUSING_GC = 1 << 16
_FOREVER_S = 1e9  # a longer wait overflows the clock


class JobRunner:
    def __init__(self, ctx: ContextBase) -> None:
        self.shuffles: WeakValueDictionary[int, Shuffle] = WeakValueDictionary()
        self._ctx = ctx

    def collect(self, dataset: Dataset, partitions: Sequence[int] | None = None) -> list[Any]:
        """The records of the partitions, in the order given."""
        try:
            records = self.run(dataset, partitions)
        except JobFailedError as error:
            raise error.with_traceback(None) from error.__cause__  # the frames in which we waited explain nothing
        self._ctx._checkpoints.after_job(dataset)
        return records

    def run(self, dataset: Dataset, partitions: Sequence[int] | None = None) -> list[Any]:
        """As `collect`, but no checkpoint follows."""
        partitions = range(dataset.num_partitions) if partitions is None else partitions
        return _records_of(self._submit(dataset, partitions, call_site()))

    def collect_within(self, dataset: Dataset, timeout_s: float) -> list[Any]:
        """The records of the partitions that finish in time, in order. The others are cancelled."""
        job = self._submit(dataset, range(dataset.num_partitions), call_site())
        finished: dict[int, list[bytes]] = {}
        try:
            finished.update(job.results(min(timeout_s, _FOREVER_S)))
        except TimeoutError:
            job.cancel("because its time was up")
        except JobFailedError as error:
            raise error.with_traceback(None) from error.__cause__
        else:
            self._ctx._checkpoints.after_job(dataset)
        return [record for index in sorted(finished) for frame in finished[index] for record in codec.loads(frame)]

    def one_by_one(self, dataset: Dataset, prefetch: bool) -> Iterator[Any]:
        return self._one_by_one(dataset, prefetch, call_site())

    def _one_by_one(self, dataset: Dataset, prefetch: bool, site: CallSite) -> Iterator[Any]:
        ahead: JobHandle | None = None
        try:
            for partition in range(dataset.num_partitions):
                job, ahead = ahead or self._submit(dataset, [partition], site), None
                if prefetch and partition + 1 < dataset.num_partitions:
                    ahead = self._submit(dataset, [partition + 1], site)
                yield from _records_of(job)
        finally:
            if ahead is not None:
                ahead.cancel("its iterator was dropped")
        self._ctx._checkpoints.after_job(dataset)

    def _submit(self, dataset: Dataset, partitions: Sequence[int], site: CallSite) -> JobHandle:
        ctx = self._ctx
        ctx._check_running(JobFailedError)
        if ctx._driver.trace is not None:
            ctx._driver.trace("action", str(site))
        return ctx._driver.submit(dataset.node, partitions, self._plans(dataset), site, dict(ctx._local_properties()))

    def _plans(self, dataset: Dataset) -> Callable[[int | None], bytes]:
        return lambda shuffle_id: dump_plan(dataset if shuffle_id is None else self.shuffles[shuffle_id].writer)


def _records_of(job: JobHandle) -> list[Any]:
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
    except BaseException:
        job.cancel("the driver stopped waiting for it")
        raise
    return records


def _decode_into(records: list[Any], frames: list[bytes]) -> None:
    # Millions of new tuples would set off a collection every few hundred, each finding nothing.
    pause = sum(map(len, frames)) >= _WORTH_PAUSING_GC and gc.isenabled()
    if pause:
        gc.disable()
    try:
        frames.reverse()
        while frames:
            chunk: Chunk = codec.loads(frames.pop())
            records += chunk
    finally:
        if pause:
            gc.enable()
