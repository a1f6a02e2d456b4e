"""One small application that uses every event, every end reason and every block cause."""

from emberline.config.setting import Settings
from emberline.events import types, values
from emberline.events.bus import EventBus
from emberline.events.log import start_event_log
from emberline.events.values import BlockRead, BlockStatus, CallSite, Level, Locality, Place, Placement, TaskMetrics

APP_ID = "app-20260101000000-0000"
T0 = 1_767_225_600.0
MEMORY = Level(use_disk=False, use_memory=True)
FAILURES = (
    values.ExceptionFailure("KeyError", "'x'", "File \"/app/job.py\", line 4, in parse\nKeyError: 'x'"),
    values.FetchFailed(0, 1, 0, "1", "gone"),
    values.FetchFailed(0, -1, 0, None, "unknown"),
    values.ExecutorLostFailure("1", False, "killed by SIGKILL"),
    values.TaskKilled("cancelled"),
    values.CommitDenied(),
    values.ResultLost(),
)
MOVED = Placement(
    "moving-is-cheaper", Locality.ANY, (Place("::1", "1"),), "cache", "rdd_1_0", 100, 0.5, 0.25, 2, 0.1, (1,)
)


def _task(task_id, stage, partition, attempt=0, locality=Locality.NO_PREF):
    launched = T0 + 2.000125 + task_id
    return types.TaskInfo(
        task_id, stage.id, 0, partition, partition, attempt, "0", "alpha", locality, launched, stage.id == 0
    )


def _block(time, name, size, cause, evicted_by=None):
    return types.BlockUpdated(time, "0", "alpha", BlockStatus(name, MEMORY, size, 0, cause, evicted_by, 0))


def story(properties=None):
    pairs = types.RddInfo(1, "pairs", 2, MEMORY, (), CallSite("map", "/app/job.py", 5))
    sums = types.RddInfo(2, "sums", 1, None, (1,), CallSite("reduceByKey", "/app/job.py", 6))
    first = types.StageInfo(0, 0, sums.call_site, 2, (pairs,), (), 0, T0 + 1)
    last = types.StageInfo(1, 0, CallSite("collect", "/app/job.py", 7), 1, (sums,), (0,), None, T0 + 4)
    yield types.ApplicationStart(T0, APP_ID, "story ✓", "someone", properties or {"spark.master": "local[2]"})
    yield types.ExecutorAdded(T0, "0", "alpha", 1000, "rack-1")
    yield types.ExecutorAdded(T0, "1", "::1", 1000)
    yield types.JobStart(T0 + 1, 0, (first, last), properties or {})
    yield types.TraceStep(T0 + 1, "submit", "two stages", "driver", "MainThread", "cluster/driver.py:1", 0)
    yield types.StageSubmitted(T0 + 1, first, properties or {})
    yield types.HostMismatch(T0 + 1, "alpha.example", ("alpha",), 0)
    for partition in range(2):
        task = _task(partition, first, partition)
        read = BlockRead(f"rdd_1_{partition}", "computed", 100, 0.25)
        yield types.TaskStart(task.launched, task, Placement("no-preference", Locality.ANY))
        yield _block(task.launched + 0.25, read.block, 100, "stored")
        metrics = TaskMetrics(run_s=0.4, shuffle_write_bytes=70, block_reads=[read])
        yield types.TaskEnd(task.launched + 0.5, task, values.Success(), metrics)
    yield _block(T0 + 3.6, "rdd_1_0", 0, "evicted", "execution")
    yield _block(T0 + 3.7, "rdd_1_0", 0, "did-not-fit")
    yield types.StageCompleted(T0 + 4, first)
    yield types.StageSubmitted(T0 + 4, last, {})
    for attempt, reason in enumerate((*FAILURES, values.Success())):
        task = _task(2 + attempt, last, 0, attempt, Locality.ANY)
        yield types.TaskStart(task.launched, task, MOVED)
        if reason == values.Success():
            yield types.TaskGettingResult(task.launched + 0.25, task)
            metrics = TaskMetrics(run_s=0.2, shuffle_local_bytes=140, result_bytes=2_000_000)
            yield types.TaskEnd(task.launched + 0.5, task, reason, metrics, task.launched + 0.25)
        else:
            yield types.TaskEnd(task.launched + 0.5, task, reason)
    yield types.ExecutorExcluded(T0 + 12, "1", 2, (1, 0))
    yield types.ExecutorExcluded(T0 + 12, "1", 2)
    yield types.ExecutorRemoved(T0 + 12, "1", "::1", "killed by SIGKILL", ("rdd_9_9",), 3)
    yield types.StageCompleted(T0 + 12, last)
    yield types.JobEnd(T0 + 12, 0)
    yield types.RddUnpersisted(T0 + 13, 2)
    yield types.ApplicationEnd(T0 + 14)


def start(folder, app_id=APP_ID, **options):
    """A bus and its log's writer. `rolling_enabled="false"` stands for spark.eventLog.rolling.enabled."""
    settings = {f"spark.eventLog.{key.replace('_', '.')}": value for key, value in options.items()}
    bus = EventBus()
    settings |= {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(folder)}
    return bus, start_event_log(Settings(settings), bus, app_id)


def write(folder, events, **options):
    """Log the events, and return the log's path."""
    bus, writer = start(folder, **options)
    for event in events:
        bus.publish(event)
    writer.close()
    return writer.path
