"""Stages that cannot be rerun in part.

A second run of an indeterminate stage may send a record to another reducer. Whatever was computed from the first run
would then lose or double it, so all of that goes too; and what has already reached the user cannot, so that job fails.
A barrier stage is rerun whole as well, since its tasks talk to each other, but its readers keep their work.
"""

from __future__ import annotations

from typing import Protocol

from emberline.scheduler.context import Context
from emberline.scheduler.jobs.stages import reach
from emberline.scheduler.model.work import Stage, StageState
from emberline.scheduler.tasks.lifecycle import Tasks


class StageRunner(Protocol):
    def abort(self, stage: Stage, why: str) -> None: ...
    def fail_attempt(self, stage: Stage, why: str) -> None: ...


class Rollback:
    def __init__(self, context: Context, dag: StageRunner, tasks: Tasks) -> None:
        self._context = context
        self._dag = dag
        self._tasks = tasks
        self._started: set[int] = set()  # shuffles of such stages that may have output, in any job so far

    def before_attempt(self, stage: Stage) -> None:
        if stage.shuffle_id is None or not (stage.indeterminate or stage.barrier):
            return
        if stage.shuffle_id in self._started:
            self.discard(stage, f"stage {stage.id} is being rerun whole")
            if stage.indeterminate:
                self._roll_back_readers(stage)
        self._started.add(stage.shuffle_id)

    def discard(self, stage: Stage, reason: str) -> None:
        """Drop all that the stage has produced, and all that its running tasks may yet produce."""
        self._tasks.kill_all(stage, reason)
        if stage.shuffle_id is not None:
            self._context.tracker.unregister_all(stage.shuffle_id)

    def forget(self, shuffle_id: int) -> None:
        self._started.discard(shuffle_id)

    def _roll_back_readers(self, source: Stage) -> None:
        cause = f"stage {source.id} ({source.call_site}) has to run again, and its output differs from run to run"
        _, *readers = reach(source, lambda stage: stage.children.values())
        for stage in readers:
            if stage.shuffle_id is None and _has_shown_results(stage):
                self._dag.abort(
                    stage,
                    f"{cause} (it is indeterminate), but part of this job's result has already been delivered. "
                    "Run the job again, or checkpoint the RDD before the step that depends on record order.",
                )
        for stage in readers:
            if stage.state is not StageState.GONE and source.state is not StageState.GONE:
                self.discard(stage, cause)
                if stage.shuffle_id is not None:
                    self.forget(stage.shuffle_id)
                if stage.live:
                    self._dag.fail_attempt(stage, f"{cause}.")


def _has_shown_results(stage: Stage) -> bool:
    return stage.has_committed or stage.first_job.remaining < stage.num_outputs
