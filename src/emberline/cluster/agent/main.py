"""The node agent: a clean interpreter that forks a host's executors and watches over them.

It runs no user code and never has a second thread, so it can fork at any time and its heartbeats cannot be held up.
Even the file server, which needs threads, is a child. It has imported all that an executor needs and frozen it out of
the collector's sight, so an executor starts in a millisecond and shares those pages.

No child may outlive it. It ends them itself when its lifeline or the driver's connection closes, and each child holds
a pipe by which the kernel does so if the agent is killed.
"""

from __future__ import annotations

import contextlib
import fcntl
import gc
import importlib
import mmap
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from msgspec import Struct

from emberline import rpc
from emberline.cluster import machine
from emberline.cluster.agent.host import HostAgent
from emberline.cluster.agent.messages import Heartbeat
from emberline.cluster.agent.process import describe_exit
from emberline.cluster.agent.spec import AgentSpec
from emberline.compiler.context import IN_KERNEL
from emberline.config.cluster import EXECUTOR_MEMORY, HEARTBEAT_INTERVAL
from emberline.config.scheduling import NETWORK_TIMEOUT
from emberline.executor.main import Executor
from emberline.executor.services import ExecutorSpec
from emberline.executor.slots import ProcessSlot

_LAUNCHER_GRACE_S = 0.5
_LONGEST_SLEEP_S = 60.0
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP)
_PRELOADED = (  # what plans refer to, and nothing above imports
    *(f"lineage.{name}" for name in ("pipeline", "collections", "combinations", "shuffled")),
    *(f"operators.{name}" for name in ("map_side", "reduce_side", "summaries")),
)


class Child(Struct):
    executor_id: str | None  # None: the file server
    tether: int  # the pipe's end that only the agent holds
    busy: mmap.mmap
    memory_kills: int | None
    stopped: bool = False


class Agent(HostAgent):
    def __init__(self, spec: AgentSpec, lifeline: socket.socket, parent: int) -> None:
        super().__init__(spec)
        self._lifeline = lifeline
        self._parent = parent
        self._children: dict[int, Child] = {}
        self._signalled, self._signal = socket.socketpair()
        self._signal.setblocking(False)
        signal.set_wakeup_fd(self._signal.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def run(self) -> None:
        """Until the driver or the launcher goes."""
        self.join()
        poll = select.poll()
        for source in (self.driver, self._lifeline, self._signalled):
            poll.register(source, select.POLLIN)
        self._fork(None, self._serve_files)
        period_s = min(self.settings[HEARTBEAT_INTERVAL], self.settings[NETWORK_TIMEOUT] / 4, _LONGEST_SLEEP_S)
        next_beat = time.monotonic() + period_s
        while os.getppid() == self._parent:  # the launcher's own forks may be keeping the lifeline open
            ready = {fd for fd, _ in poll.poll(max(next_beat - time.monotonic(), 0) * 1000)}
            if self._lifeline.fileno() in ready:
                return
            if self._signalled.fileno() in ready:
                self._signalled.recv(4096)
                self._look_after_children()
            if self.driver.fileno() in ready:
                self.obey(self.driver.receive())
                if len(self._children) > self.spec.slots:
                    importlib.import_module("shutil")  # for the end, but now nobody is waiting
            if time.monotonic() >= next_beat:
                children = self._children.values()
                self.driver.send(Heartbeat([c.executor_id for c in children if c.executor_id and not c.stopped]))
                next_beat = time.monotonic() + period_s

    def end_children(self) -> None:
        for pid in self._children:
            os.kill(pid, signal.SIGKILL)
        for pid in self._children:
            os.waitpid(pid, 0)

    def start_executor(self, spec: ExecutorSpec) -> None:
        try:
            self._fork(spec.id, lambda busy: Executor(spec, ProcessSlot(spec.memory_bytes, busy)).serve())
        except OSError as error:
            self.report_exit(spec.id, f"could not be forked ({error})", False)

    def end_executor(self, executor_id: str) -> None:
        for pid, child in self._children.items():
            if child.executor_id == executor_id:
                os.kill(pid, signal.SIGKILL)

    def _serve_files(self, _: mmap.mmap) -> None:
        gc.enable()
        self.files.start()
        threading.Event().wait()

    def _fork(self, executor_id: str | None, work: Callable[[mmap.mmap], None]) -> None:
        tied, tether = os.pipe()
        child = Child(executor_id, tether, mmap.mmap(-1, 1), machine.out_of_memory_kills())
        try:
            pid = os.fork()
            if pid == 0:
                self._live_as(child, tied, work)
        except OSError:
            os.close(tether)
            raise
        finally:
            os.close(tied)
        self._children[pid] = child

    def _live_as(self, child: Child, tied: int, work: Callable[[mmap.mmap], None]) -> NoReturn:
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for sock in (self._lifeline, self.driver.socket, self._signal, self._signalled):
                sock.close()
            for other in (child, *self._children.values()):
                os.close(other.tether)
            _die_when_closed(tied)
            work(child.busy)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)

    def _look_after_children(self) -> None:
        for pid, child in list(self._children.items()):
            changed, status, usage = os.wait4(pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            if not changed:
                continue
            child.stopped = os.WIFSTOPPED(status)
            if child.stopped or os.WIFCONTINUED(status):
                continue
            os.close(self._children.pop(pid).tether)
            if child.executor_id is None:
                if os.WIFEXITED(status):  # another would fail the same way, and leave its clients waiting
                    raise SystemExit(f"The file server of {self.spec.host} {describe_exit(status)}.")
                self._fork(None, self._serve_files)  # the socket has stayed open, so clients only wait
            else:
                reason = describe_exit(status) + _memory_hint(status, usage.ru_maxrss, child.memory_kills)
                faulted = os.WIFSIGNALED(status) and os.WTERMSIG(status) in _FAULTS
                self.report_exit(child.executor_id, reason, bool(child.busy[0]), faulted and child.busy[0] == IN_KERNEL)


def _die_when_closed(pipe: int) -> None:
    if sys.platform == "linux":  # the kernel does it, even if a task holds the GIL
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
        if not _readable(pipe, 0):
            return

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, name="emberline-tether", daemon=True).start()


def _readable(source: int | socket.socket, within_s: float) -> bool:
    poll = select.poll()
    poll.register(source, select.POLLIN)
    return bool(poll.poll(within_s * 1000))


def _memory_hint(status: int, max_rss: int, kills_before: int | None) -> str:
    if not os.WIFSIGNALED(status) or os.WTERMSIG(status) != signal.SIGKILL:
        return ""
    peak = f"its peak was {max_rss >> (20 if sys.platform == 'darwin' else 10)} MiB"
    remedy = f"Use more partitions, or a lower {EXECUTOR_MEMORY.key} so that it spills sooner"
    if kills_before != machine.out_of_memory_kills():
        return f" because the host ran out of memory; {peak}. {remedy}"
    return f". If nobody killed it on purpose, the likely cause is a lack of memory; {peak}"


def main() -> NoReturn:
    """Standard input is the lifeline. Tasks get an empty one in its place."""
    parent = os.getppid()
    for module in _PRELOADED:
        importlib.import_module(f"emberline.{module}")
    lifeline = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    try:
        spec: AgentSpec = rpc.Connection(lifeline).receive()
    except ConnectionError:
        os._exit(0)
    try:
        _serve(spec, lifeline, parent)
    except BaseException:
        if not _readable(lifeline, 0):  # else the application ended while this was starting
            sys.excepthook(*sys.exc_info())
        _leave(spec, 1, launcher_gone=_readable(lifeline, 0))
    grace_s = _LAUNCHER_GRACE_S if spec.driver_folder else 0  # a dying driver's descriptors close in any order
    _leave(spec, 0, launcher_gone=os.getppid() != parent or _readable(lifeline, grace_s))


def _serve(spec: AgentSpec, lifeline: socket.socket, parent: int) -> None:
    if spec.invitation.python != sys.version_info[:2]:
        ours, theirs = (".".join(map(str, version)) for version in (sys.version_info[:2], spec.invitation.python))
        raise SystemExit(f"{sys.executable} is Python {ours}, and the driver runs {theirs}. They must be the same.")
    agent = Agent(spec, lifeline, parent)
    gc.freeze()
    gc.enable()
    try:
        with contextlib.suppress(rpc.ConnectionClosedError, BrokenPipeError, ConnectionResetError):
            agent.run()
    finally:
        agent.end_children()


def _leave(spec: AgentSpec, code: int, *, launcher_gone: bool) -> NoReturn:
    """If the launcher has gone, nobody else is left to remove the driver's folder, or what tasks have started."""
    machine.remove_tree(spec.folder)
    if spec.driver_folder and launcher_gone:
        machine.remove_tree(spec.driver_folder)
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
    os._exit(code)
