"""What to do when memory ran out, which depends on whose memory it was."""

from __future__ import annotations

import re

from emberline.insight.analysis.setup import MIB
from emberline.insight.doctor.advice import Advice, memory_value, more_heap, power_of_two_below, size_value, spelled
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.partitioning import more_partitions
from emberline.insight.records import Stage

_DEVICE_MEMORY = re.compile(r"(?i)Gpu\w*OOM|GPU OutOfMemory|CUDA.{0,20}out of memory|cudaErrorMemoryAlloc|\bRMM\b")
_BEYOND_THE_HEAP = re.compile(
    r"(?i)OOMKilled|memory limits|memoryOverhead|direct (buffer )?memory|(?<!OutOf)MemoryError"
)
_OUT_OF_MEMORY = re.compile(r"(?i)OutOfMemory|MemoryError|out of memory|\bOOM\b|OOMKilled|memory limits|code:? 52\b")


def fix_for_memory(case: Case, text: str, stage: Stage | None) -> Advice | None:
    """Which memory ran out decides the remedy: a device's, the container's, or the heap."""
    setup = case.setup(stage)
    if _DEVICE_MEMORY.search(text):
        return _fix_for_gpu(case, stage)
    if not _OUT_OF_MEMORY.search(text) and not _BEYOND_THE_HEAP.search(text):
        return None
    settings = more_heap(setup)
    if _BEYOND_THE_HEAP.search(text) and not case.app.is_emberline:
        key, overhead = setup.overhead
        settings = (
            {key: memory_value(max(2 * overhead, 1024 * MIB))} if setup.master.startswith(("yarn", "k8s")) else {}
        )
    split = more_partitions(case.app, stage, 4 * stage.num_tasks).text if stage else "Use more partitions."
    if not settings:
        return Advice(f"Memory ran out outside the JVM's heap, so give each task less to hold. {split}")
    return Advice(f"Set {spelled(settings)}, or give each task less to hold. {split}", settings)


def _fix_for_gpu(case: Case, stage: Stage | None) -> Advice:
    setup, settings = case.setup(stage), {}
    sharing, split = "spark.rapids.sql.concurrentGpuTasks", "spark.sql.files.maxPartitionBytes"
    if setup.count(sharing, 1) > 1:
        settings[sharing] = str(setup.count(sharing, 1) // 2)
    largest = max((task.metrics.input_bytes for task in stage.tasks), default=0) if stage else 0
    if setup.is_sql and largest > 128 * MIB:
        settings[split] = size_value(power_of_two_below(min(largest, setup.size(split, 128 * MIB)) / 4))
    share = "spark.rapids.memory.gpu.allocFraction"
    limit = f" The pool was limited by {share}={setup.text(share)}." if setup.number(share, 1) < 0.5 else ""
    how = f"set {spelled(settings)}" if settings else "use smaller batches, or run fewer tasks on each GPU"
    return Advice(f"It is the GPU's memory that ran out. Put less on it at once: {how}.{limit}", settings)
