"""Stages with too few tasks for the cores, and cores with too few tasks."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

from emberline.insight.analysis.account import length
from emberline.insight.analysis.origins import origin_of
from emberline.insight.doctor.advice import Advice
from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.doctor.partitioning import more_partitions
from emberline.insight.doctor.report import Finding
from emberline.insight.doctor.sizing import fewer_executors
from emberline.insight.records import Stage
from emberline.insight.wording import counted, duration, named, size

_SHORTEST_TASK_S = 2.0  # splitting further than this gains nothing that can be relied on
_COLD_START_S = 3.0
_IDLE_SHARE, _IDLE_CORE_S = 0.5, 600.0


def too_few_tasks(case: Case) -> Iterator[Finding]:
    costs = {stage.key: cost for stage in case.stages if (cost := _gain_from_splitting_s(case, stage))}
    narrow = sorted((case.app.stages[key] for key in costs), key=lambda stage: -costs[stage.key])
    for stages in grouped(narrow, lambda stage: origin_of(case.app, stage)).values():
        lost_s = sum(costs[stage.key] for stage in stages)
        if not case.matters(lost_s, share=0.1, at_least_s=3.0):
            continue
        worst, slots = stages[0], case.slots.during(stages[0])
        usual_bytes = statistics.median(map(data_bytes, worst.tasks))
        yield case.finding(
            "too-few-tasks",
            f"Stage {worst.id} has {counted(worst.num_tasks, 'task')} for {counted(slots, 'core')}",
            lost_s,
            evidence=[
                f"It ran for {duration(case.span_s(worst))}, of the {duration(case.running_s)} in which jobs ran.",
                f"Its median task took {duration(statistics.median(task.duration_s for task in worst.tasks))}"
                + (f" for {size(usual_bytes)} of data." if usual_bytes else "."),
                f"The same happened in {named('stage', sorted(stage.id for stage in stages[1:]))}."
                if stages[1:]
                else "",
            ],
            advice=more_partitions(case.app, worst, 2 * slots),
            stages=stages,
        )


def _gain_from_splitting_s(case: Case, stage: Stage) -> float:
    """What the stage would gain by spreading over the cores that stood idle. Other stages' cores are not idle."""
    spans, slots = case.time.critical.get(stage.key), case.slots.during(stage)
    if not spans or stage.attempt or stage.status == "FAILED" or not 0 < stage.num_tasks <= 0.6 * slots:
        return 0.0
    last = case.app.rdds[stage.rdd_ids[0]] if stage.rdd_ids else None
    if last and stage.num_tasks < last.num_partitions:  # `take` and `show` read only as many as they need
        return 0.0
    usual_s = statistics.median(task.metrics.run_s for task in stage.tasks)
    is_cold = not case.app.is_emberline and any(task.id in case.cold for task in stage.tasks)
    divisible_s = min(length(spans), usual_s - _SHORTEST_TASK_S - is_cold * _COLD_START_S)
    idle_share = sum(case.slots.idle_s(*span) for span in spans) / (slots * length(spans))
    return max(0.0, divisible_s * min(idle_share, 1 - stage.num_tasks / slots))


def idle_cores(case: Case, others: list[Finding]) -> Iterator[Finding]:
    """It is judged last, since its cost is what the other findings leave unexplained."""
    split, account = case.time, case.account
    if not case.stages or account.idle_core_s < max(_IDLE_CORE_S, _IDLE_SHARE * account.core_s):
        return
    explained = {key for finding in others if finding.id in _LEAVE_CORES_IDLE for key in finding.stage_attempts}
    idle = {key: split.idle_core_s(spans) for key, spans in split.critical.items()}
    stages = [case.app.stages[key] for key in sorted(idle, key=lambda key: -idle[key])[:5] if idle[key]]
    unexplained_s = sum(seconds for key, seconds in idle.items() if key not in explained)
    in_stages_s = sum(idle.values())
    release, shrink = case.release_idle_executors(), fewer_executors(case)
    advice = shrink if shrink and (in_stages_s > account.idle_core_s / 2 or not release.text) else release
    yield case.finding(
        "idle-cores",
        f"{account.idle_core_s / account.core_s:.0%} of the executors' core time went unused",
        unexplained_s / case.most_cores,
        evidence=[
            f"Tasks used {duration(account.used_core_s)} of the {duration(account.core_s)} of core time that was held.",
            f"{duration(account.idle_core_s - in_stages_s)} was idle while no stage ran, "
            f"and {duration(in_stages_s)} during stages.",
            f"Stage {stages[0].id} left the most idle, with {counted(stages[0].num_tasks, 'task')} "
            f"for {counted(case.slots.during(stages[0]), 'core')}."
            if stages
            else "",
            "Its cost is the idle time during stages that no other finding explains, shared among the cores.",
        ],
        advice=advice if advice.text else Advice("Run independent jobs at once, from threads, or use fewer cores."),
        stages=stages,
    )


_LEAVE_CORES_IDLE = ("too-few-tasks", "skew", "straggler", "slow-host", "locality-wait", "cache-concentrated")
