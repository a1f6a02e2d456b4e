"""Random lineages whose records can be followed.

Every source record is a different integer and no step changes one, so a job's right answer is known in advance and a
lost or doubled record shows. Shuffles are read in random order, which makes a round-robin shuffle truly indeterminate.
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from msgspec import Struct

from emberline.events.values import CallSite, Level
from emberline.scheduler.graph import Determinism, NarrowDependency, RddNode, ShuffleDependency

Records = list[int]

_RECORDS_PER_PARTITION = 4
_MOST_PARTITIONS = 8


class Lineage(Struct):
    rdds: list[RddNode] = []
    shuffles: list[ShuffleDependency] = []  # by shuffle id
    round_robin: set[int] = set()  # shuffle ids
    expected: list[list[Records]] = []  # by RDD id and partition; for an indeterminate RDD, one of the right answers

    def split(self, shuffle: ShuffleDependency, records: Records) -> list[Records]:
        """One map task's buckets."""
        count = shuffle.num_reducers
        if shuffle.shuffle_id in self.round_robin:
            return [records[reducer::count] for reducer in range(count)]
        return [[record for record in records if record % count == reducer] for reducer in range(count)]


def source_records(rdd: RddNode, partition: int) -> Records:
    first = (rdd.id * _MOST_PARTITIONS + partition) * _RECORDS_PER_PARTITION
    return list(range(first, first + _RECORDS_PER_PARTITION))


def parent_partitions(dependency: NarrowDependency, partition: int) -> Sequence[int]:
    return dependency.parents_of(partition) if dependency.parents_of else (partition,)


def random_lineage(random: Random, hosts: Sequence[str], *, barrier_width: int) -> Lineage:
    """`barrier_width` is the most tasks that a barrier stage may have; 0 for no barrier stages."""
    builder = _Builder(random, hosts, barrier_width)
    builder.source()
    steps = [builder.map, builder.union, builder.coalesce, builder.source, builder.cogroup, builder.barrier]
    steps += [builder.shuffle, builder.shuffle, builder.repartition]
    for _ in range(random.randint(1, 6)):
        random.choice(steps)()
    return builder.lineage


class _Builder:
    def __init__(self, random: Random, hosts: Sequence[str], barrier_width: int) -> None:
        self._random = random
        self._hosts = hosts
        self._barrier_width = barrier_width
        self._inner: set[int] = set()  # RDDs that only their own shuffle may read
        self.lineage = Lineage()

    def source(self) -> None:
        random = self._random
        rdd = self._add("source", random.randint(1, 6), ())
        if random.random() < 0.4:
            rdd.source_hosts = [[random.choice([*self._hosts, "elsewhere"])] for _ in range(rdd.num_partitions)]
            rdd.source_bytes = [random.choice([10**3, 10**8]) for _ in range(rdd.num_partitions)]

    def map(self) -> None:
        parent = self._pick()
        self._add("map", parent.num_partitions, (NarrowDependency(parent),))

    def union(self) -> None:
        left, right = self._pick(), self._pick()
        split = left.num_partitions
        if split + right.num_partitions <= _MOST_PARTITIONS:
            first = NarrowDependency(left, lambda index: [index] if index < split else [])
            second = NarrowDependency(right, lambda index: [index - split] if index >= split else [])
            self._add("union", split + right.num_partitions, (first, second))

    def coalesce(self) -> None:
        parent = self._pick()
        count = self._random.randint(1, parent.num_partitions)
        self._add("coalesce", count, (NarrowDependency(parent, lambda i: range(i, parent.num_partitions, count)),))

    def shuffle(self) -> None:
        self._shuffled([self._pick()], self._random.randint(1, 5))

    def cogroup(self) -> None:
        self._shuffled([self._pick(), self._pick()], self._random.randint(1, 5))

    def repartition(self) -> None:
        parent = self._shuffled([self._pick()], self._random.randint(1, 4))
        spread = self._add("round robin", parent.num_partitions, (NarrowDependency(parent),), inner=True)
        spread.determinism = Determinism.INDETERMINATE
        self.lineage.round_robin.add(len(self.lineage.shuffles))
        self._shuffled([spread], self._random.randint(2, 4))

    def barrier(self) -> None:
        if self._barrier_width:
            parent = self._shuffled([self._pick()], self._random.randint(1, self._barrier_width))
            together = self._add("barrier", parent.num_partitions, (NarrowDependency(parent),), inner=True)
            together.barrier = True
            self._shuffled([together], self._random.randint(1, 4))

    def _pick(self) -> RddNode:
        rdds = [rdd for rdd in self.lineage.rdds if rdd.id not in self._inner]
        return rdds[-1] if self._random.random() < 0.7 else self._random.choice(rdds)

    def _shuffled(self, parents: list[RddNode], count: int) -> RddNode:
        shuffles = self.lineage.shuffles
        added = tuple(ShuffleDependency(len(shuffles) + offset, rdd, count) for offset, rdd in enumerate(parents))
        shuffles.extend(added)
        return self._add("shuffle", count, added)

    def _add(
        self, name: str, count: int, dependencies: tuple[NarrowDependency | ShuffleDependency, ...], inner: bool = False
    ) -> RddNode:
        lineage = self.lineage
        rdd = RddNode(len(lineage.rdds), name, CallSite(name, "simulation", len(lineage.rdds)), count, dependencies)
        own = Determinism.UNORDERED if name == "shuffle" else Determinism.DETERMINATE
        rdd.determinism = max([own, *(dependency.parent.determinism for dependency in dependencies)])
        if inner:
            self._inner.add(rdd.id)
        elif rdd.determinism is not Determinism.INDETERMINATE and self._random.random() < 0.3:
            rdd.level = Level(use_disk=False, use_memory=True)
        lineage.rdds.append(rdd)
        lineage.expected.append([self._answer(rdd, partition) for partition in range(count)])
        return rdd

    def _answer(self, rdd: RddNode, partition: int) -> Records:
        records = [] if rdd.dependencies else source_records(rdd, partition)
        for dependency in rdd.dependencies:
            inputs = self.lineage.expected[dependency.parent.id]
            if isinstance(dependency, NarrowDependency):
                records += [record for index in parent_partitions(dependency, partition) for record in inputs[index]]
            else:
                records += [record for part in inputs for record in self.lineage.split(dependency, part)[partition]]
        return records
