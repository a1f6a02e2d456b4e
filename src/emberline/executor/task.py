"""One attempt of one task, from its launch to its outcome."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from emberline.errors import EmberlineError, FetchFailedError
from emberline.events.values import CommitDenied, EndReason, FetchFailed, TaskKilled, TaskMetrics
from emberline.executor.accumulators import Tally, hand_in
from emberline.executor.environment import Environment
from emberline.executor.interrupts import TaskInterrupt
from emberline.executor.link import Refused
from emberline.executor.messages import Failure, Launch, Outcome, Question, Result, result_block
from emberline.executor.services import Services
from emberline.executor.slots import ThreadSlot
from emberline.lineage.stage import StageLineage, load_lineage
from emberline.records import codec
from emberline.shuffle.spill import SpillSpace
from emberline.shuffle.status import MapStatus

if TYPE_CHECKING:
    from emberline.shuffle.access import ShuffleAccess

log = logging.getLogger("emberline.executor")


class CommitDeniedError(EmberlineError):
    """Another attempt of this task commits its output."""


class Stage(Struct):
    encoded: bytes
    properties: Mapping[str, str]
    environment: Environment
    plan: StageLineage | None = None
    sources: dict[str, str | None] = {}


class RunningTask:
    """What `lineage.task.Task` promises. Whatever most tasks never use is made on first use."""

    kill_reason: str | None = None
    interrupted = False
    context: object = None  # the API's view of this task
    _shuffles: ShuffleAccess | None = None
    _spills: SpillSpace | None = None
    _denied = False

    def __init__(self, executor: Services, slot: ThreadSlot, stage: Stage, launch: Launch) -> None:
        self.executor = executor
        self.info = launch.task
        self.barrier_hosts = launch.barrier_hosts
        self.allotment = launch.allotment
        self.properties = stage.properties
        self.settings = executor.settings
        self.blocks = executor.blocks
        self.pool_bytes = executor.memory.capacity
        self.metrics = TaskMetrics()
        self.accumulators: dict[int, Tally] = {}
        self._slot = slot
        self._stage = stage
        self._epoch = launch.epoch
        self._callbacks: list[Callable[[], object]] = []

    @property
    def shuffles(self) -> ShuffleAccess:
        if self._shuffles is None:
            self._shuffles = self.executor.shuffles.for_task(
                self.info.id, self.info.partition, self._epoch, self.metrics
            )
        return self._shuffles

    @property
    def spills(self) -> SpillSpace:
        if self._spills is None:
            self._spills = SpillSpace(self.executor.folder, self.settings, self.executor.memory, self.metrics)
        return self._spills

    @property
    def files_root(self) -> str:
        return self.executor.files.root

    def source_slice(self, rdd_id: int, index: int) -> list[bytes]:
        frames: list[bytes] = self.executor.link.ask(Question("slice", (rdd_id, index)))
        return frames

    def source_text(self, filename: str) -> str | None:
        sources = self._stage.sources
        if filename not in sources:
            from emberline.frontend import read_source

            # A module that was sent here, or added in a zip, has a path that only this process knows.
            sources[filename] = self.executor.link.ask(Question("source", (filename,))) or read_source(filename)
        return sources[filename]

    def request_commit(self) -> None:
        if not self._wait_for(Question("commit", (self.info.id,))):
            self._denied = True
            raise CommitDeniedError(f"Another attempt commits partition {self.info.partition}.")

    def barrier(self, call: str, message: str) -> tuple[str, ...]:
        with self._slot.waiting():
            messages = self._wait_for(Question("barrier", (self.info.id, call, message)))
        assert isinstance(messages, tuple)
        return messages

    def on_completion(self, callback: Callable[[], object]) -> None:
        self._callbacks.append(callback)

    def run(self) -> Outcome:
        outcome: Outcome
        started, cpu_started = time.perf_counter(), time.thread_time()
        try:
            outcome = self._compute()
        except BaseException as error:  # sys.exit and the like end the task, not the executor
            self.interrupted = True
            outcome = Failure(self.info.id, self.metrics, self._reason_for(error))
        self.interrupted = True  # too late for a kill
        self._finish(failed=type(outcome) is Failure)
        self.metrics.run_s = time.perf_counter() - started - self.metrics.deserialize_s
        self.metrics.cpu_s = time.thread_time() - cpu_started
        return outcome

    def _compute(self) -> Result:
        outcome, trace = Result(self.info.id, self.metrics), self.executor.trace
        self._stop_if_killed()
        plan = self._stage.plan or self._load_plan()
        if trace:
            trace("compute", f"partition {self.info.partition}", task=self.info)
        output = plan.run(self)
        if isinstance(output, MapStatus):
            outcome.map_status = output
            if trace:
                trace("map-status", f"{self.metrics.shuffle_write_bytes} bytes written", task=self.info)
        else:
            outcome.frames = self._gather(self._counted(output))
        if self._shuffles is not None and self._shuffles.fetch_failure is not None:
            raise self._shuffles.fetch_failure  # user code swallowed it, and went on with part of its input
        if self.accumulators:
            outcome.accumulator_updates = codec.dumps(hand_in(self.accumulators.values()))
            self.accumulators.clear()
        return outcome

    def _load_plan(self) -> StageLineage:
        """The first task of a stage does it, so that a failure here is a task's."""
        executor, stage, started = self.executor, self._stage, time.perf_counter()
        changed = stage.environment is not executor.environment
        if changed:
            executor.files.fetch(stage.environment.files)
        self._slot.prepare_stage(stage.environment if changed else None)
        executor.environment = stage.environment
        plan = stage.plan = load_lineage(stage.encoded)
        self.metrics.deserialize_s = time.perf_counter() - started
        if executor.trace:
            executor.trace("load-plan", f"{len(stage.encoded)} bytes", task=self.info)
        stage.encoded = b""
        return plan

    def _counted(self, frames: Iterator[bytes]) -> Iterator[bytes]:
        """Stops once the driver is sure to refuse the result."""
        for frame in frames:
            self.metrics.result_bytes += len(frame)
            if self.metrics.result_bytes > self.executor.max_result_bytes:
                return
            self._stop_if_killed()
            yield frame

    def _gather(self, frames: Iterator[bytes]) -> list[bytes] | None:
        """A small result. A large one is streamed into a block, so it is never all in memory."""
        executor, metrics = self.executor, self.metrics
        held = []
        for frame in frames:
            held.append(frame)
            if metrics.result_bytes > executor.max_direct_bytes:
                self.blocks.put_bytes(result_block(self.info.id), itertools.chain(held, frames), self.info.id)
                break
        direct = metrics.result_bytes <= min(executor.max_direct_bytes, executor.max_result_bytes)
        if executor.trace:
            step = "direct-result" if direct else "indirect-result"
            executor.trace(step, f"{metrics.result_bytes} bytes", task=self.info)
        return held if direct else None

    def _wait_for(self, question: Question) -> object:
        try:
            return self.executor.link.ask(question)
        except Refused as refusal:
            if refusal.killed:
                self.kill_reason = str(refusal)
                self._stop_if_killed()
            raise

    def _stop_if_killed(self) -> None:
        if self.kill_reason is not None:
            self.interrupted = True
            raise TaskInterrupt

    def _reason_for(self, error: BaseException) -> EndReason:
        """What the engine knows comes before what was raised, which user code may have replaced."""
        if self.kill_reason is not None:
            return TaskKilled(self.kill_reason)
        lost = (self._shuffles and self._shuffles.fetch_failure) or error
        if isinstance(lost, FetchFailedError):
            return FetchFailed(lost.shuffle_id, lost.map_index, lost.reducer, lost.executor_id, lost.message)
        if self._denied:
            return CommitDenied()
        from emberline.executor.failures import describe

        return describe(error, self.source_text)

    def _finish(self, failed: bool) -> None:
        closers = [part.close for part in (self._shuffles, self._spills) if part is not None]
        for callback in (*reversed(self._callbacks), *closers):
            try:
                callback()
            except Exception:
                log.exception("Cleaning up after task %d failed", self.info.id)
        self._callbacks.clear()
        self.blocks.end_task(failed)
        if self.accumulators:
            self._undo_counted_work()

    def _undo_counted_work(self) -> None:
        """These updates are dropped. A retry that found the blocks they came with would not make them again."""
        hand_in(self.accumulators.values())
        for read in self.metrics.block_reads:
            if read.source == "computed":
                self.blocks.remove(read.block)
