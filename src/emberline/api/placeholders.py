"""Stand-ins for the parts of Spark that programs name without needing: in imports, annotations and `isinstance`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from emberline.errors import UnsupportedError
from emberline.errors.scope import UnsupportedAttributeError, outside_core

Refusal = Callable[[str, type[UnsupportedError]], UnsupportedError]
"""Makes the error, of this class, for a use of this name."""


class Partial:
    """Base of a class that has only some of its namesake's members. Any other gives the out-of-scope error."""

    _refusal: Refusal = staticmethod(outside_core)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise type(self)._refusal(f"{type(self).__name__}.{name}", UnsupportedAttributeError)


class _Absent(type):
    _refusal: Refusal

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise cls._refusal(cls.__name__, UnsupportedError)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise cls._refusal(f"{cls.__name__}.{name}", UnsupportedAttributeError)


class Absent(metaclass=_Absent):
    """Base of a class that can be imported but not used."""

    _refusal = staticmethod(outside_core)

    def __class_getitem__(cls, parameters: object) -> type:
        return cls


def absent_classes(names: str, refusal: Refusal = outside_core) -> dict[str, type]:
    """For each word of `names`, an `Absent` class."""
    return {name: _Absent(name, (Absent,), {"_refusal": staticmethod(refusal)}) for name in names.split()}
