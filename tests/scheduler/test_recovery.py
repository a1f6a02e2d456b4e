"""Map outputs, fetch failures, rollback, accumulators, commit and results."""

import msgspec
import pytest

from emberline.events import types as events
from emberline.events import values
from emberline.scheduler import commands, inputs
from emberline.scheduler.graph import Determinism
from emberline.shuffle.status import MapStatus, map_status
from emberline.shuffle.tracker import MapOutputTracker
from tests.scheduler.rig import Rig, narrow, shuffle_of, shuffled, source


def reading(executors="a1 b1", settings=None, maps=2, reducers=2):
    """The map stage has finished, and stage 1 is reading it."""
    rig, rdd = Rig(executors, settings), shuffled(source(maps), partitions=reducers)
    rig.submit(rdd)
    rig.finish_stage(0)
    return rig, rdd


def rerun_until_reading(rig, stage_id=1):
    rig.wait(0.2)
    while tasks := [task for task in rig.running() if task.stage_id < stage_id]:
        rig.succeed(tasks[0])


def dealt():
    return narrow(source(2), determinism=Determinism.INDETERMINATE)


def test_sizes_are_within_a_tenth_and_zero_is_exact():
    sizes = [0, 1, 2, 1000, 10**9]
    status = map_status("1", "a", 0, sizes)
    assert len(status.sizes) == len(sizes)
    assert all(size <= status.size(reducer) <= 1.1 * size for reducer, size in enumerate(sizes))


def test_above_2000_reducers_a_status_keeps_the_empty_the_average_and_the_huge():
    sizes = [0 if reducer % 7 == 3 else 50 + 100 * (reducer % 2) for reducer in range(10_000)]
    sizes[5] = 2**30
    encoded = msgspec.msgpack.encode(map_status("1", "a", 0, sizes))
    status = msgspec.msgpack.decode(encoded, type=MapStatus)
    assert len(encoded) < 1400
    assert [status.size(reducer) == 0 for reducer in range(10_000)] == [size == 0 for size in sizes]
    assert (status.size(5), status.size(0)) == (2**30, pytest.approx(100, abs=1))
    assert len(msgspec.msgpack.encode(map_status("1", "a", 0, [9] * 10_000))) < 100


def test_a_later_status_replaces_and_removal_must_name_the_writer():
    tracker = MapOutputTracker()
    tracker.add_shuffle(0, 1)
    tracker.register(0, 0, map_status("1", "a", 0, [1]))
    tracker.register(0, 0, map_status("2", "a", 1, [1]))
    tracker.unregister(0, 0, "1")
    assert tracker.is_complete(0)
    tracker.unregister(0, 0, "2")
    assert tracker.missing(0) == [0]


def test_tasks_carry_the_epoch_at_which_their_set_was_made():
    rig, _ = reading(reducers=3)
    rig.lose_host("a")
    rig.succeed(rig.on("b1"))
    assert rig.tracker.epoch == 2
    assert [command.epoch for command in rig.issued(commands.LaunchTask)] == [0, 0, 1, 1, 1]


def test_a_fetch_failure_makes_a_zombie_whose_tasks_run_on():
    rig, rdd = reading(reducers=4)
    assert rig.fail_fetch(rig.on("a1"), rdd) == [commands.ReleaseStage(1, 0)]
    assert rig.succeed(rig.on("b1")) == [commands.DeliverResult(0, 1, "result of task 3")]


def test_one_resubmission_after_200_ms_and_older_attempts_are_ignored():
    rig, rdd = reading("a1 b1 c1", maps=3, reducers=3)
    first, second, late = rig.running()
    rig.fail_fetch(first, rdd, 0)
    rig.fail_fetch(second, rdd, 1)
    assert rig.scheduler.pending_reason(1, 0) == "Its stage is about to be retried."
    rig.wait(0.19)
    assert len(rig.attempts()) == 2
    rerun_until_reading(rig)
    assert rig.fail_fetch(late, rdd, 2)[-1].task.stage_attempt == 1
    assert None not in rig.writers(rdd)
    assert rig.attempts()[2:] == [(0, 1, 2), (1, 1, 3)]


@pytest.mark.parametrize("limit", [4, 2])
def test_the_reader_aborts_after_so_many_failed_attempts_in_a_row(limit):
    rig, rdd = reading(settings={"stage.maxConsecutiveAttempts": limit}, reducers=1)
    for _ in range(limit):
        assert rig.error() is None
        rig.fail_fetch(rig.running(1)[0], rdd)
        rerun_until_reading(rig)
    assert f"stage 1: {limit} attempts in a row failed" in rig.error()
    assert "no such file" in rig.error()


@pytest.mark.parametrize(("in_all", "finishes"), [(4, True), (3, False)])
def test_a_success_clears_the_record_but_not_the_total(in_all, finishes):
    rig = Rig("a1", {"stage.maxConsecutiveAttempts": 2, "stage.maxAttempts": in_all})
    middle = shuffled(source(1), partitions=1)
    rig.submit(last := shuffled(middle, partitions=1))
    rig.finish_stage(0)
    rig.fail_fetch(rig.running(1)[0], middle)
    rerun_until_reading(rig, 2)
    rig.fail_fetch(rig.running(2)[0], last)
    rerun_until_reading(rig, 1)
    rig.fail_fetch(rig.running(1)[0], middle, -1)
    rig.finish_all()
    assert rig.finished() if finishes else "spark.stage.maxAttempts" in rig.error()


@pytest.mark.parametrize(("whole_host", "left"), [(False, [None, "b1", "a2"]), (True, [None, "b1", None])])
def test_the_writer_loses_its_outputs_of_every_shuffle_and_keeps_its_cache(whole_host, left):
    rig, rdd = reading("a1 b1 a2", {"files.fetchFailure.unRegisterOutputOnHost": whole_host}, maps=3)
    cached, other = rig.cached("a1"), shuffled(source(1))
    rig.tracker.add_shuffle(shuffle_of(other), 1)
    rig.tracker.register(shuffle_of(other), 0, map_status("a1", "a", 99, [1, 1]))
    rig.fail_fetch(rig.running()[0], rdd, 0)
    assert (rig.writers(rdd), rig.writers(other)) == (left, [None])
    assert rig.directory.locations(f"rdd_{cached.id}_0") == [values.Place("a", "a1")]


def test_a_wiped_disk_under_many_writers_costs_two_attempts():
    rig, rdd = reading("a1 a2 a3 a4 a5 a6", maps=6, reducers=1)
    wiped = {task.id for task in rig.launched(0)}
    while bad := [i for i, status in enumerate(rig.tracker.statuses(shuffle_of(rdd))) if status.task_id in wiped]:
        rig.fail_fetch(rig.running(1)[0], rdd, bad[0])
        rerun_until_reading(rig)
    assert rig.attempts()[2:] == [(0, 1, 1), (1, 1, 1), (0, 2, 6), (1, 2, 1)]


def test_each_clean_up_runs_once_for_an_epoch():
    rig, rdd = reading()
    rig.fail_fetch(rig.on("a1"), rdd, 0)
    epoch = rig.tracker.epoch
    rig.fail_fetch(rig.on("b1"), rdd, 0, writer="a1")
    assert rig.tracker.epoch == epoch


def test_a_success_from_a_distrusted_writer_is_not_registered_and_the_gap_is_repaired():
    rig, rdd = reading(reducers=1)
    other = shuffled(source(1))
    rig.submit(other)
    writing, reader = rig.running(2)[0], rig.running(1)[0]
    rig.fail_fetch(reader, rdd, rig.writers(rdd).index(writing.executor_id))
    rig.succeed(writing)
    assert rig.writers(other) == [None]
    assert rig.attempts()[-1] == (2, 1, 1)


def test_a_zombies_success_counts_and_a_copy_already_started_is_not_killed():
    rig, rdd = reading("a1 b1 c1", reducers=2)
    failing, zombie = rig.running()
    rig.fail_fetch(failing, rdd)
    rerun_until_reading(rig)
    copy = next(task for task in rig.running() if task.stage_attempt == 1 and task.partition == zombie.partition)
    rig.succeed(zombie)
    assert rig.killed() == []
    rig.succeed(copy)
    assert [command.value for command in rig.issued(commands.DeliverResult)] == [f"result of task {zombie.id}"]


def test_a_hidden_fetch_failure_counts_against_no_task():
    """SPARK-19276."""
    """The executor reports the failure that its shuffle reader recorded, whatever the user's code then raised."""
    rig, rdd = Rig(max_failures=1), shuffled(source(2), partitions=1)
    rig.submit(rdd)
    rig.finish_stage(0)
    rig.fail_fetch(rig.running()[0], rdd)
    rig.finish_all()
    assert rig.attempts()[2:] == [(0, 1, 1), (1, 1, 1)]
    assert rig.finished()


@pytest.mark.parametrize(
    ("written", "rerun"),
    [
        (source(2), 1),
        (narrow(source(2), determinism=Determinism.UNORDERED), 1),
        (dealt(), 2),
        (narrow(dealt()), 2),
        (source(2, determinism=Determinism.INDETERMINATE, checkpointed=True), 1),
    ],
)
def test_only_a_stage_with_an_indeterminate_rdd_reruns_whole(written, rerun):
    rig, rdd = Rig(), shuffled(written, partitions=1)
    rig.submit(rdd)
    rig.finish_stage(0)
    rig.fail_fetch(rig.running()[0], rdd)
    rig.finish_all()
    assert rig.attempts()[2] == (0, 1, rerun)
    assert rig.finished()


def test_a_later_job_also_reruns_an_indeterminate_stage_whole():
    rig, rdd = Rig(), shuffled(dealt())
    rig.submit(rdd)
    rig.finish_all()
    rig.lose_host("a")
    rig.submit(rdd)
    assert (rig.attempts()[-1], rig.writers(rdd)) == ((2, 0, 2), [None, None])


def test_running_readers_in_other_jobs_are_killed_and_rolled_back():
    rig, shared = Rig("a1 b1 c1"), shuffled(dealt())
    downstream = shuffled(shared)
    rig.submit(downstream)
    rig.submit(shared, [0])
    rig.finish_stage(0)
    done, still_running = rig.running(1)
    rig.succeed(done)
    rig.fail_fetch(rig.running(3)[0], shared, rig.writers(shared).index(still_running.executor_id))
    assert rig.writers(downstream)[0] is not None
    rig.wait(0.2)
    assert (rig.writers(downstream), rig.killed()) == ([None, None], [still_running.id])
    rig.finish_all()
    assert (1, 1, 2) in rig.attempts()
    assert (rig.finished(0), rig.finished(1)) == (True, True)


@pytest.mark.parametrize("shown", ["delivered", "committed", None])
def test_a_result_stage_is_rolled_back_only_if_nothing_has_reached_the_user(shown):
    rig, rdd = Rig(), shuffled(dealt())
    rig.submit(rdd)
    rig.finish_stage(0)
    first, second = rig.running()
    if shown:
        rig.succeed(first) if shown == "delivered" else rig.may_commit(first)
    rig.fail_fetch(second, rdd)
    rig.finish_all()
    if shown:
        assert "indeterminate" in rig.error()
        assert "checkpoint" in rig.error()
    else:
        assert rig.end_reasons(first) == [values.TaskKilled]
        assert rig.finished()


def test_updates_are_merged_before_the_result_and_the_task_end_has_the_metrics():
    """SPARK-20342."""
    rig = Rig()
    rig.submit(source(1))
    issued = rig.succeed(rig.on("a1"), updates="+1", input_records=5)
    assert issued[:2] == [commands.MergeAccumulators("+1"), commands.DeliverResult(0, 0, "result of task 0")]
    assert rig.published(events.TaskEnd)[0].metrics.input_records == 5


def test_a_result_partition_counts_once_for_each_job():
    rig, rdd = reading("a1 b1 c1")
    failing, zombie = rig.running()
    rig.fail_fetch(failing, rdd)
    rerun_until_reading(rig)
    copy = next(task for task in rig.running() if task.stage_attempt == 1 and task.partition == zombie.partition)
    rig.succeed(copy, updates="copy")
    rig.succeed(zombie, updates="zombie")
    rig.finish_all()
    rig.submit(rdd, [zombie.partition])
    rig.succeed(rig.running()[0], updates="next job")
    assert rig.merged() == ["copy", "next job"]


def test_a_map_partition_counts_once_even_when_a_later_job_rebuilds_it():
    rig, rdd = Rig(), shuffled(source(1))
    rig.submit(rdd)
    rig.succeed(rig.on("a1"), updates="first")
    rig.finish_all()
    rig.lose_host("a")
    rig.submit(rdd)
    rig.succeed(rig.running(2)[0], updates="again")
    assert rig.merged() == ["first"]


def test_only_the_retry_counts_after_a_task_that_cached_and_failed():
    """SPARK-41497."""
    """The executor drops what a failed task cached, so that the retry computes it and makes the updates again."""
    rig = Rig("a1")
    rig.submit(rdd := source(1, level=values.Level(False, True)))
    rig.cache(rdd, 0, "a1")
    rig.cache(rdd, 0, "a1", size=0)
    rig.fail(rig.on("a1"), updates="failed")
    rig.succeed(rig.on("a1"), updates="retry")
    assert rig.merged() == ["retry"]


def test_the_first_to_ask_to_commit_wins_and_only_once():
    rig = Rig()
    rig.submit(source(2))
    first, second = rig.running()
    assert [rig.may_commit(task) for task in (first, first, second)] == [True, False, True]


def test_failed_tasks_and_ended_stages_are_refused():
    rig = Rig()
    rig.submit(source(2))
    first, second = rig.running()
    rig.fail(first)
    assert not rig.may_commit(first)
    rig.cancel("all")
    assert rig.send(inputs.CommitRequested(second.id)) == [commands.AnswerCommit(second.id, "b1", False)]


def test_a_failed_winner_frees_the_right():
    rig = Rig("a1")
    rig.submit(source(1))
    assert rig.may_commit(rig.on("a1"))
    rig.fail(rig.on("a1"))
    assert rig.may_commit(rig.on("a1"))


def test_an_announced_result_frees_the_core_and_is_fetched():
    rig = Rig("a1")
    rig.submit(source(2))
    first = rig.on("a1")
    fetch, launch = rig.send(inputs.ResultAnnounced(first.id, 2**21))
    assert (fetch, launch.task.partition) == (commands.FetchResult(first.id, "a1"), 1)
    assert rig.send(inputs.ResultAnnounced(first.id, 2**21)) == []
    rig.wait(1)
    assert rig.succeed(first) == [commands.DeliverResult(0, 0, "result of task 0")]
    assert rig.published(events.TaskEnd)[0].getting_result == 0
    assert len(rig.published(events.TaskGettingResult)) == 1


def test_a_lost_result_reruns_its_task_and_is_not_summed_twice():
    rig = Rig("a1", {"driver.maxResultSize": "3m"}, max_failures=2)
    rig.submit(source(1))
    for _ in range(2):
        task = rig.on("a1")
        rig.send(inputs.ResultAnnounced(task.id, 2**21))
        rig.fail(task, values.ResultLost())
    assert "failed 2 times" in rig.error()
    assert "result could not be fetched" in rig.error()


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(("limit", "fits"), [(2000, True), (1999, False), (0, True)])
def test_results_add_up_and_going_over_aborts_before_any_fetch(limit, fits, announced):
    rig = Rig(settings={"driver.maxResultSize": limit})
    rig.submit(source(2))
    rig.succeed(rig.on("a1"), result_bytes=1000)
    last = rig.on("b1")
    if announced:
        rig.send(inputs.ResultAnnounced(last.id, 1000))
    rig.succeed(last, result_bytes=1000)
    assert rig.finished() == fits
    if not fits:
        assert "spark.driver.maxResultSize" in rig.error()
        assert (rig.end_reasons(last), rig.issued(commands.FetchResult)) == ([values.TaskKilled], [])
        assert len(rig.issued(commands.DiscardResult)) == announced


def test_map_stages_are_exempt_from_the_result_limit():
    rig = Rig(settings={"driver.maxResultSize": 10})
    rig.submit(shuffled(source(1)))
    rig.succeed(rig.on("a1"), result_bytes=1000)
    rig.finish_all()
    assert rig.finished()
