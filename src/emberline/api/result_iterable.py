"""ResultIterable: the values of one key after `groupByKey` or `cogroup`."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class ResultIterable(Generic[T]):
    """A group's values. It has a length and can be walked any number of times; `list(group)` makes it printable."""

    __slots__ = ("data",)

    index = 0

    def __init__(self, data: Collection[T]) -> None:
        self.data = data

    def __iter__(self) -> Iterator[T]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultIterable, (self.data,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Reads the form in which PySpark pickles a group."""
        self.data = state["data"]

    @property
    def maxindex(self) -> int:
        return len(self.data)
