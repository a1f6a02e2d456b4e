import json

import pytest

from emberline.cli import why
from emberline.insight import load
from emberline.insight.why import explain_block, explain_stage, explain_task
from tests.doctor.logs import EVERY_LOG, recorded, run, sample
from tests.events.story import story, write


def check(explanation, *facts):
    text = " ".join([explanation.title, *explanation.lines])
    assert [fact for fact in facts if fact not in text] == [], text


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return load(write(tmp_path_factory.mktemp("logs"), story()))


def test_a_task_that_moved(app):
    check(
        explain_task(app, 9),
        "It wanted executor 1 (::1), because block rdd_1_0 was cached there",
        "task 1 held",
        "For 250 ms",
        "2 offers",
        "estimated at 100 ms, was cheaper",
        "It retries task 8",
        "too large to send inline",
    )


def test_a_task_with_no_preference(app):
    check(explain_task(app, 0), "NO_PREF", "It had no preference", "rdd_1_0 (100 B) for the cache, in 250 ms")


def test_a_task_that_failed(app):
    check(explain_task(app, 2), "without a result. KeyError: 'x'")


def test_a_stage(app):
    check(explain_stage(app, 1), "8 ANY", "cached blocks", "8 moved because that was cheaper")


def test_a_block(app):
    check(explain_block(app, "rdd_1_0"), "task 0", "stored it in memory", "to make room for a running task", "no room")


def test_a_remote_read_in_spark():
    app = load(sample("poor-locality"))
    task = next(task for task in app.tasks.values() if task.locality.name == "ANY")
    check(explain_task(app, task.id), "executor 0 held block", "was then busy", "spark.locality.wait=1s", "inferred")


def test_sparks_placements_are_given_no_motive_that_the_log_lacks():
    app = load(sample("executor-lost"))
    for task in {task.locality: task for task in app.tasks.values()}.values():
        explanation = explain_task(app, task.id)
        check(explanation, f"Spark logged it as {task.locality.name}", "does not say which places")
        assert not [line for line in explanation.lines if "wanted" in line or "because" in line]


def test_an_evicted_block_in_spark():
    explanation = explain_block(load(sample("cache-eviction")), "rdd_1_0")
    check(explanation, "thumbnails", "executor 0 evicted it", "again, because it had been evicted", "on executor 1")


def test_a_block_that_spark_never_stored():
    check(explain_block(load(recorded("never-fitted")), "rdd_1_0"), "never fitted", "recomputed 2 times")


def test_retried_and_skipped_stages_in_spark():
    check(explain_stage(load(sample("executor-lost")), 2), "Attempt 0 failed", "Attempt 1 ran 3 tasks")
    check(explain_stage(load(recorded("uncached-reuse-shuffled")), 2), "skipped")


@pytest.mark.parametrize("log", EVERY_LOG, ids=lambda log: log.name)
def test_everything_in_every_log_has_an_answer(log):
    app = load(log)
    assert all(explain_task(app, task_id).lines for task_id in list(app.tasks)[:50])
    assert all(explain_stage(app, stage_id).lines for stage_id, _ in app.stages)
    assert all(explain_block(app, name).lines for name in app.blocks)


def test_the_command():
    assert run(why, sample("skew"), "--task", 0).stdout.startswith("Task 0 ran on executor")
    assert json.loads(run(why, sample("skew"), "--stage", 1, "--json").stdout)["title"].startswith("Stage 1")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "exactly one"),
        (["--task", 1, "--stage", 1], "exactly one"),
        (["--task", 99], "no task 99. Its tasks are numbered 0 to 17"),
        (["--stage", -1], "no stage -1"),
        (["--block", "rdd_x"], "no block 'rdd_x'"),
    ],
)
def test_bad_questions(arguments, complaint):
    result = run(why, sample("skew"), *arguments)
    assert result.exit_code == 2
    assert complaint in result.stderr
