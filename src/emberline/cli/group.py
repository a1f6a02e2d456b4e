"""The list of commands. A command's module is imported only when it runs, or when help is shown."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

import click

from emberline.errors import EmberlineError
from emberline.version import __version__ as pyspark_version

_LAUNCHERS = ("submit", "shell")  # these read spark-submit's flags themselves
_LINKERS = ("link", "unlink")
_CLICK_COMMANDS = ("history", "doctor", "compare", "why", "trace", "whatif")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_LAUNCHERS, *_LINKERS, *_CLICK_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"emberline.cli.{'link' if cmd_name in _LINKERS else cmd_name}")
        if cmd_name not in _LAUNCHERS:
            command: click.Command = getattr(module, cmd_name if cmd_name in _LINKERS else "command")
            return command
        launch = getattr(module, cmd_name)
        return click.Command(
            cmd_name,
            callback=lambda arguments: sys.exit(launch(list(arguments))),
            params=[click.Argument(["arguments"], nargs=-1, type=click.UNPROCESSED)],
            help=launch.__doc__,
            add_help_option=False,
            context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EmberlineError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    package_name="emberline", message=f"Emberline %(version)s, with PySpark {pyspark_version}'s RDD API"
)
def group() -> None:
    """Spark Core in Python, with no JVM."""
