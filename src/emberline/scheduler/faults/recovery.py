"""Lost map outputs: which to stop trusting, and which stages to run again.

Agents serve shuffle files, so an output outlives its executor. It is dropped when its host is lost, or when a reader
fails to fetch it. A finished stage is rebuilt only once something needs it.
"""

from __future__ import annotations

from collections import Counter

from emberline.config.scheduling import IGNORE_DECOMMISSION_FETCH_FAILURE, UNREGISTER_OUTPUT_ON_HOST
from emberline.events.types import TaskEnd
from emberline.events.values import ExceptionFailure, FetchFailed, Resubmitted
from emberline.scheduler.context import Context, log
from emberline.scheduler.faults.exclusion import Exclusion
from emberline.scheduler.jobs.dag import Dag
from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.work import Attempt, Stage, TaskState


class Recovery:
    def __init__(
        self, context: Context, executors: Executors, graph: StageGraph, dag: Dag, exclusion: Exclusion
    ) -> None:
        self._context = context
        self._executors = executors
        self._graph = graph
        self._dag = dag
        self._exclusion = exclusion
        # The epoch up to which an executor's, or a whole host's, files are known to be bad.
        self._bad_writers: dict[str, int] = {}
        self._bad_hosts: dict[str, int] = {}
        self.decommissioned: set[str] = set()

    def trusts(self, attempt: Attempt) -> bool:
        """Whether this map task's output may be registered: not if it could be among files found to be bad."""
        epoch, info = attempt.task_set.epoch, attempt.info
        return epoch > self._bad_writers.get(info.executor_id, -1) and epoch > self._bad_hosts.get(info.host, -1)

    def executor_added(self, executor_id: str) -> None:
        self._bad_writers.pop(executor_id, None)
        self.decommissioned.discard(executor_id)

    def fetch_failed(self, attempt: Attempt, failure: FetchFailed) -> None:
        task_set, stage = attempt.task_set, attempt.task_set.stage
        if task_set.info.attempt != stage.next_attempt - 1:
            return
        planned = failure.executor_id in self.decommissioned
        self._drop_outputs(stage, task_set.epoch, failure)
        if not task_set.zombie:
            why = f"partition {attempt.info.partition} could not read shuffle {failure.shuffle_id}: {failure.message}"
            log.warning("Stage %d.%d failed, because %s", stage.id, task_set.info.attempt, why)
            if stage.barrier:
                self.fail_barrier(stage, why)
            else:
                excused = planned and self._context.settings[IGNORE_DECOMMISSION_FETCH_FAILURE]
                self._dag.fail_attempt(stage, why, counts=not excused)
            # The reader alone would not bring it back, if it believes a cache to stand between them.
            if writer := self._graph.map_stages.get(failure.shuffle_id):
                self._dag.retry_soon(writer)

    def fail_barrier(self, stage: Stage, why: str, cause: ExceptionFailure | None = None) -> None:
        if stage.shuffle_id is None:
            self._dag.abort(stage, f"a barrier result stage cannot be retried, and {why}", cause)
        else:
            self._dag.rollback.discard(stage, f"another task of barrier stage {stage.id} failed")
            self._dag.fail_attempt(stage, why, cause=cause)

    def host_lost(self, host: str) -> Counter[str]:
        """Returns how many outputs each of its executors had written."""
        tracker = self._context.tracker
        lost = Counter(status.executor_id for _, _, status in tracker.outputs() if status.host == host)
        for shuffle_id, map_index in tracker.unregister_where(lambda status: status.host == host) if lost else ():
            if stage := self._graph.map_stages.get(shuffle_id):
                self._reopen(stage, map_index)
        return lost

    def _reopen(self, stage: Stage, map_index: int) -> None:
        """Run a finished task again within its attempt, which saves waiting for the attempt's end to find the gap."""
        context, task_set = self._context, stage.live
        if task_set is None or stage.barrier:
            return
        task = task_set.tasks.get(map_index)
        if task and task.state is TaskState.DONE and task.winner:
            context.events.append(TaskEnd(context.now, task.winner, Resubmitted()))
            task.winner = None
            task_set.requeue(task, context.now)
            context.revive()

    def _drop_outputs(self, reader: Stage, epoch: int, failure: FetchFailed) -> None:
        tracker, writer = self._context.tracker, failure.executor_id
        if writer is None:
            return
        named = tracker.status(failure.shuffle_id, failure.map_index)
        if named is not None and named.executor_id != writer:
            return  # it has been moved or rebuilt since the reader looked
        tracker.unregister(failure.shuffle_id, failure.map_index, writer)
        if epoch > self._bad_writers.get(writer, -1):
            self._bad_writers[writer] = epoch
            tracker.unregister_where(lambda status: status.executor_id == writer)
        if named is None:
            return
        host = named.host
        self._exclusion.fetch_failed(host)
        if self._suspects_host(reader, host) and epoch > self._bad_hosts.get(host, -1):
            self._bad_hosts[host] = epoch
            tracker.unregister_where(lambda status: status.host == host)

    def _suspects_host(self, reader: Stage, host: str) -> bool:
        """A host has a writer per core. Finding a bad disk one writer at a time would use up the reader's attempts."""
        failed_before = any(attempt < reader.next_attempt - 1 for attempt in reader.failed_attempts)
        is_gone = host not in self._executors.hosts
        return failed_before or is_gone or reader.barrier or self._context.settings[UNREGISTER_OUTPUT_ON_HOST]
