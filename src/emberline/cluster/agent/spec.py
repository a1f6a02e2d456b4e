"""What a node agent is told when it starts."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from emberline.config.resources import Addresses
from emberline.rpc import Address, Credentials


class Invitation(Struct, frozen=True):
    """What it takes to join an application. It holds the secret: pass it by pipe, never in argv or the environment."""

    driver: Address
    credentials: Credentials
    settings: Mapping[str, str]
    python: tuple[int, int]


class AgentSpec(Struct, frozen=True):
    invitation: Invitation
    agent_id: str
    host: str
    slots: int
    executor_memory: int
    folder: str  # private to this agent, which creates it if need be and removes it
    bind_host: str | None  # the IP address to serve data on; None for Unix sockets in `folder`
    rack: str | None = None
    host_aliases: tuple[str, ...] = ()
    driver_folder: str | None = None  # on the driver's machine: removed as well, once the launcher is gone
    cores: int = 0  # 0: one for each slot
    resources: Addresses = {}
