"""The values of one key, as `groupByKey` and `cogroup` hand them out."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")


class ResultIterable(list[T]):
    """A group's values. It is a list underneath, so that `len` and iteration run at C speed.

    As in PySpark, groups compare and hash by identity.
    """

    __slots__ = ()
    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__  # type: ignore[assignment]

    @property
    def data(self) -> list[T]:
        return list(self)

    @property
    def maxindex(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        return f"ResultIterable({list(self)!r})"
