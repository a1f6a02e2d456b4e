"""Offers, buckets and the two waiting policies."""

import heapq

import pytest

from emberline.events.types import HostMismatch
from emberline.events.values import BlockRead, Locality
from emberline.filesystems import BlockHost
from emberline.scheduler import inputs
from emberline.scheduler.graph import Runs
from tests.scheduler.rig import Rig, narrow, shuffled, source

PROCESS, NODE, NO_PREF, RACK, ANY = Locality
SPARK = {"locality.wait": "3s"}
RACKS = {"a": "r1", "b": "r1", "c": "r2"}
LARGE = 200_000_000


def first_launches(rig):
    """When each executor got its first task, and at what level."""
    return {task.executor_id: (task.launched, task.locality) for task in reversed(rig.launched())}


def play(rig, task_s, move_s=0.0, until=1000.0):
    """Let every task take `task_s`, and `move_s` more away from its data."""
    ends, seen = [], 0
    while rig.now < until and not rig.finished():
        launched = rig.launched()
        for task in launched[seen:]:
            heapq.heappush(ends, (task.launched + task_s + (task.locality is not PROCESS) * move_s, task.id))
        seen = len(launched)
        rig.wait(min(ends[0][0], rig.scheduler.next_deadline) - rig.now)
        if ends[0][0] <= rig.now + 1e-9:
            rig.succeed(launched[heapq.heappop(ends)[1]])


def test_a_task_end_refills_its_executor_in_the_same_step():
    rig = Rig()
    rig.submit(source(3))
    assert rig.succeed(rig.on("b1"))[-1].task.executor_id == "b1"


def test_every_executor_gets_its_best_task_before_any_gets_a_worse_one():
    rig = Rig("a1 a2 b1", {"locality.wait": 0})
    rig.submit(rig.cached("b1", "a2", "a2"))
    assert {task.executor_id: (task.partition, task.locality) for task in rig.running()} == {
        "b1": (0, PROCESS),
        "a2": (1, PROCESS),
        "a1": (2, NODE),
    }


def test_tasks_spread_over_hosts_in_turn_and_not_at_random():
    rig = Rig("a1 a2 b1 b2 c1 c2")
    rig.submit(source(2))
    rig.submit(source(1))
    assert [task.host for task in rig.running()] == ["a", "b", "c"]


@pytest.mark.parametrize(("executor", "level"), [("a1", PROCESS), ("a2", NODE), ("b1", RACK), ("c1", ANY)])
def test_a_task_is_in_the_buckets_of_its_executor_host_and_rack(executor, level):
    rig = Rig("a9", {"locality.wait": 0}, racks=RACKS)
    rig.submit(source(1))
    rig.submit(source(1, [["executor_a_a1"]]))
    rig.add(executor)
    assert rig.on(executor).locality is level


def test_low_indexes_go_first_and_a_requeued_task_ahead_of_them():
    rig = Rig("a1")
    rig.submit(source(3))
    rig.succeed(rig.on("a1"))
    rig.fail(rig.on("a1"))
    rig.finish_all()
    assert [task.index for task in rig.launched()] == [0, 1, 1, 2]


def test_levels_are_tried_in_order():
    rig = Rig("b9 a1", {"locality.wait": 0}, racks=RACKS)
    rig.submit(source(1, [["b"]]))
    rig.submit(source(5, [["c"], ["b"], [], ["a"], ["executor_a_a1"]]))
    rig.finish_stage(1)
    assert [task.locality for task in rig.launched(1)] == list(Locality)


def test_a_task_with_no_preference_is_reported_as_such():
    rig = Rig()
    rig.submit(source(1))
    assert (rig.on("a1").locality, rig.placement(rig.on("a1")).reason) == (NO_PREF, "no-preference")


@pytest.mark.parametrize("settings", [SPARK, {}])
def test_places_with_no_live_executor_cause_no_wait(settings):
    rig = Rig("a1 b1 c1", settings)
    rig.send(inputs.ExecutorDecommissioned("c1"))
    rig.submit(source(2, [["executor_z_z1"], ["executor_c_c1"]]))
    assert [rig.placement(task).reason for task in rig.running()] == ["preferred-unavailable"] * 2


def test_a_new_executor_brings_a_better_level_back():
    rig = Rig("", SPARK)
    rig.submit(source(3, [["executor_a_a1"]] * 3))
    rig.add("a1")
    rig.add("b1")
    assert first_launches(rig) == {"a1": (0, PROCESS)}


def test_losing_the_preferred_executor_ends_the_wait():
    rig = Rig(settings=SPARK)
    rig.submit(rig.cached("a1", "a1"))
    rig.wait(1)
    rig.lose("a1")
    assert first_launches(rig)["b1"] == (1, ANY)


def test_task_ids_are_unique_and_attempts_count_within_a_set():
    rig = Rig("a1")
    rig.submit(shuffled(source(1), partitions=1))
    rig.fail(rig.on("a1"))
    rig.finish_all()
    assert [(task.id, task.stage_id, task.attempt) for task in rig.launched()] == [(0, 0, 0), (1, 0, 1), (2, 1, 0)]


def test_each_set_has_its_own_timer_started_at_its_creation():
    rig = Rig("a1 b1 b2", SPARK)
    rig.submit(source(2, [["a"]] * 2))
    rig.wait(2)
    rig.submit(source(1, [["a"]]))
    rig.wait(10)
    assert [(task.stage_id, task.launched) for task in rig.launched()] == [(0, 0), (0, 3), (1, 5)]


def test_the_timer_moves_on_by_each_levels_own_wait():
    rig = Rig("a1 b1", {"locality.wait.process": "1s", "locality.wait.node": "500ms"})
    rig.submit(rig.cached("a1", "a1"))
    rig.wait(10)
    assert first_launches(rig)["b1"] == (1.5, ANY)


def test_a_level_that_no_task_wants_is_left_at_once():
    rig = Rig(settings=SPARK)
    rig.submit(source(2, [["executor_a_a1"], ["b"]]))
    assert first_launches(rig) == {"a1": (0, PROCESS), "b1": (0, NODE)}


def test_tasks_with_no_preference_ignore_the_timer_and_bring_node_local_ones_along():
    rig = Rig("a1 a2 b1", SPARK)
    rig.submit(source(3, [["executor_a_a1"], ["executor_a_a1"], []]))
    assert first_launches(rig) == {"a1": (0, PROCESS), "a2": (0, NODE), "b1": (0, NO_PREF)}


def test_a_launch_with_no_reject_restarts_the_wait():
    rig = Rig("a1", SPARK)
    rig.submit(source(4, [["a"]] * 4))
    rig.wait(2)
    rig.succeed(rig.on("a1"))
    rig.add("b1")
    rig.wait(10)
    assert first_launches(rig)["b1"] == (5, ANY)


@pytest.mark.parametrize(("legacy", "idle_one"), [(False, (6, ANY)), (True, None)])
def test_locality_starves_the_cluster_only_under_the_legacy_rule(legacy, idle_one):
    """SPARK-18886."""
    rig = Rig(settings=SPARK | {"locality.wait.legacyResetOnTaskLaunch": legacy})
    rig.submit(rig.cached(*["a1"] * 20))
    play(rig, task_s=0.7)
    assert rig.finished()
    assert first_launches(rig).get("b1") == idle_one


@pytest.mark.parametrize(
    ("racks", "others"), [({}, {"b1": (6, ANY), "c1": (6, ANY)}), (RACKS, {"b1": (6, RACK), "c1": (9, ANY)})]
)
def test_each_level_is_allowed_when_the_waits_before_it_are_over(racks, others):
    rig = Rig("a1 a2 b1 c1", SPARK, racks=racks)
    rig.submit(rig.cached(*["a1"] * 5))
    rig.wait(20)
    assert first_launches(rig) == {"a1": (0, PROCESS), "a2": (3, NODE), **others}
    placement = rig.placement(rig.on("a2"))
    assert (placement.reason, placement.waited_s, placement.busy_with) == ("wait-expired", 3, (0,))
    assert placement.offers_declined > 0


def test_cost_half_second_tasks_on_one_small_block_come_close_to_the_ideal():
    rig = Rig()
    rig.submit(narrow(rig.cached("a1"), partitions=8, parents_of=lambda index: [0]))
    play(rig, task_s=0.5)
    assert rig.now <= 1.1 * 2.0
    assert rig.placement(rig.launched()[1]).reason == "moving-is-cheaper"


def test_cost_short_tasks_on_small_blocks_move_once_the_queue_is_long():
    rig = Rig()
    rig.submit(rig.cached(*["a1"] * 60))
    play(rig, task_s=0.02)
    assert rig.now <= 1.25 * 0.6


@pytest.mark.parametrize("task_s", [0.01, 0.5])
def test_cost_tasks_on_large_blocks_stay_with_them(task_s):
    rig = Rig("a1 a2 b1")
    rig.submit(rig.cached(*["a1"] * 40, size=LARGE))
    play(rig, task_s, move_s=2)
    assert {task.locality for task in rig.launched()} == {PROCESS}


def test_cost_long_tasks_leave_even_large_blocks():
    rig = Rig()
    rig.submit(rig.cached(*["a1"] * 4, size=LARGE))
    play(rig, task_s=60, move_s=2)
    assert rig.now < 130


def test_cost_a_balanced_stage_is_not_disturbed_by_a_small_lag():
    rig = Rig()
    rig.submit(rig.cached("a1", "b1", "a1", "b1"))
    for executor in ("a1", "a1", "b1", "b1"):
        rig.wait(0.02)
        rig.succeed(rig.on(executor))
    assert {task.locality for task in rig.launched()} == {PROCESS}


def test_cost_a_holder_busy_with_another_job_is_waited_for_as_long_as_a_move_takes():
    rig = Rig()
    rig.submit(rig.cached("a1"))
    rig.submit(rig.cached("a1", size=LARGE))
    reason = rig.scheduler.pending_reason(1, 0)
    assert "executor a1 on a (busy with task 0)" in reason
    assert "cheaper than moving its data (about 2 s)" in reason
    rig.wait(10)
    assert rig.on("b1").launched == pytest.approx(2.1, abs=0.01)


@pytest.mark.parametrize(("took_s", "estimate_s"), [(0.2, 0.23), (20, 19.7)])
def test_cost_follows_measured_transfer_rates(took_s, estimate_s):
    rig = Rig()
    rdd = rig.cached("a1", "a1", size=LARGE)
    rig.submit(source(1, [["b"]]))
    rig.succeed(rig.on("b1"), block_reads=[BlockRead(f"rdd_{rdd.id}_0", "remote", 5, took_s, "a1")])
    rig.submit(rdd)
    rig.wait(60)
    assert rig.placement(rig.on("b1")).move_cost_s == pytest.approx(estimate_s, rel=0.02)


def test_cost_reduce_tasks_never_wait():
    rig = Rig()
    rig.submit(shuffled(source(1)))
    rig.succeed(rig.on("a1"), sizes=[LARGE, LARGE])
    assert {task.executor_id: task.locality for task in rig.running()} == {"a1": NODE, "b1": ANY}


def test_waiting_tasks_name_the_jobs_ahead_of_them():
    rig = Rig("a1")
    rig.submit(source(1))
    rig.submit(source(2))
    rig.submit(shuffled(source(3)))
    ahead = "Ahead of it: job 0, which is running 1 task; job 1, which is earlier in the queue."
    assert rig.scheduler.waiting_tasks(2, 1) == {
        0: f"All 1 executors are busy, and it is its stage's next task. {ahead}"
    }
    assert rig.scheduler.waiting_tasks(3, 1) == {0: f"Its stage needs the output of stage 2 first. {ahead}"}
    assert rig.scheduler.waiting_tasks(0, 4) == rig.scheduler.waiting_tasks(99, 4) == {}


def test_pending_reasons():
    rig = Rig("", SPARK)
    rig.submit(source(3, [["a"]] * 3))
    reason = rig.scheduler.pending_reason
    assert reason(0, 0).startswith("No executor is available")
    rig.add("a1")
    assert reason(0, 2) == "All 1 executors are busy, and 1 of its stage's tasks are ahead of it."
    rig.add("b1")
    rig.wait(1)
    assert reason(0, 1).endswith("holds its stage at NODE_LOCAL for another 2 s.")
    assert (reason(0, 0), reason(0, 99), reason(99, 0)) == (None, None, None)


def blocks(*hosts, holders=(), sizes=None):
    labels = [f"file:{index}" for index in range(len(hosts))]
    return source(
        len(hosts), [[host] for host in hosts], source_labels=labels, source_holders=holders, source_bytes=sizes
    )


def test_a_blocks_host_is_found_by_its_address_and_lends_its_rack():
    rig = Rig("", {"locality.wait": 0})
    for name, host in (("far", "10.0.0.9"), ("near", "10.0.0.2"), ("there", "10.0.0.1")):
        rig.add(name, host)
    racks = {1: "r1", 2: "r2", 3: "r2", 9: "r9"}
    holders = [BlockHost(f"dn{number}.example", f"10.0.0.{number}", rack) for number, rack in racks.items()]
    rig.submit(blocks("dn3.example", "dn1.example", holders=holders))
    assert {task.partition: (task.executor_id, task.locality) for task in rig.running()} == {
        0: ("near", RACK),
        1: ("there", NODE),
    }
    assert not rig.published(HostMismatch)


def test_a_file_system_on_other_hosts_is_remarked_on_once():
    rig = Rig()
    rig.submit(blocks(*(f"dn{number}" for number in range(9))))
    rig.finish_all()
    assert len(rig.published(HostMismatch)) == 1


def test_a_coalesced_partition_goes_where_most_of_its_bytes_are():
    rig = Rig("a1 b1", SPARK)
    rig.submit(narrow(blocks(*"abbabb", sizes=[1, 1, 1, 9, 4, 4]), partitions=2, parents_of=Runs(6, 2)))
    assert {task.partition: task.host for task in rig.running()} == {0: "b", 1: "a"}
    assert sorted(rig.placement(task).data_bytes for task in rig.running()) == [2, 9]
