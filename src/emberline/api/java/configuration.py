"""Hadoop's `Configuration`, as a view of `spark.hadoop.*` settings."""

from __future__ import annotations

import re

from emberline.api.placeholders import Partial
from emberline.config.files import HADOOP, current_name
from emberline.config.hadoop_site import site_settings
from emberline.config.parsers import size
from emberline.config.setting import Settings
from emberline.errors import NumberFormatException

_DEFAULTS = {"fs.defaultFS": "file:///"}


class Configuration(Partial):
    """A key answers to its deprecated names too. Changes go to `values`, which may be the application's."""

    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    @classmethod
    def new(cls, source: Configuration | bool = True) -> Configuration:
        """A copy of another, or what `HADOOP_CONF_DIR` gives, or with False an empty one."""
        return cls(dict(source._values) if isinstance(source, Configuration) else site_settings() if source else {})

    def settings(self) -> Settings:
        return Settings(self._values)

    def get(self, name: str, default: str | None = None) -> str | None:
        keys = self._keys(name)
        return self._values[keys[-1]] if keys else _DEFAULTS.get(current_name(name), default)

    getRaw = get

    def getTrimmed(self, name: str, default: str | None = None) -> str | None:
        text = self.get(name)
        return default if text is None else text.strip()

    def getBoolean(self, name: str, default: bool) -> bool:
        return {"true": True, "false": False}.get((self.getTrimmed(name) or "").lower(), default)

    def getInt(self, name: str, default: int) -> int:
        if (text := self.getTrimmed(name)) is None:
            return default
        if not (number := re.fullmatch(r"[+-]?(?:[0-9]+|(0[xX])[0-9a-fA-F]+)", text)):
            raise _not_a_number(name, text, "a whole number")
        return int(text, 16 if number[1] else 10)

    getLong = getInt

    def getDouble(self, name: str, default: float) -> float:
        if (text := self.getTrimmed(name)) is None:
            return float(default)
        try:
            return float(re.sub(r"(?<=[\d.])[fFdD]$", "", text))
        except ValueError:
            raise _not_a_number(name, text, "a number") from None

    getFloat = getDouble

    def getLongBytes(self, name: str, default: int) -> int:
        if (text := self.getTrimmed(name)) is None:
            return default
        try:
            return size()(text)
        except ValueError:
            raise _not_a_number(name, text, "a size such as 128m") from None

    def getStrings(self, name: str) -> list[str] | None:
        return [item for item in (self.get(name) or "").split(",") if item] or None

    def getTrimmedStrings(self, name: str) -> list[str]:
        text = (self.getTrimmed(name) or "").rstrip(", \n")
        return re.split(r"\s*[,\n]\s*", text) if text else []

    def set(self, name: str, value: object) -> None:
        self.unset(name)
        self._values[HADOOP + name] = str(value).lower() if isinstance(value, bool) else str(value)

    setBoolean = setInt = setLong = setFloat = setDouble = set

    def setIfUnset(self, name: str, value: str) -> None:
        if self.get(name) is None:
            self.set(name, value)

    def unset(self, name: str) -> None:
        for key in self._keys(name):
            del self._values[key]

    def _keys(self, name: str) -> list[str]:
        ours = [key for key in self._values if key.startswith(HADOOP)]
        return [key for key in ours if current_name(key.removeprefix(HADOOP)) == current_name(name)]


def _not_a_number(name: str, text: str, wanted: str) -> NumberFormatException:
    return NumberFormatException(f"{name} is {text!r}, which is not {wanted}.")
