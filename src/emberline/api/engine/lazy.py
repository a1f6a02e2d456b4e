"""What an RDD is underneath, and when its closures are captured.

An RDD is either a dataset, or one step on top of another RDD. Steps stay as live functions until something needs them:
`cache()`, a shuffle or an action. Then the run of steps back to the nearest dataset is pickled as one `Pipeline`.
PySpark captures at the same moments, which matters when a closure's variable is later rebound.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from emberline.api.engine.call_site import call_site
from emberline.api.engine.core import Engine
from emberline.api.values.partitioner import Partitioner
from emberline.config.resources import Demand
from emberline.events.values import CallSite, Level
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import AnyStep, Operator

_MOST_NAMED_STEPS = 6

_serials = count()
_making = threading.Lock()  # two threads must not end up caching different datasets


class LazyDataset:
    """Either `make` gives the dataset, or it is `parent` and one more step."""

    parent: LazyDataset | None = None
    made: Dataset | None = None
    partitioner: Partitioner | None = None
    barrier = False
    demand: Demand | None = None

    same_sizes_as: LazyDataset | None = None
    """One that is cheaper to count, and has as many records in each partition."""

    _step: AnyStep
    _site: CallSite
    _serial: int  # lets a log show that two pipelines share a step
    _num_partitions: int | None = None

    def __init__(self, engine: Engine, make: Callable[[], Dataset] | None, name: str | None = None) -> None:
        self.engine = engine
        self.name = name
        self._make = make

    @classmethod
    def of(cls, engine: Engine, dataset: Dataset, partitioner: Partitioner | None = None) -> LazyDataset:
        engine.check_running()
        lazy = cls(engine, None)
        lazy.made, lazy._num_partitions, lazy.partitioner = dataset, dataset.num_partitions, partitioner
        return lazy

    @property
    def dataset(self) -> Dataset:
        """Asking for it fixes the closures for good."""
        if self.made is None:
            made = self.capture() if self._make is None else self._make()
            made.node.name = self.name or made.node.name
            if self.demand is not None:
                made.node.demands += (self.demand,)
            with _making:
                self.made = self.made or made
        return self.made

    @property
    def level(self) -> Level | None:
        return None if self.made is None else self.made.level

    @property
    def is_start(self) -> bool:
        """Whether later steps start from this one's dataset, and do not take its step into their own pipeline."""
        return self.parent is None or self.level is not None

    @property
    def num_partitions(self) -> int:
        if self._num_partitions is None:
            lazy = self
            while lazy.parent is not None and lazy._num_partitions is None:
                lazy = lazy.parent
            self._num_partitions = lazy._num_partitions or lazy.dataset.num_partitions
        return self._num_partitions

    def require(self, demand: Demand) -> None:
        """In place of what was required before."""
        if (made := self.made) is not None:
            made.node.demands = (*(other for other in made.node.demands if other is not self.demand), demand)
        self.demand = demand

    def then(self, step: AnyStep, keeps_partitioner: bool = False) -> LazyDataset:
        child = LazyDataset(self.engine, None)
        child.parent, child._step, child._site, child._serial = self, step, call_site(), next(_serials)
        child._num_partitions = self._num_partitions
        child.partitioner = self.partitioner if keeps_partitioner else None
        return child

    def summarize(self, sink: Operator, partitions: Sequence[int] | None = None) -> list[Any]:
        """Runs a job that gives what the sink makes of the partitions, in order."""
        return self.engine.collect(self.capture(sink), partitions)

    def collect(self, partitions: Sequence[int] | None = None) -> list[Any]:
        return self.engine.collect(self.dataset, partitions)

    def capture(self, last: AnyStep | None = None, site: CallSite | None = None) -> Dataset:
        """A new dataset of the steps as they are now, and then `last`."""
        run: list[LazyDataset] = []
        start = self
        while start.parent is not None and start.level is None:
            run.append(start)
            start = start.parent
        run.reverse()
        sites = [each._site for each in run]
        if site is not None or not sites:
            sites.append(site or call_site())
        steps = [each._step for each in run] + ([] if last is None else [last])
        pipeline = self.engine.pipeline((run and self.name) or _name_of(sites), sites[-1], start.dataset, steps)
        pipeline.node.barrier = any(each.barrier for each in run)
        pipeline.node.demands = tuple([each.demand for each in run if each.demand is not None])
        pipeline.node.steps = tuple([(each._serial, each._site) for each in run])
        return pipeline

    def pin(self) -> Dataset:
        """Makes this a dataset that later steps always start from, and lets go of what is behind it."""
        dataset = self.dataset
        self.parent = self._make = None
        vars(self).pop("_step", None)
        return dataset


def _name_of(sites: Sequence[CallSite]) -> str:
    """The methods that made a pipeline, such as `flatMap > map > reduceByKey`."""
    methods = [site.method for index, site in enumerate(sites) if not index or site != sites[index - 1]]
    if len(methods) > _MOST_NAMED_STEPS:
        methods[2:-2] = ["..."]
    return " > ".join(methods)
