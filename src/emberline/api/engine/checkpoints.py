"""Carries out the checkpoints that RDDs have asked for, after the first job that goes through them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from emberline.config.execution import CLEAN_CHECKPOINTS
from emberline.config.files import file_settings
from emberline.events.values import Level
from emberline.lineage.dataset import Dataset
from emberline.operators import summaries

if TYPE_CHECKING:
    from emberline.cluster.driver import Driver
    from emberline.config.setting import Settings
    from emberline.lineage.flow import Operator

_ALL_MARKED = "spark.checkpoint.checkpointAllMarkedAncestors"


class Checkpoints:
    def __init__(
        self,
        settings: Settings,
        driver: Driver,
        consume: Callable[[Dataset, Operator, Sequence[int] | None], None],
        when_dropped: Callable[[object, Callable[[], None]], object],
    ) -> None:
        """`consume` runs a job after which no checkpoint is written."""
        self.folder: str | None = None
        self._settings, self._driver, self._consume, self._when_dropped = settings, driver, consume, when_dropped
        self._pending: weakref.WeakKeyDictionary[Dataset, bool] = weakref.WeakKeyDictionary()  # whether local

    def use_folder(self, path: str) -> None:
        """Checkpoints go in a new folder inside `path`, so that applications can share it."""
        from uuid import uuid4

        from emberline.filesystems import join, qualified
        from emberline.formats.checkpoint import make_folder

        settings = file_settings(self._settings)
        self.folder = make_folder(join(qualified(path, settings), str(uuid4())), settings)

    def mark(self, dataset: Dataset, *, local: bool) -> None:
        if dataset.checkpoint_folder is None and not dataset.cut_locally:
            self._pending[dataset] = local or self.is_local(dataset)

    def is_local(self, dataset: Dataset) -> bool:
        return dataset.cut_locally or self._pending.get(dataset, False)

    def after_job(self, last: Dataset, properties: Mapping[str, str]) -> None:
        if not self._pending:
            return
        every = properties.get(_ALL_MARKED, "").lower() == "true"
        reached = last.ancestry(stop_at=lambda dataset: not every and dataset in self._pending)
        for dataset in sorted((each for each in reached if each in self._pending), key=lambda each: each.id):
            local = self._pending.pop(dataset, None)
            if local is None:
                continue  # another thread's job got here first
            try:
                if local:
                    self._cache_the_rest(dataset)
                    dataset.cut_lineage(None)
                else:
                    self._write(dataset)
            except BaseException:
                self._pending[dataset] = local
                raise

    def _cache_the_rest(self, dataset: Dataset) -> None:
        cached = self._driver.cached_partitions(dataset.id)
        if missing := [partition for partition in range(dataset.num_partitions) if partition not in cached]:
            self._consume(dataset, summaries.Count(), missing)

    def _write(self, dataset: Dataset) -> None:
        from emberline.formats.checkpoint import make_folder, parts_in, remove_folder
        from emberline.formats.locality import locate_splits

        settings = file_settings(self._settings)
        folder = make_folder(f"{self.folder}/rdd-{dataset.id}", settings)
        self._consume(dataset, summaries.WriteCheckpoint(folder, settings), None)
        parts = parts_in(folder, dataset.num_partitions, settings)
        dataset.cut_lineage(folder, settings)
        if parts:
            dataset.node.source_bytes = [part.size for (part,) in parts]
            dataset.prefer(locate_splits(parts, settings))
        if self._settings[CLEAN_CHECKPOINTS]:
            self._when_dropped(dataset, partial(remove_folder, folder, settings))


def with_disk(level: Level | None) -> Level:
    """The level of a local checkpoint, whose blocks must never be dropped."""
    if level is None:
        return Level(use_disk=True, use_memory=True)
    return Level(True, level.use_memory, level.use_off_heap, level.deserialized, level.replication)
