"""spark-submit's flags, turned into settings.

They are split by hand: the standard library's parsers slow every job's start, and refuse `--debug=false`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emberline.config.parsers import comma_list


class UsageError(Exception):
    """The command line cannot be used as it is."""


class HelpWanted(Exception):
    """The command line asks for help."""


class VersionWanted(Exception):
    """The command line asks for the version."""


class CommandLine(NamedTuple):
    settings: dict[str, str]
    words: list[str]  # those after the last flag
    spark_defaults: bool  # whether spark-defaults.conf is to be read as well
    verbose: bool


class Flag(NamedTuple):
    value: str  # how help names its value; empty for a switch
    key: str | None  # the setting it gives
    help: str


FLAGS = {
    "--master": Flag("URL", "spark.master", "local[N], local[*] (the default), local-cluster[H,C,MB] or ray[ADDRESS]."),
    "--name": Flag("NAME", "spark.app.name", "The application's name."),
    "--conf": Flag("KEY=VALUE", None, "Any setting. May be repeated; -c for short."),
    "--properties-file": Flag("FILE", None, "Settings to read in place of spark-defaults.conf. Flags win over them."),
    "--extra-properties-file": Flag("FILE", None, "Settings that win over those of earlier files. May be repeated."),
    "--load-spark-defaults": Flag("", None, "Read spark-defaults.conf even with --properties-file."),
    "--py-files": Flag("A,B", "spark.submit.pyFiles", ".py, .zip and .egg files to import from, in executors too."),
    "--files": Flag("A,B", "spark.files", "Files for SparkFiles.get."),
    "--archives": Flag("A,B#NAME", "spark.archives", "Archives to unpack for SparkFiles.get."),
    "--num-executors": Flag("N", "spark.executor.instances", "With --executor-cores, how many cores to take on Ray."),
    "--executor-cores": Flag("N", "spark.executor.cores", "See --num-executors."),
    "--total-executor-cores": Flag("N", "spark.cores.max", "The most cores to take on Ray."),
    "--executor-memory": Flag("SIZE", "spark.executor.memory", "Memory for each executor, such as 2g."),
    "--remote": Flag("URL", "spark.remote", "A Spark Connect server to run DataFrames on."),
    "--debug": Flag("", "spark.emberline.debug", "Run tasks in this process, where breakpoint() works."),
    "--trace": Flag("", "spark.emberline.trace", "Afterwards, print each job's path through the engine."),
    "--verbose": Flag("", None, "Print the settings before starting."),
    "--version": Flag("", None, "Print the version."),
}
_SHORT = {"-c": "--conf", "-v": "--verbose"}
_PATH_LISTS = ("--py-files", "--files", "--archives")

# Flags for the JVM and for cluster managers. An existing launch script may keep them.
_IGNORED_SWITCHES = ("--supervise",)
_IGNORED = (
    *_IGNORED_SWITCHES,
    *("--deploy-mode", "--class", "--jars", "--packages", "--exclude-packages", "--repositories", "--queue"),
    *("--driver-memory", "--driver-cores", "--driver-java-options", "--driver-library-path", "--driver-class-path"),
    *("--proxy-user", "--principal", "--keytab", "--driver-default-class-path"),
)
_ABOUT_A_SUBMISSION = ("--kill", "--status")


def parse(arguments: Sequence[str]) -> CommandLine:
    """As in Spark, a flag beats --conf, which beats the extra properties files, which beat --properties-file."""
    words = list(arguments)
    given = list(_take_flags(words))
    from_conf: dict[str, str] = {}
    from_flags: dict[str, str] = {}
    for flag, value in given:
        if flag in _IGNORED:
            print(f"emberline: ignoring {flag}, which is for a JVM or a cluster manager.", file=sys.stderr)
        elif key := FLAGS[flag].key:
            from_flags[key] = ",".join(map(_locate, comma_list(value))) if flag in _PATH_LISTS else value
        elif flag == "--conf":
            from_conf.update([_key_and_value(value)])
    named = {flag for flag, _ in given}
    files = [path for kind in ("--properties-file", "--extra-properties-file") for flag, path in given if flag == kind]
    spark_defaults = "--properties-file" not in named or "--load-spark-defaults" in named
    return CommandLine(_read(files) | from_conf | from_flags, words, spark_defaults, "--verbose" in named)


def local_path(address: str) -> str | None:
    """The path on this machine that a plain path, a `file:` or a `local:` address names."""
    if not address.startswith(("file:/", "local:/")):
        return None if "://" in address else address
    from urllib.parse import unquote

    path = "/" + address.partition(":")[2].removeprefix("//localhost/").lstrip("/")
    return path if os.path.exists(path) else unquote(path)


def _read(files: list[str]) -> dict[str, str]:
    if not files:
        return {}
    from emberline.config.properties import read_properties

    return {key: value for file in files for key, value in read_properties(local_path(file) or file).items()}


def _take_flags(words: list[str]) -> Iterator[tuple[str, str]]:
    while words and words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        flag = _SHORT.get(flag, flag)
        if flag == "--":
            return
        if flag in ("--help", "-h"):
            raise HelpWanted
        if flag == "--version":
            raise VersionWanted
        if flag in _ABOUT_A_SUBMISSION:
            raise UsageError(f"{flag} is for a driver in a Spark cluster. Here a driver is its command's own process.")
        if flag not in FLAGS and flag not in _IGNORED:
            raise UsageError(_unknown(flag))
        is_switch = not FLAGS[flag].value if flag in FLAGS else flag in _IGNORED_SWITCHES
        if not (equals or is_switch or words):
            raise UsageError(f"{flag} needs a value.")
        yield flag, value if equals else "true" if is_switch else words.pop(0)


def _unknown(flag: str) -> str:
    from emberline.config.catalog import likely_meant

    meant = likely_meant(flag, FLAGS)
    return f"there is no flag {flag}." + (f" Did you mean {meant}?" if meant else "")


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise UsageError(f"--conf takes KEY=VALUE, not {text!r}.")
    return key.strip(), value


def _locate(item: str) -> str:
    """A local path is made absolute, since the program may change folder before it starts a context."""
    address, mark, name = item.partition("#")
    if (path := local_path(address)) is None:
        return item
    if not os.path.exists(path) and not set("*?[{").intersection(path):
        raise UsageError(f"{path} does not exist.")
    return os.path.abspath(path) + mark + name


def describe() -> str:
    """The flags, for `--help`."""
    return "\n".join(f"  {f'{name} {flag.value}':<30}{flag.help}" for name, flag in FLAGS.items())
