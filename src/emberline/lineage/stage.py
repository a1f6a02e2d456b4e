"""What an executor is sent for a stage: its last dataset, and every dataset that this reads without a shuffle."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Iterator
from typing import NamedTuple

from emberline.fusion.plan import COLLECT
from emberline.lineage.dataset import Dataset
from emberline.lineage.task import Task
from emberline.records import codec
from emberline.shuffle.status import MapStatus

_FRAMES_PER_DATASET = 8


class StageLineage(NamedTuple):
    dataset: Dataset

    def run(self, task: Task) -> MapStatus | Iterator[bytes]:
        """A map task's status, or the frames of a result task's records, computed as they are pulled."""
        flow = self.dataset.flow(task.info.partition, task)
        if task.info.is_map:
            status: MapStatus = next(
                iter(flow.records if flow.is_made else flow)
            )  # a map stage's last step writes the output, and gives its status
            return status
        return map(codec.dumps, flow.into(COLLECT).batches())


def dump_lineage(last: Dataset) -> bytes:
    """A flat table, because pickle would follow parents by recursion."""
    datasets, index, links = [last], {id(last): 0}, []
    for dataset in datasets:
        parents = dataset.parents
        for parent in parents:
            if id(parent) not in index:
                index[id(parent)] = len(datasets)
                datasets.append(parent)
        links.append([index[id(parent)] for parent in parents])
    return pickle.dumps((datasets, links), pickle.HIGHEST_PROTOCOL)


def load_lineage(data: bytes) -> StageLineage:
    datasets, links = pickle.loads(data)
    for dataset, parents in zip(datasets, links, strict=True):
        dataset.parents = tuple([datasets[parent] for parent in parents])
    # Computing a partition does recurse, a few Python frames for each dataset.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + _FRAMES_PER_DATASET * len(datasets)))
    return StageLineage(datasets[0])
