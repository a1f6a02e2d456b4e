"""A run of narrow steps over one parent."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from time import perf_counter

from emberline.events.values import CallSite
from emberline.fusion.steps import MapPartition
from emberline.lineage.closures import capture
from emberline.lineage.collections import RangeDataset
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import AnyStep, Flow
from emberline.lineage.stateless import is_stateless
from emberline.lineage.task import Task

_WORTH_SHARING = 4  # uses in one executor


class Pipeline(Dataset):
    """Making one captures the steps' closures. No state passes between tasks: each has its own copy of any there is."""

    _uses = 0
    _shared: Sequence[AnyStep] | None = None

    def __init__(self, rdd_id: int, name: str, call_site: CallSite, parent: Dataset, steps: Sequence[AnyStep]) -> None:
        super().__init__(rdd_id, name, call_site, parent.num_partitions, [parent])
        self._pickled, self.keep_alive = capture(steps)
        self.steps = steps

    def compute(self, split: int, task: Task) -> Flow:
        steps = self._shared or self._unpickle(task)
        parent = self.parents[0]
        flow = parent.flow(split, task)
        if steps and type(steps[0]) is MapPartition:
            # Only within a pipeline does one such step get what the last returned. PySpark's range is such a step.
            if isinstance(parent, RangeDataset) and parent.level is None:
                flow = flow.then([MapPartition(parent.as_argument, is_adapter=True)])
            elif flow.steps:
                flow = flow.then([MapPartition(iter, indexed=False, is_adapter=True)])
        return flow.then(steps)

    def _unpickle(self, task: Task) -> Sequence[AnyStep]:
        started = perf_counter()
        steps: Sequence[AnyStep] = pickle.loads(self._pickled)
        self._uses += 1
        if self._uses == _WORTH_SHARING and all(map(is_stateless, steps)):
            self._shared = steps
        task.metrics.deserialize_s += perf_counter() - started
        return steps
