"""The scheduler's own cost per task on 10 and on 1,000 simulated hosts, and for a whole tiny job.

Only the time inside `Scheduler.handle` counts. Usage: python benchmarks/scheduler_scale.py [--tasks N]
"""

import argparse
import random
import time

from emberline.config.setting import Settings
from emberline.events.values import BlockStatus, CallSite, Level, Success, TaskMetrics
from emberline.scheduler import commands, inputs
from emberline.scheduler.graph import RddNode, ShuffleDependency
from emberline.shuffle.status import map_status
from emberline.simulation.harness import Harness

CORES = 4
SITE = CallSite("count", "benchmark", 1)
MEMORY = Level(use_disk=False, use_memory=True)


class TimedCluster(Harness):
    def __init__(self, hosts, cores):
        super().__init__(Settings({"spark.network.timeout": "1000d"}), max_task_failures=1)
        self.random = random.Random(0)
        self.spent_s = 0.0
        self.jobs_done = 0
        self.executors = [(f"{host}.{core}", f"host{host}") for host in range(hosts) for core in range(cores)]
        for executor, host in self.executors:
            self.deliver(inputs.ExecutorRegistered(executor, host, 2**30))

    def deliver(self, happened):
        began = time.perf_counter()
        issued = self.scheduler.handle(happened, self.now)
        self.spent_s += time.perf_counter() - began
        for command in issued:
            self.obey(command)

    def obey(self, command):
        if isinstance(command, commands.LaunchTask):
            task = command.task
            status = map_status(task.executor_id, task.host, task.id, [100, 100]) if task.is_map else None
            report = inputs.TaskEnded(task.id, Success(), TaskMetrics(), status)
            self.after(self.random.uniform(0.5, 1.5), lambda: self.deliver(report))
        elif isinstance(command, commands.FinishJob):
            self.jobs_done += 1

    def time_job(self, rdd):
        self.spent_s, job_id = 0.0, self.jobs_done
        self.deliver(inputs.JobSubmitted(job_id, rdd, range(rdd.num_partitions), SITE, {}))
        if not self.run(lambda: self.jobs_done > job_id):
            raise SystemExit("The job did not finish.")
        return self.spent_s


def no_preference(cluster, tasks):
    return RddNode(0, "source", SITE, tasks)


def three_hosts_each(cluster, tasks):
    hosts = sorted({host for _, host in cluster.executors})
    return RddNode(0, "file", SITE, tasks, source_hosts=[cluster.random.sample(hosts, 3) for _ in range(tasks)])


def cached(cluster, tasks):
    for partition in range(tasks):
        executor, _ = cluster.random.choice(cluster.executors)
        status = BlockStatus(f"rdd_0_{partition}", MEMORY, 10**6, 0, "stored")
        cluster.deliver(inputs.BlocksReported(executor, [status]))
    return RddNode(0, "cached", SITE, tasks, level=MEMORY)


def tiny_job_us(jobs=2000):
    cluster, spent_s = TimedCluster(hosts=1, cores=2), 0.0
    for number in range(jobs):
        shuffle = ShuffleDependency(number, RddNode(2 * number, "source", SITE, 2), 2)
        spent_s += cluster.time_job(RddNode(2 * number + 1, "shuffled", SITE, 2, (shuffle,)))
    return spent_s / jobs * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    tasks = parser.parse_args().tasks
    print(f"Microseconds per task, for one stage of {tasks:,} tasks on hosts of {CORES} executors:")
    print(f"{'':18}{'10 hosts':>10}{'1,000 hosts':>13}{'ratio':>7}")
    for build in (no_preference, three_hosts_each, cached):
        costs = []
        for hosts in (10, 1000):
            cluster = TimedCluster(hosts, CORES)
            costs.append(cluster.time_job(build(cluster, tasks)) / tasks * 1e6)
        print(f"{build.__name__.replace('_', ' '):18}{costs[0]:10.1f}{costs[1]:13.1f}{costs[1] / costs[0]:7.2f}")
    print(f"A job of two stages with two tasks each: {tiny_job_us():.0f} microseconds.")


if __name__ == "__main__":
    main()
