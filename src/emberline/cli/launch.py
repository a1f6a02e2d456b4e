"""What `submit` and `shell` share: from a command line to a process in which the user's code is `__main__`."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

from emberline.api.conf import inherit, launch_defaults
from emberline.compat import install_as_pyspark
from emberline.config import flags
from emberline.config.application import PY_FILES
from emberline.config.catalog import check_values
from emberline.config.cluster import DEBUG, TRACE
from emberline.config.setting import Settings
from emberline.errors import InputError, SettingError

USAGE_STATUS = 2


def launch(usage: str, arguments: Sequence[str], run: Callable[[list[str]], int]) -> int:
    """Apply the flags, call `run` with the words after them, and return its exit status."""
    try:
        settings, words, spark_defaults, verbose = flags.parse(arguments)
        _check(settings)
        launch_defaults.update(settings)
        settings = dict(inherit(submit_args=False, spark_defaults=spark_defaults))
        if Settings(settings)[DEBUG]:
            _fix_hash_seed()
        if verbose:
            _show(settings)
        launch_defaults["SPARK_SUBMIT"] = "true"  # how libraries tell that they were launched
        install_as_pyspark()
        return _traced(run, words) if Settings(settings)[TRACE] else run(words)
    except flags.VersionWanted:
        print(version_line(), file=sys.stderr)  # where spark-submit puts it
        return 0
    except flags.HelpWanted:
        sys.stdout.write(f"Usage: {usage}\n\nFlags:\n{flags.describe()}\n")  # in one piece, for `| head`
        return 0
    except (flags.UsageError, SettingError) as error:
        print(f"emberline: {error}\nUsage: {usage}   (--help lists the flags)", file=sys.stderr)
        return USAGE_STATUS


def version_line() -> str:
    """Tools look for Spark's number after the word `version`."""
    from importlib.metadata import version

    from emberline.version import __version__

    return f"Spark version {__version__}, by Emberline {version('emberline')}"


def new_main(folder: str) -> ModuleType:
    """An empty `__main__` that imports from `folder`, then from --py-files. It stays, for threads and exit handlers."""
    entries = [os.path.dirname(path) if path.endswith(".py") else path for path in _py_files()]
    sys.path[: 0 if sys.flags.safe_path else 1] = [folder, *entries]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    return main


def on_this_machine(address: str) -> str:
    """The path of a file, or of a copy that lasts until exit."""
    if (path := flags.local_path(address)) is not None:
        return os.path.abspath(path)
    import atexit
    import tempfile

    from emberline.api.engine.shipped import fetch
    from emberline.config.hadoop_site import site_settings

    folder = tempfile.TemporaryDirectory(prefix="emberline-fetched-")
    atexit.register(folder.cleanup)
    return fetch(address, folder.name, Settings(site_settings(launch_defaults) | launch_defaults))


def _py_files() -> list[str]:
    """The program may import from these before it starts a context. That is what refuses one that cannot be had."""
    settings, paths = Settings(launch_defaults), []
    for item in settings[PY_FILES]:
        from emberline.api.engine.shipped import expand

        try:
            paths += [on_this_machine(path) for path in expand([item], settings)]
        except InputError as error:
            print(f"emberline: {error}", file=sys.stderr)
    return paths


def _check(settings: dict[str, str]) -> None:
    check_values(Settings(settings))
    for key in settings:
        if not key.startswith("spark."):
            print(f"emberline: ignoring the setting {key}, as it does not start with `spark.`.", file=sys.stderr)


def _show(settings: dict[str, str]) -> None:
    import re

    from emberline.config.event_log import REDACTION_REGEX

    secret = Settings(settings)[REDACTION_REGEX]
    for key, value in sorted(settings.items()):
        print(f"{key}={'(redacted)' if re.search(secret, f'{key}={value}') else value}", file=sys.stderr)


def _fix_hash_seed() -> None:
    """In debug mode this process hashes the keys. It restarts with the executors' seed, to place them alike."""
    if "PYTHONHASHSEED" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONHASHSEED": "0"})


def _traced(run: Callable[[list[str]], int], words: list[str]) -> int:
    """Traces are read from an event log: the user's, if there is to be one, or else a temporary one."""
    import tempfile

    from emberline.api.context import active_context
    from emberline.cli.trace import print_traces

    with tempfile.TemporaryDirectory(prefix="emberline-trace-") as scratch:
        launch_defaults["spark.eventLog.enabled"] = "true"
        folder = launch_defaults.setdefault("spark.eventLog.dir", scratch).removeprefix("file://")
        earlier = _entries(folder)
        try:
            return run(words)
        finally:
            if context := active_context():
                context.stop()
            for path in _entries(folder) - earlier if folder != scratch else ():
                os.symlink(path, os.path.join(scratch, os.path.basename(path)))
            print_traces(scratch)


def _entries(folder: str) -> set[str]:
    return {os.path.abspath(entry.path) for entry in os.scandir(folder)} if os.path.isdir(folder) else set()
