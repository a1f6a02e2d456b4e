"""Results too large to send inline, tasks too small to be worth sending, and data too large for memory."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from emberline.insight.analysis.operators import operators_of, scopes_of
from emberline.insight.analysis.origins import origin_of
from emberline.insight.analysis.setup import MIB
from emberline.insight.doctor.advice import Advice, more_heap, size_value, spelled
from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.doctor.partitioning import fewer_partitions, more_partitions
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named, size

_DIRECT_LIMIT, _TOTAL_LIMIT = "spark.task.maxDirectResultSize", "spark.driver.maxResultSize"
_LARGEST_SENSIBLE_INLINE = 64 * MIB
_DISK_BYTES_PER_S, _ENCODING_BYTES_PER_S = 100e6, 200e6  # assumed: no log times a spill


def large_results(case: Case) -> Iterator[Finding]:
    direct_limit, total_limit = case.setup().size(_DIRECT_LIMIT, MIB), case.setup().size(_TOTAL_LIMIT, 1024 * MIB)
    sending = (stage for stage in case.stages if stage.totals.result_bytes >= min(direct_limit, total_limit / 2))
    for stages in grouped((stage for stage in sending if not _is_for_a_join(case, stage)), case.source).values():
        indirect = [task for stage in stages for task in stage.tasks if task.getting_result is not None]
        largest_total = max(0 if stage.tasks[0].is_map else stage.totals.result_bytes for stage in stages)
        near_limit = 0 < total_limit < 2 * largest_total
        lost_s = case.shared_s({task.id: task.getting_result_s + task.metrics.result_serialize_s for task in indirect})
        is_bulky = sum(task.metrics.result_bytes for task in indirect) >= 16 * direct_limit
        if not (near_limit or (indirect and (is_bulky or case.matters(lost_s, share=0.005, at_least_s=0.0)))):
            continue
        stages = case.stages_of(indirect) or stages
        sizes = sorted(
            task.metrics.result_bytes for stage in stages for task in stage.tasks if task.metrics.result_bytes
        ) or [0]
        threshold = 2 ** math.ceil(math.log2(max(1.1 * sizes[-1], MIB)))
        fix, settings = "Bring less to the driver: aggregate or save on the executors, or use toLocalIterator().", {}
        if direct_limit < threshold <= _LARGEST_SENSIBLE_INLINE and not near_limit:
            settings = {_DIRECT_LIMIT: f"{threshold // MIB}m"}
            fix = (
                "Aggregate or save on the executors if you can. If the driver needs it all, "
                f"try {_DIRECT_LIMIT}={settings[_DIRECT_LIMIT]}."
            )
        quartiles = ", ".join(size(sizes[(len(sizes) - 1) * quarter // 4]) for quarter in range(5))
        fetch_s = sum(task.getting_result_s for task in indirect)
        yield case.finding(
            "large-results",
            f"{counted(len(sizes), 'task')} sent {size(sum(sizes))} of results to the driver",
            lost_s,
            evidence=[
                f"Result sizes (least, quartiles, most): {quartiles}.",
                f"{len(indirect):,} were over {_DIRECT_LIMIT} ({size(direct_limit)}), "
                f"so the driver fetched them as blocks, for {duration(fetch_s)} in all."
                if indirect
                else "",
                f"One stage's results reach {largest_total / total_limit:.0%} of {_TOTAL_LIMIT} ({size(total_limit)})."
                if near_limit
                else "",
            ],
            advice=Advice(fix, settings),
            stages=stages,
            tasks=indirect,
        )


def _is_for_a_join(case: Case, stage: Stage) -> bool:
    """Spark SQL collects a table to broadcast it, and a subquery to filter by it. The program asked for neither."""
    if any("Broadcast" in scope for scope in scopes_of(case.app, stage)):
        return True
    jobs = (case.app.jobs[job_id] for job_id in stage.job_ids)
    if any("broadcast exchange" in text for job in jobs for text in job.properties.values()):
        return True
    query, operators = case.app.query_of(stage), operators_of(case.app, stage)
    consumers = query.plan.above(operators[0]) if query and operators else ()
    return any("BroadcastExchange" in each.name or "Subquery" in each.name for each in consumers)


def _by_remedy(case: Case, stages: list[Stage]) -> list[list[Stage]]:
    """One setting cuts all of SQL's shuffles, wherever they were written. An RDD's is cut by its own line."""

    def remedy(stage: Stage) -> str:
        return origin_of(case.app, stage) if case.setup(stage).is_sql else case.source(stage).partition(" at ")[2]

    return list(grouped(stages, remedy).values())


def tiny_tasks(case: Case) -> Iterator[Finding]:
    overheads = {stage.key: cost for stage in case.stages if (cost := _overhead_s(case, stage))}
    for stages in _by_remedy(case, [case.app.stages[key] for key in overheads]):
        costs = {stage.key: overheads[stage.key] for stage in stages}
        if not case.matters(sum(costs.values()), share=0.1, at_least_s=0.05):
            continue
        stages.sort(key=lambda stage: -costs[stage.key])
        worst, slots = stages[0], case.slots.during(stages[0])
        count = _sensible_count(worst, slots)
        usual_bytes = statistics.median(map(data_bytes, worst.tasks))
        yield case.finding(
            "tiny-tasks",
            f"Stage {worst.id} is cut into {counted(worst.num_tasks, 'task')} that are mostly overhead",
            sum(costs.values()),
            evidence=[
                f"The median task took {duration(statistics.median(task.duration_s for task in worst.tasks))}"
                + (f" for {size(usual_bytes)} of data." if usual_bytes else "."),
                f"That is {len(worst.tasks) // slots:,} tasks for each of {counted(slots, 'core')}, and about "
                f"{costs[worst.key] / case.span_s(worst):.0%} of the stage's time went on starting and ending them.",
                f"The same happened in {named('stage', (stage.id for stage in stages[1:]))}." if stages[1:] else "",
            ],
            advice=fewer_partitions(case.app, worst, count),
            stages=stages,
        )


def _overhead_s(case: Case, stage: Stage) -> float:
    """The wall time that fewer tasks would save, or 0 unless the tasks are many, short and largely overhead."""
    tasks, slots = [task for task in stage.tasks if task.succeeded], case.slots.during(stage)
    if len(tasks) < max(100, 10 * slots):
        return 0.0
    # Part of a task's own run time is fixed too, most of all where it has to reach a Python worker.
    is_pyspark = any(case.app.rdds[rdd_id].name == "PythonRDD" for rdd_id in stage.rdd_ids)
    fixed_s, tiny_s = (0.001, 0.02) if case.app.is_emberline else (0.08, 0.25) if is_pyspark else (0.01, 0.1)
    work_s = statistics.median(max(0.0, task.metrics.run_s - fixed_s) for task in tasks)
    task_s = statistics.median(task.duration_s for task in tasks)
    if work_s > tiny_s or work_s > 0.6 * task_s:
        return 0.0
    return min(
        case.time.critical_s(stage), (task_s - work_s) * max(0, len(tasks) - _sensible_count(stage, slots)) / slots
    )


def _sensible_count(stage: Stage, slots: int) -> int:
    return max(4 * slots, math.ceil((stage.totals.input_bytes + stage.totals.shuffle_read_bytes) / (128 * MIB)))


def spill(case: Case) -> Iterator[Finding]:
    spilled = [stage for stage in case.stages if stage.totals.disk_spilled_bytes]
    for stages in _by_remedy(case, spilled):
        tasks = [task for stage in stages for task in stage.tasks if task.metrics.disk_spilled_bytes]
        lost_s = case.shared_s({task.id: _spill_s(task) for task in tasks})
        on_disk = sum(task.metrics.disk_spilled_bytes for task in tasks)
        handled = sum(data_bytes(task) for stage in stages for task in stage.tasks)
        is_much = on_disk >= 0.25 * handled and case.matters(sum(map(case.span_s, stages)), share=0.1, at_least_s=0.1)
        if not (is_much or case.matters(lost_s, share=0.02, at_least_s=0.1)):
            continue
        worst = max(tasks, key=lambda task: task.metrics.disk_spilled_bytes)
        stage = case.app.stage_of(worst)
        yield case.finding(
            "spill",
            f"{counted(len(tasks), 'task')} of {named('stage', (stage.id for stage in stages))} spilled "
            f"{size(on_disk)} to disk",
            lost_s,
            evidence=[
                f"Task {worst.id} spilled the most: {size(worst.metrics.disk_spilled_bytes)} on disk, "
                f"from {size(worst.metrics.memory_spilled_bytes)} in memory.",
                f"The tasks of these stages handled {size(handled)}." if handled else "",
                "Spills are not timed, so the cost is estimated from their size.",
            ],
            advice=_hold_less(case, stage, worst),
            stages=[stage, *stages],
            tasks=tasks,
        )


def _hold_less(case: Case, stage: Stage, worst: Task) -> Advice:
    """The task would have needed what it spilled on top of what it held. Where the log does not say, a guess."""
    setup, metrics = case.setup(stage), worst.metrics
    factor = 4
    if metrics.peak_execution_bytes and not case.app.is_emberline:
        factor = max(2, min(64, math.ceil(1 + metrics.memory_spilled_bytes / metrics.peak_execution_bytes)))
    memory = more_heap(setup, min(factor, 4))
    if not setup.is_sql and any(case.app.rdds[rdd_id].name == "PythonRDD" for rdd_id in stage.rdd_ids):
        key, factor = "spark.python.worker.memory", 4
        memory = {key: size_value(factor * setup.size(key, 512 * MIB, "m"))}
    split = more_partitions(case.app, stage, factor * stage.num_tasks)
    return Advice(f"{split.text} Each task then holds less. Or set {spelled(memory)}.", split.settings)


def _spill_s(task: Task) -> float:
    """Each byte is encoded, written, read and decoded."""
    metrics = task.metrics
    one_way_s = metrics.disk_spilled_bytes / _DISK_BYTES_PER_S + metrics.memory_spilled_bytes / _ENCODING_BYTES_PER_S
    return min(2 * one_way_s, metrics.run_s / 2)
