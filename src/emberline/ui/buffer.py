"""Holds a running application's events until someone opens the UI.

`append` runs on the scheduler's thread for every event, so it only appends. Now and then, the events of what has
finished are compressed into a segment. As objects they would take ten times the memory, and every full pass of the
cyclic collector would walk them, so jobs would get slower as they piled up. Old segments are dropped whole. What is
left still replays to the right present state: it has the executors, the blocks that exist and every unfinished job.
"""

from __future__ import annotations

import pickle
import threading
import zlib
from collections import Counter, deque
from collections.abc import Iterable

from msgspec import Struct

from emberline.events import types as ev
from emberline.events.retention import Retention
from emberline.events.values import Success

_SEGMENT_EVENTS = 1024
_EVENTS_PER_TASK = 8  # generous; it caps block updates and trace steps, which no other limit counts
_TASK_EVENTS = (ev.TaskStart, ev.TaskEnd, ev.TaskGettingResult)
_STAGE_EVENTS = (ev.StageSubmitted, ev.StageCompleted)
_JOB_EVENTS = (ev.JobStart, ev.JobEnd)
_LASTING_EVENTS = (ev.ApplicationStart, ev.ApplicationEnd, ev.ExecutorAdded, ev.ExecutorRemoved)

_Numbered = dict[int, ev.Event]  # by their places in the order of publication


class Forgotten(Struct):
    """What was dropped, as far as the pages need it."""

    anything: bool = False
    successes: dict[tuple[int, int], int] = {}  # tasks, by stage attempt that is still known
    cached_rdds: dict[int, ev.RddInfo] = {}  # those that outlive the jobs that described them


class _JobSegment(Struct):
    """Finished jobs and their stages."""

    data: bytes
    last_job: int
    cached_rdds: dict[int, ev.RddInfo]


class _TaskSegment(Struct):
    """Finished tasks, and the block updates and other details of their time."""

    data: bytes
    weight: int  # in tasks
    stage_ids: tuple[int, ...]
    successes: dict[tuple[int, int], int]


class EventBuffer:
    def __init__(self, retained_jobs: int, retained_tasks: int) -> None:
        self._retention = Retention(retained_jobs)
        self._retained_tasks = retained_tasks
        self._events: list[ev.Event] = []
        self._count = 0  # of the events before those
        self._unfinished: _Numbered = {}
        self._lasting: _Numbered = {}
        self._blocks: dict[str, dict[tuple[str, str], tuple[int, ev.Event]]] = {}  # each copy's last update, by owner
        self._jobs: deque[_JobSegment] = deque()
        self._tasks: deque[_TaskSegment] = deque()
        self._forgotten = Forgotten()
        self._compress_at: float = _SEGMENT_EVENTS
        self._lock = threading.Lock()  # guards all but the tail of `_events`

    def __len__(self) -> int:
        """How many events there are to `take`."""
        return len(self._events)

    def append(self, event: ev.Event) -> None:
        self._events.append(event)
        # Never wait for the lock: a finalizer can publish an event from inside this very method.
        if len(self._events) > self._compress_at and self._lock.acquire(blocking=False):
            try:
                if len(self._events) > self._compress_at:
                    self._compress()
                    self._drop_old_segments()
            finally:
                self._lock.release()

    def hand_over(self) -> Forgotten:
        """Ends compressing and dropping. From here on the caller keeps the buffer short, with `take`."""
        with self._lock:
            self._compress_at = float("inf")
            events = self._lasting | self._unfinished
            for copies in self._blocks.values():
                events.update(copies.values())
            for segments in (self._jobs, self._tasks):
                while segments:
                    events |= pickle.loads(zlib.decompress(segments.popleft().data))
            kept = [event for _, event in sorted(events.items()) if self._is_retained(event)]
            self._remember(_cached_rdds(event for event in events.values() if not self._is_retained(event)))
            self._forgotten.anything |= len(kept) < len(events)
            self._events[:0] = kept
            self._blocks.clear()
            return self._forgotten

    def take(self, most: int) -> list[ev.Event]:
        with self._lock:
            taken = self._events[:most]
            del self._events[: len(taken)]
            return taken

    def _compress(self) -> None:
        new = dict(enumerate(self._events[:], self._count))
        del self._events[: len(new)]
        self._count += len(new)
        task_ends = [event for event in new.values() if type(event) is ev.TaskEnd]
        job_ends = [event for event in new.values() if type(event) is ev.JobEnd]
        ended_tasks, ended_jobs = {end.task.id for end in task_ends}, {end.job_id for end in job_ends}
        waiting, self._unfinished = self._unfinished | new, {}
        running_stages = {
            stage.id
            for event in waiting.values()
            if type(event) is ev.JobStart and event.job_id not in ended_jobs
            for stage in event.stages
        }
        jobs: _Numbered = {}
        tasks: _Numbered = {}
        for number, event in waiting.items():
            if isinstance(event, _TASK_EVENTS):
                is_over = event.task.id in ended_tasks or not self._is_retained(event)
                (tasks if is_over else self._unfinished)[number] = event
            elif isinstance(event, _STAGE_EVENTS):
                (jobs if ended_jobs and event.stage.id not in running_stages else self._unfinished)[number] = event
            elif isinstance(event, _JOB_EVENTS):
                (jobs if event.job_id in ended_jobs else self._unfinished)[number] = event
                if number in new:
                    self._retention.observe(event)
            else:
                (self._lasting if isinstance(event, _LASTING_EVENTS) else tasks)[number] = event
                self._follow_blocks(number, event)
        if job_ends:
            self._jobs.append(_JobSegment(_compressed(jobs), job_ends[-1].job_id, _cached_rdds(jobs.values())))
        weight = max(len(task_ends), len(tasks) // _EVENTS_PER_TASK)
        stage_ids = tuple({end.task.stage_id for end in task_ends})
        successes = Counter((e.task.stage_id, e.task.stage_attempt) for e in task_ends if type(e.reason) is Success)
        self._tasks.append(_TaskSegment(_compressed(tasks), weight, stage_ids, dict(successes)))
        self._compress_at = max(_SEGMENT_EVENTS, len(self._unfinished))  # so that each event costs a constant amount

    def _follow_blocks(self, number: int, event: ev.Event) -> None:
        if type(event) is ev.RddUnpersisted:
            self._blocks.pop(f"rdd_{event.rdd_id}", None)
        elif type(event) is ev.BlockUpdated:
            owner, copy = event.status.block.rpartition("_")[0], (event.status.block, event.executor_id)
            copies = self._blocks.setdefault(owner, {})
            copies[copy] = number, event
            if not (event.status.memory_bytes or event.status.disk_bytes):
                del copies[copy]
                if not copies:
                    del self._blocks[owner]

    def _drop_old_segments(self) -> None:
        forgotten, stages = self._forgotten, self._retention.stages
        while self._jobs and self._jobs[0].last_job not in self._retention.jobs:
            self._remember(self._jobs.popleft().cached_rdds)
            forgotten.anything = True
        surplus = sum([segment.weight for segment in self._tasks]) - self._retained_tasks
        while self._tasks and (
            self._tasks[0].weight <= surplus
            or (forgotten.anything and stages.keys().isdisjoint(self._tasks[0].stage_ids))
        ):
            oldest = self._tasks.popleft()
            surplus -= oldest.weight
            successes = Counter(forgotten.successes) + Counter(oldest.successes)
            forgotten.successes = {key: count for key, count in successes.items() if key[0] in stages}
            forgotten.anything = True

    def _remember(self, cached_rdds: dict[int, ev.RddInfo]) -> None:
        known = self._forgotten.cached_rdds | cached_rdds
        self._forgotten.cached_rdds = {rdd.id: rdd for rdd in known.values() if f"rdd_{rdd.id}" in self._blocks}

    def _is_retained(self, event: ev.Event) -> bool:
        if isinstance(event, _TASK_EVENTS):
            return event.task.stage_id in self._retention.stages
        if isinstance(event, _STAGE_EVENTS):
            return event.stage.id in self._retention.stages
        return not isinstance(event, _JOB_EVENTS) or event.job_id in self._retention.jobs


def _compressed(events: _Numbered) -> bytes:
    return zlib.compress(pickle.dumps(events, pickle.HIGHEST_PROTOCOL), 1)


def _cached_rdds(events: Iterable[ev.Event]) -> dict[int, ev.RddInfo]:
    stages = (stage for event in events if type(event) is ev.JobStart for stage in event.stages)
    return {rdd.id: rdd for stage in stages for rdd in stage.rdds if rdd.level is not None}
