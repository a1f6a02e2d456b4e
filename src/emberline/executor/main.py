"""An executor: one task slot, one block manager, and the plans of the stages it has been asked to run.

The main thread reads a launch, runs it and writes the outcome, with no hand-off in between. A side thread carries out
orders, and the block server has its own. Nothing here retries or reconnects: an executor that has lost the driver ends.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import threading

from emberline import rpc
from emberline.config.execution import COMPILE
from emberline.config.resources import TASK_CPUS, Demand
from emberline.config.setting import Settings
from emberline.executor import current, messages
from emberline.executor.environment import Environment
from emberline.executor.services import ExecutorSpec, Services
from emberline.executor.slots import ProcessSlot, ThreadSlot
from emberline.executor.task import RunningTask, Stage
from emberline.lineage.task import current_task
from emberline.storage.master import Node
from emberline.storage.server import serve_blocks

log = logging.getLogger("emberline.executor")


class Executor(Services):
    def __init__(self, spec: ExecutorSpec, slot: ThreadSlot) -> None:
        super().__init__(spec)
        self.slot = slot
        self.task: RunningTask | None = None
        self._spec = spec
        self._server = rpc.Listener(spec.listen, spec.credentials, functools.partial(serve_blocks, self.blocks))
        self._stages: dict[messages.StageKey, Stage] = {}
        self._received_environment: Environment | None = None
        self._threads = Demand(self.settings[TASK_CPUS]).whole_cpus
        self._last_kill = messages.Kill(-1, "")
        self._orders_done = self._task_thread = 0
        self._order_done = threading.Condition()

    def serve(self) -> None:
        """Runs tasks until the driver goes."""
        spec, self._task_thread = self._spec, threading.get_ident()
        if isinstance(self.slot, ProcessSlot):
            current.process_task = lambda: self.task
        self.slot.occupy(self, current.running_task)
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
        self.client.close()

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
        if launch.allotment is not None and launch.allotment.demand.whole_cpus != self._threads:
            self._threads = launch.allotment.demand.whole_cpus
            self.slot.use_threads(self._threads)
        if self._orders_done < launch.orders:
            with self._order_done:
                self._order_done.wait_for(lambda: self._orders_done >= launch.orders)
        task = self.task = RunningTask(self, self.slot, self._stages[info.stage_id, info.stage_attempt], launch)
        if self._last_kill.task_id == info.id:  # it overtook the launch
            task.kill_reason = self._last_kill.reason
        token = current_task.set(task)
        outcome = self.slot.run(task.run)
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
            case messages.StopCompiling():
                self.settings = Settings(self.settings.raw | {COMPILE.key: "never"})
            case messages.Probe():
                self.link.tell(messages.ProbeAnswer(order.number, self._dump_threads() if order.dump_threads else ""))

    def _dump_threads(self) -> str:
        from emberline.executor.thread_dump import thread_dump

        if (task := self.task) is None:
            return thread_dump({})
        stage = self._stages.get((task.info.stage_id, task.info.stage_attempt))
        return thread_dump({self._task_thread: task.info.id}, stage.sources if stage else None)

    def _replicate(self, order: messages.Replicate) -> None:
        with contextlib.suppress(ConnectionError):  # the driver has gone
            self.blocks.replicate(order.block, order.copies)
