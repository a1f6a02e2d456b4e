"""Datasets that are read from users' files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emberline.events.values import TaskMetrics
from emberline.formats.input import Reader, read_splits
from emberline.formats.locality import locate_splits
from emberline.fusion.plan import Batches, Source
from emberline.lineage.dataset import Dataset

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.values import CallSite
    from emberline.formats.splits import Partitions
    from emberline.lineage.task import Task
    from emberline.records.batch import Batch


class FileDataset(Dataset):
    """A partition prefers the hosts of its blocks. A shared disk or an object store is as near to all."""

    def __init__(
        self, rdd_id: int, call_site: CallSite, reader: Reader, partitions: Partitions, settings: Settings
    ) -> None:
        super().__init__(rdd_id, call_site.method, call_site, len(partitions))
        self._reader = reader
        self._partitions = partitions
        self._settings = settings
        self.node.source_bytes = [sum(split.end - split.start for split in splits) for splits in partitions]
        self._name, self._total_bytes = call_site.method, sum(self.node.source_bytes)
        self.prefer(locate_splits(partitions, settings))

    def source(self, split: int) -> Source:
        size = sum([each.end - each.start for each in self._partitions[split]])
        return Source(self._name, bytes=size, stage_bytes=self._total_bytes)

    def specimen(self) -> Batch | None:
        return next(read_splits(self._reader, self._partitions[0], self._settings, TaskMetrics()), None)

    def compute(self, split: int, task: Task) -> Batches:
        splits = self._partitions[split]
        return Batches(read_splits(self._reader, splits, self._settings, task.metrics), self.source(split))
