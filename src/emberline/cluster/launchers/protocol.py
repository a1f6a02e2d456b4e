"""What the driver asks of whatever provides its hosts, and what it offers in return.

A launcher starts node agents and says when they have ended. Everything else passes between driver, agents and
executors directly. Each agent has an id that is never used again, so news of a dead one cannot harm its successor.
"""

from __future__ import annotations

from typing import Protocol

from emberline.cluster.agent.spec import Invitation
from emberline.rpc import Tls


class Cluster(Protocol):
    """The driver, as a launcher sees it. Any thread may call, and no call blocks."""

    @property
    def invitation(self) -> Invitation: ...
    @property
    def scratch_dir(self) -> str: ...

    def agent_ended(self, agent_id: str, reason: str) -> None:
        """Harmless if the driver knows already, or never knew the agent."""

    def decommission(self, agent_id: str) -> None:
        """The host is going to go. Its tasks finish and its data moves away, and then the agent is dropped."""

    def end_start_up(self) -> None:
        """No more executors are worth waiting for."""

    def give_up(self, reason: str) -> None:
        """No executor will come again. Start-up, and every job from now on, fails with `reason`."""


class Launcher(Protocol):
    @property
    def bind_host(self) -> str | None:
        """The IP address at which agents reach the driver; None for a Unix socket."""

    @property
    def tls(self) -> Tls | None: ...

    @property
    def elastic(self) -> bool:
        """Whether hosts can be added and released, as dynamic allocation needs."""

    @property
    def max_task_failures(self) -> int | None:
        """None leaves it to `spark.task.maxFailures`."""

    def default_parallelism(self, executors: int) -> int: ...

    def is_enough(self, executors: int) -> bool:
        """Whether start-up may end with this many registered."""

    def start(self, cluster: Cluster) -> None: ...

    def agent_ready(self, agent_id: str) -> None:
        """One of the agent's executors has registered. Called on the scheduler's thread, so it must not block."""

    def agent_lost(self, agent_id: str, reason: str) -> None:
        """The driver has dropped the agent: end what is left of it, and replace it if need be. Must not block."""

    def request_executors(self, total: int) -> None:
        """Dynamic allocation wants this many in all. Must not block either."""

    def stop(self) -> None:
        """Returns when every process has ended. It may come without `start`."""
