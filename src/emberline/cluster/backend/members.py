"""The agents and executors that the driver knows, and what happens when they come and go. Runs on the loop.

The scheduler hears of an executor when both its connections are in, and of its end exactly once. An id is never used
twice, and a process that has been dropped is not let back in. Each agent is kept at its number of executors.
"""

from __future__ import annotations

import functools
import itertools
import logging
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from emberline import rpc
from emberline.cluster.agent.messages import AgentHello, EndExecutor, ExecutorExited, Heartbeat, StartExecutor
from emberline.cluster.backend.loop import Channel, Loop
from emberline.cluster.launchers.protocol import Launcher
from emberline.executor.environment import Environment
from emberline.executor.messages import (
    ExecutorHello,
    Probe,
    ProbeAnswer,
    Question,
    SetLogLevel,
    StageKey,
    StopCompiling,
)
from emberline.scheduler import inputs
from emberline.storage.master import Node

log = logging.getLogger("emberline.scheduler")

_MAX_FAILED_STARTS = 3
_EXIT_GRACE_S = 1.0


class Agent(Struct, eq=False):
    hello: AgentHello
    channel: Channel
    last_heard: float
    executor_ids: set[str] = set()  # started, and not yet reported as exited
    failed_starts: int = 0
    retiring: bool = False


class Member(Struct, eq=False):
    """A registered executor."""

    id: str
    node: Node
    agent: Agent
    tasks: Channel
    orders: Channel
    orders_sent: int = 0
    task_id: int | None = None
    stages: set[StageKey] = set()  # whose plans it has
    environment: Environment | None = None  # the last that it was sent
    probes: dict[int, Callable[[str | None], None]] = {}

    def order(self, order: object) -> None:
        self.orders_sent += 1
        self.orders.send(order)

    def probe(self, dump_threads: bool, answered: Callable[[str | None], None]) -> None:
        """`answered` gets None if the executor is lost first."""
        self.probes[self.orders_sent] = answered
        self.order(Probe(self.orders_sent, dump_threads))


class Owner(Protocol):
    def feed(self, fact: inputs.Input) -> None: ...
    def on_report(self, member: Member, report: Any) -> None: ...
    def on_question(self, executor_id: str, channel: Channel, question: Question) -> None: ...
    def on_registered(self) -> None: ...
    def on_gone(self, member: Member) -> None: ...


class Members:
    def __init__(self, loop: Loop, launcher: Launcher, owner: Owner, silence_s: float | None) -> None:
        self.agents: dict[str, Agent] = {}  # by host
        self.executors: dict[str, Member] = {}
        self.log_level: str | None = None
        self._compiles = True
        self._loop = loop
        self._launcher = launcher
        self._owner = owner
        self._silence_s = silence_s
        self._ids = itertools.count(1)
        self._starting: dict[str, dict[str, rpc.Connection]] = {}  # the connections that are in so far

    def admit(self, connection: rpc.Connection, hello: AgentHello | ExecutorHello) -> None:
        if isinstance(hello, AgentHello):
            self._add_agent(connection, hello)
            return
        executor_id = hello.node.executor_id
        if hello.line == "questions" and executor_id in self.executors:
            channel: Channel = Channel(
                self._loop, connection, lambda asked: self._owner.on_question(executor_id, channel, asked), lambda: None
            )
        elif (lines := self._starting.get(executor_id)) is None:
            connection.close()
        else:
            lines[hello.line] = connection
            if len(lines) == 2:
                self._register(hello, self._starting.pop(executor_id))

    def set_log_level(self, level: str) -> None:
        self.log_level = level
        for member in self.executors.values():
            member.order(SetLogLevel(level))

    def end_executor(self, executor_id: str, reason: str) -> None:
        """Drops it now, through no fault of its task. Its agent kills the process, and then it is replaced."""
        if (member := self.executors.get(executor_id)) is not None:
            self._drop(member)
            member.agent.channel.send(EndExecutor(executor_id))
            self._owner.feed(inputs.ExecutorLost(executor_id, reason, caused_by_app=False))

    def agent_ended(self, agent_id: str, reason: str) -> None:
        for agent in list(self.agents.values()):
            if agent.hello.agent_id == agent_id:
                self._lose_agent(agent, reason)

    def decommission(self, agent_id: str) -> None:
        for member in list(self.executors.values()):
            if member.agent.hello.agent_id == agent_id:
                member.agent.retiring = True
                self._owner.feed(inputs.ExecutorDecommissioned(member.id))

    def release(self, host: str, reason: str) -> None:
        if (agent := self.agents.get(host)) is not None:
            self._lose_agent(agent, reason, logging.INFO)

    def close(self) -> None:
        for executor_id in list(self._starting):
            self._abandon_start(executor_id)
        for member in self.executors.values():
            _fail_probes(member)

    def _add_agent(self, connection: rpc.Connection, hello: AgentHello) -> None:
        if (earlier := self.agents.get(hello.host)) is not None:
            self._lose_agent(earlier, "another agent has taken its place")
        channel = Channel(
            self._loop,
            connection,
            lambda message: self._on_agent_message(agent, message),
            lambda: self._lose_agent(agent, "its agent closed the connection"),
        )
        agent = self.agents[hello.host] = Agent(hello, channel, self._loop.now())
        for _ in range(hello.slots):
            self._start_executor(agent)
        self._watch(agent)

    def _watch(self, agent: Agent) -> None:
        if self._silence_s is None or agent.channel.closed:
            return
        while agent.channel.read():  # the driver itself may have been suspended
            pass
        left_s = agent.last_heard + self._silence_s - self._loop.now()
        if left_s > 0:
            self._loop.call_later(left_s, functools.partial(self._watch, agent))
        else:
            self._lose_agent(agent, f"its agent was silent for spark.network.timeout ({self._silence_s:g} s)")

    def _start_executor(self, agent: Agent) -> None:
        executor_id = str(next(self._ids))
        agent.executor_ids.add(executor_id)
        self._starting[executor_id] = {}
        agent.channel.send(StartExecutor(executor_id))

    def _register(self, hello: ExecutorHello, lines: dict[str, rpc.Connection]) -> None:
        node = hello.node
        agent = self.agents[node.host]

        def on_report(report: object) -> None:
            if isinstance(report, ProbeAnswer):
                member.probes.pop(report.number)(report.text)
            else:
                self._owner.on_report(member, report)

        def on_close() -> None:
            # Its loss is recorded when the agent says how it ended. Killing it at once could hide the true cause.
            self._loop.call_later(_EXIT_GRACE_S, lambda: agent.channel.send(EndExecutor(member.id)))

        tasks, orders = (Channel(self._loop, lines[line], on_report, on_close) for line in ("tasks", "orders"))
        member = self.executors[node.executor_id] = Member(node.executor_id, node, agent, tasks, orders)
        agent.failed_starts = 0
        if self.log_level is not None:
            member.order(SetLogLevel(self.log_level))
        if not self._compiles:
            member.order(StopCompiling())
        self._launcher.agent_ready(agent.hello.agent_id)
        host = agent.hello.host_aliases, agent.hello.cores, agent.hello.resources
        self._owner.feed(inputs.ExecutorRegistered(member.id, node.host, hello.memory_bytes, node.rack, *host))
        if agent.retiring:
            self._owner.feed(inputs.ExecutorDecommissioned(member.id))
        self._owner.on_registered()

    def _on_agent_message(self, agent: Agent, message: Heartbeat | ExecutorExited) -> None:
        agent.last_heard = self._loop.now()
        if isinstance(message, Heartbeat):
            self._owner.feed(inputs.HeartbeatReceived([id_ for id_ in message.executor_ids if id_ in self.executors]))
        else:
            self._on_exit(agent, message)

    def _on_exit(self, agent: Agent, exited: ExecutorExited) -> None:
        agent.executor_ids.discard(exited.executor_id)
        reason = f"its process {exited.reason}"
        if self._abandon_start(exited.executor_id):
            agent.failed_starts += 1
            if agent.failed_starts >= _MAX_FAILED_STARTS * agent.hello.slots:
                self._lose_agent(agent, f"executors keep ending as they start; the last {exited.reason}")
                return
        while (member := self.executors.get(exited.executor_id)) is not None and member.tasks.read():
            pass  # its last outcome may still be in the socket
        if member is not None:
            self._drop(member)
            if exited.in_kernel:
                self._stop_compiling(f"Executor {member.id} {exited.reason} in compiled code")
            self._owner.feed(inputs.ExecutorLost(member.id, reason, exited.in_task and not exited.in_kernel))
        self._start_executor(agent)

    def _stop_compiling(self, what: str) -> None:
        log.warning("%s, which is a bug in Emberline; please report it. From now on, all tasks run in Python.", what)
        self._compiles = False
        for member in self.executors.values():
            member.order(StopCompiling())

    def _lose_agent(self, agent: Agent, reason: str, level: int = logging.WARNING) -> None:
        host = agent.hello.host
        if self.agents.get(host) is not agent:
            return
        log.log(level, "Lost host %s: %s", host, reason)
        del self.agents[host]
        agent.channel.close()
        for executor_id in sorted(agent.executor_ids):
            self._abandon_start(executor_id)
            if (member := self.executors.get(executor_id)) is not None:
                self._drop(member)
        self._launcher.agent_lost(agent.hello.agent_id, reason)
        self._owner.feed(inputs.HostLost(host, reason))

    def _abandon_start(self, executor_id: str) -> bool:
        lines = self._starting.pop(executor_id, None)
        for connection in (lines or {}).values():
            connection.close()
        return lines is not None

    def _drop(self, member: Member) -> None:
        del self.executors[member.id]
        member.tasks.close()
        member.orders.close()
        _fail_probes(member)
        self._owner.on_gone(member)


def _fail_probes(member: Member) -> None:
    while member.probes:
        member.probes.popitem()[1](None)
