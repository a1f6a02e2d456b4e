"""How applications, executors, jobs, stages and tasks ended, in more words than Spark's statuses have.

Spark calls a cancelled job failed, and calls every stage that never ran skipped, whether its output was already there
or its job failed before its turn. The records keep those statuses, since the REST API has to.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from emberline.insight.records import Application, Executor, Job, JobStatus, Stage, StageStatus, Task, TaskStatus

ApplicationOutcome = Literal["FINISHED", "JOBS FAILED", "FAILED", "INCOMPLETE"]
JobOutcome = JobStatus | Literal["CANCELLED"]
StageOutcome = StageStatus | Literal["CANCELLED", "NOT RUN"]

_CANCELLED = re.compile(r"(?:\[\w+\] )?(?:Job|Stage)\b[^:\n]{0,40}?\bcancelled\b:? ?|(?=job \d+ finished$)")
_PLANNED_REMOVAL = re.compile(
    r"(?i)killed by driver|explicit termination request|idle|decommission|scale.?down|autoscal|stopped by"
    r"|application (end|stop)|cluster termination"
)


def cancellation(error: str | None) -> str | None:
    """What follows "cancelled" in a job's or a stage's error, which may be empty. None for any other ending."""
    match = _CANCELLED.match(error or "")
    return match.string[match.end() :] if match else None


def job_outcome(job: Job) -> JobOutcome:
    return job.status if cancellation(job.error) is None else "CANCELLED"


def task_outcome(task: Task) -> TaskStatus | Literal["OUTPUT LOST"]:
    return "OUTPUT LOST" if task.resubmitted else task.status


def application_outcome(app: Application) -> ApplicationOutcome:
    """It failed if it says so itself, or if it ended with a job's failure. A program may also catch one and go on."""
    if app.ended is None and not app.is_databricks:
        return "INCOMPLETE"
    if app.exit_code or app.last_job_failed:
        return "FAILED"
    return "JOBS FAILED" if app.has_failed_job else "FINISHED"


def executor_outcome(executor: Executor) -> Literal["ACTIVE", "EXCLUDED", "RELEASED", "LOST"]:
    if executor.removed is None:
        return "EXCLUDED" if executor.is_excluded else "ACTIVE"
    return "RELEASED" if _PLANNED_REMOVAL.search(executor.removed_reason or "") else "LOST"


class Outcomes:
    """For an application that does not change while this is in use."""

    def __init__(self, app: Application) -> None:
        self._app = app
        self._needed: dict[int, set[int]] = {}

    def of_stage(self, stage: Stage, job: Job | None = None) -> StageOutcome:
        """As `job` saw it, or else as any of its jobs did."""
        if stage.submitted is not None and (job is None or stage.key in job.ran_stages):
            return stage.status if cancellation(stage.failure) is None else "CANCELLED"
        jobs = [job] if job else [self._app.jobs[one] for one in stage.job_ids if one in self._app.jobs]
        if not jobs:
            return stage.status
        if stage.submitted is not None or stage is not self._app.attempts(stage.id)[-1]:
            return "SKIPPED"  # by this job, or before its output was lost
        waiting = [one for one in jobs if stage.id in self.needed_stages(one)]
        return "SKIPPED" if not waiting else "PENDING" if any(one.completed is None for one in waiting) else "NOT RUN"

    def of_stages(self, job: Job) -> Counter[StageOutcome]:
        """How many of a job's stages had each outcome, at their last attempt."""
        return Counter(self.of_stage(stage, job) for stage in self.last_attempts(job))

    def last_attempts(self, job: Job) -> list[Stage]:
        """Of each of a job's stages, in order of id: the last that it ran, or else the last that there is."""
        ran = {key[0]: self._app.stages[key] for key in job.ran_stages if key in self._app.stages}
        return [
            ran.get(one) or attempts[-1] for one in sorted(set(job.stage_ids)) if (attempts := self._app.attempts(one))
        ]

    def progress(self, job: Job) -> tuple[int, int]:
        """Tasks done, and tasks that the job has to run. A stage that ran again counts once."""
        ran: dict[int, list[Stage]] = {}
        for key in job.ran_stages:
            if stage := self._app.stages.get(key):
                ran.setdefault(stage.id, []).append(stage)
        done = needed = 0
        for stage_id in self.needed_stages(job):
            if attempts := ran.get(stage_id) or self._app.attempts(stage_id)[:1]:
                first, last = attempts[0], attempts[-1]
                needed += first.num_tasks
                done += max(0, first.num_tasks - (0 if last.status == "COMPLETE" else last.num_tasks - last.num_done))
        return done, needed

    def needed_stages(self, job: Job) -> set[int]:
        """The ids of the stages that the job ran, or has yet to run, or would have run had it not ended.

        A job starts at once each stage that it needs and that waits for no other. So one that has not started is
        needed only if it reads from one that is, and only while something that has not started reads from it.
        """
        if job.id not in self._needed:
            ran = {stage_id for stage_id, _ in job.ran_stages}
            self._needed[job.id] = ran if job.status == "SUCCEEDED" else ran | self._yet_to_run(job, ran)
        return self._needed[job.id]

    def _yet_to_run(self, job: Job, ran: set[int]) -> set[int]:
        stages = [attempts[-1] for one in sorted(set(job.stage_ids) - ran) if (attempts := self._app.attempts(one))]
        downstream = set(ran)
        for stage in stages:  # a parent's id is lower than its readers'
            is_due = not ran or stage.status == "ACTIVE" or not downstream.isdisjoint(stage.parent_ids)
            if is_due and stage.status != "COMPLETE":
                downstream.add(stage.id)
        wanted, found = {max(job.stage_ids, default=-1)}, set[int]()
        for stage in reversed(stages):
            if stage.id in wanted and (stage.id in downstream or not found):
                found.add(stage.id)
                wanted.update(stage.parent_ids)
        return found
