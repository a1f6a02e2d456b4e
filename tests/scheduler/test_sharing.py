"""Pools, cancellation and barrier stages."""

from collections import Counter

import pytest

from emberline.errors import SettingError
from emberline.scheduler import commands, inputs
from tests.scheduler.rig import Rig, narrow, shuffled, source

FAIR = {"scheduler.mode": "FAIR"}


@pytest.fixture
def pools(tmp_path):
    def declare(**declared):
        path = tmp_path / "pools.xml"
        elements = "".join(f'<pool name="{name}">{body}</pool>' for name, body in declared.items())
        path.write_text(f"<allocations>{elements}</allocations>")
        return FAIR | {"scheduler.allocation.file": path}

    return declare


def shares(settings, *pool_names, executors=6):
    """How many executors each job gets, when they join one by one."""
    rig = Rig("", settings)
    for name in pool_names:
        rig.submit(source(10), pool=name)
    for number in range(executors):
        rig.add(f"a{number}")
    running = Counter(task.stage_id for task in rig.running())
    return [running[stage_id] for stage_id in range(len(pool_names))]


def together(executors="a1 b1", settings=None, rdd=None):
    rig = Rig(executors, settings)
    rig.submit(rdd or source(2, barrier=True))
    return rig


def answers(rig):
    return [(command.task_id, command.messages, command.error) for command in rig.issued(commands.AnswerBarrier)]


def test_fifo_serves_the_older_job_first_and_later_ones_take_what_is_left():
    rig = Rig()
    rig.submit(shuffled(source(1), partitions=3))
    rig.submit(source(5))
    assert [task.stage_id for task in rig.running()] == [0, 2]
    rig.succeed(rig.on("a1"))
    rig.succeed(rig.on("b1"))
    assert [task.stage_id for task in rig.running()] == [1, 1]
    assert rig.killed() == []


def test_needy_pools_come_first_then_weights_then_names(pools):
    assert shares(pools(x="<weight>2</weight>", y=""), "y", "x") == [2, 4]
    assert shares(pools(x="<weight>9</weight>", y="<minShare>5</minShare>"), "x", "y") == [1, 5]
    assert shares(pools(x="<minShare>4</minShare>", y="<minShare>8</minShare>"), "x", "y") == [2, 4]
    assert shares(pools(x="", y=""), "y", "x", executors=1) == [0, 1]


def test_the_order_is_fixed_within_a_round():
    rig, rdd = Rig(settings=FAIR), shuffled(source(1))
    rig.submit(rdd)
    rig.submit(rdd)
    rig.finish_stage(0)
    assert [task.stage_id for task in rig.running()] == [1, 1]


def test_a_bad_value_warns_and_takes_its_default(pools, caplog):
    settings = pools(x="<weight>heavy</weight><schedulingMode>fair</schedulingMode>", y="")
    assert shares(settings, "x", "x", "y", executors=4) == [1, 1, 2]
    assert "Pool 'x' has weight 'heavy', so it gets 1" in caplog.text


@pytest.mark.parametrize("text", [None, "<allocations><pool>"])
def test_a_missing_or_malformed_file_fails_start_up(tmp_path, text):
    path = tmp_path / "pools.xml"
    if text:
        path.write_text(text)
    with pytest.raises(SettingError, match=r"pools\.xml"):
        Rig(settings=FAIR | {"scheduler.allocation.file": path})


def test_the_default_pool_and_unknown_names(pools, caplog):
    assert shares(FAIR, "", "") == [3, 3]
    assert shares(pools(x=""), "", "") == [6, 0]
    assert shares({}, "x", "y") == [6, 0]
    assert not caplog.messages
    assert shares(pools(x=""), "x", "typo") == [3, 3]
    assert "does not declare the pool 'typo'" in caplog.text


@pytest.mark.parametrize(
    ("by", "target", "cancelled"),
    [
        ("job", 1, [1]),
        ("job", 99, []),
        ("group", "g", [0]),
        ("group", None, []),
        ("tag", "t2", [0, 1]),
        ("tag", "t", []),
        ("tag", "", []),
        ("stage", 0, [0, 1]),
        ("all", None, [0, 1, 2]),
    ],
)
def test_cancelling_by_id_group_tag_stage_or_all(by, target, cancelled):
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd, group="g", tags="t1,t2")
    rig.submit(rdd, tags="t2")
    rig.submit(source(1))
    rig.cancel(by, target)
    later = rig.submit(source(1), group="g", tags="t2")
    assert [command.job_id for command in rig.issued(commands.FailJob)] == cancelled
    rig.finish_all()
    assert rig.finished(later)


def test_only_stages_that_nobody_else_needs_are_killed_and_outputs_remain():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    rig.submit(rdd)
    rig.succeed(rig.on("a1"))
    (failure,) = rig.cancel("job", 0)
    assert failure.cancelled
    assert failure.message == "[SPARK_JOB_CANCELLED] Job 0 cancelled on request (collect at app.py:9)"
    rig.cancel("job", 1)
    assert (rig.killed(), rig.writers(rdd)) == ([rig.on("b1").id], ["a1", None])


def test_the_caller_is_released_at_once_and_the_core_when_the_task_stops():
    rig = Rig("a1")
    rig.submit(source(1))
    rig.submit(source(1))
    rig.cancel("job", 0)
    assert (rig.error(0) is not None, rig.launched(1)) == (True, [])
    rig.confirm_kills()
    assert len(rig.launched(1)) == 1


@pytest.mark.parametrize(
    ("rdd", "partitions", "settings", "advice"),
    [
        (source(2, barrier=True), None, {"dynamicAllocation.enabled": True}, "spark.dynamicAllocation.enabled"),
        (source(2, barrier=True), [0], {}, "take()"),
        (narrow(source(2, barrier=True), partitions=1), None, {}, "coalesce()"),
        (narrow(source(2, barrier=True), narrow(source(2, barrier=True))), None, {}, "one barrier parent"),
    ],
)
def test_lineages_that_cannot_run_together_are_refused(rdd, partitions, settings, advice):
    rig = Rig(settings=settings)
    rig.submit(rdd, partitions)
    assert advice in rig.error()
    assert rig.launched() == []


def test_too_few_slots_warn_soon_hold_nobody_up_and_fail_in_the_end(caplog):
    rig = together("a1")
    rig.submit(source(1))
    rig.finish_all()
    assert rig.finished(1)
    rig.wait(2)
    assert "Stage 0 will fail in 600 s" in caplog.text
    assert rig.scheduler.pending_reason(0, 0).startswith("Its barrier stage starts all 2 tasks at once")
    rig.wait(590)
    assert rig.error() is None
    rig.wait(10)
    assert "2 tasks at once, and there are only 1" in rig.error()


def test_all_tasks_start_together_and_later_jobs_cannot_starve_them():
    rig = Rig()
    rig.submit(source(1))
    rig.submit(source(2, [["b"], ["a"]], barrier=True))
    rig.submit(source(5))
    assert len(rig.launched()) == 1
    launches = [command for command in rig.succeed(rig.on("a1")) if isinstance(command, commands.LaunchTask)]
    assert [(command.task.stage_id, command.barrier_hosts) for command in launches] == [(1, ("b", "a"))] * 2


def test_one_failure_kills_the_rest_and_the_stage_runs_again_whole():
    rdd = shuffled(source(3, barrier=True))
    rig = together("a1 b1 c1", rdd=rdd)
    done, failing, killed = rig.running()
    rig.succeed(done)
    rig.fail(failing)
    assert (rig.killed(), rig.writers(rdd)) == ([killed.id], [None] * 3)
    rig.confirm_kills()
    rig.wait(0.2)
    rig.finish_stage(0)
    rig.fail_fetch(rig.running()[0], rdd)
    rig.finish_all()
    assert [attempt for attempt in rig.attempts() if attempt[0] == 0] == [(0, 0, 3), (0, 1, 3), (0, 2, 3)]
    assert rig.finished()


def test_a_barrier_result_stage_fails_its_job():
    rig = together()
    rig.fail(rig.on("a1"))
    assert "barrier result stage" in rig.error()
    assert "boom" in rig.error()


def test_a_barrier_reader_drops_a_whole_hosts_outputs_so_that_the_next_job_succeeds():
    rdd = shuffled(source(2), barrier=True)
    rig = together("a1 a2", rdd=rdd)
    rig.finish_stage(0)
    rig.fail_fetch(rig.on("a1"), rdd)
    assert rig.writers(rdd) == [None, None]


def test_calls_return_when_all_have_called_with_messages_in_partition_order():
    rig = together()
    for _ in range(2):
        assert rig.send(inputs.BarrierReached(1, "allGather", "second")) == []
        rig.send(inputs.BarrierReached(0, "allGather", "first"))
    assert answers(rig) == [(0, ("first", "second"), None), (1, ("first", "second"), None)] * 2


@pytest.mark.parametrize(
    ("other", "error"), [("mixes", "same call"), ("is late", "within 5 s"), ("ends", "without reaching")]
)
def test_a_call_that_cannot_complete_fails(other, error):
    rig = together(settings={"barrier.sync.timeout": 5})
    rig.send(inputs.BarrierReached(0, "barrier"))
    if other == "mixes":
        rig.send(inputs.BarrierReached(1, "allGather"))
    elif other == "ends":
        rig.succeed(rig.on("b1"))
    rig.wait(5)
    assert answers(rig)
    assert all(error in message for _, _, message in answers(rig))
