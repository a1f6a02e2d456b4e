"""Jobs that failed, tasks that had to be tried again, and executors that were lost."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from emberline.events.values import ExceptionFailure, ExecutorLostFailure, FetchFailed
from emberline.insight.analysis.account import length, merged
from emberline.insight.analysis.failures import failure_summary, user_frame
from emberline.insight.analysis.operators import is_engine_site
from emberline.insight.analysis.outcomes import executor_outcome, job_outcome
from emberline.insight.analysis.setup import MIB
from emberline.insight.doctor.advice import Advice, memory_value, more_heap, power_of_two_below, size_value, spelled
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.partitioning import more_partitions
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Executor, Job, Stage, Task
from emberline.insight.wording import counted, duration, listed, named, one_line, times

_PREAMBLE = re.compile(r"^Job aborted due to stage failure.*?: ")
_FAULT = re.compile(r"(?i)heartbeat|preempt|spot|evict|memory|bad node|lost|code:? [1-9]|signal")
_DEVICE_MEMORY = re.compile(r"(?i)Gpu\w*OOM|GPU OutOfMemory|CUDA.{0,20}out of memory|cudaErrorMemoryAlloc|\bRMM\b")
_BEYOND_THE_HEAP = re.compile(
    r"(?i)OOMKilled|memory limits|memoryOverhead|direct (buffer )?memory|(?<!OutOf)MemoryError"
)
_OUT_OF_MEMORY = re.compile(r"(?i)OutOfMemory|MemoryError|out of memory|\bOOM\b|OOMKilled|memory limits|code:? 52\b")
_KILLED = re.compile(r"(?i)code:? 137|SIGKILL|signal 9")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")
_TITLE_CHARS = 100
_STACK = "\n\tat "
_MANY_RETRIES = 0.1  # of a stage's attempts


def job_failed(case: Case) -> Iterator[Finding]:
    failed = [job for job in case.app.jobs.values() if job_outcome(job) == "FAILED"]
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
        evidence.append("" if is_engine_site(first.name) else f"The action was {first.name}.")
        stages = case.stages_of(attempts) or [case.app.stages[key] for key in first.ran_stages[-1:]]
        finding = case.finding(
            "job-failed",
            f"{named('Job', (job.id for job in jobs))} failed: {one_line(cause, _TITLE_CHARS)}",
            length(merged((job.submitted, job.completed or job.submitted) for job in jobs)),
            evidence=evidence,
            advice=_fix_for_failure(case, f"{cause}\n{error.partition(_STACK)[0]}", last, frame),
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


def _fix_for_failure(case: Case, text: str, task: Task | None, frame: str | None) -> Advice:
    stage = case.app.stage_of(task) if task else None
    if "maxResultSize" in text:
        key = "spark.driver.maxResultSize"
        return Advice(
            "Save the result to files, or read it with toLocalIterator(). Only if the driver can hold it all, "
            f"set {key}={size_value(2 * case.setup().size(key, 1024 * MIB))} or more."
        )
    if advice := _fix_for_memory(case, text, stage):
        return advice
    if task is None:
        return Advice("No task was at fault. Correct what the message names, and run the job again.")
    if isinstance(task.reason, ExecutorLostFailure):
        return Advice(
            f"Partition {task.partition} takes its executor down with it. Look for a crash in native code, "
            f"or try {spelled(more_heap(case.setup()))}."
        )
    if isinstance(task.reason, FetchFailed):
        return Advice(
            "Shuffle output keeps vanishing. Find out why its executors or their disks go, in their own logs."
        )
    if case.setup(stage).is_sql:
        return Advice(
            f"Handle this case in {frame or 'the expression that raised'}, or filter out the rows that cause it."
        )
    return Advice(
        f"Handle this case in {frame or 'the function that raised'}. To reproduce it, "
        f"run partition {task.partition} alone: sc.runJob(rdd, list, [{task.partition}])."
    )


def _fix_for_memory(case: Case, text: str, stage: Stage | None) -> Advice | None:
    """Which memory ran out decides the remedy: a device's, the container's, or the heap."""
    setup = case.setup(stage)
    if _DEVICE_MEMORY.search(text):
        return _fix_for_gpu(case, stage)
    if not _OUT_OF_MEMORY.search(text) and not _BEYOND_THE_HEAP.search(text):
        return None
    settings = more_heap(setup)
    if _BEYOND_THE_HEAP.search(text) and not case.app.is_emberline:
        key, overhead = setup.overhead
        settings = (
            {key: memory_value(max(2 * overhead, 1024 * MIB))} if setup.master.startswith(("yarn", "k8s")) else {}
        )
    split = more_partitions(case.app, stage, 4 * stage.num_tasks).text if stage else "Use more partitions."
    if not settings:
        return Advice(f"Memory ran out outside the JVM's heap, so give each task less to hold. {split}")
    return Advice(f"Set {spelled(settings)}, or give each task less to hold. {split}", settings)


def _fix_for_gpu(case: Case, stage: Stage | None) -> Advice:
    setup, settings = case.setup(stage), {}
    sharing, split = "spark.rapids.sql.concurrentGpuTasks", "spark.sql.files.maxPartitionBytes"
    if setup.count(sharing, 1) > 1:
        settings[sharing] = str(setup.count(sharing, 1) // 2)
    largest = max((task.metrics.input_bytes for task in stage.tasks), default=0) if stage else 0
    if setup.is_sql and largest > 128 * MIB:
        settings[split] = size_value(power_of_two_below(min(largest, setup.size(split, 128 * MIB)) / 4))
    share = "spark.rapids.memory.gpu.allocFraction"
    limit = f" The pool was limited by {share}={setup.text(share)}." if setup.number(share, 1) < 0.5 else ""
    how = f"set {spelled(settings)}" if settings else "use smaller batches, or run fewer tasks on each GPU"
    return Advice(f"It is the GPU's memory that ran out. Put less on it at once: {how}.{limit}", settings)


def task_retries(case: Case) -> Iterator[Finding]:
    """Failures that a later attempt made good. Those of a failed job or a lost executor belong to that finding."""
    app, failed = case.app, []
    doomed = {job.query_id for job in app.jobs.values() if job_outcome(job) == "FAILED"} - {None}
    for stage in (s for s in case.stages if s.tally.failed and s.status != "FAILED" and s.query_id not in doomed):
        own = (task for task in stage.tasks if task.status == "FAILED" and task.index in stage.done_indices)
        failed += [task for task in own if not isinstance(task.reason, ExecutorLostFailure | FetchFailed)]
    stages = case.stages_of(failed)
    attempts = sum(len(stage.tasks) for stage in stages)
    wasted = {task.id: task.duration_s for task in failed}
    lost_s = min(case.shared_s(wasted), sum(map(case.time.critical_s, stages)))
    is_common = len(failed) >= max(3, _MANY_RETRIES * attempts)
    if not failed or not (is_common or case.matters(lost_s, share=0.02, at_least_s=0.5)):
        return
    causes = grouped(failed, lambda task: _NUMBER.sub("", failure_summary(task.reason)) if task.reason else "")
    alike = max(causes.values(), key=len)
    reason = alike[0].reason
    assert reason
    frame = user_frame(reason) if isinstance(reason, ExceptionFailure) else None
    where = {task.executor_id for task in failed}
    is_confined = len(failed) >= 2 * len(where) and 2 * len(where) <= len(
        {t.executor_id for s in stages for t in s.tasks}
    )
    excluded = [exclusion.executor_id for exclusion in app.exclusions]
    advice = _fix_for_memory(case, failure_summary(reason), app.stage_of(alike[0])) or Advice(
        f"Handle or retry this inside {frame or 'the task'}, where it does not cost the work done so far."
    )
    if is_confined:
        key = "spark.excludeOnFailure.enabled" if app.version >= (3, 1) else "spark.blacklist.enabled"
        settings = {} if excluded else case.setup().changes({key: "true"})
        until_then = f" Until then, set {spelled(settings)}." if settings else ""
        advice = Advice(f"Find what is wrong with {named('executor', sorted(where))}.{until_then}", settings)
    yield case.finding(
        "task-retries",
        f"{len(failed):,} of {counted(attempts, 'attempt')} in {named('stage', (stage.id for stage in stages))} "
        "failed and had to be made again",
        lost_s,
        evidence=[
            f"{len(alike):,} ended with {one_line(failure_summary(reason), 300)}",
            f"They took {duration(sum(wasted.values()))} of task time, on {named('executor', sorted(where))}.",
            f"The scheduler excluded {named('executor', sorted(set(excluded)))}." if excluded else "",
        ],
        advice=advice,
        stages=stages,
        tasks=failed,
        executor_ids=sorted(where),
        source=frame,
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
    if advice := _fix_for_memory(case, reasons, stages[0] if stages else None):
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
