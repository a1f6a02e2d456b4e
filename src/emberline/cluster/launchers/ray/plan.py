"""Decides how many executors to start on which Ray nodes. It knows nothing of Ray itself."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from emberline.config import ray as config
from emberline.config import scheduling
from emberline.config.cluster import EXECUTOR_MEMORY
from emberline.config.resources import HOST_AMOUNT, TASK_CPUS, WHOLE, Demand, amounts, default_demand, host_share
from emberline.config.setting import Settings
from emberline.errors import SettingError

GPU = "gpu"
UNLIMITED = 2**31 - 1
_EXECUTORS_SHARE = 0.75  # of a node's memory; the rest is for agents, Ray's workers and the page cache
_MIN_EXECUTOR_BYTES = 64 * 1024**2


class RayNode(NamedTuple):
    id: str
    ip: str
    hostname: str
    rack: str | None
    free_cpus: int
    free_memory: int
    draining: bool = False
    free_gpus: int = 0
    cpus: int = 0  # in all
    gpus: int = 0


class Grant(NamedTuple):
    node: RayNode
    slots: int
    executor_memory: int
    gpus: int = 0


class ExecutorTarget:
    """How many executors the application wants, and the most that it may have."""

    def __init__(self, settings: Settings) -> None:
        self.dynamic = settings[scheduling.DYNAMIC_ALLOCATION]
        self.executor_memory = settings[EXECUTOR_MEMORY]
        asked = (settings[config.EXECUTOR_INSTANCES] or 0) * settings[config.EXECUTOR_CORES]
        most = settings[scheduling.MAX_EXECUTORS] if self.dynamic else asked or UNLIMITED
        self.limit = min(most, settings[config.CORES_MAX] or UNLIMITED)
        self.wanted = self.limit
        self._settings = settings
        self.demand = demand = default_demand(settings)
        self._unit = demand.whole_cpus  # a task's CPUs must be on one node
        self.least_gpus = max(amounts(settings, HOST_AMOUNT).get(GPU, 0), -(-dict(demand.amounts).get(GPU, 0) // WHOLE))
        if self.limit < self._unit:
            raise SettingError(
                f"{TASK_CPUS.key} asks for {Demand(demand.cpus)}, and the application may take only {self.limit}. "
                f"Raise {config.EXECUTOR_CORES.key}, or whichever setting limits it."
            )
        if self.dynamic:
            self.want(max(asked, settings[scheduling.MIN_EXECUTORS], settings[scheduling.INITIAL_EXECUTORS]))

    def want(self, total: int) -> None:
        self.wanted = min(total, self.limit)

    def room_on(self, node: RayNode) -> int:
        """How many executors the node could hold."""
        room = min(node.free_cpus, node.free_memory // (self.executor_memory or _MIN_EXECUTOR_BYTES))
        return room if room >= self._unit and node.free_gpus >= self.least_gpus else 0

    def beyond(self, nodes: Sequence[RayNode]) -> str | None:
        """Why no node would do even if it were idle. Under dynamic allocation, the autoscaler may yet add one."""
        if self.dynamic or (self._unit == 1 and not self.least_gpus):
            return None
        if any(node.cpus >= self._unit and node.gpus >= self.least_gpus for node in nodes):
            return None
        return (
            f"No Ray node has {self._unit} CPU and {self.least_gpus} GPU, which {TASK_CPUS.key} and the amounts of "
            f"{GPU} ask for. The most on one node is {max((node.cpus for node in nodes), default=0)} CPU and "
            f"{max((node.gpus for node in nodes), default=0)} GPU. Ask for less, or add a node."
        )

    def divide(self, nodes: Sequence[RayNode], held: int) -> list[Grant]:
        """What to start on these nodes, given that `held` executors are running or starting elsewhere."""
        roomy = sorted((node for node in nodes if self.room_on(node)), key=lambda node: (self.room_on(node), node.id))
        grants = []
        while roomy and held < self.wanted:
            if self.dynamic:  # an agent cannot grow, and is given back whole: take few nodes, and all of each
                node, share = roomy.pop(), self.limit - held
            else:  # evenly; the smallest goes first, so that the others make up for it
                node, share = roomy.pop(0), (self.wanted - held) // (len(roomy) + 1)
                share = share - share % self._unit if roomy else share
            if (slots := min(share, self.room_on(node))) >= self._unit:
                grants.append(Grant(node, slots, self._memory_on(node), self._gpus_on(node, slots)))
                held += slots
        return grants

    def _gpus_on(self, node: RayNode, cores: int) -> int:
        """None are taken unless a setting names them."""
        share = host_share(self._settings, GPU, cores) or node.free_gpus
        return min(share, node.free_gpus) if self.least_gpus else 0

    def _memory_on(self, node: RayNode) -> int:
        return self.executor_memory or int(node.free_memory * _EXECUTORS_SHARE) // self.room_on(node)


def host_identity(node: RayNode, nodes: Sequence[RayNode], taken: Collection[str]) -> tuple[str, tuple[str, ...]]:
    """A node's host name and aliases. Nodes on one machine have folders of their own, so they must not share a name."""
    others = [other for other in nodes if other.id != node.id]
    if node.ip in taken or any(other.ip == node.ip for other in others):
        return f"node-{node.id[:12]}", ()
    return node.ip, () if any(other.hostname == node.hostname for other in others) else (node.hostname,)
