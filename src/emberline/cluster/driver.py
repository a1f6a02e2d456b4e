"""The driver as the API sees it. Any thread may call it; the work is posted to the scheduler's loop.

It owns the application's processes and scratch folder, and gives them up in `stop`, which also runs at exit and on
SIGTERM. If this process is killed, the agents see to both.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Literal, TypeVar

from emberline import rpc
from emberline.cluster import machine, sigterm
from emberline.cluster.added_files import AddedFiles, Kind
from emberline.cluster.agent.spec import Invitation
from emberline.cluster.backend.data import DriverData
from emberline.cluster.backend.shell import Shell
from emberline.cluster.jobs import JobHandle
from emberline.cluster.launchers.protocol import Launcher
from emberline.cluster.masters import open_launcher
from emberline.config.cluster import DEBUG, LOG_LEVEL, PYTHON, START_TIMEOUT, TRACE
from emberline.config.resources import Demand
from emberline.config.scheduling import DYNAMIC_ALLOCATION, NETWORK_TIMEOUT
from emberline.config.setting import Settings
from emberline.errors import EmberlineError, JobFailedError
from emberline.events.bus import EventBus
from emberline.events.values import CallSite
from emberline.executor import diagnostics, environment
from emberline.scheduler import inputs
from emberline.scheduler.graph import RddNode, snapshot

T = TypeVar("T")

_STOPPED = "The SparkContext has been stopped."
_THREAD_DUMP_TIMEOUT_S = 5.0
_NO_TIMEOUT = "36500d"


class Driver:
    """Construction returns once the executors have registered. `launcher` may be opened early, to start sooner."""

    def __init__(self, settings: Settings, bus: EventBus, app_id: str, launcher: Launcher | None = None) -> None:
        self.app_id = app_id
        self.stopped = False
        self._pid = os.getpid()
        self._launcher = launcher or open_launcher(settings)
        self._job_ids = itertools.count()
        self._waiting: set[SimpleQueue[object]] = set()
        self._cleanup = contextlib.ExitStack()
        self._cleanup.callback(sigterm.uninstall)
        try:
            with sigterm.unwinding(at_once=True):
                sigterm.install()
                self.settings = _in_effect(settings, self._launcher)
                self._start(bus)
        except BaseException:
            self.stop()
            raise

    @property
    def default_parallelism(self) -> int:
        return self._launcher.default_parallelism(len(self._shell.members.executors))

    # Jobs

    def submit(
        self,
        rdd: RddNode,
        partitions: Sequence[int],
        plans: Callable[[int | None], bytes],
        call_site: CallSite,
        properties: Mapping[str, str],
    ) -> JobHandle:
        if os.getpid() != self._pid:
            raise EmberlineError("A SparkContext cannot be used in a process forked from its own. Use threads.")
        job_id = next(self._job_ids)
        if self.trace:
            self.trace("submit", f"{call_site}: {len(partitions)} partitions, posted to the event loop", job_id)
        job = JobHandle(job_id, plans, self._files.environment(), partial(self.cancel, "job", job_id), self.trace)
        self._shell.jobs[job_id] = job
        if self.stopped:  # tested after the job is listed, so that `stop` cannot miss it
            raise JobFailedError(_STOPPED)
        request = inputs.JobSubmitted(job_id, snapshot(rdd), tuple(partitions), call_site, dict(properties))
        self._post(self._shell.submit, request)
        return job

    def cancel(self, by: Literal["job", "stage", "group", "tag", "all"], target: int | str | None, reason: str) -> None:
        self._post(self._shell.feed, inputs.CancelRequested(by, target, reason))

    # Data. Unless `blocking`, the drops take no lock and are harmless after `stop`, so finalizers may call them.

    def put_slices(self, rdd_id: int, slices: list[list[bytes]]) -> None:
        self.data.slices[rdd_id] = slices

    def drop_slices(self, rdd_id: int) -> None:
        self.data.slices.pop(rdd_id, None)

    def drop_shuffle(self, shuffle_id: int) -> None:
        self._post(self._shell.feed, inputs.ShuffleDropped(shuffle_id))

    def unpersist(self, rdd_id: int, blocking: bool = False) -> None:
        self._post(self._shell.feed, inputs.RddDropped(rdd_id))
        if blocking:
            self._await_executors()

    def drop_broadcast(self, broadcast_id: int, destroy: bool, blocking: bool = False) -> None:
        if destroy:
            self._post(self.data.destroy_broadcast, broadcast_id)
        self._post(self._shell.feed, inputs.BroadcastDropped(broadcast_id))
        if blocking:
            self._await_executors()

    def cached_partitions(self, rdd_id: int) -> set[int]:
        blocks = self._look_up(lambda: list(self._shell.scheduler.directory.blocks_of(f"rdd_{rdd_id}")))
        return {int(block.rpartition("_")[2]) for block in blocks or ()}

    def capacity(self, demand: Demand) -> int:
        return self._look_up(partial(self._shell.scheduler.capacity, demand)) or 0

    def add_file(self, path: str, kind: Kind, recursive: bool = False, settings: Settings | None = None) -> None:
        """`settings` are for a store's keys that the program has set since it started."""
        self._files.add(path, kind, recursive, settings or self.settings)

    # Controls

    def cancel_job(self, job_id: int) -> None:
        self.cancel("job", job_id, "from the web UI")

    def cancel_stage(self, stage_id: int) -> None:
        self.cancel("stage", stage_id, "from the web UI")

    def pending_reason(self, stage_id: int, partition: int) -> str | None:
        return self._look_up(partial(self._shell.scheduler.pending_reason, stage_id, partition))

    def waiting_tasks(self, stage_id: int, most: int) -> dict[int, str] | None:
        return self._look_up(partial(self._shell.scheduler.waiting_tasks, stage_id, most))

    def thread_dump(self, executor_id: str) -> str:
        if executor_id == "driver":
            from emberline.executor.thread_dump import thread_dump

            return thread_dump()
        try:
            dump = self._wait(partial(self._probe, executor_id, True), _THREAD_DUMP_TIMEOUT_S)
        except Empty:
            return f"Executor {executor_id} does not answer. It is stopped, or in a call that holds the GIL."
        return dump or f"Executor {executor_id} is not running."

    def set_log_level(self, level: str) -> None:
        diagnostics.set_log_level(level, "driver")
        self._post(self._shell.members.set_log_level, level)

    def stop(self) -> None:
        if self.stopped or os.getpid() != self._pid:
            return
        self.stopped = True
        atexit.unregister(self.stop)
        with sigterm.unwinding(at_once=False), self._cleanup:
            self._cleanup.callback(self._launcher.stop)
            if hasattr(self, "_shell"):
                self._stop_scheduling()

    # For the launcher

    def agent_ended(self, agent_id: str, reason: str) -> None:
        self._post(self._shell.members.agent_ended, agent_id, reason)

    def decommission(self, agent_id: str) -> None:
        self._post(self._shell.members.decommission, agent_id)

    def end_start_up(self) -> None:
        self._post(self._shell.started.set)

    def give_up(self, reason: str) -> None:
        self._post(self._shell.give_up, reason)

    def _start(self, bus: EventBus) -> None:
        settings, launcher, cleanup = self.settings, self._launcher, self._cleanup
        atexit.register(self.stop)
        self.trace = diagnostics.Tracer("driver", bus.publish) if settings[TRACE] else None
        self.scratch_dir = scratch = machine.make_scratch(settings)
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        credentials = rpc.Credentials.generate(launcher.tls)
        self._files = cleanup.enter_context(contextlib.closing(AddedFiles(scratch)))
        self.files_root = environment.driver_files_root = self._files.root
        self.data = cleanup.enter_context(
            contextlib.closing(DriverData(settings, credentials, scratch, launcher.bind_host))
        )
        self._shell = shell = Shell(settings, bus, launcher, self.data, self._files, self.trace)
        self._post = shell.loop.post
        cleanup.callback(shell.loop.close)
        address = machine.listen_address(launcher.bind_host, scratch, "driver")
        listener = cleanup.enter_context(rpc.Listener(address, credentials, self._admit, hand_over=True))
        self.invitation = Invitation(listener.address, credentials, settings.raw, sys.version_info[:2])
        if level := settings[LOG_LEVEL]:
            self.set_log_level(level)
        shell.loop.thread.start()
        launcher.start(self)
        self._await_start()

    def _await_start(self) -> None:
        timeout_s = self.settings[START_TIMEOUT]
        if not self._shell.started.wait(timeout_s):
            count = len(self._shell.members.executors)
            raise EmberlineError(f"Only {count} executors registered within {START_TIMEOUT.key} ({timeout_s:g} s).")
        if self._shell.failure is not None:
            python = self.settings[PYTHON]
            hint = f" {PYTHON.key} is {python}: it needs the packages of the driver's Python." if python else ""
            raise EmberlineError(self._shell.failure + hint)

    def _admit(self, connection: rpc.Connection) -> None:
        """Runs on a thread of the listener's, which may block where the loop may not."""
        try:
            hello = connection.receive()
        except BaseException:
            connection.close()
            raise
        if self.stopped:
            connection.close()
        else:
            self._post(self._shell.members.admit, connection, hello)

    def _stop_scheduling(self) -> None:
        shell = self._shell
        self._post(shell.give_up, _STOPPED, True)
        shell.loop.stop()
        shell.fail_jobs(cancelled=True)
        shell.members.close()
        for waiter in list(self._waiting):
            waiter.put(None)
        if environment.driver_files_root == self.files_root:
            environment.driver_files_root = None

    def _wait(self, work: Callable[[Callable[[T | None], None]], object], timeout_s: float | None = None) -> T | None:
        """Runs `work` on the loop, and waits for it to call back. None if the driver stops first."""
        answer: SimpleQueue[Any] = SimpleQueue()
        self._waiting.add(answer)
        try:
            if self.stopped:
                return None
            self._post(work, answer.put)
            value: T | None = answer.get(timeout=timeout_s)
            return value
        finally:
            self._waiting.discard(answer)

    def _look_up(self, read: Callable[[], T]) -> T | None:
        def work(answer: Callable[[T | None], None]) -> None:
            answer(read())

        return self._wait(work)

    def _probe(self, executor_id: str, dump_threads: bool, answer: Callable[[str | None], None]) -> None:
        if (member := self._shell.members.executors.get(executor_id)) is None:
            answer(None)
        else:
            member.probe(dump_threads, answer)

    def _await_executors(self) -> None:
        """Returns when each has carried out the orders sent so far, or is lost."""
        for executor_id in self._look_up(lambda: list(self._shell.members.executors)) or ():
            self._wait(partial(self._probe, executor_id, False))


def _in_effect(settings: Settings, launcher: Launcher) -> Settings:
    values = dict(settings.raw)
    if settings[DEBUG]:  # a debugger may hold any thread for any time
        values[NETWORK_TIMEOUT.key] = _NO_TIMEOUT
    if not launcher.elastic:
        values.pop(DYNAMIC_ALLOCATION.key, None)
    return Settings(values)
