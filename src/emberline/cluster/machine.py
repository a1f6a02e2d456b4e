"""What this machine, or the container in it, has to offer."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from emberline.config.cluster import LOCAL_DIR
from emberline.config.setting import Settings
from emberline.errors import SettingError

_EXECUTORS_SHARE = 0.75
_MAX_SOCKET_PATH_BYTES = 100


def cores() -> int:
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
    version_1 = zip(_cgroup_files("cpu.cfs_quota_us", "cpu"), _cgroup_files("cpu.cfs_period_us", "cpu"), strict=False)
    for quota, period in (*(limit.partition(" ")[::2] for limit in _cgroup_files("cpu.max")), *version_1):
        if quota.isdecimal() and period.isdecimal():
            count = min(count, -(-int(quota) // int(period)))
    return count


def memory_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_cgroup_files("memory.max"), *_cgroup_files("memory.limit_in_bytes", "memory")]
    return min([physical, *(int(limit) for limit in limits if limit.isdecimal())])


def default_executor_memory(slots: int) -> int:
    return int(memory_bytes() * _EXECUTORS_SHARE) // slots


def out_of_memory_kills() -> int | None:
    """How many processes the kernel has killed for memory, where it says so."""
    for events in (*_cgroup_files("memory.events"), *_cgroup_files("memory.oom_control", "memory")):
        for line in events.splitlines():
            if line.startswith("oom_kill "):
                return int(line.split()[1])
    return None


def make_scratch(settings: Settings) -> str:
    """A new folder that only this user can enter."""
    parents = settings[LOCAL_DIR] or tuple(filter(None, os.environ.get("SPARK_LOCAL_DIRS", "").split(",")))
    problems = []
    for parent in parents or (os.environ.get("TMPDIR") or "/tmp", "/tmp"):
        folder = os.path.abspath(os.path.join(parent, f"emberline-{os.urandom(6).hex()}"))
        try:
            os.makedirs(folder, 0o700)
        except OSError as error:
            problems.append(f"{parent} ({error.strerror})")
        else:
            return folder
    raise SettingError(f"No scratch folder can be made in {' or '.join(problems)}. Set {LOCAL_DIR.key} to another.")


def listen_address(bind_host: str | None, folder: str, name: str) -> str | tuple[str, int]:
    """A Unix socket unless `bind_host` is given. Only Linux can reach one through a long path."""
    path = os.path.join(folder, f"{name}.sock")
    if bind_host is None and (sys.platform == "linux" or len(os.fsencode(path)) <= _MAX_SOCKET_PATH_BYTES):
        return path
    return bind_host or "127.0.0.1", 0


def remove_tree(folder: str) -> None:
    import shutil  # this module is loaded before the agents are spawned

    shutil.rmtree(folder, ignore_errors=True)


def _cgroup_files(name: str, controller: str = "") -> Iterator[str]:
    """The file's text in this process's control group and each one above it. No controller means version 2."""
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            parts = group.rstrip("/").split("/")
            for depth in range(len(parts), 0, -1):
                if text := _read(os.path.join("/sys/fs/cgroup", controller, *parts[:depth], name)):
                    yield text


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""
