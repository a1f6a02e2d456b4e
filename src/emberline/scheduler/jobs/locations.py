"""Where each task of a stage would like to run, and why.

The first answer wins: cached copies, then the RDD's own preference, then the same search up each
narrow dependency. Only a partition that gathers several, as in a coalesce, weighs their answers: it goes where most of
its bytes are. Cached copies come straight from the directory, which block reports keep current.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from emberline.config.scheduling import REDUCE_LOCALITY
from emberline.events.values import Place
from emberline.scheduler.context import Context
from emberline.scheduler.graph import NarrowDependency, RddNode, ShuffleDependency
from emberline.scheduler.model.pending import Preference

_MAX_PARTITIONS_FOR_REDUCE_LOCALITY = 1000
_REDUCE_SHARE = 0.2


def preferences(context: Context, rdds: Sequence[RddNode], partitions: Sequence[int]) -> list[Preference | None]:
    """For some partitions of the first of a stage's `rdds`, which are in depth-first order."""
    search = _Search(context, rdds)
    if not search.informed:
        return [None] * len(partitions)
    find = search.walk if any(dep.parents_of for rdd in rdds for dep in _narrow(rdd)) else search.scan
    return [find(partition) for partition in partitions]


def summarize(found: Sequence[Preference | None]) -> str:
    origins = [preference.origin for preference in found if preference]
    summary = f"{len(origins)} of {len(found)} tasks have a preferred place"
    return f"{summary} ({', '.join(dict.fromkeys(origins))})" if origins else summary


class _Search:
    def __init__(self, context: Context, rdds: Sequence[RddNode]) -> None:
        self._context = context
        self._last = rdds[0]
        self._shuffle_sizes: dict[int, dict[str, list[int]]] = {}
        self.informed = {rdd.id: rdd for rdd in rdds if self._may_know(rdd)}

    def scan(self, partition: int) -> Preference | None:
        """When every dependency is one to one, the RDDs that know nothing need no visit."""
        for rdd in self.informed.values():
            if found := self._ask(rdd, partition):
                return found
        return None

    def walk(self, partition: int) -> Preference | None:
        seen: set[tuple[int, int]] = set()
        stack = [(self._last, partition)]
        gathers = False
        answers: list[Preference] = []
        while stack:
            rdd, partition = stack.pop()
            if (rdd.id, partition) in seen:
                continue
            seen.add((rdd.id, partition))
            if rdd.id in self.informed and (found := self._ask(rdd, partition)):
                if not answers and (not gathers or found.origin == "shuffle"):
                    return found
                answers.append(found)
                continue
            for dependency in reversed(_narrow(rdd)):
                parents = dependency.parents_of(partition) if dependency.parents_of else (partition,)
                gathers = gathers or len(parents) > 1
                stack.extend((dependency.parent, parent) for parent in reversed(parents))
        return _heaviest(answers) if answers else None

    def _may_know(self, rdd: RddNode) -> bool:
        cached = rdd.level is not None and self._context.directory.count(f"rdd_{rdd.id}") > 0
        return cached or bool(rdd.source_hosts) or self._local_shuffle(rdd) is not None

    def _ask(self, rdd: RddNode, partition: int) -> Preference | None:
        if rdd.level is not None:
            block, directory = f"rdd_{rdd.id}_{partition}", self._context.directory
            if places := directory.locations(block):
                return Preference(tuple(places), "cache", block, directory.size(block))
        if rdd.source_hosts and (names := rdd.source_hosts[partition]):
            size = rdd.source_bytes[partition] if rdd.source_bytes else 0
            origin: Literal["checkpoint", "source"] = "checkpoint" if rdd.checkpointed else "source"
            if rdd.source_labels:
                return Preference(tuple(map(Place, names)), origin, rdd.source_labels[partition], size, of_blocks=True)
            return Preference(tuple(map(parse_place, names)), origin, rdd.name, size)
        shuffle = self._local_shuffle(rdd)
        return None if shuffle is None else self._near_map_outputs(shuffle, partition)

    def _local_shuffle(self, rdd: RddNode) -> ShuffleDependency | None:
        """The shuffle that is this RDD's only input, if it is small enough to be worth summing."""
        match rdd.dependencies:
            case (ShuffleDependency() as shuffle,) if self._context.settings[REDUCE_LOCALITY]:
                small = max(shuffle.parent.num_partitions, shuffle.num_reducers) < _MAX_PARTITIONS_FOR_REDUCE_LOCALITY
                return shuffle if small and rdd.num_partitions == shuffle.num_reducers else None
        return None

    def _near_map_outputs(self, shuffle: ShuffleDependency, reducer: int) -> Preference | None:
        shuffle_id = shuffle.shuffle_id
        if shuffle_id not in self._shuffle_sizes:
            self._shuffle_sizes[shuffle_id] = self._context.tracker.sizes_by_host(shuffle_id, shuffle.num_reducers)
        by_host = self._shuffle_sizes[shuffle_id]
        total = sum([sizes[reducer] for sizes in by_host.values()])
        places = [Place(host) for host, sizes in by_host.items() if sizes[reducer] >= _REDUCE_SHARE * total > 0]
        return Preference(tuple(places), "shuffle", f"shuffle_{shuffle_id}", total) if places else None


def _heaviest(answers: Sequence[Preference]) -> Preference:
    held: Counter[Place] = Counter()
    for answer in answers:
        held.update(dict.fromkeys(answer.places, answer.data_bytes or 1))
    most = max(held.values())
    places = tuple([place for place, size in held.items() if size == most])
    there = [answer for answer in answers if places[0] in answer.places]
    return replace(there[0], places=places, data_bytes=sum(answer.data_bytes for answer in there))


def parse_place(name: str) -> Place:
    """From one of Spark's three spellings: `executor_<host>_<id>`, `hdfs_cache_<host>` or a bare host."""
    if name.startswith("executor_"):
        host, _, executor_id = name.removeprefix("executor_").rpartition("_")
        if host:
            return Place(host, executor_id)
    return Place(name.removeprefix("hdfs_cache_"))


def _narrow(rdd: RddNode) -> list[NarrowDependency]:
    return [dependency for dependency in rdd.dependencies if isinstance(dependency, NarrowDependency)]
