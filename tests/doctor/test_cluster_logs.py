"""The doctor on real Spark's SQL jobs and clusters, and on the same runs as other settings would have logged them."""

import json
import shutil
from pathlib import Path

import pytest

from emberline.cli import doctor
from emberline.events.values import ExceptionFailure
from emberline.insight import load
from emberline.insight.doctor import FINDING_IDS, diagnose
from emberline.insight.records import Peaks
from tests.doctor.logs import on_cluster, recorded, run, sample

EXPECTED = {
    "healthy": [],
    "cached-scan": [],
    "cores-1": [],
    "partitions-16": [],
    "adaptive-spill": ["spill"],
    "driver-work": ["driver-time"],
    "dynamic": ["executor-wait"],
    "exploding-join": ["exploding-join"],
    "few-tasks": ["too-few-tasks"],
    "flaky": ["task-retries"],
    "partitions-2": ["too-few-tasks"],
    "repeated-scan": ["repeated-scan"],
    "straggler": ["straggler"],
    "tiny-tasks": ["tiny-tasks"],
}
ADVISORY = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
PARTITIONS = "spark.sql.shuffle.partitions"


def app_of(name, settings=None, version=None):
    app = load(on_cluster(name))
    app.properties.update(settings or {})
    app.spark_version = version or app.spark_version
    return app


def findings(app):
    return {finding.id: finding for finding in diagnose(app).findings}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cause_is_found_and_all_the_time_is_accounted_for(name):
    app = app_of(name)
    report = diagnose(app)
    account = report.account
    assert [finding.id for finding in report.findings] == EXPECTED[name]
    assert account.wall_s == pytest.approx(app.ended - app.started, abs=0.002)
    assert account.executor_wait_s + account.driver_s + account.stages_s == pytest.approx(account.wall_s, abs=0.005)
    assert account.used_core_s == pytest.approx(sum(task.duration_s for task in app.tasks.values()), rel=0.1)
    assert report.wasted_s == pytest.approx(sum(finding.seconds_lost for finding in report.findings), abs=0.01)
    assert all(app.properties.get(key) != value for each in report.findings for key, value in each.settings.items())


def test_stages_that_overlap_are_counted_once():
    app = app_of("repeated-scan")
    first, second = app.stages[1, 0], app.stages[4, 0]
    before = diagnose(app).account
    first.completed = second.completed - 1
    report = diagnose(app)
    seconds = {stage.stage_id: stage.seconds for stage in report.critical_path}
    assert seconds[1] + seconds[4] == pytest.approx(second.completed - first.first_launch, abs=0.01)
    assert (report.account.wall_s, 3 in seconds) == (before.wall_s, False)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("adaptive-spill", [ADVISORY], "Adaptive execution made 2 partitions of the shuffle's 200"),
        ("tiny-tasks", [PARTITIONS], f"{PARTITIONS}=8, in place of 400. Or set spark.sql.adaptive.enabled=true"),
        ("partitions-2", [PARTITIONS], f"{PARTITIONS}=16"),
        ("few-tasks", [], "repartition(8) in place of repartition(1)"),
        ("dynamic", ["spark.dynamicAllocation.initialExecutors"], "initialExecutors=1"),
        ("repeated-scan", [], "cache() on that DataFrame"),
        ("flaky", [], "executor 0"),
        ("straggler", [], "partition 5"),  # in local mode Spark does not speculate
    ],
)
def test_advice_fits_what_decided_the_stage(name, settings, words):
    [finding] = diagnose(app_of(name)).findings
    assert (list(finding.settings), words in finding.fix) == (settings, True), finding.fix


def test_advice_follows_the_version_and_what_is_set():
    assert "adaptive" not in findings(app_of("tiny-tasks", version="2.4.8"))["tiny-tasks"].fix
    on_yarn = {"spark.master": "yarn"}
    assert findings(app_of("straggler", on_yarn))["straggler"].settings == {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0.87",
    }
    assert findings(app_of("straggler", on_yarn | {"spark.speculation": "TRUE"}, "3.5.1"))["straggler"].settings == {}
    assert findings(app_of("dynamic", {"spark.dynamicAllocation.minExecutors": "1"}))["executor-wait"].settings == {}
    for version, key in (("3.0.1", "spark.blacklist.enabled"), ("3.1.1", "spark.excludeOnFailure.enabled")):
        app = app_of("flaky", {"spark.excludeOnFailure.enabled": "false"}, version)
        app.exclusions.clear()
        assert findings(app)["task-retries"].settings == {key: "true"}


def test_idle_cores_are_no_locality_wait_when_the_wait_is_zero():
    app = load(recorded("locality-wait"))
    app.properties["spark.locality.wait"] = "0"
    assert "locality-wait" not in findings(app)


def test_a_sql_finding_names_its_query_and_operator():
    [finding] = diagnose(app_of("exploding-join")).findings
    assert "500,000,000 rows out of 100,000 and 100,000" in finding.title
    assert finding.source.startswith("query 0 (collect at /app/job.py:")
    assert "BroadcastHashJoin [day], [day]" in finding.source


def test_files_of_equal_size_in_other_places_are_not_the_same_data():
    app = app_of("repeated-scan")
    for stage in app.stages.values():
        stage.query_id = None
        for rdd_id in stage.rdd_ids:
            app.rdds[rdd_id].name = f"/data/day={stage.id}"
    assert "repeated-scan" not in findings(app)


def test_a_skewed_join_is_split_by_adaptive_execution():
    app = app_of("partitions-16")
    stage = app.attempts(max(app.stages_by_id))[0]
    hot = stage.tasks[-1]
    hot.metrics.shuffle_local_bytes, hot.metrics.run_s = 2**30, 100
    hot.finished = stage.completed = app.last_time = hot.launched + 100
    assert "salt" in findings(app)["skew"].fix
    query = app.query_of(stage)
    metric = {"name": "number of output rows", "accumulatorId": min(stage.sql_metric_ids)}
    query.set_plan("", json.dumps({"nodeName": "SortMergeJoin", "metrics": [metric]}).encode())
    assert findings(app)["skew"].settings == {"spark.sql.adaptive.enabled": "true"}


@pytest.mark.parametrize(
    ("reason", "is_loss"),
    [
        ("Container container_1_2 exited from explicit termination request.", False),
        ("The executor with id 0 was deleted by a user or the framework.", False),
        ("Container container_1_2 on host a was preempted.", True),
    ],
)
def test_dynamic_allocations_release_is_no_loss_however_it_is_worded(reason, is_loss):
    app = app_of("dynamic")
    app.executors["0"].removed_reason = reason
    assert ("executor-lost" in findings(app)) == is_loss


@pytest.mark.parametrize(
    ("error", "settings"),
    [
        ("java.lang.OutOfMemoryError: Java heap space", {"spark.executor.memory": "2g"}),
        ("java.lang.OutOfMemoryError: Direct buffer memory", {"spark.executor.memoryOverhead": "1g"}),
        ("CUDA out of memory. Tried to allocate 2 GiB", {"spark.rapids.sql.concurrentGpuTasks": "2"}),
    ],
)
def test_the_memory_that_ran_out_decides_the_remedy(error, settings):
    app = load(sample("job-failed"))
    app.properties.update({"spark.master": "yarn", "spark.rapids.sql.concurrentGpuTasks": "4"})
    for task in app.tasks.values():
        if task.status == "FAILED":
            task.reason = ExceptionFailure("Error", error)
    assert findings(app)["job-failed"].settings == settings


def test_a_broadcasts_collect_is_no_large_result():
    app = app_of("healthy")
    for stage in app.stages.values():
        for task in stage.tasks if not stage.parent_ids and not stage.totals.shuffle_write_bytes else ():
            task.getting_result, task.metrics.result_bytes = task.launched, 50 * 2**20
            stage.totals.result_bytes += 50 * 2**20
    assert any(task.getting_result for task in app.tasks.values())
    assert not findings(app)


def test_a_shells_pauses_are_reported_and_not_counted_as_lost():
    app = app_of("driver-work", {"spark.master": "yarn"}, "3.1.1")
    assert findings(app)["driver-time"].seconds_lost > 25
    app.name = "PySparkShell"
    finding = findings(app)["driver-time"]
    assert finding.seconds_lost < 1
    assert list(finding.settings) == [
        f"spark.dynamicAllocation.{key}" for key in ("enabled", "shuffleTracking.enabled")
    ]


def test_a_cluster_that_is_too_large_is_cut_to_fit():
    app = app_of("cores-1", {"spark.master": "yarn", "spark.executor.memory": "8g"})
    assert [each.settings for each in diagnose(app).sizing] == [
        {"spark.executor.instances": "4"},
        {"spark.executor.memory": "1g"},
    ]
    for executor in app.executors.values():
        executor.cores *= 24
        executor.peaks = Peaks()
    for stage in app.stages.values():
        stage.num_tasks = 48
    report = diagnose(app)
    assert report.findings[0].id == "idle-cores"
    assert report.findings[0].settings == {"spark.executor.instances": "1"}
    assert any("pollingInterval" in line for line in report.blind_spots)


def test_a_full_heap_that_keeps_the_collector_busy_is_raised():
    app = app_of("cores-1")
    executor = app.executors["0"]
    executor.peaks.raise_to({"JVMHeapMemory": 1000 * 2**20})
    executor.totals.gc_s = executor.totals.run_s / 2
    assert diagnose(app).sizing[-1].settings == {"spark.executor.memory": "1536m"}


def test_the_report_counts_queries_and_prints_flags_to_paste():
    assert json.loads(run(doctor, on_cluster("repeated-scan"), "--json").stdout)["sql_executions"] == 6
    text = run(doctor, on_cluster("tiny-tasks")).stdout
    assert f"--conf {PARTITIONS}=8\n" in text
    assert "stages on the critical path" in text


def test_a_folder_is_ranked_by_time_wasted(tmp_path):
    (tmp_path / "more").mkdir()
    for name, folder in (("healthy", ""), ("few-tasks", "more"), ("driver-work", "more"), ("tiny-tasks", "")):
        shutil.copy(on_cluster(name), tmp_path / folder)
    (tmp_path / "notes.txt").write_text("not a log")
    ranking = json.loads(run(doctor, tmp_path, "--json").stdout)
    assert [each["app_name"] for each in ranking["applications"]] == [
        "driver-work",
        "few-tasks",
        "tiny-tasks",
        "healthy",
    ]
    assert ranking["applications"][0]["log"] == str(tmp_path / "more" / "driver-work.gz")
    assert "notes.txt is not a Spark event log" in ranking["skipped"][0]
    result = run(doctor, tmp_path, "--fail-on", "tiny-tasks")
    assert (result.exit_code, "4 applications" in result.stdout) == (1, True)
    assert run(doctor, tmp_path, "--html", tmp_path / "report.html").exit_code == 2


def test_the_manual_covers_each_finding():
    manual = (Path(__file__).parents[2] / "docs" / "tuning.md").read_text()
    assert [name for name in FINDING_IDS if f"| `{name}` |" not in manual] == []
