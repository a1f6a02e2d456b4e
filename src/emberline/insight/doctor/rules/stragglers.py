"""Tasks and hosts that are slow on no more data than their peers."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from emberline.insight.analysis.slots import makespan
from emberline.insight.doctor.advice import Advice, more_heap, spelled
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.outliers import held_s, is_computing, long_tasks, slow_executors, succeeded
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named


def straggler(case: Case) -> Iterator[Finding]:
    slow_ids = set(slow_executors(case))
    for stages in grouped(case.stages, case.source).values():
        found = []
        for stage in stages:
            if tasks := [task for task in long_tasks(case, stage, slow_ids) if not is_computing(task)]:
                usual_s = statistics.median_low(task.duration_s for task in succeeded(stage))
                slots, long_ids = case.slots.during(stage), {task.id for task in tasks}
                cured_s = makespan(
                    (usual_s if task.id in long_ids else task.duration_s for task in succeeded(stage)), slots
                )
                cost_s = makespan((task.duration_s for task in succeeded(stage)), slots) - cured_s
                found.append((min(cost_s, case.time.critical_s(stage)), stage, tasks, usual_s))
        lost_s = sum(cost_s for cost_s, *_ in found)
        if not case.matters(lost_s, share=0.15, at_least_s=1.0):
            continue
        found.sort(key=lambda each: -each[0])
        _, stage, tasks, usual_s = found[0]
        worst = max(tasks, key=held_s)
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
    metrics, half_s = task.metrics, held_s(task) / 2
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
    app, slow = case.app, slow_executors(case)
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
