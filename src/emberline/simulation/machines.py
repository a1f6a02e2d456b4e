"""Simulated hosts and executors. They hold real records, so they can be wrong in the ways that real ones can."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from msgspec import Struct

from emberline.config.setting import Settings
from emberline.events.types import TaskInfo
from emberline.events.values import (
    BlockStatus,
    CommitDenied,
    EndReason,
    ExceptionFailure,
    FetchFailed,
    Level,
    ResultLost,
    Success,
    TaskKilled,
    TaskMetrics,
)
from emberline.scheduler import commands, inputs
from emberline.scheduler.graph import NarrowDependency, RddNode, ShuffleDependency
from emberline.shuffle.status import MapStatus, map_status
from emberline.simulation.datasets import Records, parent_partitions, source_records
from emberline.simulation.harness import Harness
from emberline.simulation.network import Link
from emberline.simulation.scenario import Scenario

_MEMORY = Level(use_disk=False, use_memory=True)


class Host(Struct, eq=False):
    name: str
    link: Link
    executors: list[Executor] = []
    files: dict[int, list[Records]] = {}  # a map output's buckets, by task id
    alive: bool = True


class Work(Struct, frozen=True):
    """What a launch message carries."""

    task: TaskInfo
    rdd: RddNode
    shuffle: ShuffleDependency | None
    saves: bool
    tally: tuple[str, int, int]  # its accumulator update, which names what must be counted only once


class _Unreadable(Exception):
    def __init__(self, failure: FetchFailed) -> None:
        self.failure = failure


class World(Harness):
    """What an executor can reach: the clock, chance, the driver and the other machines."""

    def __init__(self, scenario: Scenario, random: Random) -> None:
        self.settings = Settings(scenario.settings)
        super().__init__(self.settings, max_task_failures=scenario.max_task_failures, seed=random.getrandbits(16))
        self.random = random
        self.rates = scenario.rates
        self.lineage = scenario.lineage
        self.hosts: dict[str, Host] = {}  # the latest under each name
        self.executors: dict[str, Executor] = {}  # dead ones too

    def happens(self, chance: float) -> bool:
        return chance > 0 and self.random.random() < chance

    def send(self, host: Host, happened: inputs.Input) -> None:
        host.link.send(lambda: self.deliver(happened))

    def send_unreliably(self, host: Host, happened: inputs.Input) -> None:
        late = self.happens(self.rates.late)
        if not late:
            self.send(host, happened)
        if late or self.happens(self.rates.doubled):
            host.link.send_late(lambda: self.deliver(happened))


class Executor:
    def __init__(self, cluster: World, executor_id: str, host: Host) -> None:
        self._cluster = cluster
        self.id = executor_id
        self.host = host
        self.alive = True
        self.stopped = False  # as by SIGSTOP: it exists, and does nothing
        self.blocks: dict[str, Records] = {}
        self._work: Work | None = None
        self._records: Records = []
        self._awaiting: type[commands.Command] | None = None
        self._results: dict[int, inputs.TaskEnded] = {}

    @property
    def reachable(self) -> bool:
        return self.alive and not self.stopped and not self.host.link.is_cut

    def start(self, work: Work) -> None:
        if not self.alive or self.stopped:
            return
        assert self._work is None, f"executor {self.id} was given task {work.task.id} while running another"
        cluster, self._work = self._cluster, work
        duration_s = cluster.random.uniform(0.05, 0.4) * (10 if cluster.happens(cluster.rates.straggler) else 1)
        # Inputs are read early and the outcome is known late, which leaves faults a window in between.
        self._later(duration_s * 0.3, work, lambda: self._read(work, duration_s * 0.7))

    def obey(self, command: commands.Command) -> None:
        if not self.alive or self.stopped:
            return
        match command:
            case commands.KillTask() if self._is_running(command.task_id):
                self._fail(TaskKilled(command.reason))
            case commands.AnswerCommit() if self._awaits(command):
                self._finish() if command.allowed else self._fail(CommitDenied())
            case commands.AnswerBarrier() if self._awaits(command):
                self._fail(ExceptionFailure("BarrierError", command.error)) if command.error else self._commit()
            case commands.FetchResult():
                report = self._results.pop(command.task_id)
                lost = self._cluster.happens(self._cluster.rates.lost_result)
                self._report(inputs.TaskEnded(command.task_id, ResultLost()) if lost else report)
            case commands.DiscardResult():
                del self._results[command.task_id]
            case commands.ReplicateBlock() if command.block in self.blocks:
                self._replicate(command.block)

    def store(self, block: str, records: Records) -> None:
        self.blocks[block] = records
        size = self._cluster.random.choice([10**3, 10**8])
        self._report(inputs.BlocksReported(self.id, [BlockStatus(block, _MEMORY, size, 0, "stored")]))

    def evict(self, block: str) -> None:
        self.blocks.pop(block, None)
        self._report(inputs.BlocksReported(self.id, [BlockStatus(block, _MEMORY, 0, 0, "evicted")]))

    def _is_running(self, task_id: int) -> bool:
        return self.alive and not self.stopped and self._work is not None and self._work.task.id == task_id

    def _later(self, delay_s: float, work: Work, step: Callable[[], None]) -> None:
        self._cluster.after(delay_s, lambda: step() if self._is_running(work.task.id) else None)

    def _awaits(self, answer: commands.AnswerCommit | commands.AnswerBarrier) -> bool:
        return self._is_running(answer.task_id) and self._awaiting is type(answer)

    def _read(self, work: Work, remaining_s: float) -> None:
        try:
            self._records = self._partition(work.rdd, work.task.partition)
        except _Unreadable as error:
            self._fail(error.failure)
        else:
            self._later(remaining_s, work, lambda: self._computed(work))

    def _computed(self, work: Work) -> None:
        if self._cluster.happens(self._cluster.rates.exception):
            self._fail(ExceptionFailure("ValueError", "injected"))
        elif work.rdd.barrier:
            self._awaiting = commands.AnswerBarrier
            self._cluster.send(self.host, inputs.BarrierReached(work.task.id, "barrier"))
        else:
            self._commit()

    def _commit(self) -> None:
        assert self._work
        if self._work.saves:
            self._awaiting = commands.AnswerCommit
            self._report(inputs.CommitRequested(self._work.task.id))
        else:
            self._finish()

    def _finish(self) -> None:
        work = self._leave_slot()
        task_id, status = work.task.id, None
        if work.shuffle is not None:
            buckets = self.host.files[task_id] = self._cluster.lineage.split(work.shuffle, self._records)
            status = map_status(self.id, self.host.name, task_id, [100 * len(bucket) for bucket in buckets])
        report = inputs.TaskEnded(task_id, Success(), TaskMetrics(), status, (task_id, self._records), work.tally)
        if self._cluster.happens(0.15):
            self._results[task_id] = report
            self._report(inputs.ResultAnnounced(task_id, 2**21))
        else:
            self._report(report)

    def _fail(self, reason: EndReason) -> None:
        work = self._leave_slot()
        self._report(inputs.TaskEnded(work.task.id, reason, accumulator_updates=work.tally))

    def _leave_slot(self) -> Work:
        assert self._work
        work, self._work, self._awaiting = self._work, None, None
        return work

    def _report(self, happened: inputs.Input) -> None:
        self._cluster.send_unreliably(self.host, happened)

    def _partition(self, rdd: RddNode, partition: int) -> Records:
        if rdd.level is None:
            return self._compute(rdd, partition)
        block = f"rdd_{rdd.id}_{partition}"
        if block in self.blocks:
            return self.blocks[block]
        for place in self._cluster.scheduler.directory.locations(block):
            holder = self._cluster.executors[place.executor_id or ""]
            if holder.reachable and self.reachable:
                if block in holder.blocks:
                    return holder.blocks[block]
                holder.evict(block)  # an executor asked for a block that it lacks corrects the directory
        self.store(block, self._compute(rdd, partition))
        return self.blocks[block]

    def _compute(self, rdd: RddNode, partition: int) -> Records:
        records = [] if rdd.dependencies else source_records(rdd, partition)
        for dependency in rdd.dependencies:
            if isinstance(dependency, NarrowDependency):
                for index in parent_partitions(dependency, partition):
                    records += self._partition(dependency.parent, index)
            else:
                records += self._fetch(dependency.shuffle_id, partition)
        return records

    def _fetch(self, shuffle_id: int, reducer: int) -> Records:
        records: Records = []
        statuses = self._cluster.scheduler.tracker.statuses(shuffle_id)
        if not statuses or None in statuses:
            raise _Unreadable(FetchFailed(shuffle_id, -1, reducer, None, "an output is not registered"))
        for index, status in enumerate(statuses):
            if status is not None and status.size(reducer):
                records += self._bucket(shuffle_id, index, status, reducer)
        self._cluster.random.shuffle(records)
        return records

    def _bucket(self, shuffle_id: int, index: int, status: MapStatus, reducer: int) -> Records:
        host = self._cluster.hosts[status.host]
        cut_off = host is not self.host and (host.link.is_cut or self.host.link.is_cut)
        if cut_off or not host.alive or status.task_id not in host.files:
            raise _Unreadable(FetchFailed(shuffle_id, index, reducer, status.executor_id, "unreadable"))
        return host.files[status.task_id][reducer]

    def _replicate(self, block: str) -> None:
        cluster = self._cluster
        peers = [cluster.executors[place.executor_id or ""] for place in cluster.scheduler.directory.peers(self.id)]
        if targets := [peer for peer in peers if peer.reachable and block not in peer.blocks]:
            cluster.random.choice(targets).store(block, self.blocks[block])
