"""Dynamic allocation and decommissioning."""

import pytest
from msgspec.structs import replace

from emberline.errors import SettingError
from emberline.events.values import Place
from emberline.scheduler import commands, inputs
from tests.scheduler.rig import Rig, shuffled, source


def elastic(executors="", **settings):
    return Rig(executors, {f"dynamicAllocation.{key}": value for key, value in {"enabled": True, **settings}.items()})


def targets(rig):
    return [command.total for command in rig.issued(commands.RequestExecutors)]


def released(rig):
    return [command.host for command in rig.issued(commands.ReleaseHost)]


def retiring(settings=None):
    """Host a has a cached block, a map output and a running task."""
    rig, rdd = Rig(settings=settings), shuffled(source(2), partitions=4)
    cached = rig.cached("a1")
    rig.submit(rdd)
    rig.finish_stage(0)
    rig.send(inputs.ExecutorDecommissioned("a1"))
    rig.wait(0.1)
    return rig, rdd, cached


def moved(command):
    status = replace(command.status, executor_id=command.executor_id, host=command.host)
    return inputs.MapOutputMoved(command.shuffle_id, command.map_index, status)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, [0, 1, 3, 7, 15, 20]), ({"maxExecutors": 5}, [0, 1, 3, 5]), ({"executorAllocationRatio": 0.1}, [0, 1, 2])],
)
def test_under_backlog_the_target_grows_by_doubling_steps_up_to_the_need(settings, expected):
    rig = elastic(**settings)
    rig.send(inputs.TimePassed())
    rig.submit(source(20))
    rig.wait(0.9)
    assert targets(rig) == [0]
    rig.wait(10)
    assert targets(rig) == expected


def test_the_target_starts_at_the_initial_number_and_falls_to_the_need_at_once():
    rig = elastic("a1", minExecutors=1, initialExecutors=8)
    rig.wait(5)
    rig.submit(source(3))
    rig.wait(0.1)
    rig.cancel("all")
    rig.confirm_kills()
    rig.wait(0.1)
    assert targets(rig) == [8, 3, 1]


def test_idle_hosts_are_released_down_to_the_minimum():
    rig = elastic("a1 a2 b1 c1", minExecutors=1)
    rig.wait(59)
    assert released(rig) == []
    rig.wait(2)
    assert released(rig) == ["a", "b"]
    assert rig.directory.peers("") == [Place("c", "c1")]


def test_a_host_is_kept_while_somebody_may_need_its_data():
    rig, rdd = elastic("a1 b1"), shuffled(source(1, [["a"]]))
    cached = rig.cached("b1")
    rig.submit(rdd)
    rig.finish_all()
    rig.wait(100)
    assert released(rig) == []
    rig.send(inputs.ShuffleDropped(rdd.dependencies[0].shuffle_id))
    rig.wait(2)
    assert released(rig) == ["a"]
    rig.send(inputs.RddDropped(cached.id))
    rig.wait(2)
    assert released(rig) == ["a", "b"]


def test_the_shuffle_timeout_spares_outputs_of_a_running_job():
    rig = elastic("a1 b1", **{"shuffleTracking.timeout": "1s", "executorIdleTimeout": "1s"})
    rig.submit(shuffled(source(2)))
    rig.succeed(rig.on("a1"))
    rig.wait(10)
    assert released(rig) == []
    rig.finish_all()
    rig.wait(3)
    assert sorted(released(rig)) == ["a", "b"]


def test_the_bounds_on_executors_must_be_in_order():
    with pytest.raises(SettingError, match="maxExecutors"):
        elastic(minExecutors=3, maxExecutors=2)


def test_a_decommissioned_executor_finishes_its_task_hands_over_its_data_and_is_then_released():
    rig, rdd, cached = retiring()
    assert rig.directory.peers("b1") == []
    assert rig.issued(commands.ReplicateBlock) == [commands.ReplicateBlock(f"rdd_{cached.id}_0", "a1", 2)]
    (move,) = rig.issued(commands.MoveMapOutput)
    rig.send(moved(move))
    rig.cache(cached, 0, "b1")
    rig.wait(1)
    assert released(rig) == []
    rig.succeed(rig.on("a1"))
    assert rig.on("a1") is None
    rig.finish_all()
    assert (released(rig), rig.writers(rdd), len(rig.attempts())) == (["a"], ["b1", "b1"], 2)
    assert rig.finished()


def test_moves_are_tried_three_times_and_a_late_copy_is_ignored():
    rig, rdd, _ = retiring()
    rig.finish_all()
    rig.wait(100)
    moves = rig.issued(commands.MoveMapOutput)
    assert (len(moves), len(rig.issued(commands.ReplicateBlock)), released(rig)) == (3, 3, ["a"])
    rig.send(moved(moves[0]))
    assert rig.writers(rdd) == [None, "b1"]


@pytest.mark.parametrize("ignored", [True, False])
def test_a_reader_that_missed_the_move_is_not_charged_and_nothing_is_recomputed(ignored):
    rig, rdd, _ = retiring({"stage.maxConsecutiveAttempts": 1, "stage.ignoreDecommissionFetchFailure": ignored})
    rig.send(moved(rig.issued(commands.MoveMapOutput)[0]))
    rig.fail_fetch(rig.on("b1"), rdd, 0, writer="a1")
    rig.finish_all()
    assert (rig.finished(), len(rig.launched(0))) == (ignored, 2)
