"""Why a stage ran, or did not, and how its tasks were placed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from emberline.insight.analysis.cache_reads import cache_reads
from emberline.insight.analysis.outcomes import Outcomes
from emberline.insight.analysis.slots import Slots
from emberline.insight.analysis.summaries import execution_totals
from emberline.insight.records import Application, Stage
from emberline.insight.why.explanation import RECOMPUTED_BECAUSE, Explanation, describe_execution
from emberline.insight.wording import counted, duration, levels, listed, named, no_such

_REASONS = {
    "preferred": "got a preferred place",
    "no-preference": "had no preference",
    "moving-is-cheaper": "moved because that was cheaper than waiting",
    "wait-expired": "moved when the locality wait ran out",
    "preferred-unavailable": "had no usable executor at a preferred place",
    "speculative": "ran as speculative copies",
}
_ORIGINS = {
    "cache": "cached blocks",
    "checkpoint": "a checkpoint",
    "source": "input splits",
    "shuffle": "shuffle output",
}
_OUTCOMES = {
    "local": "read in place",
    "disk": "read from disk",
    "remote": "fetched from another executor",
    "first": "computed for the first time",
} | {outcome: f"computed again because {cause}" for outcome, cause in RECOMPUTED_BECAUSE.items()}


def explain_stage(app: Application, stage_id: int) -> Explanation:
    attempts = app.attempts(stage_id)
    if not attempts:
        raise no_such("stage", stage_id, {key[0] for key in app.stages})
    lines = [line for stage in attempts for line in _attempt(app, stage, is_only=len(attempts) == 1)]
    return Explanation.of(f"Stage {stage_id} ({attempts[0].name}), of {named('job', attempts[0].job_ids)}", lines)


def _attempt(app: Application, stage: Stage, *, is_only: bool) -> Iterator[str]:
    who = "It" if is_only else f"Attempt {stage.attempt}"
    outcome = Outcomes(app).of_stage(stage)
    if outcome == "NOT RUN":
        yield f"{who} was not run: its job failed, or was cancelled, before its turn."
        return
    if outcome == "SKIPPED":
        yield (
            f"{who} was skipped: the job did not need it. "
            "That happens when its shuffle output is still there, or what follows it is cached."
        )
        return
    if not stage.tasks:
        after = f" It follows {named('stage', stage.parent_ids)}." if stage.parent_ids else ""
        yield f"{who} has launched no task.{after}"
        return
    took = duration((stage.completed or app.last_time) - (stage.submitted or stage.tasks[0].launched))
    yield f"{who} ran {counted(len(stage.tasks), 'task')} in {took}: {levels(task.locality for task in stage.tasks)}."
    executors = Counter(task.executor_id for task in stage.tasks)
    yield f"By executor: {listed((f'{count:,} on {name}' for name, count in executors.most_common()), limit=8)}."
    yield from _placements(stage)
    if idle_s := sum((end - start) * slots for start, end, slots in Slots(app).idle_while_pending(stage)):
        yield f"While it had tasks to start, {duration(idle_s)} of core time went unused."
    reads = cache_reads(app, stage)
    if reads:
        outcomes = Counter(_OUTCOMES[read.outcome] for read in reads)
        yield f"Cached partitions: {listed(f'{count:,} {outcome}' for outcome, count in outcomes.most_common())}."
    if misses := [read for read in reads if read.outcome not in ("local", "first")]:
        worst = max(misses, key=lambda read: read.seconds)
        yield (
            f"The misses cost {duration(sum(read.seconds for read in misses))} of task time, "
            f"and task {worst.task.id} paid the most."
        )
    for total in execution_totals(stage.tasks):
        yield from describe_execution(counted(total.tasks, "task"), total)
    if stage.failure:
        yield f"{who} {'was stopped' if outcome == 'CANCELLED' else 'failed'}: " + stage.failure.partition("\n")[0]


def _placements(stage: Stage) -> Iterator[str]:
    placed = [(task, task.placement) for task in stage.tasks if task.placement]
    if not placed:
        yield "Spark does not log why it placed a task, and logs a task with no preference as PROCESS_LOCAL."
        return
    if origins := [_ORIGINS[placement.origin] for _, placement in placed if placement.origin in _ORIGINS]:
        yield f"Their preferences came from {listed(origins)}."
    reasons = Counter(_REASONS[placement.reason] for _, placement in placed)
    yield f"Of the tasks, {listed((f'{count:,} {reason}' for reason, count in reasons.most_common()), limit=6)}."
    task, placement = max(placed, key=lambda pair: pair[1].waited_s)
    if placement.waited_s:
        yield f"Task {task.id} held out longest for a better place: {duration(placement.waited_s)}."
