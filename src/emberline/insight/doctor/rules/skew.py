"""Stages held up by a few partitions with more data, or with costlier records."""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.insight.analysis.operators import operators_of
from emberline.insight.analysis.origins import origin_of
from emberline.insight.analysis.setup import ADAPTIVE, MIB
from emberline.insight.analysis.slots import makespan
from emberline.insight.doctor.advice import Advice, power_of_two_below, size_value, spelled
from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.doctor.outliers import (
    GLARING,
    SKEWED_BYTES,
    heavy_tasks,
    is_computing,
    long_tasks,
    medians,
    slow_executors,
    succeeded,
)
from emberline.insight.doctor.partitioning import ADVISORY_SIZE, more_partitions
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named, size


def skew(case: Case) -> Iterator[Finding]:
    slow_ids = set(slow_executors(case))
    for stages in grouped(case.stages, case.source).values():
        found = [(stage, tasks) for stage in stages if (tasks := heavy_tasks(case, stage))]
        share, at_least_s = 0.05, 0.25
        is_glaring = any(_is_glaring(case, stage, task) for stage, tasks in found for task in tasks)
        if not found:
            found = [(stage, tasks) for stage in stages if (tasks := _costly_tasks(case, stage, slow_ids))]
            share, at_least_s = 0.15, 1.0
        costs = {stage.key: _cost_of_imbalance(case, stage, tasks) for stage, tasks in found}
        if is_glaring or case.matters(sum(costs.values()), share=share, at_least_s=at_least_s):
            found.sort(key=lambda pair: -costs[pair[0].key])
            yield _skew_finding(case, found, sum(costs.values()))


def _is_glaring(case: Case, stage: Stage, task: Task) -> bool:
    """Skew that the stage's other tasks happen to hide, on few cores, still caps what more cores could do."""
    usual_bytes, usual_s = medians(succeeded(stage))
    is_far_out = data_bytes(task) > GLARING * usual_bytes and task.metrics.run_s > GLARING * usual_s
    return is_far_out and task.id not in case.cold and case.matters(task.metrics.run_s, share=0.2, at_least_s=0.5)


def _costly_tasks(case: Case, stage: Stage, slow_ids: set[str]) -> list[Task]:
    return list(filter(is_computing, long_tasks(case, stage, slow_ids)))


def _cost_of_imbalance(case: Case, stage: Stage, outliers: list[Task]) -> float:
    """How much sooner the stage would end if the outliers' excess were shared among all its tasks."""
    tasks = succeeded(stage)
    usual_s = medians(tasks)[1]
    excess = {task.id: task.metrics.run_s - usual_s for task in outliers}
    share_s, slots = sum(excess.values()) / len(tasks), case.slots.during(stage)
    even = makespan((task.duration_s - excess.get(task.id, 0.0) + share_s for task in tasks), slots)
    return max(0.0, min(case.time.critical_s(stage), makespan((task.duration_s for task in tasks), slots) - even))


def _skew_finding(case: Case, found: list[tuple[Stage, list[Task]]], lost_s: float) -> Finding:
    stage, outliers = found[0]
    worst = max(outliers, key=lambda task: task.metrics.run_s)
    usual_bytes, usual_s = medians(succeeded(stage))
    parents = [parent for parent_id in stage.parent_ids for parent in case.app.attempts(parent_id)[:1]]
    shuffle_site = case.source(parents[0]) if len(parents) == 1 and worst.metrics.shuffle_read_bytes else None
    if data_bytes(worst) <= SKEWED_BYTES * usual_bytes:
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
