"""Which workloads there are, and the command that runs one on each engine."""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from emberline.compat import install_as_pyspark

import dask_workloads
import duckdb_workloads
import file_workloads
import more_workloads
import workloads
from harness.measure import CORES

install_as_pyspark()  # The courses' jobs import `Row` from `pyspark`.
import course_workloads  # noqa: E402

FOLDER = Path(__file__).resolve().parent.parent
STARTUP = "startup"
SCRIPTS = {
    "files": file_workloads,
    "courses": course_workloads,
    "generated": workloads,
    "more": more_workloads,
    "latency": workloads,
}
SUITES = {
    **{workload.__name__: "files" for workload in file_workloads.WORKLOADS},
    **{workload.__name__: "courses" for workload in course_workloads.WORKLOADS},
    **{workload.__name__: "generated" for workload in workloads.THROUGHPUT},
    **{workload.__name__: "more" for workload in more_workloads.WORKLOADS},
    **{workload.__name__: "latency" for workload in workloads.LATENCY},
    STARTUP: "latency",
}
_REQUIREMENTS = {"pyspark": ["pyspark==4.3.*", "numpy"], "dask": ["dask[distributed]", "numpy"]}


class Engine(NamedTuple):
    name: str
    launcher: list[str]
    environment: dict[str, str]
    version: str

    def command(self, workload):
        """None if this engine has no version of the workload."""
        script = SCRIPTS[SUITES[workload]]
        if self.name == "duckdb":
            present = workload in duckdb_workloads.QUERIES
            return [*self.launcher, duckdb_workloads.__file__, workload] if present else None
        if self.name == "dask":
            present = any(twin.__name__ == workload for twin in dask_workloads.WORKLOADS)
            return [*self.launcher, dask_workloads.__file__, workload] if present else None
        if self.name == "plain":
            present = hasattr(script, f"{workload}_plain")
            return [*self.launcher, script.__file__, "plain", workload] if present else None
        if workload == STARTUP:
            return [*self.launcher, str(FOLDER / "one_job.py"), str(CORES)]
        return [*self.launcher, script.__file__, "spark", workload]

    def configured(self, settings):
        """This engine with Spark settings, each KEY=VALUE. They join its version, so that every caption shows them."""
        if not settings or self.name not in ("emberline", "pyspark"):
            return self
        flags = [word for setting in settings for word in ("--conf", setting)]
        engine = self._replace(version=f"{self.version} with {' and '.join(settings)}")
        if self.name == "emberline":
            return engine._replace(launcher=[*self.launcher, *flags])
        variable = {"PYSPARK_SUBMIT_ARGS": shlex.join([*flags, "pyspark-shell"])}
        return engine._replace(environment=self.environment | variable)


def write_inputs(names):
    """In processes of their own, so that writing adds to no workload's memory."""
    for script in {SCRIPTS[SUITES[name]] for name in names}:
        subprocess.run([sys.executable, "-m", "emberline", "submit", script.__file__, "inputs"], check=True)


def find_engine(name, python=None):
    """`python` is an interpreter that has the engine. PySpark and dask otherwise get an environment of their own."""
    if name == "plain":
        return Engine(name, [sys.executable], {}, sys.version.split()[0])
    if name == "duckdb":
        return Engine(name, [sys.executable], {}, _version(sys.executable, name))
    if name == "emberline":
        program = shutil.which("emberline", path=os.path.dirname(sys.executable)) or shutil.which("emberline")
        if program is None:
            sys.exit("The emberline command is missing. Run this with the Python that Emberline is installed in.")
        # pip compiles an installed package, as it did PySpark. An editable one may never have been compiled.
        compileall.compile_dir(find_spec(name).submodule_search_locations[0], quiet=1)
        return Engine(name, [program, "submit"], {}, _version(sys.executable, name))
    if name == "pyspark" and not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        sys.exit("PySpark needs Java 17 or later. Install it, or leave PySpark out of --engines.")
    python = python or _own_environment(name)
    spark = {"PYSPARK_PYTHON": python, "PYSPARK_DRIVER_PYTHON": python, "SPARK_LOCAL_IP": "127.0.0.1"}
    return Engine(name, [python], spark if name == "pyspark" else {}, _version(python, name))


def _own_environment(name):
    home = FOLDER.parent / ".cache" / f"bench-{name}"
    python, finished = str(home / "bin" / "python"), home / "installed"
    if not finished.exists():
        print(f"Installing {' '.join(_REQUIREMENTS[name])} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_REQUIREMENTS[name]], check=True)
        finished.touch()
    return python


def _version(python, package):
    ask = f"from importlib.metadata import version; print(version({package!r}))"
    try:
        return subprocess.check_output([python, "-c", ask], text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        sys.exit(f"{python} is not a Python that has {package} installed. Install it, or leave it out of --engines.")
