"""Starts a node agent as a clean interpreter, and ends it.

The agent's standard input is a socket, its lifeline. The spec comes down it, secret included, and the agent stops when
it closes, which the kernel sees to however the launcher ends. This module is on the start-up path ahead of the spawn,
so it imports next to nothing.
"""

from __future__ import annotations

import _socket
import contextlib
import os
import select
import signal
import sys
from typing import TYPE_CHECKING, Any

from emberline.config.cluster import EXECUTOR_ENV_PREFIX, PYTHON
from emberline.config.resources import TASK_CPUS, Demand
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.executor.threads import thread_limits

if TYPE_CHECKING:
    from emberline.cluster.agent.spec import AgentSpec

_BOOT = (
    "import gc, sys; gc.disable(); sys.path += [p for p in sys.argv[2:] if p not in sys.path];"
    "from emberline.cluster.agent.main import main; main()"
)
_TERMINAL_STOPS = (signal.SIGTTIN, signal.SIGTTOU)  # blocked, or a task that used the terminal could stop the group


class AgentProcess:
    """By default the agent leads its own process group, which is out of reach of Ctrl-C and ends with it."""

    def __init__(self, settings: Settings, *, own_group: bool = True) -> None:
        python = _interpreter(settings)
        package_parent = os.path.abspath(__file__).rpartition(f"{os.sep}emberline{os.sep}")[0]
        paths = [package_parent, *(path for path in sys.path if python == sys.executable and _holds_packages(path))]
        self._own_group = own_group
        group: dict[str, Any] = {"setpgroup": 0} if own_group else {}  # conda's builds have no `setsid` here
        self._lifeline, theirs = _socket.socketpair()
        try:
            self.pid = os.posix_spawn(
                python,
                [python, "-P", "-c", _BOOT, "emberline-agent", *paths],
                _environment(settings),
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)],
                setsigmask=_TERMINAL_STOPS,
                **group,
            )
        except (OSError, ValueError) as error:
            self._lifeline.close()
            raise SettingError(f"Executors cannot be started with {python}: {error}.") from None
        finally:
            theirs.close()

    def begin(self, spec: AgentSpec) -> None:
        from emberline.rpc import encode

        with contextlib.suppress(OSError):  # it has ended, which `ends_within` will say
            self._lifeline.sendall(encode(spec))

    def ends_within(self, seconds: float | None) -> bool:
        if self._lifeline.fileno() < 0:
            return True
        poll = select.poll()
        poll.register(self._lifeline, select.POLLIN)
        return bool(poll.poll(None if seconds is None else min(seconds, 86400) * 1000))

    def ask_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(_socket.SHUT_WR)
            os.kill(self.pid, signal.SIGCONT)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            (os.killpg if self._own_group else os.kill)(self.pid, signal.SIGKILL)

    def reap(self) -> str:
        self.kill()  # before the wait, while the id cannot belong to anyone else
        try:
            return describe_exit(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:  # the program reaps its children itself
            return "ended"
        finally:
            self._lifeline.close()


def describe_exit(wait_status: int) -> str:
    code = os.waitstatus_to_exitcode(wait_status)
    if code >= 0:
        return f"exited with code {code}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-code, 'a signal')} (signal {-code})"


def _holds_packages(path: str) -> bool:
    """Folders of installed packages may have been added by hand. The script's own could shadow the agent's imports."""
    return isinstance(path, str) and path.endswith("-packages")


def _interpreter(settings: Settings) -> str:
    wanted = settings[PYTHON] or os.environ.get("PYSPARK_PYTHON")
    if not wanted or wanted == sys.executable:
        return sys.executable
    import logging
    import shutil

    if path := shutil.which(wanted):
        return os.path.abspath(path)
    source = PYTHON.key if settings[PYTHON] else "PYSPARK_PYTHON"
    logging.getLogger("emberline.cluster").warning(
        "%s is %r, which names no program. Executors will use %s.", source, wanted, sys.executable
    )
    return sys.executable


def _environment(settings: Settings) -> dict[str, str]:
    chosen = {
        key.removeprefix(EXECUTOR_ENV_PREFIX): value
        for key, value in settings.raw.items()
        if key.startswith(EXECUTOR_ENV_PREFIX)
    }
    limits = thread_limits(dict(os.environ) | chosen, Demand(settings[TASK_CPUS]).whole_cpus)
    return limits | dict(os.environ) | {"PYTHONHASHSEED": "0"} | chosen
