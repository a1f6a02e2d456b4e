"""Turns a run's results into ratios, Markdown tables and a list of problems."""

from statistics import geometric_mean

TITLES = {
    "emberline": "Emberline",
    "pyspark": "PySpark",
    "duckdb": "DuckDB",
    "plain": "Plain Python",
    "dask": "dask.bag",
}
FILE_SUITES = ("files", "courses")
"""These always time a first run, and can read their input many times over."""
_MEASURES = {
    "files": "Jobs that read files",
    "courses": "Jobs in the styles of courses and log pipelines",
    "generated": "Jobs on generated records",
    "more": "Jobs with tuple keys, dicts, NumPy and the like",
    "startup": "Start, run a small job, stop",
    "small_jobs": "Small jobs, one after another",
    "many_tasks": "A job of many short tasks",
}


def problems(report):
    """Failed runs, and answers that differ."""
    found = []
    for name, workload in report["workloads"].items():
        runs = workload["runs"]
        found += [f"{name} failed on {engine}: {run['error']}" for engine, run in runs.items() if "error" in run]
        if not _agree(workload):
            answers = ", ".join(f"{engine} {run['answer']!r}" for engine, run in runs.items() if "answer" in run)
            found.append(f"{name}: the answers differ: {answers}")
    return found


def speedup(report, workload, over, engine="emberline"):
    """How many times as fast `engine` is as `over`. Plain Python counts as if spread perfectly over the cores."""
    times = []
    for name in (over, engine):
        seconds = workload["runs"].get(name, {}).get("seconds")
        times.append(seconds and seconds / (report["cores"] if name == "plain" else 1))
    return times[0] / times[1] if all(times) and _agree(workload) else None


def only(report, names):
    """The part of a report that is about these workloads and suites."""
    return report | {"workloads": {n: w for n, w in report["workloads"].items() if {n, w["suite"]} & set(names)}}


def markdown(report):
    return "\n".join(_suite_table(suite, only(report, [suite])) for suite in _suites(report))


def summary(report):
    """One row for each suite, and for each latency workload."""
    peers, rows = [peer for peer in ("pyspark", "duckdb") if _runs(report, peer)], []
    for name in [*_suites(report), *report["workloads"]]:
        if name in _MEASURES:
            workloads = only(report, [name])["workloads"].values()
            ratios = [[speedup(report, workload, peer) for workload in workloads] for peer in peers]
            label = _MEASURES[name] + (f", geometric mean of {len(workloads)}" if len(workloads) > 1 else "")
            rows.append([label, *map(_mean, ratios)])
    return _table(["Measure", *(f"vs {TITLES[peer]}" for peer in peers)], rows) + f"\n{' '.join(caption(report))}\n"


def caption(report):
    """The engines, then the machine and the method."""
    versions = dict.fromkeys(
        f"{TITLES[name]} {run['version']}" for name in _engines(report) for run in _runs(report, name)
    )
    repeats = {1 if suite in FILE_SUITES else report["repeat"] for suite in _suites(report)}
    facts = ["{cores} cores of {machine}; scale {scale:g}".format(**report)]
    if report["copies"] > 1 and set(_suites(report)) & set(FILE_SUITES):
        facts.append(f"input files read {report['copies']} times over")
    facts.append(" or ".join("first run" if repeat == 1 else f"best of {repeat}" for repeat in sorted(repeats)))
    if (sittings := len({run["started"] for run in _runs(report, *TITLES)})) > 1:
        facts.append(f"put together from {sittings} runs of the benchmark")
    return f"{', '.join(versions)}.", f"{'; '.join(facts)}."


def times(ratio):
    return "" if ratio is None else f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 3 else 2}f}\N{MULTIPLICATION SIGN}"


def _suite_table(suite, report):
    engines = _engines(report)
    peers = engines[1:] if "emberline" in engines else []
    watched = [engine for engine in engines if any("peak_mb" in run for run in _runs(report, engine))]
    header = [
        "Workload",
        *(f"{TITLES[engine]} (s)" for engine in engines),
        *(f"vs {'plain per core' if peer == 'plain' else TITLES[peer]}" for peer in peers),
        *(f"{TITLES[engine]} (MB)" for engine in watched),
    ]
    rows, ratios = [], []
    for name, workload in report["workloads"].items():
        ratios.append([speedup(report, workload, peer) for peer in peers])
        seconds = [_seconds(workload["runs"].get(engine)) for engine in engines]
        memory = [str(workload["runs"].get(engine, {}).get("peak_mb", "")) for engine in watched]
        rows.append([f"`{name}`", *seconds, *map(times, ratios[-1]), *memory])
    if suite != "latency" and peers:
        means = map(_mean, zip(*ratios, strict=True))
        rows.append([f"**Geometric mean, {suite}**", *[""] * len(engines), *means, *[""] * len(watched)])
    return _table(header, rows) + f"\n{' '.join(caption(report))}\n"


def _suites(report):
    return list(dict.fromkeys(workload["suite"] for workload in report["workloads"].values()))


def _engines(report):
    return [engine for engine in TITLES if _runs(report, engine)]


def _runs(report, *engines):
    return [run for each in report["workloads"].values() for engine, run in each["runs"].items() if engine in engines]


def _agree(workload):
    answers = [run["answer"] for run in workload["runs"].values() if "answer" in run]
    return all(answer == answers[0] for answer in answers)


def _seconds(run):
    return "" if run is None else "failed" if "error" in run else f"{run['seconds']:.3f}"


def _mean(ratios):
    known = [ratio for ratio in ratios if ratio]
    partial = f" ({len(known)} of {len(ratios)})" if len(known) < len(ratios) else ""
    return f"**{times(geometric_mean(known))}**{partial}" if known else ""


def _table(header, rows):
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = []
    for name, *cells in (header, rule, *rows):
        padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
        lines.append(f"| {' | '.join(padded)} |\n")
    return "".join(lines)
