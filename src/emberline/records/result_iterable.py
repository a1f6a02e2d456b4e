"""The values of one key, as `groupByKey` and `cogroup` hand them out."""

from __future__ import annotations

from collections import UserList
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex, TypeVar

T = TypeVar("T")


class _Unfilled:
    """The `data` of a group that skipped `__init__`. Stored pickles make such groups, and then append to them."""

    def __get__(self, group: Any, owner: type | None = None) -> Any:
        return self if group is None else vars(group).setdefault("data", [])


class ResultIterable(UserList[T]):
    """A group's values. `data` is the list that holds them, and can be changed in place.

    As in PySpark, a group is no list, and compares and hashes by identity. It has a list's methods all the same.
    """

    data: list[T] = _Unfilled()  # type: ignore[assignment]
    __eq__ = object.__eq__
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, data: Iterable[T] = ()) -> None:
        """A list is not copied."""
        self.data = data if type(data) is list else list(data)

    @property
    def maxindex(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[T]:
        return iter(self.data)

    def __repr__(self) -> str:
        return f"ResultIterable({self.data!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data,), vars(self) if len(vars(self)) > 1 else None

    # What is made from a group is a plain list.

    def __getitem__(self, index: Any) -> Any:
        return self.data[index]

    def __add__(self, other: Iterable[T]) -> Any:
        return [*self.data, *other]

    def __radd__(self, other: Iterable[T]) -> Any:
        return [*other, *self.data]

    def __mul__(self, times: SupportsIndex) -> Any:
        return self.data * times

    __rmul__ = __mul__

    def copy(self) -> Any:
        return self.data.copy()
