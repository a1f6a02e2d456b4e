"""Which jobs and stages a running application still remembers. Whatever keeps records of them asks here."""

from __future__ import annotations

from collections import Counter, deque

from emberline.events.types import Event, JobEnd, JobStart


class Retention:
    """Retains the running jobs, the last `limit` to finish, and the stages that any of those lists."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.jobs: dict[int, list[int]] = {}  # their stages
        self.stages: Counter[int] = Counter()  # how many of the jobs list each
        self._finished: deque[int] = deque()

    def observe(self, event: Event) -> tuple[int, list[int]] | None:
        """The job that this event pushes out, if any, and the stages that go with it."""
        if type(event) is JobStart:
            self.jobs[event.job_id] = [stage.id for stage in event.stages]
            for stage in event.stages:
                self.stages[stage.id] += 1
        elif type(event) is JobEnd and event.job_id in self.jobs:
            self._finished.append(event.job_id)
            if len(self._finished) > self.limit:
                return self._forget(self._finished.popleft())
        return None

    def _forget(self, job_id: int) -> tuple[int, list[int]]:
        gone = []
        for stage_id in self.jobs.pop(job_id):
            self.stages[stage_id] -= 1
            if not self.stages[stage_id]:
                self.stages.pop(stage_id)
                gone.append(stage_id)
        return job_id, gone
