"""Engine: runs an application's datasets as jobs, and keeps their shuffles and blocks for as long as they are used."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar

from emberline.api.engine import results
from emberline.api.engine.call_site import call_site
from emberline.api.engine.checkpoints import Checkpoints
from emberline.config.execution import CLEANER, DEFAULT_PARALLELISM
from emberline.errors import JobFailedError, PySparkRuntimeError
from emberline.lineage.flow import AnyStep, Flow, Operator
from emberline.lineage.pipeline import Pipeline
from emberline.lineage.shuffled import Shuffle
from emberline.lineage.stage import dump_lineage

if TYPE_CHECKING:
    from emberline.api.monitoring.profiler import PartitionFunction
    from emberline.cluster.driver import Driver
    from emberline.cluster.jobs import JobHandle
    from emberline.config.resources import Demand
    from emberline.config.setting import Settings
    from emberline.events.values import CallSite, Level
    from emberline.lineage.dataset import Dataset


class Engine:
    """Any thread may call it."""

    measure: Callable[[int, PartitionFunction], PartitionFunction] | None = None
    """While profiling is on, wraps the work of the pipeline with this id."""

    def __init__(self, settings: Settings, driver: Driver) -> None:
        self.settings = settings
        self.driver = driver
        self.checkpoints = Checkpoints(settings, driver, self._consume, self.when_dropped)
        self.persisted: weakref.WeakValueDictionary[int, Dataset] = weakref.WeakValueDictionary()
        self.demands: dict[int, Demand] = {}  # by the id of each resource profile in use
        self.new_dataset_id: Callable[[], int] = count().__next__
        self.new_shuffle_id: Callable[[], int] = count().__next__
        self._shuffles: weakref.WeakValueDictionary[int, Shuffle] = weakref.WeakValueDictionary()
        self._unpersisters: dict[int, weakref.finalize[Any, Any]] = {}
        self._thread_state = threading.local()

    @property
    def default_parallelism(self) -> int:
        return self.settings[DEFAULT_PARALLELISM] or self.driver.default_parallelism

    @property
    def properties(self) -> dict[str, str]:
        """The calling thread's job properties."""
        properties: dict[str, str] = vars(self._thread_state).setdefault("properties", {})
        return properties

    def check_running(self, kind: type[Exception] = PySparkRuntimeError) -> None:
        if self.driver.stopped:
            raise kind("This SparkContext has been stopped. Make a new one, and build the RDDs again from it.")

    # Datasets

    def pipeline(self, name: str, site: CallSite, parent: Dataset, steps: Sequence[AnyStep]) -> Dataset:
        """This captures the steps' closures."""
        dataset_id = self.new_dataset_id()
        if self.measure is not None:
            steps = [_Profiled(self.measure(dataset_id, partial(_apply, steps)))]
        return Pipeline(dataset_id, name, site, parent, steps)

    def shuffle(self, shuffle_id: int, writer: Dataset, num_reducers: int) -> Shuffle:
        self._shuffles[shuffle_id] = shuffle = Shuffle(shuffle_id, writer, num_reducers)
        self.when_dropped(shuffle, partial(self.driver.drop_shuffle, shuffle_id))
        return shuffle

    def persist(self, dataset: Dataset, level: Level | None) -> None:
        dataset.persist(level)
        self.persisted[dataset.id] = dataset
        if level is not None and dataset.id not in self._unpersisters:
            self._unpersisters[dataset.id] = self.when_dropped(dataset, partial(self._drop_blocks, dataset.id, False))

    def unpersist(self, dataset: Dataset, blocking: bool) -> None:
        dataset.persist(None)
        self._drop_blocks(dataset.id, blocking)

    def drop_shuffles_behind(self, last: Dataset) -> None:
        """As far back as the datasets that are persisted."""
        for dataset in last.ancestry(stop_at=lambda each: each is not last and each.level is not None):
            for shuffle in dataset.keep_alive:
                if isinstance(shuffle, Shuffle):
                    self.driver.drop_shuffle(shuffle.id)

    def when_dropped(self, owner: object, clean_up: Callable[[], None]) -> weakref.finalize[Any, Any]:
        """`clean_up` runs once `owner` is collected, on whichever thread that happens, so it must not block."""
        finalizer = weakref.finalize(owner, clean_up)
        finalizer.atexit = False
        if not self.settings[CLEANER]:
            finalizer.detach()
        return finalizer

    # Jobs. The checkpoints that a job goes through are written after it.

    def collect(self, dataset: Dataset, partitions: Sequence[int] | None = None) -> list[Any]:
        """The records of the partitions, in the order given."""
        records = results.all_records(self._submit(dataset, partitions, call_site()))
        self.checkpoints.after_job(dataset, self.properties)
        return records

    def collect_within(self, dataset: Dataset, timeout_s: float) -> list[Any]:
        """The records of the partitions that finish in time, in order. The others are cancelled."""
        records, complete = results.records_within(self._submit(dataset, None, call_site()), timeout_s)
        if complete:
            self.checkpoints.after_job(dataset, self.properties)
        return records

    def one_by_one(self, dataset: Dataset, prefetch: bool, site: CallSite) -> Iterator[Any]:
        """The records, by a job for each partition."""
        ahead: JobHandle | None = None
        try:
            for partition in range(dataset.num_partitions):
                job, ahead = ahead or self._submit(dataset, [partition], site), None
                if prefetch and partition + 1 < dataset.num_partitions:
                    ahead = self._submit(dataset, [partition + 1], site)
                yield from results.all_records(job)
        finally:
            if ahead is not None:
                ahead.cancel("its iterator was dropped")
        self.checkpoints.after_job(dataset, self.properties)

    def _consume(self, dataset: Dataset, sink: Operator, partitions: Sequence[int] | None) -> None:
        site = call_site()
        last = self.pipeline(site.method, site, dataset, [sink])
        results.all_records(self._submit(last, partitions, site))

    def _submit(self, dataset: Dataset, partitions: Sequence[int] | None, site: CallSite) -> JobHandle:
        self.check_running(JobFailedError)
        if self.driver.trace is not None:
            self.driver.trace("action", str(site))
        partitions = range(dataset.num_partitions) if partitions is None else partitions
        return self.driver.submit(dataset.node, partitions, partial(self._plan, dataset), site, self.properties)

    def _plan(self, last: Dataset, shuffle_id: int | None) -> bytes:
        return dump_lineage(last if shuffle_id is None else self._shuffles[shuffle_id].writer)

    def _drop_blocks(self, dataset_id: int, blocking: bool) -> None:
        if (finalizer := self._unpersisters.pop(dataset_id, None)) is not None:
            finalizer.detach()
        self.driver.unpersist(dataset_id, blocking)


class _Profiled(Operator, frozen=True):
    takes_all: ClassVar[bool] = False
    function: PartitionFunction

    def apply(self, flow: Flow) -> Iterable[Any]:
        return self.function(flow.partition, flow)


def _apply(steps: Sequence[AnyStep], index: int, flow: Flow) -> Iterable[Any]:
    return iter(flow.then(steps))
