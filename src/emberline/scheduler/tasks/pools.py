"""The order in which live task sets are offered executors: FIFO, or FAIR between pools."""

from __future__ import annotations

from bisect import insort
from collections.abc import Mapping, Sequence

from emberline.config.pool_file import PoolSpec
from emberline.config.scheduling import SCHEDULER_MODE
from emberline.config.setting import Settings
from emberline.scheduler.context import log
from emberline.scheduler.model.work import Pool, TaskSet

_DEFAULT = "default"


class Pools:
    def __init__(self, settings: Settings, declared: Sequence[PoolSpec] | None) -> None:
        self._fair = settings[SCHEDULER_MODE] == "FAIR"
        self._has_file = declared is not None
        self._pools = {_DEFAULT: Pool(_DEFAULT, fair=self._fair and not self._has_file)}
        self._pools |= {spec.name: Pool(*spec) for spec in declared or ()}
        self._active: dict[str, Pool] = {}

    def pool_for(self, properties: Mapping[str, str]) -> Pool:
        name = (self._fair and properties.get("spark.scheduler.pool")) or _DEFAULT
        if name not in self._pools:
            where = "The allocation file does not declare" if self._has_file else "No allocation file declares"
            log.warning("%s the pool %r, so it is FIFO with weight 1 and no minimum share.", where, name)
            self._pools[name] = Pool(name)
        return self._pools[name]

    def add(self, task_set: TaskSet) -> None:
        pool = self._active[task_set.pool.name] = task_set.pool
        insort(pool.task_sets, task_set, key=lambda other: (other.job_id, other.info.id))

    def remove(self, task_set: TaskSet) -> None:
        pool = task_set.pool
        pool.task_sets.remove(task_set)
        if not pool.task_sets:
            del self._active[pool.name]

    def in_order(self) -> list[TaskSet]:
        """The live sets, most deserving first. Copy the list before ending any of them."""
        if not self._fair:
            return self._pools[_DEFAULT].task_sets
        return [task_set for pool in sorted(self._active.values(), key=Pool.rank) for task_set in pool.in_order()]
