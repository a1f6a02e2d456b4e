"""An executor: one task slot, one block manager, and the plans of the stages it has been asked to run.

The main thread reads a launch, runs it and writes the outcome, with no hand-off in between. A side thread carries out
orders, and the block server has its own. Nothing here retries or reconnects: an executor that has lost the driver ends.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from emberline import rpc
from emberline.config.cluster import MAX_DIRECT_RESULT, START_TIMEOUT, TRACE
from emberline.config.scheduling import MAX_RESULT_SIZE
from emberline.config.setting import Settings
from emberline.events.values import Level, TaskMetrics
from emberline.executor import messages
from emberline.executor.current import running_task
from emberline.executor.diagnostics import Tracer, thread_dump
from emberline.executor.environment import Environment, HostFiles
from emberline.executor.link import DriverLink
from emberline.executor.slots import ThreadSlot
from emberline.executor.task import RunningTask
from emberline.lineage.plan import Plan, load_plan
from emberline.lineage.task import current_task
from emberline.records.chunks import Chunk
from emberline.shuffle.access import Shuffles
from emberline.storage.client import Client
from emberline.storage.folder import HostFolder
from emberline.storage.manager import BlockManager
from emberline.storage.master import Node
from emberline.storage.memory import MemoryPool
from emberline.storage.server import serve_blocks

log = logging.getLogger("emberline.executor")


class ExecutorSpec(Struct, frozen=True):
    id: str
    host: str
    rack: str | None
    folder: str  # the host's
    memory_bytes: int
    listen: rpc.Address
    agent: rpc.Address
    driver: rpc.Address
    credentials: rpc.Credentials
    settings: Settings


class Stage(Struct):
    encoded: bytes
    properties: Mapping[str, str]
    environment: Environment
    plan: Plan | None = None
    sources: dict[str, str | None] = {}


class _TracedBlockManager(BlockManager):
    def get_or_compute(
        self, block: str, level: Level, compute: Callable[[], Iterable[Chunk]], task_id: int, metrics: TaskMetrics
    ) -> Iterator[Chunk]:
        task = running_task()
        assert task is not None
        trace, info = task.executor.trace, task.info
        assert trace is not None

        def after_miss() -> Iterable[Chunk]:
            trace("cache-check", f"{block} is nowhere, so it is computed", task=info, depth=2)
            return compute()

        chunks = super().get_or_compute(block, level, after_miss, task_id, metrics)
        if (source := metrics.block_reads[-1].source) != "computed":
            trace("cache-check", f"{block} is found: {source}", task=info, depth=2)
        return chunks


class Executor:
    def __init__(self, spec: ExecutorSpec, slot: ThreadSlot) -> None:
        self.id = spec.id
        self.folder = spec.folder
        self.slot = slot
        self.settings = settings = spec.settings
        self.max_direct_bytes = settings[MAX_DIRECT_RESULT]
        self.max_result_bytes = settings[MAX_RESULT_SIZE] or sys.maxsize
        self.link = link = DriverLink(spec.driver, spec.credentials, settings[START_TIMEOUT])
        self.memory = MemoryPool(spec.memory_bytes, settings)
        self.files = HostFiles(spec.folder, link.read_file)
        self.broadcast_values: dict[str, Any] = {}  # by the name that owns their blocks
        self.broadcast_loading = threading.RLock()
        self.task: RunningTask | None = None
        self._spec = spec
        self._client = Client(spec.credentials, settings)
        folder = HostFolder(spec.folder)
        manager = _TracedBlockManager if settings[TRACE] else BlockManager
        self.blocks = manager(spec.id, spec.host, spec.rack, folder, self.memory, settings, link, self._client)
        self.shuffles = Shuffles(spec.id, spec.host, folder, settings, link, self._client)
        self._server = rpc.Listener(spec.listen, spec.credentials, functools.partial(serve_blocks, self.blocks))
        self.trace = Tracer(f"executor {spec.id}", lambda step: link.tell(step)) if settings[TRACE] else None
        self._stages: dict[messages.StageKey, Stage] = {}
        self._received_environment: Environment | None = None
        self._entered_environment: Environment | None = None
        self._last_kill = messages.Kill(-1, "")
        self._orders_done = 0
        self._order_done = threading.Condition()

    def serve(self) -> None:
        """Runs tasks until the driver goes."""
        spec = self._spec
        self.slot.occupy(self)
        try:
            self.link.register(
                Node(spec.id, spec.host, self._server.address, spec.agent, spec.rack), self.memory.capacity
            )
            self._server.start()
            threading.Thread(target=self._follow_orders, name="emberline-orders", daemon=True).start()
            for message in self.link.messages("tasks"):
                self._on_message(message)
        except ConnectionError:
            pass

    def close(self) -> None:
        """For an executor that does not end with its process."""
        self.link.close()
        self._server.close()
        self._client.close()

    def module_folder(self) -> str:
        return f"{self._spec.folder}/modules-{self.id}"

    def plan_of(self, stage: Stage, task: RunningTask) -> Plan:
        """Called inside the task, so that a failure here is the task's."""
        if stage.plan is None:
            started = time.perf_counter()
            changed = stage.environment is not self._entered_environment
            if changed:
                self.files.fetch(stage.environment.files)
            self.slot.prepare_stage(stage.environment if changed else None)
            self._entered_environment = stage.environment
            stage.plan = load_plan(stage.encoded)
            task.metrics.deserialize_s = time.perf_counter() - started
            if self.trace:
                self.trace("load-plan", f"{len(stage.encoded)} bytes", task=task.info)
            stage.encoded = b""
        return stage.plan

    def _on_message(self, message: object) -> None:
        match message:
            case messages.Launch():
                self._run(message)
            case messages.StagePlan():
                environment = self._received_environment = message.environment or self._received_environment
                assert environment is not None
                self._stages[message.key] = Stage(message.plan, message.properties, environment)
            case messages.MapOutputs():
                self.shuffles.learn(message.shuffle_id, message.statuses, message.epoch)
            case messages.ForgetStage():
                del self._stages[message.key]
            case messages.ForgetShuffle():
                self.shuffles.forget(message.shuffle_id)

    def _run(self, launch: messages.Launch) -> None:
        info = launch.task
        if self.trace:
            self.trace("receive-task", f"attempt {info.attempt} of partition {info.partition}", task=info)
        if self._orders_done < launch.orders:
            with self._order_done:
                self._order_done.wait_for(lambda: self._orders_done >= launch.orders)
        task = self.task = RunningTask(self, self._stages[info.stage_id, info.stage_attempt], launch)
        if self._last_kill.task_id == info.id:  # it overtook the launch
            task.kill_reason = self._last_kill.reason
        token = current_task.set(task)
        outcome = self.slot.run(task)
        current_task.reset(token)
        self.task = None
        if self.trace:
            ending = type(outcome.reason).__name__ if isinstance(outcome, messages.Failure) else "Success"
            self.trace("send-outcome", ending, task=info)
        self.link.tell(outcome)
        self.slot.after(outcome)

    def _follow_orders(self) -> None:
        with contextlib.suppress(OSError):
            for order in self.link.messages("orders"):
                try:
                    self._carry_out(order)
                except ConnectionError:
                    pass
                except Exception:
                    log.exception("Executor %s could not carry out %r", self.id, order)
                with self._order_done:
                    self._orders_done += 1
                    self._order_done.notify()

    def _carry_out(self, order: object) -> None:
        match order:
            case messages.Kill():
                self._last_kill = order
                if (task := self.task) is not None and task.info.id == order.task_id:
                    task.kill_reason = order.reason
                    self.slot.interrupt(task)
            case messages.RemoveOwner():
                self.broadcast_values.pop(order.owner, None)
                self.blocks.remove_owner(order.owner)
            case messages.RemoveResult():
                self.blocks.remove(messages.result_block(order.task_id))
            case messages.Replicate():
                threading.Thread(target=self._replicate, args=(order,), name="emberline-replica", daemon=True).start()
            case messages.AdoptOutput(shuffle_id, map_index, status):
                adopted = functools.partial(messages.OutputAdopted, shuffle_id, map_index)
                self.shuffles.adopt(shuffle_id, map_index, status, lambda copy: self.link.tell(adopted(copy)))
            case messages.SetLogLevel():
                self.slot.set_log_level(order.level)
            case messages.Probe():
                self.link.tell(messages.ProbeAnswer(order.number, thread_dump() if order.dump_threads else ""))

    def _replicate(self, order: messages.Replicate) -> None:
        with contextlib.suppress(ConnectionError):  # the driver has gone
            self.blocks.replicate(order.block, order.copies)
