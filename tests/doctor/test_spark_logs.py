"""The doctor on logs of real Spark."""

import json
import re

import msgspec
import pytest

from emberline.cli import doctor
from emberline.events.values import Locality
from emberline.insight import load
from emberline.insight.doctor import diagnose
from emberline.insight.doctor.html import to_html
from emberline.insight.status.store import StatusStore
from tests.doctor.logs import SAMPLES, TRUTH, recorded, run, sample

RECORDED = {
    "healthy-pagerank": set(),
    "healthy-sort": set(),
    "healthy-mixed": set(),
    "healthy-sql": set(),
    "uncached-reuse": {"uncached-reuse"},
    "uncached-reuse-shuffled": {"uncached-reuse"},
    "spill": {"spill"},
    "never-fitted": {"cache-eviction"},
    "eviction-no-block-updates": {"cache-eviction"},
    "locality-wait": {"locality-wait", "cache-concentrated"},
    "slow-host": {"slow-host"},
}
HEALTHY = SAMPLES / "app-20261225091240-0000"


def findings(app):
    return {finding.id: finding for finding in diagnose(app).findings}


@pytest.mark.parametrize("name", TRUTH)
def test_planted_conditions_are_found_and_nothing_else(name):
    # The run with poor locality got it by caching every block on one executor, which is a finding too.
    cause = {"cache-concentrated"} if "poor-locality" in TRUTH[name] else set()
    assert set(findings(load(SAMPLES / name))) == TRUTH[name] | cause


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_runs(name):
    report = diagnose(load(recorded(name)))
    assert {finding.id for finding in report.findings} == RECORDED[name]
    costs = [finding.seconds_lost for finding in report.findings]
    assert costs == sorted(costs, reverse=True)
    assert all(0 < cost < report.running_s for cost in costs)
    assert all("/app/job.py:" in finding.source and finding.stage_ids for finding in report.findings)


@pytest.mark.parametrize(
    ("condition", "facts"),
    [
        ("job-failed", ["ZeroDivisionError", "Partition 3 of stage 1 failed 4 times", "/app/job.py:18"]),
        ("cache-eviction", ["12 cached partitions", "thumbnails", "previews", "MEMORY_AND_DISK"]),
        ("large-results", ["8 tasks", "5.8 MiB", "spark.task.maxDirectResultSize=8m"]),
        ("executor-lost", ["Executor 0", "code 137", "6 tasks of stage 1 ran again"]),
        ("poor-locality", ["8 of 16", "8 PROCESS_LOCAL, 5 NODE_LOCAL and 3 ANY"]),
        ("skew", ["1.5 MiB against a median of 81.9 KiB", "groupByKey at /app/job.py:24"]),
        ("tiny-tasks", ["2,000 tasks", "62 ms"]),
    ],
)
def test_findings_give_the_measured_facts(condition, facts):
    text = msgspec.json.encode(findings(load(sample(condition)))[condition]).decode()
    assert [fact for fact in facts if fact not in text] == []


@pytest.mark.parametrize("condition", ["cache-eviction", "poor-locality"])
def test_cache_findings_survive_the_lack_of_block_updates(condition):
    app = load(sample(condition))
    app.blocks, app.has_block_updates = {}, False
    assert condition in findings(app)
    assert any("logBlockUpdates" in line for line in diagnose(app).blind_spots)


def test_input_that_runs_wholly_at_any_is_a_host_mismatch():
    app = load(HEALTHY)
    for task in app.stages[0, 0].tasks:
        task.locality = Locality.ANY
    assert set(findings(app)) == {"host-mismatch"}


def test_input_read_off_its_host_counts_only_when_it_is_slower():
    app = load(sample("tiny-tasks"))
    for task in app.tasks.values():
        task.locality, task.metrics.input_bytes = Locality.ANY if task.id % 2 else Locality.NODE_LOCAL, 10**8
    assert "poor-locality" not in findings(app)
    for task in app.tasks.values():
        task.metrics.run_s *= 2 if task.id % 2 else 1
    assert "poor-locality" in findings(app)


def test_a_cancelled_job_is_not_a_failure():
    app = load(sample("job-failed"))
    app.jobs[1].error = "Job 1 cancelled part of cancelled job group report"
    assert not findings(app)


def test_an_idle_executor_that_is_released_is_not_a_loss():
    app = load(HEALTHY)
    executor = app.executors["0"]
    executor.removed, executor.removed_reason = app.jobs[1].completed, "Executor killed by driver."
    assert not findings(app)
    executor.removed_reason = "Executor heartbeat timed out after 120000 ms"
    assert set(findings(app)) == {"executor-lost"}


@pytest.mark.parametrize("log", [HEALTHY, sample("executor-lost")])
def test_a_run_can_be_diagnosed_at_any_moment(log):
    store, found = StatusStore(), set()
    for line in log.read_bytes().splitlines():
        store.feed(line)
        found |= set(findings(store.app))
    assert found == TRUTH[log.name]


def test_advice_on_settings_is_priced_by_a_replay():
    finding = findings(load(recorded("locality-wait")))["locality-wait"]
    after_s, before_s = map(
        float, re.search(r"predicts ([\d.]+) s in place of ([\d.]+) s", finding.prediction).groups()
    )
    assert finding.settings == {"spark.locality.wait": "0s"}
    assert finding.seconds_lost / 2 < before_s - after_s <= finding.seconds_lost  # the moves are not free


def test_json_output():
    result = run(doctor, sample("skew"), "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["id"], finding["stage_ids"]) == (0, "skew", [1])
    assert finding["seconds_lost"] > 1


def test_a_log_cut_short_says_so():
    result = run(doctor, next(SAMPLES.glob("*.inprogress")))
    assert "No findings" in result.stdout
    assert "cut" in result.stdout.partition("What this log cannot tell")[2]


@pytest.mark.parametrize(("ids", "status"), [("skew", 1), ("spill,skew", 1), ("any", 1), ("spill", 0), ("skwe", 2)])
def test_fail_on(ids, status):
    assert run(doctor, sample("skew"), "--fail-on", ids).exit_code == status


def test_bad_paths_are_refused_in_a_line(tmp_path):
    for arguments in ([tmp_path / "none"], [__file__], [HEALTHY, "--html", tmp_path / "none" / "report.html"]):
        result = run(doctor, *arguments)
        assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)


def test_the_html_report_stands_alone(tmp_path):
    run(doctor, sample("skew"), "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Stage 1 waits for 1 partition of 10" in page
    assert not any(word in page for word in ("<script", "<link", "src=", "url("))


def test_users_text_stays_text():
    app = load(sample("skew"))
    app.name = app.stages[1, 0].name = app.stages[0, 0].name = '"><img src=x>\x1b[2J'
    report = diagnose(app)
    assert "<img" not in to_html(report, app)
    assert "\\u001b" not in msgspec.json.encode(report).decode()
