"""What the driver and an executor say to each other, over three connections.

    tasks      The main thread reads launches. Everything that an executor reports goes back this way, in order.
    orders     A side thread reads what cannot wait for the running task.
    questions  Opened on first use. Each question gets exactly one answer.

Trace steps travel on `tasks` as they are.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from emberline.config.resources import Allotment
from emberline.events.types import TaskInfo
from emberline.events.values import BlockStatus, EndReason, TaskMetrics
from emberline.executor.environment import Environment
from emberline.rpc import compact
from emberline.shuffle.status import MapStatus
from emberline.storage.master import Node

StageKey = tuple[int, int]
"""A stage's id and attempt."""

Line = Literal["tasks", "orders", "questions"]


class ExecutorHello(Struct, frozen=True):
    """The first message on each connection."""

    line: Line
    node: Node
    memory_bytes: int


# From the driver, on `tasks`


class StagePlan(Struct, frozen=True):
    key: StageKey
    plan: bytes
    properties: Mapping[str, str]
    environment: Environment | None  # None: the same as for the last plan that this executor got


@compact("L")
class Launch(Struct, frozen=True):
    task: TaskInfo
    epoch: int
    barrier_hosts: tuple[str, ...]
    orders: int  # sent so far; the task waits for them, so that a removal cannot overtake it and hit its new blocks
    allotment: Allotment | None = None  # None: one CPU


@compact("M")
class MapOutputs(Struct, frozen=True):
    """The answer to a question that the next task would ask: where a shuffle's outputs are, as of an epoch."""

    shuffle_id: int
    statuses: list[MapStatus]
    epoch: int


@compact("F")
class ForgetStage(Struct, frozen=True):
    key: StageKey


@compact("S")
class ForgetShuffle(Struct, frozen=True):
    shuffle_id: int


# From the driver, on `orders`


class Kill(Struct, frozen=True):
    task_id: int
    reason: str


class RemoveOwner(Struct, frozen=True):
    owner: str


class RemoveResult(Struct, frozen=True):
    task_id: int


class Replicate(Struct, frozen=True):
    block: str
    copies: int


class AdoptOutput(Struct, frozen=True):
    """Copy a map output to this host."""

    shuffle_id: int
    map_index: int
    status: MapStatus


class SetLogLevel(Struct, frozen=True):
    level: str


class StopCompiling(Struct, frozen=True):
    """A kernel has crashed an executor."""


class Probe(Struct, frozen=True):
    """Answered when all earlier orders have been carried out."""

    number: int
    dump_threads: bool


# From the executor, on `tasks`


@compact("R")
class Result(Struct):
    task_id: int
    metrics: TaskMetrics
    map_status: MapStatus | None = None
    frames: list[bytes] | None = None  # None for a result task: the result is a block
    accumulator_updates: bytes | None = None


class Failure(Struct, frozen=True):
    task_id: int
    metrics: TaskMetrics
    reason: EndReason


Outcome = Result | Failure


class BlockReport(Struct, frozen=True):
    statuses: list[BlockStatus]


class OutputAdopted(Struct, frozen=True):
    shuffle_id: int
    map_index: int
    status: MapStatus  # of the copy


class ProbeAnswer(Struct, frozen=True):
    number: int
    text: str


# From the executor, on `questions`


class Question(Struct, frozen=True):
    topic: Literal[
        "locations", "peers", "map_statuses", "agent_address", "slice", "source", "file", "module", "commit", "barrier"
    ]
    arguments: tuple[object, ...]


class Refusal(Struct, frozen=True):
    """In place of an answer."""

    reason: str
    killed: bool = False


def result_block(task_id: int) -> str:
    return f"taskresult_{task_id}"
