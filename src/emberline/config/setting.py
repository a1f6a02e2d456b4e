"""How one setting is declared, and how an application's values are read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from emberline.errors import SettingError

T = TypeVar("T")

DECLARED: dict[str, Setting[Any]] = {}
"""Every setting of the topic modules imported so far, by key."""


class Setting(Generic[T]):
    """A key, its parser, its value when unset, and one sentence for the manual.

    `shown` is how the manual spells the default, where the value alone would not say it.
    """

    def __init__(self, key: str, parse: Callable[[str], T], default: T, doc: str, *, shown: str | None = None) -> None:
        self.key = key
        self.parse = parse
        self.default = default
        self.doc = doc
        self.shown = shown
        DECLARED[key] = self


class Settings:
    """An application's settings: `settings[SPECULATION]` is the parsed value, or the default."""

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self.raw = dict(values or {})
        self._parsed: dict[str, Any] = {}

    def __contains__(self, setting: Setting[Any]) -> bool:
        return setting.key in self.raw

    def __getitem__(self, setting: Setting[T]) -> T:
        key = setting.key
        if key not in self.raw:
            return setting.default
        if key not in self._parsed:
            try:
                self._parsed[key] = setting.parse(self.raw[key].strip())
            except ValueError as error:
                raise SettingError(f"{key} cannot be {self.raw[key]!r}: {error}.") from None
        value: T = self._parsed[key]
        return value
