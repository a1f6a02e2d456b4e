"""What must be true of the scheduler between any two inputs. Tests and the simulator check it; production does not."""

from __future__ import annotations

from emberline.scheduler.context import Context
from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.work import Stage, StageState, TaskSet, TaskState
from emberline.scheduler.tasks.lifecycle import Tasks


def validate(context: Context, executors: Executors, graph: StageGraph, tasks: Tasks) -> None:
    context.directory.validate()
    context.tracker.validate()
    _validate_executors(executors, tasks)
    for job in graph.jobs.values():
        assert job.remaining == job.delivered.count(0) > 0, f"job {job.id} miscounts its results"
        assert job.stages[max(job.stages)].state is not StageState.IDLE, f"nothing will finish job {job.id}"
    for stage in graph.stages.values():
        _validate_stage(context, stage)
    live = tasks.pools.in_order()
    assert {*live} == {stage.live for stage in graph.stages.values() if stage.live}, "pools and stages disagree"
    for task_set in live:
        _validate_task_set(task_set)
    if any(task_set.pending.all and executors.room(task_set.stage.demand) for task_set in live):
        will_look_again = "revive" in context.timers or any(task_set.stage.barrier for task_set in live)
        assert will_look_again, "tasks are pending beside a free executor, and no offer is due"


def _validate_executors(executors: Executors, tasks: Tasks) -> None:
    free = {executor.id for executor in executors.usable() if executor.running is None}
    listed = [executor.id for executor in executors.free()]
    assert {*listed} == free, f"the free executors are {sorted(free)}, not {listed}"
    assert len(listed) == executors.num_free
    for executor in executors.by_id.values():
        assert executor.allotment is None or executor.running is not None, f"idle {executor.id} holds resources"
    held = {task_id for executor in executors.by_id.values() for task_id in executor.task_ids}
    assert held == tasks.running.keys(), f"tasks {held ^ tasks.running.keys()} are on no live executor"
    for attempt in tasks.running.values():
        has_slot = attempt.executor.running == attempt.info.id
        assert has_slot == (attempt.fetching_since is None), f"{attempt!r} has no slot"
        assert attempt in attempt.task.copies
        assert attempt.task_set in attempt.task_set.stage.task_sets
        assert attempt.task_set.stage.jobs or attempt.kill_reason, f"{attempt!r} runs for nobody"


def _validate_stage(context: Context, stage: Stage) -> None:
    assert stage.jobs, f"no job needs {stage!r}"
    assert all(stage.jobs.keys() <= parent.jobs.keys() for parent in stage.parents.values())
    assert (stage.live is not None) == (stage.state is StageState.RUNNING), f"{stage!r} has {stage.live!r}"
    for task_set in stage.task_sets:
        assert task_set.zombie == (task_set is not stage.live), f"{stage!r} has two live task sets"
        assert task_set.running or not task_set.zombie, f"{task_set!r} has outlived its tasks"
    running = {task_id for task_set in stage.task_sets for task_id in task_set.running}
    assert {*stage.committers.values()} <= running, f"an ended task holds a commit right of {stage!r}"
    if stage.state is StageState.WAITING:
        active = {parent.id for parent in stage.parents.values() if parent.state is not StageState.IDLE}
        assert stage.waiting_for, f"{stage!r} waits for nothing"
        assert stage.waiting_for <= active, f"{stage!r} waits for a parent that will not run"
    if stage.state is StageState.RETRYING:
        assert "resubmit" in context.timers, f"{stage!r} will never be retried"


def _validate_task_set(task_set: TaskSet) -> None:
    pending, tasks = task_set.pending, task_set.tasks.values()
    assert task_set.remaining == sum(task.state is not TaskState.DONE for task in tasks) > 0, f"{task_set!r} miscounts"
    for task in tasks:
        assert (task.state is TaskState.PENDING) == (task.index in pending.all), f"{task!r} is misfiled"
        if task.state is TaskState.RUNNING:
            assert any(copy.kill_reason is None for copy in task.copies), f"{task!r} has no copy that could count"
    for table in (pending.by_executor, pending.by_host, pending.by_rack):
        assert all(bucket and bucket.keys() <= pending.all.keys() for bucket in table.values())
    if task_set.speculative:
        assert all(task.state is TaskState.RUNNING for task in task_set.speculative.all.values())
    if task_set.stage.barrier:
        assert len(pending.all) in (0, len(tasks)), f"barrier {task_set!r} has started in part"
