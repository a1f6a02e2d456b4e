"""What only real clusters log: SQL, exclusions that end, and Databricks' layout."""

import gzip
import json
import zipfile

import pytest

from emberline.insight import load
from emberline.insight.analysis.operators import input_rows, operators_of, outline
from emberline.insight.logs import reader
from emberline.insight.queries import Query
from emberline.ui.history import HistoryCatalog
from tests.doctor.logs import as_text, events_of, on_cluster

SCHEDULER = "org.apache.spark.scheduler.SparkListener"


@pytest.fixture
def read(tmp_path):
    def read(events):
        (tmp_path / "log").write_text(as_text(events))
        return load(tmp_path / "log")

    return read


def test_a_query_has_its_last_plan_tied_to_its_stages():
    app = load(on_cluster("healthy"))
    [query] = app.queries.values()
    assert (query.description, query.job_ids, query.error) == ("sales by region", list(app.jobs), "")
    assert "isFinalPlan=true" in query.plan.operators[0].detail
    [join] = [each for each in operators_of(app, app.stages[1, 0]) if "Join" in each.name]
    assert (query.rows(join), input_rows(query, join)) == (800, [800, 50])
    assert not any(values.unsettled for values in query.values.values())


def test_a_reused_exchange_is_one_operator():
    exchange = {"nodeName": "Exchange", "children": [{"nodeName": "Range"}]}
    query = Query(0, "", 0)
    plan = {"nodeName": "Union", "children": [exchange, {"nodeName": "ReusedExchange", "children": [exchange]}]}
    query.set_plan("", json.dumps(plan).encode())
    shown = [(depth, operator.name, is_reused) for depth, operator, is_reused in outline(query.plan)]
    assert shown == [(0, "Union", False), (1, "Exchange", False), (1, "Range", False), (1, "Exchange", True)]


def test_odd_plans_and_accumulators_cost_no_task(read):
    events = events_of("healthy")
    for event in events:
        event.get("Task Info", {})["Accumulables"] = [{"ID": "x"}]
        if "sparkPlanInfo" in event:
            event["sparkPlanInfo"] = {"children": 3}
    app = read(events)
    assert (len(app.tasks), app.notes, app.query_of(app.jobs[0]).plan.operators) == (
        len(load(on_cluster("healthy")).tasks),
        [],
        [],
    )


def test_a_plan_too_long_to_hold_is_left_out_with_a_note(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", 2**19)
    events = events_of("healthy")
    next(event for event in events if "sparkPlanInfo" in event)["details"] = "x" * 2**21
    app = read(events)
    assert "1 of the SQL plans" in app.notes[0]
    assert app.query_of(app.jobs[0]).job_ids == list(app.jobs)


def test_an_exclusion_covers_a_host_and_can_end(read):
    *events, end = events_of("flaky")
    host = {"Event": SCHEDULER + "NodeBlacklisted", "time": end["Timestamp"], "hostId": "localhost"}
    lifted = {"Event": SCHEDULER + "ExecutorUnexcluded", "time": end["Timestamp"], "executorId": "0"}
    for more, expected in (([], {"0"}), ([host], {"0", "1"}), ([host, lifted], {"1"})):
        assert {each.id for each in read(events + more).executors.values() if each.is_excluded} == expected


def test_databricks_rolled_folder_is_one_log_with_a_version_and_no_end(tmp_path):
    _, *events, _ = events_of("healthy")
    header = [{"Event": "DBCEventLoggingListenerMetadata", "Spark Version": "3.5.0", "Rollover Number": 0}]
    (folder := tmp_path / "4211").mkdir()
    for name, part in (("eventlog-2026-01-09--23-00.gz", events[:9]), ("eventlog-2026-01-10--00-00.gz", events[9:20])):
        (folder / name).write_bytes(gzip.compress(as_text(header + part).encode()))
    (folder / "eventlog").write_text(as_text(header + events[20:]))
    for path in (folder, tmp_path):
        app = load(path)
        assert (app.engine, app.tasks) == ("Spark 3.5.0 on Databricks", load(on_cluster("healthy")).tasks)
        assert app.notes == ["Databricks logs no end, so the run is measured up to its last event."]
        assert len(HistoryCatalog(str(path)).listings()) == 1


@pytest.mark.parametrize("zipped", [False, True])
def test_progress_runs_up_to_the_stored_size(tmp_path, zipped):
    path, seen = tmp_path / "log", []
    path.write_text(as_text(events_of("tiny-tasks")))
    if zipped:
        with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, "log")
        path = tmp_path / "log.zip"
    load(path, lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert (seen[0] < 0.5, seen[-1]) == (True, pytest.approx(1, abs=0.01))
