import json
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from emberline.cli.history import command
from emberline.events import types
from tests.ui.crawling import crawl
from tests.ui.scripts import SAMPLES, Script
from tests.ui.servers import client_of, history, live

CLUSTER_LOGS = SAMPLES.parent / "cluster_logs"
LOST = "/history/app-20261225085939-0000"
EVICTING = "/history/app-20261225085746-0000"
TINY = "/history/app-20261225090815-0000"
CUT = "/history/local-1798189293591"


def task_ids(page):
    return [int(found) for found in re.findall(r'<td><a data-why href="[^"]*/tasks/(\d+)"', page.text)]


@pytest.mark.parametrize("run", [LOST, EVICTING, CUT])
def test_every_link_leads_to_a_page(samples, run):
    pages = crawl(samples, f"{run}/jobs")
    assert {f"{run}/{name}" for name in ("stages", "storage", "executors", "pools", "doctor")} <= pages.keys()


def test_the_list_has_every_log_and_says_what_it_left_out(samples):
    page = samples.get("/").text
    assert len(re.findall(r'href="/history/[^"]+/jobs"', page)) == 9
    assert "truth.json is not a Spark event log" in page


def test_an_incomplete_log_says_so(samples):
    assert "cut short inside line 55" in samples.get(f"{CUT}/stages").text


def test_tasks_are_sorted_paged_and_filtered(samples):
    stage = f"{TINY}/stages/0"
    assert task_ids(samples.get(f"{stage}?tasks_page=3")) == list(range(100, 150))
    assert task_ids(samples.get(f"{stage}?tasks_sort=-id&tasks_page=9999")) == list(range(49, -1, -1))
    assert task_ids(samples.get(f"{LOST}/stages/2/0?status=FAILED&executor=1&tasks_sort=duration")) == [21, 20]


def test_a_large_stage_is_drawn_as_areas_until_zoomed_in(samples):
    whole, zoomed = (samples.get(f"{TINY}/stages/0{query}").text for query in ("", "?from=30&to=31"))
    assert 'data-tip="Task' not in whole
    assert '<path class="PROCESS_LOCAL"' in whole
    assert 10 < zoomed.count('data-tip="Task') < 200


@pytest.mark.slow
def test_pages_stay_small_at_a_hundred_thousand_tasks():
    with live(Script().job(0, tasks=100_000)) as client:
        pages = [client.get(path) for path in ("/jobs", "/jobs/0", "/stages/0?tasks_sort=-duration", "/tasks/99999")]
    assert all(page.status_code == 200 and len(page.content) < 150_000 for page in pages)
    assert "of 100,000" in pages[2].text


def test_the_graph_marks_skipped_stages_and_cached_rdds():
    script = Script()
    last = script.stage(1, parents=(0,), cached=True)
    script.begin(0, script.stage(0), last)
    script.end(0, last)
    with live(script) as client:
        page = client.get("/jobs/0").text
    assert re.findall(r'class="(stage[^"]*|rdd[^"]*|edge)"', page) == [
        "edge",
        "stage skipped",
        "rdd",
        "stage",
        "rdd cached",
    ]


def test_the_block_map_shows_where_each_block_is_or_was(samples):
    page = samples.get(f"{EVICTING}/storage/rdd/1").text
    cells = re.findall(r'data-tip="(rdd_1_\d)[^>]*><rect class="(\w+)"', page)
    assert sorted(block for block, state in cells if state == "memory") == [f"rdd_1_{index}" for index in range(4)]
    assert ("rdd_1_7", "evicted") in cells


def test_a_stage_that_spark_names_after_its_own_code_is_named_by_its_query():
    with history(CLUSTER_LOGS) as client:
        runs = re.findall(r'href="(/history/[^"]+)/jobs"', client.get("/").text)
        pages = "".join(client.get(f"{run}/stages").text for run in runs[:3])
    assert re.search(r'/stages/\d+/0">query \d+', pages)
    assert "withThreadLocalCaptured" not in pages


def test_a_trace_can_be_saved_for_perfetto(samples):
    assert samples.get(f"{LOST}/jobs/1/trace.json").json()["traceEvents"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/history/nothing/jobs", 404, "no application nothing"),
        (f"{LOST}/jobs/77", 404, "no job 77"),
        (f"{LOST}/stages/2/5", 404, "no attempt 5 of stage 2"),
        (f"{LOST}/blocks/rdd_9_9", 404, "no block rdd_9_9"),
        (f"{LOST}/stages/2?tasks_sort=colour", 400, "use one of id"),
        (f"{LOST}/jobs?from=nan", 400, "use a number"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(samples, path, status, cause):
    response = samples.get(path)
    assert (response.status_code, cause in response.text) == (status, True)


@pytest.mark.parametrize("query", ["from=5&to=5", "from=9&to=1", "from=1e300", "to=0"])
def test_any_zoom_can_be_drawn(samples, query):
    assert "Show all" in samples.get(f"{LOST}/jobs?{query}").text


def test_history_follows_a_log_from_its_first_job_to_its_end(tmp_path):
    script = Script().job(0)
    with history(tmp_path) as client:
        assert "No event log is here yet" in client.get("/").text
        (tmp_path / "app-1.inprogress").write_bytes(script.log())
        assert "Incomplete" in client.get("/history/app-1/jobs").text
        script.job(1).add(types.ApplicationEnd)
        (tmp_path / "app-1.inprogress").unlink()
        (tmp_path / "app-1").write_bytes(script.log())
        assert len(client.get("/api/v1/applications/app-1/jobs").json()) == 2
        assert "Finished" in client.get("/history/app-1/jobs").text


def test_two_attempts_of_an_application_are_kept_apart(tmp_path):
    for attempt in (1, 2):
        script = Script().job(attempt)
        start = json.dumps({"App Attempt ID": str(attempt), "App ID": ""})[1:-3].encode()
        (tmp_path / f"app-1_{attempt}").write_bytes(script.log().replace(b'"App ID":', start))
    with history(tmp_path) as client:
        assert len(client.get("/api/v1/applications/app-1").json()["attempts"]) == 2
        assert [job["jobId"] for job in client.get("/api/v1/applications/app-1/2/jobs").json()] == [2]


def test_the_command_serves_a_folder(tmp_path):
    shutil.copy(SAMPLES / "app-20261225085223-0000", tmp_path)
    program = "from emberline.cli.history import command; command()"
    with subprocess.Popen([sys.executable, "-c", program, tmp_path, "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            with client_of(re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline().decode())[0]) as client:
                assert "price-ratio" in client.get("/").text
        finally:
            server.terminate()


def test_the_command_refuses_a_missing_folder(tmp_path):
    result = CliRunner().invoke(command, [str(tmp_path / "nothing")])
    assert (result.exit_code, "does not exist" in result.output) == (1, True)
