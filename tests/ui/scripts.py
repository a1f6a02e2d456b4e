"""Hand-made runs, as the events that an application would publish."""

from pathlib import Path

from emberline.events import types, values
from emberline.events.spark_json import encode_line, to_spark
from emberline.insight.status.store import StatusStore

SAMPLES = Path(__file__).parents[1] / "data" / "eventlogs"
SAMPLE_LOGS = sorted(path for path in SAMPLES.iterdir() if path.name != "truth.json")
MEMORY = values.Level(use_disk=False, use_memory=True)


class Script:
    """Each call adds events, a little later than the last."""

    def __init__(self, name="scripted", properties=None, host="host-1"):
        self.now = 1_800_000_000.0
        self.host = host
        self.events = [types.ApplicationStart(self.now, "app-1", name, "tester", properties or {})]
        self._task_ids = iter(range(10**9))
        for executor_id in "12":
            self.add(types.ExecutorAdded, executor_id, host, 10_000)

    def add(self, kind, *fields, **named):
        self.now += 0.01
        self.events.append(kind(self.now, *fields, **named))

    def stage(self, stage_id, tasks=2, *, parents=(), cached=False, file="/app/job.py", rdd_name="rows", attempt=0):
        site = values.CallSite("count", file, 7)
        rdd = types.RddInfo(stage_id, rdd_name, tasks, MEMORY if cached else None, (), site)
        return types.StageInfo(stage_id, attempt, site, tasks, (rdd,), parents)

    def begin(self, job_id, *stages, properties=None):
        """Starts a job, and its last stage."""
        self.add(types.JobStart, job_id, stages, properties or {})
        self.add(types.StageSubmitted, stages[-1], properties or {})

    def launch(self, stage, index, executor_id=None):
        level, executor_id = values.Locality.NO_PREF, executor_id or str(1 + index % 2)
        where = (executor_id, self.host, level, self.now + 0.01)
        task = types.TaskInfo(next(self._task_ids), stage.id, stage.attempt, index, index, 0, *where, is_map=False)
        self.add(types.TaskStart, task, values.Placement("no-preference", level))
        return task

    def finish(self, task, reason=None):
        self.add(types.TaskEnd, task, reason or values.Success(), values.TaskMetrics(run_s=0.005, result_bytes=100))

    def fail(self, job_id, error="ValueError: no"):
        stage = self.stage(job_id, 1, file=f"/app/job{job_id}.py")
        self.begin(job_id, stage)
        self.finish(self.launch(stage, 0), values.ExceptionFailure(error.partition(":")[0], error))
        self.end(job_id, stage, error)
        return self

    def end(self, job_id, stage, error=None):
        self.add(types.StageCompleted, stage, error)
        self.add(types.JobEnd, job_id, error)

    def job(self, job_id, tasks=2, **stage_options):
        stage = self.stage(job_id, tasks, **stage_options)
        self.begin(job_id, stage)
        for index in range(tasks):
            self.finish(self.launch(stage, index))
        self.end(job_id, stage)
        return self

    def block(self, name, executor_id="1", memory=100, disk=0, cause="stored", **named):
        self.add(
            types.BlockUpdated, executor_id, self.host, values.BlockStatus(name, MEMORY, memory, disk, cause, **named)
        )

    def app(self):
        store = StatusStore()
        for event in self.events:
            store.feed_event(event)
        return store.app

    def log(self):
        return b"".join(encode_line(line) for event in self.events for line in to_spark(event))
