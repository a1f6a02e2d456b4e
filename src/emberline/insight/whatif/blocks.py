"""What each cached partition costs to compute, keep and move, as far as the log shows."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean

from msgspec import Struct

from emberline.events.values import Level
from emberline.insight.analysis.cache_reads import CacheRead, cache_reads
from emberline.insight.records import Application

_ASSUMED_BYTES_PER_S = {"remote": 100e6, "disk": 300e6}
_MEMORY_ONLY = Level(use_disk=False, use_memory=True)


class BlockCost(Struct):
    name: str
    rdd_id: int
    partition: int
    level: Level
    size: int = 0
    compute_s: float = 0.0  # the quickest seen, without the blocks in `inputs`
    inputs: tuple[str, ...] = ()  # the blocks that computing it reads
    remote_s: float = 0.0
    disk_s: float = 0.0


class BlockCosts:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._ancestors: dict[int, set[int]] = {}
        self.by_name: dict[str, BlockCost] = {}
        self.by_task: dict[int, list[CacheRead]] = {}  # only the reads that are not part of computing another block
        self._computations: dict[int, list[tuple[BlockCost, float]]] = {}  # by task, with the seconds that each took
        self.guessed_sizes = 0
        self.timed_a_move = False
        reads = [read for read in cache_reads(app) if read.block.rpartition("_")[2].isdecimal()]
        by_task = defaultdict(list)
        for read in reads:
            by_task[read.task.id].append(read)
            block = self.by_name.get(read.block) or self._add(read)
            block.size = max(block.size, read.bytes)
        for task_id, own in by_task.items():
            self.by_task[task_id] = self._unnest(own)
        self._settle_sizes({read.block for read in reads if read.outcome == "never-fitted"})
        self._price_hits(reads)

    def seconds_in(self, task_id: int) -> float:
        """The part of a task's time that its blocks account for. A slow computation's excess is the task's own."""
        excess_s = sum(took_s - block.compute_s for block, took_s in self._computations.get(task_id, ()))
        return sum(read.seconds for read in self.by_task.get(task_id, ())) - excess_s

    def _add(self, read: CacheRead) -> BlockCost:
        rdd = self._app.rdds.get(read.rdd_id)
        level = (rdd and rdd.level) or _MEMORY_ONLY
        block = self.by_name[read.block] = BlockCost(read.block, read.rdd_id, int(read.block.rpartition("_")[2]), level)
        return block

    def _unnest(self, reads: list[CacheRead]) -> list[CacheRead]:
        """Record the cost of each block that this task computed, and return its outermost reads."""
        computed = sorted((read for read in reads if not read.is_hit), key=lambda read: read.rdd_id)
        inner: dict[str, list[CacheRead]] = {read.block: [] for read in computed}
        outermost: list[CacheRead] = []
        for read in reads:
            around = (c for c in computed if c.rdd_id > read.rdd_id and read.rdd_id in self._ancestors_of(c.rdd_id))
            outer = next(around, None)
            (outermost if outer is None else inner[outer.block]).append(read)
        for read in computed:
            block = self.by_name[read.block]
            block.inputs = tuple(each.block for each in inner[read.block])
            took_s = max(0.0, read.seconds - sum(each.seconds for each in inner[read.block]))
            block.compute_s = min(block.compute_s or took_s, took_s)
            self._computations.setdefault(read.task.id, []).append((block, took_s))
        return outermost

    def _ancestors_of(self, rdd_id: int) -> set[int]:
        if rdd_id not in self._ancestors:
            found = self._ancestors[rdd_id] = set()
            stack = [rdd_id]
            while stack:
                rdd = self._app.rdds.get(stack.pop())
                parents = [parent for parent in (rdd.parent_ids if rdd else ()) if parent not in found]
                found.update(parents)
                stack += parents
        return self._ancestors[rdd_id]

    def _settle_sizes(self, never_fitted: set[str]) -> None:
        """A block that was never kept has no logged size. It is taken to be like its RDD's others."""
        known = defaultdict(list)
        for block in self.by_name.values():
            history = self._app.blocks[block.name].history if block.name in self._app.blocks else []
            block.size = next((event.size for event in reversed(history) if event.held), block.size)
            if block.size:
                known[block.rdd_id].append(block.size)
        typical = {rdd_id: round(fmean(sizes)) for rdd_id, sizes in known.items()}
        too_large = max((executor.max_memory_bytes for executor in self._app.executors.values()), default=0) + 1
        for block in self.by_name.values():
            if not block.size:
                block.size = typical.get(block.rdd_id, too_large if block.name in never_fitted else 1)
                self.guessed_sizes += block.name in never_fitted

    def _price_hits(self, reads: list[CacheRead]) -> None:
        seconds_per_byte = {}
        for outcome, assumed in _ASSUMED_BYTES_PER_S.items():
            timed = [read for read in reads if read.outcome == outcome]
            moved = sum(self.by_name[read.block].size for read in timed)
            seconds_per_byte[outcome] = sum(read.seconds for read in timed) / moved if moved else 1 / assumed
        self.timed_a_move = any(read.outcome == "remote" for read in reads)
        for block in self.by_name.values():
            block.remote_s = block.size * seconds_per_byte["remote"]
            block.disk_s = block.size * seconds_per_byte["disk"]
