"""Tasks that are far slower than their stage's others.

It is skew if the time follows the data, a slow host if it follows the executor, and a straggler if it follows neither.
"""

from __future__ import annotations

import statistics
from collections import defaultdict

from emberline.insight.doctor.case import Case, data_bytes, grouped
from emberline.insight.records import Stage, Task

SKEWED_BYTES, _SKEWED_TIME = 2.0, 2.0  # times the median
GLARING = 5.0
_SKEWED_TIME_ALONE = 5.0
_SLOW = 1.8  # times the same stage's tasks on other executors
_NOISE_S = 0.05
_LONG_EXCESS_S, _LONG_STRAGGLER = 30.0, 3.0
_COLD_START_S = 10.0


def succeeded(stage: Stage) -> list[Task]:
    return [task for task in stage.tasks if task.succeeded]


def medians(tasks: list[Task]) -> tuple[float, float]:
    """Of bytes and of run time. The low median, so that one task of two can stand out."""
    return statistics.median_low(map(data_bytes, tasks)), statistics.median_low(task.metrics.run_s for task in tasks)


def heavy_tasks(case: Case, stage: Stage) -> list[Task]:
    tasks = succeeded(stage)
    if len(tasks) < 2:
        return []
    usual_bytes, usual_s = medians(tasks)
    slow = (task for task in tasks if task.metrics.run_s > _SKEWED_TIME * usual_s)
    # A cold task is slow anyway, so its bytes have to make the whole case.
    return [t for t in slow if data_bytes(t) > (GLARING if t.id in case.cold else SKEWED_BYTES) * usual_bytes]


def long_tasks(case: Case, stage: Stage, slow_ids: set[str]) -> list[Task]:
    """Tasks far longer than their peers, on no more data, for no reason that another rule knows."""
    tasks = succeeded(stage)
    if len(tasks) < 4 or any("Union" in case.app.rdds[rdd_id].name for rdd_id in stage.rdd_ids):
        return []
    long, overall_s = [], statistics.median_low(map(held_s, tasks))
    # An Emberline executor starts in no time, so its first task counts like any other.
    for is_cold, peers in grouped(tasks, lambda task: task.id in case.cold and not case.app.is_emberline).items():
        usual_s = statistics.median_low(map(held_s, peers)) if len(peers) >= 3 else overall_s
        limit_s = min(_SKEWED_TIME_ALONE * usual_s, max(_LONG_STRAGGLER * usual_s, usual_s + _LONG_EXCESS_S))
        long += [task for task in peers if held_s(task) > limit_s + is_cold * _COLD_START_S]
    heavy = {task.id for task in heavy_tasks(case, stage)} if long else set()
    return [t for t in long if t.executor_id not in slow_ids and t.id not in case.cache_misses and t.id not in heavy]


def held_s(task: Task) -> float:
    """Without compiling, which falls on whichever task is an executor's first."""
    metrics = task.metrics
    return metrics.deserialize_s + metrics.run_s - sum(each.compile_s for each in metrics.executions)


def is_computing(task: Task) -> bool:
    return task.metrics.cpu_s > 0.5 * held_s(task)


def slow_executors(case: Case) -> dict[str, list[tuple[Task, float]]]:
    """For each executor that is slow at nearly all it does: its tasks, each with the time that it takes elsewhere."""
    compared: dict[str, list[tuple[Task, float]]] = defaultdict(list)
    for stage in case.stages:
        tasks = [task for task in succeeded(stage) if task.id not in case.cold and task.id not in case.cache_misses]
        if len({task.executor_id for task in tasks}) < 2:
            continue
        limit = 1.5 * medians(tasks)[0]
        by_executor = grouped((task for task in tasks if data_bytes(task) <= limit), lambda task: task.executor_id)
        usual_s = statistics.median_low(medians(own)[1] for own in by_executor.values())
        if len(by_executor) > 1:
            for executor_id, own in by_executor.items():
                compared[executor_id] += [(task, max(usual_s, 0.001)) for task in own]
    return {executor_id: pairs for executor_id, pairs in compared.items() if _is_slow(pairs)}


def _is_slow(pairs: list[tuple[Task, float]]) -> bool:
    """Tasks too short to show a slowdown have no say. The fewer tasks, the clearer the gap has to be."""
    ratios = [task.metrics.run_s / usual_s for task, usual_s in pairs if task.metrics.run_s > 2 * _NOISE_S]
    slow = [ratio for ratio in ratios if ratio >= _SLOW]
    return len(slow) >= 0.75 * len(ratios) and (len(slow) >= 3 or (len(slow) == 2 and min(slow) >= 2 * _SLOW))
