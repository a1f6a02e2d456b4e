"""Prints what the web UI costs while nobody has opened it, and how long its pages take for a stage of 100,000 tasks.

python benchmarks/ui_costs.py
"""

import time
import urllib.request
from unittest.mock import Mock

from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.ui.buffer import EventBuffer
from emberline.ui.live import start_ui

from large_log import cluster_events, job_events

PAGES = (
    "/api/v1/applications",
    "/jobs",
    "/jobs/0",
    "/stages/0",
    "/stages/0?tasks_sort=-duration&tasks_page=900",
    "/stages/0/why",
    "/tasks/50000",
    "/storage",
    "/executors",
    "/doctor",
)


def unopened():
    began = time.perf_counter()
    start_ui(Settings({"spark.ui.port": "0"}), EventBus(), Mock()).stop()
    print(f"start and stop: {(time.perf_counter() - began) * 1e3:.2f} ms")
    for jobs, tasks in ((20_000, 2), (30, 10_000)):
        events = [event for job_id in range(jobs) for event in job_events(job_id, tasks)]
        buffer = EventBuffer(1000, 100_000)
        began = time.perf_counter()
        for event in events:
            buffer.append(event)
        each_ns = (time.perf_counter() - began) / len(events) * 1e9
        print(f"{jobs:,} jobs of {tasks:,} tasks: {each_ns:.0f} ns an event")


def pages():
    bus = EventBus()
    ui = start_ui(Settings({"spark.ui.port": "0"}), bus, Mock())
    for event in (*cluster_events(), *job_events(0, 100_000)):
        bus.publish(event)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    print("The first request starts the server and replays the buffer.")
    for page in PAGES:
        seconds = []
        for _ in range(2):
            began = time.perf_counter()
            size = len(opener.open(ui.url + page).read())
            seconds.append(time.perf_counter() - began)
        print(f"{page:48} {seconds[0]:6.2f} s, then {seconds[1]:5.2f} s {size / 1e3:6.0f} kB")
    ui.stop()


if __name__ == "__main__":
    unopened()
    pages()
