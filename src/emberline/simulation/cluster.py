"""The simulated shell: it does for the scheduler what the driver's loop, the agents and Ray do in production."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from random import Random

from msgspec.structs import replace

from emberline.config.scheduling import DYNAMIC_ALLOCATION
from emberline.events.types import Event
from emberline.events.values import CallSite
from emberline.scheduler import commands, inputs
from emberline.simulation.checks import Checker
from emberline.simulation.machines import Executor, Host, Work, World
from emberline.simulation.network import Link
from emberline.simulation.scenario import HEARTBEAT_S, JobPlan, Scenario

_MOST_HOSTS = 5  # that dynamic allocation is granted


class FakeCluster(World):
    def __init__(self, scenario: Scenario, random: Random, trace: Callable[[str], None] | None) -> None:
        super().__init__(scenario, random)
        self.checker = Checker(scenario, self.scheduler)
        self._cores = scenario.cores
        self._resources = {"gpu": scenario.gpus}
        self._trace = trace
        self._elastic = self.settings[DYNAMIC_ALLOCATION]
        self._wanted = 0
        self._ids = count()
        self._stages: dict[tuple[int, int], commands.PrepareStage] = {}
        for name in scenario.hosts:
            self.start_host(name)

    def note(self, kind: str, what: object) -> None:
        if self._trace:
            self._trace(f"{self.now:9.4f} {kind} {what}")

    def live_hosts(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.alive]

    def submit(self, plan: JobPlan) -> int:
        job_id = self.checker.expect(plan)
        site = CallSite("collect", "simulation", job_id)
        self.deliver(inputs.JobSubmitted(job_id, plan.rdd, plan.partitions, site, {"spark.scheduler.pool": plan.pool}))
        return job_id

    def start_host(self, name: str) -> None:
        link = self.hosts[name].link if name in self.hosts else Link(self, self.random)
        host = self.hosts[name] = Host(name, link)
        for _ in range(self._cores):
            self._start_executor(host)
        self.after(HEARTBEAT_S, lambda: self._beat(host))

    def end_host(self, host: Host) -> None:
        host.alive = False
        for executor in host.executors:
            executor.alive = False

    def end_executor(self, executor: Executor) -> None:
        """Its agent starts another."""
        if executor.alive:
            executor.alive = False
            executor.host.executors.remove(executor)
            self.after(self.random.uniform(0.01, 0.5), lambda: self._start_executor(executor.host))

    def deliver(self, happened: inputs.Input) -> None:
        if isinstance(happened, inputs.JobSubmitted):
            self.note("<-", f"JobSubmitted(job_id={happened.job_id}, rdd={happened.rdd.id}, {happened.partitions})")
        else:
            self.note("<-", happened)
        super().deliver(happened)
        self.checker.check_state()

    def observe(self, event: Event) -> None:
        self.checker.check_event(event)

    def obey(self, command: commands.Command) -> None:
        self.note("    ->", command)
        self.checker.check_command(command)
        match command:
            case commands.PrepareStage():
                self._stages[command.stage_id, command.attempt] = command
            case commands.ReleaseStage():
                del self._stages[command.stage_id, command.attempt]
            case commands.LaunchTask():
                self._launch(command)
            case commands.KillExecutor():
                executor = self.executors[command.executor_id]
                executor.host.link.send(lambda: self.end_executor(executor))
            case commands.MoveMapOutput():
                self.after(self.random.uniform(0.01, 0.3), lambda: self._move(command))
            case commands.RequestExecutors():
                self._wanted = command.total
                self.after(0.5, self.grow)
            case commands.ReleaseHost():
                self._release(self.hosts[command.host])
            case commands.RemoveBlocks():
                self._remove_blocks(command.owner)
            case (
                commands.KillTask()
                | commands.FetchResult()
                | commands.DiscardResult()
                | commands.AnswerCommit()
                | commands.AnswerBarrier()
                | commands.ReplicateBlock()
            ):
                executor = self.executors[command.executor_id]
                executor.host.link.send(lambda: executor.obey(command))

    def grow(self) -> None:
        while len(self.live_hosts()) < min(_MOST_HOSTS, -(-self._wanted // self._cores)):
            self.start_host(f"extra{next(self._ids)}")

    def _start_executor(self, host: Host) -> None:
        if host.alive:
            executor = Executor(self, str(next(self._ids)), host)
            self.executors[executor.id] = executor
            host.executors.append(executor)
            rack = f"rack{sum(host.name.encode()) % 2}"
            self.send(
                host, inputs.ExecutorRegistered(executor.id, host.name, 2**30, rack, (), self._cores, self._resources)
            )

    def _beat(self, host: Host) -> None:
        if host.alive:
            self.send(host, inputs.HeartbeatReceived([each.id for each in host.executors if not each.stopped]))
            self.after(HEARTBEAT_S, lambda: self._beat(host))

    def _launch(self, command: commands.LaunchTask) -> None:
        task = command.task
        assert (task.stage_id, task.stage_attempt) in self._stages, f"{task} has no prepared plan"
        stage = self._stages[task.stage_id, task.stage_attempt]
        if stage.shuffle_id is None:
            plan = self.checker.jobs[stage.job_id].plan
            work = Work(task, plan.rdd, None, plan.saves, ("job", stage.job_id, task.partition))
        else:
            shuffle = self.lineage.shuffles[stage.shuffle_id]
            work = Work(task, shuffle.parent, shuffle, False, ("shuffle", stage.shuffle_id, task.partition))
        executor = self.executors[task.executor_id]
        executor.host.link.send(lambda: executor.start(work))

    def _move(self, command: commands.MoveMapOutput) -> None:
        status = command.status
        source, target = self.hosts[status.host], self.hosts[command.host]
        if source.alive and target.alive and not source.link.is_cut and status.task_id in source.files:
            target.files[status.task_id] = source.files[status.task_id]
            moved = replace(status, executor_id=command.executor_id, host=command.host)
            self.send_unreliably(target, inputs.MapOutputMoved(command.shuffle_id, command.map_index, moved))

    def _release(self, host: Host) -> None:
        if host.alive:
            self.end_host(host)
            self.after(0.5, self.grow if self._elastic else lambda: self.start_host(f"extra{next(self._ids)}"))

    def _remove_blocks(self, owner: str) -> None:
        for executor in self.executors.values():
            for block in [block for block in executor.blocks if block.startswith(f"{owner}_")]:
                del executor.blocks[block]
