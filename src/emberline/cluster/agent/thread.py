"""A host inside the driver's process, for `spark.emberline.debug`.

Its executors are threads. They speak the same protocol over the same sockets, so the scheduler cannot tell, and
closures and results are still pickled.
"""

from __future__ import annotations

import contextlib
import threading

from emberline.cluster.agent.host import HostAgent
from emberline.cluster.agent.spec import AgentSpec
from emberline.config.setting import Settings
from emberline.executor.main import Executor
from emberline.executor.services import ExecutorSpec
from emberline.executor.slots import ThreadSlot


class _ThreadedHost(HostAgent):
    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self.executors: dict[str, Executor] = {}

    def start_executor(self, spec: ExecutorSpec) -> None:
        executor = self.executors[spec.id] = Executor(spec, ThreadSlot())
        threading.Thread(target=_serve, args=(executor,), name=f"emberline-executor-{spec.id}", daemon=True).start()

    def end_executor(self, executor_id: str) -> None:
        if executor := self.executors.pop(executor_id, None):
            executor.close()
            self.report_exit(executor_id, "was closed", executor.task is not None)


def _serve(executor: Executor) -> None:
    try:
        with contextlib.suppress(OSError):  # closed from another thread
            executor.serve()
    finally:
        executor.close()


class AgentThread:
    """Stands where `AgentProcess` would. The launcher's own thread, which waits for it to end, does its work."""

    def __init__(self, settings: Settings) -> None:
        self._host: _ThreadedHost | None = None
        self._stopping = False
        self._ending = "was stopped"

    def begin(self, spec: AgentSpec) -> None:
        try:
            host = _ThreadedHost(spec)
            with host.files:
                host.join()
                self._host = host
                while not self._stopping:
                    host.obey(host.driver.receive())
        except Exception as error:
            self._ending = f"failed: {error}"

    def ends_within(self, seconds: float | None) -> bool:
        return True

    def ask_to_stop(self) -> None:
        self._stopping = True
        if self._host is not None:
            self._host.driver.interrupt()

    kill = ask_to_stop

    def reap(self) -> str:
        if self._host is not None:
            self._host.driver.close()
            for executor in self._host.executors.values():
                executor.close()
        return self._ending
