"""Whether the executors were the right number and size. This is about cost, so a healthy run may get such advice."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator

from emberline.insight.analysis.setup import GIB, MIB
from emberline.insight.analysis.slots import makespan, task_cpus
from emberline.insight.doctor.advice import Advice, memory_value, more_heap, spelled
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.report import Finding, Suggestion
from emberline.insight.wording import counted, duration, size

_TOLERATED_SLOWDOWN = 0.1
_WORTHWHILE_SPEEDUP = 0.3
LONG_ENOUGH_S = 30.0  # a shorter run is mostly warming up, and has few readings of its memory
_HEADROOM = 1.5
_RESERVED_BYTES = 300 * MIB


def right_size(case: Case, findings: list[Finding]) -> list[Suggestion]:
    if case.account.stages_s < LONG_ENOUGH_S:
        return []
    ids = {finding.id for finding in findings}
    has_failed = "job-failed" in ids
    # A run that cannot use its cores should be mended before its cluster is cut to fit.
    is_narrow = not ids.isdisjoint(("too-few-tasks", "skew", "straggler"))
    executors = None if has_failed or is_narrow else fewer_executors(case) or _more_executors(case)
    is_short = not ids.isdisjoint(("job-failed", "executor-lost", "task-retries", "cache-eviction"))
    found = [("executors", executors), *(("memory", advice) for advice in _memory(case, may_shrink=not is_short))]
    return [Suggestion(what, advice.text, dict(advice.settings)) for what, advice in found if advice]


def _slots_each(case: Case) -> int:
    """0 unless the run had a cluster of like executors."""
    kinds = {case.slots.of(executor) for executor in case.workers}
    return kinds.pop() if len(kinds) == 1 and not case.setup().is_local else 0


def _change_in_time_s(case: Case, slots: int) -> float:
    """How much longer the critical path would be on that many slots."""
    change_s = 0.0
    for stage in case.stages:
        if critical_s := case.time.critical_s(stage):
            durations = [task.duration_s for task in stage.tasks]
            if before_s := makespan(durations, case.slots.during(stage)):
                change_s += min(critical_s, before_s) * (makespan(durations, slots) / before_s - 1)
    return max(change_s, case.slots.queueing_s(slots)) if change_s >= 0 else change_s


def fewer_executors(case: Case) -> Advice | None:
    each, most = _slots_each(case), case.most_executors
    if not each or most < 2:
        return None
    allowed_s = _TOLERATED_SLOWDOWN * case.account.stages_s
    count = 1 + bisect_left(range(1, most), True, key=lambda n: _change_in_time_s(case, n * each) <= allowed_s)
    if count > 0.75 * most:
        return None
    longer = duration(max(0.0, _change_in_time_s(case, count * each)))
    return _resize(case, count, f"{counted(count, 'executor')} in place of {most:,} would take about {longer} longer.")


def _more_executors(case: Case) -> Advice | None:
    each, most, setup = _slots_each(case), case.most_executors, case.setup()
    if not each or (setup.is_dynamic and setup.count("spark.dynamicAllocation.maxExecutors", most + 1) > most):
        return None
    saved_s = -_change_in_time_s(case, 2 * most * each)
    if saved_s < _WORTHWHILE_SPEEDUP * case.account.wall_s:
        return None
    why = f"Tasks queued for cores: {2 * most:,} executors in place of {most:,} would save about {duration(saved_s)}."
    return _resize(case, 2 * most, why)


def _resize(case: Case, count: int, why: str) -> Advice:
    setup = case.setup()
    if case.app.is_databricks:
        return Advice(f"{why} Give the cluster {counted(count, 'worker')}.")
    settings = {"spark.executor.instances": str(count)}
    if setup.is_dynamic:
        starts = ("spark.executor.instances", *(f"spark.dynamicAllocation.{n}Executors" for n in ("min", "initial")))
        keys = ["spark.dynamicAllocation.maxExecutors", *(key for key in starts if setup.count(key, 0) > count)]
        settings = dict.fromkeys(keys, str(count))  # Spark refuses to start with more than the most
    elif not case.app.is_emberline and setup.master.startswith(("spark:", "mesos:", "local-cluster")):
        settings = {"spark.cores.max": str(count * _slots_each(case) * task_cpus(case.app))}
    settings = setup.changes(settings)
    return Advice(f"{why} Set {spelled(settings)}." if settings else why, settings)


def peak_of(case: Case, metric: str) -> int:
    return max((each.peaks.as_dict().get(metric, 0) for each in case.workers if not each.profile_id), default=0)


def _memory(case: Case, *, may_shrink: bool) -> Iterator[Advice]:
    setup, heap_peak = case.setup(), peak_of(case, "JVMHeapMemory")
    if not heap_peak:
        return
    key, heap = setup.heap
    run_s = sum(executor.totals.run_s for executor in case.workers)
    gc_share = sum(executor.totals.gc_s for executor in case.workers) / (run_s or 1)
    used = f"The fullest heap peaked at {size(heap_peak)} of {size(heap)}"
    # Spark's own pool is a fraction of the heap, so it runs out before the heap does.
    pool_needs = peak_of(case, "OnHeapUnifiedMemory") / (setup.number("spark.memory.fraction", 0.6) or 1)
    enough = max(GIB, _HEADROOM * heap_peak, 1.2 * pool_needs + _RESERVED_BYTES)
    has_spilled = any(executor.totals.memory_spilled_bytes for executor in case.workers)
    if heap_peak > 0.8 * heap and gc_share > 0.1:
        settings = more_heap(setup, _HEADROOM)
        yield Advice(
            f"{used}, and collecting garbage took {gc_share:.0%} of task time. Set {spelled(settings)}.", settings
        )
    elif may_shrink and not has_spilled and gc_share < 0.05 and enough <= 0.7 * heap:
        settings = {key: memory_value(enough)}
        if case.app.is_databricks:  # there an executor has its whole node
            yield Advice(f"{used}, garbage included. Nodes with {settings[key]} for the heap would do.")
        else:
            yield Advice(f"{used}, garbage included, and nothing spilled. Set {spelled(settings)}.", settings)
    outside = peak_of(case, "ProcessTreePythonRSSMemory") + peak_of(case, "ProcessTreeOtherRSSMemory")
    key, overhead = setup.overhead
    allowed = overhead + setup.size("spark.executor.pyspark.memory", 0, "m")
    if setup.master.startswith(("yarn", "k8s")) and outside > 0.9 * allowed:
        settings = {key: memory_value(overhead + math.ceil(_HEADROOM * outside) - allowed)}
        why = f"Python and other child processes peaked at {size(outside)}, and the container allows {size(allowed)}."
        yield Advice(f"{why} Set {spelled(settings)}.", settings)
