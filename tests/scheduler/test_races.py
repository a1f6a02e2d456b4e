"""Races that were once bugs in Spark, each under its ticket."""

from emberline.events import values
from emberline.scheduler import commands, inputs
from emberline.scheduler.graph import Determinism
from tests.scheduler.rig import Rig, narrow, shuffled, source


def test_a_late_success_from_a_distrusted_executor_is_not_counted():
    """SPARK-19263."""
    rig = Rig("x1")
    b = shuffled(source(2))
    rig.submit(c := shuffled(b))
    rig.succeed(rig.on("x1"))
    rig.add("y1")
    rig.submit(source(1))
    rig.succeed(rig.on("x1"))
    late = rig.on("x1")
    rig.succeed(rig.on("y1"))
    rig.fail_fetch(rig.on("y1"), b)
    rig.add("z1")
    rig.wait(0.2)
    rig.finish_stage(0)
    rig.succeed(late)
    assert rig.writers(c) == [None, None]
    rig.succeed(next(task for task in rig.running(1) if task.partition != late.partition))
    assert rig.attempts()[-2:] == [(1, 1, 2), (1, 2, 1)]
    assert rig.launched(2) == []
    rig.finish_all()
    assert rig.finished()


def test_a_zombie_finishes_the_stage():
    """SPARK-23433."""
    rig, rdd = Rig("a1 b1"), shuffled(source(1), partitions=10)
    rig.submit(last := shuffled(rdd))
    rig.finish_stage(0)
    while rig.on("b1").partition != 9:
        rig.succeed(rig.on("b1"))
    zombie = rig.on("b1")
    rig.fail_fetch(rig.on("a1"), rdd)
    rig.wait(0.2)
    rig.finish_stage(0)
    assert rig.attempts()[-1] == (1, 1, 2)
    rig.succeed(zombie)
    rig.finish_stage(1)
    assert [task.id for task in rig.launched(1) if task.partition == 9] == [zombie.id]
    assert None not in rig.writers(last)
    assert rig.attempts()[-1] == (2, 0, 2)


def test_after_a_zombies_success_and_a_lost_output_the_next_attempt_starts_cleanly():
    """SPARK-23433."""
    rig, rdd = Rig("a1 b1 c1"), shuffled(source(1), partitions=3)
    rig.submit(shuffled(rdd))
    rig.finish_stage(0)
    zombie = rig.on("b1")
    rig.succeed(rig.on("c1"))
    rig.fail_fetch(rig.on("a1"), rdd, -1)
    rig.wait(0.2)
    rig.lose_host("c")
    rig.succeed(zombie)
    rig.finish_all()
    assert [attempt for attempt in rig.attempts() if attempt[0] == 1] == [(1, 0, 3), (1, 1, 2), (1, 2, 1)]
    assert rig.finished()


def test_a_retried_repartition_discards_what_its_readers_had_made():
    """SPARK-23207, SPARK-25341, SPARK-45182."""
    rig = Rig("a1 b1 c1")
    repartitioned = shuffled(narrow(shuffled(source(1)), determinism=Determinism.INDETERMINATE), partitions=3)
    rig.submit(last := shuffled(repartitioned))
    rig.finish_stage(0)
    rig.finish_stage(1)
    done, failing, late = rig.running(2)
    rig.succeed(done)
    rig.fail_fetch(failing, repartitioned)
    rig.wait(0.2)
    rig.finish_stage(0)
    rig.finish_stage(1)
    rig.succeed(late)
    assert rig.writers(last) == [None] * 3
    rig.finish_all()
    assert {(1, 1, 2), (2, 1, 3)} <= set(rig.attempts())
    assert rig.finished()


def test_a_task_whose_executor_is_lost_while_its_result_is_queued_ends_once():
    """SPARK-37300."""
    rig = Rig(max_failures=1)
    rig.submit(source(1))
    task = rig.on("a1")
    rig.send(inputs.ResultAnnounced(task.id, 2**21))
    rig.lose("a1")
    assert rig.succeed(task) == []
    assert rig.end_reasons(task) == [values.ExecutorLostFailure]
    rig.succeed(rig.on("b1"))
    assert rig.issued(commands.DeliverResult) == [commands.DeliverResult(0, 0, "result of task 1")]


def test_the_death_of_the_losing_copys_host_reruns_nothing():
    """SPARK-22074."""
    rig, rdd = Rig("x1 y1 x2", {"speculation": True, "speculation.quantile": 0.3}), shuffled(source(3))
    rig.submit(rdd)
    original = rig.on("x1")
    rig.succeed(rig.on("y1"))
    rig.wait(1)
    rig.succeed(rig.on("y1"))
    rig.lose_host("x")
    assert rig.end_reasons(original) == [values.ExecutorLostFailure]
    assert rig.writers(rdd)[0] == "y1"
    rig.finish_all()
    assert len([task for task in rig.launched(0) if task.partition == 0]) == 2
    assert rig.finished()


def test_two_stage_attempts_cannot_both_commit_a_partition():
    """SPARK-24589, SPARK-19631."""
    rig, rdd = Rig("a1 b1 c1"), shuffled(source(1))
    rig.submit(rdd)
    rig.finish_stage(0)
    winner, failing = rig.running()
    assert rig.may_commit(winner)
    rig.fail_fetch(failing, rdd)
    rig.wait(0.2)
    rig.finish_stage(0)

    def namesake():
        return next(task for task in rig.running() if task.partition == winner.partition and task.stage_attempt)

    lost = namesake()
    assert (lost.attempt, rig.may_commit(lost)) == (winner.attempt, False)
    rig.lose(lost.executor_id)
    rig.add("d1")
    assert not rig.may_commit(lost)
    assert not rig.may_commit(namesake())
    rig.succeed(winner)
    assert not rig.may_commit(namesake())


def test_a_fetch_failure_after_a_loss_in_the_same_epoch_still_drops_the_outputs():
    """SPARK-32003."""
    rig, rdd = Rig("x1"), shuffled(source(3), partitions=3)
    rig.submit(rdd)
    rig.finish_stage(0)
    for name in ("x2", "y1"):
        rig.add(name)
    rig.lose("x1")
    assert rig.writers(rdd) == ["x1"] * 3
    rig.fail_fetch(rig.on("x2"), rdd, 0)
    assert rig.writers(rdd) == [None] * 3
    epoch = rig.tracker.epoch
    rig.fail_fetch(rig.on("y1"), rdd, 1, writer="x1")
    assert rig.tracker.epoch == epoch


def test_an_executor_given_up_for_dead_cannot_come_back():
    """SPARK-41360."""
    rig = Rig("x1 y1", {"network.timeout": "10s"})
    rdd = rig.cached("x1")
    rig.wait(8)
    rig.send(inputs.HeartbeatReceived(["y1"]))
    rig.wait(3)
    rig.send(inputs.HeartbeatReceived(["x1", "y1"]))
    rig.cache(rdd, 0, "x1")
    rig.submit(source(2))
    assert rig.directory.locations(f"rdd_{rdd.id}_0") == rig.directory.peers("y1") == []
    assert [task.executor_id for task in rig.running()] == ["y1"]


def test_a_fetch_failure_after_an_aborted_stage_is_still_retried():
    """SPARK-17644."""
    rig = Rig(settings={"stage.maxConsecutiveAttempts": 2})
    doomed, healthy = shuffled(source(1), partitions=1), shuffled(source(1), partitions=1)
    rig.submit(doomed)
    for _ in range(2):
        rig.wait(0.2)
        rig.finish_stage(0)
        rig.fail_fetch(rig.running(1)[0], doomed)
    assert rig.error(0)
    rig.submit(healthy)
    rig.finish_stage(2)
    rig.fail_fetch(rig.running(3)[0], healthy)
    rig.finish_all()
    assert rig.finished(1)
