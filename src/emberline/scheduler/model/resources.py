"""What a host's CPUs and addresses can hold.

Nothing is stored: what is free is worked out from what the host's executors hold, so no loss or failure can leak any.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from emberline.config.resources import PLAIN, WHOLE, Addresses, Allotment, Demand, spelled

ONE_CPU = Allotment(PLAIN, {})


class Supply(NamedTuple):
    """CPUs, and how much there is of each address of each resource."""

    cpus: int
    shares: Mapping[str, Mapping[str, int]]

    @classmethod
    def of(cls, cores: int, addresses: Addresses, held: Iterable[Allotment] = ()) -> Supply:
        cpus = cores * WHOLE
        shares = {name: dict.fromkeys(sorted(each), WHOLE) for name, each in addresses.items()}
        for demand, given in held:
            cpus -= demand.cpus
            for name, amount in demand.amounts:
                for address in given[name]:
                    shares[name][address] -= min(amount, WHOLE)
        return cls(cpus, shares)

    def tasks(self, demand: Demand) -> int:
        """How many more it could hold."""
        count = self.cpus // demand.cpus
        for name, amount in demand.amounts:
            pieces = sum(share // min(amount, WHOLE) for share in self.shares.get(name, {}).values())
            count = min(count, pieces // _addresses_in(amount))
        return max(count, 0)

    def allot(self, demand: Demand) -> Allotment:
        """The first addresses that have room, as in Spark. It must hold one more task."""
        addresses = {}
        for name, amount in demand.amounts:
            roomy = [address for address, share in self.shares[name].items() if share >= min(amount, WHOLE)]
            addresses[name] = tuple(roomy[: _addresses_in(amount)])
        return Allotment(demand, addresses)


def shortfall(demand: Demand, hosts: Sequence[Supply]) -> str | None:
    """Why none of these hosts could ever run such a task, if none could."""
    if any(host.tasks(demand) for host in hosts):
        return None
    if (most := max(host.cpus for host in hosts)) < demand.cpus:
        return (
            f"each task asks for {Demand(demand.cpus)}, and no host has more than {spelled(most)}. Ask for fewer, in "
            "spark.task.cpus or the resource profile, or use larger hosts."
        )
    for name, amount in demand.amounts:
        if (most := max(len(host.shares.get(name, ())) for host in hosts)) < _addresses_in(amount):
            limit = f"more than {most}" if most else "any"
            return (
                f"each task asks for {spelled(amount)} {name}, and no host has {limit}. "
                f"Ask for less, in spark.task.resource.{name}.amount or the resource profile, or provide it with "
                f"spark.executor.resource.{name}.amount and .discoveryScript."
            )
    return f"each task asks for {demand}, and no one host has all of that."


def _addresses_in(amount: int) -> int:
    return -(-amount // WHOLE)
