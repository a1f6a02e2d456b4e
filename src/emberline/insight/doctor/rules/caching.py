"""Caches that do not hold their data, or hold it all in one place."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from emberline.insight.analysis.cache_reads import CacheRead
from emberline.insight.doctor.advice import Advice, more_heap, spelled
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.doctor.rules.locality import spread_the_cache
from emberline.insight.records import Executor, Stage
from emberline.insight.wording import counted, duration, listed, named, size

_MISSES = {
    "evicted": "had been evicted",
    "never-fitted": "had never fitted in memory",
    "missing": "were missing, either evicted or too large to store",
}
_CONCENTRATION = 1.7  # one executor's blocks over its fair share
_MIN_BLOCKS = 4


def cache_eviction(case: Case) -> Iterator[Finding]:
    """RDDs that push each other out are one problem with one fix, so there is one finding at most."""
    app = case.app
    misses = [read for read in case.reads if read.outcome in _MISSES]
    from_disk = [read for read in case.reads if read.outcome == "disk" and _wanted_memory(case, read.rdd_id)]
    wasted: dict[int, float] = {}
    for read in misses + from_disk:  # one block's computation may contain another's, so they do not add up
        wasted[read.task.id] = max(read.seconds, wasted.get(read.task.id, 0.0))
    lost_s = case.shared_s(wasted)
    if not case.matters(lost_s, share=0.02 if misses else 0.2, at_least_s=0.05 if misses else 0.5):
        return
    by_rdd = grouped(misses + from_disk, lambda read: read.rdd_id)
    rdd_ids = sorted(by_rdd, key=lambda rdd_id: -sum(read.seconds for read in by_rdd[rdd_id]))
    rereads = Counter(read.rdd_id for read in case.reads if read.outcome != "first")
    evidence = [_describe_misses(case, by_rdd[rdd_id], rereads[rdd_id]) for rdd_id in rdd_ids[:4]]
    tasks = [app.tasks[task_id] for task_id in wasted]
    settings = more_heap(case.setup(), max(1.5, 1.2 * _wanted_bytes(case) / (_room_bytes(case) or math.inf)))
    fix = (
        "Persist with StorageLevel.MEMORY_AND_DISK, so that what does not fit is read back and not computed again; "
        f"or set {spelled(settings)}."
    )
    title = f"{counted(len(misses), 'cached partition')} had to be computed again for want of memory"
    if not misses:
        fix = f"Set {spelled(settings)}, or unpersist() what is no longer read."
        title = f"{counted(len(from_disk), 'cached partition')} had to be read from disk for want of memory"
    yield case.finding(
        "cache-eviction",
        title,
        lost_s,
        evidence=[*evidence, _describe_evictors(case, set(rdd_ids)), _describe_memory(case)],
        advice=Advice(fix, settings),
        stages=case.stages_of(tasks),
        tasks=tasks,
        rdd_ids=rdd_ids,
        source=app.rdds[rdd_ids[0]].call_site,
    )


def _wanted_memory(case: Case, rdd_id: int) -> bool:
    level = case.app.rdds[rdd_id].level
    return level is not None and level.use_memory


def _describe_misses(case: Case, misses: list[CacheRead], rereads: int) -> str:
    causes = Counter(_MISSES.get(read.outcome, "had gone to disk") for read in misses)
    return (
        f"{case.rdd_name(misses[0].rdd_id)}: of {counted(rereads, 'partition')} asked for again, "
        f"{listed(f'{count:,} {cause}' for cause, count in causes.items())} "
        f"({duration(sum(read.seconds for read in misses))} of task time)."
    )


def _describe_evictors(case: Case, rdd_ids: set[int]) -> str:
    events = (event for rdd_id, _, block in case.app.rdd_blocks() if rdd_id in rdd_ids for event in block.history)
    evictors = Counter(
        f"RDD {by.split('_')[1]}" if by.startswith("rdd_") else "running tasks" if by == "execution" else "broadcasts"
        for event in events
        if (by := event.evicted_by)
    )
    return f"The room went to {listed(name for name, _ in evictors.most_common())}." if evictors else ""


def _wanted_bytes(case: Case) -> int:
    return sum(max(event.size for event in block.history) for _, _, block in case.app.rdd_blocks() if block.history)


def _room_bytes(case: Case) -> int:
    return sum(executor.max_memory_bytes for executor in case.workers)


def _describe_memory(case: Case) -> str:
    wanted, room = _wanted_bytes(case), _room_bytes(case)
    if not wanted or not room:
        return f"The executors had {size(room)} for caching and execution together." if room else ""
    return f"The blocks of known size come to {size(wanted)}; the executors had {size(room)} for caching and execution."


def cache_concentrated(case: Case) -> Iterator[Finding]:
    for hits in case.hits_by_line:
        crowded = [(stage, reads) for stage, reads in hits if _is_concentrated(case, stage, reads)]
        waited_s = sum({stage.key: case.waited_s(stage) for stage, _ in crowded}.values())
        remote = {read.task.id: read.seconds for _, reads in crowded for read in reads if read.outcome == "remote"}
        moved_s = case.shared_s(remote)
        if not case.matters(waited_s + moved_s, share=0.03, at_least_s=0.25 if case.app.is_emberline else 0.5):
            continue
        stage, reads = crowded[0]
        rdd_id = reads[0].rdd_id
        holders = Counter(read.holder or "" for read in reads)
        holder, held = holders.most_common(1)[0]
        empty = [executor for executor in _alive(case, stage) if executor.id not in holders]
        filled = max(
            (read.task.launched for read in case.reads if read.rdd_id == rdd_id and not read.is_hit), default=0
        )
        late = [executor.id for executor in empty if executor.added > filled]
        yield case.finding(
            "cache-concentrated",
            f"Executor {holder} holds {held:,} of the {len(reads):,} cached partitions of {case.rdd_name(rdd_id)}",
            waited_s + moved_s,
            evidence=[
                f"While stage {stage.id} read it, {len(empty)} of "
                f"{counted(len(_alive(case, stage)), 'executor')} held none.",
                f"{named('Executor', late)} joined after the cache was filled." if late else "",
                f"That cost {duration(waited_s)} in waiting for the holder and {duration(moved_s)} in remote reads. "
                "Findings on locality count the same seconds.",
            ],
            advice=spread_the_cache(case),
            stages=[stage for stage, _ in crowded],
            executor_ids=[holder],
            rdd_ids=sorted({reads[0].rdd_id for _, reads in crowded}),
            source=case.app.rdds[rdd_id].call_site,
        )


def _alive(case: Case, stage: Stage) -> list[Executor]:
    last_launch = stage.tasks[-1].launched
    usable = (executor for executor in case.app.executors.values() if case.slots.of(executor))
    return [e for e in usable if e.added <= last_launch and (e.removed is None or e.removed > last_launch)]


def _is_concentrated(case: Case, stage: Stage, reads: list[CacheRead]) -> bool:
    """Whether the fullest executor needs far more waves of tasks for its blocks than an even spread would."""
    if len(reads) < _MIN_BLOCKS:
        return False
    slots = {executor.id: case.slots.of(executor) for executor in _alive(case, stage)}
    held = Counter(read.holder for read in reads)
    waves = max((math.ceil(held[executor_id] / count) for executor_id, count in slots.items()), default=0)
    return waves >= _CONCENTRATION * math.ceil(len(reads) / max(1, sum(slots.values())))
