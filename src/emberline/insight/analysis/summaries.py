"""Figures over many records, which the pages and the REST API both show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from emberline.events import values
from emberline.events.values import Level
from emberline.insight.records import Application, Block, BlockEvent, Metrics, Rdd, Stage, Task, TaskCounts
from emberline.insight.status.tasks import add_metrics


def quantiles(values: Iterable[float], fractions: Sequence[float]) -> list[float]:
    """Spark's quantiles, which pick a value and never interpolate. There must be a value."""
    ordered = sorted(values)
    return [ordered[min(int(fraction * len(ordered)), len(ordered) - 1)] for fraction in fractions]


class ExecutorShare(TaskCounts):
    """What one executor did in one stage attempt."""

    task_s: float = 0.0
    totals: Metrics = field(default_factory=Metrics)


def executor_shares(tasks: Iterable[Task]) -> dict[str, ExecutorShare]:
    shares: dict[str, ExecutorShare] = {}
    for task in tasks:
        share = shares.get(task.executor_id) or shares.setdefault(task.executor_id, ExecutorShare())
        status = task.status
        share.succeeded += status == "SUCCESS"
        share.failed += status == "FAILED" or task.resubmitted
        share.resubmitted += task.resubmitted
        share.killed += status == "KILLED"
        share.task_s += task.duration_s
        add_metrics(task.metrics, share.totals)
    return {executor_id: shares[executor_id] for executor_id in sorted(shares, key=executor_order)}


class ExecutionTotal(values.Execution):
    """The tasks that executed one run of ops in the same way, with their figures summed."""

    tasks: int = 0


def execution_totals(tasks: Iterable[Task]) -> list[ExecutionTotal]:
    totals: dict[tuple[str, ...], ExecutionTotal] = {}
    for task in tasks:
        for each in task.metrics.executions:
            key = each.engine, each.ops, each.reason, each.blocker
            total = totals.get(key) or totals.setdefault(key, ExecutionTotal(*key[:3], blocker=each.blocker))
            total.tasks += 1
            total.compile_s += each.compile_s
            total.handed_back += each.handed_back
            total.compiled += each.compiled
    return list(totals.values())


def executor_order(executor_id: str) -> tuple[bool, int, str]:
    """A sort key that puts the driver first, and 2 before 10."""
    return executor_id != "driver", len(executor_id), executor_id


def is_excluded(app: Application, executor_id: str, stage: Stage | None = None) -> bool:
    key = stage and stage.key
    return any(found.executor_id == executor_id and found.stage == key for found in app.exclusions)


class StoredRdd(Struct):
    """A persisted RDD with every block of it that was ever reported, by partition."""

    rdd: Rdd
    blocks: dict[int, Block] = {}

    @property
    def copies(self) -> list[BlockEvent]:
        return [copy for block in self.blocks.values() for copy in block.holders.values()]

    @property
    def cached_partitions(self) -> int:
        return sum(bool(block.holders) for block in self.blocks.values())

    @property
    def memory_bytes(self) -> int:
        return sum(copy.memory_bytes for copy in self.copies)

    @property
    def disk_bytes(self) -> int:
        return sum(copy.disk_bytes for copy in self.copies)

    @property
    def evictions(self) -> int:
        return sum(event.cause == "evicted" for block in self.blocks.values() for event in block.history)


def stored_rdds(app: Application) -> dict[int, StoredRdd]:
    """Every RDD that is or was persisted, by id."""
    stored = {rdd.id: StoredRdd(rdd) for rdd in app.rdds.values() if rdd.level}
    for rdd_id, partition, block in sorted(app.rdd_blocks(), key=lambda found: found[:2]):
        if rdd_id not in stored:
            stored[rdd_id] = StoredRdd(app.rdds.get(rdd_id) or Rdd(rdd_id, f"RDD {rdd_id}", 0))
        stored[rdd_id].blocks[partition] = block
    return dict(sorted(stored.items()))


def level_words(level: Level | None) -> str:
    """A storage level as Spark describes it."""
    level = level or Level(use_disk=False, use_memory=False)
    memory = "Memory (off heap) " if level.use_off_heap else "Memory "
    form = "Deserialized" if level.deserialized else "Serialized"
    return f"{'Disk ' * level.use_disk}{memory * level.use_memory}{form} {level.replication}x Replicated"


def end_message(task: Task) -> str | None:
    """Why a task did not succeed, with its traceback if it has one."""
    match task.reason:
        case values.ExceptionFailure(class_name=name, description=description, traceback=traceback):
            summary = description if description.startswith(name) else f"{name}: {description}"
            is_whole = traceback.startswith(name) and description in traceback  # as a JVM writes it
            return traceback if is_whole else f"{summary}\n{traceback}".strip()
        case values.FetchFailed(shuffle_id=shuffle, map_index=index, executor_id=writer, message=message):
            return f"FetchFailed: output {index} of shuffle {shuffle}, from executor {writer or 'unknown'}\n{message}"
        case values.ExecutorLostFailure(executor_id=executor, reason=reason):
            return f"ExecutorLostFailure: executor {executor} was lost ({reason})"
        case values.TaskKilled(reason=reason):
            return f"TaskKilled: {reason}"
        case values.CommitDenied():
            return "TaskCommitDenied: another attempt holds the right to commit this partition"
        case values.ResultLost():
            return "TaskResultLost: its result could not be fetched"
    return None
