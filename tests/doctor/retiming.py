"""Runs a program whose tasks declare how long they take, and reads its log as if they had taken that long.

What ran where, and all that it read and stored, is the engine's own. Only the clock is replaced.
"""

import itertools
import json
from collections import defaultdict
from pathlib import Path

from emberline import TaskContext
from emberline.insight import load
from tests.cluster.harness import first_time
from tests.doctor.live import logged_context
from tests.waiting import wait_until

STEP_S = 0.001
PLAIN_LOG = {"spark.eventLog.compress": "false", "spark.eventLog.rolling.enabled": "false"}


def spend(seconds):
    task = TaskContext.get()
    with Path(task.getLocalProperty("folder"), f"spent-{task.taskAttemptId()}").open("a") as file:
        print(seconds, file=file)


def in_pairs(records):
    """Tasks go on two at a time, so two executors get equal shares, as they would of long tasks."""
    task = TaskContext.get()
    folder, prefix = Path(task.getLocalProperty("folder")), f"arrived-{task.stageId()}-"
    turn = next(turn for turn in itertools.count() if first_time(folder, f"{prefix}{turn}"))
    wait_until((folder / f"{prefix}{turn ^ 1}").exists)
    return records


def run_retimed(folder, program, master="local[2]", settings=None):
    with logged_context(folder / "logs", master, PLAIN_LOG | (settings or {})) as sc:
        sc.setLocalProperty("folder", str(folder))
        program(sc)
    [log] = (folder / "logs").iterdir()
    spent = {int(path.name[6:]): sum(map(float, path.read_text().split())) for path in folder.glob("spent-*")}
    if spent:
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        retime(lines, spent)
        log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return load(log)


def retime(lines, spent):
    """Each executor runs its tasks back to back, and everything else happens once the work before it is done."""
    latest = lines[0]["Emberline"]["time"]
    free_at, submitted = defaultdict(float), {}
    for line in lines:
        extra = line["Emberline"]
        if task := line.get("Task Info"):
            executor = task["Executor ID"]
            if line["Event"] == "SparkListenerTaskStart":
                free_at[executor] = max(free_at[executor], submitted[line["Stage ID"]])
            elif line["Event"] == "SparkListenerTaskEnd":
                seconds = spent.get(task["Task ID"], STEP_S)
                extra.update(launched=free_at[executor], run_s=seconds, deserialize_s=0)
                for read in extra["block_reads"]:
                    read["seconds"] = seconds if read["source"] == "computed" else STEP_S
                free_at[executor] += seconds
            extra["time"] = free_at[executor]
            latest = max(latest, free_at[executor])
        else:
            extra["time"] = latest = latest + STEP_S
            if stage := line.get("Stage Info"):
                stage["Emberline"]["submitted"] = submitted.setdefault(stage["Stage ID"], latest)
