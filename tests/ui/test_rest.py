import gzip
import re
import shutil
import urllib.error

import pytest

from tests.doctor.logs import on_cluster
from tests.history_server import history_server
from tests.ui.scripts import SAMPLES
from tests.ui.servers import history

APP = "/api/v1/applications/app-20261225085939-0000"

# Fields that we leave out, as docs/ui.md says, and those that describe the server and not the run.
NOT_SERVED = re.compile(r"\w*(Merge|Push)\w*|logSource\w+|lastUpdated\w*")


def test_jobs_and_stages_come_newest_first_and_can_be_filtered(samples):
    assert [job["jobId"] for job in samples.get(f"{APP}/jobs").json()] == [1, 0]
    [failed] = samples.get(f"{APP}/stages?status=failed").json()
    assert (failed["stageId"], failed["numCompleteTasks"], failed["shuffleReadBytes"]) == (2, 3, 72098208)
    assert failed["submissionTime"] == "2026-12-25T09:00:22.945GMT"


def test_applications_can_be_filtered(samples):
    def names(query):
        return [app["name"] for app in samples.get(f"/api/v1/applications?{query}").json()]

    assert names("status=running") == ["word-totals"]
    assert names("minDate=2026-12-25T09:05:00.000GMT&limit=1") == ["orders-daily"]
    assert names("maxEndDate=2026-12-24") == []


def test_tasks_are_paged_by_twenty(samples):
    tasks = "/api/v1/applications/app-20261225090815-0000/stages/0/0/taskList"
    assert [task["taskId"] for task in samples.get(f"{tasks}?offset=30").json()] == list(range(30, 50))


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/v1/applications/nothing", 404),
        ("/api/v1/applications/nothing/jobs", 404),
        (f"{APP}/jobs/9", 404),
        (f"{APP}/stages/9", 404),
        (f"{APP}/stages/0/9/taskList", 404),
        (f"{APP}/storage/rdd/9", 404),
        (f"{APP}/stages/0/0/taskList?length=-1", 400),
        (f"{APP}/stages/0/0/taskSummary?quantiles=2", 400),
        ("/api/v1/applications?minDate=soon", 400),
    ],
)
def test_unknown_ids_and_bad_parameters_are_refused_in_plain_text(samples, path, status):
    response = samples.get(path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/plain; charset=utf-8")


def routes(spark):
    yield from ("/version", "/applications")
    for app in spark.get("/applications"):
        base = f"/applications/{app['id']}"
        lists = ("", "/jobs", "/stages", "/executors", "/allexecutors", "/storage/rdd", "/environment", "/sql")
        yield from (base + name for name in lists)
        yield from (f"{base}/jobs/{job['jobId']}" for job in spark.get(f"{base}/jobs"))
        yield from (f"{base}/storage/rdd/{rdd['id']}" for rdd in spark.get(f"{base}/storage/rdd"))
        for query in spark.get(f"{base}/sql")[:2]:
            yield from (
                f"{base}/sql/{query['id']}{options}" for options in ("", "?details=false&planDescription=false")
            )
        yield f"{base}/sql?offset=1&length=2"
        for stage in spark.get(f"{base}/stages"):
            attempt = f"{base}/stages/{stage['stageId']}/{stage['attemptId']}"
            yield from (f"{base}/stages/{stage['stageId']}", attempt, f"{attempt}/taskSummary")
            yield from (f"{attempt}/taskList{query}" for query in ("", "?status=failed", "?sortBy=-runtime&offset=2"))


def answer_of(spark, path):
    try:
        return spark.get(path)
    except urllib.error.HTTPError as error:
        return error.code


def comparable(value, is_unfinished):
    """Without what we don't serve, wording, orders that Spark leaves to chance, and times taken from today's clock."""
    if isinstance(value, list):
        return [comparable(item, is_unfinished) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: comparable(item, is_unfinished) for key, item in value.items() if not NOT_SERVED.fullmatch(key)}
    if "errorMessage" in value:
        value["errorMessage"] = re.match(r"[\w.]*", value["errorMessage"])[0]
    for key, order in (("partitions", "blockName"), ("dataDistribution", "address")):
        value.get(key, []).sort(key=lambda item, order=order: item[order])
    if "edges" in value:
        value["edges"].sort(key=str)
        value["successJobIds"].sort()
    if isinstance(value.get("value"), str):  # of tasks that tie for the most, any may be named
        value["value"] = re.sub(r"\(stage [^)]*\)", "", value["value"])
    if is_unfinished and "taskId" in value and value["status"] == "RUNNING":
        del value["duration"]
    if is_unfinished and value.get("id") == "driver":
        del value["totalDuration"]
    return value


@pytest.mark.spark
def test_every_figure_equals_that_of_sparks_history_server(spark_home, spark_env, tmp_path):
    logs = shutil.copytree(SAMPLES, tmp_path / "logs", ignore=shutil.ignore_patterns("truth.json"))
    more = ("healthy", "exploding-join", "adaptive-spill", "dynamic", "flaky")
    for name in more:
        (logs / name).write_bytes(gzip.decompress(on_cluster(name).read_bytes()))
    with history_server(spark_home, spark_env, logs, applications=9 + len(more)) as spark:
        expected = {path: answer_of(spark, path) for path in routes(spark)}
    assert len(expected) > 400
    with history(logs) as client:
        for path, theirs in expected.items():
            response, is_unfinished = client.get(f"/api/v1{path}"), "local-1798189293591" in path
            ours = response.json() if response.is_success else response.status_code
            assert comparable(ours, is_unfinished) == comparable(theirs, is_unfinished), path
