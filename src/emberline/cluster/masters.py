"""Reads `spark.master` and picks the launcher for it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from emberline.cluster import machine
from emberline.cluster.launchers.local import Host, LocalLauncher
from emberline.config.cluster import DEBUG, EXECUTOR_MEMORY, MASTER, RACKS
from emberline.config.setting import Settings
from emberline.errors import SettingError

if TYPE_CHECKING:
    from emberline.cluster.launchers.protocol import Launcher

_LOCAL = r"local(?:\[\s*([0-9]+|\*)\s*(?:,\s*([0-9]+)\s*)?\])?"
_LOCAL_CLUSTER = r"local-cluster\[\s*([0-9]+)\s*,\s*([0-9]+)\s*,\s*([0-9]+)\s*\]"
_RESOURCE_KEYS = ("spark.task.cpus", "spark.task.resource.", "spark.executor.resource.", "spark.worker.resource.")
_FORMS = "local, local[N], local[*], local[N,F], local-cluster[HOSTS,CORES,MB], ray or ray[ADDRESS]"


def open_launcher(settings: Settings) -> Launcher:
    """Local agents begin to start up at once, so call this before importing anything heavy."""
    master = settings[MASTER]
    if match := re.fullmatch(_LOCAL, master):
        return _local(settings, match[1] or "1", int(match[2] or 1))
    if match := re.fullmatch(_LOCAL_CLUSTER, master):
        return _local_cluster(settings, *map(int, match.groups()))
    if match := re.fullmatch(r"ray(?:\[(.+)\])?", master):
        if settings[DEBUG]:
            return _local(settings, "*", 1)
        from emberline.cluster.launchers.ray.launcher import RayLauncher

        return RayLauncher(settings, match[1])
    raise SettingError(f"Could not parse Master URL: {master!r}. Emberline runs on {_FORMS}.")


def _local(settings: Settings, cores: str, max_failures: int) -> Launcher:
    slots = machine.cores() if cores == "*" else int(cores)
    if not slots or not max_failures:
        raise SettingError(f"The master cannot be {settings[MASTER]!r}: its numbers must be 1 or more.")
    memory = settings[EXECUTOR_MEMORY] or machine.default_executor_memory(slots)
    return _launcher(settings, [Host("localhost", slots, memory, None)], slots, max_failures)


def _local_cluster(settings: Settings, count: int, slots: int, megabytes: int) -> Launcher:
    master, racks = settings[MASTER], settings[RACKS]
    if not (count and slots and megabytes):
        raise SettingError(f"The master cannot be {master!r}: its numbers must be 1 or more.")
    memory = settings[EXECUTOR_MEMORY] or (megabytes << 20) // slots
    if memory > megabytes << 20:
        raise SettingError(f"{EXECUTOR_MEMORY.key} is {memory >> 20} MiB, and a host of {master} has only {megabytes}.")
    if racks and len(racks) != count:
        raise SettingError(f"{RACKS.key} names {len(racks)} racks: give one for each of the {count} hosts of {master}.")
    hosts = [Host(f"host-{n + 1}", slots, memory, racks[n] if racks else None) for n in range(count)]
    return _launcher(settings, hosts, max(count * slots, 2), None)


def _equipped(settings: Settings, hosts: list[Host]) -> list[Host]:
    """The hosts are alike, and each is taken to have what the scripts find on this machine."""
    from emberline.cluster.discovery import host_resources
    from emberline.config.resources import default_demand, executors_for
    from emberline.scheduler.model.resources import Supply, shortfall

    cores = hosts[0].slots
    found, slots = host_resources(settings, cores), executors_for(cores, settings)
    if why := shortfall(default_demand(settings), [Supply.of(cores, found)]):
        raise SettingError(f"No task could run on {settings[MASTER]}: {why}")
    memory = hosts[0].executor_memory * cores // slots
    return [Host(host.name, slots, memory, host.rack, cores, tuple(found.items())) for host in hosts]


def _launcher(settings: Settings, hosts: list[Host], parallelism: int, max_failures: int | None) -> Launcher:
    if any(key.startswith(_RESOURCE_KEYS) for key in settings.raw):
        hosts = _equipped(settings, hosts)
    if settings[DEBUG]:
        from emberline.cluster.agent.thread import AgentThread

        return LocalLauncher(settings, hosts, parallelism, max_failures, AgentThread)
    from emberline.cluster.agent.process import AgentProcess

    return LocalLauncher(settings, hosts, parallelism, max_failures, AgentProcess)
