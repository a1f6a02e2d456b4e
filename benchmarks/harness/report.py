"""Turns a run's results into ratios, a Markdown table and a list of problems."""

from statistics import geometric_mean

TITLES = {"emberline": "Emberline", "pyspark": "PySpark", "plain": "Plain Python", "dask": "dask.bag"}
_MEANS = {"reference": "Geometric mean, reference", "more": "Geometric mean, more"}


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


def markdown(report):
    engines = list(report["engines"])
    peers = [engine for engine in engines if engine != "emberline"] if "emberline" in engines else []
    header = [
        "Workload",
        *(f"{TITLES[engine]} (s)" for engine in engines),
        *(f"vs {'plain per core' if peer == 'plain' else TITLES[peer]}" for peer in peers),
        *(f"{TITLES[engine]} (MB)" for engine in engines),
    ]
    rows = []
    for group in dict.fromkeys(workload["group"] for workload in report["workloads"].values()):
        members = {name: workload for name, workload in report["workloads"].items() if workload["group"] == group}
        ratios = {name: [speedup(report, workload, peer) for peer in peers] for name, workload in members.items()}
        for name, workload in members.items():
            runs = [workload["runs"].get(engine, {}) for engine in engines]
            memory = [str(run.get("peak_mb", "")) for run in runs]
            rows.append([f"`{name}`", *map(_seconds, runs), *map(times, ratios[name]), *memory])
        if group in _MEANS and peers:
            blank = [""] * len(engines)
            rows.append([f"**{_MEANS[group]}**", *blank, *map(_mean, zip(*ratios.values(), strict=True)), *blank])
    return _table(header, rows) + f"\n{caption(report)}\n"


def caption(report):
    versions = ", ".join(f"{TITLES[engine]} {version}" for engine, version in report["engines"].items())
    return "{0}. {cores} cores of {machine}; scale {scale:g}; best of {repeat}.".format(versions, **report)


def times(ratio):
    return "" if ratio is None else f"{ratio:.{0 if ratio >= 100 else 1 if ratio >= 3 else 2}f}\N{MULTIPLICATION SIGN}"


def _agree(workload):
    answers = [run["answer"] for run in workload["runs"].values() if "answer" in run]
    return all(answer == answers[0] for answer in answers)


def _seconds(run):
    return "failed" if "error" in run else f"{run['seconds']:.3f}" if run else ""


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
