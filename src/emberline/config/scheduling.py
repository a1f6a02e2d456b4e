"""Settings of where and when tasks run, and of what happens when they fail."""

import math

from emberline.config.parsers import boolean, choice, integer, number, seconds, size
from emberline.config.setting import Setting

_period = seconds(minimum=0.001)
_period_ms = seconds("ms", minimum=0.001)

# Failures
TASK_MAX_FAILURES = Setting(
    "spark.task.maxFailures", integer(1), 4, "Failures of one task that fail its job. `local` masters do not read it."
)
STAGE_MAX_CONSECUTIVE_ATTEMPTS = Setting(
    "spark.stage.maxConsecutiveAttempts", integer(1), 4, "Failed attempts of a stage in a row that fail its jobs."
)
STAGE_MAX_ATTEMPTS = Setting(
    "spark.stage.maxAttempts", integer(1), 2**31 - 1, "Attempts of a stage in all.", shown="no limit"
)
IGNORE_DECOMMISSION_FETCH_FAILURE = Setting(
    "spark.stage.ignoreDecommissionFetchFailure",
    boolean,
    True,
    "A failed fetch from a decommissioned executor does not count against the stage.",
)
UNREGISTER_OUTPUT_ON_HOST = Setting(
    "spark.files.fetchFailure.unRegisterOutputOnHost",
    boolean,
    False,
    "Drop a whole host's map outputs at a stage's first fetch failure, not only from its second failed attempt on.",
)
NETWORK_TIMEOUT = Setting("spark.network.timeout", _period, 120.0, "Silence that loses an executor.", shown="120s")
MAX_RESULT_SIZE = Setting(
    "spark.driver.maxResultSize", size(), 1024**3, "Cap on the summed results of one job; 0 is no cap.", shown="1g"
)
PROACTIVE_REPLICATION = Setting(
    "spark.storage.replication.proactive", boolean, True, "Copy a block again when one of its holders is lost."
)

# Locality
LOCALITY_WAIT = Setting(
    "spark.locality.wait",
    seconds("ms"),
    3.0,
    "Wait at each locality level. Setting any `spark.locality.wait*` key replaces cost-based waiting by Spark's rule.",
    shown="cost-based",
)


def _level_wait(level: str) -> Setting[float | None]:
    doc = f"Wait for a {level}-local place, under Spark's rule."
    return Setting(f"spark.locality.wait.{level}", seconds("ms"), None, doc, shown="spark.locality.wait, or 3s")


LOCALITY_WAIT_PROCESS = _level_wait("process")
LOCALITY_WAIT_NODE = _level_wait("node")
LOCALITY_WAIT_RACK = _level_wait("rack")
LOCALITY_LEGACY_RESET = Setting(
    "spark.locality.wait.legacyResetOnTaskLaunch", boolean, False, "Restart the wait at every launch, as Spark 3.0 did."
)
LOCALITY_PATIENCE = Setting(
    "spark.emberline.locality.patience",
    seconds("ms"),
    0.1,
    "Cost-based waiting moves a task away from its data only to save at least this much.",
    shown="100ms",
)
REDUCE_LOCALITY = Setting(
    "spark.shuffle.reduceLocality.enabled", boolean, True, "Reduce tasks prefer hosts with a fifth of their input."
)
REVIVE_INTERVAL = Setting(
    "spark.scheduler.revive.interval",
    _period_ms,
    1.0,
    "Longest time before a declined executor is offered again.",
    shown="1s",
)

# Sharing
SCHEDULER_MODE = Setting("spark.scheduler.mode", choice("FIFO", "FAIR"), "FIFO", "How jobs share the executors.")
ALLOCATION_FILE: Setting[str | None] = Setting(
    "spark.scheduler.allocation.file", str, None, "XML file that declares the FAIR pools."
)

# Speculation
SPECULATION = Setting("spark.speculation", boolean, False, "Run second copies of slow tasks on other hosts.")
SPECULATION_INTERVAL = Setting(
    "spark.speculation.interval", _period_ms, 0.1, "How often to look for slow tasks.", shown="100ms"
)
SPECULATION_MIN_RUNTIME = Setting(
    "spark.speculation.minTaskRuntime", seconds("ms"), 0.1, "A task that has run less is never slow.", shown="100ms"
)
SPECULATION_QUANTILE = Setting(
    "spark.speculation.quantile", number(0, 1), 0.9, "Share of a stage's tasks that must have finished first."
)
SPECULATION_MULTIPLIER = Setting(
    "spark.speculation.multiplier", number(), 3.0, "A task is slow after this many times the median."
)
SPECULATION_THRESHOLD: Setting[float | None] = Setting(
    "spark.speculation.task.duration.threshold",
    seconds("ms"),
    None,
    "Fixed time after which a task is slow, in stages with no more tasks than one host has executors.",
)

# Exclusion
EXCLUDE = Setting("spark.excludeOnFailure.enabled", boolean, False, "Keep tasks away from where tasks have failed.")


def _exclude_scope(scope: str, doc: str) -> Setting[bool | None]:
    return Setting(f"spark.excludeOnFailure.{scope}.enabled", boolean, None, doc, shown=EXCLUDE.key)


def _exclude_limit(name: str, default: int, doc: str) -> Setting[int]:
    return Setting(f"spark.excludeOnFailure.{name}", integer(1), default, doc)


EXCLUDE_IN_STAGE = _exclude_scope("taskAndStage", "Exclude for one task or one stage attempt.")
EXCLUDE_IN_APPLICATION = _exclude_scope("application", "Exclude for the whole application.")
TASK_ATTEMPTS_PER_EXECUTOR = _exclude_limit(
    "task.maxTaskAttemptsPerExecutor", 1, "Failures that bar a task from an executor."
)
TASK_ATTEMPTS_PER_HOST = _exclude_limit("task.maxTaskAttemptsPerNode", 2, "Failures that bar a task from a host.")
STAGE_TASKS_PER_EXECUTOR = _exclude_limit(
    "stage.maxFailedTasksPerExecutor", 2, "Different failed tasks that bar an executor from a stage."
)
STAGE_EXECUTORS_PER_HOST = _exclude_limit(
    "stage.maxFailedExecutorsPerNode", 2, "Barred executors that bar their host from a stage."
)
APPLICATION_TASKS_PER_EXECUTOR = _exclude_limit(
    "application.maxFailedTasksPerExecutor", 2, "Failed tasks of successful stages that bar an executor altogether."
)
APPLICATION_EXECUTORS_PER_HOST = _exclude_limit(
    "application.maxFailedExecutorsPerNode", 2, "Barred executors that bar their host altogether."
)
EXCLUDE_TIMEOUT = Setting(
    "spark.excludeOnFailure.timeout", _period_ms, 3600.0, "Life of an application-wide bar.", shown="1h"
)
KILL_EXCLUDED = Setting(
    "spark.excludeOnFailure.killExcludedExecutors", boolean, False, "Replace an executor that is barred altogether."
)
EXCLUDE_ON_FETCH_FAILURE = Setting(
    "spark.excludeOnFailure.application.fetchFailure.enabled", boolean, False, "Bar a host after one failed fetch."
)
UNSCHEDULABLE_TIMEOUT = Setting(
    "spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout",
    seconds(),
    120.0,
    "How long a task that is barred everywhere waits for a new executor.",
    shown="120s",
)

# Barrier stages
BARRIER_SYNC_TIMEOUT = Setting(
    "spark.barrier.sync.timeout", _period, 365 * 86400.0, "Longest wait inside one barrier call.", shown="365d"
)
BARRIER_CHECK_INTERVAL = Setting(
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval",
    _period,
    15.0,
    "Pause between checks that a barrier stage has enough executors.",
    shown="15s",
)
BARRIER_MAX_CHECKS = Setting(
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures", integer(), 40, "Failed checks that fail the job."
)

# Dynamic allocation and decommissioning
DYNAMIC_ALLOCATION = Setting(
    "spark.dynamicAllocation.enabled", boolean, False, "On Ray, grow under backlog and release idle hosts."
)
MIN_EXECUTORS = Setting("spark.dynamicAllocation.minExecutors", integer(), 0, "Fewest executors to keep.")
INITIAL_EXECUTORS = Setting(
    "spark.dynamicAllocation.initialExecutors", integer(), 0, "Executors to start with.", shown="the minimum"
)
MAX_EXECUTORS = Setting(
    "spark.dynamicAllocation.maxExecutors", integer(1), 2**31 - 1, "Most executors to ask for.", shown="no limit"
)
ALLOCATION_RATIO = Setting(
    "spark.dynamicAllocation.executorAllocationRatio", number(0.001, 1), 1.0, "Executors wanted per unfinished task."
)
BACKLOG_TIMEOUT = Setting(
    "spark.dynamicAllocation.schedulerBacklogTimeout", _period, 1.0, "Backlog before the first request.", shown="1s"
)
SUSTAINED_BACKLOG_TIMEOUT: Setting[float | None] = Setting(
    "spark.dynamicAllocation.sustainedSchedulerBacklogTimeout",
    _period,
    None,
    "Backlog before each later request.",
    shown=BACKLOG_TIMEOUT.key,
)
IDLE_TIMEOUT = Setting(
    "spark.dynamicAllocation.executorIdleTimeout", seconds(), 60.0, "Idle time that releases a host.", shown="60s"
)
CACHED_IDLE_TIMEOUT = Setting(
    "spark.dynamicAllocation.cachedExecutorIdleTimeout",
    seconds(),
    math.inf,
    "The same, for a host that holds cached blocks.",
    shown="never",
)
SHUFFLE_IDLE_TIMEOUT = Setting(
    "spark.dynamicAllocation.shuffleTracking.timeout",
    seconds("ms"),
    math.inf,
    "The same, for a host that holds map outputs which no running job needs.",
    shown="never",
)
MIGRATE_BLOCKS = Setting(
    "spark.storage.decommission.rddBlocks.enabled", boolean, True, "Move cached blocks off a decommissioned executor."
)
MIGRATE_SHUFFLES = Setting(
    "spark.storage.decommission.shuffleBlocks.enabled", boolean, True, "Move map outputs off a decommissioned host."
)
MIGRATION_MAX_FAILURES = Setting(
    "spark.storage.decommission.maxReplicationFailuresPerBlock",
    integer(1),
    3,
    "Tries to move a block or map output before it is left to be recomputed.",
)
MIGRATION_INTERVAL = Setting(
    "spark.storage.decommission.replicationReattemptInterval", _period_ms, 30.0, "Pause between tries.", shown="30s"
)
DECOMMISSION_KILL_INTERVAL: Setting[float | None] = Setting(
    "spark.executor.decommission.killInterval",
    seconds(),
    None,
    "Expected life of a decommissioned executor; speculation copies the tasks that would not finish in it.",
)
