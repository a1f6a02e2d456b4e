"""The settings and the executors of a replay: those of the log, with the user's changes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from itertools import cycle, islice

from msgspec import Struct

from emberline.config import scheduling
from emberline.config.cluster import EXECUTOR_MEMORY
from emberline.config.parsers import integer
from emberline.config.setting import Settings
from emberline.config.storage import MEMORY_FRACTION
from emberline.errors import SettingError
from emberline.insight.analysis.slots import Slots
from emberline.insight.records import Application, Executor

EXECUTORS_KEY = "spark.executor.instances"
_MOST_EXECUTORS = 100_000
_SPARK_RESERVED_BYTES = 300 * 1024**2
_MODELLED = {EXECUTORS_KEY} | {
    setting.key
    for setting in (
        scheduling.LOCALITY_WAIT,
        scheduling.LOCALITY_WAIT_PROCESS,
        scheduling.LOCALITY_WAIT_NODE,
        scheduling.LOCALITY_WAIT_RACK,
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
    if not app.is_emberline:
        values.setdefault(scheduling.LOCALITY_WAIT.key, "3s")
    return Settings(values | {scheduling.NETWORK_TIMEOUT.key: "100000d"})


def machines_of(app: Application, changes: Mapping[str, str]) -> list[Machine]:
    recorded = _at_peak(app)
    count = _executor_count(changes) or len(recorded)
    before, after = settings_of(app, {}), settings_of(app, changes)
    own_hosts = len({executor.host for executor in recorded}) == len(recorded) > 1
    slots, machines = Slots(app), []
    for index, executor in enumerate(islice(cycle(recorded), count)):
        host = f"{executor.host}+{index}" if own_hosts and index >= len(recorded) else executor.host
        cache_bytes = _cache_bytes(app, executor, before, after, share=1 if own_hosts else len(recorded) / count)
        machines.append(Machine(host, executor.rack, max(1, slots.of(executor)), cache_bytes, executor.added))
    return machines


def _executor_count(changes: Mapping[str, str]) -> int | None:
    if not (text := changes.get(EXECUTORS_KEY)):
        return None
    try:
        count = integer(1)(text)
    except ValueError as error:
        raise SettingError(f"{EXECUTORS_KEY} cannot be {text!r}: {error}.") from None
    if count > _MOST_EXECUTORS:
        raise SettingError(f"A replay takes at most {_MOST_EXECUTORS:,} executors, not {count:,}.")
    return count


def _at_peak(app: Application) -> list[Executor]:
    """The executors at the moment when there were most, one from each host in turn."""
    used = {task.executor_id for task in app.tasks.values()}
    executors = [executor for executor in app.executors.values() if executor.cores or executor.id in used]
    if not executors:
        return [Executor("unknown", "unknown", 0.0)]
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
