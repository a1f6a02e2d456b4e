"""Executors that were lost, and the work that went with them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from emberline.events.values import ExecutorLostFailure, FetchFailed
from emberline.insight.analysis.outcomes import executor_outcome
from emberline.insight.doctor.advice import Advice, spelled
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.memory import fix_for_memory
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Executor, Stage, Task
from emberline.insight.wording import counted, duration, listed, named, one_line

_FAULT = re.compile(r"(?i)heartbeat|preempt|spot|evict|memory|bad node|lost|code:? [1-9]|signal")
_KILLED = re.compile(r"(?i)code:? 137|SIGKILL|signal 9")


def executor_lost(case: Case) -> Iterator[Finding]:
    app = case.app
    last_end = max((job.completed or app.last_time for job in app.jobs.values()), default=0.0)
    removed = [
        e for e in app.executors.values() if e.removed is not None and e.removed <= last_end and e.id != "driver"
    ]
    cut_off = [task for task in app.tasks.values() if isinstance(task.reason, ExecutorLostFailure)]
    unfetched = [task for task in app.tasks.values() if isinstance(task.reason, FetchFailed)]
    rerun = _rerun_map_tasks(case) if removed or unfetched else []
    recomputed = [read for read in case.reads if read.outcome == "lost"]
    wasted = {read.task.id: read.seconds for read in recomputed}
    wasted |= {task.id: task.duration_s for task in (*cut_off, *unfetched, *rerun)}
    lost_s = case.shared_s(wasted)
    unplanned = [executor for executor in removed if not _was_released(case, executor)]
    if not (unplanned or unfetched or case.matters(lost_s, share=0.02, at_least_s=0.1)):
        return
    lost = unplanned or (removed if rerun or recomputed or cut_off else [])
    evidence = [_describe(executor, app.started) for executor in lost[:5]]
    for tasks, what in (
        (cut_off, "died with an executor"),
        (unfetched, "could not fetch shuffle output"),
        (rerun, "ran again to rebuild shuffle output"),
    ):
        if tasks:
            stages = named("stage", (task.stage_id for task in tasks))
            spent = duration(sum(task.duration_s for task in tasks))
            evidence.append(f"{counted(len(tasks), 'task')} of {stages} {what} ({spent} of task time).")
    if recomputed:
        spent = duration(sum(read.seconds for read in recomputed))
        evidence.append(f"{counted(len(recomputed), 'cached partition')} had to be computed again ({spent}).")
    who = named("Executor", (executor.id for executor in lost)) if lost else "Shuffle output"
    redone = f", and {duration(sum(wasted.values()))} of work was redone" if wasted else ""
    tasks = [app.tasks[task_id] for task_id in wasted]
    yield case.finding(
        "executor-lost",
        f"{who} {'were' if len(lost) > 1 else 'was'} lost{redone}",
        lost_s,
        evidence=evidence,
        advice=_keep_executors(case) if lost and not unplanned else _fix_for_loss(case, lost, case.stages_of(cut_off)),
        stages=case.stages_of(cut_off or unfetched) + case.stages_of(tasks),
        tasks=tasks,
        executor_ids=(executor.id for executor in lost),
    )


def _was_released(case: Case, executor: Executor) -> bool:
    """Each cluster manager words a release in its own way, so an executor that went once it was idle counts too."""
    reason, setup = executor.removed_reason or "", case.setup()
    if executor_outcome(executor) == "RELEASED":
        return True
    if not setup.is_dynamic or _FAULT.search(reason):
        return False
    idle_s = (executor.removed or 0.0) - case.last_busy.get(executor.id, executor.added)
    return idle_s >= 0.9 * setup.seconds("spark.dynamicAllocation.executorIdleTimeout", 60)


def _rerun_map_tasks(case: Case) -> list[Task]:
    done, rerun = set(), []
    for task in case.app.tasks.values():
        if task.is_map and task.succeeded and not task.speculative:
            if (task.stage_id, task.partition) in done:
                rerun.append(task)
            done.add((task.stage_id, task.partition))
    return rerun


def _describe(executor: Executor, started: float) -> str:
    held = f" It held {counted(len(executor.lost_blocks), 'cached partition')}." if executor.lost_blocks else ""
    when = duration(max(0.0, (executor.removed or started) - started))
    reason = one_line(executor.removed_reason or "no reason given", 200).rstrip(".")
    return f"Executor {executor.id} on {executor.host} went {when} into the run: {reason}.{held}"


def _keep_executors(case: Case) -> Advice:
    setup, run_s = case.setup(), case.account.wall_s
    keys = (f"spark.dynamicAllocation.{name}" for name in ("cachedExecutorIdleTimeout", "shuffleTracking.timeout"))
    settings = {key: f"{math.ceil(run_s)}s" for key in keys if setup.seconds(key, run_s) < run_s}
    if settings:
        return Advice(f"Executors were released while they held data. Set {spelled(settings)}.", settings)
    if case.app.version >= (3, 1):
        settings = setup.changes({f"spark.{part}decommission.enabled": "true" for part in ("", "storage.")})
    how = f"Have them hand it over first: set {spelled(settings)}." if settings else "Scale down less eagerly."
    return Advice(f"Executors were released while they held data. {how}", settings)


def _fix_for_loss(case: Case, lost: list[Executor], stages: list[Stage]) -> Advice:
    reasons, setup = listed((executor.removed_reason for executor in lost), limit=50), case.setup()
    if advice := fix_for_memory(case, reasons, stages[0] if stages else None):
        return advice
    if re.search("(?i)preempt|spot", reasons):
        return Advice("The cluster took these executors back. Use a queue with a guaranteed share, or on-demand nodes.")
    if _KILLED.search(reasons):
        return Advice(
            "SIGKILL most often comes from the kernel's out-of-memory killer or a container's limit. "
            "Check dmesg on that host; if so, use more partitions or give executors more memory."
        )
    if re.search("(?i)heartbeat|timed? ?out", reasons):
        longer = f"spark.network.timeout={math.ceil(2 * setup.seconds('spark.network.timeout', 120))}s"
        return Advice(
            "The executor fell silent. Check its host for swapping or a network fault, "
            f"and set {longer} if long pauses are normal there."
        )
    return Advice(
        "Find the cause in that executor's own output. If such losses are routine, "
        "persist costly data with a replicated level such as MEMORY_AND_DISK_2."
    )
