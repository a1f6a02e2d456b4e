"""`emberline link` and `emberline unlink`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import click

from emberline.compat.link import journal
from emberline.compat.link.files import KERNEL, Environment


@click.command("link")
def link() -> None:
    """Make this Python environment answer to PySpark's names.

    In every process, `import pyspark` then gives Emberline. So do the programs spark-submit and pyspark, and a Jupyter
    kernel. A real PySpark's files are left as they are.
    """
    environment = Environment.current()
    outcomes = _report(journal.link(environment), "it is not Emberline's")
    if "left" in (outcomes[environment.switch], outcomes[environment.home / "__init__.py"]):
        raise click.ClickException("The link is not complete. Delete the file that was left, and run this again.")
    click.echo(f"In {environment.prefix}, `pyspark` now means Emberline. `emberline unlink` undoes this.")
    for note in _notes(environment, outcomes):
        click.echo(f"Note: {note}")


@click.command("unlink")
def unlink() -> None:
    """Undo `emberline link`."""
    environment = Environment.current()
    outcomes = _report(journal.unlink(environment), "it has changed since it was written")
    click.echo(f"{environment.prefix} is {'no longer' if outcomes else 'not'} linked.")


def _report(steps: Iterator[tuple[journal.Outcome, Path]], why_left: str) -> dict[Path, journal.Outcome]:
    outcomes = {}
    try:
        for outcome, path in steps:
            outcomes[path] = outcome
            click.echo(f"{outcome:<10}{path}" + (f" ({why_left})" if outcome == "left" else ""))
    except OSError as error:
        raise click.ClickException(
            f"Cannot change {error.filename}: {error.strerror}. Run this as the owner of the environment, or install "
            "Emberline in a virtual environment of your own. `emberline unlink` removes what was written."
        ) from None
    return outcomes


def _notes(environment: Environment, outcomes: dict[Path, journal.Outcome]) -> Iterator[str]:
    """What may still lead somewhere else."""
    ours, submit = environment.home / "bin/spark-submit", environment.programs / "spark-submit"
    if outcomes[submit] == "left":
        yield (
            f"{submit} was there already. If it is PySpark's, it hands over to Emberline while this environment is "
            f"active and SPARK_HOME is not set. {ours} always does."
        )
    if (found := shutil.which("spark-submit")) is None or Path(found).resolve() != submit.resolve():
        now = f"is {found}" if found else "is not found"
        yield f"On your PATH, spark-submit {now}. Activate the environment, or put {environment.programs} first."
    if (home := os.environ.get("SPARK_HOME")) and Path(home) != environment.home:
        yield f"SPARK_HOME is {home}. For scripts that run $SPARK_HOME/bin/spark-submit, set it to {environment.home}."
    if find_spec("ipykernel") is None:
        yield f"The Jupyter kernel `{KERNEL}` needs `pip install ipykernel`."
