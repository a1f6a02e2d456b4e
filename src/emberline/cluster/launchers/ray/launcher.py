"""Hosts on a Ray cluster: an agent on each node that has CPUs to spare.

One thread owns the agents' records, and keeps comparing them with Ray's nodes and with what is wanted. The driver's
calls only queue work for it, because they come from the scheduler's thread and a call to Ray can take any time.

Ray takes a minute to notice a silent node. The driver's heartbeats decide sooner, and it refuses a dropped agent from
then on, so ending that agent's actor is tidying and never a matter of correctness.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from msgspec import Struct

from emberline.cluster.agent.spec import AgentSpec
from emberline.cluster.launchers.ray.actor import AgentExit, removed_afterwards
from emberline.cluster.launchers.ray.plan import UNLIMITED, ExecutorTarget, Grant, RayNode, host_identity
from emberline.cluster.launchers.ray.session import Actor, RaySession
from emberline.config import ray as config
from emberline.config.cluster import EXECUTOR_MEMORY, START_TIMEOUT
from emberline.config.resources import executors_for
from emberline.errors import SettingError
from emberline.storage.client import tls_of

if TYPE_CHECKING:
    from emberline.cluster.launchers.protocol import Cluster
    from emberline.config.setting import Settings

log = logging.getLogger("emberline.cluster")

_PERIOD_S = 0.5
_STOP_POLL_S = 0.02
_STOP_GRACE_S = 3.0
_MAX_FAILED_STARTS = 3
_REST_S = 60.0  # for a node on which agents do not start
_LEAD_S = 5.0  # on the start timeout: the launcher knows why nothing came, so it has to speak before the driver does


class Agent(Struct):
    grant: Grant
    host: str
    actor: Actor
    kill_at: float  # unless it is ready and in use by then
    ready: bool = False
    leaving: bool = False  # the driver has dropped it
    draining: bool = False


class RayLauncher:
    elastic = True
    max_task_failures = None

    def __init__(self, settings: Settings, address: str | None) -> None:
        self.tls = tls_of(settings)
        self._settings = settings
        self._target = ExecutorTarget(settings)
        self._ratio = settings[config.MIN_REGISTERED_RATIO]
        self._ratio_wait_s = settings[config.MAX_REGISTERED_WAIT]
        self._patience_s = max(settings[START_TIMEOUT] - _LEAD_S, settings[START_TIMEOUT] / 2)
        self._session = RaySession(address, settings[config.RACK_LABEL])
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(self._session.close)
        self.bind_host = settings[config.DRIVER_HOST] or self._session.own_ip
        self._agents: dict[str, Agent] = {}
        self._numbers = itertools.count(1)
        self._failed_starts: Counter[str] = Counter()  # by node
        self._resting_until: dict[str, float] = {}
        self._last_fault = ""
        self._expected = UNLIMITED
        self._served_at = self._began_at = time.monotonic()  # when an executor was last there, or not wanted
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._starting_up = True
        self._stopping = False
        self._thread = threading.Thread(target=self._supervise, name="emberline-ray", daemon=True)

    def default_parallelism(self, executors: int) -> int:
        return max(executors // executors_for(1, self._settings), 2)

    def is_enough(self, executors: int) -> bool:
        waited_out = time.monotonic() >= self._began_at + self._ratio_wait_s
        return waited_out or executors >= self._ratio * self._expected * executors_for(1, self._settings)

    def start(self, cluster: Cluster) -> None:
        if why := self._target.beyond(self._session.nodes()):
            raise SettingError(why)
        self._cluster = cluster
        self._served_at = self._began_at = time.monotonic()
        self._cleanup.enter_context(removed_afterwards(cluster.scratch_dir))  # no agent is there to remove it
        self._thread.start()

    def agent_ready(self, agent_id: str) -> None:
        self._inbox.put(lambda: self._mark_ready(agent_id))

    def agent_lost(self, agent_id: str, reason: str) -> None:
        self._inbox.put(lambda: self._dismiss(agent_id))

    def request_executors(self, total: int) -> None:
        self._inbox.put(lambda: self._target.want(total))

    def stop(self) -> None:
        self._stopping = True
        self._inbox.put(lambda: None)
        if self._thread.is_alive():
            self._thread.join(3 * _STOP_GRACE_S)
        self._cleanup.close()

    def _supervise(self) -> None:
        try:
            while not self._stopping:
                if not self._session.connected:
                    raise ConnectionError("ray.shutdown() was called before SparkContext.stop()")
                self._reconcile(self._session.nodes())
                self._take_mail()
            self._leave()
        except Exception as error:
            log.debug("The Ray launcher has ended", exc_info=True)
            self._cluster.give_up(f"The Ray cluster can no longer be used: {error}.")

    def _take_mail(self) -> None:
        with contextlib.suppress(Empty):
            self._inbox.get(timeout=_PERIOD_S)()
            while True:
                self._inbox.get_nowait()()

    def _reconcile(self, nodes: list[RayNode]) -> None:
        now = time.monotonic()
        by_id = {node.id: node for node in nodes}
        for agent_id, agent in list(self._agents.items()):
            self._watch(agent_id, agent, by_id.get(agent.grant.node.id), now)
        occupied = {agent.grant.node.id for agent in self._agents.values()}
        vacant = [node for node in nodes if node.id not in occupied and not node.draining]
        usable = [node for node in vacant if self._resting_until.get(node.id, 0) <= now]
        for grant in self._target.divide(usable, self._held()):
            self._launch(grant, nodes)
        wanted, held = self._target.wanted, self._held()
        # Taking whatever is free asks for nothing, or the cluster would grow without end; but it takes one to run.
        missing = (1 if wanted == UNLIMITED else wanted) - held
        full = not any(self._target.room_on(node) for node in nodes if not node.draining)
        shape = self._target.executor_memory, self._target.demand.whole_cpus, self._target.least_gpus
        self._session.demand(max(missing, 0) if full else 0, *shape)
        self._check_progress(nodes, vacant, now)

    def _held(self) -> int:
        return sum(agent.grant.slots for agent in self._agents.values() if not (agent.leaving or agent.draining))

    def _watch(self, agent_id: str, agent: Agent, node: RayNode | None, now: float) -> None:
        if exited := agent.actor.exit():
            self._end(agent_id, exited)
        elif node is None:
            self._end(agent_id, AgentExit("its Ray node has gone"))
        elif now >= agent.kill_at:
            self._end(agent_id, AgentExit(f"its agent was not ready within {START_TIMEOUT.key}"))
        elif node.draining and agent.ready and not (agent.draining or agent.leaving):
            log.info("Ray is draining the node of host %s", agent.host)
            agent.draining = True
            self._cluster.decommission(agent_id)

    def _launch(self, grant: Grant, nodes: list[RayNode]) -> None:
        node = grant.node
        host, aliases = host_identity(node, nodes, {agent.host for agent in self._agents.values()})
        agent_id = f"{host}-agent-{next(self._numbers)}"
        slots = executors_for(grant.slots, self._settings)
        spec = AgentSpec(
            self._cluster.invitation,
            agent_id,
            host,
            slots,
            grant.executor_memory * grant.slots // slots,
            folder="",  # the actor makes it
            bind_host=node.ip,
            rack=node.rack,
            host_aliases=aliases,
            cores=grant.slots,
        )
        log.info("Starting %d executors of %d MiB on %s", grant.slots, grant.executor_memory >> 20, host)
        actor = self._session.launch(node, spec, grant.gpus)
        self._agents[agent_id] = Agent(grant, host, actor, time.monotonic() + self._patience_s)

    def _mark_ready(self, agent_id: str) -> None:
        if (agent := self._agents.get(agent_id)) and not agent.leaving:
            agent.ready, agent.kill_at = True, math.inf
            self._failed_starts.pop(agent.grant.node.id, None)
            self._last_fault = ""

    def _dismiss(self, agent_id: str) -> None:
        if (agent := self._agents.get(agent_id)) and not agent.leaving:
            agent.leaving, agent.kill_at = True, time.monotonic() + _STOP_GRACE_S
            agent.actor.ask_to_stop()

    def _end(self, agent_id: str, exited: AgentExit) -> None:
        agent = self._agents.pop(agent_id)
        agent.actor.kill()
        self._cluster.agent_ended(agent_id, exited.reason)
        if agent.ready:
            return
        node_id = agent.grant.node.id
        self._last_fault = f"No executor can be started on {agent.host}: {exited.reason}."
        self._failed_starts[node_id] += _MAX_FAILED_STARTS if exited.set_up_fault else 1
        if self._failed_starts[node_id] >= _MAX_FAILED_STARTS:
            log.warning("%s", self._last_fault)
            self._resting_until[node_id] = time.monotonic() + _REST_S

    def _check_progress(self, nodes: list[RayNode], vacant: list[RayNode], now: float) -> None:
        """Ends start-up when there is no more to wait for, and gives up when nothing can run and nothing will."""
        wanted, held = self._target.wanted, self._held()
        self._expected = held if wanted == UNLIMITED else wanted
        ready = sum(agent.grant.slots for agent in self._agents.values() if agent.ready and not agent.leaving)
        if ready or not wanted:
            self._served_at = now
            if self._starting_up and (not wanted or self.is_enough(0) or self._only_failures_missing(ready)):
                self._starting_up = False
                self._cluster.end_start_up()
        elif not self._agents and any(self._resting_until.get(node.id, 0) > now for node in vacant):
            self._cluster.give_up(self._last_fault)
        elif now >= self._served_at + self._patience_s:
            self._cluster.give_up(self._last_fault or _nothing_free(nodes, self._target))

    def _only_failures_missing(self, ready: int) -> bool:
        """A failure lowers what is expected, and no executor may be left to register and have the driver ask again."""
        return bool(self._failed_starts) and self.is_enough(ready * executors_for(1, self._settings))

    def _leave(self) -> None:
        """Waits until Ray has the CPUs back, so that the next application sees them."""
        if not self._session.connected:
            return
        self._session.demand(0, None)
        for agent_id in self._agents:
            self._dismiss(agent_id)
        agents = self._agents.values()
        _wait_until(lambda: all(agent.actor.exit() for agent in agents if agent.ready))
        for agent in agents:
            agent.actor.kill()
        slots = {agent.grant.node.id: agent.grant.slots for agent in agents}
        _wait_until(lambda: all(node.free_cpus >= slots.get(node.id, 0) for node in self._session.nodes()))


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _STOP_GRACE_S
    while not condition() and time.monotonic() < deadline:
        time.sleep(_STOP_POLL_S)


def _nothing_free(nodes: list[RayNode], target: ExecutorTarget) -> str:
    memory = target.executor_memory
    cpus = sum(node.free_cpus for node in nodes)
    most = max((node.free_memory for node in nodes if node.free_cpus), default=0)
    lack = "Free some, or add a node"
    if cpus and memory and memory > most:
        lack = f"None of those nodes has more than {most >> 20} MiB free: lower {EXECUTOR_MEMORY.key}"
    elif cpus and (target.least_gpus or target.demand.whole_cpus > 1):
        lack = f"No node has {target.demand.whole_cpus} CPU and {target.least_gpus} GPU free at once"
    return f"No executor could be started within {START_TIMEOUT.key}. Ray has {cpus} free CPUs. {lack}."
