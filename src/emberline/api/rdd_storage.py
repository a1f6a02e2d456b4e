"""Keeping an RDD: caching and checkpoints; and looking at its lineage."""

from __future__ import annotations

from typing import Self

from emberline.api.labels import label
from emberline.api.rdd_base import RDDBase, T_co
from emberline.api.storage_level import StorageLevel
from emberline.errors import JobFailedError, Py4JJavaError
from emberline.events.values import Level
from emberline.lineage.dataset import Dataset
from emberline.lineage.shuffled import Shuffle


class Storage(RDDBase[T_co]):
    def name(self) -> str | None:
        """The name given by `setName`. An RDD read from files starts with their path."""
        return self._name

    def setName(self, name: str) -> Self:
        """Name this RDD in the UI and the event log."""
        self._name = self._dataset.node.name = name
        return self

    @property
    def is_cached(self) -> bool:
        return self._made is not None and self._made.level is not None

    @is_cached.setter
    def is_cached(self, value: bool) -> None:
        """Subclasses written for PySpark assign this. Here it follows from the storage level."""

    def cache(self) -> Self:
        """Keep the partitions in memory once they have been computed."""
        return self.persist(StorageLevel.MEMORY_ONLY)

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        """Keep the partitions at this level once they have been computed."""
        dataset, level = self._dataset, storageLevel._level()
        if self.ctx._checkpoints.is_local(dataset):
            level = _with_disk(level)
        elif dataset.level not in (None, level):
            raise Py4JJavaError(
                f"Cannot change storage level of an RDD after it was already assigned a level "
                f"({self.getStorageLevel()}). Call unpersist() first."
            )
        self.ctx._persist(dataset, level)
        return self

    def unpersist(self, blocking: bool = False) -> Self:
        """Drop the cached partitions, and stop keeping new ones."""
        if self._made is not None and self._made.level is not None:
            self.ctx._unpersist(self._made, blocking)
        return self

    def getStorageLevel(self) -> StorageLevel:
        """The level given to `persist`."""
        return StorageLevel._of(self._made.level if self._made else None)

    def checkpoint(self) -> None:
        """After the next job through this RDD, write it to the checkpoint folder and forget its lineage.

        The writing is a job of its own, so cache the RDD first unless it is cheap to compute twice.
        """
        if self.ctx.getCheckpointDir() is None:
            raise JobFailedError("Checkpoint directory has not been set. Call sc.setCheckpointDir(folder) first.")
        self.ctx._checkpoints.mark(self._pinned(), local=False)

    def localCheckpoint(self) -> None:
        """After the next job through this RDD, forget its lineage and rely on its cached blocks.

        That is quicker than `checkpoint`, but the RDD cannot survive the loss of an executor.
        """
        dataset = self._pinned()
        if dataset.checkpoint_folder is None:
            self.ctx._persist(dataset, _with_disk(dataset.level))
            self.ctx._checkpoints.mark(dataset, local=True)

    def isCheckpointed(self) -> bool:
        """Whether a checkpoint of either kind has been completed."""
        return self._made is not None and (self._made.cut_locally or self._made.checkpoint_folder is not None)

    def isLocallyCheckpointed(self) -> bool:
        """Whether `localCheckpoint` has been called."""
        return self._made is not None and self.ctx._checkpoints.is_local(self._made)

    def getCheckpointFile(self) -> str | None:
        """The folder of this RDD's completed checkpoint."""
        from emberline.formats.filesystem import uri

        folder = self._made and self._made.checkpoint_folder
        return uri(folder) if folder else None

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Delete the files of the shuffles behind this RDD, and unpersist nothing. They are rebuilt if needed."""
        for dataset in self._dataset.ancestry(stop_at=lambda each: each is not self._made and each.level is not None):
            for shuffle in dataset.keep_alive:
                if isinstance(shuffle, Shuffle):
                    self.ctx._driver.drop_shuffle(shuffle.id)

    def toDebugString(self) -> bytes | None:
        """The lineage as indented text: each `+-` starts a stage, with its partition count."""
        lines, seen = [], set()
        stack = [(self._dataset, 0, f"({self.getNumPartitions()}) ")]
        while stack:
            dataset, indent, lead = stack.pop()
            lines.append(" " * indent + lead + self._describe(dataset))
            if id(dataset) in seen:
                lines[-1] += " (see above)"
                continue
            seen.add(id(dataset))
            for parent in reversed(dataset.upstream()):
                if parent in dataset.parents:
                    stack.append((parent, indent + max(0, len(lead) - 4), " |  "))
                else:
                    stack.append((parent, indent + 1, f"+-({parent.num_partitions}) "))
        return "\n".join(lines).encode()

    def _describe(self, dataset: Dataset) -> str:
        notes = []
        if dataset.level is not None:
            cached = len(self.ctx._driver.cached_partitions(dataset.id))
            notes += [str(StorageLevel._of(dataset.level)), f"CachedPartitions: {cached}"]
        if dataset.checkpoint_folder is not None or dataset.cut_locally:
            notes.append("LocalCheckpointRDD" if dataset.cut_locally else "ReliableCheckpointRDD")
        return f"{label(dataset)} [{'; '.join(notes)}]"

    def _pinned(self) -> Dataset:
        """Makes this RDD a dataset that later steps always start from."""
        dataset = self._dataset
        self._parent = self._make = None
        vars(self).pop("_step", None)
        self.is_checkpointed = True
        return dataset


def _with_disk(level: Level | None) -> Level:
    if level is None:
        return Level(use_disk=True, use_memory=True)
    return Level(True, level.use_memory, level.use_off_heap, level.deserialized, level.replication)
