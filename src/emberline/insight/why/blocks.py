"""The life of one block: who stored, read, evicted and recomputed it."""

from __future__ import annotations

import re

from emberline.insight.analysis.cache_reads import cache_reads
from emberline.insight.records import Application, BlockEvent
from emberline.insight.why.explanation import Explanation, describe_read
from emberline.insight.wording import counted, duration, listed, named, size, times

_MAX_LINES = 60
_NO_UPDATES = "The log has no block updates; spark.eventLog.logBlockUpdates.enabled=true records them."


def explain_block(app: Application, name: str) -> Explanation:
    block = app.blocks.get(name)
    reads = [read for read in cache_reads(app) if read.block == name]
    if block is None and not reads:
        known = f"It has {listed(sorted(app.blocks, key=lambda name: not name.startswith('rdd_')))}."
        raise LookupError(f"The log has no block {name!r}. {known if app.blocks else _NO_UPDATES}")
    story = [
        (
            read.task.launched,
            f"task {read.task.id} (stage {read.task.stage_id}, "
            f"executor {read.task.executor_id}) {describe_read(read, measured=app.is_emberline)}",
        )
        for read in reads
    ]
    story += [(event.time, describe_change(event, "it")) for event in (block.history if block else ())]
    story.sort(key=lambda entry: entry[0])
    lines = [f"At {time - app.started:.3f} s, {text}." for time, text in story]
    if len(lines) > _MAX_LINES:
        half = _MAX_LINES // 2
        lines[half:-half] = [f"({counted(len(lines) - 2 * half, 'event')} left out.)"]
    if again := [read.seconds for read in reads if read.is_recomputation]:
        lines.append(f"It was recomputed {times(len(again))}, for {duration(sum(again))} in all.")
    if block and block.holders:
        lines.append(f"At the end of the log it is on {named('executor', block.holders)}.")
    else:
        lines.append("At the end of the log no executor holds it." if app.has_block_updates else _NO_UPDATES)
    if not app.is_emberline:
        lines.append("Spark logs no reads, and no time or cause for a block's changes, so these are inferred.")
    return Explanation.of(_title(app, name), lines)


def _title(app: Application, name: str) -> str:
    match = re.fullmatch(r"rdd_(\d+)_(\d+)", name)
    rdd = app.rdds.get(int(match[1])) if match else None
    if match and rdd:
        return f"Block {name} is partition {match[2]} of RDD {rdd.id} ({rdd.name}, {rdd.call_site})"
    return f"Block {name}"


def describe_change(event: BlockEvent, block: str) -> str:
    """What happened, as a clause about `block`."""
    who = "the driver" if event.executor_id == "driver" else f"executor {event.executor_id}"
    where = "in memory" if event.memory_bytes else "on disk"
    match event.cause:
        case "stored":
            return f"{who} stored {block} {where} ({size(event.size)})"
        case "replica":
            return f"{who} took a copy of {block} {where}"
        case "evicted":
            taker = "a running task" if event.evicted_by == "execution" else event.evicted_by
            return f"{who} evicted {block}{' to disk' if event.held else ''}" + (
                f" to make room for {taker}" if taker else ""
            )
        case "promoted":
            return f"{who} brought {block} back from disk into memory"
        case "did-not-fit":
            return f"{who} had no room in memory for {block}" + (", and wrote it to disk" if event.held else "")
        case "damaged":
            return f"{who} found {block} damaged"
        case "executor-lost":
            return f"{who} was lost, and {block} with it"
        case "unpersisted":
            return f"{who} dropped {block}, because its RDD was unpersisted"
    return f"{who} reported {block} {where}" if event.held else f"{who} removed {block}"
