"""How many task slots an application had, and how many were free, at each moment."""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise

from emberline.insight.records import Application, Executor, Stage, Task


def makespan(durations: Iterable[float], slots: int) -> float:
    """How long tasks take when each in turn goes to the first slot that is free."""
    ends = [0.0] * max(1, slots)
    for duration in durations:
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def released(task: Task, app: Application) -> float:
    """When the task gave up its slot, which is before an indirect result is fetched."""
    return task.getting_result or task.finished or app.last_time


def wait_settings(app: Application) -> dict[str, str]:
    """The locality waits that the user set."""
    keys = (f"spark.locality.wait{level}" for level in ("", ".process", ".node", ".rack"))
    return {key: app.properties[key] for key in keys if key in app.properties}


def task_cpus(app: Application, profile_id: int = 0) -> int:
    profile = app.profiles.get(profile_id)
    if profile and "cpus" in profile.task_resource_requests:
        return max(1, int(profile.task_resource_requests["cpus"].amount))
    cpus = app.properties.get("spark.task.cpus", "1")
    return max(1, int(cpus)) if cpus.isdecimal() and len(cpus) < 10 else 1


class _Steps:
    """A count that changes over time."""

    def __init__(self, changes: Counter[float]) -> None:
        self.times = sorted(changes)
        self.values = list(accumulate(changes[time] for time in self.times))

    @cached_property
    def _areas(self) -> list[float]:
        widths = (later - time for time, later in pairwise(self.times))
        return list(
            accumulate((max(0, value) * width for value, width in zip(self.values, widths, strict=False)), initial=0.0)
        )

    def area(self, start: float, end: float) -> float:
        """The integral of the count, where it is positive."""
        return max(0.0, self._area_until(end) - self._area_until(start))

    def _area_until(self, time: float) -> float:
        index = bisect_right(self.times, time) - 1
        return self._areas[index] + max(0, self.values[index]) * (time - self.times[index]) if index >= 0 else 0.0

    def between(self, start: float, end: float) -> Iterator[tuple[float, float, int]]:
        """The start, end and value of each interval."""
        index = bisect_right(self.times, start)
        value = self.values[index - 1] if index else 0
        while index < len(self.times) and self.times[index] < end:
            yield start, self.times[index], value
            start, value = self.times[index], self.values[index]
            index += 1
        yield start, end, value


class Slots:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._by_profile: dict[int, _Steps] = {}

    def of(self, executor: Executor) -> int:
        """As many as its cores allow, or its GPUs and other devices if tasks ask for those."""
        if self._app.is_emberline:  # it runs one task, whose other CPUs are its host's
            return executor.cores
        counts = [executor.cores // task_cpus(self._app, executor.profile_id)]
        profile = self._app.profiles.get(executor.profile_id)
        for name, request in profile.task_resource_requests.items() if profile else ():
            if name in executor.resources and request.amount >= 1e-6:
                devices = len(executor.resources[name].addresses)
                counts.append(
                    devices * int(1 / request.amount) if request.amount < 1 else int(devices / request.amount)
                )
        return min(counts)

    def during(self, stage: Stage) -> int:
        """The most slots that there were while the stage ran."""
        start, end = stage.first_launch or stage.submitted or 0.0, stage.completed or self._app.last_time
        most = max(count for _, _, count in self._suited_to(stage).between(start, end))
        return most or max(1, len({task.executor_id for task in stage.tasks}))

    def most(self) -> int:
        return max(self._total.values, default=0)

    def absences(self, stage: Stage, start: float, end: float) -> Iterator[tuple[float, float]]:
        """When there was no slot at all that could run the stage."""
        return ((a, b) for a, b, count in self._suited_to(stage).between(start, end) if count <= 0 and b > a)

    def capacity_s(self, start: float, end: float) -> float:
        return self._total.area(start, end)

    def idle_s(self, start: float, end: float) -> float:
        return self._free.area(start, end)

    def queueing_s(self, slots: int) -> float:
        """How much longer the tasks would take if no more than that many could run at once, however they are cut."""
        return sum(seconds * (count / slots - 1) for count, seconds in self._time_by_running.items() if count > slots)

    @cached_property
    def _time_by_running(self) -> dict[int, float]:
        """For how long each number of tasks was running."""
        seconds: dict[int, float] = defaultdict(float)
        for start, end, count in _Steps(self._task_changes()).between(0.0, self._app.last_time):
            seconds[count] += end - start
        return seconds

    def idle_while_pending(self, stage: Stage) -> Iterator[tuple[float, float, int]]:
        """Each interval in which tasks of the stage had yet to start, and how many could have had a free slot."""
        launches = sorted(task.launched for task in stage.tasks if not task.attempt and not task.speculative)
        if not launches:
            return
        for start, end, free in self._free.between(launches[0], launches[-1]):
            if free > 0 and end > start:
                yield start, end, min(free, len(launches) - bisect_right(launches, start))

    def _suited_to(self, stage: Stage) -> _Steps:
        """A stage whose resource profile got no executors of its own runs on the others."""
        if len(self._app.profiles) < 2:
            return self._total
        if stage.profile_id not in self._by_profile:
            own = [each for each in self._app.executors.values() if each.profile_id == stage.profile_id and each.cores]
            self._by_profile[stage.profile_id] = _Steps(self._capacity_changes(own)) if own else self._total
        return self._by_profile[stage.profile_id]

    def _task_changes(self) -> Counter[float]:
        changes: Counter[float] = Counter()
        for task in self._app.tasks.values():
            changes[task.launched] += 1
            changes[released(task, self._app)] -= 1
        return changes

    def _capacity_changes(self, executors: Iterable[Executor]) -> Counter[float]:
        changes: Counter[float] = Counter()
        for executor in executors:
            changes[executor.added] += self.of(executor)
            if executor.removed is not None:
                changes[executor.removed] -= self.of(executor)
        return changes

    @cached_property
    def _total(self) -> _Steps:
        return _Steps(self._capacity_changes(self._app.executors.values()))

    @cached_property
    def _free(self) -> _Steps:
        changes = self._capacity_changes(self._app.executors.values())
        changes.subtract(self._task_changes())
        return _Steps(changes)
