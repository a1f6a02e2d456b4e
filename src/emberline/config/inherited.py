"""Settings that a program inherits from its environment: `PYSPARK_SUBMIT_ARGS`, then `spark-defaults.conf`.

Both are often written for a Spark cluster and shared by every program on the machine. So what Emberline cannot use in
them is left out with a warning, where the same setting in a flag or in the program is an error.
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from emberline.config import event_log
from emberline.config.catalog import check_values
from emberline.config.cluster import MASTER
from emberline.config.files import HADOOP
from emberline.config.parsers import comma_list
from emberline.config.setting import Settings
from emberline.errors import SettingError

log = logging.getLogger("emberline.config")

SUBMIT_ARGS = "PYSPARK_SUBMIT_ARGS"
_FOR_A_JVM = r"spark\.(jars(\..*)?|.*\.(extraJavaOptions|defaultJavaOptions|extraClassPath|extraLibraryPath))"


class Inherited(NamedTuple):
    value: str
    source: str


def read(submit_args: str, spark_defaults: bool) -> dict[str, Inherited]:
    """The usable settings of both. With --properties-file, `submit_args` turns `spark_defaults` off, as in Spark."""
    from_args: dict[str, str] = {}
    if submit_args:
        import shlex

        from emberline.config import flags

        try:
            from_args, _, spark_defaults, _ = flags.parse(shlex.split(submit_args))
        except (ValueError, flags.UsageError) as error:
            log.warning("Ignoring %s: %s", SUBMIT_ARGS, error)
        except (flags.HelpWanted, flags.VersionWanted):
            log.warning("Ignoring %s: it asks for help or a version.", SUBMIT_ARGS)
    return (_from_defaults_file() if spark_defaults else {}) | _usable(from_args, SUBMIT_ARGS)


def blamed(error: Exception, in_effect: Mapping[str, Inherited]) -> list[str]:
    """The keys that an error names, or whose paths and addresses it does. Each is announced as left out.

    A store's own settings always stay: without them, later saves might go unencrypted or to another place.
    """
    in_effect = {key: setting for key, setting in in_effect.items() if not key.startswith(HADOOP)}
    text = str(error)
    keys = [key for key in in_effect if re.search(rf"{re.escape(key)}(?!\.?\w)", text)]
    keys = keys or [key for key, setting in in_effect.items() if key == MASTER.key and repr(setting.value) in text]
    keys = keys or [key for key, setting in in_effect.items() if _mentions(text, setting.value)]
    for key in keys:
        _ignore(key, in_effect[key].source, error)
    if event_log.DIR.key in keys and event_log.ENABLED.key in in_effect:  # or it would go to the default folder
        keys.append(event_log.ENABLED.key)
    return keys


def _mentions(text: str, value: str) -> bool:
    items = (item.partition("#")[0] for item in comma_list(value))
    paths = [item.rpartition(":")[2].strip("/") for item in items if "/" in item or re.search(r"\.[a-z]", item)]
    return any(path and path in text for path in paths)


def _from_defaults_file() -> dict[str, Inherited]:
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (home and os.path.join(home, "conf"))
    if not folder or not os.path.exists(path := os.path.join(folder, "spark-defaults.conf")):
        return {}
    from emberline.config.properties import read_properties

    try:
        return _usable(read_properties(path), path)
    except SettingError as error:
        log.warning("Ignoring spark-defaults.conf: %s", error)
        return {}


def _usable(settings: dict[str, str], source: str) -> dict[str, Inherited]:
    if for_a_jvm := [key for key in settings if re.fullmatch(_FOR_A_JVM, key)]:
        _ignore(", ".join(for_a_jvm), source, "there is no JVM.")
    usable = {}
    for key, value in settings.items():
        try:
            _check(key, value)
            usable[key] = Inherited(value, source)
        except SettingError as error:
            _ignore(key, source, error)
    return usable


def _check(key: str, value: str) -> None:
    if not key.startswith("spark."):
        raise SettingError("it does not start with `spark.`.")
    if key == MASTER.key and not value.startswith(("local", "ray")):
        raise SettingError(f"Emberline runs on this machine or on Ray, not on {value!r}.")
    check_values(Settings({key: value}))


def _ignore(key: str, source: str, reason: object) -> None:
    log.warning("Ignoring %s in %s: %s", key, source, reason)
