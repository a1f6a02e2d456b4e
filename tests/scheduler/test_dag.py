"""Jobs, stages and preferred locations."""

import gc
import logging
import sys
import weakref

import pytest

from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.events import types as events
from emberline.events.values import CallSite, Locality, Place, Success
from emberline.scheduler import Scheduler, commands, inputs
from emberline.scheduler.graph import Axis, NarrowDependency, Offset, PartitionMap, Runs, snapshot
from emberline.scheduler.jobs.locations import parse_place
from emberline.shuffle.status import map_status
from tests.scheduler.rig import MEMORY, Rig, narrow, shuffle_of, shuffled, source

SITE = CallSite("count", "app.py", 1)


def preferred(rig, rdd, partition=0):
    rig.submit(rdd, [partition])
    rig.finish_all()
    return rig.placement(rig.launched()[-1])


def bare(executors=2):
    """For large cases, which cannot afford to validate after every input."""
    scheduler = Scheduler(Settings(), lambda event: None, max_task_failures=1)
    for number in range(executors):
        scheduler.handle(inputs.ExecutorRegistered(str(number), "host", 1), 0)
    return scheduler


def run_job(scheduler, job_id, rdd):
    """Returns how many tasks it took."""
    todo = scheduler.handle(inputs.JobSubmitted(job_id, rdd, range(rdd.num_partitions), SITE, {}), 0)
    tasks = 0
    while (command := todo.pop()) != commands.FinishJob(job_id):
        if isinstance(command, commands.LaunchTask):
            tasks += 1
            status = map_status(command.task.executor_id, "host", command.task.id, [1, 1])
            todo += scheduler.handle(inputs.TaskEnded(command.task.id, Success(), None, status, None, "update"), 0)
    return tasks


def test_the_same_inputs_give_the_same_commands():
    rdd = shuffled(source(5), source(3))
    first, second = Rig("a1 a2 b1"), Rig("a1 a2 b1")
    for rig in (first, second):
        rig.submit(rdd)
        rig.finish_all()
    assert first.finished()
    assert (first.commands, first.events) == (second.commands, second.events)


def test_a_job_over_no_partitions_starts_and_ends_with_no_stage():
    rig = Rig("")
    rig.submit(source(3), [])
    assert rig.events == [events.JobStart(0, 0, (), {}), events.JobEnd(0, 0)]
    assert rig.commands == [commands.FinishJob(0)]


def test_parents_get_lower_ids_than_children():
    rig = Rig()
    rig.submit(narrow(shuffled(narrow(shuffled(source(2))), source(2))))
    stages = rig.published(events.JobStart)[0].stages
    assert [stage.id for stage in stages] == [0, 1, 2, 3]
    assert [stage.parent_ids for stage in stages] == [(), (0,), (), (1, 2)]


@pytest.mark.parametrize(("step", "tasks"), [(narrow, 2), (shuffled, 10_002)])
def test_depth_is_no_limit(step, tasks):
    rdd = source(2, [["host"], ["host"]])
    for _ in range(5000):
        rdd = step(rdd)
    assert run_job(bare(), 0, rdd) == tasks


def test_active_jobs_share_a_map_stage_and_a_later_job_gets_a_new_id():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    rig.submit(narrow(rdd))
    rig.finish_all()
    rig.submit(rdd)
    assert [[stage.id for stage in job.stages] for job in rig.published(events.JobStart)] == [[0, 1], [0, 2], [3, 4]]
    assert [stage for stage, _, _ in rig.attempts()] == [0, 1, 2, 4]


def test_missing_parents_are_submitted_in_id_order_while_the_child_waits():
    rig = Rig()
    rig.submit(shuffled(source(1), source(1)))
    rig.finish_stage(1)
    assert rig.attempts() == [(0, 0, 1), (1, 0, 1)]
    assert rig.scheduler.pending_reason(2, 0) == "Its stage needs the output of stage 0 first."
    rig.finish_stage(0)
    assert rig.attempts()[-1] == (2, 0, 2)


@pytest.mark.parametrize(("cached", "first_to_run"), [([0, 1], (1, 0, 1)), ([0], (0, 0, 3))])
def test_only_a_full_cache_hides_a_missing_shuffle(cached, first_to_run):
    rig, rdd = Rig(), shuffled(source(3), level=MEMORY)
    for partition in cached:
        rig.cache(rdd, partition, "a1")
    rig.submit(rdd, [0])
    assert len(rig.published(events.JobStart)[0].stages) == 2
    assert rig.attempts() == [first_to_run]


def test_a_block_lost_after_the_decision_brings_the_map_stage_back():
    rig, rdd = Rig(), shuffled(source(3), partitions=1, level=MEMORY)
    rig.cache(rdd, 0, "a1")
    rig.submit(rdd)
    rig.cache(rdd, 0, "a1", size=0)
    rig.fail_fetch(rig.on("a1"), rdd, map_index=-1)
    rig.finish_all()
    assert rig.attempts() == [(1, 0, 1), (0, 0, 3), (1, 1, 1)]
    assert rig.finished()


def test_a_skipped_stage_is_silent_and_later_starts_at_attempt_1():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    rig.finish_all()
    rig.submit(rdd)
    assert rig.attempts()[2:] == [(3, 0, 2)]
    rig.fail_fetch(rig.running()[0], rdd)
    rig.wait(0.2)
    assert rig.attempts()[3:] == [(2, 1, 1)]


def test_an_attempt_has_only_missing_partitions_and_the_oldest_jobs_properties():
    rig, rdd = Rig(), shuffled(shuffled(source(2)))
    rig.submit(rdd, group="first")
    rig.submit(rdd, group="second")
    rig.finish_stage(0)
    rig.cancel("job", 0)
    rig.succeed(rig.running()[0])
    rig.fail_fetch(rig.running()[0], rdd.dependencies[0].parent, map_index=1)
    rig.finish_all()
    prepared = [(c.stage_id, c.attempt, c.properties["spark.jobGroup.id"]) for c in rig.issued(commands.PrepareStage)]
    assert prepared[:4] == [(0, 0, "first"), (1, 0, "first"), (0, 1, "second"), (1, 1, "second")]
    assert rig.attempts()[2:4] == [(0, 1, 1), (1, 1, 1)]


def test_a_finished_map_stage_raises_the_epoch_and_wakes_the_oldest_job_first():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    rig.submit(rdd)
    rig.finish_stage(0)
    assert rig.tracker.epoch == 1
    assert [command.job_id for command in rig.issued(commands.PrepareStage)] == [0, 0, 1]


def test_results_are_delivered_in_completion_order_by_position():
    rig = Rig()
    rig.submit(source(9), [7, 7])
    first, second = rig.running()
    rig.succeed(second)
    rig.succeed(first)
    delivered = [(command.index, command.value) for command in rig.issued(commands.DeliverResult)]
    assert delivered == [(1, "result of task 1"), (0, "result of task 0")]
    assert (first.partition, second.partition) == (7, 7)
    assert rig.finished()


def test_an_abort_fails_every_job_that_needs_the_stage_and_no_other():
    rig, rdd = Rig(), shuffled(source(2))
    jobs = [rig.submit(rdd), rig.submit(rdd), rig.submit(source(1))]
    rig.send(inputs.StageUnserializable(0, "cannot pickle a lock"))
    rig.confirm_kills()
    rig.finish_all()
    assert ["cannot pickle a lock" in (rig.error(job) or "") for job in jobs] == [True, True, False]
    assert rig.finished(2)


def test_a_failing_location_search_fails_only_its_job():
    rig = Rig()
    rig.submit(narrow(source(1, [["a"]]), parents_of=lambda index: [1 // index]))
    rig.submit(source(1))
    rig.finish_all()
    assert "ZeroDivisionError" in rig.error(0)
    assert rig.finished(1)


def test_event_order_and_a_task_end_after_the_jobs_end():
    rig = Rig("a1")
    rig.submit(source(1))
    rig.finish_all()
    rig.submit(source(1))
    rig.cancel("all")
    rig.confirm_kills()
    start = ["JobStart", "StageSubmitted", "TaskStart"]
    names = [type(event).__name__ for event in rig.events[1:]]
    assert names == [*start, "TaskEnd", "StageCompleted", "JobEnd", *start, "StageCompleted", "JobEnd", "TaskEnd"]


def test_an_rdd_with_no_level_is_never_looked_up():
    rig = Rig()
    rdd = rig.cached("b1")
    rdd.level = None
    assert preferred(rig, rdd).reason == "no-preference"


def test_cached_locations_follow_evictions_within_a_job():
    rig = Rig()
    cached = rig.cached("b1", "b1")
    rig.submit(narrow(cached, shuffled(source(1))))
    rig.cache(cached, 0, "b1", size=0)
    rig.finish_all()
    assert {task.partition: rig.placement(task).origin for task in rig.launched(1)} == {0: "none", 1: "cache"}


def test_cache_then_own_preference_then_the_first_parent_that_knows():
    rig = Rig()
    parent = source(1, [["a"]], level=MEMORY)
    assert preferred(rig, narrow(source(1), narrow(parent), source(1, [["b"]]))).preferred == (Place("a"),)
    rig.cache(parent, 0, "b1", size=77)
    placement = preferred(rig, narrow(parent))
    assert (placement.preferred, placement.origin, placement.data_bytes) == ((Place("b", "b1"),), "cache", 77)
    assert preferred(rig, narrow(parent, source_hosts=[["a"]], checkpointed=True)).origin == "checkpoint"
    assert preferred(rig, shuffled(parent)).origin == "none"


def test_three_spellings_of_a_place():
    names = ["executor_my_host_3", "hdfs_cache_node", "node"]
    assert list(map(parse_place, names)) == [Place("my_host", "3"), Place("node"), Place("node")]


@pytest.mark.parametrize("spelling", ["NODE1", "node1.example.com", "node1.example.com.", "10.0.0.1"])
@pytest.mark.parametrize("joins_late", [False, True])
def test_a_name_its_full_name_and_its_address_are_one_host(spelling, joins_late):
    rig = Rig("")
    if joins_late:
        rig.submit(source(1, [[spelling]]))
    rig.add("1", "node1", ("node1.example.com", "10.0.0.1"))
    if not joins_late:
        rig.submit(source(1, [[spelling]]))
    assert rig.on("1").locality is Locality.NODE_LOCAL


def test_hosts_in_different_domains_are_different():
    rig = Rig("")
    rig.add("1", "node1.east.example.com")
    rig.submit(source(1, [["node1.west.example.com"]]))
    assert rig.on("1").locality is Locality.ANY


def test_a_host_that_matches_no_executor_is_warned_of_once_with_both_spellings(caplog):
    rig = Rig()
    rig.submit(source(3, [["datanode7"]] * 3))
    rig.finish_all()
    assert rig.published(events.HostMismatch) == [events.HostMismatch(0, "datanode7", ("a", "b"), 0)]
    assert ["'datanode7'" in message and "'a', 'b'" in message for message in caplog.messages] == [True]


def test_a_loopback_name_is_warned_of_only_on_a_cluster(caplog):
    rig = Rig("")
    rig.add("1", "laptop", ("127.0.1.1",))
    assert not caplog.messages
    rig.add("2", "server", ("10.0.0.2",))
    assert "'laptop' resolves to the loopback address 127.0.1.1" in caplog.text


def test_a_retry_keeps_the_preferences_of_its_attempt():
    rig = Rig()
    rdd = rig.cached("a1")
    rig.submit(rdd)
    rig.cache(rdd, 0, "a1", size=0)
    rig.cache(rdd, 0, "b1")
    rig.fail(rig.on("a1"))
    assert rig.placement(rig.on("a1")).preferred == (Place("a", "a1"),)


@pytest.mark.parametrize(("enabled", "expected"), [(True, [("a",), ("a", "b"), ()]), (False, [(), (), ()])])
def test_reducers_prefer_hosts_with_a_fifth_of_their_input(enabled, expected):
    rig = Rig(settings={"shuffle.reduceLocality.enabled": enabled})
    rig.submit(shuffled(source(2), partitions=3))
    on_a, on_b = rig.on("a1"), rig.on("b1")
    rig.succeed(on_a, sizes=[9000, 7000, 0])
    rig.succeed(on_b, sizes=[1000, 3000, 0])
    rig.finish_all()
    tasks = sorted(rig.launched(1), key=lambda task: task.partition)
    assert [tuple(place.host for place in rig.placement(task).preferred) for task in tasks] == expected


@pytest.mark.parametrize(("reducers", "origin"), [(999, "shuffle"), (1000, "none")])
def test_reduce_locality_stops_at_a_thousand_partitions(reducers, origin):
    rig = Rig()
    rig.submit(shuffled(source(1), partitions=reducers), [0])
    rig.succeed(rig.on("a1"), sizes=[5] * reducers)
    assert rig.placement(rig.running()[0]).origin == origin


def test_a_union_follows_its_parent_and_a_cogroup_has_no_preference():
    rig = Rig()
    union = source(2)
    union.dependencies = (
        NarrowDependency(source(1, [["a"]]), lambda index: [0] if index == 0 else []),
        NarrowDependency(source(1, [["b"]]), lambda index: [0] if index == 1 else []),
    )
    assert preferred(rig, union, 1).preferred == (Place("b"),)
    rig.submit(shuffled(source(1), source(1), partitions=1))
    for task in rig.running():
        rig.succeed(task, sizes=[1000])
    assert rig.placement(rig.running()[0]).origin == "none"


def test_a_diamond_of_shuffles_creates_each_stage_once():
    """SPARK-13902."""
    rig, top = Rig(), shuffled(source(2))
    rig.submit(shuffled(shuffled(top), narrow(top), top))
    rig.finish_all()
    written = [command.shuffle_id for command in rig.issued(commands.PrepareStage)]
    assert len(written) == len(set(written)) == len(rig.published(events.JobStart)[0].stages) == 6


def test_nested_self_zips_visit_each_partition_once():
    """SPARK-695."""
    visits = []
    rig, rdd = Rig(), source(2, [[], ["a"]])

    class Counted(PartitionMap, frozen=True):
        def __call__(self, index):
            visits.append(index)
            return [index]

    for _ in range(30):
        rdd = narrow(rdd, rdd, parents_of=Counted())
    assert preferred(rig, rdd, 0).origin == "none"
    assert len(visits) == 60


def test_a_shuffle_dropped_while_in_use_goes_when_its_job_ends():
    rig, rdd = Rig(), shuffled(source(2))
    rig.submit(rdd)
    assert rig.send(inputs.ShuffleDropped(shuffle_of(rdd))) == []
    rig.finish_all()
    assert rig.finished()
    assert rig.issued(commands.RemoveShuffle) == [commands.RemoveShuffle(shuffle_of(rdd))]
    assert rig.writers(rdd) == []


def test_dropping_an_rdd_or_a_broadcast_clears_the_directory_then_the_executors():
    rig = Rig()
    rdd = rig.cached("a1", "b1")
    assert rig.send(inputs.RddDropped(rdd.id)) == [commands.RemoveBlocks(f"rdd_{rdd.id}")]
    assert rig.directory.blocks_of(f"rdd_{rdd.id}") == []
    assert rig.send(inputs.BroadcastDropped(4)) == [commands.RemoveBlocks("broadcast_4")]


@pytest.mark.slow
def test_a_stage_of_100_000_tasks():
    assert run_job(bare(), 0, source(100_000)) == 100_000


@pytest.mark.parametrize("jobs", [1000, pytest.param(10_000, marks=pytest.mark.slow)])
def test_state_is_flat_over_many_jobs_even_with_the_collector_off(jobs):
    scheduler = bare()

    def run(job_ids):
        for job_id in job_ids:
            rdd = shuffled(source(2))
            run_job(scheduler, job_id, rdd)
            scheduler.handle(inputs.ShuffleDropped(shuffle_of(rdd)), 0)
        return sys.getallocatedblocks()

    gc.disable()
    try:
        before, after = run(range(300)), run(range(300, 300 + jobs))
    finally:
        gc.enable()
    assert after - before < 500


def test_a_finished_job_lets_go_of_its_lineage():
    def parents_of(index):
        return [index]

    scheduler, alive = bare(), weakref.ref(parents_of)
    run_job(scheduler, 0, shuffled(narrow(source(2), parents_of=parents_of)))
    del parents_of
    assert alive() is None


def test_a_bad_setting_is_refused_at_once():
    with pytest.raises(SettingError, match=r"spark\.speculation\.quantile cannot be '2'"):
        Rig(settings={"speculation.quantile": 2})


def test_debug_lines_and_trace_steps(caplog):
    steps = []
    scheduler = Scheduler(Settings(), lambda event: None, max_task_failures=1, trace=lambda *step: steps.append(step))
    scheduler.handle(inputs.ExecutorRegistered("7", "host", 1), 0)
    with caplog.at_level(logging.DEBUG, "emberline.scheduler"):
        run_job(scheduler, 0, source(1, [["host"]]))
    assert "Starting task 0 (stage 0.0, partition 0, attempt 0) on executor 7 (host), NODE_LOCAL" in caplog.text
    assert [step[:2] for step in steps] == [
        ("create-stage", "stage 0, the result stage: 1 partitions"),
        ("locate", "1 of 1 tasks have a preferred place (source)"),
        ("offer", "executor 7 takes partition 0 at NODE_LOCAL"),
    ]


def test_a_job_keeps_the_lineage_that_it_was_submitted_with():
    rig, hosts = Rig(), [["b"]]
    rdd = narrow(source(1, hosts), shuffled(source(1), partitions=1))
    rig.submit(rdd)
    hosts[0][0] = "a"
    rdd.dependencies = ()
    rig.finish_all()
    assert (rig.finished(), rig.launched()[-1].host) == (True, "b")


@pytest.mark.parametrize(
    ("parents_of", "rows"),
    [
        (Offset(1, 2), [[], [0], [1], []]),
        (Runs(5, 2), [[0, 1], [2, 3, 4]]),
        (Axis(2, 3), [[0], [0], [1], [1], [2], [2]]),
        (Axis(1, 2), [[0], [1], [0], [1]]),
        (lambda index: [5 - index], [[5], [4]]),
    ],
)
def test_a_snapshot_maps_partitions_by_plain_data(parents_of, rows):
    [dependency] = snapshot(narrow(source(6), partitions=len(rows), parents_of=parents_of)).dependencies
    assert isinstance(dependency.parents_of, PartitionMap)
    assert [list(dependency.parents_of(index)) for index in range(len(rows))] == rows
