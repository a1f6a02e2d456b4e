"""Decides how many executors to start on which Ray nodes. It knows nothing of Ray itself."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from emberline.config import ray as config
from emberline.config import scheduling
from emberline.config.cluster import EXECUTOR_MEMORY
from emberline.config.setting import Settings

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


class Grant(NamedTuple):
    node: RayNode
    slots: int
    executor_memory: int


class ExecutorTarget:
    """How many executors the application wants, and the most that it may have."""

    def __init__(self, settings: Settings) -> None:
        self.dynamic = settings[scheduling.DYNAMIC_ALLOCATION]
        self.executor_memory = settings[EXECUTOR_MEMORY]
        asked = (settings[config.EXECUTOR_INSTANCES] or 0) * settings[config.EXECUTOR_CORES]
        most = settings[scheduling.MAX_EXECUTORS] if self.dynamic else asked or UNLIMITED
        self.limit = min(most, settings[config.CORES_MAX] or UNLIMITED)
        self.wanted = self.limit
        if self.dynamic:
            self.want(max(asked, settings[scheduling.MIN_EXECUTORS], settings[scheduling.INITIAL_EXECUTORS]))

    def want(self, total: int) -> None:
        self.wanted = min(total, self.limit)

    def room_on(self, node: RayNode) -> int:
        """How many executors the node could hold."""
        return min(node.free_cpus, node.free_memory // (self.executor_memory or _MIN_EXECUTOR_BYTES))

    def divide(self, nodes: Sequence[RayNode], held: int) -> list[Grant]:
        """What to start on these nodes, given that `held` executors are running or starting elsewhere."""
        roomy = sorted((node for node in nodes if self.room_on(node)), key=lambda node: (self.room_on(node), node.id))
        grants = []
        while roomy and held < self.wanted:
            if self.dynamic:  # an agent cannot grow, and is given back whole: take few nodes, and all of each
                node, share = roomy.pop(), self.limit - held
            else:  # evenly; the smallest goes first, so that the others make up for it
                node, share = roomy.pop(0), (self.wanted - held) // (len(roomy) + 1)
            if slots := min(share, self.room_on(node)):
                grants.append(Grant(node, slots, self._memory_on(node)))
                held += slots
        return grants

    def _memory_on(self, node: RayNode) -> int:
        return self.executor_memory or int(node.free_memory * _EXECUTORS_SHARE) // self.room_on(node)


def host_identity(node: RayNode, nodes: Sequence[RayNode], taken: Collection[str]) -> tuple[str, tuple[str, ...]]:
    """A node's host name and aliases. Nodes on one machine have folders of their own, so they must not share a name."""
    others = [other for other in nodes if other.id != node.id]
    if node.ip in taken or any(other.ip == node.ip for other in others):
        return f"node-{node.id[:12]}", ()
    return node.ip, () if any(other.hostname == node.hostname for other in others) else (node.hostname,)
