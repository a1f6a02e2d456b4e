"""The settings and the executors of a replay: those of the log, with the user's changes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from emberline.config import scheduling
from emberline.config.cluster import EXECUTOR_MEMORY
from emberline.config.parsers import integer
from emberline.config.setting import Setting, Settings
from emberline.config.storage import MEMORY_FRACTION
from emberline.errors import SettingError
from emberline.events.values import ExecutorLostFailure
from emberline.insight.analysis.slots import Slots, task_cpus
from emberline.insight.records import Application, Executor
from emberline.insight.whatif.presence import workers

EXECUTORS_KEY = "spark.executor.instances"
CORES_KEY = "spark.executor.cores"
PARTITIONS_KEY = "spark.sql.shuffle.partitions"
_MOST = {EXECUTORS_KEY: 100_000, CORES_KEY: 1024, PARTITIONS_KEY: 100_000}
_MOST_SLOTS = 200_000
_HALF_A_REVIVE_S = 0.5  # Spark notices that a wait has run out only at its next offer, and makes one each second
_WAITS: tuple[Setting[Any], ...] = (
    scheduling.LOCALITY_WAIT,
    scheduling.LOCALITY_WAIT_PROCESS,
    scheduling.LOCALITY_WAIT_NODE,
    scheduling.LOCALITY_WAIT_RACK,
)
_SPARK_RESERVED_BYTES = 300 * 1024**2
_MODELLED = set(_MOST) | {
    setting.key
    for setting in (
        *_WAITS,
        scheduling.LOCALITY_LEGACY_RESET,
        scheduling.LOCALITY_PATIENCE,
        scheduling.REDUCE_LOCALITY,
        scheduling.SCHEDULER_MODE,
        scheduling.ALLOCATION_FILE,
        scheduling.SPECULATION,
        scheduling.SPECULATION_INTERVAL,
        scheduling.SPECULATION_MIN_RUNTIME,
        scheduling.SPECULATION_QUANTILE,
        scheduling.SPECULATION_MULTIPLIER,
        scheduling.SPECULATION_THRESHOLD,
        EXECUTOR_MEMORY,
        MEMORY_FRACTION,
    )
}


class Machine(Struct, frozen=True):
    """One executor. Spark's have several slots, which share its cache."""

    host: str
    rack: str | None
    slots: int
    cache_bytes: float
    added: float  # by the log's clock
    removed: float | None = None
    profile_id: int = 0
    dies: bool = False  # it was removed under running tasks


def can_model(key: str) -> bool:
    return key in _MODELLED


def lacks_pool_file(app: Application) -> bool:
    path = app.properties.get(scheduling.ALLOCATION_FILE.key)
    return path is not None and not os.path.isfile(path.removeprefix("file://").removeprefix("file:"))


def settings_of(app: Application, changes: Mapping[str, str]) -> Settings:
    """An empty value unsets its key."""
    for key in changes:
        if not can_model(key):
            raise SettingError(f"A replay cannot model {key}. It can model: {', '.join(sorted(_MODELLED))}.")
    values = {key: value for key, value in app.properties.items() if can_model(key)}
    if lacks_pool_file(app):
        del values[scheduling.ALLOCATION_FILE.key]
    values = {key: value for key, value in {**values, **changes}.items() if value}
    values = {key: value for key, value in values.items() if key not in _MOST}
    if not app.is_emberline:
        values.setdefault(scheduling.LOCALITY_WAIT.key, "3s")
        given = Settings(values)
        for wait in _WAITS:
            if wait.key in values and (wait_s := given[wait]):
                values[wait.key] = f"{wait_s + _HALF_A_REVIVE_S}s"
    if app.version < (4, 0):
        values = {scheduling.SPECULATION_QUANTILE.key: "0.75", scheduling.SPECULATION_MULTIPLIER.key: "1.5"} | values
    return Settings(values | {scheduling.NETWORK_TIMEOUT.key: "100000d"})


def machines_of(app: Application, changes: Mapping[str, str]) -> list[Machine]:
    """The log's executors, which come and go as they did. Another number of them are like its largest set, and stay."""
    count, cores = count_in(changes, EXECUTORS_KEY), count_in(changes, CORES_KEY)
    if cores and cores < task_cpus(app):
        raise SettingError(f"{CORES_KEY} cannot be {cores}: each of this run's tasks takes {task_cpus(app)} cores.")
    recorded = _at_peak(app) if count else workers(app)
    before, after = settings_of(app, {}), settings_of(app, changes)
    own_hosts = len({executor.host for executor in recorded}) == len(recorded) > 1
    died = {task.executor_id for task in app.tasks.values() if isinstance(task.reason, ExecutorLostFailure)}
    slots, machines = Slots(app), []
    for index, executor in enumerate(islice(cycle(recorded), count or len(recorded))):
        host = f"{executor.host}+{index}" if own_hosts and index >= len(recorded) else executor.host
        share = len(recorded) / count if count and not own_hosts else 1
        machine = Machine(
            host,
            executor.rack,
            max(1, slots.of(replace(executor, cores=cores) if cores else executor)),
            _cache_bytes(app, executor, before, after, share),
            executor.added,
        )
        if not count:
            machine = replace(
                machine, removed=executor.removed, profile_id=executor.profile_id, dies=executor.id in died
            )
        machines.append(machine)
    if sum(machine.slots for machine in machines) > _MOST_SLOTS:
        raise SettingError(f"A replay takes at most {_MOST_SLOTS:,} cores in all. Ask for fewer.")
    return machines


def executor_count(app: Application, changes: Mapping[str, str]) -> int:
    """The most that a replay has at once."""
    return count_in(changes, EXECUTORS_KEY) or len(_at_peak(app))


def count_in(changes: Mapping[str, str], key: str) -> int | None:
    if not (text := changes.get(key)):
        return None
    try:
        count = integer(1)(text)
    except ValueError as error:
        raise SettingError(f"{key} cannot be {text!r}: {error}.") from None
    if count > _MOST[key]:
        raise SettingError(f"In a replay, {key} is at most {_MOST[key]:,}, not {count:,}.")
    return count


def _at_peak(app: Application) -> list[Executor]:
    """The executors at the moment when there were most, one from each host in turn."""
    executors = workers(app)
    steps = sorted([(e.added, 1) for e in executors] + [(e.removed, -1) for e in executors if e.removed is not None])
    alive = most = 0
    peak = 0.0
    for time, step in steps:
        alive += step
        if alive > most:
            most, peak = alive, time
    present = [e for e in executors if e.added <= peak and (e.removed is None or e.removed > peak)] or executors
    on_host: Counter[str] = Counter()
    turns = {}
    for executor in present:
        on_host[executor.host] += 1
        turns[executor.id] = on_host[executor.host]
    return sorted(present, key=lambda executor: turns[executor.id])


def _cache_bytes(app: Application, executor: Executor, before: Settings, after: Settings, share: float) -> float:
    """The log gives the pool that may hold blocks. By default, Emberline's executors share a host's memory."""
    if not executor.max_memory_bytes:
        return float("inf")
    if app.is_emberline:
        recorded = executor.max_memory_bytes / (before[MEMORY_FRACTION] or 1)
        return (after[EXECUTOR_MEMORY] or recorded * share) * after[MEMORY_FRACTION]

    def pool(settings: Settings) -> float:
        return max(1.0, ((settings[EXECUTOR_MEMORY] or 1024**3) - _SPARK_RESERVED_BYTES) * settings[MEMORY_FRACTION])

    return executor.max_memory_bytes * pool(after) / pool(before)
