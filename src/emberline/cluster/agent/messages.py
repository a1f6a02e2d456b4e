"""What the driver and a node agent say to each other."""

from __future__ import annotations

from msgspec import Struct

from emberline.config.resources import Addresses
from emberline.rpc import Address


class AgentHello(Struct, frozen=True):
    agent_id: str
    host: str
    slots: int
    files: Address
    rack: str | None
    host_aliases: tuple[str, ...]
    cores: int
    resources: Addresses


class Heartbeat(Struct, frozen=True):
    executor_ids: list[str]  # those that are not stopped


class ExecutorExited(Struct, frozen=True):
    executor_id: str
    reason: str
    in_task: bool
    in_kernel: bool = False  # whether compiled code made it crash


class StartExecutor(Struct, frozen=True):
    executor_id: str


class EndExecutor(Struct, frozen=True):
    executor_id: str


class DeleteShuffle(Struct, frozen=True):
    shuffle_id: int
