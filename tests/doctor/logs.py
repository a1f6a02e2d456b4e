"""Where the stored logs are, and how to run a command on one."""

import gzip
import json
from pathlib import Path

from click.testing import CliRunner

DATA = Path(__file__).parents[1] / "data"
SAMPLES = DATA / "eventlogs"
TRUTH = {name: set(entry["conditions"]) for name, entry in json.loads((SAMPLES / "truth.json").read_text()).items()}
EVERY_LOG = [*(SAMPLES / name for name in TRUTH), *sorted((DATA / "doctor_logs").iterdir())]


def sample(condition):
    return next(SAMPLES / name for name, conditions in TRUTH.items() if condition in conditions)


def recorded(name):
    return DATA / "doctor_logs" / f"{name}.zstd"


def on_cluster(name):
    return DATA / "cluster_logs" / f"{name}.gz"


def events_of(name):
    return [json.loads(line) for line in gzip.decompress(on_cluster(name).read_bytes()).splitlines()]


def as_text(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


def run(module, *arguments):
    return CliRunner().invoke(module.command, [str(argument) for argument in arguments], catch_exceptions=False)
