"""Tasks that ran far from their data, or waited too long to run near it."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator

from emberline.events.values import Locality
from emberline.insight.analysis.cache_reads import CacheRead
from emberline.insight.analysis.slots import wait_settings
from emberline.insight.doctor.advice import Advice, spelled
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, levels, listed, named, size

_MISS_SHARE = 0.25  # of a stage's reads; a straggler or two that move at the end of a stage are healthy
_MIN_MISSES = 3
_OFF_HOST = (Locality.RACK_LOCAL, Locality.ANY)
_WAIT = "spark.locality.wait"
_OBJECT_STORE = re.compile(r"\b(?:s3[an]?|gs|abfss?|wasbs?|adl|oss|dbfs):/")


def poor_locality(case: Case) -> Iterator[Finding]:
    for hits in case.hits_by_line:
        yield from _remote_cache_reads(case, [pair for pair in hits if any(r.outcome == "remote" for r in pair[1])])
    yield from _remote_input(case)


def _remote_cache_reads(case: Case, hits: list[tuple[Stage, list[CacheRead]]]) -> Iterator[Finding]:
    reads = [read for _, stage_reads in hits for read in stage_reads]
    remote = [read for read in reads if read.outcome == "remote"]
    lost_s = case.shared_s({read.task.id: read.seconds for read in remote})
    is_costly = len(remote) >= _MIN_MISSES and case.matters(lost_s, share=0.1, at_least_s=0.25)
    # Small blocks move almost for free, but a cache that is routinely read from afar will hurt once they grow.
    forced_s = sum(case.span_s(stage) for stage, stage_reads in hits if _often_forced_away(stage_reads))
    if not (is_costly or case.matters(forced_s, share=0.1, at_least_s=0.1)):
        return
    tasks, rdd_ids = [read.task for read in remote], sorted({read.rdd_id for read in remote})
    stages = case.stages_of(tasks)
    holder, served = Counter(read.holder for read in reads).most_common(1)[0]
    is_on_one = served > 0.75 * len(reads)
    cost = ("" if case.app.is_emberline else "about ") + duration(sum(read.seconds for read in remote))
    yield case.finding(
        "poor-locality",
        f"{len(remote):,} of {len(reads):,} reads of cached {case.rdd_names(rdd_ids)} came from another executor",
        lost_s,
        evidence=[
            f"Tasks of {named('stage', (stage.id for stage in stages))} ran {_levels(stages)}.",
            f"They moved {size(sum(read.bytes for read in remote))}, at a cost of {cost} of task time.",
            f"Executor {holder} held the block for {served:,} of the {len(reads):,} reads." if is_on_one else "",
            f"{_WAIT} was {case.app.properties[_WAIT]}." if _WAIT in case.app.properties else "",
        ],
        advice=spread_the_cache(case) if is_on_one else _wait_longer(case, tasks),
        stages=stages,
        tasks=tasks,
        rdd_ids=rdd_ids,
    )


def _wait_longer(case: Case, tasks: list[Task]) -> Advice:
    waits = wait_settings(case.app)
    longer_s = max(3, round(3 * statistics.median(task.duration_s for task in tasks)))
    if case.app.is_emberline and waits:
        return _unset(waits)
    if not case.app.is_emberline and case.setup().seconds(_WAIT, 3, "ms") < longer_s:
        settings = {_WAIT: f"{longer_s}s"}
        return Advice(f"Let tasks wait for their block's executor: set {spelled(settings)}.", settings)
    return Advice("Give each block a second place to be read in: persist with MEMORY_ONLY_2.")


def _unset(waits: dict[str, str]) -> Advice:
    fix = f"Unset {listed(waits)}. A task then waits for exactly as long as that is cheaper than moving its data."
    return Advice(fix, dict.fromkeys(waits, ""))


def spread_the_cache(case: Case) -> Advice:
    setup, key = case.setup(), "spark.scheduler.minRegisteredResourcesRatio"
    if case.app.is_emberline or setup.is_dynamic or setup.number(key, 0) >= 1:
        return Advice(
            "Spread the blocks: call repartition(sc.defaultParallelism * 2) before cache(), "
            "and fill the cache while every executor is up and free."
        )
    fix = f"Fill the cache only once every executor is up: set {key}=1.0, or repartition() before cache()."
    return Advice(fix, {key: "1.0"})


def _often_forced_away(reads: list[CacheRead]) -> bool:
    """Moves that the scheduler chose because they were cheap do not count, nor do blocks it could not have followed."""
    near = {read.task.id for read in reads if read.outcome != "remote"}
    forced = [
        task
        for task in (read.task for read in reads if read.task.id not in near)
        if not task.speculative and (task.placement is None or task.placement.reason == "wait-expired")
    ]
    return len(forced) >= max(_MIN_MISSES, _MISS_SHARE * len(reads))


def _remote_input(case: Case) -> Iterator[Finding]:
    """Input splits read off their hosts. Only a measured slowdown counts, since many stores are remote to everyone."""
    reading_cache = {read.task.id for read in case.reads if read.is_hit}
    for stages in grouped(case.stages, case.source).values():
        wasted: dict[int, float] = {}
        for stage in stages:
            tasks = [task for task in stage.tasks if task.succeeded and task.metrics.input_bytes]
            wasted |= _slowdown_off_host([t for t in tasks if t.id not in reading_cache and t.id not in case.cold])
        lost_s = case.shared_s(wasted)
        if case.matters(lost_s, share=0.05, at_least_s=0.5):
            far = [case.app.tasks[task_id] for task_id in wasted]
            yield case.finding(
                "poor-locality",
                f"{counted(len(far), 'task')} read input from another host",
                lost_s,
                evidence=[
                    f"Tasks ran {_levels(case.stages_of(far))}.",
                    f"Byte for byte, those off the data's hosts took {duration(sum(wasted.values()))} longer in all.",
                ],
                advice=_wait_for_the_host(case, far),
                stages=case.stages_of(far),
                tasks=far,
            )


def _wait_for_the_host(case: Case, far: list[Task]) -> Advice:
    setup, key = case.setup(), f"{_WAIT}.node"
    before_s = setup.seconds(key, setup.seconds(_WAIT, 3, "ms"), "ms")
    settings = {key: f"{math.ceil(max(3, 2 * before_s, statistics.median(task.duration_s for task in far)))}s"}
    return Advice(f"Run executors on the hosts that store the input; if they do, set {spelled(settings)}.", settings)


def _slowdown_off_host(tasks: list[Task]) -> dict[int, float]:
    near = [task for task in tasks if task.locality == Locality.NODE_LOCAL]
    far = [task for task in tasks if task.locality in _OFF_HOST]
    if len(near) < 2 or len(far) < max(_MIN_MISSES, _MISS_SHARE * len(tasks)):
        return {}
    near_rate, far_rate = (statistics.median(t.metrics.run_s / t.metrics.input_bytes for t in ts) for ts in (near, far))
    return {t.id: (far_rate - near_rate) * t.metrics.input_bytes for t in far} if far_rate > 1.2 * near_rate else {}


def _levels(stages: list[Stage]) -> str:
    return levels(task.locality for stage in stages for task in stage.tasks)


def locality_wait(case: Case) -> Iterator[Finding]:
    stages = [stage for stage in case.stages if case.waited_s(stage) > 0.2 * case.span_s(stage)]
    lost_s = sum(case.waited_s(stage) for stage in stages)
    if not case.matters(lost_s, share=0.04, at_least_s=0.25 if case.app.is_emberline else 1.0):
        return
    stages.sort(key=case.waited_s, reverse=True)
    worst = stages[0]
    idle_s = sum((end - start) * slots for start, end, slots in case.slots.idle_while_pending(worst))
    task_s = statistics.median(task.duration_s for task in worst.tasks)
    waits = wait_settings(case.app)
    waited = [task for task in worst.tasks if task.placement and task.placement.waited_s]
    declined = sum(task.placement.offers_declined for task in waited if task.placement)
    settings = {key: "0s" for key in (_WAIT, *waits) if case.setup().seconds(key, 3)}
    advice = Advice(f"Set {spelled(settings)}, so that a free core takes the next task at once.", settings)
    default = "The wait was cost-based." if case.app.is_emberline else f"{_WAIT} was at its default, 3s per level."
    yield case.finding(
        "locality-wait",
        f"Cores sat idle while tasks of {named('stage', sorted(stage.id for stage in stages))} waited "
        "for a better place",
        lost_s,
        evidence=[
            f"Stage {worst.id} took {duration(case.span_s(worst))}, "
            f"and left {duration(idle_s)} of core time unused while it had tasks to start.",
            f"Its tasks took {duration(task_s)} at the median and ran {_levels([worst])}.",
            f"{counted(len(waited), 'task')} declined {counted(declined, 'offer')} of a free executor."
            if waited
            else "",
            f"The settings were {listed(f'{key}={value}' for key, value in waits.items())}." if waits else default,
        ],
        advice=_unset(waits) if case.app.is_emberline and waits else advice,
        stages=stages,
        tasks=waited,
    )


def host_mismatch(case: Case) -> Iterator[Finding]:
    app = case.app
    if app.host_mismatches:
        stage_ids = {mismatch.stage_id for mismatch in app.host_mismatches}
        stages = [stage for stage in app.stages.values() if stage.id in stage_ids and stage.submitted is not None]
        preferred = listed(mismatch.preferred for mismatch in app.host_mismatches)
        title = f"Input asks for {preferred}, where no executor runs"
        cause = f"The preferred hosts are spelled {preferred}."
    else:
        stages = [] if app.is_emberline else _stages_matching_no_host(case)
        if not stages:
            return
        title = "Input has preferred hosts, and no task ran on any of them"
        cause = "ANY means that a task had a preference. Spark does not log it, so the mismatch is inferred."
    hosts = listed(executor.host for executor in app.executors.values() if executor.cores)
    ran = [stage for stage in stages if stage.tasks]
    yield case.finding(
        "host-mismatch",
        title,
        sum(case.waited_s(stage) for stage in ran),
        evidence=[
            f"Tasks of {named('stage', (stage.id for stage in ran))} ran {_levels(ran)}." if ran else "",
            cause,
            f"The executors' hosts are spelled {hosts}.",
            "What the remote reads cost is not counted, since no local read shows what they would have taken.",
        ],
        advice=Advice(
            "If these are the same machines, make both sides use one spelling, through DNS, "
            "/etc/hosts or SPARK_LOCAL_HOSTNAME. If not, run executors where the data is."
        ),
        stages=stages,
    )


def _stages_matching_no_host(case: Case) -> list[Stage]:
    """Source stages that ran wholly at ANY, in an application where no source task ever reached its host."""
    reading_cache = {read.task.stage_id for read in case.reads if read.is_hit}
    sources = [s for s in case.stages if not s.parent_ids and s.id not in reading_cache and len(s.tasks) >= 2]
    if any(_OBJECT_STORE.search(rdd.name) for rdd in case.app.rdds.values()):  # it is remote to everyone
        return []
    if any(task.locality == Locality.NODE_LOCAL for stage in sources for task in stage.tasks):
        return []
    return [stage for stage in sources if all(task.locality == Locality.ANY for task in stage.tasks)]
