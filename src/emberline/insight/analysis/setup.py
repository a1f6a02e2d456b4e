"""The settings that were in force for an application, or for one of its stages."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import TypeVar

from emberline.config import parsers
from emberline.insight.analysis.operators import is_sql
from emberline.insight.records import Application, Stage

T = TypeVar("T")

MIB, GIB = 1024**2, 1024**3
ADAPTIVE = "spark.sql.adaptive.enabled"
SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
OVERHEAD = "spark.executor.memoryOverhead"


class Setup:
    """A value that is unset, or that cannot be parsed, is taken to be the default."""

    def __init__(self, app: Application, stage: Stage | None = None) -> None:
        self._app = app
        self._query = app.query_of(stage) if stage else None
        of_jobs = [app.jobs[i].settings for i in stage.job_ids[:1] if i in app.jobs] if stage else []
        self._values = ChainMap(*of_jobs, self._query.settings if self._query else {}, app.properties)
        self.is_sql = stage is not None and is_sql(app, stage)
        self.master = self.text("spark.master")
        self.is_local = self.master.partition("[")[0] == "local"
        self.is_dynamic = not self.is_local and self.flag("spark.dynamicAllocation.enabled", False)

    def text(self, key: str) -> str:
        return self._values.get(key, "").strip()

    def flag(self, key: str, default: bool) -> bool:
        return self._parsed(key, parsers.boolean, default)

    def count(self, key: str, default: int) -> int:
        return min(self._parsed(key, parsers.integer(), default), 2**31)

    def number(self, key: str, default: float) -> float:
        return self._parsed(key, parsers.number(0, 1e18), default)

    def size(self, key: str, default: int, bare_unit: str = "b") -> int:
        return min(self._parsed(key, parsers.size(bare_unit), default), 2**63)

    def seconds(self, key: str, default: float, bare_unit: str = "s") -> float:
        return self._parsed(key, parsers.seconds(bare_unit), default)

    def _parsed(self, key: str, parse: Callable[[str], T], default: T) -> T:
        with contextlib.suppress(ValueError, OverflowError):
            return parse(self.text(key))
        return default

    @property
    def has_least_partition_size(self) -> bool:
        return self._app.version >= (3, 2)

    @property
    def is_adaptive(self) -> bool:
        """Spark leaves some queries out even when it is on, but then to switch it on is no advice."""
        if self._query and self._query.replans:
            return True
        return self.flag(ADAPTIVE, self._app.version >= ((3, 0) if self._app.is_databricks else (3, 2)))

    @property
    def can_be_adaptive(self) -> bool:
        return self._app.version >= (3, 0)

    @property
    def shuffle_partitions(self) -> tuple[str, int]:
        """The setting that decides how many partitions a SQL shuffle is written in, and its value."""
        initial = "spark.sql.adaptive.coalescePartitions.initialPartitionNum"
        key = initial if self.is_adaptive and self.text(initial) else SHUFFLE_PARTITIONS
        return key, self.count(key, 200)

    @property
    def heap(self) -> tuple[str, int]:
        """The setting that sizes the memory of the process that runs tasks, and its value."""
        if self._app.is_emberline:
            pool = max((executor.max_memory_bytes for executor in self._app.executors.values()), default=0)
            default = round(pool / (self.number("spark.memory.fraction", 0.6) or 1))
            return "spark.executor.memory", self.size("spark.executor.memory", default, "m")
        key = "spark.driver.memory" if self.is_local else "spark.executor.memory"
        return key, self.size(key, GIB, "m")

    @property
    def overhead(self) -> tuple[str, int]:
        """The same for a container's memory outside the JVM's heap."""
        old_key = "spark.yarn.executor.memoryOverhead"
        default = max(384 * MIB, round(self.number(OVERHEAD + "Factor", 0.1) * self.heap[1]))
        value = self.size(OVERHEAD, self.size(old_key, default, "m"), "m")
        return OVERHEAD if self._app.version >= (2, 3) else old_key, value

    def changes(self, wanted: Mapping[str, str]) -> dict[str, str]:
        """Those of these settings that are not in force already."""
        return {key: value for key, value in wanted.items() if self.text(key).lower() != value.lower()}
