"""Stages held up by a few slow tasks: skew if the time follows the bytes, a slow host if it follows the executor."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator

from emberline.insight.analysis.slots import makespan
from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named, size

_SKEWED_BYTES, _SKEWED_TIME = 2.0, 2.0  # times the median
_GLARING = _SKEWED_TIME_ALONE = 5.0
_SLOW = 1.8  # times the same stage's tasks on other executors
_NOISE_S = 0.05


def skew(case: Case) -> Iterator[Finding]:
    slow_executors = _slow_executors(case)
    for stages in grouped(case.stages, case.source).values():
        found = [(stage, tasks) for stage in stages if (tasks := _heavy_tasks(case, stage))]
        share, at_least_s = 0.05, 0.25
        is_glaring = any(_is_glaring(case, stage, task) for stage, tasks in found for task in tasks)
        if not found:
            found = [(stage, tasks) for stage in stages if (tasks := _long_tasks(case, stage, set(slow_executors)))]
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
    """Tasks far longer than their peers, for no reason that another rule knows."""
    tasks = _done(stage)
    if len(tasks) < 4 or any("Union" in case.app.rdds[rdd_id].name for rdd_id in stage.rdd_ids):
        return []
    limit_s = _SKEWED_TIME_ALONE * _medians(tasks)[1]
    long = (
        task for task in tasks if task.metrics.run_s - task.metrics.shuffle_fetch_wait_s - task.metrics.gc_s > limit_s
    )
    # An Emberline executor starts in no time, so its first task counts like any other.
    cold = set() if case.app.is_emberline else case.cold
    return [
        t for t in long if t.executor_id not in slow_executors and t.id not in cold and t.id not in case.cache_misses
    ]


def _cost_of_imbalance(case: Case, stage: Stage, outliers: list[Task]) -> float:
    """How much sooner the stage would end if the outliers' excess were shared among all its tasks."""
    tasks = _done(stage)
    usual_s = _medians(tasks)[1]
    excess = {task.id: task.metrics.run_s - usual_s for task in outliers}
    share_s, slots = sum(excess.values()) / len(tasks), case.slots.during(stage)
    even = makespan((task.duration_s - excess.get(task.id, 0.0) + share_s for task in tasks), slots)
    return max(0.0, makespan((task.duration_s for task in tasks), slots) - even)


def _skew_finding(case: Case, found: list[tuple[Stage, list[Task]]], lost_s: float) -> Finding:
    stage, outliers = found[0]
    worst = max(outliers, key=lambda task: task.metrics.run_s)
    usual_bytes, usual_s = _medians(_done(stage))
    parents = [parent for parent_id in stage.parent_ids for parent in case.app.attempts(parent_id)[:1]]
    shuffle_site = case.source(parents[0]) if len(parents) == 1 and worst.metrics.shuffle_read_bytes else None
    if data_bytes(worst) <= _SKEWED_BYTES * usual_bytes:
        data = "The log shows no more data for it, so its records cost more each, or came from the driver."
        fix = (
            "Spread the costly records evenly: call repartition() before the slow step, "
            "with several partitions per core."
        )
    else:
        data = (
            f"It handled {size(data_bytes(worst))} against a median of {size(usual_bytes)}, so the data is the cause, "
            "not the host."
        )
        fix = "Even out the input: call repartition() after reading it, or split the largest files."
        if worst.metrics.shuffle_read_bytes:
            fix = (
                "A few keys hold most of the data. Combine before the shuffle (reduceByKey or aggregateByKey in "
                "place of groupByKey), or salt the hot keys and merge in a second step."
            )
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
        fix=fix,
        stages=[stage for stage, _ in found],
        tasks=[task for _, tasks in found for task in tasks],
        source=shuffle_site,
    )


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
        speculates = app.properties.get("spark.speculation", "false").lower() == "true"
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
            fix=f"Check {host} for other load, swapping or a failing disk, or take it out of the cluster."
            + ("" if speculates else " Until then, set spark.speculation=true."),
            stages=case.stages_of(tasks),
            tasks=tasks,
            executor_ids=executor_ids,
            settings={} if speculates else {"spark.speculation": "true"},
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
