"""Applications, executors, storage and the environment as Spark's REST API spells them."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from emberline.events.schema import ResourceProfileAdded, ms
from emberline.events.values import Level
from emberline.insight.analysis.slots import task_cpus
from emberline.insight.analysis.summaries import StoredRdd, level_words
from emberline.insight.records import Application, Block, Executor
from emberline.ui.catalog import Listing
from emberline.ui.rest.units import Json, date, known, peak_metrics

_NO_END = -0.001  # Spark's end time of an application that has none
_RUNTIME = {"Java Version": "javaVersion", "Java Home": "javaHome", "Scala Version": "scalaVersion"}
_SECTIONS = {
    "Spark Properties": "sparkProperties",
    "Hadoop Properties": "hadoopProperties",
    "System Properties": "systemProperties",
    "Metrics Properties": "metricsProperties",
    "Classpath Entries": "classpathEntries",
}


def application(attempts: list[Listing]) -> Json:
    app = attempts[0].outline
    return {"id": app.id, "name": app.name, "attempts": [attempt(listing) for listing in attempts]}


def attempt(listing: Listing) -> Json:
    app = listing.outline
    return known(
        {
            "attemptId": app.attempt_id,
            "startTime": date(app.started),
            "endTime": date(app.ended or _NO_END),
            "lastUpdated": date(listing.updated),
            "duration": ms(app.ended) - ms(app.started) if app.ended else 0,
            "sparkUser": app.user,
            "completed": app.ended is not None,
            "exitCode": app.exit_code,
            "appSparkVersion": app.spark_version,
            "startTimeEpoch": ms(app.started),
            "endTimeEpoch": ms(app.ended or _NO_END),
            "lastUpdatedEpoch": ms(listing.updated),
        }
    )


def executors(app: Application, now: float) -> list[Json]:
    return [_executor(app, executor, now) for _, executor in sorted(app.executors.items())]


def _executor(app: Application, executor: Executor, now: float) -> Json:
    tally, totals = executor.tally, executor.totals
    stages = (
        app.stages.get(found.stage) for found in app.exclusions if found.stage and found.executor_id == executor.id
    )
    in_stages = sorted({stage.id for stage in stages if stage and stage.completed is None})
    peaks = executor.peaks.as_dict()
    has_peaks = peaks or (executor.task_s and not app.is_emberline)
    return known(
        {
            "id": executor.id,
            "hostPort": _address(executor),
            "isActive": executor.removed is None,
            "rddBlocks": executor.rdd_blocks,
            "memoryUsed": executor.rest_memory_bytes,
            "diskUsed": executor.disk_bytes,
            "totalCores": executor.cores,
            "maxTasks": executor.cores // task_cpus(app, executor.profile_id),
            "activeTasks": tally.active,
            "failedTasks": tally.failed,
            "completedTasks": tally.succeeded,
            "totalTasks": tally.active + tally.succeeded + tally.failed + tally.killed,
            "totalDuration": ms(now - app.started if executor.id == "driver" else executor.task_s),
            "totalGCTime": peaks.get("TotalGCTime", 0) if executor.id == "driver" else ms(totals.gc_s),
            "totalInputBytes": totals.input_bytes,
            "totalShuffleRead": totals.shuffle_read_bytes,
            "totalShuffleWrite": totals.shuffle_write_bytes,
            "maxMemory": executor.max_memory_bytes,
            "addTime": date(executor.added),
            "removeTime": date(executor.removed),
            "removeReason": executor.removed_reason,
            "executorLogs": executor.log_urls,
            "memoryMetrics": _storage_memory(executor),
            "peakMemoryMetrics": peak_metrics(peaks) if has_peaks else None,
            "attributes": executor.attributes,
            "resources": executor.resources,
            "resourceProfileId": executor.profile_id,
            **dict.fromkeys(("isBlacklisted", "isExcluded"), executor.is_excluded),
            **dict.fromkeys(("blacklistedInStages", "excludedInStages"), in_stages),
        }
    )


def _storage_memory(executor: Executor) -> Json | None:
    if executor.max_off_heap_bytes is None:
        return None
    return {
        "usedOnHeapStorageMemory": executor.rest_memory_bytes - executor.off_heap_bytes,
        "usedOffHeapStorageMemory": executor.off_heap_bytes,
        "totalOnHeapStorageMemory": executor.max_memory_bytes - executor.max_off_heap_bytes,
        "totalOffHeapStorageMemory": executor.max_off_heap_bytes,
    }


def _address(executor: Executor) -> str:
    return executor.host if executor.port is None else f"{executor.host}:{executor.port}"


def stored_rdd(app: Application, stored: StoredRdd) -> Json:
    memory: Counter[str] = Counter()
    disk: Counter[str] = Counter()
    off_heap: Counter[str] = Counter()
    for copy in stored.copies:
        memory[copy.executor_id] += copy.memory_bytes
        disk[copy.executor_id] += copy.disk_bytes
        off_heap[copy.executor_id] += copy.memory_bytes * copy.is_off_heap
    return {
        "id": stored.rdd.id,
        "name": stored.rdd.name,
        "numPartitions": stored.rdd.num_partitions,
        "numCachedPartitions": stored.cached_partitions,
        "storageLevel": level_words(stored.rdd.level),
        "memoryUsed": memory.total(),
        "diskUsed": disk.total(),
        "dataDistribution": [_share(app.executors[name], memory[name], disk[name], off_heap[name]) for name in memory],
        "partitions": [_partition(block, stored.rdd.level) for block in stored.blocks.values() if block.holders],
    }


def _share(executor: Executor, memory_bytes: int, disk_bytes: int, off_heap_bytes: int) -> Json:
    remaining = executor.max_memory_bytes - executor.rest_memory_at_last_cache_change
    off_heap_remaining = (executor.max_off_heap_bytes or 0) - executor.off_heap_bytes
    return {
        "address": _address(executor),
        "memoryUsed": memory_bytes,
        "memoryRemaining": remaining,
        "diskUsed": disk_bytes,
        "onHeapMemoryUsed": memory_bytes - off_heap_bytes,
        "offHeapMemoryUsed": off_heap_bytes,
        "onHeapMemoryRemaining": remaining - off_heap_remaining,
        "offHeapMemoryRemaining": off_heap_remaining,
    }


def _partition(block: Block, level: Level | None) -> Json:
    memory = sum(copy.memory_bytes for copy in block.holders.values())
    disk = sum(copy.disk_bytes for copy in block.holders.values())
    held = replace(level or Level(False, False), use_memory=memory > 0, use_disk=disk > 0)
    return {
        "blockName": block.name,
        "storageLevel": level_words(replace(held, replication=len(block.holders))),
        "memoryUsed": memory,
        "diskUsed": disk,
        "executors": list(block.holders),
    }


def environment(app: Application) -> Json:
    runtime = app.environment.get("JVM Information", {})
    return {
        "runtime": known({field: runtime.get(key) for key, field in _RUNTIME.items()}),
        **{field: sorted(app.environment.get(section, {}).items()) for section, field in _SECTIONS.items()},
        "resourceProfiles": [_profile(profile) for profile in app.profiles.values()],
    }


def _profile(profile: ResourceProfileAdded) -> Json:
    return {
        "id": profile.profile_id,
        "executorResources": {
            name: {
                "resourceName": name,
                "amount": int(request.amount),
                "discoveryScript": request.discovery_script,
                "vendor": request.vendor,
            }
            for name, request in profile.executor_resource_requests.items()
        },
        "taskResources": {
            name: {"resourceName": name, "amount": request.amount}
            for name, request in profile.task_resource_requests.items()
        },
    }
