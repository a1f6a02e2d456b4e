"""Runs the workloads on Emberline, PySpark, plain Python and, if asked, dask.bag, and checks that the answers agree.

Each workload gets a fresh process tree on each engine. Memory is the peak of that tree's summed resident sizes, JVM
included. "vs plain per core" above 1 means faster than plain Python would be if it spread perfectly over the cores.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from harness import chart
from harness.engines import FOLDER, GROUPS, STARTUP, find_engine
from harness.measure import CORES
from harness.processes import WorkloadFailed, run_short_workload, run_whole_process, run_workload
from harness.report import TITLES, markdown, problems


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Workloads: {' '.join(GROUPS)}")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="workloads, or the groups reference, more and latency (default: all)")
    add("--engines", default="emberline,pyspark,plain", help=f"some of {','.join(TITLES)} (default: %(default)s)")
    add("--scale", type=float, default=1.0, help="multiplies the workloads' sizes")
    add("--repeat", type=int, default=2, help="runs of each workload, of which the best counts (default: 2)")
    add("--spark-python", help="a Python that has PySpark (default: one made under .cache/)")
    add("--dask-python", help="a Python that has dask and distributed (default: one made under .cache/)")
    add("--json", type=Path, default=FOLDER.parent / ".cache" / "benchmarks.json", help="where to write the results")
    add("--load", type=Path, metavar="JSON", help="report on an earlier run's results, and run nothing")
    add("--markdown", type=Path, help="write the table to this file too")
    add("--svg", type=Path, help="write a chart to this file")
    arguments = parser.parse_args()
    arguments.engines = arguments.engines.split(",")
    if unknown := set(arguments.names) - {*GROUPS, *GROUPS.values()}:
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(GROUPS)}")
    if unknown := set(arguments.engines) - set(TITLES):
        parser.error(f"unknown engine {', '.join(sorted(unknown))}; choose from {', '.join(TITLES)}")
    if arguments.scale <= 0 or arguments.repeat < 1:
        parser.error("--scale and --repeat must be positive")
    return arguments


def run_all(arguments):
    pythons = {"pyspark": arguments.spark_python, "dask": arguments.dask_python}
    engines = [find_engine(name, pythons.get(name)) for name in TITLES if name in arguments.engines]
    os.environ |= {"SCALE": str(arguments.scale), "REPEAT": str(arguments.repeat)}
    # In a process of its own, so that writing the corpus adds to no workload's memory.
    subprocess.run([sys.executable, "-c", "import workloads; workloads.corpus()"], cwd=FOLDER, check=True)
    report = {
        "machine": processor(),
        "cores": CORES,
        "scale": arguments.scale,
        "repeat": arguments.repeat,
        "engines": {engine.name: engine.version for engine in engines},
        "workloads": {},
    }
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for name, group in GROUPS.items():
        if not arguments.names or {name, group} & set(arguments.names):
            runs = {engine.name: run_one(engine, name, arguments.repeat) for engine in engines if engine.command(name)}
            report["workloads"][name] = {"group": group, "runs": runs}
            arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    return report


def run_one(engine, name, repeat):
    try:
        if name == STARTUP:
            run = run_whole_process(engine.command(name), engine.environment, repeat + 1)
        elif GROUPS[name] == "latency":
            run = run_short_workload(engine.command(name), engine.environment)
        else:
            run = run_workload(engine.command(name), engine.environment)
    except WorkloadFailed as error:
        run = {"error": str(error)}
    print(f"{name:20}{engine.name:10}", "failed" if "error" in run else f"{run['seconds']:8.3f} s", file=sys.stderr)
    return run


def processor():
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def main():
    arguments = parse_arguments()
    report = json.loads(arguments.load.read_text()) if arguments.load else run_all(arguments)
    print(table := markdown(report))
    found = problems(report)
    if arguments.markdown:
        arguments.markdown.write_text(table)
    if arguments.svg:
        try:
            arguments.svg.write_text(chart.svg(report))
        except ValueError as error:
            found.append(str(error))
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
