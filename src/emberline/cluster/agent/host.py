"""What a node agent does for its host, whether its executors are processes or threads."""

from __future__ import annotations

import functools
import os

from emberline import rpc
from emberline.cluster.agent.messages import AgentHello, DeleteShuffle, EndExecutor, ExecutorExited, StartExecutor
from emberline.cluster.agent.spec import AgentSpec
from emberline.cluster.machine import listen_address
from emberline.config.cluster import START_TIMEOUT
from emberline.config.setting import Settings
from emberline.executor.services import ExecutorSpec
from emberline.storage.folder import HostFolder
from emberline.storage.server import serve_files


class HostAgent:
    """Owns the host's folder and file server, and takes the driver's orders. It starts no thread."""

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.settings = Settings(spec.invitation.settings)
        credentials = spec.invitation.credentials
        os.makedirs(spec.folder, 0o700, exist_ok=True)
        self.folder = HostFolder(spec.folder)
        self.files = rpc.Listener(self._address("files"), credentials, functools.partial(serve_files, self.folder))

    def join(self) -> None:
        spec, invitation = self.spec, self.spec.invitation
        self.driver = rpc.connect(invitation.driver, invitation.credentials, self.settings[START_TIMEOUT])
        host = spec.rack, spec.host_aliases, spec.cores or spec.slots, spec.resources
        self.driver.send(AgentHello(spec.agent_id, spec.host, spec.slots, self.files.address, *host))

    def obey(self, order: object) -> None:
        match order:
            case StartExecutor():
                self.start_executor(self._executor_spec(order.executor_id))
            case EndExecutor():
                self.end_executor(order.executor_id)
            case DeleteShuffle():
                self.folder.remove_shuffle(order.shuffle_id)

    def start_executor(self, spec: ExecutorSpec) -> None:
        raise NotImplementedError

    def end_executor(self, executor_id: str) -> None:
        raise NotImplementedError

    def report_exit(self, executor_id: str, reason: str, in_task: bool, in_kernel: bool = False) -> None:
        """The executor's map outputs stay. The rest of its files go."""
        self.driver.send(ExecutorExited(executor_id, reason, in_task, in_kernel))
        self.folder.remove_executor(executor_id)
        if isinstance(socket := self._address(executor_id), str) and os.path.exists(socket):
            os.unlink(socket)

    def _executor_spec(self, executor_id: str) -> ExecutorSpec:
        spec = self.spec
        return ExecutorSpec(
            executor_id,
            spec.host,
            spec.rack,
            spec.folder,
            spec.executor_memory,
            listen=self._address(executor_id),
            agent=self.files.address,
            driver=spec.invitation.driver,
            credentials=spec.invitation.credentials,
            settings=self.settings,
        )

    def _address(self, name: str) -> rpc.Address:
        return listen_address(self.spec.bind_host, self.spec.folder, name)
