"""Task failures, exclusion, speculation and lost executors."""

import pytest
from msgspec.structs import replace

from emberline.errors import SettingError
from emberline.events import types as events
from emberline.events import values
from emberline.scheduler import commands, inputs
from tests.scheduler.rig import BOOM, Rig, shuffled, source

EXCLUDE = {"excludeOnFailure.enabled": True}
SPECULATE = {"speculation": True, "speculation.quantile": 0.5}


def copies(rig):
    return [task for task in rig.launched() if task.speculative]


def one_straggler(executors="a1 b1", settings=SPECULATE, rdd=None):
    """Task 0 is still running on a1; task 1 took a second."""
    rig = Rig(executors, settings)
    rig.submit(rdd or source(2))
    rig.wait(1)
    rig.succeed(rig.launched()[1])
    return rig


@pytest.mark.parametrize(
    ("reason", "counts"),
    [(BOOM, True), (values.ResultLost(), True), (values.TaskKilled("?"), False), (values.CommitDenied(), False)],
)
def test_only_the_tasks_own_failures_count_towards_its_limit(reason, counts):
    rig = Rig(max_failures=1)
    rig.submit(source(1))
    rig.fail(rig.on("a1"), reason)
    assert (rig.error() is not None, len(rig.running())) == (counts, int(not counts))


def test_nothing_in_a_zombie_set_counts():
    rig, rdd = Rig(max_failures=1), shuffled(source(1))
    rig.submit(rdd)
    rig.finish_stage(0)
    rig.fail_fetch(rig.on("a1"), rdd)
    rig.fail(rig.on("b1"))
    rig.finish_all()
    assert rig.finished()


@pytest.mark.parametrize("how", ["crash", "blameless", "decommissioned", "host"])
def test_only_a_crash_is_blamed_on_the_task(how):
    rig = Rig(max_failures=1)
    rig.submit(source(1))
    if how == "decommissioned":
        rig.send(inputs.ExecutorDecommissioned("a1"))
    rig.lose_host("a") if how == "host" else rig.lose("a1", caused_by_app=how != "blameless")
    rig.finish_all()
    assert "killed by SIGKILL" in rig.error() if how == "crash" else rig.finished()


def test_a_task_that_takes_its_host_down_every_time_does_not_run_for_ever():
    rig = Rig("")
    rig.submit(source(1))
    for host in "abcdefgh":
        assert rig.error() is None
        rig.add(f"{host}1")
        rig.lose_host(host)
    assert "failed 8 times" in rig.error()


def test_the_fourth_failure_fails_the_job_with_a_short_message():
    rig = Rig("a1")
    rig.submit(shuffled(source(2)))
    for _ in range(3):
        rig.fail(rig.on("a1"))
    rig.succeed(rig.on("a1"))
    for _ in range(4):
        assert rig.error() is None
        rig.fail(rig.on("a1"))
    assert rig.error() == (
        "Job aborted due to stage failure in job 0 (collect at app.py:9), stage 0 (parallelize at app.py:1): "
        "partition 1 failed 4 times, last in task 7 (stage attempt 0, executor a1 on a): ValueError: boom\n\n"
        'File "app.py", line 7, in parse'
    )
    assert rig.issued(commands.FailJob)[0].cause is BOOM


def test_a_failure_that_no_retry_could_mend_aborts_at_once():
    rig = Rig()
    rig.submit(source(2))
    rig.fail(rig.on("a1"), replace(BOOM, retryable=False))
    assert "failed 1 time," in rig.error()
    assert rig.killed() == [rig.on("b1").id]


def test_a_failed_task_returns_at_once_and_a_second_report_is_ignored():
    rig = Rig("a1")
    rig.submit(source(1))
    first = rig.on("a1")
    rig.fail(first)
    assert rig.on("a1").attempt == 1
    assert rig.succeed(first) == []
    assert rig.end_reasons(first) == [values.ExceptionFailure]


def test_a_task_is_barred_from_an_executor_then_from_its_host():
    rig = Rig("a1 a2 a3", EXCLUDE)
    rig.submit(source(1))
    rig.fail(rig.on("a1"))
    rig.add("b1")
    rig.submit(source(1, [["b"]]))
    rig.fail(rig.on("a2"))
    assert rig.running(0) == []
    assert rig.scheduler.pending_reason(0, 0).startswith(
        "Earlier failures bar it from every free executor. Ahead of it: job 1"
    )
    rig.succeed(rig.on("b1"))
    assert rig.on("b1").stage_id == 0


def test_two_failed_tasks_bar_an_executor_and_two_executors_their_host():
    rig = Rig("a1 a2 b1", EXCLUDE | {"excludeOnFailure.task.maxTaskAttemptsPerNode": 3})
    rig.submit(source(9))
    for executor in ("a1", "a1", "a2", "a2"):
        rig.fail(rig.on(executor))
    rig.add("a3")
    assert [task.executor_id for task in rig.running()] == ["b1"]
    assert [(e.executor_id, e.stage) for e in rig.published(events.ExecutorExcluded)] == [
        ("a1", (0, 0)),
        ("a2", (0, 0)),
    ]


def fail_twice_on_a1(rig):
    rig.submit(source(3))
    rig.fail(rig.on("a1"))
    rig.fail(rig.on("a1"))


@pytest.mark.parametrize(("succeeds", "used"), [(True, {"b1"}), (False, {"a1", "b1"})])
def test_only_a_successful_stage_bars_an_executor_altogether_and_the_bar_expires(succeeds, used):
    rig = Rig(settings=EXCLUDE)
    fail_twice_on_a1(rig)
    rig.finish_all() if succeeds else rig.cancel("all")
    rig.confirm_kills()
    rig.submit(source(2))
    assert {task.executor_id for task in rig.running()} == used
    rig.wait(3600)
    assert len(rig.running()) == 2


def test_a_barred_executor_can_be_replaced():
    rig = Rig(settings=EXCLUDE | {"excludeOnFailure.killExcludedExecutors": True})
    fail_twice_on_a1(rig)
    rig.finish_all()
    assert [command.executor_id for command in rig.issued(commands.KillExecutor)] == ["a1"]


def test_a_fetch_failure_can_bar_its_host():
    rig = Rig("a1 a2 b1", EXCLUDE | {"excludeOnFailure.application.fetchFailure.enabled": True})
    rdd = shuffled(source(1), partitions=1)
    rig.submit(rdd)
    rig.finish_stage(0)
    rig.fail_fetch(rig.running()[0], rdd)
    rig.finish_all()
    assert [task.host for task in rig.launched()[2:]] == ["b", "b"]


@pytest.mark.parametrize("setting", [{"task.maxFailures": 2}, {"excludeOnFailure.stage.maxFailedTasksPerExecutor": 0}])
def test_limits_that_make_no_sense_fail_at_start(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        Rig(settings=EXCLUDE | setting)


@pytest.mark.parametrize("replaced", [True, False])
def test_a_task_barred_everywhere_gets_a_new_executor_or_fails(replaced):
    rig = Rig("a1 a2", EXCLUDE)
    rig.submit(source(1))
    rig.fail(rig.on("a1"))
    rig.fail(rig.on("a2"))
    assert len(rig.issued(commands.KillExecutor)) == 1
    rig.wait(119)
    assert rig.error() is None
    if replaced:
        rig.add("b1")
    rig.wait(2)
    rig.finish_all()
    assert rig.finished() if replaced else "cannot run anywhere" in rig.error() and "boom" in rig.error()


def test_the_only_executor_of_a_barred_host_is_not_replaced_for_ever():
    rig = Rig("a0", EXCLUDE)
    rig.submit(source(1))
    for number in range(200):
        if task := rig.on(f"a{number}"):
            rig.fail(task)
        if len(rig.issued(commands.KillExecutor)) > number:
            rig.add(f"a{number + 1}")
        rig.wait(1)
    assert "cannot run anywhere" in rig.error()
    assert len(rig.issued(commands.KillExecutor)) <= 2


def test_with_no_idle_executor_a_task_barred_everywhere_fails_at_once():
    rig = Rig("a1", EXCLUDE)
    rig.submit(source(2))
    rig.fail(rig.on("a1"))
    assert "partition 0 cannot run anywhere" in rig.error()


def test_nothing_is_speculated_when_off_for_a_barrier_or_for_a_single_task():
    off, barrier = one_straggler(settings={}), one_straggler(rdd=source(2, barrier=True))
    single = Rig(settings=SPECULATE)
    single.submit(source(1))
    for rig in (off, barrier, single):
        rig.wait(10)
        assert copies(rig) == []


def test_a_copy_starts_after_the_quantile_at_a_multiple_of_the_median():
    rig = one_straggler()
    rig.wait(10)
    (copy,) = copies(rig)
    assert 3 < copy.launched < 3.11
    assert (copy.index, copy.attempt, rig.placement(copy).reason) == (0, 1, "speculative")
    early = one_straggler("a1 b1 c1 d1", rdd=source(4))
    early.wait(10)
    assert copies(early) == []


def test_a_task_with_no_reported_rate_counts_as_slow():
    rig = one_straggler()
    rig.wait(2.2)
    assert len(copies(rig)) == 1


@pytest.mark.parametrize(("tasks", "expected"), [(1, 1), (2, 0)])
def test_the_fixed_threshold_serves_stages_that_fit_one_host(tasks, expected):
    rig = Rig("a1 b1 c1 d1", SPECULATE | {"speculation.task.duration.threshold": "2s"})
    rig.submit(source(tasks))
    rig.wait(2.2)
    assert len(copies(rig)) == expected


@pytest.mark.parametrize(("life", "expected"), [("500ms", 1), ("5s", 0)])
def test_a_task_that_would_outlive_its_decommissioned_executor_is_copied(life, expected):
    rig = Rig(settings=SPECULATE | {"executor.decommission.killInterval": life})
    rig.submit(source(2))
    rig.send(inputs.ExecutorDecommissioned("a1"))
    rig.wait(1)
    rig.succeed(rig.on("b1"))
    rig.wait(0.2)
    assert len(copies(rig)) == expected


def test_a_copy_needs_another_host_and_the_first_success_kills_the_rest():
    rig = one_straggler("a1 a2", rdd=shuffled(source(2)))
    rig.wait(10)
    assert copies(rig) == []
    rig.add("b1")
    original = rig.on("a1")
    rig.succeed(rig.on("b1"), updates="copy")
    assert rig.killed() == [original.id]
    rig.succeed(original, updates="original")
    assert rig.end_reasons(original) == [values.TaskKilled]
    assert rig.merged() == ["copy"]


def test_a_failed_copy_leaves_the_original_to_run_alone():
    rig = one_straggler()
    rig.wait(3)
    rig.fail(rig.on("b1"))
    assert [task.id for task in rig.running()] == [0]


def test_an_executor_takes_tasks_once_registered_and_registers_once():
    rig = Rig("")
    rig.submit(source(2))
    assert [command.task.executor_id for command in rig.add("a1")] == ["a1"]
    assert rig.add("a1") == []


def test_silence_loses_an_executor_at_the_timeout_and_a_long_task_does_not():
    rig = Rig(settings={"network.timeout": "10s"}, max_failures=1)
    rig.submit(source(2))
    for _ in range(50):
        rig.wait(2)
        rig.send(inputs.HeartbeatReceived(["a1", "b1"] if rig.now <= 4 else ["b1"]))
    assert [(event.executor_id, event.time) for event in rig.published(events.ExecutorRemoved)] == [("a1", 14)]
    assert "spark.network.timeout" in rig.issued(commands.KillExecutor)[0].reason
    rig.finish_all()
    assert rig.finished()


def test_a_driver_that_was_itself_stopped_blames_nobody():
    rig = Rig(settings={"network.timeout": "10s"})
    rig.now = 500
    assert rig.send(inputs.TimePassed()) == []
    rig.wait(11)
    assert len(rig.issued(commands.KillExecutor)) == 2


def test_reports_from_an_unknown_executor_change_nothing():
    rig = Rig()
    rdd = rig.cached("z9")
    assert rig.send(inputs.HeartbeatReceived(["z9"])) == rig.lose("z9") == rig.lose_host("z") == []
    assert rig.directory.blocks_of(f"rdd_{rdd.id}") == []


def test_an_executor_takes_its_tasks_and_blocks_and_only_a_host_its_map_outputs():
    rig, rdd = Rig("a1 a2"), shuffled(source(2))
    block = f"rdd_{rig.cached('a1').id}_0"
    rig.submit(rdd)
    rig.finish_stage(0)
    victim = rig.on("a1")
    rig.lose("a1")
    assert rig.end_reasons(victim) == [values.ExecutorLostFailure]
    assert (rig.directory.locations(block), rig.writers(rdd)) == ([], ["a1", "a2"])
    rig.lose_host("a")
    assert rig.writers(rdd) == [None, None]
    removed = [(event.lost_blocks, event.lost_map_outputs) for event in rig.published(events.ExecutorRemoved)]
    assert removed == [((block,), 0), ((), 1)]


@pytest.mark.parametrize(("rdd", "tasks"), [(shuffled(source(2)), 3), (source(2), 2)])
def test_finished_map_tasks_of_a_live_set_rerun_and_result_tasks_stand(rdd, tasks):
    rig = Rig()
    rig.submit(rdd)
    rig.succeed(rig.on("a1"))
    rig.lose_host("a")
    rig.finish_all()
    assert [task.stage_attempt for task in rig.launched(0)] == [0] * tasks
    assert rig.end_reasons(rig.launched()[0]) == [values.Success, values.Resubmitted][: tasks - 1]
    assert rig.finished()


def test_a_finished_stage_is_rebuilt_only_when_needed():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    rig.finish_all()
    assert rig.lose_host("a") == []
    rig.submit(rdd)
    assert rig.attempts()[-1] == (2, 0, 1)


@pytest.mark.parametrize("proactive", [True, False])
def test_a_survivor_copies_a_block_whose_other_holder_is_lost(proactive):
    rig = Rig("a1 b1 c1", {"storage.replication.proactive": proactive})
    rdd = rig.cached("a1", "a1")
    rig.cache(rdd, 0, "b1")
    assert rig.lose("a1") == [commands.ReplicateBlock(f"rdd_{rdd.id}_0", "b1", 2)] * proactive
