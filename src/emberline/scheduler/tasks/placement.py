"""Says why a task was launched where it was, or why it is still waiting."""

from __future__ import annotations

from collections import Counter
from itertools import islice, takewhile

from emberline.events.types import HostMismatch
from emberline.events.values import Locality, Placement
from emberline.scheduler.context import Context, log
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.pending import Preference
from emberline.scheduler.model.work import Stage, StageState, Task, TaskSet, TaskState
from emberline.scheduler.tasks.lifecycle import Tasks
from emberline.scheduler.tasks.waiting import is_preferred, preferred_executors

_MOST_NAMED = 8  # of hosts, jobs or tasks, in one record
_MOST_WARNINGS = 20


class Placements:
    def __init__(self, context: Context, executors: Executors, tasks: Tasks) -> None:
        self._context = context
        self._tasks = tasks
        self._executors = executors
        self._unknown_hosts: set[str] = set()
        self._has_seen_blocks = False

    def explain_launch(self, task_set: TaskSet, task: Task, level: Locality) -> Placement:
        now, preference, waiting = self._context.now, task.preference, task_set.waiting
        pending_s = now - task.pending_since
        speculative = task.state is TaskState.RUNNING
        if preference is None:
            problem = task_set.stage.location_problem
            return Placement(
                "speculative" if speculative else "no-preference", level, origin_detail=problem, pending_s=pending_s
            )
        missed = not is_preferred(task, level)
        holders = self._holders(task_set, task) if missed else []
        # A file system may well have more hosts than the application. It is news, once, only if they share none.
        if missed and not holders and not (preference.of_blocks and self._has_seen_blocks):
            self._warn_of_unknown_hosts(preference, task_set.info.id)
        self._has_seen_blocks |= preference.of_blocks
        why_missed = waiting.gave_up if holders else "preferred-unavailable"
        since = task_set.declining_since
        return Placement(
            "speculative" if speculative else why_missed if missed else "preferred",
            waiting.allowed_level(level),
            preference.places,
            preference.origin,
            preference.detail,
            preference.data_bytes,
            pending_s,
            0.0 if since is None else min(pending_s, now - since),
            task_set.declined - task.declined_before,
            waiting.move_cost_s(task, level) if missed else 0.0,
            tuple([holder.running for holder in holders if holder.running is not None]),
        )

    def explain_wait(self, stage: Stage, partition: int) -> str | None:
        reason = self._own_reason(stage, partition)
        return reason and reason + self._jobs_ahead(stage)

    def _own_reason(self, stage: Stage, partition: int) -> str | None:
        if stage.state is StageState.WAITING:
            parents = ", ".join(map(str, sorted(stage.waiting_for)))
            return f"Its stage needs the output of stage {parents} first."
        if stage.state is StageState.RETRYING:
            return "Its stage is about to be retried."
        if stage.live is None:
            return None
        task = next((task for task in stage.live.pending.all.values() if task.partition == partition), None)
        return None if task is None else self._explain_pending(stage.live, task)

    def explain_waits(self, stage: Stage, most: int) -> dict[int, str]:
        if stage.live is not None:
            partitions = [task.partition for task in islice(stage.live.pending.all.values(), most)]
        elif stage.shuffle_id is not None:
            partitions = self._context.tracker.missing(stage.shuffle_id)[:most]
        else:
            job = stage.first_job
            partitions = [one for one, done in zip(job.request.partitions, job.delivered, strict=True) if not done]
        reasons = {one: reason for one in partitions[:most] if (reason := self._own_reason(stage, one))}
        first = next(iter(reasons.values()), None)
        return {one: reason + self._jobs_ahead(stage) * (reason == first) for one, reason in reasons.items()}

    def _jobs_ahead(self, stage: Stage) -> str:
        """A sentence on the other jobs that hold up this stage, or the one that it is waiting for; empty if none do."""
        while stage.live is None and stage.state is StageState.WAITING:
            stage = min((one for one in stage.parents.values() if one.id in stage.waiting_for), key=lambda one: one.id)
        if stage.live is None or not stage.live.pending.all:
            return ""
        attempts = self._tasks.running.values()
        holding = Counter(attempt.task_set.job_id for attempt in attempts if attempt.fetching_since is None)
        ahead = {job: f"is running {count} task{'s' * (count > 1)}" for job, count in holding.most_common()}
        for earlier in takewhile(lambda other: other is not stage.live, self._tasks.pools.in_order()):
            if earlier.pending.all:
                ahead.setdefault(earlier.job_id, "is earlier in the queue")
        others = [f"job {job}, which {what}" for job, what in ahead.items() if job not in stage.jobs]
        more = [f"{len(others) - _MOST_NAMED} more"] if len(others) > _MOST_NAMED else []
        return f" Ahead of it: {'; '.join(others[:_MOST_NAMED] + more)}." if others else ""

    def _explain_pending(self, task_set: TaskSet, task: Task) -> str:
        executors = self._executors
        usable = list(executors.usable())
        if not usable:
            return "No executor is available: none has registered, or all are excluded or decommissioned."
        if task_set.stage.barrier and executors.metered:
            demand = task_set.stage.demand
            return (
                f"Its barrier stage starts all {len(task_set.tasks)} tasks at once, each with {demand}, "
                f"and there is room for {executors.room(demand)}."
            )
        if task_set.stage.barrier:
            return (
                f"Its barrier stage starts all {len(task_set.tasks)} tasks at once, "
                f"and {executors.num_free} of {len(usable)} executors are free."
            )
        if not executors.num_free:
            ahead = list(task_set.pending.all).index(task.index)
            place = f"{ahead} of its stage's tasks are ahead of it" if ahead else "it is its stage's next task"
            return f"All {len(usable)} executors are busy, and {place}."
        if not executors.room(task_set.stage.demand):
            return f"It needs {task_set.stage.demand}, and no host with a free executor has that to spare."
        if not any(task_set.admits(task, executor) for executor in executors.free()):
            return "Earlier failures bar it from every free executor."
        holders = self._holders(task_set, task)
        if task.preference is None or not holders:
            return "It is behind tasks that are waiting for their data, or a barrier stage is gathering executors."
        places = ", ".join(_busy_executor(holder) for holder in holders)
        why = task_set.waiting.explain(task, self._context.now)
        return f"It prefers {places} for {task.preference.detail}, and {why}."

    def _holders(self, task_set: TaskSet, task: Task) -> list[Executor]:
        return list(islice(preferred_executors(self._executors, task_set, task), _MOST_NAMED))

    def _warn_of_unknown_hosts(self, preference: Preference, stage_id: int) -> None:
        names = [place.host for place in preference.places]
        if len(self._unknown_hosts) >= _MOST_WARNINGS or any(map(self._executors.names.resolve, names)):
            return
        for name in names[:1] if preference.of_blocks else names:
            if name not in self._unknown_hosts:
                self._unknown_hosts.add(name)
                known = tuple(islice(self._executors.hosts, _MOST_NAMED))
                self._context.events.append(HostMismatch(self._context.now, name, known, stage_id))
                log.warning(
                    "Stage %d prefers the host %r, but the executors are on %s, so its tasks run away from their data. "
                    "If these are the same machine, spell its name the same way in both.",
                    stage_id,
                    name,
                    ", ".join(map(repr, known)),
                )


def _busy_executor(executor: Executor) -> str:
    busy = f" (busy with task {executor.running})" if executor.running is not None else ""
    return f"executor {executor.id} on {executor.host.name}{busy}"
