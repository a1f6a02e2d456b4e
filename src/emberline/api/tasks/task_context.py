"""What a running task can learn about itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from emberline.config.resources import PLAIN, Allotment, spelled
from emberline.errors import PySparkRuntimeError
from emberline.executor.current import running_task

if TYPE_CHECKING:
    from decimal import Decimal

    from emberline.events.types import TaskInfo
    from emberline.executor.task import RunningTask


class TaskContext:
    """Facts about the running task. Get it with `TaskContext.get()`."""

    _info: TaskInfo
    _properties: Mapping[str, str]
    _allotment = Allotment(PLAIN, {})

    def __new__(cls, **kwargs: Any) -> Self:
        """Inside a task, this too gives the task's context."""
        running = TaskContext.get()
        return running if isinstance(running, cls) else object.__new__(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)

    @classmethod
    def get(cls) -> TaskContext | None:
        """The running task's context, or None on the driver."""
        task = running_task()
        return None if task is None else _context_of(task)

    def stageId(self) -> int:
        return self._info.stage_id

    def partitionId(self) -> int:
        return self._info.partition

    def attemptNumber(self) -> int:
        """How many times this task was tried before."""
        return self._info.attempt

    def taskAttemptId(self) -> int:
        """An id that no other attempt of any task in the application has."""
        return self._info.id

    def getLocalProperty(self, key: str) -> str | None:
        """A property of the thread that submitted the job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        """The task's CPUs, rounded up."""
        return self._allotment.demand.whole_cpus

    def cpuAmount(self) -> Decimal:
        """The task's CPUs, exactly."""
        from decimal import Decimal

        return Decimal(spelled(self._allotment.demand.cpus))

    def resources(self) -> dict[str, Any]:
        """The addresses that the task may use, such as those of GPUs, by the name of their resource."""
        from emberline.api.values.resources import information

        return information(self._allotment.addresses)


class BarrierTaskInfo:
    """One task of a barrier stage."""

    def __init__(self, address: str) -> None:
        self.address = address


class BarrierTaskContext(TaskContext):
    """The context of a task in a barrier stage, whose tasks all run at once and can wait for each other."""

    _hosts: tuple[str, ...] = ()

    @classmethod
    def get(cls) -> BarrierTaskContext:
        context = TaskContext.get()
        if not isinstance(context, BarrierTaskContext):
            raise PySparkRuntimeError(
                "This code is not in a barrier stage. Run it through `rdd.barrier().mapPartitions(...)`.",
                errorClass="NOT_IN_BARRIER_STAGE",
                messageParameters={},
            )
        return context

    def barrier(self) -> None:
        """Returns when every task of the stage has called it."""
        self._meet("barrier", "")

    def allGather(self, message: str = "") -> list[str]:
        """Like `barrier`, and returns every task's message in partition order."""
        if not isinstance(message, str):
            raise TypeError(f"allGather's message must be a str, and this is a {type(message).__name__}.")
        return list(self._meet("allGather", message))

    def getTaskInfos(self) -> list[BarrierTaskInfo]:
        """The stage's tasks, in partition order."""
        return [BarrierTaskInfo(host) for host in self._hosts]

    def _meet(self, call: Literal["barrier", "allGather"], message: str) -> tuple[str, ...]:
        task = running_task()
        if task is None or task.context is not self:
            raise PySparkRuntimeError(
                f"`{call}` works only on the context that `BarrierTaskContext.get()` gave the running task.",
                errorClass="CALL_BEFORE_INITIALIZE",
                messageParameters={"func_name": call, "object": "BarrierTaskContext"},
            )
        return task.barrier(call, message)


def _context_of(task: RunningTask) -> TaskContext:
    if isinstance(task.context, TaskContext):
        return task.context
    context = task.context = object.__new__(BarrierTaskContext if task.barrier_hosts else TaskContext)
    context._info = task.info
    context._properties = task.properties
    if task.allotment is not None:
        context._allotment = task.allotment
    if isinstance(context, BarrierTaskContext):
        context._hosts = task.barrier_hosts
    return context
