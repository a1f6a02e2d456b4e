"""The live executors and their hosts. Every executor has one slot.

An executor is free exactly when it is usable and runs nothing. Free executors are indexed by host, so that nothing here
costs more on a larger cluster.

Until some task asks for other than one CPU, a free executor is all that a task needs. From then on the executors are
*metered*: a free one can take a task only if its host has the CPUs and addresses to spare.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence

from emberline.config.resources import Allotment, Demand
from emberline.scheduler.graph import Holder
from emberline.scheduler.inputs import ExecutorRegistered
from emberline.scheduler.model.hosts import HostNames
from emberline.scheduler.model.resources import ONE_CPU, Supply


class Host:
    __slots__ = ("addresses", "cores", "executors", "free", "idle_since", "name", "rack")

    def __init__(self, registered: ExecutorRegistered, now: float) -> None:
        self.name = registered.host
        self.rack = registered.rack
        self.cores = registered.host_cores
        self.addresses = registered.host_resources
        self.executors: dict[str, Executor] = {}
        self.free: OrderedDict[str, Executor] = OrderedDict()  # longest idle first
        self.idle_since = now  # when a task last ended here

    def supply(self) -> Supply:
        return Supply.of(self.cores or len(self.executors), self.addresses)

    def spare(self) -> Supply:
        busy = (each for each in self.executors.values() if each.allotment or each.running is not None)
        return Supply.of(
            self.cores or len(self.executors), self.addresses, (each.allotment or ONE_CPU for each in busy)
        )


class Executor:
    __slots__ = ("allotment", "excluded", "host", "id", "retiring_since", "running", "task_ids")

    def __init__(self, executor_id: str, host: Host) -> None:
        self.id = executor_id
        self.host = host
        self.running: int | None = None  # the id of the task that takes the slot
        self.task_ids: list[int] = []  # that, and those whose results are being fetched
        self.allotment: Allotment | None = None  # once metered: from the choice of a task until it leaves the slot
        self.excluded = False
        self.retiring_since: float | None = None

    @property
    def usable(self) -> bool:
        return not self.excluded and self.retiring_since is None


class Executors:
    def __init__(self) -> None:
        self.by_id: dict[str, Executor] = {}
        self.hosts: dict[str, Host] = {}
        self.names = HostNames()
        self.racks: dict[str, str] = {}  # by the names that a file system has for its hosts
        self.num_free = 0
        self.metered = False
        self.supplies: dict[str, Supply] = {}  # of every host so far, since one that is lost may be replaced
        self._free_hosts: OrderedDict[str, Host] = OrderedDict()  # least recently given a task first

    def add(self, registered: ExecutorRegistered, now: float) -> Executor:
        host = self.hosts.get(registered.host)
        if host is None:
            host = self.hosts[registered.host] = Host(registered, now)
            self.names.add(registered.host, registered.host_aliases)
            self._fill_in_racks(self.racks)
        executor = Executor(registered.executor_id, host)
        self.by_id[executor.id] = host.executors[executor.id] = executor
        self.supplies[host.name] = host.supply()
        self.refresh(executor)
        return executor

    def learn(self, holders: Sequence[Holder]) -> None:
        """What a file system knows of its hosts. A host that has no rack of its own takes the one it has there."""
        for name, address, _ in holders:
            self.names.learn(name, address)
        racks = {name: rack for name, _, rack in holders if rack}
        self.racks |= racks
        self._fill_in_racks(racks)

    def _fill_in_racks(self, racks: Mapping[str, str]) -> None:
        for name, rack in racks.items():
            if (host := self.hosts.get(self.names.resolve(name) or "")) and host.rack is None:
                host.rack = rack

    def remove(self, executor: Executor) -> None:
        host = executor.host
        self._withdraw(executor)
        del self.by_id[executor.id], host.executors[executor.id]
        if not host.executors:
            del self.hosts[host.name]

    def occupy(self, executor: Executor, task_id: int) -> None:
        executor.running = task_id
        executor.task_ids.append(task_id)
        self._withdraw(executor)
        if executor.host.free:
            self._free_hosts.move_to_end(executor.host.name)

    def vacate(self, executor: Executor, now: float) -> None:
        executor.running = executor.allotment = None
        executor.host.idle_since = now
        self.refresh(executor)

    def refresh(self, executor: Executor) -> None:
        """Bring the free lists in line with this executor's state."""
        host = executor.host
        if executor.running is not None or not executor.usable or executor.id not in host.executors:
            self._withdraw(executor)
        elif executor.id not in host.free:
            host.free[executor.id] = executor
            self._free_hosts[host.name] = host
            self.num_free += 1

    def free(self) -> Iterator[Executor]:
        """One executor of each host in turn, so that a few tasks spread. Launch nothing while iterating."""
        rows = []
        for host in self._free_hosts.values():
            rows.append(iter(host.free.values()))
            yield next(rows[-1])
        while rows:
            unfinished = []
            for row in rows:
                if executor := next(row, None):
                    unfinished.append(row)
                    yield executor
            rows = unfinished

    def usable(self) -> Iterator[Executor]:
        return (executor for executor in self.by_id.values() if executor.usable)

    def room(self, demand: Demand) -> int:
        """How many such tasks could start now."""
        if not self.metered:
            return self.num_free
        return sum(min(len(host.free), host.spare().tasks(demand)) for host in self._free_hosts.values())

    def capacity(self, demand: Demand) -> int:
        """How many such tasks could run at once."""
        return sum(
            min(sum(executor.usable for executor in host.executors.values()), host.supply().tasks(demand))
            for host in self.hosts.values()
        )

    def _withdraw(self, executor: Executor) -> None:
        host = executor.host
        if host.free.pop(executor.id, None):
            self.num_free -= 1
            if not host.free:
                del self._free_hosts[host.name]
