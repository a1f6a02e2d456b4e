"""The two ends of a shuffle, as the lineage sees them."""

from __future__ import annotations

from emberline.events.values import CallSite
from emberline.fusion.plan import Batches, Source
from emberline.lineage.dataset import Dataset
from emberline.lineage.task import Task
from emberline.records import codec
from emberline.scheduler.graph import Determinism, ShuffleDependency


class Shuffle:
    """Lives on the driver for as long as any dataset may read it. `writer`'s last step writes the map outputs."""

    def __init__(self, shuffle_id: int, writer: Dataset, num_reducers: int) -> None:
        self.id = shuffle_id
        self.writer = writer
        self.num_reducers = num_reducers


class Shuffled(Dataset):
    """What the map tasks wrote for each reducer, always in the order of the map tasks."""

    def __init__(self, rdd_id: int, call_site: CallSite, shuffle: Shuffle, ordered: bool) -> None:
        """`ordered` is false where a spill, on either side, could change the order of records."""
        super().__init__(rdd_id, "shuffle", call_site, shuffle.num_reducers)
        self._shuffle_id = shuffle.id
        self.keep_alive = [shuffle]
        writer = shuffle.writer.node
        self.node.dependencies = (ShuffleDependency(shuffle.id, writer, shuffle.num_reducers),)
        self.node.determinism = writer.determinism if ordered else max(writer.determinism, Determinism.UNORDERED)

    def upstream(self) -> list[Dataset]:
        return [shuffle.writer for shuffle in self.keep_alive if isinstance(shuffle, Shuffle)]

    def compute(self, split: int, task: Task) -> Batches:
        batches = (codec.loads(frame) for frame in task.shuffles.read(self._shuffle_id, split))
        size = task.shuffles.size(self._shuffle_id, split)
        source = Source("shuffle", bytes=size, stage_bytes=size * self.num_partitions)
        return Batches(batches, source, lambda: task.shuffles.count(self._shuffle_id, split))
