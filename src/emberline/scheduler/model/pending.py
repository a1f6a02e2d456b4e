"""The tasks of one set that wait for a slot, indexed by where they would like to run.

A task is in `all` exactly while it waits, and leaves every bucket the moment it stops. No bucket is ever empty, so
"does anything still want this level?" is one test. Low indexes come first, and a requeued task goes ahead of them.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Generic, Literal, Protocol, TypeVar

from msgspec import Struct

from emberline.events.values import Locality, Place
from emberline.scheduler.model.executors import Executor, Executors


class Preference(Struct, frozen=True):
    places: tuple[Place, ...]
    origin: Literal["cache", "checkpoint", "source", "shuffle"]
    detail: str
    data_bytes: int
    of_blocks: bool = False  # the places are a file system's, which need not have executors


class Placeable(Protocol):
    index: int
    preference: Preference | None


T = TypeVar("T", bound=Placeable)
Bucket = OrderedDict[int, T]


class Pending(Generic[T]):
    __slots__ = ("_executors", "_filed", "all", "by_executor", "by_host", "by_rack", "no_preference")

    def __init__(self, executors: Executors) -> None:
        self._executors = executors
        self._filed: dict[int, list[tuple[dict[str, Bucket[T]], str]]] = {}
        self.by_executor: dict[str, Bucket[T]] = {}
        self.by_host: dict[str, Bucket[T]] = {}
        self.no_preference: Bucket[T] = OrderedDict()
        self.by_rack: dict[str, Bucket[T]] = {}
        self.all: Bucket[T] = OrderedDict()

    def add(self, task: T, *, first: bool = False) -> None:
        buckets = [self.all, *self._file(task)] if task.preference else [self.all, self.no_preference]
        for bucket in buckets:
            bucket[task.index] = task
            if first:
                bucket.move_to_end(task.index, last=False)

    def remove(self, task: T) -> None:
        del self.all[task.index]
        if task.preference:
            self._unfile(task)
        else:
            del self.no_preference[task.index]

    def bucket(self, level: Locality, executor: Executor) -> Bucket[T] | None:
        """The tasks that would run on this executor at this level or a better one."""
        if level is Locality.PROCESS_LOCAL:
            return self.by_executor.get(executor.id)
        if level is Locality.NODE_LOCAL:
            return self.by_host.get(executor.host.name)
        if level is Locality.NO_PREF:
            return self.no_preference
        if level is Locality.RACK_LOCAL:
            return self.by_rack.get(executor.host.rack or "")
        return self.all

    def levels(self) -> list[Locality]:
        """The levels that have a task, best first."""
        tables = (self.by_executor, self.by_host, self.no_preference, self.by_rack, self.all)
        return [level for level, table in zip(_LEVELS, tables, strict=True) if table]

    def host_joined(self, host: str) -> None:
        """Refile the tasks that named this host, under whatever spelling, before its name and rack were known."""
        for name in [name for name in self.by_host if self._executors.names.resolve(name) == host]:
            for task in list(self.by_host.get(name, {}).values()):
                self._unfile(task)
                for bucket in self._file(task):
                    bucket[task.index] = task

    def _file(self, task: T) -> list[Bucket[T]]:
        assert task.preference
        keys = self._filed[task.index] = []
        for place in task.preference.places:
            name = self._executors.names.resolve(place.host) or place.host
            keys.append((self.by_host, name))
            if place.executor_id is not None:
                keys.append((self.by_executor, place.executor_id))
            host = self._executors.hosts.get(name)
            if host and host.rack:
                keys.append((self.by_rack, host.rack))
            if rack := self._executors.racks.get(place.host):
                keys.append((self.by_rack, rack))
        return [table.get(key) or table.setdefault(key, OrderedDict()) for table, key in keys]

    def _unfile(self, task: T) -> None:
        for table, key in self._filed.pop(task.index):
            if task.index in table.get(key, ()):  # two of its places may share a host or a rack
                del table[key][task.index]
                if not table[key]:
                    del table[key]


_LEVELS = tuple(Locality)
