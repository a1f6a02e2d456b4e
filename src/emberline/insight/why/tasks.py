"""Why one task ran where, when and how it did."""

from __future__ import annotations

from collections.abc import Iterator

from emberline.events.values import Locality, Placement
from emberline.insight.analysis.cache_reads import CacheRead, cache_reads
from emberline.insight.analysis.failures import failure_summary
from emberline.insight.analysis.slots import released, wait_settings
from emberline.insight.records import Application, Task
from emberline.insight.why.explanation import Explanation, describe_execution, describe_read
from emberline.insight.wording import counted, duration, listed, named, no_such, size

_ORIGINS = {
    "cache": "block {} was cached there",
    "checkpoint": "its checkpoint ({}) is stored there",
    "source": "its input ({}) is stored there",
    "shuffle": "much of its part of {} was written there",
}
_LEVELS = {
    Locality.PROCESS_LOCAL: "it either had no preference or ran on an executor that it preferred",
    Locality.NODE_LOCAL: "it ran on a host that it preferred",
    Locality.NO_PREF: "it had no preference",
    Locality.RACK_LOCAL: "it ran in the rack of a host that it preferred",
    Locality.ANY: "it was placed without regard to its preferences",
}


def explain_task(app: Application, task_id: int) -> Explanation:
    if task_id not in app.tasks:
        raise no_such("task", task_id, app.tasks)
    task = app.tasks[task_id]
    reads = [read for read in cache_reads(app, app.stage_of(task)) if read.task is task]
    placed = _logged(app, task, task.placement) if task.placement else _inferred(app, task, reads)
    return Explanation.of(
        f"Task {task.id} ran on executor {task.executor_id} ({task.host}), {task.locality.name}",
        [*_identity(app, task), *placed, *_costs(app, task, reads), _outcome(task)],
    )


def _identity(app: Application, task: Task) -> Iterator[str]:
    stage = app.stage_of(task)
    again = f", attempt {stage.attempt}" if stage.attempt else ""
    yield f"It is partition {task.partition} of stage {stage.id}{again} ({stage.name})."
    peers = (other for attempt in app.attempts(stage.id) for other in attempt.tasks)
    earlier = [other for other in peers if other.partition == task.partition and other.id < task.id]
    if not earlier:
        return
    last = earlier[-1]
    if task.speculative:
        yield (
            f"It is a speculative copy of task {last.id}, which had been running for "
            f"{duration(task.launched - last.launched)}."
        )
    elif last.succeeded:
        yield f"It repeats task {last.id}, whose output on executor {last.executor_id} was no longer to be had."
    elif last.reason:
        ended = f"{'was killed' if last.status == 'KILLED' else 'failed'} on executor {last.executor_id}"
        yield f"It retries task {last.id}, which {ended}: {failure_summary(last.reason)}."


def _logged(app: Application, task: Task, placement: Placement) -> Iterator[str]:
    if placement.preferred:
        places = listed(
            f"executor {place.executor_id} ({place.host})" if place.executor_id else f"host {place.host}"
            for place in placement.preferred
        )
        origin = _ORIGINS.get(placement.origin, "of {}").format(placement.origin_detail)
        amount = f" ({size(placement.data_bytes)})" if placement.data_bytes else ""
        yield f"It wanted {places}, because {origin}{amount}."
    if placement.busy_with:
        yield f"When it was launched, {named('task', placement.busy_with)} held the places that it wanted."
    wait = f"It started {duration(placement.pending_s)} after it could have"
    if placement.offers_declined:
        yield (
            f"{wait}. For {duration(placement.waited_s)} of that it was holding out for a better place, "
            f"and {counted(placement.offers_declined, 'offer')} of a free executor went unused."
        )
    else:
        yield f"{wait}, and turned down no free executor."
    yield _verdict(app, task, placement)


def _verdict(app: Application, task: Task, placement: Placement) -> str:
    match placement.reason:
        case "preferred":
            return "It got a place that it asked for."
        case "no-preference" if placement.origin_detail:
            return f"It took the first free executor, because {placement.origin_detail}."
        case "no-preference":
            return (
                "It had no preference: no cached block, checkpoint, input split or shuffle output favoured a place. "
                "So it took the first free executor."
            )
        case "moving-is-cheaper":
            return (
                f"The level fell to {task.locality.name} because moving its data, "
                f"estimated at {duration(placement.move_cost_s)}, was cheaper than waiting longer."
            )
        case "wait-expired":
            return (
                f"The level fell to {task.locality.name} because the locality wait had run out "
                f"({_describe_waits(app)}), which allowed up to {placement.allowed.name}."
            )
        case "preferred-unavailable":
            hosts = listed(executor.host for executor in app.executors.values() if executor.cores)
            return (
                "It could not wait for its place, since no live executor there was allowed to run it. "
                f"Executors ran on {hosts}."
            )
        case "speculative":
            return "A speculative copy runs away from the attempt that it races."


def _describe_waits(app: Application) -> str:
    waits = (f"{key}={value}" for key, value in wait_settings(app).items())
    return listed(waits) or "spark.locality.wait is 3s by default"


def _inferred(app: Application, task: Task, reads: list[CacheRead]) -> Iterator[str]:
    """Spark logs only the level that a task reached: not what it preferred, nor why it did not get that."""
    yield f"Spark logged it as {task.locality.name}, which means that {_LEVELS[task.locality]}."
    hit = next((read for read in reads if read.is_hit), None)
    if hit and app.has_block_updates:
        yield f"When it started, executor {hit.holder} held block {hit.block}."
    elif hit:
        yield f"Block {hit.block} had last been computed on executor {hit.holder}."
    if (submitted := app.stage_of(task).submitted) is not None:
        yield f"It started {duration(max(0.0, task.launched - submitted))} after its stage was submitted."
    if hit and hit.outcome == "remote":
        there = (other for other in app.tasks.values() if other.executor_id == hit.holder)
        if busy := [other.id for other in there if other.launched <= task.launched < released(other, app)]:
            yield f"Executor {hit.holder} was then busy with {named('task', busy)}."
    if task.locality >= Locality.RACK_LOCAL:
        yield (
            f"Spark allows that level once a stage has waited long enough ({_describe_waits(app)}), "
            "or when no executor is at a preferred place."
        )
    yield "The log does not say which places the task preferred, or how long it waited for them." + (
        " Its reads of cached blocks are inferred." if reads else ""
    )


def _costs(app: Application, task: Task, reads: list[CacheRead]) -> Iterator[str]:
    metrics = task.metrics
    who = "It" if app.is_emberline else "It most likely"
    yield from (f"{who} {describe_read(read, measured=app.is_emberline)}." for read in reads)
    if metrics.shuffle_read_bytes:
        yield (
            f"It read {size(metrics.shuffle_read_bytes)} of shuffle data, {size(metrics.shuffle_remote_bytes)} of it "
            f"remotely, and waited {duration(metrics.shuffle_fetch_wait_s)} for it."
        )
    for execution in metrics.executions:
        yield from describe_execution("It", execution)
    if task.getting_result is not None:
        yield (
            f"Its result ({size(metrics.result_bytes)}) was too large to send inline, "
            f"and took the driver {duration(task.getting_result_s)} to fetch."
        )


def _outcome(task: Task) -> str:
    if task.reason is None:
        return "It has not ended."
    if task.succeeded:
        return f"It succeeded in {duration(task.duration_s)}" + (
            ", but its output was lost." if task.resubmitted else "."
        )
    return f"It ended after {duration(task.duration_s)} without a result. {failure_summary(task.reason)}."
