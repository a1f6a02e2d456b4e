"""The files that make up a link, and where they go."""

from __future__ import annotations

import json
import shlex
import site
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

HOOK = "_emberline_link"
PROGRAMS = {"spark-submit": "submit", "pyspark": "shell"}
KERNEL = "emberline"

_SIGNATURE = "# Written by `emberline link`, and removed by `emberline unlink`."


class Environment(NamedTuple):
    packages: Path
    programs: Path
    prefix: Path

    @classmethod
    def current(cls) -> Environment:
        """That of this interpreter, or the user's own folders if Emberline was installed with --user."""
        for_user = site.ENABLE_USER_SITE and Path(__file__).is_relative_to(site.getusersitepackages())
        paths = sysconfig.get_paths(sysconfig.get_preferred_scheme("user" if for_user else "prefix"))
        return cls(Path(paths["purelib"]), Path(paths["scripts"]), Path(paths["data"]))

    @property
    def home(self) -> Path:
        """The hook's package, which is laid out as a `SPARK_HOME`."""
        return self.packages / HOOK

    @property
    def switch(self) -> Path:
        return self.packages / "emberline-link.pth"

    @property
    def kernel(self) -> Path:
        return self.prefix / "share/jupyter/kernels" / KERNEL / "kernel.json"


def planned(environment: Environment) -> dict[Path, str]:
    """Each file's text. The switch comes last, so that it never names a hook that is not there."""
    home = environment.home
    programs = {name: _script(_run(command)) for name, command in PROGRAMS.items()}
    return {
        home / "__init__.py": Path(__file__).with_name("hook.py").read_text(encoding="utf-8"),
        **{home / "bin" / name: text for name, text in programs.items()},
        # What real PySpark's own two programs look for in a Spark home, and then run.
        home / "jars/README": "There is no JVM. PySpark's programs know a Spark home by this folder.\n",
        home / "bin/spark-class": _script(
            '[ "$1" = org.apache.spark.deploy.SparkSubmit ] || { echo "Emberline has no JVM to run $1." >&2; exit 1; }',
            "shift",
            _run("submit"),
        ),
        home / "bin/load-spark-env.sh": f'{_SIGNATURE}\ncase "${{0##*/}}" in pyspark) {_run("shell")} ;; esac\n',
        **{environment.programs / name: text for name, text in programs.items()},
        environment.kernel: json.dumps(_kernel(), indent=1) + "\n",
        environment.switch: f"{_SIGNATURE}\nimport {HOOK}; {HOOK}.install()\n",
    }


def _script(*lines: str) -> str:
    return "\n".join(["#!/bin/sh", _SIGNATURE, *lines, ""])


def _run(command: str) -> str:
    """With -P, so that a module in the working folder cannot take the place of one that Emberline imports."""
    return f'exec {shlex.quote(sys.executable)} -P -m emberline {command} "$@"'


def _kernel() -> dict[str, object]:
    start = "--IPKernelApp.code_to_run=from emberline.shell import *"
    return {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", start],
        "display_name": "PySpark (Emberline)",
        "language": "python",
    }
