"""What is cached where, what was evicted, and one block's life."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from starlette.requests import Request

from emberline.insight.analysis.summaries import StoredRdd, executor_order, stored_rdds
from emberline.insight.records import Application, Block, BlockEvent
from emberline.insight.why import explain_block
from emberline.ui.catalog import Run
from emberline.ui.pages.render import Context
from emberline.ui.pages.tables import Table
from emberline.ui.query import found_or_404

_MOST_MAPS = 8
_MOST_COLUMNS = 160
_MOST_ROWS = 48
_LOSSES = ("evicted", "executor-lost", "did-not-fit", "damaged")
_STATES = ("released", "memory", "disk", "gone")  # where a cell stands for several blocks, the last one shows


class Cell(NamedTuple):
    column: int
    state: str
    block: str
    event: BlockEvent


class BlockMap:
    """A row for each executor and a column for each partition, or for each few when there are many."""

    def __init__(self, stored: StoredRdd) -> None:
        self.stored = stored
        self.partitions = max(stored.rdd.num_partitions, max(stored.blocks, default=0) + 1)
        self.per_column = -(-self.partitions // _MOST_COLUMNS)
        self.columns = -(-self.partitions // self.per_column)
        self.label_every = next(step for step in (1, 2, 5, 10) if self.columns <= 16 * step)
        cells: dict[str, dict[int, Cell]] = defaultdict(dict)
        for partition, block in stored.blocks.items():
            for executor_id, event in {event.executor_id: event for event in block.history}.items():
                cell = Cell(partition // self.per_column, _state(event), block.name, event)
                rival = cells[executor_id].setdefault(cell.column, cell)
                if _STATES.index(cell.state) > _STATES.index(rival.state):
                    cells[executor_id][cell.column] = cell
        self.rows = {name: list(cells[name].values()) for name in sorted(cells, key=executor_order)[:_MOST_ROWS]}
        self.rows_left_out = len(cells) - len(self.rows)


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
        "table": table,
        "maps": [_map(run, one) for one in [one for one in table.rows if one.blocks][:_MOST_MAPS]],
        "losses": _loss_table(request, (block for one in stored.values() for block in one.blocks.values())),
        "capacity": _capacity(run.app),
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
        "stored": stored,
        "map": _map(run, stored),
        "table": table,
        "losses": _loss_table(request, stored.blocks.values()),
        "stage_ids": sorted({stage.id for stage in run.app.stages.values() if rdd_id in stage.rdd_ids}),
    }


def block(request: Request, run: Run) -> Context:
    name = request.path_params["block"]
    block = found_or_404(run.app.blocks.get(name), f"block {name}")
    return {"block": block, "why": explain_block(run.app, name)}


def _map(run: Run, stored: StoredRdd) -> BlockMap:
    return run.remembered(("block map", stored.rdd.id), lambda: BlockMap(stored))


def _state(event: BlockEvent) -> str:
    if event.held:
        return "memory" if event.memory_bytes else "disk"
    return "gone" if event.cause in _LOSSES else "released"


def _loss_table(request: Request, blocks: Iterable[Block]) -> Table[tuple[str, BlockEvent]]:
    losses = [(block.name, event) for block in blocks for event in block.history if event.cause in _LOSSES]
    return Table(request, "losses", losses, "-time", time=lambda row: row[1].time, size=lambda row: row[1].size)


def _capacity(app: Application) -> int:
    workers = (executor for executor in app.executors.values() if executor.cores and executor.removed is None)
    return sum(executor.max_memory_bytes for executor in workers)
