import io
import os
import sys

import pytest

from emberline.api.monitoring import progress, status
from emberline.api.monitoring.status import SparkStageInfo, StatusTracker
from emberline.config.setting import Settings
from emberline.events import types as events
from emberline.events import values
from emberline.events.bus import EventBus

SITE = values.CallSite("count", "app.py", 3)
PLACEMENT = values.Placement("no-preference", values.Locality.ANY)


def start_job(bus, job_id, stage_id, **properties):
    stage = events.StageInfo(stage_id, 0, SITE, 4, (), ())
    bus.publish(events.JobStart(0, job_id, (stage,), properties))
    bus.publish(events.StageSubmitted(0, stage, properties))
    return stage


def test_counts_follow_the_events():
    tracker = StatusTracker(bus := EventBus())
    bus.publish(events.ExecutorAdded(0, "1", "h", 100))
    stage = start_job(bus, 0, 5, **{"spark.jobGroup.id": "g"})
    for index, reason in enumerate([values.Success(), values.ExceptionFailure("E", ""), values.TaskKilled(""), None]):
        task = events.TaskInfo(index, 5, 0, index, index, 0, "1", "h", values.Locality.ANY, 0, False)
        bus.publish(events.TaskStart(0, task, PLACEMENT))
        if reason:
            bus.publish(events.TaskEnd(0, task, reason))
    bus.publish(
        events.BlockUpdated(0, "1", "h", values.BlockStatus("rdd_1_0", values.Level(False, True), 30, 0, "stored"))
    )
    assert tracker.getStageInfo(5) == (5, 0, "count at app.py:3", 4, 1, 1, 1)
    assert (tracker.getActiveJobsIds(), tracker.getActiveStageIds()) == ([0], [5])
    assert (tracker.getJobIdsForGroup("g"), tracker.getJobIdsForGroup()) == ([0], [])
    assert tracker.getExecutorInfos() == [("h", 0, 30, 1, 30, 0, 100, 0)]

    for event in (events.StageCompleted(0, stage), events.JobEnd(0, 0, "failed"), events.RddUnpersisted(0, 1)):
        bus.publish(event)
    assert (tracker.getJobInfo(0), tracker.getActiveStageIds()) == ((0, [5], "FAILED"), [])
    assert tracker.getExecutorInfos()[0].cacheSize == 0


def test_old_jobs_are_forgotten_but_not_a_stage_still_in_use(monkeypatch):
    monkeypatch.setattr(status, "RETAINED", 2)
    tracker = StatusTracker(bus := EventBus())
    for job_id, stage_id in enumerate([0, 1, 2, 0]):
        start_job(bus, job_id, stage_id)
        bus.publish(events.JobEnd(0, job_id))
    assert tracker.getJobIdsForGroup() == [3, 2]
    assert [stage_id for stage_id in range(3) if tracker.getStageInfo(stage_id)] == [0, 2]


@pytest.mark.parametrize("width", [0, 10, 40, 200])
def test_bars_fit_the_terminal(width):
    stage = SparkStageInfo(3, 0, "", 10, 2, 5, 0)
    assert len(progress.render([stage], width)) == width
    assert len(progress.render([stage] * 3, width)) <= width


def test_the_bar_is_drawn_on_a_terminal_and_wiped_when_the_job_ends(monkeypatch):
    monkeypatch.setattr(progress, "_REFRESH_S", 0.005)
    monkeypatch.setenv("TERM", "xterm")
    screen, device = os.openpty()
    with open(device, "w") as terminal, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        assert progress.start_progress(Settings({"spark.ui.showConsoleProgress": "false"}), EventBus()) is None
        bar = progress.start_progress(Settings(), bus := EventBus())
        stage = start_job(bus, 0, 7)
        assert b"[Stage 7:>" in shown.read(50)
        bus.publish(events.StageCompleted(0, stage))
        bus.publish(events.JobEnd(0, 0))
        print("result", file=terminal, flush=True)
        bar.stop()
        assert shown.readline().endswith(b"\r\x1b[Kresult\r\n")


def test_no_bar_goes_into_a_file(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert progress.start_progress(Settings(), EventBus()) is None
