"""Resource profiles. The scheduler follows their task requests. Executor requests are only kept, since executors exist
before any profile does.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple, Self

from emberline.config.parsers import size
from emberline.config.resources import TASK_CPUS, Addresses, Demand, parse_amount, parse_cpus
from emberline.config.setting import Settings
from emberline.errors import SettingError

_profile_ids = itertools.count(1)  # 0 is Spark's default profile


class ResourceInformation(NamedTuple):
    """A kind of resource, such as `gpu`, and the addresses of its units."""

    name: str
    addresses: list[str]


class ExecutorResourceRequest(NamedTuple):
    """How much of one resource an executor should have. Memory is in MiB."""

    resourceName: str
    amount: int
    discoveryScript: str = ""
    vendor: str = ""


class TaskResourceRequest(NamedTuple):
    """How much of one resource a task should have."""

    resourceName: str
    amount: float


class ExecutorResourceRequests:
    """Collects an executor's requests. Memory is written like `2g`."""

    def __init__(self, _jvm: Any = None, _requests: dict[str, ExecutorResourceRequest] | None = None) -> None:
        self.requests = dict(_requests or {})

    def resource(self, resourceName: str, amount: int, discoveryScript: str = "", vendor: str = "") -> Self:
        self.requests[resourceName] = ExecutorResourceRequest(resourceName, amount, discoveryScript, vendor)
        return self

    def cores(self, amount: int) -> Self:
        return self.resource("cores", amount)

    def memory(self, amount: str) -> Self:
        return self._memory("memory", amount)

    def memoryOverhead(self, amount: str) -> Self:
        return self._memory("memoryOverhead", amount)

    def pysparkMemory(self, amount: str) -> Self:
        return self._memory("pyspark.memory", amount)

    def offheapMemory(self, amount: str) -> Self:
        return self._memory("offHeap", amount)

    def _memory(self, name: str, amount: str) -> Self:
        return self.resource(name, size("m")(amount) >> 20)


class TaskResourceRequests:
    """Collects a task's requests."""

    def __init__(self, _jvm: Any = None, _requests: dict[str, TaskResourceRequest] | None = None) -> None:
        self.requests = dict(_requests or {})

    def resource(self, resourceName: str, amount: float) -> Self:
        self.requests[resourceName] = TaskResourceRequest(resourceName, float(amount))
        return self

    def cpus(self, amount: float) -> Self:
        return self.resource("cpus", amount)


class ResourceProfile:
    """Executor and task requests by resource name, as made by `ResourceProfileBuilder.build`."""

    def __init__(
        self,
        _java_resource_profile: Any = None,
        _exec_req: dict[str, ExecutorResourceRequest] | None = None,
        _task_req: dict[str, TaskResourceRequest] | None = None,
    ) -> None:
        self.id = next(_profile_ids)
        self.executorResources = dict(_exec_req or {})
        self.taskResources = dict(_task_req or {})


class ResourceProfileBuilder:
    def __init__(self) -> None:
        self.executorResources: dict[str, ExecutorResourceRequest] = {}
        self.taskResources: dict[str, TaskResourceRequest] = {}

    def require(self, resourceRequest: ExecutorResourceRequests | TaskResourceRequests) -> Self:
        if isinstance(resourceRequest, TaskResourceRequests):
            self.taskResources.update(resourceRequest.requests)
        else:
            self.executorResources.update(resourceRequest.requests)
        return self

    def clearExecutorResourceRequests(self) -> None:
        self.executorResources = {}

    def clearTaskResourceRequests(self) -> None:
        self.taskResources = {}

    @property
    def build(self) -> ResourceProfile:
        return ResourceProfile(_exec_req=self.executorResources, _task_req=self.taskResources)


def demand_of(profile: ResourceProfile, settings: Settings) -> Demand:
    """As in Spark, only the CPUs fall back on the application's settings."""
    amounts = {}
    for name, request in sorted(profile.taskResources.items()):
        try:
            amounts[name] = (parse_cpus if name == "cpus" else parse_amount)(str(request.amount))
        except ValueError as error:
            raise SettingError(f"A task's request for {name} cannot be {request.amount}: {error}.") from None
    cpus = amounts.pop("cpus", settings[TASK_CPUS])
    return Demand(cpus, tuple((name, amount) for name, amount in amounts.items() if amount))


def information(addresses: Addresses) -> dict[str, ResourceInformation]:
    return {name: ResourceInformation(name, list(each)) for name, each in addresses.items()}
