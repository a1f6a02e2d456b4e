"""Every call that the driver makes to Ray."""

from __future__ import annotations

import logging
import os
from typing import Any

from emberline.cluster.agent.spec import AgentSpec
from emberline.cluster.launchers.ray.actor import AgentActor, AgentExit, installed_version
from emberline.cluster.launchers.ray.plan import RayNode
from emberline.errors import SettingError

log = logging.getLogger("emberline.cluster")

_MAX_DEMAND = 1000


class RaySession:
    """Joins a cluster unless this process has already, and leaves only one that it joined."""

    def __init__(self, address: str | None, rack_label: str) -> None:
        self.ray = ray = _import_ray()
        self._rack_label = rack_label
        self._joined_here = not ray.is_initialized()
        if self._joined_here:
            _join(ray, address)
        elif address not in (None, "auto", ray.get_runtime_context().gcs_address):
            log.warning("This process has already joined a Ray cluster, which is used in place of %s", address)
        self.own_ip: str = ray.util.get_node_ip_address()
        self._actor_class = ray.remote(AgentActor)
        self._placeholder = ray.remote(lambda: None)
        self._demand: list[Any] = []

    @property
    def connected(self) -> bool:
        """False once the program, or Ray's exit hook, has shut Ray down. Any other call would then start a new one."""
        return bool(self.ray.is_initialized())

    def nodes(self) -> list[RayNode]:
        """Those that are alive. Only Ray's developer API tells what is free on each, and which are draining."""
        state = self.ray._private.state
        free, draining = state.available_resources_per_node(), state.state.get_draining_nodes()
        return [
            RayNode(
                node["NodeID"],
                node["NodeManagerAddress"],
                node["NodeManagerHostname"],
                node["Labels"].get(self._rack_label),
                int(free.get(node["NodeID"], {}).get("CPU", 0)),
                int(free.get(node["NodeID"], {}).get("memory", 0)),
                node["NodeID"] in draining,
                int(free.get(node["NodeID"], {}).get("GPU", 0)),
                int(node["Resources"].get("CPU", 0)),
                int(node["Resources"].get("GPU", 0)),
            )
            for node in self.ray.nodes()
            if node["Alive"]
        ]

    def launch(self, node: RayNode, spec: AgentSpec, gpus: int) -> Actor:
        """The actor belongs to this process, so Ray ends it if the driver dies."""
        handle = self._actor_class.options(
            num_cpus=spec.cores,
            num_gpus=gpus,
            memory=spec.slots * spec.executor_memory,
            max_restarts=0,
            max_concurrency=2,
            label_selector={"ray.io/node-id": node.id},
            scheduling_strategy="DEFAULT",  # not the placement group of a caller that is itself a Ray task
        ).remote()
        return Actor(self.ray, handle, handle.run.remote(spec, installed_version(), gpus > 0))

    def demand(self, executors: int, memory: int | None, cpus: int = 1, gpus: int = 0) -> None:
        """Keeps that many empty tasks waiting for a CPU, which is what makes the autoscaler add nodes.

        Its own `request_resources` would overwrite other programs' requests, and outlive a driver that is killed.
        """
        if self._demand:
            _, self._demand = self.ray.wait(self._demand, num_returns=len(self._demand), timeout=0)
        executors = -(-executors // cpus)
        options = {"num_cpus": cpus, "num_gpus": gpus, "memory": memory and memory * cpus, "max_retries": 0}
        while len(self._demand) > executors:
            self.ray.cancel(self._demand.pop())
        while len(self._demand) < min(executors, _MAX_DEMAND):
            self._demand.append(self._placeholder.options(**options).remote())

    def close(self) -> None:
        if self._joined_here and self.connected:
            self.ray.shutdown()


class Actor:
    def __init__(self, ray: Any, handle: Any, running: Any) -> None:
        self._ray = ray
        self._handle = handle
        self._running = running

    def exit(self) -> AgentExit | None:
        """None while it is starting or running."""
        if not self._ray.wait([self._running], timeout=0)[0]:
            return None
        try:
            exited: AgentExit = self._ray.get(self._running)
        except self._ray.exceptions.RayError as error:
            return _explain(str(error))
        return exited

    def ask_to_stop(self) -> None:
        self._handle.stop.remote()

    def kill(self) -> None:
        self._ray.kill(self._handle)


def _explain(error: str) -> AgentExit:
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    for line in reversed(lines):
        if line.startswith(("ModuleNotFoundError", "ImportError")):
            return AgentExit(f"it cannot import Emberline ({line}). Install emberline[ray] on every node", True)
    return AgentExit(f"its Ray actor ended ({lines[-1].removesuffix('.') if lines else 'no reason given'})")


def _import_ray() -> Any:
    # Under `uv run`, Ray would upload the working folder and build an environment for it on every node.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        import ray
    except ModuleNotFoundError as error:
        if error.name != "ray":
            raise
        raise SettingError("The master `ray` needs Ray. Install it with: pip install 'emberline[ray]'") from None
    return ray


def _join(ray: Any, address: str | None) -> None:
    target = address or os.environ.get("RAY_ADDRESS")
    if target and "://" in target:
        raise SettingError(
            f"The Ray address cannot be {target}. Executors connect to the driver directly, so it has to run on a node "
            "of the cluster: give the head's HOST:PORT there, or send the program with `ray job submit`."
        )
    try:
        ray.init(target, include_dashboard=False, logging_level=logging.WARNING)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        ray.shutdown()
        what = f"The Ray cluster at {target} cannot be joined" if target else "A local Ray cannot be started"
        raise SettingError(f"{what}: {error}") from None
