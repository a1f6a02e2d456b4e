"""Runs the workloads on Emberline, PySpark, DuckDB, plain Python and, if asked, dask.bag, and compares the answers.

Each workload gets a fresh process tree and an empty kernel cache on each engine. Memory is the peak of that tree's
summed resident sizes, JVM included. "vs plain per core" above 1 means faster than plain Python would be if it spread
perfectly over the cores.
"""

import argparse
import json
import os
import platform
import sys
from datetime import UTC, datetime
from pathlib import Path

from harness import chart, pages
from harness.engines import FOLDER, SCRIPTS, STARTUP, SUITES, find_engine, write_inputs
from harness.measure import CORES
from harness.processes import WorkloadFailed, run_short_workload, run_whole_process, run_workload
from harness.report import FILE_SUITES, TITLES, markdown, only, problems


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Workloads: {' '.join(SUITES)}")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"workloads, or the suites {', '.join(SCRIPTS)} (default: all)")
    add("--engines", default="emberline,pyspark,duckdb,plain", help=f"of {','.join(TITLES)} (default: %(default)s)")
    add("--scale", type=float, default=1.0, help="multiplies the workloads' sizes")
    add("--copies", type=int, default=1, help="how often the suites files and courses read each input file")
    add("--repeat", type=int, default=1, help="the best of so many runs in one process, except in files and courses")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="a setting for Emberline and PySpark")
    add("--no-memory", dest="memory", action="store_false", help="take only the times")
    add("--spark-python", help="a Python that has PySpark (default: one made under .cache/)")
    add("--dask-python", help="a Python that has dask and distributed (default: one made under .cache/)")
    add("--json", type=Path, default=FOLDER.parent / ".cache" / "benchmarks.json", help="where to write the results")
    add("--reuse", type=Path, metavar="JSON", help="keep these earlier results for whatever does not run now")
    add("--load", type=Path, metavar="JSON", help="report on earlier results, and run nothing")
    add("--markdown", type=Path, help="write the tables to this file too")
    add("--svg", type=Path, help="write a chart to this file")
    add("--update", type=Path, action="append", default=[], metavar="PAGE", help="replace this page's marked tables")
    arguments = parser.parse_args()
    arguments.engines = arguments.engines.split(",")
    arguments.names = ["generated" if name == "reference" else name for name in arguments.names or SCRIPTS]
    if unknown := set(arguments.names) - {*SUITES, *SCRIPTS}:
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join([*SCRIPTS, *SUITES])}")
    if unknown := set(arguments.engines) - set(TITLES):
        parser.error(f"unknown engine {', '.join(sorted(unknown))}; choose from {', '.join(TITLES)}")
    if min(arguments.scale, arguments.copies, arguments.repeat) <= 0:
        parser.error("--scale, --copies and --repeat must be positive")
    if malformed := [setting for setting in arguments.conf if "=" not in setting]:
        parser.error(f"--conf takes KEY=VALUE, not {malformed[0]}")
    return arguments


def load(path):
    try:
        report = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read results from {path}: {error}. Name a file that --json wrote.")
    if not isinstance(report, dict) or not {"copies", "workloads"} <= report.keys():
        sys.exit(f"{path} does not hold results of this version of the benchmark. Run it again with --json.")
    return report


def new_report(arguments):
    sizes = {name: getattr(arguments, name) for name in ("scale", "copies", "repeat")}
    setting = {"machine": processor(), "cores": CORES, **sizes}
    report = load(arguments.reuse) if arguments.reuse else setting | {"workloads": {}}
    if changed := [f"{name} {report[name]}, not {value}" for name, value in setting.items() if report[name] != value]:
        sys.exit(f"{arguments.reuse} has {'; '.join(changed)}. Run in the same way, or without --reuse.")
    return report


def run_all(arguments):
    report, started = new_report(arguments), datetime.now(UTC).isoformat()
    chosen = [name for name, suite in SUITES.items() if {name, suite} & set(arguments.names)]
    pythons = {"pyspark": arguments.spark_python, "dask": arguments.dask_python}
    engines = [find_engine(name, pythons.get(name)) for name in TITLES if name in arguments.engines]
    engines = [engine.configured(arguments.conf) for engine in engines]
    os.environ |= {name.upper(): str(report[name]) for name in ("scale", "copies", "repeat")}
    write_inputs(chosen)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        for engine in engines:
            if engine.command(name):
                runs = report["workloads"].setdefault(name, {"suite": SUITES[name], "runs": {}})["runs"]
                runs[engine.name] = run_one(engine, name, arguments) | {"version": engine.version, "started": started}
                report["workloads"] = {n: report["workloads"][n] for n in SUITES if n in report["workloads"]}
                arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    return report


def run_one(engine, name, arguments):
    if SUITES[name] in FILE_SUITES:
        SCRIPTS[SUITES[name]].INPUTS.load()
    try:
        if name == STARTUP:
            run = run_whole_process(engine.command(name), engine.environment, arguments.repeat + 1)
        elif SUITES[name] == "latency" and arguments.memory:
            run = run_short_workload(engine.command(name), engine.environment)
        else:
            run = run_workload(engine.command(name), engine.environment, arguments.memory)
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
    report = only(load(arguments.load) if arguments.load else run_all(arguments), arguments.names)
    if not report["workloads"]:
        sys.exit("There are no results for these workloads and engines. Choose others.")
    print(table := markdown(report))
    found = problems(report)
    if arguments.markdown:
        arguments.markdown.write_text(table)
    try:
        if arguments.svg:
            arguments.svg.write_text(chart.svg(report))
        for page in arguments.update:
            pages.update(page, report)
    except (OSError, ValueError) as error:
        found.append(str(error))
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
