"""A run of narrow steps over one parent."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from time import perf_counter

from emberline.events.values import CallSite
from emberline.lineage.closures import capture
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import AnyStep, Flow
from emberline.lineage.task import Task


class Pipeline(Dataset):
    """Making one captures the steps' closures. Every task unpickles its own copy, so no state passes between tasks."""

    def __init__(self, rdd_id: int, name: str, call_site: CallSite, parent: Dataset, steps: Sequence[AnyStep]) -> None:
        super().__init__(rdd_id, name, call_site, parent.num_partitions, [parent])
        self._steps, self.keep_alive = capture(steps)

    def compute(self, split: int, task: Task) -> Flow:
        started = perf_counter()
        steps = pickle.loads(self._steps)
        task.metrics.deserialize_s += perf_counter() - started
        return self.parents[0].flow(split, task).then(steps)
