"""Times the throughput workloads on Ray, beside `local-cluster` with the same hosts and cores.

The Ray nodes are those of the test suite, in network namespaces on this machine, so this needs Linux and root. Ray's
own processes are running in both cases. SCALE and REPEAT work as for the other benchmarks.
"""

import argparse
import json
import statistics
import sys
from functools import partial
from pathlib import Path

import workloads
from harness.measure import CORES, measure

NODE_MIB_PER_CORE = 1536  # what executors get of a test node's memory


def run_workloads(master, names):
    from emberline import SparkConf, SparkContext

    with SparkContext(master, "ray overhead", conf=SparkConf().set("spark.ui.showConsoleProgress", "false")) as sc:
        for name in names:
            measure(name, partial(getattr(workloads, name), sc))


def compare(hosts, names):
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tests.ray.network import ADDRESS, Network

    cores = max(1, CORES // hosts)
    workloads.corpus()
    with Network() as network:
        head, *_ = [network.add_node().start_ray(cores) for _ in range(hosts)]

        def run(master):
            output = head.run(sys.executable, Path(__file__).resolve(), "--master", master, *names)
            return [json.loads(line) for line in output.splitlines() if line.startswith('{"name"')]

        local, ray = run(f"local-cluster[{hosts},{cores},{cores * NODE_MIB_PER_CORE}]"), run(f"ray[{ADDRESS}]")
    print(f"{hosts} hosts of {cores} cores\n\n| Workload | local-cluster, s | Ray, s | Ratio |\n|---|--:|--:|--:|")
    ratios = []
    for here, there in zip(local, ray, strict=True):
        if here["answer"] != there["answer"]:
            sys.exit(f"{here['name']} gave {here['answer']} on local-cluster and {there['answer']} on Ray")
        ratios.append(there["seconds"] / here["seconds"])
        print(f"| {here['name']} | {here['seconds']:.3f} | {there['seconds']:.3f} | {ratios[-1]:.2f} |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


def main():
    known = [workload.__name__ for workload in workloads.THROUGHPUT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(known)} (default: all)")
    parser.add_argument("--hosts", type=int, default=2, help="how many hosts share the cores (default: 2)")
    parser.add_argument("--master", help="start no cluster, and print this master's times as JSON lines")
    arguments = parser.parse_args()
    if not set(arguments.names) <= set(known) or arguments.hosts < 1:
        parser.error(f"give 1 host or more, and workloads from {', '.join(known)}")
    if arguments.master:
        run_workloads(arguments.master, arguments.names or known)
    else:
        compare(arguments.hosts, arguments.names or known)


if __name__ == "__main__":
    main()
