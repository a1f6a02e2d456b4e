"""Where an executor's tasks run: in a process of their own, or in a thread of the driver's for debugging."""

from __future__ import annotations

import contextlib
import importlib
import os
import random
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from emberline.compiler.context import IDLE, IN_TASK, Activity
from emberline.config.cluster import MASTER, PYSPARK_ALIAS
from emberline.executor import diagnostics, forks, interrupts, printing, threads
from emberline.executor.collector import Collector
from emberline.executor.environment import Environment
from emberline.executor.interrupts import Killable
from emberline.executor.messages import Outcome
from emberline.executor.services import Services

if TYPE_CHECKING:
    import mmap


class ThreadSlot:
    """Leaves the process alone. Tasks take turns, so that a debugger has only one to follow."""

    _turn = threading.Lock()

    def occupy(self, executor: Services, running: Callable[[], Killable | None]) -> None:
        pass

    def prepare_stage(self, environment: Environment | None) -> None:
        """`environment` is None if it has not changed."""

    def run(self, task: Callable[[], Outcome]) -> Outcome:
        with self._turn:
            return task()

    def after(self, outcome: Outcome) -> None:
        """Work that can wait until the driver has the outcome."""

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """The task waits for other tasks."""
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()

    def interrupt(self, task: Killable) -> None:
        """Signals reach only the main thread, so a killed task stops at its next result or barrier."""

    def set_log_level(self, level: str) -> None:
        pass

    def use_threads(self, count: int) -> None:
        """The next task has this many CPUs."""


class ProcessSlot(ThreadSlot):
    """Runs tasks on the main thread. `busy` is a byte shared with the agent, which reads it if this process dies."""

    def __init__(self, memory_bytes: int, busy: mmap.mmap) -> None:
        self._collector = Collector(memory_bytes)
        Activity.byte = busy
        self._pid = os.getpid()
        self._folder = ""  # in which every task starts

    def use_threads(self, count: int) -> None:
        threads.use_threads(count)

    def occupy(self, executor: Services, running: Callable[[], Killable | None]) -> None:
        self._executor = executor
        self._running = running
        interrupts.install(running)
        self._collector.take_over()
        _give_way_to_the_driver()
        printing.write_whole_lines()
        forks.confine_children()
        if executor.settings[MASTER].startswith("ray"):
            from emberline.executor.modules import DriverModules

            sys.meta_path.append(DriverModules(f"{executor.folder}/modules-{executor.id}", executor.link.module))
        if executor.settings[PYSPARK_ALIAS]:
            importlib.import_module("emberline.compat").install_as_pyspark()

    def prepare_stage(self, environment: Environment | None) -> None:
        if environment is not None:
            self._executor.files.enter(environment)
            with contextlib.suppress(OSError):  # it has been deleted
                self._folder = os.getcwd()
        self._collector.new_stage()
        _reseed()

    def run(self, task: Callable[[], Outcome]) -> Outcome:
        Activity.byte[0] = IN_TASK
        collected_s = self._collector.seconds
        outcome = task()
        outcome.metrics.gc_s = self._collector.seconds - collected_s
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError, AttributeError):  # closed or replaced, by the reader or by the task
            pass
        if os.getpid() != self._pid:  # a forked child that got past `forks`, by setting its own trace function
            os._exit(0)
        Activity.byte[0] = IDLE
        return outcome

    def after(self, outcome: Outcome) -> None:
        with contextlib.suppress(OSError):
            os.chdir(self._folder)
        self._collector.after_task(outcome.metrics.run_s)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        yield

    def interrupt(self, task: Killable) -> None:
        interrupts.interrupt(task, self._running)

    def set_log_level(self, level: str) -> None:
        diagnostics.set_log_level(level, f"executor {self._executor.id}")


def _give_way_to_the_driver() -> None:
    """A woken executor would take the scheduler's core at once, and hold up the launches that are still to be sent."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a sandbox may refuse
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _reseed() -> None:
    """Once a stage is enough: its tasks go on along the stream, and a seed set by an earlier job is forgotten."""
    entropy = os.urandom(32)
    random.seed(int.from_bytes(entropy[:16]))
    if (numpy_random := sys.modules.get("numpy.random")) is not None:
        numpy_random.seed(struct.unpack_from("4I", entropy, 16))
