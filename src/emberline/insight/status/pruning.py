"""Bounds the memory of a store that is fed for ever. Totals and counts stay; the records behind them go."""

from __future__ import annotations

import itertools

from emberline.events.retention import Retention
from emberline.insight.records import Application

_SLACK = 1.1  # forgetting walks every record, so it waits until there is a fair amount to forget
_HISTORY_PER_BLOCK = 64
_RARE_EVENTS = 1000


def forget_old(app: Application, retention: Retention, tasks: int) -> bool:
    """Keeps the retained jobs, about that many finished tasks, and all that is cached. True if anything went."""
    before = _size(app)
    if len(app.jobs) > retention.limit * _SLACK:
        _forget_jobs(app, retention)
    if len(app.tasks) > tasks * _SLACK:
        _forget_tasks(app, tasks)
    if _size(app) < before or len(app.blocks) > tasks * _SLACK:
        _forget_blocks(app, keep_gone=tasks // 2)
    del app.trace[:-tasks], app.host_mismatches[:-_RARE_EVENTS], app.exclusions[:-_RARE_EVENTS]
    return _size(app) < before


def _size(app: Application) -> int:
    return len(app.jobs) + len(app.tasks) + len(app.blocks)


def _forget_jobs(app: Application, retention: Retention) -> None:
    for job_id in app.jobs.keys() - retention.jobs.keys():
        del app.jobs[job_id]
    for stage_id, attempts in list(app.stages_by_id.items()):
        if stage_id not in retention.stages and not any(stage.tally.active for stage in attempts):
            for stage in app.stages_by_id.pop(stage_id):
                del app.stages[stage.key]
                for task in stage.tasks:
                    del app.tasks[task.id]
    for stage in app.stages.values():
        stage.job_ids = [job_id for job_id in stage.job_ids if job_id in app.jobs]
    app.trace = [step for step in app.trace if step.job_id is None or step.job_id in app.jobs]


def _forget_tasks(app: Application, keep: int) -> None:
    old = [task for task in app.tasks.values() if task.finished is not None][:-keep]
    for task in old:
        del app.tasks[task.id]
    for key in {(task.stage_id, task.stage_attempt) for task in old}:
        stage = app.stages[key]
        stage.tasks = [task for task in stage.tasks if task.id in app.tasks]


def _forget_blocks(app: Application, keep_gone: int) -> None:
    oldest = next(iter(app.jobs.values())).submitted if app.jobs else app.last_time
    gone = [block for block in app.blocks.values() if not block.holders]
    for index, block in enumerate(gone):
        if index < len(gone) - keep_gone or block.history[-1].time < oldest:
            del app.blocks[block.name]
    for block in app.blocks.values():
        del block.history[:-_HISTORY_PER_BLOCK]
    of_stages = itertools.chain.from_iterable(stage.rdd_ids for stage in app.stages.values())
    for rdd_id in app.rdds.keys() - {rdd_id for rdd_id, _, _ in app.rdd_blocks()} - set(of_stages):
        del app.rdds[rdd_id]
