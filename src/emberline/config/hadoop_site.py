"""The files in `HADOOP_CONF_DIR`, as `spark.hadoop.*` settings. The driver reads them, and executors get its copy."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from emberline.config.files import HADOOP, current_name
from emberline.errors import SettingError

_FILES = ("core-site.xml", "hdfs-site.xml", "mapred-site.xml")
_INCLUDE = "{http://www.w3.org/2001/XInclude}"
_VARIABLE = r"\$\{([^}$ ]+)}"
_MAX_DEPTH = 20  # of variables within variables, as in Hadoop; and of files within files
_MAX_VALUE_CHARS = 1 << 20


def site_settings(given: Mapping[str, str] | None = None) -> dict[str, str]:
    """The files' settings that are not among those `given`, with each `${name}` filled in from both."""
    if not (folder := os.environ.get("HADOOP_CONF_DIR")):
        return {}
    values: dict[str, str] = {}
    final = set()
    for path in (os.path.join(folder, name) for name in _FILES):
        for key, value, is_final in _properties(path, 0) if os.path.exists(path) else ():
            if key not in final:
                values[key] = value
            if is_final:
                final.add(key)
    own = {
        current_name(key.removeprefix(HADOOP)): text for key, text in (given or {}).items() if key.startswith(HADOOP)
    }
    known = values | own
    return {HADOOP + key: _expanded(key, known) for key in values if key not in own}


def _properties(path: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    from xml.etree import ElementTree

    if depth > _MAX_DEPTH:
        raise SettingError(f"{path}, in HADOOP_CONF_DIR, includes itself.")
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise SettingError(f"{path} cannot be read: {error}. Mend it, or unset HADOOP_CONF_DIR.") from None
    if depth == 0 and root.tag != "configuration":
        raise SettingError(f"{path} holds <{root.tag}>, not <configuration>. Mend it, or unset HADOOP_CONF_DIR.")
    for element in root.iter():
        if element.tag == _INCLUDE + "include":
            included = os.path.join(os.path.dirname(path), element.get("href", "").removeprefix("file:"))
            if os.path.exists(included) or element.find(_INCLUDE + "fallback") is None:
                yield from _properties(included, depth + 1)
        elif element.tag == "property":
            name, value, final = (element.findtext(tag) or element.get(tag, "") for tag in ("name", "value", "final"))
            if name.strip() and value:
                yield current_name(name.strip()), value, final.strip() == "true"


def _expanded(key: str, known: Mapping[str, str]) -> str:
    """A variable that has no value stays as it is written."""
    import getpass

    def fill(variable: re.Match[str]) -> str:
        name = variable[1]
        if name.startswith("env."):
            name, separator, fallback = (*re.split("(:?-)", name[4:], maxsplit=1), "", "")[:3]
            value = os.environ.get(name)
            is_unset = value is None or (not value and separator == ":-")
            return (fallback if separator else variable[0]) if is_unset else str(value)
        return known.get(name) or (getpass.getuser() if name == "user.name" else variable[0])

    value = known[key]
    for _ in range(_MAX_DEPTH):
        before, value = value, re.sub(_VARIABLE, fill, value)
        if value == before:
            return value
        if len(value) > _MAX_VALUE_CHARS:
            break
    raise SettingError(f"The value of {key}, in HADOOP_CONF_DIR, refers to itself through ${{...}}.")
