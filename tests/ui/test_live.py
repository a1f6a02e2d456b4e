import gc
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from enum import Enum
from urllib.parse import urlsplit

import pytest

from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.events import types
from emberline.events.bus import EventBus
from emberline.ui.buffer import EventBuffer
from emberline.ui.live import start_ui
from tests.ui.scripts import Script
from tests.ui.servers import client_of, live
from tests.waiting import wait_until

API = "/api/v1/applications/app-1"


def start(**settings):
    return start_ui(Settings({f"spark.ui.{key}": value for key, value in settings.items()}), EventBus(), None)


def test_it_can_be_switched_off():
    assert start(enabled="false") is None


def test_an_unopened_ui_imports_nothing_heavy():
    program = (
        "import sys; from emberline.ui.live import *; "
        "start_ui(Settings({'spark.ui.port': '0'}), EventBus(), None).stop(); "
        "print(*{'asyncio', 'starlette', 'uvicorn', 'jinja2', 'emberline.insight'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_it_takes_a_later_port_when_its_own_is_busy():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ui = start(port=str(port))
        ui.stop()
    assert urlsplit(ui.url).hostname == "127.0.0.1"
    assert 0 < urlsplit(ui.url).port - port <= 16


@pytest.mark.parametrize("opened", [False, True])
def test_stopping_frees_the_port(opened):
    ui = start(port="0")
    with client_of(ui.url) as client:
        assert not opened or client.get("/jobs").status_code == 200
        ui.stop()
    ui.stop()
    socket.create_server(("127.0.0.1", urlsplit(ui.url).port)).close()


@pytest.mark.parametrize("setting", [{"port": "70000"}, {"retainedJobs": "0"}, {"killEnabled": "maybe"}])
def test_bad_settings_are_refused_at_the_start(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        start(**setting)


def test_an_unopened_ui_holds_little_and_no_more_as_jobs_go_by():
    script, buffer, held = Script(), EventBuffer(retained_jobs=1000, retained_tasks=100_000), []
    for job_id in range(5000):
        script.job(job_id, tasks=4)
        script.block(f"broadcast_{job_id}_piece0")
        script.block(f"broadcast_{job_id}_piece0", memory=0, cause="removed")
        for event in script.events:
            buffer.append(event)
        script.events.clear()
        if job_id % 250 == 0:
            held.append(objects_and_bytes(buffer))
    assert max(objects for objects, _ in held) < 10_000  # a thousand such jobs are over 30,000
    assert max(size for _, size in held) < 1_500_000


def objects_and_bytes(root):
    seen, waiting = {}, [root]
    while waiting:
        found = waiting.pop()
        if id(found) not in seen and not isinstance(found, (type, Enum)):
            seen[id(found)] = sys.getsizeof(found)
            waiting += gc.get_referents(found)
    return len(seen), sum(seen.values())


def test_a_job_that_outlasts_many_others_is_shown_whole():
    script = Script()
    stage = script.stage(0, tasks=2)
    script.begin(0, stage)
    script.launch(stage, 0)
    for job_id in range(1, 600):
        script.job(job_id)
    with live(script, {"spark.ui.retainedJobs": "200"}) as client:
        jobs = client.get(f"{API}/jobs").json()
        assert (jobs[-1]["jobId"], jobs[-1]["status"], jobs[-1]["numActiveTasks"]) == (0, "RUNNING", 1)
        assert len(jobs) >= 201
        assert all(job["numCompletedTasks"] == job["numTasks"] for job in jobs[:-1])


def test_a_late_visitor_sees_the_recent_jobs_and_the_present_state():
    script = Script().job(0, cached=True, rdd_name="lookup")
    script.block("rdd_0_0")
    script.block("rdd_0_1", "2")
    script.block("rdd_0_1", "2", memory=0, cause="evicted")
    script.begin(1, script.stage(1))
    for job_id in range(2, 1000):
        script.job(job_id)
    with live(script, {"spark.ui.retainedJobs": "3"}) as client:
        assert [job["jobId"] for job in client.get(f"{API}/jobs").json()] == [999, 998, 997, 1]
        [rdd] = client.get(f"{API}/storage/rdd").json()
        assert (rdd["name"], rdd["numCachedPartitions"]) == ("lookup", 1)
        assert len(client.get(f"{API}/executors").json()) == 2
        assert "no longer kept" in client.get("/jobs").text


def test_progress_adds_up_after_a_large_stage_loses_its_first_tasks():
    with live(Script().job(0, tasks=5000), {"spark.ui.retainedTasks": "100"}) as client:
        stage = client.get(f"{API}/stages/0/0").json()
        assert (stage["numCompleteTasks"], stage["numCompletedIndices"], len(stage["tasks"])) == (5000, 5000, 100)
        assert "5,000 / 5,000" in client.get("/jobs").text


def test_a_poll_is_empty_until_something_happens():
    script = Script().job(0)
    with live(script) as client:
        version = client.get("/executors").text.split('data-version="')[1].split('"')[0]
        assert client.get("/executors", headers={"Emberline-Version": version}).status_code == 204
        client.bus.publish(types.ExecutorAdded(script.now, "3", "newcomer", 1))
        assert "newcomer" in client.get("/executors", headers={"Emberline-Version": version}).text


def test_the_newest_pages_of_a_client_are_answered_when_the_application_ends():
    script = Script().job(0)
    with ThreadPoolExecutor(5) as pool:
        with live(script) as client:
            url = str(client.base_url.join("/jobs"))
            waiting = [pool.submit(watch, url) for _ in range(5)]
            assert next(as_completed(waiting)).result().status_code == 204
            client.bus.publish(types.ApplicationEnd(script.now))
        assert sum("The application has ended" in answer.result().text for answer in waiting) == 4


def watch(url):
    with client_of(url) as client:
        return client.get(url, headers={"Emberline-Await-End": "1"})


def test_the_timeline_of_a_running_task_grows_with_no_new_event():
    script = Script()
    script.now = time.time() - 1
    stage = script.stage(0)
    script.begin(0, stage)
    script.launch(stage, 0)
    with live(script) as client:

        def drawn_s():
            return float(re.search(r'data-length="([^"]+)"', client.get("/stages/0").text)[1])

        first = drawn_s()
        assert wait_until(lambda: drawn_s() > first)


def test_a_running_stage_says_why_its_other_tasks_wait():
    script = Script()
    stage = script.stage(0, tasks=4)
    script.begin(0, stage)
    script.launch(stage, 1)
    with live(script) as client:
        client.controls.waiting_tasks.return_value = dict.fromkeys((0, 2, 3), "No core is free.")
        page = client.get("/stages/0").text
        assert "Partitions 0, 2, 3" in page
        assert "No core is free." in page
        assert "It is not waiting." in client.get("/stages/0?partition=1").text
