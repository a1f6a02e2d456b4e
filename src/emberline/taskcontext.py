"""The names of `pyspark.taskcontext`."""

from emberline.api.tasks.task_context import BarrierTaskContext, BarrierTaskInfo, TaskContext

__all__ = ["BarrierTaskContext", "BarrierTaskInfo", "TaskContext"]
