"""One replay: the real scheduler places the recorded tasks, and each takes as long as its work and its place imply."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from functools import partial
from itertools import count, takewhile

from emberline.config.setting import Settings
from emberline.errors import EmberlineError
from emberline.events.types import TaskInfo
from emberline.events.values import BlockRead, BlockStatus, Locality, Success, TaskKilled, TaskMetrics
from emberline.insight.whatif.blocks import BlockCost
from emberline.insight.whatif.cache import Cache
from emberline.insight.whatif.changes import Machine
from emberline.insight.whatif.graph import SITE, Graph
from emberline.insight.whatif.recording import Burst, JobCost, Recording, StageCost
from emberline.scheduler import commands, inputs
from emberline.shuffle.status import map_status
from emberline.simulation.harness import Harness

_LONGEST_S = 1e9


class Replay(Harness):
    def __init__(self, recording: Recording, graph: Graph, settings: Settings, machines: list[Machine]) -> None:
        super().__init__(settings, max_task_failures=1)
        self._recording = recording
        self._graph = graph
        self._caches: dict[str, Cache] = {}  # by slot, which is what the scheduler calls an executor
        self._slots: dict[Cache, list[str]] = {}
        self._jobs: dict[int, JobCost] = {}  # of the burst in hand, until they end
        self._followers: defaultdict[int | None, list[JobCost]] = defaultdict(list)
        self._stages: dict[int, tuple[StageCost, float]] = {}  # with the time at which its tasks can begin
        self._running: dict[int, str] = {}  # each task's slot
        self._active_jobs = 0
        self._active_since = 0.0
        self.running_s = 0.0
        self.levels: Counter[Locality] = Counter()
        self._machines = machines
        arrivals = [(machine.added, False, number) for number, machine in enumerate(machines)]
        leavings = [(max(m.added, m.removed), True, n) for n, m in enumerate(machines) if m.removed is not None]
        self._moves = deque(sorted(arrivals + leavings))  # the time, whether the machine leaves, and its number
        self._alive: set[int] = set()  # as the log has it, at the start of the burst in hand
        self._present: dict[int, Cache] = {}
        self._burst: Burst | None = None
        self._serials = count()

    def play(self) -> None:
        for burst in self._recording.bursts:
            self._set_up_machines(burst)
            self._jobs = {job.id: job for job in burst.jobs}
            for job in burst.jobs:
                self._followers[job.after].append(job)
            self._start_followers(None)
            if not self.run(lambda: not self._jobs, _LONGEST_S):
                raise EmberlineError(f"The replay of jobs {sorted(self._jobs)} does not end; the log may be damaged.")

    def obey(self, command: commands.Command) -> None:
        match command:
            case commands.PrepareStage(shuffle_id=shuffle_id):
                stage = (
                    self._graph.stages[shuffle_id]
                    if shuffle_id is not None
                    else self._last_stage(self._jobs[command.job_id])
                )
                self._stages[command.stage_id] = (stage, self.now + stage.lead_s)
            case commands.LaunchTask():
                self._launch(command.task)
            case commands.KillTask() if command.task_id in self._running:
                del self._running[command.task_id]
                self.after(0, partial(self.deliver, inputs.TaskEnded(command.task_id, TaskKilled(command.reason))))
            case commands.FinishJob():
                self.after(self._jobs[command.job_id].tail_s, partial(self._end_job, command.job_id))
            case commands.FailJob():
                raise EmberlineError(f"The replay failed: {command.message}")

    def _set_up_machines(self, burst: Burst) -> None:
        """Each comes and goes when it did. A job waits for a late one, which also misses its share of a cached RDD."""
        self._burst = burst
        while self._moves and self._moves[0][0] <= burst.start:
            _, leaves, number = self._moves.popleft()
            (self._alive.discard if leaves else self._alive.add)(number)
        moves = list(takewhile(lambda move: move[0] < burst.end, self._moves))
        coming = {number for _, leaves, number in moves if not leaves}
        there = self._alive | coming
        suited = {number for number in there if self._machines[number].profile_id in burst.profile_ids} or there
        wanted = (self._alive & suited) if suited else set(self._present) or {0}  # the log has lost an arrival
        for number in sorted(self._present.keys() - wanted):
            self._remove(number)
        for number in sorted(wanted - self._present.keys()):
            self._add(number)
        moves = [move for move in moves if move[2] in suited]
        last_arrival = max((time for time, leaves, _ in moves if not leaves), default=burst.start)
        for time, leaves, number in moves:
            self.after(time - burst.start, partial(self._move, burst, number, leaves, time >= last_arrival))

    def _move(self, burst: Burst, number: int, leaves: bool, is_unreplaced: bool) -> None:
        """A replay may have work left where the run had none, so a busy machine is not released, nor the last."""
        if burst is not self._burst:
            return
        if not leaves:
            self._add(number)
        elif number in self._present and not (is_unreplaced and len(self._present) == 1):
            is_busy = not set(self._running.values()).isdisjoint(self._slots[self._present[number]])
            if self._machines[number].dies or not is_busy:
                self._remove(number)

    def _add(self, number: int) -> None:
        machine, serial = self._machines[number], next(self._serials)
        cache = self._present[number] = Cache(machine.cache_bytes)
        self._slots[cache] = [f"{serial}.{slot}" for slot in range(machine.slots)]
        for slot in self._slots[cache]:
            self._caches[slot] = cache
            self.deliver(inputs.ExecutorRegistered(slot, machine.host, 0, machine.rack))

    def _remove(self, number: int) -> None:
        for slot in self._slots.pop(self._present.pop(number)):
            self._running = {task_id: its_slot for task_id, its_slot in self._running.items() if its_slot != slot}
            self.deliver(inputs.ExecutorLost(slot, "removed", caused_by_app=False))

    def _last_stage(self, job: JobCost) -> StageCost:
        return self._graph.stages.get(job.stage.id, job.stage)

    def _start_followers(self, job_id: int | None) -> None:
        for job in self._followers.pop(job_id, ()):
            self.after(job.delay_s, partial(self._start_job, job))

    def _start_job(self, job: JobCost) -> None:
        for rdd_id in job.unpersisted:
            self.deliver(inputs.RddDropped(rdd_id))
            for cache in self._slots:
                cache.drop_rdd(rdd_id)
        if not self._active_jobs:
            self._active_since = self.now
        self._active_jobs += 1
        rdd, pool = self._graph.node(self._last_stage(job)), {"spark.scheduler.pool": job.pool}
        self.deliver(inputs.JobSubmitted(job.id, rdd, range(rdd.num_partitions), SITE, pool))

    def _end_job(self, job_id: int) -> None:
        del self._jobs[job_id]
        self._active_jobs -= 1
        if not self._active_jobs:
            self.running_s += self.now - self._active_since
        self._start_followers(job_id)

    def _launch(self, task: TaskInfo) -> None:
        stage, begins = self._stages[task.stage_id]
        cost = stage.tasks[task.partition]
        cache = self._caches[task.executor_id]
        if cache.last_stage_id != task.stage_id:
            cache.last_stage_id = task.stage_id
            if evicted := cache.make_room(self._recording.code_bytes):
                self.after(0, partial(self._report, cache, evicted))
        reads = self._read(cost.blocks, cache)
        duration_s = (cost.copy_s if task.speculative else cost.work_s) + sum(read.seconds for read in reads)
        status = map_status(task.executor_id, task.host, task.id, [cost.shuffle_bytes]) if task.is_map else None
        report = inputs.TaskEnded(task.id, Success(), TaskMetrics(block_reads=reads), status)
        self._running[task.id] = task.executor_id
        self.levels[task.locality] += 1
        self.at(max(self.now, begins) + duration_s, partial(self._finish, task, reads, report, cost.fetch_s))

    def _read(self, names: tuple[str, ...], cache: Cache) -> list[BlockRead]:
        reads: dict[str, BlockRead] = {}
        stack = list(names)
        while stack:
            block = self._recording.blocks.by_name[stack.pop()]
            if block.name not in reads:
                reads[block.name] = self._read_one(block, cache)
                stack += block.inputs if reads[block.name].source == "computed" else ()
        return list(reversed(reads.values()))  # in the order in which computed ones are stored

    def _read_one(self, block: BlockCost, cache: Cache) -> BlockRead:
        if block.name in cache.in_memory:
            cache.in_memory.move_to_end(block.name)
            return BlockRead(block.name, "memory", block.size, 0.0)
        if block.name in cache.on_disk:
            return BlockRead(block.name, "disk", block.size, block.disk_s)
        for place in self.scheduler.directory.locations(block.name):
            if self._caches[place.executor_id or ""] is not cache:  # its own eviction may not have been reported yet
                return BlockRead(block.name, "remote", block.size, block.remote_s, place.executor_id)
        return BlockRead(block.name, "computed", block.size, block.compute_s)

    def _report(self, cache: Cache, changed: list[BlockStatus]) -> None:
        for slot in self._slots.get(cache, ()) if changed else ():
            self.deliver(inputs.BlocksReported(slot, changed))

    def _finish(self, task: TaskInfo, reads: list[BlockRead], report: inputs.TaskEnded, fetch_s: float) -> None:
        if task.id not in self._running:
            return
        del self._running[task.id]
        cache, blocks = self._caches[task.executor_id], self._recording.blocks.by_name
        changed = [status for read in reads if read.source == "computed" for status in cache.store(blocks[read.block])]
        self._report(cache, changed)
        if fetch_s:
            self.deliver(inputs.ResultAnnounced(task.id, 0))
            self.after(fetch_s, partial(self.deliver, report))
        else:
            self.deliver(report)
