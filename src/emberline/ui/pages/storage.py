"""What is cached where, what was evicted, and one block's life."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from starlette.requests import Request

from emberline.events.values import Level
from emberline.insight.analysis.summaries import StoredRdd, stored_rdds
from emberline.insight.records import Block, BlockEvent
from emberline.insight.why import explain_block
from emberline.ui.catalog import Run
from emberline.ui.pages.cluster import Cluster
from emberline.ui.pages.executor_groups import grouped
from emberline.ui.pages.render import Context
from emberline.ui.pages.tables import Table
from emberline.ui.query import found_or_404

_MOST_MAPS = 8
_MOST_COLUMNS = 160
_LOSSES = {"evicted": "evicted", "did-not-fit": "unfitted", "executor-lost": "lost", "damaged": "lost"}  # by cause
_STATES = {  # where a cell stands for several blocks, the last one shows
    "released": "Unpersisted",
    "memory": "In memory",
    "disk": "On disk",
    "unfitted": "Did not fit",
    "evicted": "Evicted",
    "lost": "Lost",
}
_RANKS = {state: rank for rank, state in enumerate(_STATES)}


class Cell(NamedTuple):
    column: int
    state: str
    block: str
    event: BlockEvent


class BlockMap:
    """A row for each executor and a column for each partition; or for each few, when there are many."""

    def __init__(self, run: Run, stored: StoredRdd) -> None:
        self.stored = stored
        self.partitions = max(stored.rdd.num_partitions, max(stored.blocks, default=0) + 1)
        self.per_column = -(-self.partitions // _MOST_COLUMNS)
        self.columns = -(-self.partitions // self.per_column)
        self.label_every = next(step for step in (1, 2, 5, 10) if self.columns <= 16 * step)
        cells: dict[str, list[Cell]] = defaultdict(list)
        for partition, block in stored.blocks.items():
            for executor_id, event in {event.executor_id: event for event in block.history}.items():
                cells[executor_id].append(Cell(partition // self.per_column, _state(event), block.name, event))
        self.rows = [
            (group, _worst(cell for one in group.ids for cell in cells[one])) for group in grouped(run.app, cells)
        ]
        self.states = sorted({cell.state for _, row in self.rows for cell in row})


def _worst(cells: Iterable[Cell]) -> list[Cell]:
    """One for each column."""
    return list(
        {cell.column: cell for cell in sorted(cells, key=lambda cell: (cell.column, _RANKS[cell.state]))}.values()
    )


def overview(request: Request, run: Run) -> Context:
    stored = run.remembered("stored", lambda: stored_rdds(run.app))
    table = Table(
        request,
        "rdds",
        stored.values(),
        "-memory",
        id=lambda one: one.rdd.id,
        name=lambda one: one.rdd.name,
        memory=lambda one: one.memory_bytes,
        disk=lambda one: one.disk_bytes,
        evictions=lambda one: one.evictions,
    )
    return {
        **_WORDS,
        "table": table,
        "maps": [_map(run, one) for one in [one for one in table.rows if one.blocks][:_MOST_MAPS]],
        "losses": _loss_table(request, (block for one in stored.values() for block in one.blocks.values())),
        "cluster": Cluster(run),
        "held": {name: sum(getattr(one, name) for one in stored.values()) for name in ("memory_bytes", "disk_bytes")},
    }


def rdd(request: Request, run: Run) -> Context:
    rdd_id = request.path_params["rdd"]
    stored = stored_rdds(run.app).get(rdd_id) or StoredRdd(found_or_404(run.app.rdds.get(rdd_id), f"RDD {rdd_id}"))
    table = Table(
        request,
        "blocks",
        stored.blocks.items(),
        "partition",
        partition=lambda row: row[0],
        size=lambda row: max(event.size for event in row[1].history),
        stores=lambda row: sum(event.cause == "stored" for event in row[1].history),
    )
    return {
        **_WORDS,
        "stored": stored,
        "map": _map(run, stored),
        "table": table,
        "losses": _loss_table(request, stored.blocks.values()),
        "stage_ids": sorted({stage.id for stage in run.app.stages.values() if rdd_id in stage.rdd_ids}),
    }


def block(request: Request, run: Run) -> Context:
    name = request.path_params["block"]
    block = found_or_404(run.app.blocks.get(name), f"block {name}")
    return {**_WORDS, "block": block, "why": explain_block(run.app, name)}


def _block_state(block: Block) -> str:
    """That of its best copy; with none, how the last one went."""
    return _state(max(block.holders.values(), key=lambda copy: copy.memory_bytes, default=block.history[-1]))


def _partition_states(stored: StoredRdd) -> list[tuple[str, int]]:
    counts = Counter(map(_block_state, stored.blocks.values()))
    return [(state, counts[state]) for state in _STATES if counts[state]]


def _level_in_words(level: Level) -> str:
    memory = "Off-heap memory" if level.use_off_heap else "Memory"
    place = "Disk only" if not level.use_memory else f"{memory}, then disk" if level.use_disk else f"{memory} only"
    return place if level.replication < 2 else f"{place}, {level.replication} copies"


_WORDS = {
    "states": _STATES,
    "block_state": _block_state,
    "partition_states": _partition_states,
    "level": _level_in_words,
}


def _map(run: Run, stored: StoredRdd) -> BlockMap:
    return run.remembered(("block map", stored.rdd.id), lambda: BlockMap(run, stored))


def _state(event: BlockEvent) -> str:
    if event.held:
        return "memory" if event.memory_bytes else "disk"
    return _LOSSES.get(event.cause, "released")


def _loss_table(request: Request, blocks: Iterable[Block]) -> Table[tuple[str, BlockEvent]]:
    losses = [(block.name, event) for block in blocks for event in block.history if event.cause in _LOSSES]
    return Table(request, "losses", losses, "-time", time=lambda row: row[1].time, size=lambda row: row[1].size)
