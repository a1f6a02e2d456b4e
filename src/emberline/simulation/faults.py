"""The large faults. Small ones (exceptions, stragglers, late and doubled messages) come from the scenario's rates."""

from __future__ import annotations

from collections.abc import Callable

from emberline.scheduler import inputs
from emberline.simulation.cluster import FakeCluster
from emberline.simulation.machines import Executor, Host


def strike(cluster: FakeCluster) -> None:
    """Inflict one random fault on one random executor, or on its host."""
    executors = [executor for host in cluster.live_hosts() for executor in host.executors]
    if executors:
        fault, victim = cluster.random.choice(_FAULTS), cluster.random.choice(executors)
        cluster.note("!!", f"{fault.__name__.lstrip('_')}: executor {victim.id} on {victim.host.name}")
        fault(cluster, victim)


def _kill_executor(cluster: FakeCluster, victim: Executor) -> None:
    cluster.end_executor(victim)
    cluster.send(victim.host, inputs.ExecutorLost(victim.id, "killed", caused_by_app=cluster.happens(0.5)))


def _stop_executor(cluster: FakeCluster, victim: Executor) -> None:
    victim.stopped = True


def _kill_host(cluster: FakeCluster, victim: Executor) -> None:
    """The driver may never be told. It is always told before the name is used again."""
    host = victim.host
    cluster.end_host(host)
    noticed = cluster.happens(0.8)
    cluster.after(cluster.random.uniform(0, 1), lambda: _replace_host(cluster, host, noticed))


def _replace_host(cluster: FakeCluster, host: Host, noticed: bool) -> None:
    if noticed:
        cluster.send(host, inputs.HostLost(host.name, "killed"))
    cluster.start_host(host.name if noticed and cluster.happens(0.5) else f"{host.name}+{len(cluster.executors)}")


def _partition(cluster: FakeCluster, victim: Executor) -> None:
    victim.host.link.cut()
    cluster.after(cluster.random.choice([0.3, 2.0, 8.0]), victim.host.link.mend)


def _delete_file(cluster: FakeCluster, victim: Executor) -> None:
    if files := victim.host.files:
        del files[cluster.random.choice(list(files))]


def _wipe_disk(cluster: FakeCluster, victim: Executor) -> None:
    victim.host.files.clear()


def _evict(cluster: FakeCluster, victim: Executor) -> None:
    for block in list(victim.blocks):
        victim.evict(block)


def _decommission(cluster: FakeCluster, victim: Executor) -> None:
    host = victim.host

    def announce() -> None:
        # An agent retires each executor that it starts later, too.
        if host.alive:
            for executor in host.executors:
                cluster.send(host, inputs.ExecutorDecommissioned(executor.id))
            cluster.after(1.0, announce)

    announce()


def _cancel(cluster: FakeCluster, victim: Executor) -> None:
    if jobs := cluster.checker.jobs:
        job_id = cluster.random.randrange(len(jobs))
        jobs[job_id].cancelled = True
        cluster.deliver(inputs.CancelRequested("job", job_id, "by a fault"))


def _clean_up(cluster: FakeCluster, victim: Executor) -> None:
    cluster.deliver(inputs.RddDropped(cluster.random.choice(cluster.lineage.rdds).id))


_FAULTS: list[Callable[[FakeCluster, Executor], None]] = [
    *[_kill_executor, _kill_host, _delete_file, _wipe_disk] * 2,
    *[_stop_executor, _partition, _evict, _decommission, _cancel, _clean_up],
]
