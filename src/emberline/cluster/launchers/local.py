"""Hosts on this machine: one for `local`, several for `local-cluster`."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from emberline.cluster.machine import remove_tree
from emberline.config.cluster import START_TIMEOUT
from emberline.config.setting import Settings

if TYPE_CHECKING:
    from emberline.cluster.agent.spec import AgentSpec
    from emberline.cluster.launchers.protocol import Cluster

_MAX_FAILED_STARTS = 3
_STOP_GRACE_S = 5.0


class Host(NamedTuple):
    name: str
    slots: int
    executor_memory: int
    rack: str | None
    cores: int = 0
    resources: tuple[tuple[str, tuple[str, ...]], ...] = ()


class Agent(Protocol):
    """A node agent that waits for its spec."""

    def begin(self, spec: AgentSpec) -> None: ...
    def ends_within(self, seconds: float | None) -> bool: ...
    def ask_to_stop(self) -> None: ...
    def kill(self) -> None: ...
    def reap(self) -> str:
        """Ends whatever the agent left running, and says how it ended."""


class LocalLauncher:
    """Keeps one agent running for each host, from a thread that sleeps until the agent ends."""

    tls = None
    elastic = False

    def __init__(
        self,
        settings: Settings,
        hosts: list[Host],
        parallelism: int,
        max_task_failures: int | None,
        new_agent: Callable[[Settings], Agent],
    ) -> None:
        self.max_task_failures = max_task_failures
        self.bind_host = None if hosts[0].name == "localhost" else "127.0.0.1"
        self._settings = settings
        self._start_timeout_s = settings[START_TIMEOUT]
        self._hosts = hosts
        self._parallelism = parallelism
        self._new_agent = new_agent
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._agents: dict[str, Agent] = {}
        self._ready: set[str] = set()
        self._dropped: dict[str, str] = {}  # why the driver dropped an agent
        self._abandoned: set[Host] = set()
        self._keepers: list[threading.Thread] = []
        self._stopping = False
        try:
            self._first = [self._spawn(host) for host in hosts]
        except BaseException:
            self.stop()
            raise

    def default_parallelism(self, executors: int) -> int:
        return self._parallelism

    def is_enough(self, executors: int) -> bool:
        return executors >= sum(host.slots for host in self._hosts)

    def start(self, cluster: Cluster) -> None:
        for host, agent_id in zip(self._hosts, self._first, strict=True):
            name = f"emberline-{host.name}"
            keeper = threading.Thread(target=self._keep, args=(cluster, host, agent_id), name=name, daemon=True)
            keeper.start()
            self._keepers.append(keeper)

    def agent_ready(self, agent_id: str) -> None:
        self._ready.add(agent_id)

    def agent_lost(self, agent_id: str, reason: str) -> None:
        with self._lock:
            if (agent := self._agents.get(agent_id)) is not None:
                self._dropped[agent_id] = reason
                agent.kill()

    def request_executors(self, total: int) -> None:
        """The master fixes their number."""

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            for agent in self._agents.values():
                agent.ask_to_stop()
        for keeper in self._keepers:
            keeper.join(_STOP_GRACE_S)
        for agent_id in list(self._agents):
            self._reap(agent_id)

    def _spawn(self, host: Host) -> str:
        agent_id = f"{host.name}-agent-{next(self._numbers)}"
        self._agents[agent_id] = self._new_agent(self._settings)
        return agent_id

    def _keep(self, cluster: Cluster, host: Host, agent_id: str) -> None:
        """A host that has never worked is not tried again: the cause is the set-up, and the user is waiting."""
        tries_left = 1
        while True:
            reason = self._run(cluster, host, agent_id)
            cluster.agent_ended(agent_id, reason)
            tries_left = _MAX_FAILED_STARTS if agent_id in self._ready else tries_left - 1
            with self._lock:
                if self._stopping:
                    return
                if not tries_left:
                    break
                try:
                    agent_id = self._spawn(host)
                except OSError as error:
                    reason = str(error)
                    break
        self._abandoned.add(host)
        if len(self._abandoned) == len(self._hosts) or (agent_id in self._first and agent_id not in self._ready):
            cluster.give_up(f"No executor can be started on {host.name}: {reason}.")

    def _run(self, cluster: Cluster, host: Host, agent_id: str) -> str:
        agent = self._agents[agent_id]
        spec = self._spec(cluster, host, agent_id)
        agent.begin(spec)
        late = not agent.ends_within(self._start_timeout_s) and agent_id not in self._ready
        if not late:
            agent.ends_within(None)
        ending = self._reap(agent_id)
        remove_tree(spec.folder)
        if late:
            return f"its agent was not ready within {START_TIMEOUT.key} ({self._start_timeout_s:g} s)"
        return self._dropped.pop(agent_id, f"its agent {ending}")

    def _reap(self, agent_id: str) -> str:
        with self._lock:
            agent = self._agents.pop(agent_id, None)
        return "was stopped" if agent is None else agent.reap()

    def _spec(self, cluster: Cluster, host: Host, agent_id: str) -> AgentSpec:
        from emberline.cluster.agent.spec import AgentSpec

        return AgentSpec(
            cluster.invitation,
            agent_id,
            host.name,
            host.slots,
            host.executor_memory,
            folder=os.path.join(cluster.scratch_dir, host.name),
            bind_host=self.bind_host,
            rack=host.rack,
            host_aliases=() if self.bind_host else (os.uname().nodename, "127.0.0.1"),
            driver_folder=cluster.scratch_dir,
            cores=host.cores,
            resources=dict(host.resources),
        )
