"""Writes the manual's page of settings from their declarations: `python -m emberline.config.manual`."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from emberline.config.catalog import topics
from emberline.config.setting import Setting

_INTRODUCTION = """\
# Settings

Give a setting with `SparkConf().set(KEY, VALUE)`, `SparkSession.builder.config(KEY, VALUE)` or
`emberline submit --conf KEY=VALUE`. A value in the program wins over
[flags and `spark-defaults.conf`](running.md#where-settings-come-from).

- A value that cannot be used is refused by name when the context starts.
- A key within two typing slips of one below gives a warning, as does any unknown `spark.emberline.*` key.
- Spark's other keys, and Hadoop's, are accepted and have no effect.
- Sizes are written like `64k`, `512m` or `2g`, and durations like `100ms`, `3s` or `2min`.
- A default shown as a bare number is in seconds if it is a duration, and in bytes if it is a size.

This page is generated from the declarations in `src/emberline/config/`. To renew it:

    python -m emberline.config.manual > docs/settings.md
"""


def page() -> str:
    listed: set[str] = set()
    return _INTRODUCTION + "".join(f"{line}\n" for topic in topics() for line in _section(topic, listed))


def _section(topic: str, listed: set[str]) -> Iterator[str]:
    module = import_module(f"emberline.config.{topic}")
    settings = {it.key: it for it in vars(module).values() if isinstance(it, Setting) and it.key not in listed}
    listed.update(settings)
    if settings:
        title = topic.upper() if len(topic) < 3 else topic.replace("_", " ").capitalize()
        yield from ("", f"## {title}", "", (module.__doc__ or "").split("\n\n")[0], "")
        yield from ("| Key | Default | Meaning |", "|---|---|---|")
    for key, setting in settings.items():
        yield (
            "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{key}`", _default(setting), setting.doc)) + " |"
        )


def _default(setting: Setting[Any]) -> str:
    value = setting.default
    if setting.shown:
        return setting.shown
    if value in (None, "", ()):
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    return f"`{getattr(value, 'pattern', value)}`"


if __name__ == "__main__":
    print(page(), end="")
