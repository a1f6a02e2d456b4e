"""What a seed decides before the clock starts: the cluster, settings, lineage, jobs and fault rates."""

from __future__ import annotations

from random import Random

from msgspec import Struct

from emberline.config.resources import MERGE_PROFILES, WHOLE, Demand
from emberline.scheduler.graph import Determinism, RddNode
from emberline.simulation.datasets import Lineage, random_lineage

HEARTBEAT_S = 2.0
STORM_S = 5.0  # faults stop after this long
BAR_LIFE_S = 10.0


class JobPlan(Struct, frozen=True):
    start_s: float
    rdd: RddNode
    partitions: tuple[int, ...]
    saves: bool  # its tasks ask for the right to commit
    pool: str


class Rates(Struct, frozen=True):
    """The chance of each small fault, for each task or message."""

    exception: float = 0.0
    straggler: float = 0.0
    late: float = 0.0
    doubled: float = 0.0
    lost_result: float = 0.0


class Scenario(Struct, frozen=True):
    hosts: tuple[str, ...]
    cores: int
    settings: dict[str, str]
    max_task_failures: int
    lineage: Lineage
    jobs: tuple[JobPlan, ...]
    rates: Rates
    num_faults: int
    gpus: tuple[str, ...] = ()  # of each host


def random_scenario(random: Random) -> Scenario:
    hosts = tuple(f"host{number}" for number in range(random.randint(1, 4)))
    cores = random.randint(1, 3)
    settings = _random_settings(random)
    barrier_width = 0 if "spark.dynamicAllocation.enabled" in settings else min(4, len(hosts) * cores)
    lineage = random_lineage(random, hosts, barrier_width=barrier_width)
    jobs = tuple(_random_job(random, lineage) for _ in range(random.randint(1, 4)))
    rates = Rates(*(random.choice([0.0, 0.03, 0.15]) for _ in Rates.__struct_fields__))
    max_failures, num_faults = random.choice([1, 4, 4, 4]), random.randint(0, 12)
    aside = Random(hash(random.getstate()[1]))  # drawing from `random` would change what every recorded seed means
    gpus = _ask_for_resources(aside, cores, settings, lineage) if aside.random() < 0.3 else ()
    return Scenario(hosts, cores, settings, max_failures, lineage, jobs, rates, num_faults, gpus)


def _ask_for_resources(random: Random, cores: int, settings: dict[str, str], lineage: Lineage) -> tuple[str, ...]:
    """Gives some RDDs a profile that a host can meet, and returns a host's GPUs."""
    gpus = tuple(map(str, range(random.randint(1, 3))))
    settings[MERGE_PROFILES.key] = "true"
    # A barrier stage has as many tasks as there are cores at most, and they must all fit at once.
    at_once = [rdd for rdd in lineage.rdds if rdd.barrier]
    spared = {id(rdd) for rdd in (*at_once, *(rdd.dependencies[0].parent for rdd in at_once))}
    for rdd in lineage.rdds:
        if id(rdd) in spared:
            rdd.demands = (Demand(WHOLE, (("gpu", WHOLE // cores),)),)
        elif random.random() < 0.6:
            cpus = random.choice([WHOLE // 2, WHOLE, cores * WHOLE * 2 // 3, cores * WHOLE])
            amount = random.choice([0, WHOLE // 3, WHOLE * 7 // 10, WHOLE, len(gpus) * WHOLE])
            rdd.demands = (Demand(cpus, (("gpu", amount),) if amount else ()),)
    return gpus


def _random_job(random: Random, lineage: Lineage) -> JobPlan:
    rdd = lineage.rdds[-1] if random.random() < 0.6 else random.choice(lineage.rdds)
    partitions = list(range(rdd.num_partitions))
    if rdd.determinism is not Determinism.INDETERMINATE and not rdd.barrier and random.random() < 0.2:
        partitions = random.sample(partitions, random.randint(1, len(partitions)))
    start_s = random.choice([0.0, random.uniform(0, STORM_S / 2)])
    return JobPlan(start_s, rdd, tuple(partitions), random.random() < 0.3, random.choice(["default", "other"]))


def _random_settings(random: Random) -> dict[str, str]:
    options = [
        (0.3, {"locality.wait": random.choice(["0", "300ms", "1s"])}),
        (0.05, {"locality.wait.legacyResetOnTaskLaunch": "true"}),
        (0.3, {"scheduler.mode": "FAIR"}),
        (0.4, {"speculation": "true", "speculation.quantile": "0.3", "speculation.multiplier": "1.5"}),
        (0.2, {"excludeOnFailure.enabled": "true"}),
        (0.3, {"excludeOnFailure.killExcludedExecutors": "true"}),
        (0.3, {"excludeOnFailure.application.fetchFailure.enabled": "true"}),
        (0.2, {"files.fetchFailure.unRegisterOutputOnHost": "true"}),
        (0.1, {"dynamicAllocation.enabled": "true", "dynamicAllocation.executorIdleTimeout": "1s"}),
    ]
    settings = {
        "network.timeout": f"{3 * HEARTBEAT_S}s",
        "speculation.interval": "300ms",
        "excludeOnFailure.timeout": f"{BAR_LIFE_S}s",
        "scheduler.excludeOnFailure.unschedulableTaskSetTimeout": f"{2 * BAR_LIFE_S}s",
        "storage.decommission.replicationReattemptInterval": "500ms",
    }
    for chance, values in options:
        if random.random() < chance:
            settings |= values
    return {f"spark.{key}": value for key, value in settings.items()}
