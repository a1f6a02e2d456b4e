"""Spark's own History Server loads our logs and reports what happened."""

import contextlib
from operator import add

import pytest
from msgspec.structs import replace

from emberline.errors import JobFailedError
from emberline.insight import load
from tests.doctor.live import logged_context
from tests.events.story import FAILURES, story, write
from tests.history_server import history_server

pytestmark = pytest.mark.spark

FORMS = {
    "zstd": {"rolling_maxFileSize": "4k"},
    "lz4": {"rolling_enabled": "false"},
    "snappy": {"rolling_enabled": "false"},
    "lzf": {},
    "none": {"rolling_enabled": "false"},
}


@pytest.fixture(scope="module")
def log_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def app(log_dir):
    with logged_context(log_dir, "local-cluster[2,1,256]", {"spark.emberline.trace": "true"}) as sc:
        pairs = sc.parallelize(range(1000), 4).map(lambda n: (n % 10, n)).setName("pairs").cache()
        sums = pairs.reduceByKey(add, 3)
        sums.collect()
        sums.count()
        with contextlib.suppress(JobFailedError):
            sc.parallelize([0], 1).map(lambda n: 1 / n).collect()
        app_id = sc.applicationId
    return load(log_dir / f"eventlog_v2_{app_id}")


@pytest.fixture(scope="module")
def server(app, log_dir, spark_home, spark_env):
    start, *rest = story()
    for codec, options in FORMS.items():
        app_id = f"story-{codec}"
        write(log_dir, [replace(start, app_id=app_id), *rest], app_id=app_id, compression_codec=codec, **options)
    with history_server(spark_home, spark_env, log_dir, applications=1 + len(FORMS)) as server:
        yield server


def test_jobs(server, app):
    jobs = reversed(server.get(f"/applications/{app.id}/jobs"))
    counts = [(job["status"], job["numCompletedTasks"], job["numSkippedTasks"], job["numFailedTasks"]) for job in jobs]
    assert counts == [("SUCCEEDED", 7, 0, 0), ("SUCCEEDED", 3, 4, 0), ("FAILED", 0, 0, 4)]


def test_stages_tasks_and_shuffle_bytes(server, app):
    stages = {stage["stageId"]: stage for stage in server.get(f"/applications/{app.id}/stages")}
    written = app.stages[0, 0].totals.shuffle_write_bytes
    assert stages[0]["shuffleWriteBytes"] == stages[1]["shuffleReadBytes"] == written > 0
    assert (stages[0]["numCompleteTasks"], stages[1]["numCompleteTasks"]) == (4, 3)
    assert stages[0]["name"].startswith("reduceByKey at ")
    tasks = server.get(f"/applications/{app.id}/stages/0/0/taskList")
    assert {(task["taskId"], task["executorId"], task["taskLocality"]) for task in tasks} == {
        (task.id, task.executor_id, "NO_PREF") for task in app.stages[0, 0].tasks
    }


def test_cached_partitions(server, app):
    [rdd] = server.get(f"/applications/{app.id}/storage/rdd")
    held = sum(copy.memory_bytes for _, _, block in app.rdd_blocks() for copy in block.holders.values())
    assert (rdd["name"], rdd["numCachedPartitions"], rdd["memoryUsed"]) == ("pairs", 4, held)


@pytest.mark.parametrize(
    "page", ["jobs/", "jobs/job/?id=0", "stages/stage/?id=0&attempt=0", "storage/", "environment/"]
)
def test_pages(server, app, page):
    assert "logged" in server.page(f"/history/{app.id}/{page}")


@pytest.mark.parametrize("codec", FORMS)
def test_every_event_is_replayed_in_every_form(server, codec):
    """A line that Spark cannot parse ends its replay silently, so this looks at what comes last."""
    base = f"/applications/story-{codec}"
    assert [job["status"] for job in server.get(f"{base}/jobs")] == ["SUCCEEDED"]
    assert len(server.get(f"{base}/stages/1/0/taskList")) == len(FAILURES) + 1
    executors = {e["id"]: (e["isActive"], e["memoryUsed"], e["isExcluded"]) for e in server.get(f"{base}/allexecutors")}
    assert executors == {"0": (True, 100, False), "1": (False, 0, True)}
    assert server.get(f"{base}/storage/rdd/1")["numCachedPartitions"] == 1
