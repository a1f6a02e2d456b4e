"""Stages held up by a few slow tasks.

It is skew if the time follows the data, a slow host if it follows the executor, and a straggler if it follows neither.
"""

from __future__ import annotations

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator

from emberline.insight.analysis.operators import operators_of
from emberline.insight.analysis.origins import origin_of
from emberline.insight.analysis.setup import ADAPTIVE, MIB
from emberline.insight.analysis.slots import makespan
from emberline.insight.doctor.advice import Advice, more_heap, power_of_two_below, size_value, spelled
from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.doctor.partitioning import ADVISORY_SIZE, more_partitions
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named, size

_SKEWED_BYTES, _SKEWED_TIME = 2.0, 2.0  # times the median
_GLARING = _SKEWED_TIME_ALONE = 5.0
_SLOW = 1.8  # times the same stage's tasks on other executors
_NOISE_S = 0.05
_LONG_EXCESS_S, _LONG_STRAGGLER = 30.0, 3.0
_COLD_START_S = 10.0


def skew(case: Case) -> Iterator[Finding]:
    slow_executors = set(_slow_executors(case))
    for stages in grouped(case.stages, case.source).values():
        found = [(stage, tasks) for stage in stages if (tasks := _heavy_tasks(case, stage))]
        share, at_least_s = 0.05, 0.25
        is_glaring = any(_is_glaring(case, stage, task) for stage, tasks in found for task in tasks)
        if not found:
            found = [(stage, tasks) for stage in stages if (tasks := _costly_tasks(case, stage, slow_executors))]
            share, at_least_s = 0.15, 1.0
        costs = {stage.key: _cost_of_imbalance(case, stage, tasks) for stage, tasks in found}
        if is_glaring or case.matters(sum(costs.values()), share=share, at_least_s=at_least_s):
            found.sort(key=lambda pair: -costs[pair[0].key])
            yield _skew_finding(case, found, sum(costs.values()))


def _done(stage: Stage) -> list[Task]:
    return [task for task in stage.tasks if task.succeeded]


def _medians(tasks: list[Task]) -> tuple[float, float]:
    """Of bytes and of run time. The low median, so that one task of two can stand out."""
    return statistics.median_low(map(data_bytes, tasks)), statistics.median_low(task.metrics.run_s for task in tasks)


def _heavy_tasks(case: Case, stage: Stage) -> list[Task]:
    tasks = _done(stage)
    if len(tasks) < 2:
        return []
    usual_bytes, usual_s = _medians(tasks)
    slow = (task for task in tasks if task.metrics.run_s > _SKEWED_TIME * usual_s)
    # A cold task is slow anyway, so its bytes have to make the whole case.
    return [t for t in slow if data_bytes(t) > (_GLARING if t.id in case.cold else _SKEWED_BYTES) * usual_bytes]


def _is_glaring(case: Case, stage: Stage, task: Task) -> bool:
    """Skew that the stage's other tasks happen to hide, on few cores, still caps what more cores could do."""
    usual_bytes, usual_s = _medians(_done(stage))
    is_far_out = data_bytes(task) > _GLARING * usual_bytes and task.metrics.run_s > _GLARING * usual_s
    return is_far_out and task.id not in case.cold and case.matters(task.metrics.run_s, share=0.2, at_least_s=0.5)


def _long_tasks(case: Case, stage: Stage, slow_executors: set[str]) -> list[Task]:
    """Tasks far longer than their peers, on no more data, for no reason that another rule knows."""
    tasks = _done(stage)
    if len(tasks) < 4 or any("Union" in case.app.rdds[rdd_id].name for rdd_id in stage.rdd_ids):
        return []
    long, overall_s = [], statistics.median_low(map(_held_s, tasks))
    # An Emberline executor starts in no time, so its first task counts like any other.
    for is_cold, peers in grouped(tasks, lambda task: task.id in case.cold and not case.app.is_emberline).items():
        usual_s = statistics.median_low(map(_held_s, peers)) if len(peers) >= 3 else overall_s
        limit_s = min(_SKEWED_TIME_ALONE * usual_s, max(_LONG_STRAGGLER * usual_s, usual_s + _LONG_EXCESS_S))
        long += [task for task in peers if _held_s(task) > limit_s + is_cold * _COLD_START_S]
    heavy = {task.id for task in _heavy_tasks(case, stage)} if long else set()
    return [
        t for t in long if t.executor_id not in slow_executors and t.id not in case.cache_misses and t.id not in heavy
    ]


def _held_s(task: Task) -> float:
    return task.metrics.deserialize_s + task.metrics.run_s


def _is_computing(task: Task) -> bool:
    return task.metrics.cpu_s > 0.5 * _held_s(task)


def _costly_tasks(case: Case, stage: Stage, slow_executors: set[str]) -> list[Task]:
    return list(filter(_is_computing, _long_tasks(case, stage, slow_executors)))


def _cost_of_imbalance(case: Case, stage: Stage, outliers: list[Task]) -> float:
    """How much sooner the stage would end if the outliers' excess were shared among all its tasks."""
    tasks = _done(stage)
    usual_s = _medians(tasks)[1]
    excess = {task.id: task.metrics.run_s - usual_s for task in outliers}
    share_s, slots = sum(excess.values()) / len(tasks), case.slots.during(stage)
    even = makespan((task.duration_s - excess.get(task.id, 0.0) + share_s for task in tasks), slots)
    return max(0.0, min(case.time.critical_s(stage), makespan((task.duration_s for task in tasks), slots) - even))


def _skew_finding(case: Case, found: list[tuple[Stage, list[Task]]], lost_s: float) -> Finding:
    stage, outliers = found[0]
    worst = max(outliers, key=lambda task: task.metrics.run_s)
    usual_bytes, usual_s = _medians(_done(stage))
    parents = [parent for parent_id in stage.parent_ids for parent in case.app.attempts(parent_id)[:1]]
    shuffle_site = case.source(parents[0]) if len(parents) == 1 and worst.metrics.shuffle_read_bytes else None
    if data_bytes(worst) <= _SKEWED_BYTES * usual_bytes:
        data = "The log shows no more data for it, so its records cost more each, or came from the driver."
        count = 4 * case.slots.during(stage)
        advice = Advice(f"Spread the costly records evenly: call repartition({count}) before the slow step.")
    else:
        data = (
            f"It handled {size(data_bytes(worst))} against a median of {size(usual_bytes)}, so the data is the cause, "
            "not the host."
        )
        advice = _even_out(case, stage, data_bytes(worst), usual_bytes)
    return case.finding(
        "skew",
        f"Stage {stage.id} waits for {counted(len(outliers), 'partition')} of {stage.num_tasks:,}",
        lost_s,
        evidence=[
            f"Partition {worst.partition} (task {worst.id}) ran {duration(worst.metrics.run_s)} against a median of "
            f"{duration(usual_s)}.",
            data,
            f"The stage is {case.source(stage)}, and reads the shuffle of {shuffle_site}." if shuffle_site else "",
            f"The same happened in {named('stage', (other.id for other, _ in found[1:]))}." if found[1:] else "",
        ],
        advice=advice,
        stages=[stage for stage, _ in found],
        tasks=[task for _, tasks in found for task in tasks],
        source=shuffle_site,
    )


def _even_out(case: Case, stage: Stage, worst_bytes: int, usual_bytes: float) -> Advice:
    setup, origin = case.setup(stage), origin_of(case.app, stage)
    if origin == "files":
        return more_partitions(case.app, stage, max(2 * case.slots.during(stage), 2 * stage.num_tasks))
    if not stage.totals.shuffle_read_bytes:
        return Advice("Even out the input: call repartition() after reading it, or split the largest files.")
    if not setup.is_sql:
        return Advice(
            "A few keys hold most of the data. Combine before the shuffle (reduceByKey or aggregateByKey in "
            "place of groupByKey), or salt the hot keys and merge in a second step."
        )
    salt = (
        "A few keys, often null or a default, hold most of the data. Filter them out, or add a random salt to the key"
    )
    joins = [each for each in operators_of(case.app, stage) if re.search("SortMergeJoin|ShuffledHashJoin", each.name)]
    if not joins or not setup.can_be_adaptive or any("skew=true" in join.name + join.detail for join in joins):
        return Advice(f"{salt} and merge in a second step.")
    # A partition is split if it is over both a size and a multiple of the median, into pieces of the advisory size.
    skew_join, piece = "spark.sql.adaptive.skewJoin.", power_of_two_below(max(1024, usual_bytes, worst_bytes / 16))
    settings = {} if setup.is_adaptive else {ADAPTIVE: "true"}
    if not setup.flag(skew_join + "enabled", True):
        settings[skew_join + "enabled"] = "true"
    if setup.size(skew_join + "skewedPartitionThresholdInBytes", 256 * MIB) > worst_bytes / 2:
        settings[skew_join + "skewedPartitionThresholdInBytes"] = size_value(piece)
    if setup.size(ADVISORY_SIZE, 64 * MIB) > worst_bytes / 2:
        settings[ADVISORY_SIZE] = size_value(piece)
    if setup.number(skew_join + "skewedPartitionFactor", 5) * usual_bytes > worst_bytes:
        settings[skew_join + "skewedPartitionFactor"] = "2"
    if not settings and case.app.version >= (3, 3):  # all was in place, so splitting would have needed a shuffle
        settings = setup.changes({"spark.sql.adaptive.forceOptimizeSkewedJoin": "true"})
    if not settings:
        return Advice(f"{salt} and repeat the other side's rows for each salt.")
    return Advice(f"Let adaptive execution split the join's large partitions: set {spelled(settings)}.", settings)


def straggler(case: Case) -> Iterator[Finding]:
    slow_executors = set(_slow_executors(case))
    for stages in grouped(case.stages, case.source).values():
        found = []
        for stage in stages:
            if tasks := [task for task in _long_tasks(case, stage, slow_executors) if not _is_computing(task)]:
                usual_s = statistics.median_low(task.duration_s for task in _done(stage))
                slots, slow_ids = case.slots.during(stage), {task.id for task in tasks}
                cured_s = makespan(
                    (usual_s if task.id in slow_ids else task.duration_s for task in _done(stage)), slots
                )
                cost_s = makespan((task.duration_s for task in _done(stage)), slots) - cured_s
                found.append((min(cost_s, case.time.critical_s(stage)), stage, tasks, usual_s))
        lost_s = sum(cost_s for cost_s, *_ in found)
        if not case.matters(lost_s, share=0.15, at_least_s=1.0):
            continue
        found.sort(key=lambda each: -each[0])
        _, stage, tasks, usual_s = found[0]
        worst = max(tasks, key=_held_s)
        cause, advice = _cause_of_straggling(case, stage, worst, len(tasks))
        yield case.finding(
            "straggler",
            f"Stage {stage.id} waits for {counted(len(tasks), 'slow task')} of {stage.num_tasks:,}",
            lost_s,
            evidence=[
                f"Partition {worst.partition} (task {worst.id}, on executor {worst.executor_id}) took "
                f"{duration(worst.duration_s)} against a median of {duration(usual_s)}, with no more data.",
                cause,
                f"The same happened in {named('stage', (each[1].id for each in found[1:]))}." if found[1:] else "",
            ],
            advice=advice,
            stages=[each[1] for each in found],
            tasks=[task for each in found for task in each[2]],
            executor_ids=[worst.executor_id],
        )


def _cause_of_straggling(case: Case, stage: Stage, task: Task, stragglers: int) -> tuple[str, Advice]:
    metrics, half_s = task.metrics, _held_s(task) / 2
    if metrics.deserialize_s > half_s:
        fix = "Ship fewer and smaller jars and broadcasts, or keep executors alive so that they fetch them once."
        return f"It spent {duration(metrics.deserialize_s)} fetching and loading its code.", Advice(fix)
    if metrics.gc_s > half_s:
        settings = more_heap(case.setup(), 1.5)
        return f"It spent {duration(metrics.gc_s)} collecting garbage.", Advice(f"Set {spelled(settings)}.", settings)
    if metrics.shuffle_fetch_wait_s > half_s:
        fix = "Check the disks and the network of the hosts that wrote the shuffle."
        return f"It spent {duration(metrics.shuffle_fetch_wait_s)} waiting for shuffle blocks.", Advice(fix)
    look = f"Look for a call that blocks on partition {task.partition}'s records, and give it a timeout."
    if copies := [other for other in stage.tasks if other.index == task.index and other.status == "KILLED"]:
        took = duration(max(copy.duration_s for copy in copies))
        return f"A second copy ran for {took} elsewhere and did not finish, so the host is not the cause.", Advice(look)
    settings = _switch_speculation_on(case)
    default = 0.9 if case.app.version >= (4, 0) else 0.75
    finished = math.floor(100 * (1 - stragglers / stage.num_tasks)) / 100
    if _can_speculate(case) and finished < case.setup().number("spark.speculation.quantile", default):
        settings["spark.speculation.quantile"] = f"{finished:g}"
    copy = f" If it is the host or chance, a second copy will overtake it: set {spelled(settings)}." if settings else ""
    return "", Advice(look + copy, settings)


def _can_speculate(case: Case) -> bool:
    """Spark runs a copy only on another host."""
    return case.app.is_emberline or not case.setup().is_local


def _switch_speculation_on(case: Case) -> dict[str, str]:
    return case.setup().changes({"spark.speculation": "true"}) if _can_speculate(case) else {}


def slow_host(case: Case) -> Iterator[Finding]:
    app, slow = case.app, _slow_executors(case)
    for host, executor_ids in grouped(slow, lambda executor_id: slow[executor_id][0][0].host).items():
        pairs = [pair for executor_id in executor_ids for pair in slow[executor_id]]
        wasted = {task.id: max(0.0, task.metrics.run_s - usual_s) for task, usual_s in pairs}
        lost_s = max(case.wall_s(wasted), case.shared_s(wasted))
        if not case.matters(lost_s, share=0.05, at_least_s=0.5):
            continue
        tasks = [task for task, _ in pairs]
        factor = statistics.median(task.metrics.run_s / usual_s for task, usual_s in pairs)
        neighbours = [e.id for e in app.executors.values() if e.host == host and e.tally.succeeded and e.id not in slow]
        who = f"{named('Executor', executor_ids)} on {host}" if neighbours else f"Host {host}"
        gc_share = sum(task.metrics.gc_s for task in tasks) / sum(task.metrics.run_s for task in tasks)
        settings = _switch_speculation_on(case)
        yield case.finding(
            "slow-host",
            f"{who} runs tasks {factor:.1f} times as slowly as the rest",
            lost_s,
            evidence=[
                f"Its {counted(len(tasks), 'task')} took "
                f"{duration(statistics.median(t.metrics.run_s for t in tasks))} at the median, "
                f"against {duration(statistics.median(usual_s for _, usual_s in pairs))} elsewhere in the same stages.",
                "They handled no more data than the others, and start-up is left out.",
                f"Garbage collection took {gc_share:.0%} of their time." if gc_share > 0.1 else "",
                f"On the same host, {named('executor', neighbours)} ran at the usual speed." if neighbours else "",
            ],
            advice=Advice(
                f"Check {host} for other load, swapping or a failing disk, or take it out of the cluster."
                + (f" Until then, set {spelled(settings)}." if settings else ""),
                settings,
            ),
            stages=case.stages_of(tasks),
            tasks=tasks,
            executor_ids=executor_ids,
        )


def _slow_executors(case: Case) -> dict[str, list[tuple[Task, float]]]:
    """For each executor that is slow at nearly all it does: its tasks, each with the time that it takes elsewhere."""
    compared: dict[str, list[tuple[Task, float]]] = defaultdict(list)
    for stage in case.stages:
        tasks = [task for task in _done(stage) if task.id not in case.cold and task.id not in case.cache_misses]
        if len({task.executor_id for task in tasks}) < 2:
            continue
        limit = 1.5 * _medians(tasks)[0]
        by_executor = grouped((task for task in tasks if data_bytes(task) <= limit), lambda task: task.executor_id)
        usual_s = statistics.median_low(_medians(own)[1] for own in by_executor.values())
        if len(by_executor) > 1:
            for executor_id, own in by_executor.items():
                compared[executor_id] += [(task, max(usual_s, 0.001)) for task in own]
    return {executor_id: pairs for executor_id, pairs in compared.items() if _is_slow(pairs)}


def _is_slow(pairs: list[tuple[Task, float]]) -> bool:
    """Tasks too short to show a slowdown have no say. The fewer tasks, the clearer the gap has to be."""
    ratios = [task.metrics.run_s / usual_s for task, usual_s in pairs if task.metrics.run_s > 2 * _NOISE_S]
    slow = [ratio for ratio in ratios if ratio >= _SLOW]
    return len(slow) >= 0.75 * len(ratios) and (len(slow) >= 3 or (len(slow) == 2 and min(slow) >= 2 * _SLOW))
