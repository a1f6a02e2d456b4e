"""A folder of logs in which something went wrong, or of clusters too large to record."""

import os
import re
import shutil

from emberline.events import types, values
from tests.ui.scripts import SAMPLES, Script


def write(folder):
    for name in ("app-20261225085223-0000", "app-20261225085939-0000"):  # a failed job, and a lost executor
        shutil.copy(SAMPLES / name, folder)
    for make in (two_failures, many_cores, many_executors, lost_outputs, sparse, cached):
        script = Script(make.__name__)
        edit = make(script) or (lambda log: log)
        script.add(types.ApplicationEnd)
        (folder / make.__name__).write_bytes(edit(script.log()).replace(b'"app-1"', b'"%s"' % make.__name__.encode()))
    os.mkfifo(folder / "pipe")
    (folder / "eventlog_v2_piped").mkdir()
    os.mkfifo(folder / "eventlog_v2_piped" / "events_1_piped")


def two_failures(script):
    script.fail(0, "KeyError: 'first'").fail(1, "OSError: second").job(2)


def _all_at_once(script, executor_ids, **options):
    script.begin(0, stage := script.stage(0, len(executor_ids), **options))
    for task in [script.launch(stage, index, executor_id) for index, executor_id in enumerate(executor_ids)]:
        script.finish(task)
    script.end(0, stage)


def many_cores(script):
    _all_at_once(script, ["1", "2"] * 64)
    return lambda log: log.replace(b'"Total Cores":1', b'"Total Cores":64')


def many_executors(script):
    names = [str(number) for number in range(1, 121)]
    for name in names[2:]:
        script.add(types.ExecutorAdded, name, f"host-{name}", 10_000)
    _all_at_once(script, names, cached=True)
    for index, name in enumerate(names):
        script.block(f"rdd_0_{index}", name)


def lost_outputs(script):
    """Three attempts fail, and fifty that had succeeded lose their output."""
    script.begin(0, stage := script.stage(0, 50))
    done = [script.launch(stage, index, "1") for index in range(50)]
    for task in done:
        script.finish(task)
    for index in range(3):
        script.finish(script.launch(stage, index, "2"), values.ExceptionFailure("OSError", "OSError: full"))
    script.add(types.ExecutorRemoved, "1", script.host, "It was killed by SIGKILL.")
    for task in done:
        script.finish(task, values.Resubmitted())
        script.finish(script.launch(stage, task.index, "2"))
    script.end(0, stage)


def sparse(script):
    """The log has no GC time and no input, and nothing at all for the second job's task."""
    script.job(0, cached=True)
    script.begin(1, stage := script.stage(1, 1))
    script.add(types.TaskEnd, script.launch(stage, 0), values.Success())
    script.end(1, stage)
    return lambda log: re.sub(rb'"JVM GC Time":0,|"Input Metrics":\{.*?\},', b"", log)


def cached(script):
    script.job(0, tasks=5, cached=True)
    for index in range(4):
        script.block(f"rdd_0_{index}")
    script.block("rdd_0_2", memory=0, disk=60, cause="evicted", evicted_by="execution")
    script.block("rdd_0_3", memory=0, cause="evicted", evicted_by="rdd_0_1")
