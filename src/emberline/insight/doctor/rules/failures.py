"""Jobs that failed, and tasks that had to be tried again."""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.events.values import ExceptionFailure, ExecutorLostFailure, FetchFailed
from emberline.insight.analysis.account import length, merged
from emberline.insight.analysis.failures import failure_summary, user_frame
from emberline.insight.analysis.operators import is_engine_site
from emberline.insight.analysis.outcomes import job_outcome
from emberline.insight.analysis.setup import MIB
from emberline.insight.doctor.advice import Advice, more_heap, size_value, spelled
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.memory import fix_for_memory
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Job, Task
from emberline.insight.wording import counted, duration, named, one_line, times

_PREAMBLE = re.compile(r"^Job aborted due to stage failure.*?: ")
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
    if advice := fix_for_memory(case, text, stage):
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
    advice = fix_for_memory(case, failure_summary(reason), app.stage_of(alike[0])) or Advice(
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
