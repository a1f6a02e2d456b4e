"""The node of a lineage.

A dataset is built on the driver and copied to executors inside a plan. `node` is its description for the scheduler,
and stays behind. The two must agree, so whatever changes one of them after construction is a method here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from emberline.config.setting import Settings
from emberline.errors import TaskAbortError
from emberline.events.values import CallSite, Level
from emberline.fusion.plan import CACHE, ITERATE, Batches, Sink, Source
from emberline.lineage.flow import AnyStep, Flow
from emberline.lineage.task import Task
from emberline.records import codec
from emberline.records.batch import Batch
from emberline.scheduler.graph import Determinism, NarrowDependency, RddNode
from emberline.shuffle.spilled_groups import attach_groups, detach_groups

if TYPE_CHECKING:
    from emberline.formats.locality import Locations

_DRIVER_ONLY = ("node", "parents", "keep_alive", "steps")


class Dataset:
    """A subclass supplies `compute`. By default, partition i depends on partition i of each parent."""

    checkpoint_folder: str | None = None
    _checkpoint_settings = Settings()
    cut_locally = False
    input_sink: Sink = ITERATE
    """How `compute` consumes its parents' flows."""

    keep_alive: Sequence[object] = ()
    """Driver objects that must outlive this dataset: the shuffle it reads, the broadcasts its functions use."""

    steps: Sequence[AnyStep] = ()
    """On the driver: what a pipeline applies to its parent's records."""

    def __init__(
        self, rdd_id: int, name: str, call_site: CallSite, num_partitions: int, parents: Sequence[Dataset] = ()
    ) -> None:
        self.id = rdd_id
        self.num_partitions = num_partitions
        self.parents = tuple(parents)
        self.level: Level | None = None
        self.node = RddNode(rdd_id, name, call_site, num_partitions)
        if parents:
            self.node.dependencies = tuple([NarrowDependency(parent.node) for parent in parents])
            self.node.determinism = max([parent.node.determinism for parent in parents])

    def compute(self, split: int, task: Task) -> Iterable[Any]:
        """The records of one partition: any iterable, though best a `Batches` or a parent's `Flow`."""
        raise NotImplementedError

    def source(self, split: int) -> Source | None:
        """If this dataset reads its records from somewhere, and knows beforehand about how many."""
        return None

    def specimen(self) -> Batch | None:
        """Some of its first records, if the driver can have them with no task."""
        return None

    def flow(self, split: int, task: Task) -> Flow:
        """One partition, from the cache if it is there, else from the checkpoint, else computed."""
        if self.level is None:
            return self._uncached(split, task)
        batches = task.blocks.get_or_compute(
            f"rdd_{self.id}_{split}",
            self.level,
            lambda: detach_groups(self._uncached(split, task).into(CACHE).batches(), task.spills),
            task.info.id,
            task.metrics,
        )
        size = task.metrics.block_reads[-1].bytes or None
        source = Source("cache", bytes=size, stage_bytes=size and size * self.num_partitions)
        return Flow(Batches(attach_groups(batches, task.spills), source), split, task)

    def upstream(self) -> Sequence[Dataset]:
        """On the driver: the datasets that this one is made from, through a shuffle or not."""
        return self.parents

    def ancestry(self, stop_at: Callable[[Dataset], bool]) -> Iterator[Dataset]:
        """This dataset and all behind it, each once. One that `stop_at` accepts is given, but not looked behind."""
        stack, seen = [self], {id(self)}
        while stack:
            dataset = stack.pop()
            for parent in () if stop_at(dataset) else dataset.upstream():
                if id(parent) not in seen:
                    seen.add(id(parent))
                    stack.append(parent)
            yield dataset

    def persist(self, level: Level | None) -> None:
        self.level = self.node.level = level

    def prefer(self, locations: Locations) -> None:
        """Says where the files that this dataset reads are kept."""
        node = self.node
        node.source_hosts, node.source_labels = locations.hosts or None, locations.labels
        node.source_holders, node.source_problem = locations.holders, locations.problem

    def cut_lineage(self, checkpoint_folder: str | None, settings: Settings | None = None) -> None:
        """Forgets the parents, whose work is now in the folder or, with no folder, in this dataset's blocks."""
        self.checkpoint_folder = checkpoint_folder
        self._checkpoint_settings = settings or Settings()
        self.cut_locally = checkpoint_folder is None
        self.node.dependencies = self.parents = self.keep_alive = self.steps = ()
        self.node.source_hosts, self.node.source_problem = None, ""
        if checkpoint_folder is not None:
            self.node.checkpointed = True
            self.node.determinism = Determinism.DETERMINATE

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DRIVER_ONLY}

    def _uncached(self, split: int, task: Task) -> Flow:
        if self.checkpoint_folder is not None:
            batches = _read_checkpoint(self.checkpoint_folder, self._checkpoint_settings, split, task)
            return Flow(Batches(batches, Source("checkpoint")), split, task)
        if self.cut_locally:
            raise TaskAbortError(
                f"[CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND] Block rdd_{self.id}_{split} of a local checkpoint is gone: its "
                "executor was lost, or the RDD was unpersisted. Use checkpoint(), which keeps the data in files."
            )
        return Flow.of(self.compute(split, task), split, task)


def _read_checkpoint(folder: str, settings: Settings, split: int, task: Task) -> Iterator[Batch]:
    from emberline.formats.checkpoint import read_part

    for frame in read_part(folder, split, settings):
        batch = codec.loads(frame)
        task.metrics.input_bytes += len(frame)
        task.metrics.input_records += len(batch)
        yield batch
