"""Drives a bare scheduler by hand, and validates it after every input."""

from itertools import count

from emberline.config.setting import Settings
from emberline.events import types as events
from emberline.events.values import (
    BlockStatus,
    CallSite,
    ExceptionFailure,
    FetchFailed,
    Level,
    Success,
    TaskKilled,
    TaskMetrics,
)
from emberline.scheduler import commands, inputs
from emberline.scheduler.core import Scheduler
from emberline.scheduler.graph import NarrowDependency, RddNode, ShuffleDependency
from emberline.shuffle.status import map_status

MEMORY = Level(use_disk=False, use_memory=True)
BOOM = ExceptionFailure("ValueError", "boom", 'File "app.py", line 7, in parse')
_ids = count()


def source(partitions, hosts=None, **fields):
    return RddNode(next(_ids), "source", CallSite("parallelize", "app.py", 1), partitions, source_hosts=hosts, **fields)


def narrow(*parents, partitions=None, parents_of=None, **fields):
    dependencies = tuple(NarrowDependency(parent, parents_of) for parent in parents)
    size = partitions or parents[0].num_partitions
    return RddNode(next(_ids), "map", CallSite("map", "app.py", 2), size, dependencies, **fields)


def shuffled(*parents, partitions=2, **fields):
    dependencies = tuple(ShuffleDependency(next(_ids), parent, partitions) for parent in parents)
    return RddNode(next(_ids), "shuffled", CallSite("groupBy", "app.py", 3), partitions, dependencies, **fields)


def shuffle_of(rdd):
    return rdd.dependencies[0].shuffle_id


class Rig:
    """An executor's name gives its host: `a1` and `a2` are on host `a`. Settings are given without `spark.`."""

    def __init__(self, executors="a1 b1", settings=None, *, max_failures=4, racks=None):
        values = {"network.timeout": "1000d"} | (settings or {})
        self.events, self.commands = [], []
        self.scheduler = Scheduler(
            Settings({f"spark.{key}": str(value) for key, value in values.items()}),
            self.events.append,
            max_task_failures=max_failures,
        )
        self.tracker, self.directory = self.scheduler.tracker, self.scheduler.directory
        self.now = 0.0
        self.racks = racks or {}
        self._job_ids = count()
        self._reducers = {}
        for name in executors.split():
            self.add(name)

    def send(self, happened):
        issued = self.scheduler.handle(happened, self.now)
        self.scheduler.validate()
        self.commands += issued
        return issued

    def wait(self, seconds):
        end = self.now + seconds
        while (deadline := self.scheduler.next_deadline) is not None and deadline <= end:
            self.now = deadline
            self.send(inputs.TimePassed())
        self.now = end

    def add(self, name, host=None, aliases=()):
        host = host or name[0]
        return self.send(inputs.ExecutorRegistered(name, host, 2**30, self.racks.get(host), aliases))

    def lose(self, executor, caused_by_app=True):
        return self.send(inputs.ExecutorLost(executor, "killed by SIGKILL", caused_by_app))

    def lose_host(self, host):
        return self.send(inputs.HostLost(host, "its agent is gone"))

    def cache(self, rdd, partition, executor, size=100):
        status = BlockStatus(f"rdd_{rdd.id}_{partition}", MEMORY, size, 0, "stored" if size else "evicted")
        return self.send(inputs.BlocksReported(executor, [status]))

    def cached(self, *executors, size=100):
        """An RDD with one partition on each of these executors."""
        rdd = source(len(executors), level=MEMORY)
        for partition, executor in enumerate(executors):
            self.cache(rdd, partition, executor, size)
        return rdd

    def submit(self, rdd, partitions=None, **properties):
        job_id, stack, seen = next(self._job_ids), [rdd], set()
        while stack:
            for dependency in stack.pop().dependencies:
                if isinstance(dependency, ShuffleDependency):
                    self._reducers[dependency.shuffle_id] = dependency.num_reducers
                if dependency.parent.id not in seen:
                    seen.add(dependency.parent.id)
                    stack.append(dependency.parent)
        names = {"pool": "spark.scheduler.pool", "group": "spark.jobGroup.id", "tags": "spark.job.tags"}
        wanted = range(rdd.num_partitions) if partitions is None else partitions
        site = CallSite("collect", "app.py", 9)
        self.send(inputs.JobSubmitted(job_id, rdd, wanted, site, {names[k]: v for k, v in properties.items()}))
        return job_id

    def cancel(self, by, target=None):
        return self.send(inputs.CancelRequested(by, target, "on request"))

    def succeed(self, task, *, sizes=None, updates=None, **metrics):
        """Map outputs are empty unless `sizes` says otherwise, so that reducers have no preference."""
        status = None
        if task.is_map:
            shuffle_id = next(c.shuffle_id for c in self.issued(commands.PrepareStage) if c.stage_id == task.stage_id)
            status = map_status(task.executor_id, task.host, task.id, sizes or [0] * self._reducers[shuffle_id])
        value = f"result of task {task.id}"
        return self.send(inputs.TaskEnded(task.id, Success(), TaskMetrics(**metrics), status, value, updates))

    def fail(self, task, reason=BOOM, updates=None):
        return self.send(inputs.TaskEnded(task.id, reason, accumulator_updates=updates))

    def fail_fetch(self, task, rdd, map_index=0, writer=None):
        """`task` cannot read one map output of the shuffle that `rdd` reads."""
        status = self.tracker.status(shuffle_of(rdd), map_index)
        writer = writer or (status and status.executor_id)
        return self.fail(task, FetchFailed(shuffle_of(rdd), map_index, task.partition, writer, "no such file"))

    def confirm_kills(self):
        for task in self.running():
            if task.id in self.killed():
                self.fail(task, TaskKilled("as ordered"))

    def finish_stage(self, stage_id):
        while tasks := self.running(stage_id):
            self.succeed(tasks[0])

    def finish_all(self):
        self.wait(0.25)
        while tasks := self.running():
            self.succeed(tasks[0])
            self.wait(0.25)

    def may_commit(self, task):
        return commands.AnswerCommit(task.id, task.executor_id, True) in self.send(inputs.CommitRequested(task.id))

    def issued(self, kind):
        return [command for command in self.commands if isinstance(command, kind)]

    def published(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def launched(self, stage_id=None):
        tasks = [command.task for command in self.issued(commands.LaunchTask)]
        return [task for task in tasks if stage_id in (None, task.stage_id)]

    def running(self, stage_id=None):
        ended = {event.task.id for event in self.published(events.TaskEnd)}
        return [task for task in self.launched(stage_id) if task.id not in ended]

    def on(self, executor):
        """The latest task running there, or None."""
        return next((task for task in reversed(self.running()) if task.executor_id == executor), None)

    def killed(self):
        return [command.task_id for command in self.issued(commands.KillTask)]

    def attempts(self):
        """Each stage attempt submitted so far, as (stage, attempt, tasks)."""
        return [(e.stage.id, e.stage.attempt, e.stage.num_tasks) for e in self.published(events.StageSubmitted)]

    def placement(self, task):
        return next(event.placement for event in self.published(events.TaskStart) if event.task.id == task.id)

    def end_reasons(self, task):
        return [type(event.reason) for event in self.published(events.TaskEnd) if event.task.id == task.id]

    def writers(self, rdd):
        return [status and status.executor_id for status in self.tracker.statuses(shuffle_of(rdd))]

    def merged(self):
        return [command.updates for command in self.issued(commands.MergeAccumulators)]

    def finished(self, job_id=0):
        return commands.FinishJob(job_id) in self.commands

    def error(self, job_id=0):
        return next((c.message for c in self.issued(commands.FailJob) if c.job_id == job_id), None)
