"""The SQL pages, and what REST gives only for real clusters."""

import pytest

from tests.doctor.logs import as_text, events_of
from tests.ui.crawling import crawl
from tests.ui.servers import history

MARKUP = "<img src=x> jdbc:db://me:hunter2@db/x"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name in ("exploding-join", "flaky"):
        events = events_of(name)
        for event in events:
            if "App ID" in event:
                event["App ID"] = name
            if plan := event.get("sparkPlanInfo"):
                event["description"] = event["physicalPlanDescription"] = plan["simpleString"] = MARKUP
            if (task := event.get("Task Info")) and task["Task ID"] == 5:
                task["Speculative"] = True
            event.get("Executor Info", {})["Attributes"] = {"CONTAINER_ID": "c_7"}
        (folder / name).write_text(as_text(events))
    with history(folder) as client:
        yield client


def test_a_querys_page_has_its_plan_metrics_and_findings_as_text(client):
    pages = crawl(client, "/history/exploding-join/sql")
    page = pages["/history/exploding-join/sql/0"]
    wanted = ["BroadcastHashJoin", "500,000,000", "shuffle bytes written", "doctor#exploding-join", "&lt;img src=x&gt;"]
    assert [text for text in wanted if text not in page] == []
    assert not any("<img src=x" in text or "hunter2" in text for text in pages.values())
    assert client.get("/history/exploding-join/sql/7").status_code == 404


def test_a_run_without_queries_has_no_sql_in_its_menu(client):
    assert ">SQL<" in client.get("/history/exploding-join/jobs").text
    assert ">SQL<" not in client.get("/history/flaky/jobs").text


def test_rest_gives_queries(client):
    base = "/api/v1/applications/exploding-join/sql"
    [query] = client.get(base).json()
    [join] = [node for node in query["nodes"] if node["nodeName"] == "BroadcastHashJoin"]
    assert {"name": "number of output rows", "value": "500,000,000"} in join["metrics"]
    assert client.get(f"{base}/0?details=false").json() == query | {"nodes": [], "edges": []}
    assert (client.get(f"{base}/7").status_code, client.get(f"{base}?offset=1").json()) == (404, [])


def test_rest_gives_exclusions_off_heap_memory_attributes_and_speculation(client):
    base = "/api/v1/applications/flaky"
    executors = {each["id"]: each for each in client.get(f"{base}/allexecutors").json()}
    assert [name for name, each in executors.items() if each["isExcluded"]] == ["0"]
    memory = executors["1"]["memoryMetrics"]
    assert (memory["totalOffHeapStorageMemory"], memory["usedOffHeapStorageMemory"]) == (64 * 2**20, 219 + 226)
    assert executors["1"]["attributes"] == {"CONTAINER_ID": "c_7"}
    summary = client.get(f"{base}/stages/0/0").json()["speculationSummary"]
    assert (summary["numTasks"], summary["numFailedTasks"]) == (1, 1)
