"""Runs one workload in a process tree of its own, and watches that tree's memory."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count

import psutil

_SAMPLE_S = 0.05
_RARE_SAMPLE_S = 2
_SAMPLES_PER_SCAN = 10  # reading a known process's size is cheap; finding new processes reads the whole table
_TIMEOUT_S = 900
_EXIT_S = 10


class WorkloadFailed(Exception):
    pass


def run_workload(command, environment, memory=True):
    """The workload's own time and answer and, with `memory`, the peak of its processes' summed resident memory."""
    with _fresh_start(environment) as (variables, output, errors):
        root = psutil.Popen(command, env=variables, stdout=output, stderr=errors)
        tree = {root.pid: root}
        try:
            peak_bytes = _watch(root, tree, _SAMPLE_S if memory else _RARE_SAMPLE_S)
        finally:
            _wait_for_all(list(tree.values()))
        output.seek(0)
        errors.seek(0)
        lines = [line for line in output if line.startswith('{"name"')]
        if root.returncode or not lines:
            raise WorkloadFailed(f"exit status {root.returncode}\n{errors.read()[-3000:]}")
    result = json.loads(lines[-1])
    return {"seconds": result["seconds"], "answer": result["answer"]} | (
        {"peak_mb": round(peak_bytes / 2**20)} if memory else {}
    )


def run_short_workload(command, environment):
    """Sampling would take a share of the cores from a job this short, so one run gives the time, another the memory."""
    timed = run_workload(command, environment, memory=False)
    return timed | {"peak_mb": run_workload(command, environment)["peak_mb"]}


def run_whole_process(command, environment, repeat):
    """The best time from launch to exit. Nothing is sampled meanwhile."""
    times = []
    for _ in range(repeat):
        with _fresh_start(environment) as (variables, output, errors):
            start = time.perf_counter()
            status = subprocess.call(command, env=variables, stdout=output, stderr=errors)
            times.append(time.perf_counter() - start)
            output.seek(0)
            errors.seek(0)
            if status:
                raise WorkloadFailed(f"exit status {status}\n{errors.read()[-3000:]}")
            answer = output.read().strip()
        time.sleep(min(times[-1], 1))  # a JVM outlives its driver for a moment
    return {"seconds": round(min(times), 5), "answer": answer}


@contextmanager
def _fresh_start(environment):
    """Environment variables that name an empty kernel cache, and files for the output and the errors.

    A pipe would stay open until the last child had gone, and that wait is not the user's.
    """
    with (
        tempfile.TemporaryDirectory() as cache,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        yield os.environ | environment | {"XDG_CACHE_HOME": cache}, output, errors


def _watch(root, tree, sample_s):
    peak_bytes, deadline = 0, time.monotonic() + _TIMEOUT_S
    for sample in count():
        if root.poll() is not None:
            break
        if time.monotonic() > deadline:
            raise WorkloadFailed(f"still running after {_TIMEOUT_S} s")
        if sample < 2 * _SAMPLES_PER_SCAN or sample % _SAMPLES_PER_SCAN == 0:
            with suppress(psutil.Error):
                tree.update({child.pid: child for child in root.children(recursive=True)})
        peak_bytes = max(peak_bytes, sum(map(_resident_bytes, tree.values())))
        with suppress(subprocess.TimeoutExpired):
            root.communicate(timeout=sample_s)
    return peak_bytes


def _resident_bytes(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _wait_for_all(processes):
    """Stragglers would take time from the next workload."""
    deadline = time.monotonic() + _EXIT_S
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(_SAMPLE_S)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
