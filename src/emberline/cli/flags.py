"""spark-submit's flags, turned into settings.

They are split by hand: the standard library's parsers slow every job's start, and refuse `--debug=false`.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emberline.config.parsers import comma_list


class UsageError(Exception):
    """The command line cannot be used as it is."""


class HelpWanted(Exception):
    """The command line asks for help."""


class Flag(NamedTuple):
    value: str  # how help names its value; empty for a switch
    key: str | None  # the setting it gives
    help: str


FLAGS = {
    "--master": Flag("URL", "spark.master", "local[N], local[*] (the default), local-cluster[H,C,MB] or ray[ADDRESS]."),
    "--name": Flag("NAME", "spark.app.name", "The application's name."),
    "--conf": Flag("KEY=VALUE", None, "Any setting. May be repeated; -c for short."),
    "--properties-file": Flag("FILE", None, "Settings in the form of spark-defaults.conf. Flags win over them."),
    "--py-files": Flag("A,B", "spark.submit.pyFiles", ".py, .zip and .egg files to import from, in executors too."),
    "--files": Flag("A,B", "spark.files", "Files for SparkFiles.get."),
    "--archives": Flag("A,B#NAME", "spark.archives", "Archives to unpack for SparkFiles.get."),
    "--num-executors": Flag("N", "spark.executor.instances", "With --executor-cores, how many cores to take on Ray."),
    "--executor-cores": Flag("N", "spark.executor.cores", "See --num-executors."),
    "--total-executor-cores": Flag("N", "spark.cores.max", "The most cores to take on Ray."),
    "--executor-memory": Flag("SIZE", "spark.executor.memory", "Memory for each executor, such as 2g."),
    "--debug": Flag("", "spark.emberline.debug", "Run tasks in this process, where breakpoint() works."),
    "--trace": Flag("", "spark.emberline.trace", "Afterwards, print each job's path through the engine."),
    "--verbose": Flag("", None, "Print the settings before starting."),
}
_SHORT = {"-c": "--conf", "-v": "--verbose"}
_PATH_LISTS = ("--py-files", "--files", "--archives")

# Flags for the JVM and for cluster managers. An existing launch script may keep them.
_IGNORED_SWITCHES = ("--supervise", "--load-spark-defaults")
_IGNORED = (
    *_IGNORED_SWITCHES,
    *("--deploy-mode", "--class", "--jars", "--packages", "--exclude-packages", "--repositories", "--queue"),
    *("--driver-memory", "--driver-cores", "--driver-java-options", "--driver-library-path", "--driver-class-path"),
    *("--proxy-user", "--principal", "--keytab"),
)

_PROPERTY = r"((?:\\.|[^\s=:\\])*)\s*[=:]?\s*(.*)"
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


def parse(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The settings, and the words after the last flag. As in Spark, a flag beats --conf, which beats the file."""
    words = list(arguments)
    from_files: dict[str, str] = {}
    from_conf: dict[str, str] = {}
    from_flags: dict[str, str] = {}
    verbose = False
    for flag, value in _take_flags(words):
        if flag in _IGNORED:
            print(f"emberline: ignoring {flag}, which is for a JVM or a cluster manager.", file=sys.stderr)
        elif key := FLAGS[flag].key:
            from_flags[key] = ",".join(map(_locate, comma_list(value))) if flag in _PATH_LISTS else value
        elif flag == "--conf":
            from_conf.update([_key_and_value(value)])
        elif flag == "--properties-file":
            from_files |= read_properties(value)
        else:
            verbose = True
    settings = from_files | from_conf | from_flags
    if verbose:
        _show(settings)
    return settings, words


def _take_flags(words: list[str]) -> Iterator[tuple[str, str]]:
    while words and words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        flag = _SHORT.get(flag, flag)
        if flag == "--":
            return
        if flag in ("--help", "-h"):
            raise HelpWanted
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
    path, mark, name = item.removeprefix("file://").partition("#")
    if "://" in path:
        return item
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.")
    return os.path.abspath(path) + mark + name


def _show(settings: dict[str, str]) -> None:
    from emberline.config.event_log import REDACTION_REGEX
    from emberline.config.setting import Settings

    secret = Settings(settings)[REDACTION_REGEX]
    for key, value in sorted(settings.items()):
        print(f"{key}={'(redacted)' if re.search(secret, f'{key}={value}') else value}", file=sys.stderr)


def read_properties(path: str) -> dict[str, str]:
    """A Java properties file: a key, then a space, `=` or `:`, then the value. A final backslash continues a line."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read the properties file {path}: {error}") from None
    text = re.sub(r"(?m)^\s*[#!].*", "", text)
    text = re.sub(r"(?<!\\)((?:\\\\)*)\\\n[ \t]*", r"\1", text)
    matches = (re.match(_PROPERTY, line.strip()) for line in text.split("\n"))
    return {_unescape(match[1]): _unescape(match[2]) for match in matches if match and match[1]}


def _unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", character, text)


def describe() -> str:
    """The flags, for `--help`."""
    return "\n".join(f"  {f'{name} {flag.value}':<27}{flag.help}" for name, flag in FLAGS.items())
