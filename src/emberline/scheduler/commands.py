"""Everything that the scheduler can ask of its shell. Each command is an order, to be carried out in sequence."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from emberline.config.resources import Allotment
from emberline.events.types import TaskInfo
from emberline.events.values import ExceptionFailure
from emberline.shuffle.status import MapStatus


class Command(Struct, frozen=True):
    pass


class PrepareStage(Command, frozen=True):
    """Serialize a stage attempt's plan. Comes before the attempt's first launch."""

    stage_id: int
    attempt: int
    job_id: int
    shuffle_id: int | None  # the shuffle it writes; None for the job's result stage
    num_partitions: int
    properties: Mapping[str, str]
    input_shuffles: tuple[int, ...] = ()


class ReleaseStage(Command, frozen=True):
    """This attempt will launch nothing more."""

    stage_id: int
    attempt: int


class LaunchTask(Command, frozen=True):
    task: TaskInfo
    epoch: int
    barrier_hosts: tuple[str, ...] = ()  # of all the stage's tasks, in partition order
    allotment: Allotment | None = None  # None: one CPU


class KillTask(Command, frozen=True):
    """The core stays taken until the task is reported as ended, or its executor as lost."""

    task_id: int
    executor_id: str
    reason: str


class FetchResult(Command, frozen=True):
    task_id: int
    executor_id: str


class DiscardResult(Command, frozen=True):
    task_id: int
    executor_id: str


class MergeAccumulators(Command, frozen=True):
    updates: object


class DeliverResult(Command, frozen=True):
    job_id: int
    index: int  # into the job's list of partitions
    value: object


class FinishJob(Command, frozen=True):
    job_id: int


class FailJob(Command, frozen=True):
    job_id: int
    message: str
    cause: ExceptionFailure | None = None
    cancelled: bool = False


class AnswerCommit(Command, frozen=True):
    task_id: int
    executor_id: str
    allowed: bool


class AnswerBarrier(Command, frozen=True):
    task_id: int
    executor_id: str
    messages: tuple[str, ...]
    error: str | None = None


class KillExecutor(Command, frozen=True):
    """The scheduler has already forgotten this executor. End its process and start another."""

    executor_id: str
    reason: str


class ReplicateBlock(Command, frozen=True):
    block: str
    executor_id: str  # a holder
    copies: int  # wanted in all


class RemoveBlocks(Command, frozen=True):
    """Drop the blocks of one RDD or broadcast from every executor."""

    owner: str  # "rdd_3" or "broadcast_7"


class RemoveShuffle(Command, frozen=True):
    shuffle_id: int


class MoveMapOutput(Command, frozen=True):
    """Copy a map output to another host, then report `MapOutputMoved` with this executor and host in its status.

    A copy that fails needs no report: the order is repeated a few times, then given up.
    """

    shuffle_id: int
    map_index: int
    status: MapStatus
    executor_id: str
    host: str


class RequestExecutors(Command, frozen=True):
    """Dynamic allocation wants this many executors in all. A lower total withdraws requests, and ends nothing."""

    total: int


class ReleaseHost(Command, frozen=True):
    """The scheduler has already forgotten this host, its executors and its files. End its agent, and start no other."""

    host: str
    reason: str
