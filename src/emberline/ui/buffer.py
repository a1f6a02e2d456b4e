"""Holds a running application's events until someone opens the UI.

`append` runs on the scheduler's thread for every event, so it only appends. Memory stays bounded because the list is
trimmed each time it has grown by half, which costs a constant amount per event. What is left after a trim still
replays to the right present state: it keeps the executors, the blocks that exist and every unfinished job.
"""

from __future__ import annotations

import threading
from collections import Counter

from emberline.events import types as ev
from emberline.events.values import Success

_FIRST_TRIM = 4096
_EVENTS_PER_JOB_OR_TASK = 8  # generous; it caps block updates and trace steps, which no other limit counts
_TASK_EVENTS = (ev.TaskStart, ev.TaskEnd, ev.TaskGettingResult)


class Forgotten:
    """What trimming took away, as far as the pages need it."""

    def __init__(self) -> None:
        self.anything = False
        self.successes: Counter[tuple[int, int]] = Counter()  # tasks, by stage attempt that is still known
        self.cached_rdds: dict[int, ev.RddInfo] = {}  # those that outlive the jobs that described them


class EventBuffer:
    def __init__(self, retained_jobs: int, retained_tasks: int) -> None:
        self.retained_jobs = retained_jobs
        self.retained_tasks = retained_tasks
        self._events: list[ev.Event] = []
        self._forgotten = Forgotten()
        self._trim_at: float = _FIRST_TRIM
        self._lock = threading.Lock()  # guards the head of the list; appending to its tail needs none

    def __len__(self) -> int:
        return len(self._events)

    def append(self, event: ev.Event) -> None:
        self._events.append(event)
        if len(self._events) > self._trim_at:
            self._trim()

    def hand_over(self) -> Forgotten:
        """Ends trimming. From here on the caller keeps the buffer short, with `take`."""
        with self._lock:
            self._trim_at = float("inf")
            return self._forgotten

    def take(self, most: int) -> list[ev.Event]:
        with self._lock:
            taken = self._events[:most]
            del self._events[: len(taken)]
            return taken

    def _trim(self) -> None:
        # Never wait: a finalizer can publish an event from inside this very method.
        if not self._lock.acquire(blocking=False):
            return
        try:
            if len(self._events) > self._trim_at:
                events = self._events[:]
                kept = self._without_old_history(self._without_old_tasks(self._without_old_jobs(events)))
                self._events[: len(events)] = kept
                self._forgotten.anything |= len(kept) < len(events)
                self._trim_at = max(_FIRST_TRIM, len(kept) * 1.5)
        finally:
            self._lock.release()

    def _without_old_jobs(self, events: list[ev.Event]) -> list[ev.Event]:
        old = set([event.job_id for event in events if type(event) is ev.JobEnd][: -self.retained_jobs])
        if not old:
            return events
        stages: set[int] = set()
        kept: list[ev.Event] = []
        for event in events:
            if type(event) is ev.JobStart:
                if event.job_id in old:
                    self._remember_cached_rdds(event)
                    continue
                stages.update([stage.id for stage in event.stages])
            elif isinstance(event, _TASK_EVENTS):
                if event.task.stage_id not in stages:
                    continue
            elif isinstance(event, (ev.StageSubmitted, ev.StageCompleted)):
                if event.stage.id not in stages:
                    continue
            elif isinstance(event, (ev.JobEnd, ev.TraceStep)) and event.job_id in old:
                continue
            kept.append(event)
        for key in [key for key in self._forgotten.successes if key[0] not in stages]:
            del self._forgotten.successes[key]
        return kept

    def _remember_cached_rdds(self, job: ev.JobStart) -> None:
        for stage in job.stages:
            for rdd in stage.rdds:
                if rdd.level is not None:
                    self._forgotten.cached_rdds[rdd.id] = rdd

    def _without_old_tasks(self, events: list[ev.Event]) -> list[ev.Event]:
        ends = [event for event in events if type(event) is ev.TaskEnd][: -self.retained_tasks]
        if not ends:
            return events
        self._forgotten.successes.update(
            [(end.task.stage_id, end.task.stage_attempt) for end in ends if type(end.reason) is Success]
        )
        old = {end.task.id for end in ends}
        return [event for event in events if not (isinstance(event, _TASK_EVENTS) and event.task.id in old)]

    def _without_old_history(self, events: list[ev.Event]) -> list[ev.Event]:
        """Before the oldest job that is kept, only what still holds is of use."""
        first_job = next((index for index, event in enumerate(events) if type(event) is ev.JobStart), 0)
        most = _EVENTS_PER_JOB_OR_TASK * (self.retained_jobs + self.retained_tasks)
        horizon = max(first_job, len(events) - most)
        blocks = _surviving_blocks(events[:horizon])
        recent = events[horizon:]
        if self._forgotten.cached_rdds:
            updates = [*blocks, *(event for event in recent if type(event) is ev.BlockUpdated)]
            owners = {update.status.block.rpartition("_")[0] for update in updates}
            rdds = self._forgotten.cached_rdds
            self._forgotten.cached_rdds = {rdd_id: rdd for rdd_id, rdd in rdds.items() if f"rdd_{rdd_id}" in owners}
        surviving = set(map(id, blocks))
        passing = (ev.BlockUpdated, ev.RddUnpersisted, ev.TraceStep, ev.HostMismatch, ev.ExecutorExcluded)
        return [old for old in events[:horizon] if not isinstance(old, passing) or id(old) in surviving] + recent


def _surviving_blocks(events: list[ev.Event]) -> list[ev.BlockUpdated]:
    """The last update of each copy that still exists after these events."""
    by_owner: dict[str, dict[tuple[str, str], ev.BlockUpdated]] = {}
    for event in events:
        if type(event) is ev.BlockUpdated:
            by_owner.setdefault(event.status.block.rpartition("_")[0], {})[event.status.block, event.executor_id] = (
                event
            )
        elif type(event) is ev.RddUnpersisted:
            by_owner.pop(f"rdd_{event.rdd_id}", None)
    latest = (update for copies in by_owner.values() for update in copies.values())
    return [update for update in latest if update.status.memory_bytes or update.status.disk_bytes]
