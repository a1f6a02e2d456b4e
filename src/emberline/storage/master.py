"""All that a block manager asks of the driver."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

if TYPE_CHECKING:
    from emberline.events.values import BlockStatus
    from emberline.rpc import Address

DRIVER = "driver"


class Node(Struct, frozen=True):
    """Another block manager. Nodes with the same `host` share one `HostFolder`."""

    executor_id: str
    host: str
    address: Address  # serves its memory
    agent_address: Address | None = None  # serves its host's files; the driver has none
    rack: str | None = None


class Master(Protocol):
    """Called from the task's thread and from the threads that serve blocks."""

    def locations(self, block: str) -> Sequence[Node]:
        """Who holds `block`. The driver counts as a holder of every broadcast piece."""

    def peers(self) -> Sequence[Node]:
        """The other executors that accept replicas."""

    def report(self, statuses: Sequence[BlockStatus]) -> None:
        """One way, and in order."""
