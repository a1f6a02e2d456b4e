"""Jobs that failed, and executors that were lost."""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.events.values import ExceptionFailure, ExecutorLostFailure, FetchFailed
from emberline.insight.analysis.failures import failure_summary, user_frame
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Executor, Job, Task
from emberline.insight.wording import counted, duration, listed, named, one_line, times

_CANCELLED = re.compile(r"(?:\[\w+\] )?(?:Job|Stage)\b[^:\n]{0,40}\bcancelled")
_PREAMBLE = re.compile(r"^Job aborted due to stage failure.*?: ")
_PLANNED_REMOVAL = re.compile(r"(?i)killed by driver|idle|decommission|scale.?down|stopped by|application (end|stop)")
_OUT_OF_MEMORY = re.compile(r"(?i)OutOfMemory|MemoryError|out of memory|\bOOM\b|OOMKilled|memory limits|code:? 52\b")
_KILLED = re.compile(r"(?i)code:? 137|SIGKILL|signal 9")
_TITLE_CHARS = 100
_MORE_MEMORY = "Raise spark.executor.memory, or use more partitions so that each task holds less at once."


def job_failed(case: Case) -> Iterator[Finding]:
    failed = [job for job in case.app.jobs.values() if job.status == "FAILED" and not _CANCELLED.match(job.error or "")]
    for jobs in grouped(failed, lambda job: job.name).values():
        first, error = jobs[0], jobs[0].error or "The log gives no reason."
        attempts = _fatal_attempts(case, first)
        last = attempts[-1] if attempts else None
        cause = failure_summary(last.reason) if last and last.reason else _PREAMBLE.sub("", error).partition("\n")[0]
        frame = user_frame(last.reason) if last and isinstance(last.reason, ExceptionFailure) else None
        evidence = [cause if len(cause) > _TITLE_CHARS else ""]
        if last:
            where = named("executor", (task.executor_id for task in attempts))
            evidence.append(
                f"Partition {last.partition} of stage {last.stage_id} failed {times(len(attempts))}, on {where}."
            )
        evidence.append(f"The action was {first.name}.")
        stages = case.stages_of(attempts) or [case.app.stages[key] for key in first.ran_stages[-1:]]
        finding = case.finding(
            "job-failed",
            f"{named('Job', (job.id for job in jobs))} failed: {one_line(cause, _TITLE_CHARS)}",
            sum((job.completed or job.submitted) - job.submitted for job in jobs),
            evidence=evidence,
            fix=_fix_for_failure(f"{cause}\n{error}", last, frame),
            stages=stages,
            tasks=attempts,
            source=frame or first.name,
        )
        finding.job_ids = tuple(job.id for job in jobs)
        yield finding


def _fatal_attempts(case: Case, job: Job) -> list[Task]:
    """The failures of the partition that failed most often and never succeeded."""
    tasks = [task for key in job.ran_stages for task in case.app.stages[key].tasks]
    done = {(task.stage_id, task.partition) for task in tasks if task.succeeded}
    failed = (task for task in tasks if task.status == "FAILED" and (task.stage_id, task.partition) not in done)
    return max(grouped(failed, lambda task: (task.stage_id, task.partition)).values(), key=len, default=[])


def _fix_for_failure(text: str, task: Task | None, frame: str | None) -> str:
    if "maxResultSize" in text:
        return (
            "Save the result to files, or read it with toLocalIterator(). "
            "Raise spark.driver.maxResultSize only if the driver can hold it all."
        )
    if _OUT_OF_MEMORY.search(text):
        return _MORE_MEMORY
    if task is None:
        return "No task was at fault. Correct what the message names, and run the job again."
    if isinstance(task.reason, ExecutorLostFailure):
        return (
            f"Partition {task.partition} takes its executor down with it. Look for a crash in native code, "
            "or raise spark.executor.memory."
        )
    if isinstance(task.reason, FetchFailed):
        return "Shuffle output keeps vanishing. Find out why its executors or their disks go, in their own logs."
    return (
        f"Handle this case in {frame or 'the function that raised'}. To reproduce it, "
        f"run partition {task.partition} alone: sc.runJob(rdd, list, [{task.partition}])."
    )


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
    unplanned = [executor for executor in removed if not _PLANNED_REMOVAL.search(executor.removed_reason or "")]
    if not (unplanned or unfetched or case.matters(lost_s, share=0.02, at_least_s=0.1)):
        return
    lost = unplanned or removed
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
        fix=_fix_for_loss(listed((e.removed_reason for e in lost), limit=50), planned=bool(lost and not unplanned)),
        stages=case.stages_of(cut_off or unfetched) + case.stages_of(tasks),
        tasks=tasks,
        executor_ids=(executor.id for executor in lost),
    )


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


def _fix_for_loss(reasons: str, *, planned: bool) -> str:
    if planned:
        return (
            "Executors were released while they held data. Raise spark.dynamicAllocation.cachedExecutorIdleTimeout "
            "and spark.dynamicAllocation.shuffleTracking.timeout."
        )
    if _OUT_OF_MEMORY.search(reasons):
        return _MORE_MEMORY
    if _KILLED.search(reasons):
        return (
            "SIGKILL most often comes from the kernel's out-of-memory killer or a container's limit. "
            "Check dmesg on that host; if so, use more partitions or give executors more memory."
        )
    if re.search("(?i)heartbeat|timed? ?out", reasons):
        return (
            "The executor fell silent. Check its host for swapping or a network fault, "
            "and raise spark.network.timeout if long pauses are normal there."
        )
    return (
        "Find the cause in that executor's own output. If such losses are routine, "
        "persist costly RDDs with a replicated level such as MEMORY_AND_DISK_2."
    )
