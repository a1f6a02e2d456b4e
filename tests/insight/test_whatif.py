"""The logs here are the events of a hand-driven scheduler, so the right prediction is known exactly."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from emberline.cli.whatif import command
from emberline.events.types import ApplicationStart
from emberline.events.values import BlockRead, CallSite
from emberline.insight import load
from emberline.insight.status.store import StatusStore
from emberline.insight.whatif import WhatIf
from emberline.scheduler import inputs
from tests.doctor.logs import as_text, events_of, on_cluster
from tests.scheduler.rig import MEMORY, Rig, narrow, shuffled, source

LOGS = Path(__file__).parents[1] / "data" / "eventlogs"
LOG = str(LOGS / "app-20261225091240-0000")
EXECUTORS = "spark.executor.instances"
MIB = 2**20


def cluster(executors="a1 b1"):
    rig = Rig("")
    rig.now = 1000.0
    for name in executors.split():
        rig.add(name)
    return rig


def play(rig, seconds, on_end=lambda task: {}):
    """Finish every task after `seconds(task)`."""
    while running := rig.running():
        task = min(running, key=lambda task: task.launched + seconds(task))
        end = task.launched + seconds(task)
        rig.wait(min(end, rig.scheduler.next_deadline) - rig.now)
        if rig.now >= end - 1e-9:
            rig.succeed(task, **on_end(task))


def what_if(rig, **properties):
    store = StatusStore()
    for event in [ApplicationStart(999.0, "app", "test", "user", properties), *rig.events]:
        store.feed_event(event)
    return WhatIf(store.app)


def predicted(model, key, value):
    return pytest.approx(model.predict({key: value}).predicted_s, rel=0.02)


def run(*arguments):
    return CliRunner().invoke(command, list(arguments))


def test_stages_keep_their_order_on_any_number_of_executors_and_idle_time_is_left_out():
    rig = cluster()
    for _ in range(2):
        rig.submit(shuffled(source(8), partitions=2))
        play(rig, lambda task: 1)
        rig.wait(100)
    model = what_if(rig)
    unchanged = model.predict({})
    assert (unchanged.measured_s, unchanged.replayed_s, unchanged.replay_error) == (10, 10, 0)
    assert [predicted(model, EXECUTORS, count) for count in ("1", "4", "100")] == [20, 6, 4]


def test_a_locality_wait_is_priced_by_the_real_scheduler():
    rig = cluster()
    rig.submit(rdd := source(1, level=MEMORY))
    rig.cache(rdd, 0, "a1")
    block = f"rdd_{rdd.id}_0"
    play(rig, lambda task: 1, lambda task: {"block_reads": [BlockRead(block, "computed", 100, 1)]})
    rig.submit(narrow(rdd, partitions=8, parents_of=lambda index: [0]))
    play(rig, lambda task: 0.5, lambda task: {"block_reads": [BlockRead(block, "memory", 100, 0)]})
    model = what_if(rig)
    assert [predicted(model, "spark.locality.wait", wait) for wait in ("0", "3s")] == [3, 5]


def test_less_memory_recomputes_the_blocks_that_no_longer_fit():
    rig, rdd = cluster("a1"), source(4, level=MEMORY)

    def reads(how, seconds):
        def on_end(task):
            rig.cache(rdd, task.partition, "a1", 100 * MIB)
            return {"block_reads": [BlockRead(f"rdd_{rdd.id}_{task.partition}", how, 100 * MIB, seconds)]}

        return on_end

    rig.submit(rdd)
    play(rig, lambda task: 3, reads("computed", 2))
    rig.submit(rdd)
    play(rig, lambda task: 1, reads("memory", 0))
    model = what_if(rig)
    assert [predicted(model, "spark.executor.memory", size) for size in ("1g", "400m", "100m")] == [16, 20, 24]


@pytest.mark.parametrize(("slow_tasks_bytes", "expected"), [(10, 4.05), (1000, 20)])
def test_speculation_helps_a_straggler_but_not_a_skewed_task(slow_tasks_bytes, expected):
    rig = cluster("a1 b1 c1 d1")
    rig.submit(source(10))
    play(
        rig,
        lambda task: 1 if task.index else 20,
        lambda task: {"input_bytes": 10 if task.index else slow_tasks_bytes},
    )
    assert predicted(what_if(rig), "spark.speculation", "true") == expected


def test_under_fair_sharing_a_threads_later_jobs_no_longer_wait_for_anothers():
    rig = cluster()
    rig.submit(source(8))
    for job_id in (1, 2, 3):
        rig.send(inputs.JobSubmitted(job_id, source(1), [0], CallSite("first", "app.py", 20), {}))
        play(rig, lambda task: 1)
    model = what_if(rig)
    assert model.predict({}).replayed_s == 7
    assert predicted(model, "spark.scheduler.mode", "FAIR") == 6


def test_a_job_that_failed_before_its_result_stage_is_replayed_as_far_as_it_got():
    rig = cluster()
    rig.submit(shuffled(source(2)))
    rig.wait(2)
    rig.cancel("all")
    rig.confirm_kills()
    assert predicted(what_if(rig), EXECUTORS, "1") == 4


@pytest.mark.parametrize(
    "path", [*sorted(LOGS.glob("*-*")), *sorted(on_cluster("").parent.iterdir())], ids=lambda path: path.name
)
def test_logs_of_real_spark_replay_close_to_their_measured_time(path):
    prediction = WhatIf(load(str(path))).predict({})
    assert abs(prediction.replay_error) < 0.05
    assert any("Spark logs neither" in line for line in prediction.not_modelled)


@pytest.mark.parametrize(
    ("recorded", "key", "value", "rerun"),
    [
        ("cores-1", "spark.executor.cores", "3", "cores-3"),
        ("cores-3", "spark.executor.cores", "1", "cores-1"),
        ("partitions-2", "spark.sql.shuffle.partitions", "16", "partitions-16"),
        ("partitions-16", "spark.sql.shuffle.partitions", "2", "partitions-2"),
    ],
)
def test_a_prediction_is_near_what_real_spark_took(recorded, key, value, rerun):
    prediction = WhatIf(load(on_cluster(recorded))).predict({key: value})
    assert prediction.predicted_s == pytest.approx(WhatIf(load(on_cluster(rerun))).predict({}).measured_s, rel=0.2)
    assert any("is taken to" in line for line in prediction.not_modelled)


def test_a_copy_that_was_no_quicker_is_no_quicker_in_the_replay():
    rig = Rig("", {"speculation": "true"})
    rig.now = 1000.0
    for name in ("a1", "b1", "c1", "d1"):
        rig.add(name)
    rig.submit(source(10))
    play(rig, lambda task: 1 if task.index else 20)
    assert any(getattr(event, "task", None) and event.task.speculative for event in rig.events)
    assert what_if(rig, **{"spark.speculation": "true"}).predict({}).replayed_s == pytest.approx(20, rel=0.02)


def test_a_replay_that_is_far_off_says_not_to_trust_it(tmp_path):
    events = events_of("cores-1")
    for event in events:
        event.get("Executor Info", {})["Total Cores"] = 8  # as if something unlogged had kept seven of them idle
    (tmp_path / "log").write_text(as_text(events))
    assert "too far to trust" in run(str(tmp_path / "log")).output
    assert json.loads(run(str(tmp_path / "log"), "--json").output)["is_trustworthy"] is False
    assert "too far to trust" not in run(LOG).output


def test_the_command_always_shows_its_error_and_its_limits():
    output = run(LOG, "--executors", "4").output
    assert all(part in output for part in ("measured", "an error of", "predicted", "cannot model", "core of its own"))


def test_json_is_one_object_or_a_list_for_a_sweep():
    one = json.loads(run(LOG, "--json").output)
    assert one["predicted_s"] == one["replayed_s"] == pytest.approx(one["measured_s"], rel=0.05)
    sweep = json.loads(run(LOG, "--json", "--sweep", f"{EXECUTORS}=1,2").output)
    assert sweep[0]["predicted_s"] > sweep[1]["predicted_s"] == one["replayed_s"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([LOG, "--conf", "spark.shuffle.compress=false"], "cannot model spark.shuffle.compress"),
        ([LOG, "--conf", "spark.locality.wait=soon"], "use a duration"),
        ([LOG, "--conf", "spark.executor.memory=lots"], "use a size"),
        ([LOG, "--conf", "nonsense"], "KEY=VALUE"),
        ([LOG, "--sweep", f"{EXECUTORS}=2,0"], "1 or more"),
        ([LOG, "--executors", "10000000"], "at most"),
        ([LOG, "--conf", "spark.executor.cores=0"], "1 or more"),
        ([LOG, "--conf", "spark.sql.shuffle.partitions=8"], "No stage of this run"),
        (["no-such-log"], "no-such-log"),
    ],
)
def test_bad_input_is_refused_with_the_reason(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, message in result.output) == (2, True)
