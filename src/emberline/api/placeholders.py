"""Stand-ins for the parts of Spark SQL that programs name without needing: in imports, annotations and `isinstance`."""

from __future__ import annotations

from typing import Any, NoReturn

from emberline.errors.scope import UnsupportedAttributeError, outside_core


class Partial:
    """Base of a class that has only some of its namesake's members. Any other gives the out-of-scope error."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise outside_core(f"{type(self).__name__}.{name}", UnsupportedAttributeError)


class _Absent(type):
    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise outside_core(cls.__name__)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise outside_core(f"{cls.__name__}.{name}", UnsupportedAttributeError)


class Absent(metaclass=_Absent):
    """Base of a class that can be imported but not used."""


def absent_classes(names: str) -> dict[str, type]:
    """For each word of `names`, an `Absent` class."""
    return {name: _Absent(name, (Absent,), {}) for name in names.split()}
