import random

import pytest

from emberline.events import types, values
from emberline.events.retention import Retention
from emberline.insight.records import TaskCounts
from emberline.insight.status.pruning import forget_old
from emberline.insight.status.store import BadLineError, StatusStore
from tests.ui.scripts import SAMPLES, Script


def test_a_task_keeps_its_placement_and_times_finer_than_a_millisecond():
    script = Script()
    script.now += 0.000_25
    app = script.job(0, tasks=1).app()
    task = app.tasks[0]
    assert app.is_emberline
    assert task.placement.reason == "no-preference"
    assert task.launched % 0.001 == pytest.approx(0.000_25, abs=1e-5)
    assert (task.duration_s, task.scheduler_delay_s) == pytest.approx((0.01, 0.005), abs=1e-5)


def test_a_stage_that_never_ran_is_skipped_when_its_job_ends():
    script = Script()
    parent, last = script.stage(0, tasks=5), script.stage(1, parents=(0,))
    script.begin(0, parent, last)
    assert script.app().stages[0, 0].status == "PENDING"
    script.end(0, last)
    app = script.app()
    assert app.stages[0, 0].status == "SKIPPED"
    assert (app.jobs[0].skipped_stage_ids, app.jobs[0].skipped_tasks) == ((0,), 5)


def test_a_job_that_joins_a_running_stage_shares_its_progress():
    script = Script()
    shared = script.stage(0)
    script.begin(0, shared)
    script.finish(script.launch(shared, 0))
    second = script.launch(shared, 1)
    script.add(types.JobStart, 1, (shared, script.stage(1, parents=(0,))), {})
    script.finish(second)
    assert [job.tally for job in script.app().jobs.values()] == [TaskCounts(succeeded=2)] * 2


def test_a_resubmitted_task_stays_a_success_and_counts_as_a_failure_too():
    script = Script()
    stage = script.stage(0)
    script.begin(0, stage)
    task = script.launch(stage, 0)
    script.finish(task)
    script.finish(task, values.Resubmitted())
    app = script.app()
    assert (app.tasks[0].status, app.tasks[0].resubmitted) == ("SUCCESS", True)
    assert app.stages[0, 0].tally == TaskCounts(succeeded=1, failed=1, resubmitted=1)
    assert app.stages[0, 0].totals.result_bytes == 100


def test_a_block_has_its_whole_history_and_executors_their_present_totals():
    script = Script().job(0, cached=True)
    script.block("rdd_0_0")
    script.block("rdd_0_0", memory=0, disk=60, cause="evicted", evicted_by="rdd_0_1")
    script.block("rdd_0_0", "2", cause="replica")
    script.block("rdd_0_1", memory=0, cause="did-not-fit")
    assert [(one.memory_bytes, one.disk_bytes) for one in script.app().executors.values()] == [(0, 60), (100, 0)]
    script.add(types.ExecutorRemoved, "2", "host-1", "killed")
    script.add(types.RddUnpersisted, 0)
    app = script.app()
    history = app.blocks["rdd_0_0"].history
    assert [event.cause for event in history] == ["stored", "evicted", "replica", "executor-lost", "unpersisted"]
    assert history[1].evicted_by == "rdd_0_1"
    assert app.blocks["rdd_0_1"].history[0].cause == "did-not-fit"
    assert app.executors["2"].lost_blocks == ("rdd_0_0",)
    assert {(one.memory_bytes, one.disk_bytes, one.rdd_blocks) for one in app.executors.values()} == {(0, 0, 0)}


def test_secrets_in_a_log_that_spark_left_unredacted_are_hidden():
    store = StatusStore()
    store.feed(b'{"Event":"SparkListenerEnvironmentUpdate","Hadoop Properties":{"fs.s3a.secret.key":"hunter2"}}')
    assert "redacted" in store.app.environment["Hadoop Properties"]["fs.s3a.secret.key"]


def test_a_bad_line_changes_nothing():
    store = StatusStore()
    with pytest.raises(BadLineError, match="Timestamp"):
        store.feed(b'{"Event":"SparkListenerApplicationStart","App Name":"x","Timestamp":1e30}')
    assert store.app == StatusStore().app


@pytest.mark.parametrize("seed", range(10))
def test_lines_lost_repeated_or_reordered_leave_the_records_consistent(seed):
    lines = (SAMPLES / "app-20261225085939-0000").read_bytes().splitlines()
    store = StatusStore()
    for line in random.Random(seed).choices(lines, k=len(lines)):
        store.feed(line)
    app = store.app
    assert sum(len(stage.tasks) for stage in app.stages.values()) == len(app.tasks) > 0
    for executor in app.executors.values():
        copies = [block.holders[executor.id] for block in app.blocks.values() if executor.id in block.holders]
        assert executor.memory_bytes == sum(copy.memory_bytes for copy in copies)
        running = [task for task in app.tasks.values() if task.executor_id == executor.id and not task.finished]
        assert executor.tally.active == len(running)


def test_forgetting_keeps_what_is_recent_unfinished_or_cached():
    script = Script().job(0, cached=True)
    script.block("rdd_0_0")
    script.block("broadcast_0")
    script.block("broadcast_0", memory=0, cause="removed")
    running = script.stage(1)
    script.begin(1, running)
    unfinished = script.launch(running, 0)
    for job_id in range(2, 20):
        script.job(job_id)
    app = script.app()
    retention = Retention(3)
    for event in script.events:
        retention.observe(event)
    assert forget_old(app, retention, tasks=4)
    assert list(app.jobs) == list(app.stages_by_id) == [1, 17, 18, 19]
    assert (list(app.rdds), list(app.blocks)) == ([0, 1, 17, 18, 19], ["rdd_0_0"])
    assert list(app.tasks) == [unfinished.id, 35, 36, 37, 38]
    assert (app.stages[17, 0].tasks, app.stages[17, 0].num_done) == ([], 2)
    assert not forget_old(app, retention, tasks=4)
