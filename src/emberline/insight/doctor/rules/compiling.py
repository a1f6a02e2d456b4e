"""Costly stages of Emberline's own that ran in Python, and what kept the compiler from them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.config.execution import COMPILE
from emberline.events.values import Execution
from emberline.insight.doctor.advice import Advice
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Stage, Task
from emberline.insight.wording import counted, duration, named

_ASSUMED_SAVING = 0.5  # of the tasks' CPU time. Reading and shuffling would not get quicker, and are not timed apart.
_SWITCHES = {f"{COMPILE.key} is never": COMPILE.key, "spark.emberline.inline is false": "spark.emberline.inline"}
_GAVE_UP = "the ops were compiled, until"
_LINE = re.compile(r"(.+?:\d+): ")


def not_compiled(case: Case) -> Iterator[Finding]:
    if not case.app.is_emberline:
        return
    held_up = [(task, run) for task in case.app.tasks.values() if (run := _held_up(task))]
    for obstacle, pairs in grouped(held_up, lambda pair: pair[1].blocker or pair[1].reason).items():
        by_stage = grouped((task for task, _ in pairs), lambda task: (task.stage_id, task.stage_attempt))
        costs = {key: _cost_s(case, case.app.stages[key], tasks) for key, tasks in by_stage.items()}
        if not case.matters(sum(costs.values()), share=0.1, at_least_s=1.0):
            continue
        stages = [case.app.stages[key] for key in sorted(costs, key=lambda key: -costs[key])]
        run, cpu_s = pairs[0][1], sum(task.metrics.cpu_s for task, _ in pairs)
        line = _LINE.match(run.blocker)
        yield case.finding(
            "not-compiled",
            f"{named('Stage', (stage.id for stage in stages))} ran {'partly ' * (run.engine == 'native')}in Python",
            sum(costs.values()),
            evidence=[
                f"In the way of the compiler: {obstacle}",
                f"{counted(len(pairs), 'task')} ran {run.ops}, and used {duration(cpu_s)} of CPU time.",
                f"Compiling is assumed to save {_ASSUMED_SAVING:.0%} of that.",
            ],
            advice=_clear_the_way(run),
            stages=stages,
            source=f"step at {line[1]}" if line else None,
        )


def _held_up(task: Task) -> Execution | None:
    """A run that was too small to be worth compiling is not held up."""
    runs = task.metrics.executions
    return next(
        (run for run in runs if run.blocker or run.reason in _SWITCHES or run.reason.startswith(_GAVE_UP)), None
    )


def _cost_s(case: Case, stage: Stage, tasks: list[Task]) -> float:
    """A task that waits, as on a service, would wait as long in native code."""
    busy_s = sum(min(task.metrics.cpu_s, task.metrics.run_s) for task in tasks)
    return _ASSUMED_SAVING * case.time.critical_s(stage) * min(1.0, busy_s / (stage.totals.run_s or 1))


def _clear_the_way(run: Execution) -> Advice:
    if key := _SWITCHES.get(run.reason):
        return Advice(f"Unset {key}.", {key: ""})
    if run.blocker:
        return Advice(
            "Rewrite that line without what it names, or move it into a later step of its own, so that the steps "
            "before it are compiled. rdd.explain() shows the result without running the job."
        )
    return Advice("Give the records one type and shape: convert or filter out the odd ones in an earlier step.")
