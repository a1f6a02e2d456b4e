"""The Ray actor that holds a node's CPUs and memory, and runs its agent as a child. No data passes through it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import NamedTuple

from msgspec.structs import replace

from emberline import rpc
from emberline.cluster import machine
from emberline.cluster.agent.process import AgentProcess
from emberline.cluster.agent.spec import AgentSpec
from emberline.cluster.discovery import host_resources
from emberline.cluster.launchers.ray.plan import GPU
from emberline.config.cluster import PYTHON
from emberline.config.ray import DRIVER_HOST
from emberline.config.resources import Addresses, default_demand
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.scheduler.model.resources import Supply, shortfall

_REACH_TIMEOUT_S = 10.0
_POLL_S = 0.1
_STOP_GRACE_S = 2.0
# Ray ends an actor's whole process group without warning, so what cleans up has to stand outside it.
_JANITOR = 'exec 3<&0; (read -r _ <&3; chmod -R u+rwX "$1"; rm -rf -- "$1") &'


class AgentExit(NamedTuple):
    reason: str
    set_up_fault: bool = False  # trying again at once would end the same way


class AgentActor:
    """`run` lasts as long as the agent, and `stop` is called beside it."""

    def __init__(self) -> None:
        self._stopping = threading.Event()

    def run(self, spec: AgentSpec, driver_version: str | None, has_gpus: bool = False) -> AgentExit:
        settings = Settings(spec.invitation.settings)
        try:
            _check_versions(spec, settings, driver_version)
            _check_driver(spec)
            spec = replace(spec, cores=spec.cores or spec.slots)
            spec = replace(spec, resources=_resources(spec, settings, has_gpus))
            with removed_afterwards(machine.make_scratch(settings)) as folder:
                return AgentExit(f"its agent {self._keep_agent(replace(spec, folder=folder), settings)}")
        except SettingError as error:
            return AgentExit(str(error).removesuffix("."), set_up_fault=True)

    def stop(self) -> None:
        self._stopping.set()

    def _keep_agent(self, spec: AgentSpec, settings: Settings) -> str:
        if os.environ.get("OMP_NUM_THREADS") == str(spec.cores):  # Ray's doing: the actor's CPUs, not one executor's
            del os.environ["OMP_NUM_THREADS"]
        agent = AgentProcess(settings, own_group=False)
        agent.begin(spec)
        while not agent.ends_within(_POLL_S):
            if self._stopping.is_set():
                agent.ask_to_stop()
                agent.ends_within(_STOP_GRACE_S)
                break
        return agent.reap()


def _resources(spec: AgentSpec, settings: Settings, has_gpus: bool) -> Addresses:
    """GPUs are those that Ray has given this actor. Scripts find the rest."""
    found = dict(host_resources(settings, spec.cores, known=[GPU]))
    if has_gpus:
        import ray

        gpus = ray.get_runtime_context().get_accelerator_ids()["GPU"]
        # Ray has hidden the others, which numbers these anew. As in Spark, an address must be the device's own number.
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        found[GPU] = tuple(map(str, gpus))
    if why := shortfall(default_demand(settings), [Supply.of(spec.cores, found)]):
        raise SettingError(why)
    return found


def installed_version() -> str | None:
    """The package's own, since `__version__` is that of Spark. None for a copy that is only on the import path."""
    try:
        return metadata.version("emberline")
    except metadata.PackageNotFoundError:
        return None


def _check_versions(spec: AgentSpec, settings: Settings, driver_version: str | None) -> None:
    version = installed_version()
    if version and driver_version and version != driver_version:
        raise SettingError(f"it has Emberline {version}, and the driver has {driver_version}")
    python = shutil.which(settings[PYTHON] or os.environ.get("PYSPARK_PYTHON", "")) or sys.executable
    found, wanted = _version_of(python), "{}.{}".format(*spec.invitation.python)
    if found != wanted:
        raise SettingError(
            f"{python} is Python {found} there, and the driver runs Python {wanted}. "
            f"They must be the same minor version; {PYTHON.key} chooses the executors'"
        )


def _version_of(python: str) -> str:
    if python == sys.executable:
        return "{}.{}".format(*sys.version_info)
    try:
        command = [python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    except (OSError, subprocess.SubprocessError) as error:
        raise SettingError(f"{python} does not run there: {error}") from None


def _check_driver(spec: AgentSpec) -> None:
    invitation = spec.invitation
    try:
        rpc.connect(invitation.driver, invitation.credentials, _REACH_TIMEOUT_S).close()
    except OSError as error:
        raise SettingError(
            f"it cannot reach the driver at {rpc.describe(invitation.driver)} ({error}). Run the driver on a node of "
            f"the cluster, as `ray job submit` does, or set {DRIVER_HOST.key} to an address that the nodes can reach"
        ) from None


@contextmanager
def removed_afterwards(folder: str) -> Iterator[str]:
    """Removes the folder afterwards, even if this process is killed."""
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", _JANITOR, "emberline-janitor", folder]
    try:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        ) as shell:
            shell.wait()  # it leaves the janitor behind, waiting for the pipe to close
            yield folder
    finally:
        machine.remove_tree(folder)
