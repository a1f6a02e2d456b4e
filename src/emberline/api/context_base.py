"""The state that the topics of SparkContext share, and the services that RDDs get from it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, cast

from emberline.api.call_site import call_site
from emberline.api.context_checkpoints import Checkpoints
from emberline.api.context_jobs import JobRunner
from emberline.api.partitioner import Partitioner
from emberline.api.rdd import RDD, PipelinedRDD
from emberline.api.rdd_base import RDDBase
from emberline.config.execution import CLEANER, DEFAULT_PARALLELISM
from emberline.errors import PySparkRuntimeError
from emberline.lineage.flow import AnyStep, Consume
from emberline.lineage.shuffled import Shuffle, Shuffled
from emberline.operators.map_side import Destination
from emberline.shuffle.hashing import portable_hash

if TYPE_CHECKING:
    from emberline.api.context import SparkContext
    from emberline.api.profiler import ProfilerCollector
    from emberline.cluster.driver import Driver
    from emberline.config.setting import Settings
    from emberline.events.values import Level
    from emberline.lineage.dataset import Dataset


class ContextBase:
    _settings: Settings
    _driver: Driver
    profiler_collector: ProfilerCollector | None = None

    def __init__(self) -> None:
        self._stopped = False
        self._jobs = JobRunner(self)
        self._checkpoints = Checkpoints(self)
        self._lineage_lock = threading.Lock()
        self._new_rdd_id: Callable[[], int] = count().__next__
        self._shuffle_ids = count()
        self._thread_state = threading.local()
        self._persisted: weakref.WeakValueDictionary[int, Dataset] = weakref.WeakValueDictionary()
        self._unpersisters: dict[int, weakref.finalize[Any, Any]] = {}

    @property
    def defaultParallelism(self) -> int:
        """The partition count when none is given: `spark.default.parallelism`, else the number of cores."""
        return self._settings[DEFAULT_PARALLELISM] or self._driver.default_parallelism

    @property
    def defaultMinPartitions(self) -> int:
        """The least number of partitions that files are split into, when none is given."""
        return min(self.defaultParallelism, 2)

    def _local_properties(self) -> dict[str, str]:
        """The calling thread's job properties."""
        properties: dict[str, str] = vars(self._thread_state).setdefault("properties", {})
        return properties

    def _check_running(self, kind: type[Exception] = PySparkRuntimeError) -> None:
        if self._stopped:
            raise kind("This SparkContext has been stopped. Make a new one, and build the RDDs again from it.")

    def _rdd(self, dataset: Dataset, partitioner: Partitioner | None = None) -> RDD[Any]:
        rdd = self._lazy_rdd(lambda: dataset)
        rdd._made, rdd._num_partitions, rdd.partitioner = dataset, dataset.num_partitions, partitioner
        return rdd

    def _lazy_rdd(self, make: Callable[[], Dataset], name: str | None = None) -> RDD[Any]:
        """An RDD whose dataset is made only when something needs it."""
        self._check_running()
        rdd: RDD[Any] = RDD(make, cast("SparkContext", self))
        rdd._name = name
        return rdd

    def _pipelined(self, parent: RDDBase[Any], step: AnyStep, keeps_partitioner: bool) -> RDD[Any]:
        return PipelinedRDD(parent, step, keeps_partitioner)

    def _check_own(self, rdds: Iterable[RDDBase[Any]]) -> None:
        for rdd in rdds:
            if not isinstance(rdd, RDDBase):
                raise TypeError(f"An RDD is needed here, not {type(rdd).__name__}. Make one with sc.parallelize().")
            if rdd.ctx is not self:
                raise ValueError("These RDDs come from different contexts. Build them all from the running one.")

    def _datasets(self, *rdds: RDDBase[Any]) -> list[Dataset]:
        self._check_own(rdds)
        return [rdd._dataset for rdd in rdds]

    @staticmethod
    def _common_partitioner(rdds: Sequence[RDDBase[Any]]) -> Partitioner | None:
        """The partitioner of all those RDDs that have partitions, if they have the same."""
        first, *others = [rdd.partitioner for rdd in rdds if rdd.getNumPartitions()] or [None]
        return first if all(other == first for other in others) else None

    def _shuffle(
        self,
        rdd: RDDBase[Any],
        write: Callable[..., Iterable[Any]],
        num_reducers: int,
        partition_function: Callable[[Any], int] = portable_hash,
        ordered: bool = True,
    ) -> Dataset:
        """What the reducers get when `write(destination, flow)` is run on each partition of `rdd`."""
        site, shuffle_id = call_site(), next(self._shuffle_ids)
        step = Consume(partial(write, Destination(shuffle_id, num_reducers, partition_function)))
        self._jobs.shuffles[shuffle_id] = shuffle = Shuffle(shuffle_id, rdd._capture(step, site), num_reducers)
        self._when_dropped(shuffle, partial(self._driver.drop_shuffle, shuffle_id))
        return Shuffled(self._new_rdd_id(), site, shuffle, ordered)

    def _persist(self, dataset: Dataset, level: Level | None) -> None:
        dataset.persist(level)
        self._persisted[dataset.id] = dataset
        if level is not None and dataset.id not in self._unpersisters:
            self._unpersisters[dataset.id] = self._when_dropped(dataset, partial(self._drop_blocks, dataset.id, False))

    def _unpersist(self, dataset: Dataset, blocking: bool) -> None:
        dataset.persist(None)
        self._drop_blocks(dataset.id, blocking)

    def _drop_blocks(self, rdd_id: int, blocking: bool) -> None:
        if (finalizer := self._unpersisters.pop(rdd_id, None)) is not None:
            finalizer.detach()
        self._driver.unpersist(rdd_id, blocking)

    def _when_dropped(self, owner: object, clean_up: Callable[[], None]) -> weakref.finalize[Any, Any]:
        """`clean_up` runs once `owner` is collected, on whichever thread that happens, so it must not block."""
        finalizer = weakref.finalize(owner, clean_up)
        finalizer.atexit = False
        if not self._settings[CLEANER]:
            finalizer.detach()
        return finalizer
