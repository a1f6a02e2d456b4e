"""A lineage that makes the scheduler cut the recorded stages and find the recorded kinds of preference."""

from __future__ import annotations

from collections import defaultdict
from itertools import count

from emberline.events.values import CallSite
from emberline.insight.whatif.recording import Recording, StageCost
from emberline.scheduler.graph import Axis, NarrowDependency, Offset, RddNode, ShuffleDependency, Table

SITE = CallSite("replay", "log", 0)


class Graph:
    """A recorded stage's id serves as the id of the shuffle that it writes."""

    def __init__(self, recording: Recording, stages: dict[int, StageCost]) -> None:
        self.stages = stages
        self._blocks = recording.blocks.by_name
        self._ids = count(-1, -1)  # cached RDDs keep their own ids, which name their blocks
        self._cached: dict[int, RddNode] = {}
        for block in self._blocks.values():
            node = self._cached.setdefault(block.rdd_id, RddNode(block.rdd_id, "cached", SITE, 0, level=block.level))
            node.num_partitions = max(node.num_partitions, block.partition + 1)
        self._nodes: dict[int, RddNode] = {}
        for stage in stages.values():
            self._nodes[stage.id] = self._build(stage)

    def node(self, stage: StageCost) -> RddNode:
        return self._nodes.get(stage.id) or self._build(stage)

    def _build(self, stage: StageCost) -> RddNode:
        size = len(stage.tasks)
        dependencies = self._cache_dependencies(stage)
        if any(task.source_hosts for task in stage.tasks):
            source = RddNode(next(self._ids), "source", SITE, size)
            source.source_hosts = [task.source_hosts for task in stage.tasks]
            source.source_bytes = [task.source_bytes for task in stage.tasks]
            dependencies.append(NarrowDependency(source))
        for parent_id in stage.parent_ids:
            # Logs hold no sizes per reducer, so one reducer stands for them all.
            reader = RddNode(next(self._ids), "reader", SITE, 1)
            reader.dependencies = (ShuffleDependency(parent_id, self._nodes[parent_id], 1),)
            dependencies.append(NarrowDependency(reader, Axis(1, 1) if stage.follows_shuffle else Offset(0, 0)))
        return RddNode(next(self._ids), "stage", SITE, size, tuple(dependencies))

    def _cache_dependencies(self, stage: StageCost) -> list[NarrowDependency]:
        reads: dict[int, defaultdict[int, list[int]]] = {}  # by RDD and task, its partitions
        for index, task in enumerate(stage.tasks):
            stack, seen = list(task.blocks), set(task.blocks)
            while stack:
                block = self._blocks[stack.pop()]
                reads.setdefault(block.rdd_id, defaultdict(list))[index].append(block.partition)
                stack += [name for name in block.inputs if name not in seen]
                seen.update(block.inputs)
        nearest_first = sorted(reads, reverse=True)
        return [
            NarrowDependency(self._cached[rdd_id], Table.of(reads[rdd_id].__getitem__, len(stage.tasks)))
            for rdd_id in nearest_first
        ]
