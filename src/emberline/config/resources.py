"""Settings of what a task takes from its host: CPUs, and named resources such as GPUs.

Amounts are kept in billionths, as whole numbers, so that fractions add up exactly.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from emberline.config.parsers import boolean, integer, number
from emberline.config.ray import EXECUTOR_CORES
from emberline.config.setting import Setting, Settings
from emberline.errors import SettingError

WHOLE = 10**9
_MOST = 2**31 - 1
_MOST_EXECUTORS_PER_CORE = 16

Addresses = Mapping[str, tuple[str, ...]]
"""Of each named resource."""


class Demand(NamedTuple):
    """What each task of a stage takes."""

    cpus: int = WHOLE
    amounts: tuple[tuple[str, int], ...] = ()  # by name, in order

    @property
    def whole_cpus(self) -> int:
        return -(-self.cpus // WHOLE)

    def __str__(self) -> str:
        cpus = f"{spelled(self.cpus)} CPU{'s' * (self.cpus > WHOLE)}"
        return " and ".join([cpus, *(f"{spelled(amount)} {name}" for name, amount in self.amounts)])


PLAIN = Demand()


class Allotment(NamedTuple):
    """What one task is given."""

    demand: Demand
    addresses: dict[str, tuple[str, ...]]


def spelled(amount: int) -> str:
    return f"{amount // WHOLE}.{amount % WHOLE:09d}".rstrip("0").removesuffix(".")


def parse_cpus(text: str) -> int:
    return round(number(1 / WHOLE, _MOST)(text) * WHOLE)


def parse_amount(text: str) -> int:
    amount = number(0, _MOST)(text)
    if amount > 1 and not amount.is_integer():
        raise ValueError("use a whole number of addresses, or a share of one")
    return int(amount * WHOLE + 1e-3)  # rounded down, or six sixths would not fit in one


TASK_CPUS = Setting("spark.task.cpus", parse_cpus, WHOLE, "CPUs that each task takes. It may be a fraction.", shown="1")
TASK_AMOUNT = Setting(
    "spark.task.resource.NAME.amount", parse_amount, 0, "Addresses of NAME that each task takes, or its share of one."
)
HOST_AMOUNT = Setting(
    "spark.executor.resource.NAME.amount",
    integer(),
    0,
    "Addresses that a host takes; if `spark.executor.cores` is set, for each such number of its cores.",
    shown="all that are found",
)
HOST_SCRIPT = Setting(
    "spark.executor.resource.NAME.discoveryScript",
    str,
    "",
    "A program that prints a host's addresses. `spark.worker.` may stand for `spark.executor.`.",
)
DRIVER_AMOUNT = Setting(
    "spark.driver.resource.NAME.amount", integer(), 0, "The fewest addresses that the driver needs."
)
DRIVER_SCRIPT = Setting(
    "spark.driver.resource.NAME.discoveryScript", str, "", "A program that prints the addresses for `sc.resources`."
)
MERGE_PROFILES = Setting(
    "spark.scheduler.resource.profileMergeConflicts",
    boolean,
    False,
    "Give a stage with several resource profiles the most of each resource, and do not fail it.",
)


def key_for(setting: Setting[int] | Setting[str], name: str) -> str:
    return setting.key.replace("NAME", name)


def amounts(settings: Settings, setting: Setting[int]) -> dict[str, int]:
    """The value of a setting for each NAME that has one above zero."""
    start, _, end = setting.key.partition("NAME")
    found = {}
    for key in sorted(key for key in settings.raw if key.startswith(start) and key.endswith(end)):
        try:
            found[key[len(start) : -len(end)]] = setting.parse(settings.raw[key].strip())
        except ValueError as error:
            raise SettingError(f"{key} cannot be {settings.raw[key]!r}: {error}.") from None
    return {name: amount for name, amount in found.items() if amount}


def default_demand(settings: Settings) -> Demand:
    return Demand(settings[TASK_CPUS], tuple(amounts(settings, TASK_AMOUNT).items()))


def host_share(settings: Settings, name: str, cores: int) -> int | None:
    """The most addresses that a host takes. It stands for as many of Spark's executors as its cores would hold."""
    each = amounts(settings, HOST_AMOUNT).get(name)
    return each and each * (max(cores // settings[EXECUTOR_CORES], 1) if EXECUTOR_CORES in settings else 1)


def executors_for(cores: int, settings: Settings) -> int:
    """An executor runs one task, so tasks that share a core need more executors than there are cores."""
    return min(max(cores, cores * WHOLE // settings[TASK_CPUS]), cores * _MOST_EXECUTORS_PER_CORE)
